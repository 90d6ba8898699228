"""One video's features, as frames by channels whichever way they are stored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from usfgw_jax.data.features.matrices import Matrix, matrix_shape, open_matrix
from usfgw_jax.data.features.orientation import infer_orientation, open_question, width_problems
from usfgw_jax.data.lengths import MAX_FRAMES
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.settings import Orientation, read_settings
from usfgw_jax.errors import InputError


@dataclass(frozen=True)
class MatrixFeatures:
    place: str  # the file or the video's name, for messages
    matrix: Matrix
    orientation: Orientation

    def __post_init__(self) -> None:
        if self.shape[0] > MAX_FRAMES:
            raise InputError(f"{self.place}: longer than the limit of {MAX_FRAMES:,} frames")

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.matrix.shape
        return (rows, columns) if self.orientation == "frames-first" else (columns, rows)

    def read(self, frames: slice | np.ndarray = slice(None)) -> np.ndarray:
        """A copy of these frames as finite float32, or an error that names the place."""
        stored = self.matrix.view()
        chosen = (stored if self.orientation == "frames-first" else stored.T)[frames]
        with np.errstate(over="ignore"):
            values = np.array(chosen, dtype=np.float32, order="C")
        if not np.isfinite(values).all():
            at = tuple(np.argwhere(~np.isfinite(values))[0])
            frame = np.arange(self.shape[0])[frames][at[:-1]]
            value = "NaN" if np.isnan(chosen[at]) else chosen[at]
            raise InputError(
                f"{self.place}: frame {frame}, channel {at[-1]} is {value}, not a finite float32"
            )
        return values


@dataclass(frozen=True, eq=False)
class _ArrayMatrix:
    array: np.ndarray
    shape: tuple[int, int]

    def view(self) -> np.ndarray:
        return self.array.reshape(self.shape)


def open_features(
    path: Path | str, *, orientation: Orientation | None = None, width: int | None = None
) -> MatrixFeatures:
    """The features in a `.npy`, `.npz`, text or CSV file.

    Their orientation is the one given, else that in a `dataset.toml` beside the file, else the one
    that gives them the model's `width`.
    """
    path = Path(path)
    matrix = open_matrix(path)
    folder = path.parent.parent if path.parent.name == "features" else path.parent
    orientation = read_settings(folder, orientation=orientation).orientation
    if orientation is None and width is not None and width not in matrix.shape:
        raise InputError(
            f"{path}: has shape {matrix.shape}, but the model was trained on {width} channels"
        )
    orientation = orientation or infer_orientation([matrix.shape], width)
    if orientation is None:
        raise open_question(path, matrix.shape)
    features = MatrixFeatures(str(path), matrix, orientation)
    Problems(width_problems({features.place: features.shape[1]}, width)).raise_any()
    return features


def array_features(array: ArrayLike, name: str) -> MatrixFeatures:
    """Frames-by-channels features that are already in memory. They are not copied."""
    try:
        values = np.asarray(array)
    except ValueError:
        raise InputError(f"{name}: its frames differ in their number of channels") from None
    shape = matrix_shape(values.shape, values.dtype, name)
    return MatrixFeatures(name, _ArrayMatrix(values, shape), "frames-first")
