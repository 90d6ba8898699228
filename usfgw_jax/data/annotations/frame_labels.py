"""Files with one action name a line: frame labels and transcripts."""

from pathlib import Path

import numpy as np

from usfgw_jax.data.names import files_by_video
from usfgw_jax.data.text import clean_name, read_text
from usfgw_jax.errors import InputError


def label_files(folder: Path) -> dict[str, Path]:
    """The `<video>.txt` or bare `<video>` files of a folder; none if it does not exist."""
    return files_by_video(folder, (".txt", ""))


def read_labels(path: Path) -> np.ndarray:
    """Each line's label, as an array of `str` objects. Blank lines are skipped."""
    return clean_labels(read_text(path).split("\n"), path)


def clean_labels(spellings: list[str], path: Path) -> np.ndarray:
    # Cleaning each spelling once, not once a frame, keeps millions of frames quick and small.
    names = {spelling: clean_name(spelling) for spelling in set(spellings)}
    labels = np.fromiter(filter(None, map(names.get, spellings)), object)
    if not len(labels):
        raise InputError(f"{path}: empty, where one action name a line was expected")
    return labels
