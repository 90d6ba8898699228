"""The names of a dataset's actions, and which of them is the background."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from usfgw_jax.data.names import find_file
from usfgw_jax.data.text import clean_name, read_lines
from usfgw_jax.errors import InputError

DEFAULT_BACKGROUND = "background"


def find_mapping(folder: Path) -> Path | None:
    path = find_file(folder, "mapping.txt") or find_file(folder / "mapping", "mapping.txt")
    lines = [line for _, line in read_lines(path)] if path else []
    # The frame labels of a video that is named "mapping" repeat themselves.
    return None if 0 < 2 * len(set(lines)) < len(lines) else path


def read_mapping(folder: Path) -> dict[str, str]:
    """For each name in `mapping.txt`, in the order of ids, its action: the first name of its id."""
    path = find_mapping(folder)
    ids: dict[str, int] = {}
    for number, line in read_lines(path) if path else ():
        match = re.fullmatch(r"(-?\d{1,9}) (.+)", clean_name(line))
        if not match:
            raise InputError(f"{path}, line {number}: expected '<id> <name>', found {line!r}")
        if match[2] in ids:
            raise InputError(f"{path}, line {number}: {match[2]!r} is listed twice")
        ids[match[2]] = int(match[1])
    if path and not ids:
        raise InputError(f"{path}: lists no actions")
    actions: dict[int, str] = {}
    return {name: actions.setdefault(ids[name], name) for name in sorted(ids, key=ids.__getitem__)}


def choose_background(names: Collection[str], given: str | None) -> str:
    """The given name, else the customary one that the data uses, else `background`."""
    customary = [
        name for usual in ("sil", DEFAULT_BACKGROUND) for name in names if name.casefold() == usual
    ]
    if given is None:
        return customary[0] if customary else DEFAULT_BACKGROUND
    given = clean_name(given)
    likely = [name for name in names if name.casefold() == given.casefold()]
    # Asking for the default name makes SIL an action, which is how MS-TCN scores Breakfast.
    likely += customary if given != DEFAULT_BACKGROUND else []
    if given not in names and likely:
        raise InputError(f"the data has no background {given!r}. Is it {likely[0]!r}?")
    return given


def build_vocabulary(
    mapping: Mapping[str, str], used: Iterable[str], background: str | None
) -> tuple[tuple[str, ...], str]:
    """The vocabulary and its background: the mapping's names, or else the used ones, sorted."""
    names = tuple(dict.fromkeys(mapping.values()) or sorted(set(used)))
    background = choose_background(mapping or names, background)
    if background in mapping:
        return names, mapping[background]
    if not mapping:
        refuse_case_twins(names)
    return (background, *(name for name in names if name != background)), background


def require_known(names: Iterable[str], vocabulary: Collection[str], place: object) -> None:
    """Refuse a name outside the vocabulary, suggesting the nearest one inside it."""
    for name in names:
        if name not in vocabulary:
            folded = {known.casefold(): known for known in vocabulary}
            near = difflib.get_close_matches(name.casefold(), folded, n=1)
            hint = f". Is it {folded[near[0]]!r}?" if near else ""
            raise InputError(f"{place}: action {name!r} is not in the vocabulary{hint}")


def refuse_case_twins(names: Iterable[str]) -> None:
    """These are most likely one action typed two ways, which would count as two."""
    seen: dict[str, str] = {}
    for name in names:
        if (twin := seen.setdefault(name.casefold(), name)) != name:
            raise InputError(
                f"actions {twin!r} and {name!r} differ only in letter case. "
                "Spell them alike, or list both in mapping.txt."
            )
