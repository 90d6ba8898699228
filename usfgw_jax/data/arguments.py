"""A caller's lists and dictionaries. Python would take a string for a list of its letters."""

from collections.abc import Iterable, Mapping, Set
from os import PathLike
from typing import Any

from usfgw_jax.errors import InputError


def one_or_many(given: str | PathLike[str] | Iterable[Any]) -> list[Any]:
    """A list of names or paths, even where one was given bare."""
    return [given] if isinstance(given, str | PathLike) else list(given)


def require_by_video(given: object, what: str) -> None:
    if not isinstance(given, Mapping):
        raise InputError(
            f'give the {what} as a dictionary by the name of each video, such as {{"clip": ...}}, '
            f"not as {type(given).__name__}"
        )


def one_a_video[Entry](entries: Iterable[Entry], what: str) -> list[Entry]:
    """By position, even for a table's column that is indexed by something else."""
    if isinstance(entries, Mapping | Set | str) or not isinstance(entries, Iterable):
        raise InputError(f"`{what}` must be a list with an entry for each video")
    return list(entries)
