"""Matrices of numbers in files, as stored: their shape at once, their values on demand."""

import atexit
import math
import shutil
import tempfile
import tokenize
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import IO, Literal, Protocol

import numpy as np

from usfgw_jax.data.features.number_text import parse_numbers, text_outline
from usfgw_jax.data.names import FEATURE_SUFFIXES
from usfgw_jax.errors import InputError

# What NumPy and zipfile raise on a damaged file.
_DAMAGE = (
    *(ValueError, EOFError, RuntimeError, SyntaxError),
    *(tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


class Matrix(Protocol):
    @property
    def shape(self) -> tuple[int, int]: ...

    def view(self) -> np.ndarray:
        """The values, mapped from disk for as long as the result lives."""
        ...


@dataclass(frozen=True)
class _NpyMatrix:
    path: Path
    shape: tuple[int, int]
    dtype: np.dtype
    order: Literal["C", "F"]
    offset: int

    def view(self) -> np.ndarray:
        with _reading(self.path), self.path.open("rb") as stream:
            mapped = np.memmap(stream, self.dtype, "r", self.offset, self.shape, self.order)
        return np.asarray(mapped)


@dataclass(frozen=True)
class DecodedMatrix:
    """Text and archives are decoded once, to a scratch file, so that memory need not hold them."""

    path: Path
    shape: tuple[int, int]
    decode: Callable[[], np.ndarray]
    headings: tuple[str, ...] = ()

    @cached_property
    def _copy(self) -> _NpyMatrix:
        with _reading(self.path):
            values = self.decode().reshape(self.shape)
        scratch = _scratch_folder() / f"{uuid.uuid4().hex}.npy"
        np.save(scratch, values)
        return _open_npy(scratch)

    def view(self) -> np.ndarray:
        return self._copy.view()


def open_matrix(path: Path) -> Matrix:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if suffix not in FEATURE_SUFFIXES:
        raise InputError(f"{path}: features must be one of {', '.join(FEATURE_SUFFIXES)}")
    with _reading(path):
        if suffix == ".npy":
            return _open_npy(path)
        if suffix == ".npz":
            return _open_npz(path)
        shape, headings = text_outline(path)
        return DecodedMatrix(path, shape, partial(parse_numbers, path), headings)


def matrix_shape(shape: tuple[int, ...], dtype: np.dtype, place: object) -> tuple[int, int]:
    """The two sides of an array fit to be features. Spare axes of length 1 are dropped."""
    if not np.can_cast(dtype, np.float64, "same_kind"):
        raise InputError(f"{place}: holds {dtype} values, not real numbers")
    sides = shape if len(shape) == 2 else tuple(side for side in shape if side != 1)
    if len(sides) != 2 or 0 in sides:
        raise InputError(f"{place}: has shape {shape}, not frames by channels")
    return sides[0], sides[1]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: not a readable {path.suffix} file ({error})") from None


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(stream) == (1, 0):
        return np.lib.format.read_array_header_1_0(stream)
    return np.lib.format.read_array_header_2_0(stream)


def _open_npy(path: Path) -> _NpyMatrix:
    with path.open("rb") as stream:
        stored_shape, fortran_order, dtype = _read_header(stream)
        offset = stream.tell()
    shape = matrix_shape(stored_shape, dtype, path)
    if path.stat().st_size < offset + math.prod(shape) * dtype.itemsize:
        raise InputError(f"{path}: cut short; it is too small for its shape {stored_shape}")
    return _NpyMatrix(path, shape, dtype, "F" if fortran_order else "C", offset)


def _open_npz(path: Path) -> DecodedMatrix:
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
    return DecodedMatrix(path, matrix_shape(shape, dtype, path), partial(_unpack, path, keys[0]))


def _unpack(path: Path, key: str) -> np.ndarray:
    with np.load(path, allow_pickle=False) as archive:
        return archive[key]


@cache
def _scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="usfgw-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
