"""A run's record and its finished model. Opening them needs neither JAX nor Orbax."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from usfgw_jax.errors import InputError
from usfgw_jax.training.fingerprint import Example

Arrays = dict[str, Any]  # nested dictionaries of arrays

FORMAT = "usfgw-run"
FORMAT_VERSION = 1
RECORD = "run.json"
MODEL = "model.safetensors"


@dataclass(frozen=True)
class Description:
    """What identifies a run. Resuming with any other is refused."""

    kind: str  # "alignment" or "retrieval"
    settings: dict[str, Any]
    about: dict[str, Any]  # facts of the data that the model needs, such as its vocabulary
    data: Sequence[Example]

    def record(self) -> dict[str, Any]:
        """The contents of run.json, as they will be read back."""
        header = {"format": FORMAT, "format_version": FORMAT_VERSION, "kind": self.kind}
        return from_json(to_json({**header, "settings": self.settings, "about": self.about}))


@dataclass(frozen=True)
class Model:
    kind: str
    settings: dict[str, Any]
    about: dict[str, Any]
    arrays: Arrays
    skipped_steps: int  # steps that were not finite, and so changed nothing
    unconverged_solves: int

    def to_bytes(self) -> bytes:
        flat = flatten(self.arrays)
        metadata = {
            "skipped_steps": self.skipped_steps,
            "unconverged_solves": self.unconverged_solves,
            "sha256": _checksum(flat, [self.kind, self.settings, self.about]),
        }
        return safetensors.numpy.save(flat, {FORMAT: json.dumps(metadata)})


def load_model(folder: str | Path, kind: str) -> Model:
    """The finished model of a run, or an error that says why there is none."""
    folder = Path(folder)
    record = read_record(folder)
    if record["kind"] != kind:
        raise InputError(f"{folder} is a run for {record['kind']}, not for {kind}")
    if not (folder / MODEL).exists():
        raise InputError(f"{folder} is unfinished: repeat its training command with --resume")
    identity = [kind, record["settings"], record["about"]]
    try:
        with safetensors.safe_open(folder / MODEL, "numpy") as file:
            flat = {name: file.get_tensor(name) for name in file.offset_keys()}
            metadata = json.loads(file.metadata()[FORMAT])
        if metadata["sha256"] != _checksum(flat, identity):
            raise ValueError(f"it or {RECORD} has changed since training")
        counts = metadata["skipped_steps"], metadata["unconverged_solves"]
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder / MODEL} is damaged ({error}): training with --resume makes it again"
        ) from error
    return Model(kind, record["settings"], record["about"], unflatten(flat), *counts)


def read_record(folder: Path) -> dict[str, Any]:
    path = folder / RECORD
    if not path.is_file():
        cause = f"it has no {RECORD}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a training run: {cause}")
    try:
        record = from_json(path.read_bytes())
    except ValueError as error:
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


def flatten(arrays: Arrays, prefix: str = "") -> dict[str, np.ndarray]:
    """{"a": {"b": x}} becomes {"a/b": x}."""
    flat = {}
    for key, value in arrays.items():
        if "/" in key or isinstance(value, tuple | list | None):
            raise TypeError(f"cannot store {prefix}{key}: use dictionaries, with no / in a key")
        if isinstance(value, dict):
            flat.update(flatten(value, f"{prefix}{key}/"))
        else:
            flat[prefix + key] = np.asarray(value, order="C")
    return flat


def unflatten(flat: dict[str, np.ndarray]) -> Arrays:
    arrays: Arrays = {}
    for path, value in flat.items():
        *parents, key = path.split("/")
        branch = arrays
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[key] = value
    return arrays


def _checksum(flat: dict[str, np.ndarray], facts: Any) -> str:
    """Safetensors itself does not notice a changed byte among an array's values."""
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    for name, array in sorted(flat.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
