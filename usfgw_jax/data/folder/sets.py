"""Each video's action set and transcript. This is the door at which frame labels stop."""

import re
from collections.abc import Collection, Container
from dataclasses import dataclass, replace
from pathlib import Path

from usfgw_jax.data.annotations.frame_labels import label_files, read_labels
from usfgw_jax.data.names import video_name
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.segments import find_runs
from usfgw_jax.data.tables.rows import ACTION_HEADINGS, VIDEO_HEADINGS, find_table, read_table
from usfgw_jax.data.text import clean_name

_SEPARATOR = re.compile("[,;|\n\uff0c\uff1b\u3001]")  # the last three are Chinese and Japanese
# A list, tuple, set or array in a cell, as pandas and R save it.
_SAVED_NAMES = re.compile(r"(c|set)?[\[{(]\s*((np\.str_\()?['\"].*['\"]\)?,?)?\s*[]})]", re.S)
_SAVED_NUMBERS = re.compile(r"c?[\[{(][\d,\s]+[]})]")
_LEFT_OPEN = re.compile(r"\([^)]*$|\[[^]]*$|{[^}]*$|^“[^”]*$")


@dataclass(frozen=True)
class WeakLabels:
    place: str  # where they were read, for messages
    actions: tuple[str, ...]
    transcript: tuple[str, ...] | None = None
    frames: int | None = None  # how many frame labels they were reduced from, if from any


def find_source(folder: Path) -> Path | None:
    """Where the sets come from: the action sheet, else `transcripts/`, else `groundTruth/`."""
    folders = (folder / name for name in ("transcripts", "groundTruth"))
    return find_table(folder, "actions") or next(filter(Path.is_dir, folders), None)


def read_weak_labels(
    source: Path,
    known: Container[str],
    wanted: Container[str] | None,
    vocabulary: Collection[str],
    problems: Problems,
) -> dict[str, WeakLabels]:
    """By video, what a source says; of a folder, only the `wanted` videos' files are read."""
    if source.is_dir():
        return _read_folder(source, wanted, problems)
    labels = read_sheet(source, known, vocabulary, problems)
    for name, ordered in _read_folder(source.parent / "transcripts", wanted, problems).items():
        if name in labels:
            labels[name] = replace(labels[name], transcript=ordered.transcript)
    return labels


def read_sheet(
    path: Path, known: Container[str], vocabulary: Collection[str], problems: Problems
) -> dict[str, WeakLabels]:
    """The sets in a table with a row for each video, or for each action of each video."""
    labels: dict[str, WeakLabels] = {}
    for row in read_table(
        path, {"video": VIDEO_HEADINGS, "actions": ACTION_HEADINGS}, list_column="actions"
    ):
        actions = set(split_actions(row["actions"], vocabulary))
        if cut := sorted(filter(_LEFT_OPEN.search, actions.difference(vocabulary))):
            problems.append(
                f"{row.place}: {cut[0]!r} is cut off inside brackets or quotes. "
                "Commas and semicolons part the actions, so leave them out of names."
            )
        if not row["video"]:
            if actions:
                problems.append(f"{row.place}: actions without a video. Name it on every row.")
            continue
        name = video_name(row["video"], known)
        earlier = labels.get(name, WeakLabels(row.place, ()))
        labels[name] = replace(earlier, actions=tuple(sorted(actions.union(earlier.actions))))
    return labels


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
