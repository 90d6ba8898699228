"""Each video's action set and transcript. This is the door at which frame labels stop."""

import re
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from usfgw_jax.data.annotations.frame_labels import label_files, read_labels
from usfgw_jax.data.annotations.spans import holds_times
from usfgw_jax.data.names import VideoNames
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.segments import find_runs
from usfgw_jax.data.tables.rows import ACTION_HEADINGS, VIDEO_HEADINGS, find_table, read_table
from usfgw_jax.data.text import clean_name

_SEPARATOR = re.compile("[,;|\n\uff0c\uff1b\u3001]")  # the last three are Chinese and Japanese
# A list, tuple, set or array in a cell, as pandas and R save it.
_SAVED_NAMES = re.compile(r"(c|set)?[\[{(]\s*((np\.str_\()?['\"].*['\"]\)?,?)?\s*[]})]", re.S)
_SAVED_NUMBERS = re.compile(r"c?[\[{(][\d,\s]+[]})]")
_LEFT_OPEN = re.compile(r"\([^)]*$|\[[^]]*$|{[^}]*$|^“[^”]*$")
_PLACEHOLDERS = ("-", "\u2013", "\u2014", "?", "n/a", "na", "nan", "none", "null")


@dataclass(frozen=True)
class WeakLabels:
    place: str  # where they were read, for messages
    actions: tuple[str, ...]
    transcript: tuple[str, ...] | None = None
    frames: int | None = None  # how many frame labels they were reduced from, if from any

    def merged(self, mapping: Mapping[str, str]) -> "WeakLabels":
        """With one name for all those that share an id."""
        actions = {mapping.get(name, name) for name in self.actions}
        order = [mapping.get(name, name) for name in self.transcript or ()]
        order = [name for name, _ in groupby(order)] if self.frames else order
        return replace(self, actions=tuple(sorted(actions)), transcript=tuple(order) or None)


def find_source(folder: Path) -> Path | None:
    """Where the sets come from: the action sheet, else `transcripts/`, else `groundTruth/`."""
    folders = (folder / name for name in ("transcripts", "groundTruth"))
    return find_table(folder, "actions") or next(filter(Path.is_dir, folders), None)


def read_weak_labels(
    source: Path,
    known: Container[str],
    wanted: Container[str] | None,
    mapping: Mapping[str, str],
    background: str | None,
    problems: Problems,
) -> dict[str, WeakLabels]:
    """By video, what a source says; of a folder, only the `wanted` videos' files are read."""
    if source.is_dir():
        return _read_folder(source, wanted, problems)
    labels = _read_sheet(source, known, mapping, background, problems)
    for name, ordered in _read_folder(source.parent / "transcripts", wanted, problems).items():
        if name in labels:
            labels[name] = replace(labels[name], transcript=ordered.transcript)
    return labels


def _read_sheet(
    path: Path,
    known: Container[str],
    vocabulary: Collection[str],
    background: str | None,
    problems: Problems,
) -> dict[str, WeakLabels]:
    """The sets in a table with a row for each video, or for each action of each video."""
    labels: dict[str, WeakLabels] = {}
    name_of, columns = VideoNames(known), {"video": VIDEO_HEADINGS, "actions": ACTION_HEADINGS}
    seen = set(vocabulary)
    for row in read_table(path, columns, list_column="actions"):
        actions = split_actions(row["actions"], vocabulary)
        doubts = [(action, _doubt(action, background)) for action in actions if action not in seen]
        problems += [f"{row.place}: {action!r} {doubt}" for action, doubt in doubts if doubt][:1]
        seen.update(actions)
        if row["video"]:
            name = name_of(row["video"], row.place)
            earlier = labels.get(name, WeakLabels(row.place, ()))
            labels[name] = WeakLabels(earlier.place, tuple(sorted({*actions, *earlier.actions})))
        elif actions:
            problems.append(f"{row.place}: actions without a video. Name it on every row.")
    return labels


def _doubt(action: str, background: str | None) -> str:
    """Why a name that no mapping lists should not be learnt as an action, if it should not."""
    if _LEFT_OPEN.search(action):
        return (
            "is cut off inside brackets or quotes. "
            "Commas and semicolons part the actions, so leave them out of names."
        )
    otherwise = "If it is an action, list the actions in mapping.txt."
    if action != background and action.casefold() in _PLACEHOLDERS:
        return f"seems to stand for no action. Leave it out, or make it `background`. {otherwise}"
    if holds_times(action):
        return f"seems to hold times. Put those in segments.csv. {otherwise}"
    return ""


def split_actions(text: str, vocabulary: Container[str] = ()) -> list[str]:
    """The names in a list parted by commas, semicolons, bars or line breaks."""
    if "\n" not in text and clean_name(text) in vocabulary:
        return [clean_name(text)]
    if _SAVED_NAMES.fullmatch(text):
        return [clean_name(name) for _, name in re.findall(r"(['\"])(.+?)\1", text)]
    if _SAVED_NUMBERS.fullmatch(text):
        return re.findall(r"\d+", text)
    return [name for name in map(clean_name, _SEPARATOR.split(text)) if name]


def _read_folder(
    folder: Path, wanted: Container[str] | None, problems: Problems
) -> dict[str, WeakLabels]:
    labels = {}
    for name, path in label_files(folder).items():
        if wanted is None or name in wanted:
            with problems.noted():
                labels[name] = _read_file(path, by_frame=folder.name == "groundTruth")
    return labels


def _read_file(path: Path, *, by_frame: bool) -> WeakLabels:
    lines = read_labels(path)
    transcript = tuple(lines[find_runs(lines)[0]] if by_frame else lines)
    frames = len(lines) if by_frame else None
    return WeakLabels(str(path), tuple(sorted(set(transcript))), transcript, frames)
