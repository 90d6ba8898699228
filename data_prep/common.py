"""What the converters of alignment datasets share."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from usfgw_jax.data.folder.write import Recording
from usfgw_jax.data.names import files_by_video
from usfgw_jax.errors import InputError

BACKGROUND = "SIL"


def require_files(folder: Path, *suffixes: str) -> dict[str, Path]:
    """By stem, the files of these kinds in a folder and below it."""
    if files := files_by_video(folder, suffixes):
        return files
    raise InputError(f"{folder}: found no {' or '.join(suffixes)} files")


def load_mat(path: Path, *keys: str) -> list[Any]:
    """These variables of a MATLAB file."""
    from scipy.io.matlab import MatReadError, loadmat

    try:
        content = loadmat(str(path), variable_names=keys)
    except (MatReadError, ValueError, IndexError, NotImplementedError) as error:
        raise InputError(f"{path}: not a MATLAB file of version 7.2 or older ({error})") from None
    if missing := [key for key in keys if key not in content]:
        raise InputError(f"{path}: has no variable {missing[0]!r}")
    return [content[key] for key in keys]


def cut_into_clips(recording: Recording, size: int) -> Iterator[Recording]:
    """Near-equal clips of about `size` frames, without those in which nothing happens."""
    labels = np.asarray(recording.labels)
    count = max(1, round(len(labels) / size))
    for index, frames in enumerate(np.array_split(np.arange(len(labels)), count)):
        if (labels[frames] != BACKGROUND).any():
            yield replace(
                recording,
                name=f"{recording.name}_{index:02}",
                features=recording.features[frames],
                labels=labels[frames],
            )


def every_tenth(index: int) -> dict[int, str]:
    """Ten splits, for releases that come with none: split k tests on videos k, k + 10 and so on."""
    return {split: "test" if index % 10 + 1 == split else "train" for split in range(1, 11)}
