"""What a dataset folder's lists and label files say, and what is wrong with them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from usfgw_jax.data.annotations.frame_labels import label_files
from usfgw_jax.data.features.files import MatrixFeatures
from usfgw_jax.data.features.folder import feature_files, open_feature_files
from usfgw_jax.data.folder.sets import WeakLabels, find_source, read_weak_labels
from usfgw_jax.data.folder.splits import Part, read_part
from usfgw_jax.data.names import VIDEO_SUFFIXES, files_by_video
from usfgw_jax.data.problems import Problems, some_of
from usfgw_jax.data.settings import SETTINGS_FILE, Orientation
from usfgw_jax.data.vocabulary import (
    DEFAULT_BACKGROUND,
    build_vocabulary,
    read_mapping,
    require_known,
)
from usfgw_jax.errors import InputError

_PLACEHOLDERS = ("-", "\u2013", "\u2014", "?", "#n/a", "n/a", "na", "nan", "none", "null")


@dataclass(frozen=True)
class Survey:
    names: list[str]  # the part's videos, sorted
    files: dict[str, Path]  # the feature files of every part
    unextracted: list[str]  # in videos/, with no features yet
    source: Path | None  # of the sets
    labels: dict[str, WeakLabels]
    vocabulary: tuple[str, ...]
    background: str
    problems: Problems

    def open_features(
        self, orientation: Orientation | None, width: int | None = None
    ) -> dict[str, MatrixFeatures]:
        """The part's features. Files that cannot be opened add to the problems."""
        counts = {name: entry.frames for name, entry in self.labels.items() if entry.frames}
        return open_feature_files(
            self.files,
            self.names,
            self.problems,
            orientation=orientation,
            width=width,
            frame_counts=counts,
        )


def is_dataset(folder: Path) -> bool:
    """Whether the folder holds any piece of a dataset."""
    pieces = "videos", "mapping.txt", SETTINGS_FILE
    return any((folder / name).exists() for name in pieces) or has_features_or_sets(folder)


def has_features_or_sets(folder: Path) -> bool:
    return (folder / "features").exists() or find_source(folder) is not None


def survey(
    folder: Path, split: int, part: Part, background: str | None, *, require_actions: bool
) -> Survey:
    """Read as much as can be read of one part, noting problems as they come."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such dataset folder")
    problems = Problems()
    files = feature_files(folder)
    present = files.keys() | files_by_video(folder / "videos", VIDEO_SUFFIXES)
    listed = read_part(folder, split, part, present)
    in_split = read_part(folder, split, "all", present) or []

    mapping, source, labels = None, None, {}
    with problems.noted():
        mapping = read_mapping(folder)
    with problems.noted():
        # Without a mapping the vocabulary comes from the sets of every part, so that parts agree.
        wanted = set(listed) if mapping and listed and part != "all" else present.union(in_split)
        if source := find_source(folder):
            labels = read_weak_labels(source, present, wanted or None, mapping or (), problems)

    if listed is None:
        names = sorted(present or labels)
    elif part == "all":
        names = sorted({*listed, *(present & labels.keys() if require_actions else present)})
    else:
        names = listed
    if not names:
        problems.raise_any()
        raise InputError(f"{folder}: not a dataset; it has no files in features/ or videos/")

    if require_actions and (labels or not problems):
        problems += _missing_sets(folder, source, [name for name in names if name not in labels])
    for name in sorted(labels.keys() - present - {*in_split, *names}):
        problems.append(f"{labels[name].place}: video {name!r} is not in features/ or videos/")
    if absent := [name for name in names if name not in present]:
        problems.append(f"{folder / 'features'}: no file for video {some_of(absent)}")
    unextracted = [name for name in names if name in present and name not in files]
    vocabulary, background = _vocabulary(mapping, labels, names, background, problems)
    if source and source.is_file() and not mapping:
        problems += _placeholders(labels, background)
    return Survey(names, files, unextracted, source, labels, vocabulary, background, problems)


def _missing_sets(folder: Path, source: Path | None, names: list[str]) -> list[str]:
    if source is None:
        return [f"{folder}: no action sets. Add actions.csv, with the columns video and actions."]
    if names and source.is_dir():
        # A file that could not be read has been reported already.
        names = sorted({*names} - label_files(source).keys())
    advice = (
        ""
        if source.is_dir()
        else ". Give each a row, with an empty cell if it has no action, "
        "or take it out of features/ and videos/."
    )
    return [f"{source}: no action set for video {some_of(names)}{advice}"] if names else []


def _placeholders(labels: Mapping[str, WeakLabels], background: str) -> list[str]:
    """What people and programs write in an empty cell would be learnt as an action."""
    return [
        f"{entry.place}: {action!r} seems to stand for no action. Leave the cell empty, or name "
        "it with --background. If it is an action, list the actions in mapping.txt."
        for entry in labels.values()
        for action in entry.actions
        if action != background and action.casefold() in _PLACEHOLDERS
    ]


def _vocabulary(
    mapping: tuple[str, ...] | None,
    labels: Mapping[str, WeakLabels],
    names: Iterable[str],
    given_background: str | None,
    problems: Problems,
) -> tuple[tuple[str, ...], str]:
    used = {name: entry.actions + (entry.transcript or ()) for name, entry in labels.items()}
    every = {action for actions in used.values() for action in actions}
    vocabulary, background = tuple(sorted(every)), DEFAULT_BACKGROUND
    with problems.noted():
        vocabulary, background = build_vocabulary(mapping, every, given_background)
    allowed = set(vocabulary)
    for name in names:
        if not allowed.issuperset(used.get(name, ())):
            with problems.noted():
                require_known(used[name], allowed, labels[name].place)
    return vocabulary, background
