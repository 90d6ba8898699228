"""BORIS's exports of aggregated events and of tabular events."""

import math
import re
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace

from usfgw_jax.data.annotations.spans import Span, parse_seconds
from usfgw_jax.data.names import VideoNames, video_name
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.tables.rows import Row, Table
from usfgw_jax.data.text import clean_name
from usfgw_jax.errors import InputError

# The later headings of a column are those of BORIS 7.
SIGNATURE = {"observation": ("Observation id", "Media file path"), "behavior": ("Behavior",)}
COLUMNS = SIGNATURE | {
    "type": ("Behavior type", "Status"),
    "start_s": ("Start (s)",),
    "end_s": ("Stop (s)",),
    "time_s": ("Time",),
    "subject": ("Subject",),
    "category": ("Behavioral category",),
    "offset": ("Time offset (s)",),
    "source": ("Source",),
    "media": ("Media file name", "Media file", "Media file path"),
    "durations": ("Media duration (s)", "Total length"),
}

Durations = Callable[[], Mapping[str, float]]  # the seconds of each video, where they are known


def read_boris(
    table: Table, known: Container[str], durations: Durations, settings: Settings
) -> dict[str, list[Span]]:
    """By video, one subject's state events. Point events have no duration and are left out.

    An observation is the video of its own name, if there is one, and else its first player's files.
    """
    # BORIS 7 puts the facts about its one observation above the tabular events.
    facts = {row[0]: row[1] for row in table.preamble if len(row) > 1}
    observations: dict[str, list[Row]] = {}
    for row in table:
        if not (row["behavior"] and row["type"].upper() in ("STATE", "POINT", "START", "STOP")):
            raise InputError(f"{row.place}: needs a behavior, of type STATE, POINT, START or STOP")
        observations.setdefault(facts.get("Observation id") or row["observation"], []).append(row)
    states = [row for row in table if row["type"].upper() != "POINT"]
    states = _choose(states, "subject", "subject", settings.subject)
    states = _choose(states, "category", "tier", settings.tier) if settings.tier else states
    chosen, name_of = {row.number for row in states}, VideoNames(known)

    spans: dict[str, list[Span]] = {}
    for observation, rows in observations.items():
        first, place = rows[0], rows[0].place
        offset = first["offset"] if "offset" in table.columns else facts.get("Time offset (s)", "0")
        events = [*_events([row for row in rows if row.number in chosen], _time(offset, place))]
        name = name_of(clean_name(observation), place)
        media = [name_of(file, place) for file in _media_files(rows)]
        has_media = any(video in known for video in media)
        if not (has_media or name in known):
            _refuse_other_players(first, known)
        if (name in known and name not in media) or not has_media:
            found = {media[0] if len(media) == 1 and name not in known else name: events}
        else:
            found = _cut(events, _playlist(observation, first, media, durations))
        if twice := spans.keys() & found.keys():
            raise InputError(f"{place}: a second observation of video {min(twice)!r}")
        spans |= found
    return spans


def _choose(rows: list[Row], column: str, argument: str, name: str | None) -> list[Row]:
    names = {spelling: clean_name(spelling) for spelling in {row[column] for row in rows}}
    if not rows or (name is None and len({*names.values()}) == 1):
        return rows
    if name is None or (name := clean_name(name)) not in names.values():
        among = ", ".join(map(repr, sorted({*names.values()})))
        raise InputError(f"{rows[0].place}: choose a {column} with `{argument}` among {among}")
    return [row for row in rows if names[row[column]] == name]


def _time(text: str, place: str) -> float:
    return parse_seconds(text.removeprefix("-"), place) * (-1 if text[:1] == "-" else 1)


def _events(rows: list[Row], offset: float) -> Iterator[Span]:
    """On the clock of the media, to which BORIS adds the observation's offset."""

    def time(row: Row, column: str) -> float:
        return round(_time(row[column], row.place) - offset, 6)

    begun: dict[str, list[Row]] = {}
    for row in rows:
        action, kind = clean_name(row["behavior"]), row["type"].upper()
        if kind == "STATE":
            yield Span(action, time(row, "start_s"), time(row, "end_s"), row.place)
        elif kind == "START":
            begun.setdefault(action, []).append(row)
        elif begun.get(action):
            start = begun[action].pop(0)
            yield Span(action, time(start, "time_s"), time(row, "time_s"), start.place)
        else:
            raise InputError(f"{row.place}: {action!r} stops, but never started")
    for action, starts in begun.items():
        if starts:
            raise InputError(f"{starts[0].place}: {action!r} starts, but never stops")


def _media_files(rows: list[Row]) -> list[str]:
    """The first player's files. BORIS 7 names only those in which an event begins."""
    if listed := re.match(r"player #1:([^|]+)", clean_name(rows[0]["source"]), re.IGNORECASE):
        return listed[1].split(";")
    rows = [row for row in rows if row["media"] not in ("", "NA")]
    rows.sort(key=lambda row: _time(row["start_s"] or row["time_s"], row.place))
    return [*dict.fromkeys(row["media"] for row in rows)]


def _refuse_other_players(row: Row, known: Container[str]) -> None:
    for file in re.findall(r"[|;](?:player #\d:)?([^|;]+)", row["source"], re.IGNORECASE):
        if (video := video_name(file, known)) in known:
            raise InputError(
                f"{row.place}: {video!r} is not in the first player, and BORIS does not export "
                f"the others' offsets. If they are in step, name the observation {video!r}."
            )


def _playlist(
    observation: str, row: Row, media: list[str], durations: Durations
) -> dict[str, float]:
    """How long each media file lasts."""
    texts = row["durations"].partition("|")[0].split(";")
    stated = [parse_seconds(text.strip(), row.place) for text in texts if text not in ("", "NA")]
    if row["source"] and len(stated) == len(media):
        return dict(zip(media, stated, strict=True))
    measured = durations()
    if not measured and len(media) == 1:
        return {media[0]: math.inf}
    seconds = {video: measured.get(video, math.nan) for video in media}
    # A file in which nothing happens has no row, and would shift all that comes after it.
    total = sum(seconds.values())
    if not math.isclose(total, sum(stated) or total, rel_tol=0.01, abs_tol=2):
        raise InputError(
            f"{row.place}: cannot place observation {observation!r} in its media files {media}: "
            "some are missing, or `fps` is, or at that rate they do not last as long"
        )
    return seconds


def _cut(events: list[Span], playlist: dict[str, float]) -> dict[str, list[Span]]:
    """Cut an observation's one running clock at the ends of its media files."""
    spans, start = {}, 0.0
    for number, (video, duration) in enumerate(playlist.items(), start=1):
        end = math.inf if number == len(playlist) else start + duration
        spans[video] = [
            replace(span, start=max(span.start, start) - start, end=min(span.end, end) - start)
            for span in events
            if span.start < end and span.end > start
        ]
        start = end
    return spans
