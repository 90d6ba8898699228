"""What `align` notes about a prediction folder: whose predictions it holds, and in which files."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from usfgw_jax.data.segments import Segment
from usfgw_jax.errors import InputError

RECORD_NAME = "predictions.json"


@dataclass(frozen=True)
class Record:
    model: str | None
    background: str
    fps: float | None
    segments: dict[str, list[Segment]]
    digests: dict[str, str]  # by file name; they tell our files from the user's

    def to_json(self) -> str:
        rows = {
            video: [(s.action, s.start_frame, s.end_frame, s.confidence) for s in segments]
            for video, segments in self.segments.items()
        }
        return json.dumps({**vars(self), "segments": rows}, ensure_ascii=False) + "\n"

    def wrote(self, path: Path) -> bool:
        """Whether this file is ours and still as we left it."""
        return path.is_file() and self.digests.get(path.name) == digest(path.read_bytes())


def read_record(folder: Path) -> Record | None:
    path = folder / RECORD_NAME
    if not path.exists():
        return None
    try:
        fields = json.loads(path.read_bytes())
        segments = {
            video: [Segment(*row) for row in rows] for video, rows in fields["segments"].items()
        }
        return Record(**{**fields, "segments": segments})
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"{path}: it is damaged, or `usfgw align` did not write it; move it away"
        ) from error


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
