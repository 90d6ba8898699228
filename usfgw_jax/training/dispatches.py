"""Consecutive steps of one shape, gathered so that the devices take them in one call."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any, NamedTuple

import jax
import numpy as np

from usfgw_jax.training.batches import Share
from usfgw_jax.training.model import Arrays
from usfgw_jax.training.task import Task

_LOADED_BYTES = 2**22  # of one dispatch: a batch of this size is worth a dispatch of its own
_RAGGED_BYTES = 2**16  # ragged steps seldom follow their like, and spare room travels for nothing


class Inputs(NamedTuple):
    """What the host sends. Each array is `[examples, room, ...]`, and spare room is never read."""

    data: Any
    # The step, the example's index, whether it is real, and how many steps there are to take.
    # They travel as one array because each transfer has a fixed cost.
    tags: Any


class Dispatch(NamedTuple):
    steps: range
    inputs: Inputs


class _Loaded(NamedTuple):
    share: Share
    data: Any


def gather_dispatches(
    task: Task, shares: Iterable[Share], state: Arrays, ragged: bool
) -> Iterator[Dispatch]:
    """A shape always gets the same room, and so one program, however many steps fill it."""
    loaded = (_Loaded(share, task.load(share, state)) for share in shares)
    budget = _RAGGED_BYTES if ragged else _LOADED_BYTES
    for _, alike in groupby(loaded, lambda step: jax.tree.map(np.shape, step.data)):
        for first in alike:
            size = sum(array.nbytes for array in jax.tree.leaves(first.data))
            room = min(task.steps_per_dispatch, max(1, budget // max(1, size)))
            yield _stack([first, *islice(alike, room - 1)], room)  # noqa: B031


def _stack(steps: list[_Loaded], room: int) -> Dispatch:
    def side_by_side(*arrays: np.ndarray) -> np.ndarray:
        return np.stack([*arrays, *arrays[:1] * (room - len(arrays))], axis=1)

    shares, data = zip(*steps, strict=True)
    first = shares[0].step
    indices = side_by_side(*(share.indices for share in shares))
    real = side_by_side(*(share.real for share in shares))
    columns = np.broadcast_arrays(first + np.arange(room), indices, real, len(steps))
    inputs = Inputs(jax.tree.map(side_by_side, *data), np.stack(columns, -1).astype(np.int32))
    return Dispatch(range(first, first + len(steps)), inputs)
