"""What a feature file holds, whatever its format."""

import atexit
import shutil
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from usfgw_jax.data.features.clock import Clock

View = Callable[[], np.ndarray]  # the values, mapped from disk for as long as the result lives


@dataclass(frozen=True, eq=False)
class Matrix:
    shape: tuple[int, int]
    view: View
    columns: tuple[str, ...] = ()  # their names, if they have any
    clock: Clock | None = None  # without one, each row is the next frame
    frames_first: bool = False  # whether the file itself says so


def table_matrix(values: np.ndarray, columns: list[str], clock: Clock | None) -> Matrix:
    return Matrix(values.shape, spill(values), tuple(columns), clock, frames_first=bool(columns))


def spill(values: np.ndarray) -> View:
    """Keep decoded values in a scratch file, so that memory need not hold a whole dataset."""
    path = _scratch_folder() / uuid.uuid4().hex
    values.tofile(path)
    return partial(mapped, path, values.dtype, 0, values.shape, "C")


def mapped(path: Path, dtype: np.dtype, offset: int, shape: tuple, order: str) -> np.ndarray:
    with path.open("rb") as stream:
        values = np.memmap(stream, dtype, "r", offset, shape, "F" if order == "F" else "C")
    return np.asarray(values)


@cache
def _scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="usfgw-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
