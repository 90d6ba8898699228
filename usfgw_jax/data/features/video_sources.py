"""Which video each feature file came from, so that an old file is never taken for a new one."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from usfgw_jax.data.names import VIDEO_SUFFIXES, files_by_video
from usfgw_jax.data.settings import read_settings
from usfgw_jax.errors import InputError

SOURCES_FILE = "sources.json"
_END_BYTES = 2**20


class VideoSources:
    """The notes that `usfgw extract` keeps in a folder of features. Other folders have none."""

    def __init__(self, folder: Path) -> None:
        self._folder, file = folder, folder / SOURCES_FILE
        self._entries: dict[str, tuple[str, str]] = {}
        if file.exists() and read_settings(folder).extractor:
            try:
                for name, entry in json.loads(file.read_bytes()).items():
                    self._entries[name] = str(entry["video"]), str(entry["fingerprint"])
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"{file}: damaged ({error})") from error

    def fingerprint(self, name: str) -> str | None:
        """Of the video that `<name>.npy` was made from."""
        return self._entries[name][1] if name in self._entries else None

    def is_finished(self, name: str, video: Path) -> bool:
        """Whether `<name>.npy` is there, and was made from this very content."""
        exists = (self._folder / f"{name}.npy").exists()
        return exists and self.fingerprint(name) == video_fingerprint(video)

    def may_replace(self, name: str, video: Path) -> bool:
        """Only the features of an earlier version of the same file are ours to overwrite."""
        return name in self._entries and self._entries[name][0] == self._relative(video)

    def with_note(self, name: str, video: Path) -> bytes:
        """The content of the file, once it also says where `<name>.npy` comes from."""
        entries = self._entries | {name: (self._relative(video), video_fingerprint(video))}
        notes = {key: {"video": v, "fingerprint": f} for key, (v, f) in entries.items()}
        return (json.dumps(notes, indent=1) + "\n").encode()

    def replaced(self, names: Iterable[str]) -> dict[str, Path]:
        """Those of the named videos that are no longer what their features were made from."""
        noted = [name for name in names if name in self._entries]
        videos = {
            name: Path(os.path.normpath(self._folder / self._entries[name][0])) for name in noted
        }
        if noted and self._folder.name == "features":
            videos |= files_by_video(self._folder.parent / "videos", VIDEO_SUFFIXES)
        present = (name for name in noted if videos[name].is_file())
        return {name: videos[name] for name in present if not self.is_finished(name, videos[name])}

    def _relative(self, video: Path) -> str:
        return Path(os.path.relpath(video, self._folder)).as_posix()


def outdated_features(files: Mapping[str, Path]) -> list[str]:
    """A problem for each feature file whose video has been replaced."""
    return [
        f"{files[name]}: {video} has changed since these features were made. "
        "`usfgw extract` makes them again."
        for folder in sorted({file.parent for file in files.values()})
        for name, video in VideoSources(folder).replaced(files).items()
        if files[name].parent == folder
    ]


def video_fingerprint(video: Path) -> str:
    """The size and both ends, where a container keeps its index: quick, and the same in a copy."""
    size = video.stat().st_size
    with video.open("rb") as file:
        digest = hashlib.sha256(file.read(_END_BYTES))
        file.seek(max(size - _END_BYTES, 0))
        digest.update(file.read())
    return f"{size}-{digest.hexdigest()[:16]}"
