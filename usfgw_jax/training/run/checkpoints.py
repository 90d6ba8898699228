"""Orbax checkpoints, one folder a step. The first host reads and writes them, as NumPy arrays."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np

from usfgw_jax.files import flush_to_disk
from usfgw_jax.training.model import Arrays
from usfgw_jax.training.run.record import FORMAT_VERSION

logger = logging.getLogger(__name__)

_CHECKSUMS = "sha256.json"


@dataclass(frozen=True)
class Checkpoint:
    step: int
    arrays: Arrays
    counts: dict[str, int] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    @property
    def place(self) -> str:
        return f"step {self.step}"


class Preparation(Checkpoint):
    """A state of `Task.prepare`. Its `step` counts rounds."""

    @property
    def place(self) -> str:
        return f"round {self.step} of the warm start"


def saved_steps(folder: Path) -> list[Path]:
    """Newest first."""
    paths = [path for path in folder.glob("*") if path.name.isdecimal()]
    return sorted(paths, key=lambda path: -int(path.name))


def restore_newest(folder: Path) -> Checkpoint | None:
    """The newest one that is whole. Damaged ones are deleted, or they would push it out."""
    for path in saved_steps(folder):
        if not _is_whole(path):
            logger.warning("Checkpoint %s is damaged or incomplete: dropping it.", path)
            shutil.rmtree(path)
    for path in saved_steps(folder):
        # Format 1 has its arrays at the top, where the manager cannot read them.
        facts = json.loads((path / "_CHECKPOINT_METADATA").read_bytes())["custom_metadata"]
        version = facts.get("format_version", 1)
        with _orbax() as ocp:
            alone = _first_host_alone(ocp)
            reader = ocp.Checkpointer(ocp.PyTreeCheckpointHandler(**alone), **alone)
            arrays = reader.restore(path.absolute() / ("default" if version > 1 else ""))
        return Checkpoint(int(path.name), jax.tree.map(_unpack, arrays), facts["counts"], version)
    return None


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    """Keep this one and the one before. A step that is there already is left as it is."""
    path = folder / f"{checkpoint.step:08d}"
    if path.exists():
        return
    facts = {"counts": checkpoint.counts, "format_version": checkpoint.format_version}
    try:
        folder.mkdir(exist_ok=True)
        with _orbax() as ocp, _manager(ocp, folder) as manager:
            arrays = ocp.args.PyTreeSave(jax.tree.map(_pack, checkpoint.arrays))
            manager.save(checkpoint.step, args=arrays, custom_metadata=facts, force=True)
        (path / _CHECKSUMS).write_text(json.dumps(_checksums(path), indent=2))
        flush_to_disk(*path.rglob("*"), path, folder)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
        cause = str(error).partition(" [source locations")[0]
        raise OSError(
            f"cannot save {path}; earlier checkpoints are whole, so mend the cause and "
            f"continue with `resume=True`: {cause}"
        ) from error


@contextmanager
def _orbax() -> Iterator[Any]:
    """Orbax logs through absl, which configures the user's root logger if that has no handler."""
    root = logging.getLogger()
    stand_in = logging.NullHandler()
    root.addHandler(stand_in)
    try:
        import orbax.checkpoint

        yield orbax.checkpoint
    finally:
        root.removeHandler(stand_in)


def _manager(ocp: Any, folder: Path) -> Any:
    """Not Orbax's v1 API: its `save` waits for every host, whichever are named as active."""
    alone = _first_host_alone(ocp)
    options = ocp.CheckpointManagerOptions(
        max_to_keep=2,
        step_format_fixed_length=8,
        create=False,
        cleanup_tmp_directories=True,
        enable_async_checkpointing=False,
        **alone,
    )
    handler = ocp.PyTreeCheckpointHandler(**alone)
    return ocp.CheckpointManager(folder.absolute(), options=options, item_handlers=handler)


def _first_host_alone(ocp: Any) -> dict[str, Any]:
    return {"multiprocessing_options": ocp.options.MultiprocessingOptions(active_processes={0})}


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
    array = np.asarray(array)
    return array if array.size else json.dumps([array.shape, array.dtype.name])


def _unpack(leaf: np.ndarray | str) -> np.ndarray:
    return np.empty(*json.loads(leaf)) if isinstance(leaf, str) else leaf
