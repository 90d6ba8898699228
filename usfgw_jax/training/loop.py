"""The training loop of every task."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax

from usfgw_jax.errors import InputError
from usfgw_jax.runtime.devices import to_host
from usfgw_jax.runtime.hosts import gather_hosts, on_first_host
from usfgw_jax.runtime.interrupts import deferred_signals
from usfgw_jax.runtime.prefetch import single_threaded_blas
from usfgw_jax.training.model import Arrays, Description, Model, flatten, unflatten
from usfgw_jax.training.run.checkpoints import Checkpoint, Preparation
from usfgw_jax.training.run.fingerprint import differences, fingerprint
from usfgw_jax.training.run.folder import Run
from usfgw_jax.training.saving import Saver
from usfgw_jax.training.task import Task
from usfgw_jax.training.trainer import Program, Trainer

logger = logging.getLogger(__name__)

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
        return _finish(task, _train(task, None, None), description)[0]
    with closing(Run(Path(out), description, resume, overwrite)) as run:
        on_first_host(run.check)  # refuse at once, before reading all the data
        data = fingerprint(description.data)
        found = on_first_host(lambda: run.open(data))
        if isinstance(found, Model):
            logger.info("%s is already finished.", out)
            return found
        model, learnt = _finish(task, _train(task, run, found), description)
        on_first_host(lambda: run.finish(model, learnt))
        return model


def _train(task: Task, run: Run | None, found: Checkpoint | None) -> Trainer:
    """Without a run there is nothing to save, and signals take their usual course."""
    with ExitStack() as stack:
        stack.enter_context(single_threaded_blas())
        signals = stack.enter_context(deferred_signals()) if run else []
        saver = Saver(run, signals)
        is_training = found is not None and not isinstance(found, Preparation)
        trainer = Trainer(task, found) if found and is_training else _start(task, found, saver)

        def offer(last: bool = False) -> None:
            saver.offer(trainer.checkpoint, trainer.progress.take_log, last=last)

        offer()
        offered = trainer.step
        with closing(trainer.progress), closing(trainer.advance()) as steps:
            for step in steps:
                if jax.process_count() == 1 or step - offered >= _STEPS_BETWEEN_VOTES:
                    offer()
                    offered = step
            offer(last=True)
    trainer.progress.report()
    return trainer


def _start(task: Task, found: Checkpoint | None, saver: Saver) -> Trainer:
    done, prepared = (found.step, found.arrays) if found else (0, None)
    program = Program.of(task)
    with ThreadPoolExecutor(1) as pool:
        # Several hosts must reach each other from one thread, or the order would vary.
        if jax.process_count() == 1 and (likely := task.foresee(prepared)):
            pool.submit(_rehearse, copy(task), likely, program)
        for count, arrays in enumerate(task.prepare(prepared), start=done + 1):
            prepared = arrays
            saver.offer(partial(Preparation, count, arrays))
    return Trainer(task, task.start() if prepared is None else task.start(prepared), program)


def _rehearse(task: Task, prepared: Arrays, program: Program) -> None:
    """Nobody reads its errors, since the real start meets them again."""
    Trainer(task, task.start(prepared), program).compile()


def _finish(task: Task, trainer: Trainer, description: Description) -> tuple[Model, list[str]]:
    """The model exactly as `load_model` would return it, and the names of the learnt facts."""
    variables, counts = trainer.variables(), trainer.progress.counts
    arrays = unflatten(flatten(to_host(task.finish(variables))))
    facts = task.facts(variables)
    record = replace(description, about=description.about | facts).record()
    model = Model(
        kind=description.kind,
        settings=record["settings"],
        about=record["about"],
        arrays=arrays,
        skipped_steps=counts["skipped_steps"],
        unconverged_solves=counts["unconverged_solves"],
    )
    return model, list(facts)


def _check_request(task: Task, out: str | Path | None, resume: bool, overwrite: bool) -> None:
    if resume and overwrite:
        raise InputError("choose one of `resume=True` and `overwrite=True`")
    if resume and out is None:
        raise InputError("resuming needs the folder of a run")
    smallest = {"examples": 1, "batch_size": 1, "steps": 0, "seed": 0, "steps_per_dispatch": 1}
    for name, least in smallest.items():
        if getattr(task, name) < least:
            raise InputError(f"{name} must be at least {least}, not {getattr(task, name)}")


def _check_hosts_agree(description: Description) -> None:
    mine = {**description.record(), "number of examples": len(description.data)}
    first, *others = gather_hosts(mine)
    for host, other in enumerate(others, start=1):
        for difference in differences(first, other):
            raise InputError(f"host {host} was given another job than host 0: {difference}")
