"""A user's corrections to the files of a prediction folder."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from usfgw_jax.data.annotations.segment_table import read_segment_table
from usfgw_jax.data.annotations.spans import label_frames
from usfgw_jax.data.problems import some_of
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.predictions.record import SEGMENTS_NAME, Record

logger = logging.getLogger(__name__)


def corrected_labels(
    folder: Path, record: Record, labels: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """For the videos whose rows of `segments.csv` were changed, the labels that those now give."""
    table = folder / SEGMENTS_NAME
    if not table.exists() or record.wrote(table):
        return {}
    spans = read_segment_table(table, record.segments, record.fps)
    if strangers := sorted(spans.keys() - record.segments.keys()):
        raise InputError(
            f"{table}: it was edited to name {some_of(strangers)}, never labelled here"
        )
    if missing := sorted(labels.keys() - spans.keys()):
        raise InputError(
            f"{table}: it was edited, and has no row left for {some_of(missing)}. "
            "Put the rows back, or delete the .txt files too."
        )
    corrected = {}
    for video, in_file in labels.items():
        segments = record.segments[video]
        lengths = [segment.end_frame - segment.start_frame for segment in segments]
        written = np.repeat(np.array([segment.action for segment in segments], object), lengths)
        in_table = label_frames(video, spans[video], len(written), record.fps, record.background)
        if np.array_equal(in_table, written) or np.array_equal(in_table, in_file):
            continue
        if not record.wrote(folder / f"{video}.txt"):
            raise InputError(f"{table} and {video}.txt were both edited, and disagree on {video!r}")
        corrected[video] = in_table
    if corrected:
        logger.warning(f"Using the corrections in {table} for {some_of(corrected)}.")
    return corrected


def warn_of_edited_exports(folder: Path, record: Record) -> None:
    """These are for other tools, and are never read back as predictions."""
    exports = (folder / name for name in record.digests if name.endswith((".eaf", ".vtt")))
    if edited := [path.name for path in exports if path.exists() and not record.wrote(path)]:
        logger.warning(
            f"{some_of(edited)} changed since `usfgw align`, but the predictions are those of "
            f"{SEGMENTS_NAME}. A corrected ELAN file can be given as the truth."
        )
