"""True frame labels, for scoring. Training and alignment never import this."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from usfgw_jax.data.annotations.files import annotation_files, read_annotations
from usfgw_jax.data.annotations.frame_labels import label_files, read_labels
from usfgw_jax.data.annotations.spans import Span, label_frames
from usfgw_jax.data.folder.splits import Part, read_part
from usfgw_jax.data.folder.survey import Survey, is_dataset, survey
from usfgw_jax.data.names import video_name
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.settings import Orientation, Settings, read_settings
from usfgw_jax.data.tables.rows import find_table
from usfgw_jax.data.vocabulary import (
    choose_background,
    read_mapping,
    refuse_case_twins,
    require_known,
)
from usfgw_jax.errors import InputError

# Gaps between annotations hold this until the background's name is known. No action has it.
_UNLABELLED = ""


class NoTruthError(InputError):
    """The dataset has no truth at all, which only scoring minds."""


class Truth(dict[str, np.ndarray]):
    """By video name, an array with each frame's action name."""

    def __init__(
        self, labels: Mapping[str, np.ndarray], background: str, fps: float | None
    ) -> None:
        super().__init__(sorted(labels.items()))
        self.background = background
        self.fps = fps


def read_truth(
    path: Path | str,
    *,
    source: Path | str | None = None,
    split: int = 1,
    part: Part = "all",
    lengths: Mapping[str, int] | None = None,
    fps: float | None = None,
    background: str | None = None,
    orientation: Orientation | None = None,
    tier: str | None = None,
    subject: str | None = None,
    problems: Problems | None = None,
) -> Truth:
    """The truth of those videos of a dataset's part that have any.

    Args:
        path: a dataset folder, a folder of frame labels, or one annotation file.
        source: annotations kept elsewhere, to read in place of the dataset's own.
        lengths: frames by video, such as those of the predictions. Annotations in seconds do not
            say how long a video is; without this or features, it ends with its last annotation.
        tier, subject: which ELAN tier or BORIS subject, where there are several.
        problems: where to note the faults of single videos and carry on, instead of raising.
    """
    path, source = Path(path), Path(source or path)
    for given in path, source:
        if not given.exists():
            raise InputError(f"{given}: no such file or folder")
    folder = dataset_folder(path)
    settings = read_settings(folder, fps=fps, background=background, orientation=orientation)
    if (source / "groundTruth").is_dir():
        source /= "groundTruth"
    mapping = read_mapping(folder)
    annotations = [] if source.name == "groundTruth" else annotation_files(source)
    found = _survey(folder, split, settings) if annotations or not mapping else None

    readers: dict[str, Callable[[], np.ndarray]]
    if annotations:
        lengths = {**(lengths or {}), **_feature_lengths(found, settings)}
        spans = read_annotations(annotations, lengths, settings.fps, tier, subject)
        if found and annotations == [find_table(folder, "segments")]:
            _refuse_strangers(spans, found)
        for idle in _idle_videos(found):
            spans.setdefault(idle, [])
        readers = {
            name: partial(label_frames, name, own, lengths.get(name), settings.fps, _UNLABELLED)
            for name, own in spans.items()
            if own or name in lengths
        }
    else:
        files = _frame_label_files(source)
        readers = {name: partial(read_labels, file) for name, file in files.items()}

    faults, labels = Problems() if problems is None else problems, {}
    for name in _in_part(folder, split, part, readers):
        with faults.noted():
            labels[name] = readers[name]()
    background = _share_names(labels, mapping, found, settings.background, source, faults)
    if problems is None:
        faults.raise_any()
    return Truth(labels, background, settings.fps)


def dataset_folder(path: Path) -> Path:
    """The dataset to which a path given as truth belongs."""
    return path.parent if path.is_file() or path.name == "groundTruth" else path


def _survey(folder: Path, split: int, settings: Settings) -> Survey | None:
    """The rest of the dataset, if there is more to it than truth."""
    if not any((folder / name).is_dir() for name in ("features", "videos")):
        return None
    return survey(folder, split, "all", settings.background, require_actions=False)


def _feature_lengths(found: Survey | None, settings: Settings) -> dict[str, int]:
    features = found.open_features(settings.orientation) if found else {}
    return {name: entry.shape[0] for name, entry in features.items()}


def _refuse_strangers(spans: Mapping[str, list[Span]], found: Survey) -> None:
    """In a table typed for this dataset, an unknown video is a slip that would lose a segment."""
    strangers = sorted(spans.keys() - {*found.names, *found.files})
    Problems(
        f"{spans[name][0].place}: video {name!r} is not in the dataset" for name in strangers
    ).raise_any()


def _idle_videos(found: Survey | None) -> list[str]:
    """Those whose set has no action. They have no segment to annotate, and are all background."""
    if found is None:
        return []
    return [name for name, entry in found.labels.items() if {*entry.actions} <= {found.background}]


def _in_part(folder: Path, split: int, part: Part, annotated: Mapping[str, object]) -> list[str]:
    listed = read_part(folder, split, part, annotated)
    if listed is None or part == "all":
        return list(annotated)
    return [name for name in listed if name in annotated]


def _frame_label_files(source: Path) -> dict[str, Path]:
    if source.is_file():
        return {video_name(source.name): source}
    files = {} if is_dataset(source) else label_files(source)
    # Bare names are only believed inside groundTruth/: elsewhere they could be any file.
    if source.name != "groundTruth":
        files = {name: file for name, file in files.items() if file.suffix.lower() == ".txt"}
    if not files:
        raise NoTruthError(f"{source}: no truth (groundTruth/, segments.csv, ELAN or BORIS files)")
    return files


def _share_names(
    labels: Mapping[str, np.ndarray],
    mapping: tuple[str, ...] | None,
    found: Survey | None,
    given_background: str | None,
    source: Path,
    problems: Problems,
) -> str:
    """Make the truth call things what the dataset does, and return the background's name.

    A sheet that never names the background has it called `background`, even if the truth, which
    training must not look at, says `SIL`.
    """
    used = {name: set(frames.tolist()) for name, frames in labels.items()}
    in_truth = sorted(set().union(*used.values()) - {_UNLABELLED})
    in_sets = (
        {name for entry in found.labels.values() for name in entry.actions} if found else set()
    )
    vocabulary = mapping or sorted(in_sets)
    background = choose_background(vocabulary or in_truth, given_background)
    aliases = {_UNLABELLED, choose_background(in_truth, None)} - {background, *vocabulary}

    for name, frames in labels.items():
        for alias in aliases & used[name]:
            frames[frames == alias] = background
        if mapping:
            with problems.noted():
                actions = sorted(used[name] - aliases - {background})
                require_known(actions, mapping, f"{source}, video {name!r}")
    if not mapping:
        with problems.noted():
            refuse_case_twins(sorted({*vocabulary, *in_truth} - aliases))
    return background
