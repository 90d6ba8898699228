"""A run's record, run.json: its format, kind, settings and the facts of its data."""

import json
from pathlib import Path
from typing import Any

from usfgw_jax.errors import InputError
from usfgw_jax.files import require_local

FORMAT = "usfgw-run"
FORMAT_VERSION = 2
RECORD = "run.json"


def make_record(kind: str, settings: dict[str, Any], about: dict[str, Any]) -> dict[str, Any]:
    """The contents of run.json, as they will be read back."""
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "kind": kind}
    return from_json(to_json({**header, "settings": settings, "about": about}))


def read_record(folder: Path) -> dict[str, Any]:
    path = folder / RECORD
    require_local(folder)
    if folder.is_file():
        raise InputError(f"{folder} is a file: give the folder of a training run")
    if not path.is_file():
        cause = f"it has no {RECORD}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a training run: {cause}")
    try:
        record = from_json(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{folder} is not a training run: another program wrote its {RECORD}")
    version = record.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format {version}, and this usfgw-jax reads up to {FORMAT_VERSION}: "
            "upgrade it"
        )
    for key, kind in {"format_version": int, "kind": str, "settings": dict, "about": dict}.items():
        if not isinstance(record.get(key), kind):
            raise InputError(f"{path} is damaged: it has no valid {key!r}")
    return record


def to_json(value: Any, indent: int | None = None) -> str:
    """Standard JSON has no infinity or NaN, so they are written like {"$float": "Infinity"}."""
    plain = json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    standard = json.loads(plain, parse_constant=lambda name: {"$float": name})
    return json.dumps(standard, indent=indent)


def from_json(text: str | bytes) -> Any:
    return json.loads(text, object_hook=lambda d: float(d["$float"]) if "$float" in d else d)
