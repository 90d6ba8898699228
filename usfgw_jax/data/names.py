"""Matching the videos named in lists and sheets with the files of a folder."""

import os
import re
import unicodedata
from collections.abc import Collection, Container
from pathlib import Path

from usfgw_jax.errors import InputError

FEATURE_SUFFIXES = (".npy", ".npz", ".txt", ".csv", ".tsv", ".h5", ".hdf5")
VIDEO_SUFFIXES = (
    *(".3gp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"),
    *(".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
)
# What DeepLabCut and SLEAP put round a video's name.
_DEEPLABCUT = re.compile(r"(?P<video>.+?)(?:DLC|DeepCut)_.+shuffle\d+_.+")
_SLEAP = re.compile(r"(?:.+?\.\d{3}_)?(?P<video>.+?)(?:\.predictions)?(?:\.slp)?\.analysis")


def video_name(entry: str, known: Container[str] = ()) -> str:
    """The video that a list's entry means, with or without a folder and an extension.

    Names hold dots, so only the extensions of videos and features are taken off, and not even
    those where a `known` video has one in its name.
    """
    name = _composed(entry.strip().replace("\\", "/").rpartition("/")[2])
    stem, suffix = _split_suffix(name)
    if name not in known and suffix in FEATURE_SUFFIXES + VIDEO_SUFFIXES:
        name = stem
    return name if name in known else _tracked_video(name)


class VideoNames:
    """`video_name` for the entries of one list, which must not name two files as one video."""

    def __init__(self, known: Container[str]) -> None:
        self._known = known
        self._names: dict[str, str] = {}
        self._seen: dict[tuple[str, str], tuple[str, str]] = {}

    def __call__(self, entry: str, place: object) -> str:
        if entry not in self._names:
            name = self._names[entry] = video_name(entry, self._known)
            folder, _, file = entry.replace("\\", "/").removeprefix("./").rpartition("/")
            suffix = _split_suffix(file)[1]
            told = {"folder": folder, "suffix": suffix if suffix in VIDEO_SUFFIXES else ""}
            for what, value in told.items():
                if (
                    value
                    and (seen := self._seen.setdefault((name, what), (value, entry)))[0] != value
                ):
                    raise InputError(
                        f"{place}: {seen[1]!r} and {entry!r} would both be video {name!r}. "
                        "Give each recording a name of its own."
                    )
        return self._names[entry]


def name_of_file(path: Path) -> str:
    """The video that a single file is, whatever its extension."""
    return _name_of(path.stem, path.suffix.lower())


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
            name = _name_of(stem, suffix) if suffix in suffixes else _composed(file)
            path = Path(parent, file)
            found[name] = _better_track(found[name], path, name) if name in found else path
    return dict(sorted(found.items()))


def find_file(folder: Path, *names: str) -> Path | None:
    """The folder's one file with any of these lower-case names, in whatever letter case."""
    entries = os.scandir(folder) if folder.is_dir() else ()
    paths = sorted(folder / entry.name for entry in entries if entry.name.lower() in names)
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} may disagree: keep one")
    return paths[0] if paths else None


def _name_of(stem: str, suffix: str) -> str:
    name = _composed(stem)
    return _tracked_video(name) if suffix in (".csv", ".h5", ".hdf5") else name


def _tracked_video(stem: str) -> str:
    if stem.endswith(".analysis") and (match := _SLEAP.fullmatch(stem)):
        return video_name(match["video"])
    return match["video"] if (match := _DEEPLABCUT.fullmatch(stem)) else stem


def _better_track(first: Path, second: Path, video: str) -> Path:
    """Trackers save one result several times over: prefer it filtered, and then in HDF5."""
    results = {path.with_name(re.sub("_?filtered$", "", path.stem)) for path in (first, second)}
    if len(results) > 1 or _composed(first.stem) == video:
        raise InputError(f"{first} and {second} are both video {video!r}: keep one")
    return max(first, second, key=lambda path: (len(path.stem), path.suffix == ".h5"))


def _split_suffix(name: str) -> tuple[str, str]:
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix.lower()) if stem else (name, "")


def _composed(name: str) -> str:
    if not name.isascii() and re.search(r"[\ud800-\udfff]", name):
        raise InputError(f"the file name {os.fsencode(name)!r} is not UTF-8: rename the file")
    # macOS keeps the accents of file names apart from their letters; sheets do not.
    return unicodedata.normalize("NFC", name)


def _is_clutter(name: str) -> bool:
    """What file managers, editors and archivers leave behind."""
    return (
        name.startswith((".", "~$"))
        or name.endswith("~")
        or name in ("__MACOSX", "Thumbs.db", "desktop.ini")
    )
