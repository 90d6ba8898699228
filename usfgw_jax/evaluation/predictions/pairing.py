"""Match a folder of predictions with a dataset's truth: by video, by action name and by length."""

import logging
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from usfgw_jax.data.folder.splits import Part, read_part, split_files
from usfgw_jax.data.folder.survey import is_dataset
from usfgw_jax.data.lengths import common_length
from usfgw_jax.data.names import VIDEO_SUFFIXES, files_by_video, name_of_file
from usfgw_jax.data.problems import Problems, some_of
from usfgw_jax.data.settings import Settings, read_settings
from usfgw_jax.data.truth import NoTruthError, Truth, dataset_folder, read_truth
from usfgw_jax.data.vocabulary import read_mapping
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.comparison import Comparison
from usfgw_jax.evaluation.labels import actions_in
from usfgw_jax.evaluation.predictions.read import Predictions, is_run, read_predictions
from usfgw_jax.evaluation.predictions.record import RECORD_NAME
from usfgw_jax.evaluation.predictions.spelling import spell_as_truth

logger = logging.getLogger(__name__)


def compare(
    predictions: str | Path,
    dataset: str | Path,
    *,
    split: int = 1,
    part: Part | None = None,
    complete: bool = True,
    fps: float | None = None,
    background: str | None = None,
    **truth_options: Any,
) -> Comparison:
    """Pair the predictions in a folder with the truth of one part of a dataset.

    Args:
        dataset: a dataset's folder, one annotation file, or one video or feature file.
        part: by default the test part, or the train part if only that is predicted.
        complete: whether a video of the part without a prediction or truth is an error.
        truth_options: `source`, `tier`, `subject` and `orientation`, as for `read_truth`.
    """
    predictions, dataset = Path(predictions), Path(dataset)
    folder = dataset_folder(dataset)
    found = read_predictions(predictions)
    if is_run(dataset):
        raise InputError(f"{dataset}: this is a training run, not a dataset")
    # Its segments.csv would be taken for truth.
    if (dataset / RECORD_NAME).exists() and not (
        is_dataset(dataset) or truth_options.get("source")
    ):
        raise InputError(
            f"{dataset}: this holds predictions, not a dataset. If you corrected its segments.csv "
            "to be the truth, name that file."
        )
    settings = read_settings(folder, fps=fps, background=background)
    settings = replace(settings, fps=settings.fps or found.fps)
    chosen = part or _predicted_part(folder, split, found.labels)
    try:
        truth = _read_truth(dataset, found, settings, split=split, part=chosen, **truth_options)
    except NoTruthError:
        if complete or truth_options.get("source"):
            raise
        truth = Truth({}, settings.background or found.likely_background(), settings.fps)

    # With nothing to score, there is no reason to hide the other part unasked.
    listed = read_part(folder, split, chosen, {*truth, *found.labels}) if truth or part else None
    if listed and chosen == "all":
        listed = sorted({*listed, *found.labels.keys() & truth.keys()})
    expected = listed or list(truth)
    kind = "" if chosen == "all" else f"{chosen} "
    where = f"the {kind}videos of split {split}" if listed else "the videos with truth"
    if complete:
        _require_all(expected, found.labels, f"{predictions}: no prediction", where)
        _require_all(expected, truth, f"{dataset}: no truth", where)

    videos = [video for video in listed or () if video in found.labels] or list(found.labels)
    if len(videos) < len(found.labels):
        logger.info(f"Leaving out {len(found.labels) - len(videos)} predictions beyond {where}.")
    labels = {video: found.labels[video] for video in videos}
    mapping = read_mapping(folder) or ()
    labels = spell_as_truth(labels, found.likely_background(), truth, mapping, predictions)
    ends = _common_lengths(labels, truth)
    return Comparison(
        predictions={video: labels[video][: ends.get(video)] for video in videos},
        truth={video: truth[video][:end] for video, end in ends.items()},
        background=truth.background,
        fps=settings.fps,
        title=dataset.name if _is_recording(dataset) else folder.resolve().name,
        part=chosen if listed and ends else None,
        unpredicted=[video for video in expected if video not in found.labels],
        confidences={video: each[: ends.get(video)] for video, each in found.confidences.items()},
        media=_video_files(dataset),
    )


def _read_truth(dataset: Path, found: Predictions, settings: Settings, **options: Any) -> Truth:
    if _is_recording(dataset) and not options.get("source"):
        raise NoTruthError(f"{dataset}: a recording holds no truth; name some with --truth")
    lengths = {video: len(labels) for video, labels in found.labels.items()}
    read = partial(read_truth, dataset, lengths=lengths, fps=settings.fps, **options)
    truth = read(background=settings.background)
    # The run may have been told a background that the dataset's own files do not name.
    is_new = found.background not in (None, truth.background)
    if is_new and not settings.background and found.background in actions_in(truth.values()):
        return read(background=found.background)
    return truth


def _is_recording(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in (*VIDEO_SUFFIXES, ".npy", ".npz")


def _video_files(dataset: Path) -> dict[str, Path]:
    if dataset.suffix.lower() in VIDEO_SUFFIXES:
        return {name_of_file(dataset): dataset}
    return files_by_video(dataset_folder(dataset) / "videos", VIDEO_SUFFIXES)


def _require_all(videos: list[str], present: Collection[str], lack: str, where: str) -> None:
    if missing := [video for video in videos if video not in present]:
        raise InputError(
            f"{lack} for {len(missing)} of {where} ({some_of(missing)}). "
            "Check --split and --part; --partial scores the rest."
        )


def _predicted_part(folder: Path, split: int, predicted: Collection[str]) -> Part:
    """Scores of training videos flatter, so those count only where no test video is predicted."""
    parts: tuple[Part, ...] = ("test", "train")
    for part in parts:
        if (split, part) in split_files(folder):
            listed = read_part(folder, split, part, predicted) or ()
            if any(video in predicted for video in listed):
                return part
    return "test"


def _common_lengths(labels: dict[str, np.ndarray], truth: Truth) -> dict[str, int]:
    """How many frames to score of each video that has both a prediction and truth."""
    problems, ends, trimmed = Problems(), {}, []
    for video in (video for video in labels if video in truth):
        predicted, true = len(labels[video]), len(truth[video])
        with problems.noted():
            ends[video] = common_length(video, prediction=predicted, truth=true)
        if predicted != true:
            trimmed.append(abs(predicted - true))
    problems.raise_any()
    if trimmed:
        logger.warning(
            f"Trimmed {len(trimmed)} videos whose prediction and truth differ in length, "
            f"by at most {max(trimmed)} frames."
        )
    return ends
