"""The folder of a run while it trains. Only the first host touches it."""

import json
import logging
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import filelock

from usfgw_jax.errors import InputError
from usfgw_jax.files import atomic_path, flush_to_disk, require_folder_or_nothing, write_text
from usfgw_jax.training.model import MODEL, Model, load_model
from usfgw_jax.training.run.checkpoints import Checkpoint, Checkpoints
from usfgw_jax.training.run.fingerprint import data_differences, differences
from usfgw_jax.training.run.record import RECORD, read_record, to_json

logger = logging.getLogger(__name__)

DATA = "data.json"
METRICS = "metrics.jsonl"
LOCK = ".lock"


class Run:
    """Nothing in the folder changes before the first save, so a failed start loses nothing."""

    def __init__(self, folder: Path, record: dict[str, Any], resume: bool, overwrite: bool) -> None:
        self.folder = folder
        self._record = record
        self._data: list[dict[str, str]] = []
        self._resume, self._overwrite = resume, overwrite
        self._checkpoints = Checkpoints(folder / "checkpoints")
        self._lock = filelock.FileLock(folder / LOCK, blocking=False)
        self._begun = False

    def check(self) -> bool:
        """Refuse a folder that may not be written. True if it holds a run to resume."""
        require_folder_or_nothing(self.folder)
        if not (self.folder / RECORD).exists():
            if any(not path.name.startswith((LOCK, ".partial-")) for path in self.folder.glob("*")):
                raise InputError(
                    f"{self.folder} is not a training run and is not empty: choose another folder"
                )
            return False
        before = read_record(self.folder)
        if self._overwrite or not ((self.folder / MODEL).exists() or self._checkpoints.saved()):
            return False
        if not self._resume:
            raise InputError(
                f"{self.folder} already holds a run: "
                "continue it with --resume, or replace it with --overwrite"
            )
        if before["kind"] != self._record["kind"]:
            raise InputError(f"cannot resume {self.folder}: it is a run for {before['kind']}")
        self._refuse("other settings", differences(before["settings"], self._record["settings"]))
        return True

    def open(self, data: list[dict[str, str]]) -> Model | Checkpoint | None:
        """Take the lock, and return the most advanced thing that there is to resume from."""
        self._data = data
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another command is writing {self.folder}") from None
        found = self._newest() if self.check() else None
        if found is None and self._resume:
            logger.warning("%s holds nothing to resume: starting from the first step.", self.folder)
        return found

    def close(self) -> None:
        self._lock.release()

    def save(self, checkpoint: Checkpoint, log: list[dict[str, float]]) -> None:
        """Add the lines of the log since the last save, then the checkpoint."""
        if not self._begun:
            self._begin()
        with (self.folder / METRICS).open("a", encoding="utf-8") as file:
            file.writelines(to_json(line) + "\n" for line in log)
        flush_to_disk(self.folder / METRICS)
        self._checkpoints.save(checkpoint)

    def finish(self, model: Model) -> None:
        with atomic_path(self.folder / MODEL) as scratch:
            scratch.write_bytes(model.to_bytes())
            flush_to_disk(scratch)
        for leftover in self.folder.glob(".partial-*"):  # of a write that was killed
            leftover.unlink()

    def _begin(self) -> None:
        """The old record goes last, so that the folder is a run at every moment."""
        self._checkpoints.clear()
        for name in (MODEL, METRICS):
            (self.folder / name).unlink(missing_ok=True)
        write_text(self.folder / RECORD, to_json(self._record, indent=2) + "\n")
        write_text(self.folder / DATA, json.dumps(self._data, indent=2) + "\n")
        flush_to_disk(self.folder / RECORD, self.folder / DATA, self.folder)
        self._begun = True

    def _newest(self) -> Model | Checkpoint | None:
        try:
            before = json.loads((self.folder / DATA).read_bytes())
            changes = list(data_differences(before, self._data))
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.folder / DATA} is damaged: {error}") from error
        changes += differences(read_record(self.folder)["about"], self._record["about"])
        self._refuse("other data", changes)
        if (self.folder / MODEL).exists():
            try:
                return load_model(self.folder, self._record["kind"])
            except InputError:
                logger.warning("%s is damaged: making it again.", self.folder / MODEL)
        checkpoint = self._checkpoints.newest()
        if checkpoint is not None:
            logger.info("Resuming %s after step %d.", self.folder, checkpoint.step)
            self._cut_log(checkpoint.step)
            self._begun = True
        return checkpoint

    def _cut_log(self, last_step: int) -> None:
        """Drop the lines of steps that will be taken again, and any torn line."""
        path = self.folder / METRICS
        path.touch()
        with path.open("r+b") as file:
            length = 0
            for line in file:
                try:
                    if not line.endswith(b"\n") or json.loads(line)["step"] > last_step:
                        break
                except (ValueError, KeyError, TypeError):
                    break
                length += len(line)
            file.truncate(length)

    def _refuse(self, what: str, changes: Iterable[str]) -> None:
        if named := list(islice(changes, 6)):
            listed = "; ".join(named[:5]) + ("; and more" if len(named) > 5 else "")
            raise InputError(f"cannot resume {self.folder} with {what}: {listed}")
