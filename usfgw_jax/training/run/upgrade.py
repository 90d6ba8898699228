"""Runs of an earlier format are brought up to date as they are read, and only here."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

from usfgw_jax.training.run.record import FORMAT_VERSION, from_json, to_json


class Stored(NamedTuple):
    """What was read of a run. Arrays that the reader has no use for are None."""

    settings: dict[str, Any]
    about: dict[str, Any]
    model: Any = None  # what `Task.finish` gave
    checkpoint: Any = None  # "params", "state", "rows", and "optimizer" by names like "0-mu-bias"


Upgrade = Callable[[Stored], Stored]
"""From format 1 to today's. Each kind of run has one."""


def unchanged(stored: Stored) -> Stored:
    return stored


def up_to_date(stored: Stored, version: int, upgrade: Upgrade) -> Stored:
    if version == FORMAT_VERSION:
        return stored
    stored = upgrade(deepcopy(stored))
    settings, about = from_json(to_json([stored.settings, stored.about]))
    return stored._replace(settings=settings, about=about)
