"""The folder of a run while it trains. Only the first host touches it."""

import json
import logging
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from usfgw_jax.data.folder.outside import require_outside_dataset
from usfgw_jax.errors import InputError
from usfgw_jax.files import (
    claim_folder,
    folder_contents,
    require_folder_or_nothing,
    update_folder,
)
from usfgw_jax.training.model import MODEL, Description, Model, load_model
from usfgw_jax.training.run.checkpoints import (
    Checkpoint,
    Preparation,
    restore_newest,
    save_checkpoint,
    saved_steps,
)
from usfgw_jax.training.run.fingerprint import data_differences, differences
from usfgw_jax.training.run.log import METRICS, append_log, cut_log
from usfgw_jax.training.run.record import FORMAT_VERSION, RECORD, read_record, to_json
from usfgw_jax.training.run.upgrade import Stored, up_to_date

logger = logging.getLogger(__name__)

DATA = "data.json"
CHECKPOINTS = "checkpoints"
PREPARATION = "warm-start-checkpoints"
REPLACEMENT = "unfinished-overwrite"  # a run that replaces the folder's own once it is finished
_CONTENTS = RECORD, DATA, MODEL, METRICS, CHECKPOINTS, PREPARATION, REPLACEMENT


class Run:
    """Nothing in the folder changes before the first save, so a failed start loses nothing."""

    def __init__(
        self, folder: Path, description: Description, resume: bool, overwrite: bool
    ) -> None:
        self.folder = folder
        self._workspace = folder  # where this run is kept until it is finished
        self._record, self._upgrade = description.record(), description.upgrade
        self._data: list[dict[str, str]] = []
        self._resume, self._overwrite = resume, overwrite
        self._claim = ExitStack()
        self._begun = False

    def check(self) -> bool:
        """Refuse a folder that may not be written. True if it holds a run to resume."""
        require_folder_or_nothing(self.folder)
        require_outside_dataset(self.folder)
        self._workspace = self.folder
        if not folder_contents(self.folder):
            return False
        if not (self.folder / RECORD).exists():
            raise InputError(
                f"{self.folder} is not a training run and is not empty: choose another folder"
            )
        read_record(self.folder)
        if not _holds_work(self.folder):
            return False
        if not self._resume and not self._overwrite:
            raise InputError(
                f"{self.folder} already holds a run: "
                "continue it with `resume=True`, or replace it with `overwrite=True`"
            )
        if self._overwrite or _holds_work(self.folder / REPLACEMENT):
            self._workspace = self.folder / REPLACEMENT
        if self._overwrite:
            return False
        before = self._stored_record()
        self._refuse("other settings", differences(before["settings"], self._record["settings"]))
        return True

    def open(self, data: list[dict[str, str]]) -> Model | Checkpoint | None:
        """Claim the folder, and return the most advanced thing that there is to resume from."""
        self._data = data
        self._claim.enter_context(claim_folder(self.folder))
        found = self._newest() if self.check() else None
        if found is None and self._resume:
            logger.warning("%s holds nothing to resume: starting from the first step.", self.folder)
        return found

    def close(self) -> None:
        self._claim.close()

    def save(self, checkpoint: Checkpoint, log: list[dict[str, float]]) -> None:
        """Add the lines of the log since the last save, then the checkpoint."""
        if not self._begun:
            self._begin()
        append_log(self._workspace, log)
        kind = PREPARATION if isinstance(checkpoint, Preparation) else CHECKPOINTS
        save_checkpoint(self._workspace / kind, checkpoint)

    def finish(self, model: Model, learnt: Iterable[str]) -> None:
        """`learnt` names the facts in the model's `about` that a resumed run cannot know yet."""
        record = self._record | {"about": model.about, "learnt": sorted(learnt)}
        with update_folder(self.folder) as update:
            update.removed.update((PREPARATION, REPLACEMENT))
            if self._workspace != self.folder:
                update.removed.update(_CONTENTS)
                ignored = shutil.ignore_patterns(".*", PREPARATION)
                shutil.copytree(self._workspace, update.new, ignore=ignored, dirs_exist_ok=True)
            elif read_record(self.folder)["format_version"] != FORMAT_VERSION:
                update.removed.add(CHECKPOINTS)  # old ones are read with the old record
            _write_json(update.new / RECORD, record)
            (update.new / MODEL).write_bytes(model.to_bytes())

    def _begin(self) -> None:
        with update_folder(self._workspace) as update:
            update.removed.update(set(_CONTENTS) - {MODEL})
            _write_json(update.new / RECORD, self._record)
            _write_json(update.new / DATA, self._data)
        self._begun = True

    def _stored_record(self) -> dict[str, Any]:
        record = read_record(self._workspace)
        if record["kind"] != self._record["kind"]:
            raise InputError(f"cannot resume {self._workspace}: it is a run for {record['kind']}")
        stored = Stored(record["settings"], record["about"])
        stored = up_to_date(stored, record["format_version"], self._upgrade)
        return record | {"settings": stored.settings, "about": stored.about}

    def _newest(self) -> Model | Checkpoint | None:
        self._require_same_data()
        if (self._workspace / MODEL).exists():
            try:
                return load_model(self._workspace, self._record["kind"], self._upgrade)
            except InputError:
                logger.warning("%s is damaged: making it again.", self._workspace / MODEL)
        found = restore_newest(self._workspace / CHECKPOINTS)
        if found is not None:
            cut_log(self._workspace, found.step)
            record = read_record(self._workspace)
            stored = Stored(record["settings"], record["about"], checkpoint=found.arrays)
            stored = up_to_date(stored, found.format_version, self._upgrade)
            found = replace(found, arrays=stored.checkpoint)
        elif found := restore_newest(self._workspace / PREPARATION):
            cut_log(self._workspace, 0)
            found = Preparation(found.step, found.arrays)
        if found is not None:
            logger.info("Resuming %s after %s.", self._workspace, found.place)
            self._begun = True
        return found

    def _require_same_data(self) -> None:
        try:
            data = json.loads((self._workspace / DATA).read_bytes())
            changes = list(data_differences(data, self._data))
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._workspace / DATA} is damaged: {error}") from error
        before = self._stored_record()
        learnt = dict.fromkeys(before.get("learnt", ()))
        # Format 1 noted fewer facts of the same data.
        fewer = before["format_version"] != FORMAT_VERSION
        now = self._record["about"] | learnt
        changes += differences(before["about"] | learnt, now, ignore_new=fewer)
        self._refuse("other data", changes)

    def _refuse(self, what: str, changes: Iterable[str]) -> None:
        if named := list(islice(changes, 6)):
            listed = "; ".join(named[:5]) + ("; and more" if len(named) > 5 else "")
            raise InputError(f"cannot resume {self._workspace} with {what}: {listed}")


def _holds_work(folder: Path) -> bool:
    names = {path.name for path in folder_contents(folder)}
    saved = saved_steps(folder / CHECKPOINTS) or saved_steps(folder / PREPARATION)
    return bool(saved or names & {MODEL, REPLACEMENT})


def _write_json(path: Path, value: Any) -> None:
    path.write_text(to_json(value, indent=2) + "\n", encoding="utf-8")
