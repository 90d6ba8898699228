"""Truth from BORIS's export of aggregated events."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from usfgw_jax.data.annotations.spans import Span, parse_seconds
from usfgw_jax.data.names import video_name
from usfgw_jax.data.tables.rows import TABLE_SUFFIXES, Row, has_columns, read_table
from usfgw_jax.data.text import clean_name
from usfgw_jax.errors import InputError

_REQUIRED = {
    "observation": ("Observation id",),
    "behavior": ("Behavior",),
    "type": ("Behavior type",),
    "start": ("Start (s)",),
    "stop": ("Stop (s)",),
}
_OPTIONAL = {
    "subject": ("Subject",),
    "media": ("Media file name", "Media file"),
    "total": ("Total length", "Media duration (s)"),
}


def is_boris(path: Path) -> bool:
    """Whether this is a table that BORIS exported."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return False
    try:
        return has_columns(path, {key: _REQUIRED[key] for key in ("observation", "behavior")})
    except InputError:
        return False


def read_boris(
    path: Path, lengths: Mapping[str, int], fps: float | None, subject: str | None
) -> dict[str, list[Span]]:
    """By video, one subject's state events. Point events have no duration and are left out.

    An observation is the video of its own name, if there is one, and else its media files.
    """
    rows = read_table(path, _REQUIRED, _OPTIONAL)
    observations: dict[str, list[Row]] = {}
    for row in rows:
        if not (row["behavior"] and row["type"].upper() in ("STATE", "POINT")):
            raise InputError(f"{row.place}: an event needs a behavior, of type STATE or POINT")
        observations.setdefault(clean_name(row["observation"]), []).append(row)
    chosen = _choose_subject(path, rows, subject)

    spans: dict[str, list[Span]] = {}
    for observation, events in observations.items():
        states = [
            _span(row) for row in events if _is_state(row) and clean_name(row["subject"]) == chosen
        ]
        for video, own in _by_video(observation, events, states, lengths, fps).items():
            if video in spans:
                raise InputError(f"{events[0].place}: a second observation of video {video!r}")
            spans[video] = own
    return spans


def _is_state(row: Row) -> bool:
    return row["type"].upper() == "STATE"


def _span(row: Row) -> Span:
    start, stop = (parse_seconds(row[edge], row.place) for edge in ("start", "stop"))
    return Span(clean_name(row["behavior"]), start, stop, row.place)


def _choose_subject(path: Path, rows: list[Row], subject: str | None) -> str:
    subjects = sorted({clean_name(row["subject"]) for row in rows if _is_state(row)})
    if subject is None and len(subjects) <= 1:
        return subjects[0] if subjects else ""
    if subject is None or clean_name(subject) not in subjects:
        raise InputError(f"{path}: choose with --subject among {', '.join(map(repr, subjects))}")
    return clean_name(subject)


def _by_video(
    observation: str,
    events: list[Row],
    states: list[Span],
    lengths: Mapping[str, int],
    fps: float | None,
) -> dict[str, list[Span]]:
    """Cut an observation's one running clock at the ends of its media files."""
    name = video_name(observation, lengths)
    in_order = sorted(events, key=lambda row: parse_seconds(row["start"], row.place))
    media = [*dict.fromkeys(video_name(row["media"], lengths) for row in in_order if row["media"])]
    if (name in lengths and name not in media) or not any(video in lengths for video in media):
        return {media[0] if len(media) == 1 and name not in lengths else name: states}
    if fps is None:
        return {media[0]: states}  # seconds are refused later, with the advice to give the rate

    seconds = [lengths.get(video, math.nan) / fps for video in media]
    stated = [
        parse_seconds(text, events[0].place) for text in events[0]["total"].split(";") if text
    ]
    # A file in which nothing happens has no row, and would shift all that comes after it.
    fits = not stated or math.isclose(sum(seconds), sum(stated), rel_tol=0.01, abs_tol=1 + 1 / fps)
    if not fits or math.isnan(sum(seconds)):
        raise InputError(
            f"{events[0].place}: cannot place observation {observation!r} in its media files "
            f"{media}: some are missing, or at {fps:g} frames a second they do not last as long"
        )
    spans, start = {}, 0.0
    for video, duration in zip(media, seconds, strict=True):
        end = math.inf if video == media[-1] else start + duration
        spans[video] = [
            replace(span, start=max(span.start, start) - start, end=min(span.end, end) - start)
            for span in states
            if span.start < end and span.end > start
        ]
        start = end
    return spans
