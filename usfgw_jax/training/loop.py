"""The training loop of every task."""

import logging
import time
from contextlib import closing
from pathlib import Path

import jax

from usfgw_jax.errors import InputError
from usfgw_jax.runtime.devices import to_host
from usfgw_jax.runtime.hosts import gather_hosts, on_first_host
from usfgw_jax.runtime.interrupts import deferred_signals, stop_for
from usfgw_jax.runtime.prefetch import single_threaded_blas
from usfgw_jax.training.model import Description, Model, flatten, unflatten
from usfgw_jax.training.run.checkpoints import Checkpoint
from usfgw_jax.training.run.fingerprint import differences, fingerprint
from usfgw_jax.training.run.folder import Run
from usfgw_jax.training.task import Task
from usfgw_jax.training.trainer import Trainer

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 10.0
_TRAINING_PER_SAVING = 20  # slow saves come less often, and so take a twentieth of the time
_STEPS_BETWEEN_VOTES = 16  # hosts must agree to save or stop, and wait for each other to do so


def fit(
    task: Task,
    description: Description,
    out: str | Path | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
) -> Model:
    """Train a task on all devices, in the run folder `out` if one is given.

    The result is the same wherever training was interrupted and, within rounding, on any number
    of devices and hosts.
    """
    _check_request(task, out, resume, overwrite)
    _check_hosts_agree(description)
    if out is None:
        return _finish(task, _train(task, None, None), description)
    with closing(Run(Path(out), description.record(), resume, overwrite)) as run:
        on_first_host(run.check)  # refuse at once, before reading all the data
        data = fingerprint(description.data)
        found = on_first_host(lambda: run.open(data))
        if isinstance(found, Model):
            logger.info("%s is already finished.", out)
            return found
        model = _finish(task, _train(task, run, found), description)
        on_first_host(lambda: run.finish(model))
        return model


def _train(task: Task, run: Run | None, checkpoint: Checkpoint | None) -> Trainer:
    next_save = time.monotonic() + SECONDS_BETWEEN_SAVES  # a slow start is saved without delay
    with single_threaded_blas():
        trainer = Trainer(task, checkpoint)
    steps_between_votes = 1 if jax.process_count() == 1 else _STEPS_BETWEEN_VOTES
    with single_threaded_blas(), closing(trainer.progress), closing(trainer.advance()) as steps:
        with deferred_signals() as signals:
            stop = 0
            for step in steps:
                if step % steps_between_votes:
                    continue
                votes = gather_hosts((max(signals, default=0), time.monotonic() >= next_save))
                stop, due = map(max, zip(*votes, strict=True))
                if stop:
                    break
                if due:
                    began = time.monotonic()
                    _save(trainer, run)
                    pause = _TRAINING_PER_SAVING * (time.monotonic() - began)
                    next_save = time.monotonic() + max(SECONDS_BETWEEN_SAVES, pause)
            _save(trainer, run)
        stop = max(gather_hosts(max([stop, *signals])))
    if stop:
        if run is not None:
            logger.warning("Saved after step %d: continue with --resume.", trainer.step)
        raise stop_for(stop)
    trainer.progress.report()
    return trainer


def _save(trainer: Trainer, run: Run | None) -> None:
    log = trainer.progress.take_log()
    if run is not None:
        on_first_host(lambda: run.save(trainer.checkpoint(), log))


def _finish(task: Task, trainer: Trainer, description: Description) -> Model:
    """The model exactly as `load_model` would return it."""
    record, counts = description.record(), trainer.progress.counts
    return Model(
        kind=description.kind,
        settings=record["settings"],
        about=record["about"],
        arrays=unflatten(flatten(to_host(task.finish(trainer.variables())))),
        skipped_steps=counts["skipped_steps"],
        unconverged_solves=counts["unconverged_solves"],
    )


def _check_request(task: Task, out: str | Path | None, resume: bool, overwrite: bool) -> None:
    if resume and overwrite:
        raise InputError("choose one of --resume and --overwrite")
    if resume and out is None:
        raise InputError("resuming needs the folder of a run")
    for name, least in {"examples": 1, "batch_size": 1, "steps": 0, "seed": 0}.items():
        if getattr(task, name) < least:
            raise InputError(f"{name} must be at least {least}, not {getattr(task, name)}")


def _check_hosts_agree(description: Description) -> None:
    mine = {**description.record(), "number of examples": len(description.data)}
    first, *others = gather_hosts(mine)
    for host, other in enumerate(others, start=1):
        for difference in differences(first, other):
            raise InputError(f"host {host} was given another job than host 0: {difference}")
