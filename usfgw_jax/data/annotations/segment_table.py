"""A table with a row for each segment: its start and end, or one timestamp."""

import re
from collections.abc import Container
from itertools import pairwise
from pathlib import Path

import numpy as np

from usfgw_jax.data.annotations.spans import Span, parse_seconds
from usfgw_jax.data.names import VideoNames
from usfgw_jax.data.tables.rows import (
    ACTION_HEADINGS,
    VIDEO_HEADINGS,
    Row,
    Table,
    is_workbook,
    read_table,
)
from usfgw_jax.data.text import clean_name, refuse_doubtful_commas
from usfgw_jax.errors import InputError

_SECONDS = ("s", "sec", "seconds", "time", "time s")
COLUMNS = {
    "start_frame": ("start frame",),
    "end_frame": ("end frame", "stop frame"),
    "start_s": [f"start {unit}" for unit in _SECONDS],
    "end_s": [f"{end} {unit}" for end in ("end", "stop") for unit in _SECONDS],
    "start": ("start",),
    "end": ("end", "stop"),
    "frame": ("frame",),
    "time_s": ("time s", "seconds", "time"),
}
_FRAMES: tuple[str, ...] = "start_frame", "end_frame"
_TIMES: tuple[str, ...] = "start_s", "end_s"


def read_segment_table(
    path: Path, known: Container[str], fps: float | None
) -> dict[str, list[Span]]:
    required = {"video": VIDEO_HEADINGS, "action": ACTION_HEADINGS}
    return read_segments(path, read_table(path, required, COLUMNS), known, fps)


def read_segments(
    path: Path, rows: Table, known: Container[str], fps: float | None
) -> dict[str, list[Span]]:
    """By video, the segments of a `video,action` table with times in frames or in seconds."""
    if not rows:
        raise InputError(f"{path}: lists no segments")
    columns = _time_columns(path, rows, fps)
    in_seconds, is_stamp = not columns[0].endswith("frame"), len(columns) == 1
    if in_seconds:
        refuse_doubtful_commas((row[column] for row in rows for column in columns), path)
        if is_workbook(path):
            _refuse_minutes_as_hours(rows, columns)
    _refuse_contradictions(rows)
    spans: dict[str, list[Span]] = {}
    parse, name_of = parse_seconds if in_seconds else _parse_frame, VideoNames(known)
    for row in rows:
        video, action, place = row["video"], clean_name(row["action"]), row.place
        if not (video and action):
            raise InputError(f"{place}: a segment needs a video and an action")
        start, end = parse(row[columns[0]], place), parse(row[columns[-1]], place)
        span = Span(action, start, end, place, in_seconds, is_stamp)
        spans.setdefault(name_of(video, place), []).append(span)
    if columns == _FRAMES:
        _refuse_inclusive_ends(path, spans)
    return spans


def _time_columns(path: Path, rows: Table, fps: float | None) -> tuple[str, ...]:
    # Seconds come first: a table's frames may be the video's, and the features' rate may be lower.
    order = 1 if fps else -1
    choices = [_TIMES, _FRAMES][::order]
    if "start" not in rows.columns:
        choices += [("time_s",), ("frame",)][::order]
    elif any(re.search(r":|[.,]\d*[1-9]", row["start"] + " " + row["end"]) for row in rows):
        choices += [("start", "end")]
    for columns in choices:
        if any(row[columns[0]] for row in rows):
            return columns
    raise InputError(
        f"{path}: found no times with a unit. Head their columns start_s and end_s for seconds, "
        "or start_frame and end_frame for frames."
    )


def _parse_frame(text: str, place: str) -> float:
    # 1.000 and 1,000 may mean a thousand, so they are not taken for 1.
    if not re.fullmatch(r"\d+([.,]00?)?|\d(\.\d+)?[eE]\+\d\d", text):
        raise InputError(f"{place}: {text!r} is not a frame number in plain digits")
    return float(text.replace(",", "."))


def _refuse_minutes_as_hours(rows: list[Row], columns: tuple[str, ...]) -> None:
    """Spreadsheets store a typed 0:05 as five minutes, so their seconds are mostly zero."""
    times = [(row, row[at]) for row in rows for at in columns if row[at].strip("0:")]
    whole = [(row, text) for row, text in times if re.fullmatch(r"\d\d+:\d\d:00", text)]
    if 2 * len(whole) > len(times):
        row, text = whole[0]
        raise InputError(
            f"{row.place}: the time cell holds {text} in hours, minutes and seconds, but was "
            f"perhaps typed as {text[:-3]} in minutes and seconds. Give the times in plain seconds."
        )


def _refuse_contradictions(rows: Table) -> None:
    """Frames and seconds side by side must agree on one rate, or only one of them was edited."""
    edges = [
        (row, _parse_frame(row[frame], row.place), parse_seconds(row[time], row.place))
        for frame, time in zip(_FRAMES, _TIMES, strict=True)
        if frame in rows.columns and time in rows.columns
        for row in rows
        if row[frame] and row[time]
    ]
    frames, seconds = np.array([edge[1:] for edge in edges]).reshape(-1, 2).T
    if not seconds.any():
        return
    rate = np.quantile(frames[seconds > 0] / seconds[seconds > 0], 0.5, method="lower")
    misfits = abs(frames - rate * seconds)
    # A table whose rows are all a little off was rounded, not edited.
    if misfits.max() > min(3, 0.5 + 4 * np.quantile(misfits, 0.5, method="lower")):
        row, frame, time = edges[misfits.argmax()]
        raise InputError(
            f"{row.place}: frame {frame:.0f} contradicts {time:g} s, at the table's {rate:.4g} "
            "frames a second. If you corrected one kind of column, delete the other."
        )


def _refuse_inclusive_ends(path: Path, spans: dict[str, list[Span]]) -> None:
    gaps = [
        later.start - earlier.end
        for video in spans.values()
        for earlier, later in pairwise(sorted(video, key=lambda span: span.start))
    ]
    if gaps.count(1) > max(1, len(gaps) / 4) and 0 not in gaps:
        raise InputError(
            f"{path}: segments end one frame before the next begins, so end_frame seems to be a "
            "segment's last frame. It must be the first frame after it, counting from 0."
        )
