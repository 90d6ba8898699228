"""Matching the videos named in lists and sheets with the files of a folder."""

import os
import unicodedata
from collections.abc import Collection, Container
from pathlib import Path

from usfgw_jax.errors import InputError

FEATURE_SUFFIXES = (".npy", ".npz", ".txt", ".csv", ".tsv")
VIDEO_SUFFIXES = (
    *(".3gp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"),
    *(".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
)


def video_name(entry: str, known: Container[str] = ()) -> str:
    """The video that a list's entry means, with or without a folder and an extension.

    Names hold dots, so only the extensions of videos and features are taken off, and not even
    those where a `known` video has one in its name.
    """
    name = _composed(entry.strip().replace("\\", "/").rpartition("/")[2])
    stem, suffix = _split_suffix(name)
    return stem if name not in known and suffix in FEATURE_SUFFIXES + VIDEO_SUFFIXES else name


def name_of_file(path: Path) -> str:
    """The video that a single file is, whatever its extension."""
    return _composed(path.stem)


def files_by_video(
    folder: Path, suffixes: Collection[str], *, recursive: bool = True
) -> dict[str, Path]:
    """The files with these suffixes in a folder, by stem, in sorted order.

    With `""` among the suffixes every other file counts too, under its whole name.
    """
    found: dict[str, Path] = {}
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if recursive and not _is_clutter(name))
        for file in sorted(name for name in files if not _is_clutter(name)):
            stem, suffix = _split_suffix(file)
            if suffix not in suffixes and "" not in suffixes:
                continue
            name, path = _composed(stem if suffix in suffixes else file), Path(parent, file)
            if found.setdefault(name, path) is not path:
                raise InputError(f"{found[name]} and {path} are both video {name!r}: keep one")
    return dict(sorted(found.items()))


def find_file(folder: Path, *names: str) -> Path | None:
    """The folder's one file with any of these lower-case names, in whatever letter case."""
    entries = os.scandir(folder) if folder.is_dir() else ()
    paths = sorted(folder / entry.name for entry in entries if entry.name.lower() in names)
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} may disagree: keep one")
    return paths[0] if paths else None


def _split_suffix(name: str) -> tuple[str, str]:
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix.lower()) if stem else (name, "")


def _composed(name: str) -> str:
    # macOS keeps the accents of file names apart from their letters; sheets do not.
    return unicodedata.normalize("NFC", name)


def _is_clutter(name: str) -> bool:
    """What file managers, editors and archivers leave behind."""
    return (
        name.startswith((".", "~$"))
        or name.endswith("~")
        or name in ("__MACOSX", "Thumbs.db", "desktop.ini")
    )
