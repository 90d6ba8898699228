"""What a dataset folder's lists and label files say, and what is wrong with them."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from usfgw_jax.data.annotations.files import annotation_files, read_annotations
from usfgw_jax.data.annotations.frame_labels import label_files
from usfgw_jax.data.annotations.spans import durations
from usfgw_jax.data.features.files import MatrixFeatures
from usfgw_jax.data.features.folder import feature_files, open_feature_files, rate_of
from usfgw_jax.data.folder.sets import WeakLabels, find_source, read_weak_labels
from usfgw_jax.data.folder.splits import Part, read_part
from usfgw_jax.data.names import VIDEO_SUFFIXES, files_by_video
from usfgw_jax.data.problems import Problems, some_of
from usfgw_jax.data.settings import SETTINGS_FILE, Settings
from usfgw_jax.data.unread import unread_files
from usfgw_jax.data.vocabulary import (
    DEFAULT_BACKGROUND,
    build_vocabulary,
    find_mapping,
    read_mapping,
    require_known,
)
from usfgw_jax.errors import InputError


@dataclass(frozen=True)
class Survey:
    names: list[str]  # the part's videos, sorted
    present: set[str]  # the videos of every part
    files: dict[str, Path]  # their feature files
    source: Path | None  # of the sets
    labels: dict[str, WeakLabels]
    vocabulary: tuple[str, ...]
    background: str
    problems: Problems

    @property
    def unextracted(self) -> list[str]:
        """The part's videos that have no features yet."""
        return [name for name in self.names if name in self.present and name not in self.files]

    def open_features(
        self, settings: Settings, width: int | None = None
    ) -> dict[str, MatrixFeatures]:
        """The part's features. Files that cannot be opened add to the problems."""
        counts = {name: entry.frames for name, entry in self.labels.items() if entry.frames}
        return open_feature_files(
            self.files,
            self.names,
            self.problems,
            orientation=settings.orientation,
            fps=settings.fps,
            width=width,
            frame_counts=counts,
        )


def is_dataset(folder: Path) -> bool:
    """Whether the folder holds any piece of a dataset."""
    pieces = folder / "videos", folder / SETTINGS_FILE
    return (
        any(map(Path.exists, pieces)) or has_features_or_sets(folder) or bool(find_mapping(folder))
    )


def has_features_or_sets(folder: Path) -> bool:
    return (folder / "features").exists() or find_source(folder) is not None


def survey(
    folder: Path, split: int, part: Part, settings: Settings, *, require_actions: bool
) -> Survey:
    """Read as much as can be read of one part, noting problems as they come."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such dataset folder")
    problems = Problems()
    files = feature_files(folder)
    present = files.keys() | files_by_video(folder / "videos", VIDEO_SUFFIXES)
    listed = read_part(folder, split, part, present)
    in_split = read_part(folder, split, "all", present) or []

    mapping, source, labels = {}, None, {}
    with problems.noted():
        mapping = read_mapping(folder)
    with problems.noted():
        # Without a mapping the vocabulary comes from the sets of every part, so that parts agree.
        wanted = set(listed) if mapping and listed and part != "all" else present.union(in_split)
        if source := find_source(folder):
            labels = read_weak_labels(
                source, present, wanted or None, mapping, settings.background, problems
            )
        elif require_actions and (annotations := annotation_files(folder)):
            source, labels = annotations[0], _sets_of(annotations, present, files, settings)
    if len(set(mapping.values())) < len(mapping):
        labels = {name: entry.merged(mapping) for name, entry in labels.items()}

    if listed is None:
        names = sorted(present or labels)
    elif part == "all":
        names = sorted({*listed, *(present & labels.keys() if require_actions else present)})
    else:
        names = listed
    # What seems to be missing may be there, in a format that is not read.
    if (
        not present
        or not present >= {*names, *labels.keys() - in_split}
        or (require_actions and not source)
    ):
        problems += unread_files(folder)
    if not names:
        problems.raise_any()
        raise InputError(f"{folder}: not a dataset; it has no files in features/ or videos/")

    if require_actions and (labels or not (source and problems)):
        problems += _missing_sets(folder, source, [name for name in names if name not in labels])
    for name in sorted(labels.keys() - present - {*in_split, *names}):
        problems.append(f"{labels[name].place}: video {name!r} is not in features/ or videos/")
    if absent := [name for name in names if name not in present]:
        problems.append(f"{folder / 'features'}: no file for video {some_of(absent)}")
    vocabulary, background = _vocabulary(mapping, labels, names, settings.background, problems)
    return Survey(names, present, files, source, labels, vocabulary, background, problems)


def _sets_of(
    annotations: list[Path], present: Container[str], files: dict[str, Path], settings: Settings
) -> dict[str, WeakLabels]:
    """The actions of timed annotations, whose times go no further than this."""

    @cache
    def seconds() -> dict[str, float]:
        features = open_feature_files(
            files, files, Problems(), orientation=settings.orientation, fps=settings.fps
        )
        lengths = {name: entry.shape[0] for name, entry in features.items()}
        return durations(lengths, settings.fps or rate_of(features.values()))

    return {
        name: WeakLabels(own[0].place if own else name, tuple(sorted({s.action for s in own})))
        for name, own in read_annotations(annotations, present, seconds, settings).items()
        if name in present
    }


def _missing_sets(folder: Path, source: Path | None, names: list[str]) -> list[str]:
    if source is None:
        return [f"{folder}: no action sets. Add actions.csv, with the columns video and actions."]
    advice = (
        ". Give each a row in actions.csv, with an empty cell if it has no action, "
        "or take it out of features/ and videos/."
    )
    if names and source.is_dir():
        # A file that could not be read has been reported already.
        names, advice = sorted({*names} - label_files(source).keys()), ""
    return [f"{source}: no action set for video {some_of(names)}{advice}"] if names else []


def _vocabulary(
    mapping: Mapping[str, str],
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
