"""True frame labels, for scoring. Training and alignment never import this."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from usfgw_jax.data.annotations import annotation_files, read_annotations
from usfgw_jax.data.labels import label_files, read_labels
from usfgw_jax.data.names import video_name
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.segments import find_runs
from usfgw_jax.data.settings import SETTINGS_FILE, Orientation, Settings, read_settings
from usfgw_jax.data.spans import label_frames
from usfgw_jax.data.splits import Part, read_part
from usfgw_jax.data.survey import Survey, survey
from usfgw_jax.data.vocabulary import (
    choose_background,
    read_mapping,
    refuse_case_twins,
    require_known,
)
from usfgw_jax.data.weak_labels import find_source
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
    source: Path | None = None,
    split: int = 1,
    part: Part = "all",
    lengths: Mapping[str, int] | None = None,
    fps: float | None = None,
    background: str | None = None,
    orientation: Orientation | None = None,
    tier: str | None = None,
    subject: str | None = None,
) -> Truth:
    """The truth of those videos of a dataset's part that have any.

    Args:
        path: a dataset folder, a folder of frame labels, or one annotation file.
        source: annotations kept elsewhere, to read in place of the dataset's own.
        lengths: frames by video, such as those of the predictions. Annotations in seconds do not
            say how long a video is; without this or features, it ends with its last annotation.
        tier, subject: which ELAN tier or BORIS subject, where there are several.
    """
    path = Path(path)
    for given in path, source or path:
        if not given.exists():
            raise InputError(f"{given}: no such file or folder")
    folder = dataset_folder(path)
    settings = read_settings(folder, fps=fps, background=background, orientation=orientation)
    source = source or path
    if (source / "groundTruth").is_dir():
        source /= "groundTruth"
    mapping = read_mapping(folder)
    annotations = [] if source.name == "groundTruth" else annotation_files(source)
    found = _survey(folder, split, settings) if annotations or not mapping else None

    problems, labels = Problems(), {}
    if annotations:
        lengths = {**(lengths or {}), **_feature_lengths(found, settings)}
        spans = read_annotations(annotations, lengths, settings.fps, tier, subject)
        spans = {name: [] for name in _idle_videos(found)} | spans
        for name in _in_part(folder, split, part, spans):
            with problems.noted():
                if spans[name] or name in lengths:
                    frames = lengths.get(name)
                    labels[name] = label_frames(
                        name, spans[name], frames, settings.fps, _UNLABELLED
                    )
    else:
        files = _frame_label_files(source)
        for name in _in_part(folder, split, part, files):
            with problems.noted():
                labels[name] = read_labels(files[name])
    problems.raise_any()
    background = _share_names(labels, mapping, found, settings.background, source)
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
    is_dataset = find_source(source) or any(
        (source / name).exists() for name in ("features", "videos", "mapping.txt", SETTINGS_FILE)
    )
    files = {} if is_dataset else label_files(source)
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
) -> str:
    """Make the truth call things what the dataset does, and return the background's name.

    A sheet that never names the background has it called `background`, even if the truth, which
    training must not look at, says `SIL`.
    """
    used = {name: {*frames[find_runs(frames)[0]]} for name, frames in labels.items()}
    in_truth = sorted(set().union(*used.values()) - {_UNLABELLED})
    in_sets = (
        {name for entry in found.labels.values() for name in entry.actions} if found else set()
    )
    vocabulary = mapping or sorted(in_sets)
    background = choose_background(vocabulary or in_truth, given_background)
    aliases = {_UNLABELLED, choose_background(in_truth, None)} - {background, *vocabulary}

    problems = Problems()
    for name, frames in labels.items():
        for alias in aliases & used[name]:
            frames[frames == alias] = background
        if mapping:
            with problems.noted():
                actions = sorted(used[name] - aliases - {background})
                require_known(actions, mapping, f"{source}, video {name!r}")
    problems.raise_any()
    if not mapping:
        refuse_case_twins(sorted({*vocabulary, *in_truth} - aliases))
    return background
