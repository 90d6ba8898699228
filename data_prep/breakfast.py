"""The Breakfast Actions dataset (Kuehne, Arslan and Serre, 2014)."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from data_prep.command import run
from data_prep.common import BACKGROUND, require_files
from usfgw_jax.data.annotations.spans import Span, paint
from usfgw_jax.data.features.files import open_features
from usfgw_jax.data.folder.write import Recording, write_dataset
from usfgw_jax.data.lengths import common_length
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.text import read_lines
from usfgw_jax.errors import InputError

logger = logging.getLogger(__name__)

FPS = 15
WIDTH = 64
TEST_PEOPLE = {1: range(3, 16), 2: range(16, 29), 3: range(29, 42), 4: range(42, 55)}


def convert(features: Path, segmentation: Path, /, out: Path) -> None:
    """Convert Breakfast, from serre-lab.clps.brown.edu/resource/breakfast-actions-dataset.

    Args:
        features: The 64-channel features: s1/ of breakfast_data.tar.gz, or a folder of .npy files.
        segmentation: The unpacked segmentation_coarse.tar.gz.
        out: The dataset folder to make.
    """
    feature_files = _by_recording(require_files(features, ".txt", ".npy"))
    label_files = _by_recording(require_files(segmentation, ".txt"))
    if unpaired := sorted(feature_files.keys() ^ label_files.keys()):
        logger.warning("left out, for want of features or labels: %s", some_of(unpaired))
    spans = {name: _read_spans(label_files[name]) for name in feature_files if name in label_files}

    def recordings() -> Iterator[Recording]:
        for name, own in tqdm(spans.items(), unit="video", disable=None):
            values = _read_features(feature_files[name])
            labelled = int(max(span.end for span in own))
            try:
                common_length(name, features=len(values), labels=labelled)
            except InputError:
                # The release has a few of these, and published figures include them.
                logger.warning(
                    "%s: %d frames but %d labels; cut short", name, len(values), labelled
                )
            frames = min(len(values), labelled)
            person = int(name[1:3])
            parts = {k: "test" if person in group else "train" for k, group in TEST_PEOPLE.items()}
            yield Recording(name, values[:frames], paint(own, frames, FPS, BACKGROUND), parts)

    actions = {span.action for own in spans.values() for span in own} - {BACKGROUND}
    write_dataset(out, recordings(), [BACKGROUND, *sorted(actions)], Settings(fps=FPS))


def _by_recording(files: dict[str, Path]) -> dict[str, Path]:
    """The stereo camera has two names and two channels. Its first channel stands for it."""
    recordings: dict[str, Path] = {}
    for stem, path in files.items():
        if re.match(r"P\d\d_", stem):
            name = re.sub(r"_ch\d+$", "", stem).replace("_stereo_", "_stereo01_")
            recordings.setdefault(name, path)
    return recordings


def _read_spans(path: Path) -> list[Span]:
    spans = []
    for number, line in read_lines(path):
        place = f"{path}, line {number}"
        match = re.fullmatch(r"(\d+)-(\d+)\s+(\S+)", line)
        if not match:
            raise InputError(f"{place}: expected '<first>-<last> <action>', found {line!r}")
        first, last = max(int(match[1]), 1), int(match[2])
        spans.append(Span(match[3], first - 1, last, place, in_seconds=False))
    if not spans:
        raise InputError(f"{path}: holds no segments")
    return spans


def _read_features(path: Path) -> np.ndarray:
    if path.suffix == ".npy":
        return open_features(path, width=WIDTH).read()
    # The first column of the text files counts the frames.
    return open_features(path, orientation="frames-first", width=1 + WIDTH).read()[:, 1:]


if __name__ == "__main__":
    run(convert)
