"""Which video each feature file came from, so that an old file is never taken for a new one."""

import hashlib
import json
import os
from pathlib import Path

from usfgw_jax.errors import InputError
from usfgw_jax.files import write_text

_FILE_NAME = "sources.json"
_SAMPLE_BYTES = 2**20


class Sources:
    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / _FILE_NAME
        try:
            self._entries = json.loads(self._file.read_bytes()) if self._file.exists() else {}
        except ValueError as error:
            raise InputError(f"{self._file}: damaged ({error})") from error

    def is_finished(self, name: str, video: Path) -> bool:
        """Whether `<name>.npy` is there, and was made from this very content."""
        made_from = self._entries.get(name, {}).get("fingerprint")
        return (self._folder / f"{name}.npy").exists() and made_from == _fingerprint(video)

    def may_replace(self, name: str, video: Path) -> bool:
        """Only the features of an earlier version of the same file are ours to overwrite."""
        return self._entries.get(name, {}).get("video") == self._relative(video)

    def note(self, name: str, video: Path) -> None:
        self._entries[name] = {"video": self._relative(video), "fingerprint": _fingerprint(video)}
        write_text(self._file, json.dumps(self._entries, indent=1) + "\n")

    def _relative(self, video: Path) -> str:
        return Path(os.path.relpath(video, self._folder)).as_posix()


def _fingerprint(video: Path) -> str:
    """The size and both ends, where a container keeps its index: quick, and the same in a copy."""
    size = video.stat().st_size
    with video.open("rb") as file:
        digest = hashlib.sha256(file.read(_SAMPLE_BYTES))
        file.seek(max(size - _SAMPLE_BYTES, 0))
        digest.update(file.read())
    return f"{size}-{digest.hexdigest()[:16]}"
