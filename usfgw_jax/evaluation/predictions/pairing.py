"""Match a folder of predictions with a dataset's truth: by video, by action name and by length."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from usfgw_jax.data.features.folder import feature_files
from usfgw_jax.data.features.matrices import open_matrix
from usfgw_jax.data.folder.splits import Part, read_part, split_files
from usfgw_jax.data.folder.survey import is_dataset
from usfgw_jax.data.lengths import common_length
from usfgw_jax.data.names import VIDEO_SUFFIXES, files_by_video, name_of_file
from usfgw_jax.data.origin import same_rate
from usfgw_jax.data.problems import Problems, some_of
from usfgw_jax.data.settings import Settings, read_settings, require_rate
from usfgw_jax.data.truth import NoTruthError, Truth, dataset_folder, read_truth
from usfgw_jax.data.vocabulary import read_mapping
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.comparison import Comparison
from usfgw_jax.evaluation.labels import actions_in
from usfgw_jax.evaluation.predictions.read import Predictions, is_run, read_predictions
from usfgw_jax.evaluation.predictions.record import RECORD_NAME, Record
from usfgw_jax.evaluation.predictions.replaced import require_current
from usfgw_jax.evaluation.predictions.spelling import spell_as_truth

logger = logging.getLogger(__name__)

_LENGTHS_COMPARED = 8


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
        predictions: A folder from `usfgw align`, or from another tool.
        dataset: A dataset's folder, one annotation file, or one video or feature file.
        split: Which of the dataset's train/test splits to use.
        part: By default the test part, or the train part if only that is predicted.
        complete: Whether it is an error that a video of the part cannot be scored: it has no
            prediction or no truth, or it is a test video that the run learnt from.
        fps: Frames a second, for predictions that do not record theirs.
        background: The truth's label of frames with no action.
        truth_options: `source`, `tier`, `subject` and `orientation`, as for `read_truth`.

    Returns:
        The `Comparison`, at the predictions' frame rate.

    Example:
        >>> data = uf.generate_dataset("compared", videos=8)
        >>> uf.compare(data / "groundTruth", data).scores.mof
        1.0
    """
    _check_arguments(predictions, dataset, split, part, truth_options)
    predictions, dataset = Path(predictions), Path(dataset)
    folder, source = dataset_folder(dataset), truth_options.get("source")
    found = read_predictions(predictions, Path(source or dataset))
    record = found.record or Record(None, "", None, {}, {})
    _require_dataset(dataset, source)
    settings = _truth_settings(dataset, found, require_rate(fps), background)
    chosen = part or _predicted_part(folder, split, found.labels)
    try:
        truth = _read_truth(dataset, found, settings, split=split, part=chosen, **truth_options)
    except NoTruthError:
        if complete or source:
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
    sources = {video: record.sources[video] for video in videos if video in record.sources}
    media = _video_files(dataset)
    require_current(sources, _feature_files(dataset), media)
    trained = [video for video in sources if sources[video].trained_as]
    left_out: list[str] = []
    if trained and chosen == "test" and (listed or part):
        if complete or (part and trained == videos):
            raise InputError(
                f"{predictions}: the run learnt from {len(trained)} of {where} "
                f"({some_of(trained)}), so they cannot test it. Check `split` and `part`; "
                "--partial scores the rest."
            )
        if trained == videos:
            chosen = "train"
        else:
            left_out, trained = trained, []
            videos = sorted({*videos} - {*left_out})

    labels = {video: found.labels[video] for video in videos}
    mapping = read_mapping(folder)
    labels = spell_as_truth(labels, found.likely_background(), truth, mapping, predictions)
    ends = _common_lengths(labels, truth)
    actions = [action for action in record.vocabulary if action != record.background]
    return Comparison(
        predictions={video: labels[video][: ends.get(video)] for video in videos},
        truth={video: truth[video][:end] for video, end in ends.items()},
        background=truth.background,
        fps=found.fps or settings.fps,
        title=dataset.name if _is_recording(dataset) else folder.resolve().name,
        part=chosen if listed and ends else None,
        unpredicted=[video for video in expected if video not in found.labels],
        confidences={video: each[: ends.get(video)] for video, each in found.confidences.items()},
        media=media,
        vocabulary=tuple(dict.fromkeys(mapping.values())) or (truth.background, *actions),
        validation=record.validation,
        trained=trained,
        timed=[video for video in trained if sources[video].trained_as in record.timed],
        left_out=left_out,
    )


