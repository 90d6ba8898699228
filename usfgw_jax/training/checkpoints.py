"""Orbax checkpoints, one folder a step. The first host reads and writes them, as NumPy arrays."""

import json
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from orbax.checkpoint import v1 as ocp

from usfgw_jax.files import flush_to_disk
from usfgw_jax.training.model import Arrays, checksum, flatten

logger = logging.getLogger(__name__)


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
            try:
                checkpoint = _read(path)
            except Exception as error:  # Orbax and TensorStore raise many kinds
                logger.warning("Checkpoint %s is damaged: falling back to the one before.", path)
                logger.debug("The damage: %s", error)
            else:
                self._last_whole = path
                return checkpoint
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
    metadata: Any = {**facts, "sha256": checksum(flatten(checkpoint.arrays), facts)}
    with _this_host_only():
        ocp.save(path, jax.tree.map(_pack, checkpoint.arrays), custom_metadata=metadata)


def _read(path: Path) -> Checkpoint:
    with _this_host_only():
        facts: Any = ocp.metadata(path).custom_metadata
        arrays = jax.tree.map(_unpack, ocp.load(path))
    if facts.pop("sha256") != checksum(flatten(arrays), facts):
        raise ValueError("its checksum does not match")
    return Checkpoint(facts["step"], arrays, facts["counts"])


def _pack(array: np.ndarray) -> np.ndarray | str:
    """Orbax refuses arrays without elements, so those are stored as their shape and type."""
    return array if array.size else json.dumps([array.shape, array.dtype.name])


def _unpack(leaf: np.ndarray | str) -> np.ndarray:
    return np.empty(*json.loads(leaf)) if isinstance(leaf, str) else leaf


def _this_host_only() -> ocp.Context:
    context = ocp.Context()
    context.multiprocessing.active_processes = {0}
    return context
