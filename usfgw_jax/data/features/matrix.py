"""What a feature file holds, whatever its format."""

import atexit
import mmap
import shutil
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np

from usfgw_jax.data.features.clock import Clock

_Order = Literal["C", "F"]
View = Callable[[], np.ndarray]  # the values, mapped from disk for as long as the result lives


@dataclass(frozen=True, eq=False)
class Matrix:
    shape: tuple[int, int]
    view: View
    columns: tuple[str, ...] = ()  # their names, if they have any
    clock: Clock | None = None  # without one, each row is the next frame
    frames_first: bool = False  # whether the file itself says so

    @property
    def fps(self) -> float | None:
        return self.clock.fps if self.clock else None


def table_matrix(values: np.ndarray, columns: list[str], clock: Clock | None) -> Matrix:
    with np.errstate(over="ignore"):  # reading names the place of an infinity
        view = spill(values.astype(np.float32))
    return Matrix(values.shape, view, tuple(columns), clock, frames_first=bool(columns))


def spill(values: np.ndarray) -> View:
    """Keep decoded values in a scratch file, so that memory need not hold a whole dataset."""
    path = _scratch_folder() / uuid.uuid4().hex
    values.tofile(path)
    return partial(mapped, path, values.dtype, 0, values.shape, "C")


def mapped(path: Path, dtype: np.dtype, offset: int, shape: tuple, order: _Order) -> np.ndarray:
    with path.open("rb", buffering=0) as stream:
        content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    return np.ndarray(shape, dtype, content, offset, order=order)


@cache
def _scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="usfgw-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
