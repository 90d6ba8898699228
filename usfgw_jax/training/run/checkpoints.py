"""Orbax checkpoints, one folder a step. The first host reads and writes them, as NumPy arrays."""

import hashlib
import json
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from usfgw_jax.files import flush_to_disk
from usfgw_jax.training.model import Arrays

logger = logging.getLogger(__name__)

_CHECKSUMS = "sha256.json"


@dataclass(frozen=True)
class Checkpoint:
    step: int
    arrays: Arrays
    counts: dict[str, int]


class Checkpoints:
    """The newest two checkpoints of a run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._last_whole: Path | None = None

    def saved(self) -> list[Path]:
        """Newest first."""
        paths = [path for path in self.folder.glob("*") if path.name.isdecimal()]
        return sorted(paths, key=lambda path: -int(path.name))

    def newest(self) -> Checkpoint | None:
        """The newest one that is whole."""
        for path in self.saved():
            if _is_whole(path):
                self._last_whole = path
                return _read(path)
            logger.warning("Checkpoint %s is damaged: falling back to the one before.", path)
        return None

    def save(self, checkpoint: Checkpoint) -> None:
        """Nothing older is dropped until the new one is safely on disk."""
        path = self.folder / f"{checkpoint.step:08d}"
        if path == self._last_whole:
            return
        scratch = self.folder / "partial"
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            _write(scratch / path.name, checkpoint)
            flush_to_disk(*scratch.rglob("*"))
            shutil.rmtree(path, ignore_errors=True)  # a damaged one of the same step
            (scratch / path.name).rename(path)
            flush_to_disk(self.folder)
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
            cause = str(error).partition(" [source locations")[0]
            raise OSError(
                f"cannot save {path}; earlier checkpoints are whole, so mend the cause and "
                f"use --resume: {cause}"
            ) from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        self._remove_all_but(path, self._last_whole)
        self._last_whole = path

    def clear(self) -> None:
        self._remove_all_but()

    def _remove_all_but(self, *kept: Path | None) -> None:
        for path in self.saved():
            if path not in kept:
                # Renamed first, so that a kill leaves no half of a checkpoint.
                shutil.rmtree(self.folder / "partial", ignore_errors=True)
                shutil.rmtree(path.rename(self.folder / "partial"))


def _write(path: Path, checkpoint: Checkpoint) -> None:
    facts = {"step": checkpoint.step, "counts": checkpoint.counts}
    _checkpointer().save(path, jax.tree.map(_pack, checkpoint.arrays), custom_metadata=facts)
    (path / _CHECKSUMS).write_text(json.dumps(_checksums(path), indent=2))


def _read(path: Path) -> Checkpoint:
    facts: Any = _checkpointer().metadata(path).custom_metadata
    arrays = jax.tree.map(_unpack, _checkpointer().restore(path))
    return Checkpoint(facts["step"], arrays, facts["counts"])


def _is_whole(path: Path) -> bool:
    """Orbax does not notice every changed byte, and fails noisily on those that it does."""
    try:
        return _checksums(path).items() >= json.loads((path / _CHECKSUMS).read_bytes()).items()
    except (FileNotFoundError, ValueError, AttributeError):
        return False


def _checksums(folder: Path) -> dict[str, str]:
    return {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }


def _pack(array: np.ndarray) -> np.ndarray | str:
    """Orbax refuses arrays without elements, so those are stored as their shape and type."""
    return array if array.size else json.dumps([array.shape, array.dtype.name])


def _unpack(leaf: np.ndarray | str) -> np.ndarray:
    return np.empty(*json.loads(leaf)) if isinstance(leaf, str) else leaf


def _checkpointer() -> ocp.Checkpointer:
    """Not Orbax's v1 API: its `save` waits for every host, whichever are named as active."""
    alone = ocp.options.MultiprocessingOptions(active_processes={0})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
