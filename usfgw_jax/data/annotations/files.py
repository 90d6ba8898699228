"""Finding and reading annotations in time, whichever tool made them."""

from collections.abc import Container
from pathlib import Path

from usfgw_jax.data.annotations import boris, segment_table
from usfgw_jax.data.annotations.elan import read_elan
from usfgw_jax.data.annotations.spans import Span
from usfgw_jax.data.names import files_by_video
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.tables.rows import (
    ACTION_HEADINGS,
    TABLE_SUFFIXES,
    VIDEO_HEADINGS,
    find_table,
    has_columns,
    read_table,
)
from usfgw_jax.errors import InputError

_REQUIRED = {"video": VIDEO_HEADINGS + boris.SIGNATURE["observation"], "action": ACTION_HEADINGS}


def annotation_files(source: Path) -> list[Path]:
    """In a folder: its segment table, else its ELAN files, else the tables that BORIS exported."""
    if source.is_file():
        return [source] if source.suffix.lower() in (".eaf", *TABLE_SUFFIXES) else []
    if source.name == "groundTruth":
        return []
    if table := find_table(source, "segments"):
        return [table]
    tables = (file for suffix in TABLE_SUFFIXES for file in _nearby(source, suffix))
    return _nearby(source, ".eaf") or [
        file for file in tables if has_columns(file, boris.SIGNATURE)
    ]


def read_annotations(
    files: list[Path], known: Container[str], durations: boris.Durations, settings: Settings
) -> dict[str, list[Span]]:
    """By video, the spans in these files. `known` are the videos that exist."""
    spans: dict[str, list[Span]] = {}
    for file in files:
        if file.suffix.lower() == ".eaf":
            found = dict([read_elan(file, settings.tier, known)])
        else:
            table = read_table(file, _REQUIRED, boris.COLUMNS | segment_table.COLUMNS)
            if all(column in table.columns for column in boris.SIGNATURE):
                found = boris.read_boris(table, known, durations, settings)
            else:
                found = segment_table.read_segments(file, table, known, settings.fps)
        if twice := spans.keys() & found.keys():
            raise InputError(f"{file}: video {min(twice)!r} is also annotated in another file")
        spans |= found
    return spans


def _nearby(folder: Path, suffix: str) -> list[Path]:
    places = (folder, folder / "annotations", folder / "videos")
    found = (files_by_video(place, [suffix], recursive=place != folder) for place in places)
    return [file for files in found for file in files.values()]
