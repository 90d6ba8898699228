"""Per-video arrays that are made once and kept on disk, since together they may not fit memory."""

import tempfile
import threading
import weakref
from collections.abc import Callable

import numpy as np


class DiskCache:
    """`cache[i]` is `make(i)`, a float32 matrix. The file has no name, so it outlives nothing."""

    def __init__(self, make: Callable[[int], np.ndarray]) -> None:
        self._make = make
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._places: dict[int, tuple[int, int, int]] = {}  # offset, rows, columns

    def __getitem__(self, index: int) -> np.ndarray:
        return self.read(index, 0, None)

    def read(self, index: int, start: int, stop: int | None) -> np.ndarray:
        if index not in self._places:
            self._store(index, np.ascontiguousarray(self._make(index), np.float32))
        offset, rows, columns = self._places[index]
        matrix = np.empty((len(range(rows)[start:stop]), columns), np.float32)
        with self._lock:
            self._file.seek(offset + start * columns * matrix.itemsize)
            self._file.readinto(matrix.data)
        return matrix

    def _store(self, index: int, matrix: np.ndarray) -> None:
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(matrix.data)
            self._places[index] = offset, len(matrix), matrix.shape[1]
