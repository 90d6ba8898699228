"""Read a folder of predictions: ours, or those of MS-TCN, NN-Viterbi, TASL or US-FGW's authors."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from usfgw_jax.data.annotations.frame_labels import clean_labels, label_files
from usfgw_jax.data.folder.survey import has_features_or_sets
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.text import read_text
from usfgw_jax.data.vocabulary import choose_background
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.labels import actions_in
from usfgw_jax.evaluation.predictions.edits import corrected_labels, warn_of_edited_exports
from usfgw_jax.evaluation.predictions.record import RECORD_NAME, Record, read_record
from usfgw_jax.files import reading_folder

logger = logging.getLogger(__name__)

_HEADING_MARK = "### "
_FRAME_HEADING = re.compile(f"{_HEADING_MARK}(?i:Frame level recognition).*")


@dataclass(frozen=True)
class Predictions:
    labels: dict[str, np.ndarray]
    # Only our own folders have these.
    confidences: dict[str, np.ndarray] = field(default_factory=dict)  # a value a frame
    record: Record | None = None

    @property
    def background(self) -> str | None:
        return self.record.background if self.record else None

    @property
    def fps(self) -> float | None:
        return self.record.fps if self.record else None

    def likely_background(self) -> str:
        """The recorded one, else the customary name that the labels use."""
        return self.background or choose_background(sorted(actions_in(self.labels.values())), None)


def read_predictions(folder: Path, truth: Path | None = None) -> Predictions:
    """With the user's corrections, unless the corrected file is to serve as the `truth`."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of predictions")
    with reading_folder(folder):
        record = read_record(folder)
        files = _own_files(folder, record) if record else _other_tools_files(folder)
        if not files:
            raise InputError(f"{folder}: it holds no prediction files, such as <video>.txt")
        labels = {video: _read_file(path) for video, path in files.items()}
        if record is None:
            return Predictions(labels)
        corrected = {}
        if not (truth and truth.resolve().is_relative_to(folder.resolve()) and truth.is_file()):
            corrected = corrected_labels(folder, record, labels)
            warn_of_edited_exports(folder, record)
        uncorrected = {video: path for video, path in files.items() if video not in corrected}
        return Predictions(labels | corrected, _confidences(record, uncorrected), record)


def is_run(folder: Path) -> bool:
    """Finished or not. A run.json alone may be another tool's."""
    weights = folder / "model.safetensors", folder / "checkpoints"
    return (folder / "run.json").is_file() and any(map(Path.exists, weights))


def _own_files(folder: Path, record: Record) -> dict[str, Path]:
    if strays := sorted(
        path.name for path in folder.glob("[!.]*.txt") if path.name not in record.digests
    ):
        logger.warning(f"Ignoring {some_of(strays)}, which {folder / RECORD_NAME} does not list.")
    files = {video: folder / f"{video}.txt" for video in record.segments}
    return {video: path for video, path in files.items() if path.exists()}


def _other_tools_files(folder: Path) -> dict[str, Path]:
    # Another tool may keep a mapping.txt or rendered videos beside its predictions.
    if has_features_or_sets(folder):
        raise InputError(f"{folder}: this is a dataset, not predictions. Give those first.")
    if is_run(folder):
        raise InputError(
            f"{folder}: this is a training run, not predictions. `usfgw align` makes those."
        )
    files: dict[str, Path] = {}
    for name, path in label_files(folder).items():
        # Other tools' files have no suffix, but a video's name may hold a dot.
        if path.suffix.lower() in ("", ".txt") or _has_headings(path):
            video = name.removesuffix("_action_alignment")
            if files.setdefault(video, path) != path:
                raise InputError(f"{files[video]} and {path} both predict {video!r}: keep one")
    return files


def _has_headings(path: Path) -> bool:
    with path.open("rb") as file:
        return _HEADING_MARK.encode() in file.read(16)


def _read_file(path: Path) -> np.ndarray:
    """A label a line, or else the words under the heading that the other tools share."""
    text = read_text(path)
    if not text.lstrip().startswith(_HEADING_MARK) and not _FRAME_HEADING.search(text):
        return clean_labels(text.split("\n"), path)
    *before, last = _FRAME_HEADING.split(text)
    if not before or not last.strip():
        raise InputError(f"{path}: no labels under '### Frame level recognition: ###'")
    return clean_labels(last.split(), path)


def _confidences(record: Record, files: dict[str, Path]) -> dict[str, np.ndarray]:
    """Those recorded for the label files that nobody has edited since."""
    confidences = {}
    for video, path in files.items():
        segments = record.segments[video]
        values = np.array([segment.confidence for segment in segments], dtype=float)
        if not np.isnan(values).any() and record.wrote(path):
            confidences[video] = np.repeat(values, [s.end_frame - s.start_frame for s in segments])
    return confidences
