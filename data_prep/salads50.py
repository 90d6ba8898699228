"""50 Salads (Stein and McKenna, 2013), with the features of Lea et al., cut into clips."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from data_prep.command import run
from data_prep.common import BACKGROUND, cut_into_clips, load_mat, require_files
from usfgw_jax.data.folder.write import Recording, write_dataset
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.text import read_lines
from usfgw_jax.errors import InputError

CLIP_FRAMES = 250
# The files number the actions and do not name them.
VOCABULARY = (BACKGROUND, *(f"action{number:02}" for number in range(1, 18)))


def convert(features: Path, split: Path, /, out: Path) -> None:
    """Rebuild salads50 from github.com/bityangke/AP_TCN at commit 6556841.

    Args:
        features: Its folder features/50Salads/SpatialCNN_mid/Split_1.
        split: Its folder with train.txt and test.txt for that split.
        out: The dataset folder to make.
    """
    parts = {
        f"rgb-{line}": part
        for part in ("train", "test")
        for _, line in read_lines(split / f"{part}.txt")
    }

    def clips() -> Iterator[Recording]:
        for stem, path in require_files(features, ".mat").items():
            name = stem.removesuffix(".avi")
            if name not in parts:
                raise InputError(f"{path}: in neither train.txt nor test.txt")
            values, numbers = load_mat(path, "A", "Y")
            labels = np.array(VOCABULARY)[numbers.ravel()]
            whole = Recording(name, values.astype(np.float16), labels, {1: parts[name]})
            yield from cut_into_clips(whole, CLIP_FRAMES)

    write_dataset(out, clips(), VOCABULARY, Settings())


if __name__ == "__main__":
    run(convert)
