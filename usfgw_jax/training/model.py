"""A finished model, and the description of its run. Opening one needs neither JAX nor Orbax."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from usfgw_jax.errors import InputError
from usfgw_jax.files import reading_folder
from usfgw_jax.training.run.record import FORMAT, RECORD, make_record, read_record
from usfgw_jax.training.run.upgrade import Stored, Upgrade, unchanged, up_to_date

if TYPE_CHECKING:
    from usfgw_jax.training.run.fingerprint import Example

Arrays = dict[str, Any]  # nested dictionaries of arrays

MODEL = "model.safetensors"


@dataclass(frozen=True)
class Description:
    """What identifies a run. Resuming with any other is refused."""

    kind: str  # "alignment" or "retrieval"
    settings: dict[str, Any]
    about: dict[str, Any]  # facts of the data that the model needs, such as its vocabulary
    data: Sequence["Example"]
    upgrade: Upgrade = unchanged

    def record(self) -> dict[str, Any]:
        return make_record(self.kind, self.settings, self.about)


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


def load_model(folder: str | Path, kind: str, upgrade: Upgrade = unchanged) -> Model:
    """The finished model of a run, or an error that says why there is none."""
    folder = Path(folder)
    with reading_folder(folder):
        record = read_record(folder)
        if record["kind"] != kind:
            raise InputError(f"{folder} is a run for {record['kind']}, not for {kind}")
        if not (folder / MODEL).exists():
            raise InputError(f"{folder} is unfinished: repeat its training with `resume=True`")
        arrays, counts = _read_arrays(folder / MODEL, [kind, record["settings"], record["about"]])
    stored = Stored(record["settings"], record["about"], model=arrays)
    stored = up_to_date(stored, record["format_version"], upgrade)
    return Model(kind, stored.settings, stored.about, stored.model, *counts)


def _read_arrays(path: Path, identity: Any) -> tuple[Arrays, tuple[int, int]]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            flat = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            metadata = json.loads(file.metadata()[FORMAT])
        if metadata["sha256"] != _checksum(flat, identity):
            raise ValueError(f"it or {RECORD} has changed since training")
        return unflatten(flat), (metadata["skipped_steps"], metadata["unconverged_solves"])
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged ({error}): training with `resume=True` makes it again"
        ) from error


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
