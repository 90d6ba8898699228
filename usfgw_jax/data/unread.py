"""Formats that labs have but that are not read, so that a message can say so."""

import os
from pathlib import Path

from usfgw_jax.errors import InputError

TO_SEGMENT_TABLE = "make a table with the columns video, action, start_s and end_s"
_SOUND = "sound", "compute features from it, such as log-mel bands, and save them as .npy"
_FORMATS = {
    ".boris": ("a BORIS project", "export its aggregated or tabular events"),
    ".textgrid": ("a Praat TextGrid", "import it into ELAN, or " + TO_SEGMENT_TABLE),
    ".slp": ("a SLEAP project", "export its analysis as HDF5 or CSV"),
    **dict.fromkeys((".aup", ".aup3"), ("an Audacity project", TO_SEGMENT_TABLE)),
    **dict.fromkeys((".srt", ".vtt"), ("subtitles", TO_SEGMENT_TABLE)),
    **dict.fromkeys((".wav", ".flac", ".mp3"), _SOUND),
    **dict.fromkeys((".mat", ".parquet", ".pkl", ".pt"), ("stored data", "save it as .npy or CSV")),
}


def refuse_unread_format(path: Path) -> None:
    if message := _message(path):
        raise InputError(message)


def unread_files(folder: Path) -> list[str]:
    """A message for one file of each such format in a dataset."""
    places = (folder / name for name in ("", "annotations", "audio", "features", "videos"))
    by_format = {
        file.rpartition(".")[2].lower(): (place, file)
        for place in places
        for file in next(os.walk(place), ("", [], []))[2]
    }
    return [_message(Path(*by_format[key[1:]])) for key in _FORMATS if key[1:] in by_format]


def _message(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        return ""
    kind, advice = _FORMATS[path.suffix.lower()]
    return f"{path}: {path.suffix[1:].upper()} ({kind}) is not a format that is read: {advice}."
