"""Files with one action name a line: frame labels and transcripts."""

from pathlib import Path

import numpy as np

from usfgw_jax.data.annotations.spans import holds_times
from usfgw_jax.data.names import files_by_video
from usfgw_jax.data.text import clean_name, read_text
from usfgw_jax.data.unread import TO_SEGMENT_TABLE
from usfgw_jax.errors import InputError

_LINES_LOOKED_AT = 20


def label_files(folder: Path) -> dict[str, Path]:
    """The `<video>.txt` or bare `<video>` files of a folder; none if it does not exist."""
    return files_by_video(folder, (".txt", ""))


def read_labels(path: Path) -> np.ndarray:
    """Each line's label, as an array of `str` objects. Blank lines are skipped."""
    labels = clean_labels(read_text(path).split("\n"), path)
    top = labels[:_LINES_LOOKED_AT]
    if len(set(top)) == len(top) and 2 * sum(map(holds_times, top)) > len(top):
        raise InputError(
            f"{path}: its lines hold times, as Audacity's labels do, where one action name a line "
            f"was expected. That is not read: {TO_SEGMENT_TABLE}."
        )
    return labels


def clean_labels(spellings: list[str], path: Path) -> np.ndarray:
    # Cleaning each spelling once, not once a frame, keeps millions of frames quick and small.
    names = {spelling: clean_name(spelling) for spelling in set(spellings)}
    labels = np.fromiter(filter(None, map(names.get, spellings)), object)
    if not len(labels):
        raise InputError(f"{path}: empty, where one action name a line was expected")
    return labels
