"""Pose tracks, as DeepLabCut and SLEAP write them in CSV and HDF5."""

import io
import json
import pickle
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from usfgw_jax.data.features.clock import require_advancing, sparse_clock
from usfgw_jax.data.features.matrix import Matrix, table_matrix
from usfgw_jax.data.features.number_text import NumberText, without_end_blanks
from usfgw_jax.data.text import MAX_TEXT_BYTES
from usfgw_jax.errors import InputError

MIN_LIKELIHOOD = 0.6  # DeepLabCut's default `pcutoff`

_HEADER_ROWS = 12
_SLEAP_AXES = ["track", "xy", "node", "frame"]  # unless the file states another order


def read_pose_text(text: NumberText) -> Matrix | None:
    """None if the table is neither program's."""
    top = [without_end_blanks(text[row]) for row in range(min(_HEADER_ROWS, len(text)))]
    levels: list[list[str]] = []
    for row, cells in enumerate(top, start=1):
        words = [cell.lower() for cell in cells]
        if {"track", "frame_idx"} <= {*words}:
            return _sleap_text(text, row, cells)
        if words[:1] in (["individuals"], ["bodyparts"], ["coords"]):
            levels.append(cells[1:])
        if words[:1] == ["coords"] and levels[1:]:
            rows, values = text.placed_numbers(row, len(cells))
            names = [*zip_longest(*levels, fillvalue="")]
            return _deeplabcut(names, values[:, 0], values[:, 1:], text.places(rows))
        if "bodyparts" in words[1:]:
            raise InputError(f"{text.place(row - 1)}: DeepLabCut's frame column must stay first")
    return None


def read_pose_hdf5(path: Path) -> Matrix:
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        if "tracks" in file and "node_names" in file:
            return _sleap_hdf5(path, file)
        for group in file.values():
            if "pandas_type" in group.attrs:
                names, frames, values = _pandas_frame(path, group)
                if all(isinstance(name, tuple) and len(name) > 2 for name in names):
                    names = [name[1:] for name in names]  # without the scorer
                    return _deeplabcut(names, frames, values, lambda row: f"{path}, row {row}")
    raise InputError(f"{path}: HDF5 is read only as DeepLabCut's output or SLEAP's analysis file")


def _deeplabcut(
    names: Sequence[tuple[str, ...]], frames: np.ndarray, values: np.ndarray, place: Callable
) -> Matrix:
    """An unsure keypoint's coordinates are missing. Its likelihood stays, as a channel."""
    require_advancing("the frame number", frames, place)
    columns = {(*name[:-1], name[-1].lower()): at for at, name in enumerate(names)}
    if len(columns) < len(names):  # then a likelihood would be taken for another keypoint's
        raise InputError(f"{place(0)}: the header above gives two columns the same keypoint")
    coordinates = [at for at, name in enumerate(names) if name[-1].lower() != "likelihood"]
    for at in coordinates:
        if (likelihood := columns.get((*names[at][:-1], "likelihood"))) is not None:
            values[values[:, likelihood] < MIN_LIKELIHOOD, at] = np.nan
    if np.isnan(values[:, coordinates]).all():
        raise InputError(f"{place(0)}: no keypoint ever has a likelihood of {MIN_LIKELIHOOD}")
    return table_matrix(values, [*map(".".join, names)], sparse_clock(frames, place))


def _sleap_text(text: NumberText, start: int, header: list[str]) -> Matrix:
    """SLEAP writes a row for each animal that it finds in each frame."""
    words = [name.lower() for name in header]
    track_column, frame_column = words.index("track"), words.index("frame_idx")
    kept = [at for at, name in enumerate(words) if name.endswith((".x", ".y"))]
    unread = {at: len for at in range(len(header)) if at not in (frame_column, *kept)}
    rows, values = text.placed_numbers(start, len(header), unread)
    tracks = np.array([text[row][track_column] for row in rows])
    numbers = values[:, frame_column]
    frames, firsts, at_frame = np.unique(numbers, return_index=True, return_inverse=True)
    by_track = {}
    for track in np.unique(tracks).tolist():
        own = np.flatnonzero(tracks == track)
        if len(own) == 1 < len(frames):  # a spreadsheet's totals, or a stray detection
            raise InputError(f"{text.place(rows[own[0]])}: {track!r} has no other row. Delete it.")
        own = own[numbers[own].argsort(kind="stable")]
        require_advancing("frame_idx", numbers[own], text.places(rows[own]))
        by_track[track] = np.full((len(frames), len(kept)), np.nan)
        by_track[track][at_frame[own]] = values[own][:, kept]
    clock = sparse_clock(frames, text.places(rows[firsts]))
    return table_matrix(*_side_by_side(by_track, [header[at] for at in kept]), clock)


def _sleap_hdf5(path: Path, file: Any) -> Matrix:
    axes = json.loads(file["tracks"].attrs.get("dims", "null")) or _SLEAP_AXES
    points = _whole(path, file["tracks"]).transpose(
        [*map(axes.index, ("track", "frame", "node", "xy"))]
    )
    tracks = _texts(file["track_names"]) or [str(at) for at in range(len(points))]
    by_track = dict(zip(tracks, points.reshape(*points.shape[:2], -1), strict=True))
    columns = [f"{node}.{axis}" for node in _texts(file["node_names"]) for axis in "xy"]
    return table_matrix(*_side_by_side(by_track, columns), None)


def _side_by_side(tracks: dict[str, np.ndarray], names: list[str]) -> tuple[np.ndarray, list[str]]:
    """A lone animal's track may be called anything, so its name is left out."""
    order = sorted(tracks)
    columns = [f"{track}.{name}" if order[1:] else name for track in order for name in names]
    return np.hstack([tracks[track] for track in order]), columns


def _pandas_frame(path: Path, group: Any) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """Column names, index and values, in pandas' `table` format or else its `fixed` one."""
    if "table" in group:
        table, notes = _whole(path, group["table"]), group["table"].attrs
        blocks = [name for name in table.dtype.names or () if name != "index"]
        names = [name for block in blocks for name in _PlainData(notes[f"{block}_kind"]).load()]
        return names, table["index"], np.hstack([table[block] for block in blocks]).astype(float)
    levels = [
        np.array(_texts(group[f"axis0_level{at}"]))[group[f"axis0_label{at}"][:]].tolist()
        for at in range(group.attrs["axis0_nlevels"])
    ]
    values = _whole(path, group["block0_values"]).astype(float)
    return [*zip(*levels, strict=True)], group["axis1"][:], values


class _PlainData(pickle.Unpickler):
    """pandas pickles the names of columns. Only lists, tuples and text are let through."""

    def __init__(self, content: bytes) -> None:
        super().__init__(io.BytesIO(content))

    def find_class(self, module: str, name: str) -> NoReturn:
        raise ValueError(f"its column names would run {module}.{name}")


def _whole(path: Path, array: Any) -> np.ndarray:
    if array.nbytes > 4 * MAX_TEXT_BYTES:
        raise InputError(f"{path}: unpacks to over the limit of {4 * MAX_TEXT_BYTES:,} bytes")
    return array[:]


def _texts(array: Any) -> list[str]:
    return [name.decode() for name in array[:]]
