"""Finding a dataset's annotations in time, whichever tool made them."""

from collections.abc import Mapping
from pathlib import Path

from usfgw_jax.data.annotations.boris import is_boris, read_boris
from usfgw_jax.data.annotations.elan import read_elan
from usfgw_jax.data.annotations.segment_table import read_segment_table
from usfgw_jax.data.annotations.spans import Span
from usfgw_jax.data.names import files_by_video, video_name
from usfgw_jax.data.tables.rows import TABLE_SUFFIXES, find_table
from usfgw_jax.errors import InputError


def annotation_files(source: Path) -> list[Path]:
    """In a folder: its segment table, else its ELAN files, else the tables that BORIS exported."""
    if source.is_file():
        return [source] if source.suffix.lower() in (".eaf", *TABLE_SUFFIXES) else []
    if table := find_table(source, "segments"):
        return [table]

    return _nearby(source, ".eaf") or [
        file for suffix in TABLE_SUFFIXES for file in _nearby(source, suffix) if is_boris(file)
    ]


def read_annotations(
    files: list[Path],
    lengths: Mapping[str, int],
    fps: float | None,
    tier: str | None,
    subject: str | None,
) -> dict[str, list[Span]]:
    """By video, the spans in these files. `lengths` are the frames of the videos known to exist."""
    spans: dict[str, list[Span]] = {}
    for file in files:
        if file.suffix.lower() == ".eaf":
            found = {video_name(file.stem, lengths): read_elan(file, tier)}
        elif is_boris(file):
            found = read_boris(file, lengths, fps, subject)
        else:
            found = read_segment_table(file, lengths, fps)
        if twice := sorted(spans.keys() & found.keys()):
            raise InputError(f"{file}: video {twice[0]!r} is also annotated in another file")
        spans |= found
    return spans


def _nearby(folder: Path, suffix: str) -> list[Path]:
    places = (folder, folder / "annotations", folder / "videos")
    found = (files_by_video(place, [suffix], recursive=place != folder) for place in places)
    return [file for files in found for file in files.values()]
