"""Hollywood Extended (Bojanowski et al., 2014)."""

from pathlib import Path

import numpy as np

from data_prep.command import run
from data_prep.common import BACKGROUND, every_tenth, load_mat
from usfgw_jax.data.folder.write import Recording, write_dataset
from usfgw_jax.data.lengths import common_length
from usfgw_jax.data.settings import Settings
from usfgw_jax.errors import InputError


def convert(release: Path, /, out: Path) -> None:
    """Convert Hollywood Extended, from www.di.ens.fr/willow/research/actionordering.

    Args:
        release: The file full_dataset.mat.
        out: The dataset folder to make.
    """
    features, one_hot = (cells.ravel() for cells in load_mat(release, "X", "Y"))
    if features.dtype != object or not 0 < len(features) == len(one_hot):
        raise InputError(f"{release}: X and Y must be cell arrays with an entry for each clip")
    # The columns of Y have no names; the last is the background.
    columns = [*(f"action{number:02}" for number in range(1, one_hot[0].shape[1])), BACKGROUND]

    def record(index: int) -> Recording:
        name, values, marks = f"clip{index + 1:04}", _dense(features[index]), _dense(one_hot[index])
        frames = common_length(name, features=len(values), labels=len(marks))
        labels = np.array(columns)[np.where(marks.any(axis=1), marks.argmax(axis=1), -1)]
        return Recording(name, values[:frames], labels[:frames], every_tenth(index))

    write_dataset(out, map(record, range(len(features))), [BACKGROUND, *columns[:-1]], Settings())


def _dense(matrix: np.ndarray) -> np.ndarray:
    """MATLAB may have stored it as a sparse matrix."""
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=np.float32)


if __name__ == "__main__":
    run(convert)