def _check_arguments(
    predictions: object, dataset: object, split: object, part: object, options: Mapping[str, Any]
) -> None:
    paths = {"predictions": predictions, "dataset": dataset, "source": options.get("source") or ""}
    for name, path in paths.items():
        if not isinstance(path, str | PathLike):
            raise InputError(
                f"`{name}` must be a path, not a {type(path).__name__}. "
                "For labels in memory, use `score` or `Comparison`."
            )
    if not isinstance(split, Integral):
        raise InputError(f"`split` must be a whole number, not {split!r}")
    if part not in (None, *get_args(Part)):
        raise InputError(f"`part` must be one of {', '.join(get_args(Part))}, not {part!r}")
    for name in "tier", "subject":
        if not isinstance(options.get(name), str | None):
            raise InputError(f"`{name}` must be a name, not {options[name]!r}")
    if unknown := sorted(options.keys() - {"source", "tier", "subject", "orientation"}):
        raise InputError(f"compare takes no argument `{unknown[0]}`")


def _require_dataset(dataset: Path, source: object) -> None:
    if is_run(dataset):
        raise InputError(f"{dataset}: this is a training run, not a dataset")
    # Its segments.csv would be taken for truth.
    if (dataset / RECORD_NAME).exists() and not (is_dataset(dataset) or source):
        raise InputError(
            f"{dataset}: this holds predictions, not a dataset. If you corrected its segments.csv "
            "to be the truth, name that file."
        )


def _truth_settings(
    dataset: Path, found: Predictions, fps: float | None, background: str | None
) -> Settings:
    """With the rate at which the truth counts its frames."""
    if fps and found.fps and not same_rate(fps, found.fps):
        raise InputError(
            f"the predictions were made at {found.fps:g} frames a second, not {fps:g}. "
            "Leave `fps` out, or run `usfgw align` again at that rate."
        )
    folder = dataset_folder(dataset)
    settings = read_settings(folder, fps=None if found.fps else fps, background=background)
    if settings.fps and found.fps and not settings.extractor and settings.fps != found.fps:
        # `align` may have been told another rate for these very frames.
        files = _feature_files(dataset)
        shared = [video for video in found.labels if video in files][:_LENGTHS_COMPARED]
        if shared and all(len(found.labels[v]) in open_matrix(files[v]).shape for v in shared):
            return replace(settings, fps=found.fps)
    return replace(settings, fps=settings.fps or found.fps)


def _read_truth(dataset: Path, found: Predictions, settings: Settings, **options: Any) -> Truth:
    if _is_recording(dataset) and not options.get("source"):
        raise NoTruthError(f"{dataset}: a recording holds no truth; name some with --truth")
    speed = settings.fps / found.fps if settings.fps and found.fps else 1.0
    lengths = {video: max(1, round(speed * len(labels))) for video, labels in found.labels.items()}
    read = partial(read_truth, dataset, lengths=lengths, fps=settings.fps, **options)
    truth = read(background=settings.background)
    # The run may have been told a background that the dataset's own files do not name.
    is_new = found.background not in (None, truth.background)
    if is_new and not settings.background and found.background in actions_in(truth.values()):
        truth = read(background=found.background)
    if speed == 1:
        return truth
    resampled = {video: _resample(labels, speed) for video, labels in truth.items()}
    return Truth(resampled, truth.background, found.fps)


def _resample(labels: np.ndarray, speed: float) -> np.ndarray:
    """The label in the middle of each stretch of `speed` frames."""
    middles = (np.arange(max(1, round(len(labels) / speed))) + 0.5) * speed
    return labels[np.minimum(middles.astype(int), len(labels) - 1)]


def _is_recording(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in (*VIDEO_SUFFIXES, ".npy", ".npz")


def _video_files(dataset: Path) -> dict[str, Path]:
    if dataset.suffix.lower() in VIDEO_SUFFIXES:
        return {name_of_file(dataset): dataset}
    return files_by_video(dataset_folder(dataset) / "videos", VIDEO_SUFFIXES)


def _feature_files(dataset: Path) -> dict[str, Path]:
    if dataset.suffix.lower() in (".npy", ".npz"):
        return {name_of_file(dataset): dataset}
    return feature_files(dataset_folder(dataset))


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
