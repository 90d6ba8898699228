"""Files with one action name a line: frame labels and transcripts."""

from itertools import groupby
from pathlib import Path

import numpy as np

from usfgw_jax.data.names import files_by_video
from usfgw_jax.data.text import clean_name, read_text
from usfgw_jax.errors import InputError


def label_files(folder: Path) -> dict[str, Path]:
    """The `<video>.txt` or bare `<video>` files of a folder; none if it does not exist."""
    return files_by_video(folder, (".txt", ""))


def read_runs(path: Path) -> tuple[list[str], list[int]]:
    """The label and the length of each run of equal lines. Blank lines are skipped."""
    labels: list[str] = []
    lengths: list[int] = []
    # Cleaning a name once a run, not once a frame, keeps millions of frames quick.
    for line, run in groupby(read_text(path).split("\n")):
        label, length = clean_name(line), len(list(run))
        if labels and label == labels[-1]:
            lengths[-1] += length
        elif label:
            labels.append(label)
            lengths.append(length)
    if not labels:
        raise InputError(f"{path}: empty, where one action name a line was expected")
    return labels, lengths


def read_labels(path: Path) -> np.ndarray:
    """Each line's label, as an array of `str` objects."""
    labels, lengths = read_runs(path)
    return np.repeat(np.array(labels, dtype=object), lengths)
