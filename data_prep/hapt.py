"""Activities and postural transitions from a phone's sensors (Reyes-Ortiz et al.), as clips."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from data_prep.command import run
from data_prep.common import BACKGROUND, cut_into_clips, require_files
from usfgw_jax.data.features.number_text import NumberText
from usfgw_jax.data.folder.write import Recording, write_dataset
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.text import read_lines
from usfgw_jax.errors import InputError

SAMPLE_RATE = 50
WINDOW = 50
HOP = 25
CLIP_FRAMES = 120


def convert(release: Path, /, out: Path) -> None:
    """Rebuild hapt from data set 341 of the UCI Machine Learning Repository.

    Args:
        release: The unpacked download, with activity_labels.txt and RawData/.
        out: The dataset folder to make.
    """
    files = require_files(release, ".txt")
    for stem in "activity_labels", "labels":
        if stem not in files:
            raise InputError(f"{release}: found no {stem}.txt")
    names = (line.split()[-1] for _, line in read_lines(files["activity_labels"]))
    vocabulary = np.array([BACKGROUND, *names])
    segments = NumberText(files["labels"]).numbers().astype(int)

    def clips() -> Iterator[Recording]:
        for stem, path in files.items():
            if match := re.fullmatch(r"acc_(exp(\d+)_user(\d+))", stem):
                name, experiment, user = match[1], int(match[2]), int(match[3])
                gyroscope = path.with_name(f"gyro_{name}.txt")
                signal = np.hstack([NumberText(path).numbers(), NumberText(gyroscope).numbers()])
                features, labels = _summarise(signal, segments[segments[:, 0] == experiment])
                part = "test" if user % 4 == 0 else "train"
                whole = Recording(name, features, vocabulary[labels], {1: part})
                yield from cut_into_clips(whole, CLIP_FRAMES)

    write_dataset(out, clips(), list(vocabulary), Settings(fps=SAMPLE_RATE / HOP))


def _summarise(signal: np.ndarray, segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each window's means and deviations, and the activity at its centre."""
    activities = np.zeros(len(signal), dtype=int)
    for _, _, activity, first, last in segments:
        activities[first - 1 : last] = activity
    windows = sliding_window_view(signal, WINDOW, axis=0)[::HOP]
    features = np.hstack([windows.mean(axis=-1), windows.std(axis=-1)])
    return features.astype(np.float16), activities[WINDOW // 2 :: HOP][: len(windows)]


if __name__ == "__main__":
    run(convert)
