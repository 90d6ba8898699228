"""One video's features, as frames by channels whichever way they are stored."""

import os
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from usfgw_jax.data.features.matrices import array_matrix, open_matrix
from usfgw_jax.data.features.matrix import Matrix, View, spill
from usfgw_jax.data.features.orientation import infer_orientation, open_question, width_problems
from usfgw_jax.data.lengths import MAX_FRAMES
from usfgw_jax.data.names import find_file
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.settings import SETTINGS_FILE, Orientation, read_settings
from usfgw_jax.errors import InputError

_VALUES_AT_ONCE = 2**24
_RATE_TOLERANCE = 0.02  # by which a device's clock may stray from the rate that it was set to


@dataclass(frozen=True)
class MatrixFeatures:
    place: str  # the file or the video's name, for messages
    matrix: Matrix
    orientation: Orientation
    stated_fps: float | None = None
    order: tuple[int, ...] | None = None  # of the stored columns

    def __post_init__(self) -> None:
        own, stated = self.matrix.fps, self.stated_fps
        if own and stated and abs(own / stated - 1) > _RATE_TOLERANCE:
            raise InputError(
                f"{self.place}: its time column runs at {own:g} frames a second, not {stated:g}. "
                "Leave `fps` out, keep to one rate, and give the column's unit, as in time_ms."
            )
        if self.matrix.frames_first and self.orientation != "frames-first":
            raise InputError(f"{self.place}: it has a row a frame, and is not {self.orientation}")
        if self.shape[0] > MAX_FRAMES:
            raise InputError(f"{self.place}: longer than the limit of {MAX_FRAMES:,} frames")

    @cached_property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.matrix.shape[:: 1 if self.orientation == "frames-first" else -1]
        return rows if self._row_frames is None else round(self._row_frames[-1]) + 1, columns

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the channels, if they have any."""
        names = self.matrix.columns
        return names if self.order is None else tuple(names[at] for at in self.order)

    @property
    def fps(self) -> float | None:
        """The frame rate, if the file has a time column."""
        return self.matrix.fps and (self.stated_fps or self.matrix.fps)

    def read(self, frames: slice | np.ndarray = slice(None)) -> np.ndarray:
        """A float32 copy of these frames. Missing values are interpolated in time.

        Only a channel that has no value in the whole recording stays NaN.
        """
        if self._row_frames is None:
            values, is_complete = self._rows(frames)
            if is_complete:
                return values
        return np.array(self._filled()[frames])

    def count_missing(self) -> np.ndarray:
        """For each channel, the frames without a value. It reads and checks every one."""
        frames, width = self.shape
        rows = frames if self._row_frames is None else len(self._row_frames)
        missing, step = np.full(width, max(0, frames - rows)), max(1, _VALUES_AT_ONCE // width)
        for start in range(0, rows, step):
            values, is_complete = self._rows(slice(start, start + step))
            if not is_complete:
                missing += np.isnan(values).sum(axis=0)
                self._require_some_value(missing >= frames)
        return missing

    @cached_property
    def _row_frames(self) -> np.ndarray | None:
        """The frame of each stored row, unless they are simply 0, 1, 2 and so on."""
        if self.matrix.clock is None:
            return None
        frames = self.matrix.clock.frames(self.stated_fps)
        return None if np.array_equal(frames, np.arange(len(frames))) else frames

    @cached_property
    def _filled(self) -> View:
        channels = self._rows(slice(None))[0].T
        places = np.arange(channels.shape[1]) if self._row_frames is None else self._row_frames
        filled, frames = np.full(self.shape, np.nan, np.float32), np.arange(self.shape[0])
        for at, values in enumerate(channels):
            if (known := ~np.isnan(values)).any():
                filled[:, at] = np.interp(frames, places[known], values[known])
        self._require_some_value(np.isnan(filled[0]))
        return spill(filled)

    def _rows(self, rows: slice | np.ndarray) -> tuple[np.ndarray, bool]:
        """Stored rows, and whether no value of theirs is missing."""
        stored = self.matrix.view()
        stored = stored if self.orientation == "frames-first" else stored.T
        chosen = stored[rows] if self.order is None else stored[rows][..., self.order]
        with np.errstate(over="ignore"):
            values = np.array(chosen, dtype=np.float32, order="C")
        is_complete = bool(np.isfinite(values).all())
        if not is_complete and np.isinf(values).any():
            at = tuple(np.argwhere(np.isinf(values))[0])
            raise InputError(
                f"{self.place}: frame {np.arange(len(stored))[rows][at[:-1]]}, channel {at[-1]} "
                f"is {chosen[at]}, not a finite float32"
            )
        return values, is_complete

    def _require_some_value(self, is_empty: np.ndarray) -> None:
        if is_empty.all():
            raise InputError(f"{self.place}: every value is missing (NaN or empty)")


def open_features(
    path: Path | str,
    *,
    orientation: Orientation | None = None,
    width: int | None = None,
    fps: float | None = None,
) -> MatrixFeatures:
    """Open one file of features: `.npy`, `.npz`, a text table, or DeepLabCut's or SLEAP's output.

    Args:
        path: The file. A `dataset.toml` beside it, or beside its `features/`, applies to it.
        orientation: `"frames-first"` or `"channels-first"`, where the file leaves it open.
        width: The channels that a model expects, which also settles the orientation.
        fps: The frame rate, with which a time column must agree.

    Returns:
        Features with a `shape` of `(frames, channels)`, the names of their `columns`, the `fps`
        of their time column if they have one, and `read(frames)`, which gives float32 values.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("clip.csv").write_text("time_s,x\\n0.0,1\\n0.5,\\n1.0,2\\n2.0,4\\n")
        >>> features = uf.open_features("clip.csv")
        >>> features.fps, features.read()[:, 0].tolist()
        (2.0, [1.0, 1.5, 2.0, 3.0, 4.0])
    """
    path = Path(path)
    matrix = open_matrix(path)
    settings = read_settings(settings_folder(path), orientation=orientation, fps=fps)
    orientation = settings.orientation or ("frames-first" if matrix.frames_first else None)
    if orientation is None and width is not None and width not in matrix.shape:
        raise InputError(
            f"{path}: has shape {matrix.shape}, but the model was trained on {width} channels"
        )
    orientation = orientation or infer_orientation([matrix], width)
    if orientation is None:
        raise open_question(path, matrix.shape)
    features = MatrixFeatures(str(path), matrix, orientation, settings.fps)
    Problems(width_problems({features.place: features.shape[1]}, width)).raise_any()
    return features


def settings_folder(file: Path) -> Path:
    folder = Path(os.path.normpath(file.absolute())).parent
    if folder.name != "features" and find_file(folder, SETTINGS_FILE):
        return folder
    datasets = (above.parent for above in (folder, *folder.parents) if above.name == "features")
    return next(datasets, folder)


def array_features(array: ArrayLike, name: str) -> MatrixFeatures:
    """Frames-by-channels features that are already in memory. They are not copied."""
    try:
        values = np.asarray(array)
    except ValueError:
        raise InputError(f"{name}: its frames differ in their number of channels") from None
    matrix = array_matrix(values.shape, values.dtype, partial(np.asarray, values), name)
    return MatrixFeatures(name, matrix, "frames-first")
