"""Opening a feature file. NumPy's files give their shape at once, and their values on demand."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from usfgw_jax.data.features.clock import is_clock, parse_time, read_clock, tells_time
from usfgw_jax.data.features.header import find_header
from usfgw_jax.data.features.matrix import Matrix, View, mapped, spill, table_matrix
from usfgw_jax.data.features.number_text import NumberText
from usfgw_jax.data.features.pose import read_pose_hdf5, read_pose_text
from usfgw_jax.data.names import FEATURE_SUFFIXES
from usfgw_jax.data.unread import refuse_unread_format
from usfgw_jax.errors import InputError

# What NumPy, zipfile and h5py raise on a damaged file.
_DAMAGE = (
    *(ValueError, EOFError, RuntimeError, SyntaxError, OSError, LookupError, TypeError),
    *(tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


def open_matrix(path: Path) -> Matrix:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    refuse_unread_format(path)
    if suffix not in FEATURE_SUFFIXES:
        raise InputError(f"{path}: features must be one of {', '.join(FEATURE_SUFFIXES)}")
    readers = {".npy": _open_npy, ".npz": _open_npz, ".h5": read_pose_hdf5, ".hdf5": read_pose_hdf5}
    with _reading(path):
        matrix = readers.get(suffix, _read_text)(path)
    if not matrix.shape[1]:
        raise InputError(f"{path}: holds only frame numbers or times")
    return matrix


def array_matrix(shape: tuple[int, ...], dtype: np.dtype, view: View, place: Path | str) -> Matrix:
    """Spare axes of length 1 are dropped, and each keypoint's coordinates become channels."""
    if not np.can_cast(dtype, np.float64, "same_kind"):
        raise InputError(f"{place}: holds {dtype} values, not real numbers")
    sides = shape if len(shape) == 2 else tuple(side for side in shape if side != 1)
    is_pose = len(sides) == 3 and sides[2] <= 4
    if not (len(sides) == 2 or is_pose) or 0 in sides:
        raise InputError(
            f"{place}: has shape {shape}, not frames by channels or by keypoints by coordinates"
        )
    flat = sides[0], math.prod(sides[1:])
    return Matrix(flat, partial(_flattened, view, flat, place), frames_first=is_pose)


def _flattened(view: View, shape: tuple[int, int], place: Path | str) -> np.ndarray:
    with _reading(place):
        return view().reshape(shape)


@contextmanager
def _reading(path: Path | str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: not a readable {Path(path).suffix} file ({error})") from None


def _read_text(path: Path) -> Matrix:
    text = NumberText(path)
    if pose := read_pose_text(text):
        return pose
    start, header = find_header(text)
    clocks = [at for at, name in enumerate(header) if is_clock(name)]
    names, clock = [name for name in header if not is_clock(name)], None
    if clocks:
        rows, values = text.placed_numbers(start, len(header), dict.fromkeys(clocks, parse_time))
        at = max(clocks, key=lambda at: (tells_time(header[at]), at))
        clock = read_clock(header[at], values[:, at], text[rows[0]][at], text.places(rows))
        values = np.delete(values, clocks, axis=1)
    else:
        values = text.numbers(start, len(header))
    is_counting = names == [str(at) for at in range(len(names))]
    return table_matrix(values, [] if is_counting else names, clock)


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(stream) == (1, 0):
        return np.lib.format.read_array_header_1_0(stream)
    return np.lib.format.read_array_header_2_0(stream)


def _open_npy(path: Path) -> Matrix:
    with path.open("rb") as stream:
        shape, fortran_order, dtype = _read_header(stream)
        offset = stream.tell()
    view = partial(mapped, path, dtype, offset, shape, "F" if fortran_order else "C")
    matrix = array_matrix(shape, dtype, view, path)
    if path.stat().st_size < offset + math.prod(shape) * dtype.itemsize:
        raise InputError(f"{path}: cut short; it is too small for its shape {shape}")
    return matrix


def _open_npz(path: Path) -> Matrix:
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as stream:
                headers[member.removesuffix(".npy")] = _read_header(stream)
    matrices = [key for key, (shape, _, _) in headers.items() if len(shape) >= 2]
    keys = ["features"] if "features" in headers else matrices
    if len(keys) != 1:
        raise InputError(
            f"{path}: holds the arrays {list(headers)}. Save one matrix, or name it 'features'."
        )
    shape, _, dtype = headers[keys[0]]
    return array_matrix(shape, dtype, _Archived(path, keys[0]), path)


@dataclass
class _Archived:
    """An array that is unpacked when it is first read."""

    path: Path
    key: str
    view: View | None = None

    def __call__(self) -> np.ndarray:
        if self.view is None:
            with np.load(self.path, allow_pickle=False) as archive:
                self.view = spill(archive[self.key])
        return self.view()
