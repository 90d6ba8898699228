"""What `align` notes about a prediction folder: what made it, from what, and in which files."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from usfgw_jax.data.origin import Source
from usfgw_jax.data.segments import Segment
from usfgw_jax.errors import InputError

RECORD_NAME = "predictions.json"
SEGMENTS_NAME = "segments.csv"
# Apart from the record, which is then the same wherever the data lies, and names no private folder.
_PATHS_NAME = ".sources/paths.json"


@dataclass(frozen=True)
class Record:
    model: str | None
    background: str
    fps: float | None
    segments: dict[str, list[Segment]]
    digests: dict[str, str]  # by file name; they tell our files from the user's
    sources: dict[str, Source] = field(default_factory=dict)  # by video, where known
    vocabulary: list[str] = field(default_factory=list)
    validation: dict[str, Any] | None = None
    timed: list[str] = field(default_factory=list)  # training's names of videos with given times

    def files(self, folder: Path) -> dict[str, bytes]:
        """By name, the contents that keep this record in `folder`."""
        rows = {
            video: [(s.action, s.start_frame, s.end_frame, s.confidence) for s in segments]
            for video, segments in self.segments.items()
        }
        sources = {
            video: {key: value for key, value in source._asdict().items() if key != "file"}
            for video, source in self.sources.items()
        }
        real = folder.resolve()
        paths = {
            video: Path(os.path.relpath(source.file.resolve(), real)).as_posix()
            for video, source in self.sources.items()
            if source.file
        }
        text = json.dumps({**vars(self), "segments": rows, "sources": sources}, ensure_ascii=False)
        return {RECORD_NAME: f"{text}\n".encode(), _PATHS_NAME: json.dumps(paths).encode()}

    def wrote(self, path: Path) -> bool:
        """Whether this file is ours and still as we left it."""
        return path.is_file() and self.digests.get(path.name) == digest(path.read_bytes())


def read_record(folder: Path) -> Record | None:
    path, paths_file = folder / RECORD_NAME, folder / _PATHS_NAME
    if not path.exists():
        return None
    try:
        fields = json.loads(path.read_bytes())
        segments = {
            video: [Segment(*row) for row in rows] for video, rows in fields["segments"].items()
        }
        paths = json.loads(paths_file.read_bytes()) if paths_file.exists() else {}
        files = {video: (folder / name).resolve() for video, name in paths.items()}
        sources = {
            video: Source(**source, file=files.get(video))
            for video, source in fields.get("sources", {}).items()
        }
        return Record(**{**fields, "segments": segments, "sources": sources})
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"{path}: it is damaged, or `usfgw align` did not write it; move it away"
        ) from error


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
