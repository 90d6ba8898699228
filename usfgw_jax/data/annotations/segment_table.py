"""Truth as a table with a row for each segment."""

import re
from collections.abc import Container
from itertools import pairwise
from pathlib import Path

from usfgw_jax.data.annotations.spans import Span, parse_seconds
from usfgw_jax.data.names import video_name
from usfgw_jax.data.tables.rows import ACTION_HEADINGS, VIDEO_HEADINGS, Row, read_table
from usfgw_jax.data.text import clean_name
from usfgw_jax.errors import InputError

_SECONDS = ("s", "sec", "seconds", "time", "time s")
_TIMES = {
    "start_frame": ("start frame",),
    "end_frame": ("end frame", "stop frame"),
    "start_s": [f"start {unit}" for unit in _SECONDS],
    "end_s": [f"{end} {unit}" for end in ("end", "stop") for unit in _SECONDS],
    "start": ("start",),
    "end": ("end", "stop"),
}


def read_segment_table(
    path: Path, known: Container[str], fps: float | None
) -> dict[str, list[Span]]:
    """By video, the segments of a `video,action` table with times in frames or in seconds."""
    rows = read_table(path, {"video": VIDEO_HEADINGS, "action": ACTION_HEADINGS}, _TIMES)
    if not rows:
        raise InputError(f"{path}: lists no segments")
    unit = _choose_unit(path, rows, fps)
    parse = _parse_frame if unit == "_frame" else parse_seconds
    spans: dict[str, list[Span]] = {}
    for row in rows:
        if not (row["video"] and row["action"]):
            raise InputError(f"{row.place}: a segment needs a video and an action")
        start, end = (parse(row[edge + unit], row.place) for edge in ("start", "end"))
        span = Span(clean_name(row["action"]), start, end, row.place, unit != "_frame")
        spans.setdefault(video_name(row["video"], known), []).append(span)
    if unit == "_frame":
        _refuse_inclusive_ends(path, spans)
    return spans


def _choose_unit(path: Path, rows: list[Row], fps: float | None) -> str:
    """The ending shared by the names of the start and end columns to use."""
    # Seconds come first: a table's frames may be the video's, and the features' rate may be lower.
    units = ("_s", "_frame") if fps else ("_frame", "_s")
    for unit in units:
        if any(row["start" + unit] for row in rows):
            return unit
    if any(re.search(r":|[.,]\d*[1-9]", row["start"] + " " + row["end"]) for row in rows):
        return ""
    raise InputError(
        f"{path}: found no times with a unit. Head their columns start_s and end_s for seconds, "
        "or start_frame and end_frame for frames."
    )


def _parse_frame(text: str, place: str) -> float:
    # 1.000 and 1,000 may mean a thousand, so they are not taken for 1.
    if not re.fullmatch(r"\d+([.,]00?)?|\d(\.\d+)?[eE]\+\d\d", text):
        raise InputError(f"{place}: {text!r} is not a frame number in plain digits")
    return float(text.replace(",", "."))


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
