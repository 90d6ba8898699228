"""A task's variables on the devices, and the steps that change them."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import jax

from usfgw_jax.errors import InputError
from usfgw_jax.runtime.devices import Placement, to_host
from usfgw_jax.runtime.prefetch import prefetch
from usfgw_jax.training.batches import Schedule, Share
from usfgw_jax.training.model import Arrays
from usfgw_jax.training.progress import Progress
from usfgw_jax.training.run.checkpoints import Checkpoint
from usfgw_jax.training.step import Inputs, Learner, build_step, load_inputs
from usfgw_jax.training.task import Task, Variables


class Trainer:
    def __init__(self, task: Task, checkpoint: Checkpoint | None) -> None:
        self._task = task
        self._schedule = Schedule(task.examples, task.batch_size, task.seed)
        self._placement = Placement(self._schedule.largest_batch, jax.devices())
        if checkpoint is None:
            params, self._state, rows = to_host(task.start())
            optimizer = jax.jit(task.optimizer.init)(params)
        else:
            params, self._state, rows = (checkpoint.arrays[name] for name in Variables._fields)
            template = jax.eval_shape(task.optimizer.init, params)
            optimizer = _restore_optimizer(template, checkpoint.arrays["optimizer"])
        self._learner: Learner = self._placement.copy(Learner(params, optimizer, rows))
        self.step = checkpoint.step if checkpoint else 0
        self.progress = Progress(self.step, task.steps, checkpoint.counts if checkpoint else {})

    def advance(self) -> Generator[int, None, None]:
        """Take the remaining steps, and yield the count after each. Steps run ahead of it."""
        task = self._task
        take_step = build_step(task, self._placement.mesh)
        # A refresh changes what `load` sees, so loading must not run ahead past one.
        for end in sorted({*task.refresh_steps, task.steps}):
            if not self.step < end <= task.steps:
                continue
            state = self._placement.copy(self._state)
            steps = range(self.step, end)
            self._compile_ahead(take_step, state, steps)
            with closing(prefetch(self._load, self._shares(steps))) as batches:
                for inputs in batches:
                    self._learner, metrics = take_step(self._learner, state, inputs)
                    self.step += 1
                    self.progress.add(self.step, metrics)
                    if self.step in task.refresh_steps:
                        self._refresh()
                    yield self.step

    def variables(self) -> Variables:
        return Variables(to_host(self._learner.params), self._state, to_host(self._learner.rows))

    def checkpoint(self) -> Checkpoint:
        arrays = self.variables()._asdict()
        arrays["optimizer"] = _name_leaves(to_host(self._learner.optimizer))
        return Checkpoint(self.step, arrays, dict(self.progress.counts))

    def _compile_ahead(self, take_step: Any, state: Arrays, steps: range) -> None:
        """Much of a compilation uses one core, so several at once take little longer than one."""
        epoch = self._schedule.batches(steps[: self._schedule.steps_per_epoch])
        step_by_shape = {self._task.shape(whole): step for step, whole in epoch}
        if len(step_by_shape) == 1:
            return
        with ThreadPoolExecutor() as pool:
            for step in step_by_shape.values():
                [inputs] = map(self._load, self._shares(range(step, step + 1)))
                pool.submit(take_step.lower(self._learner, state, inputs).compile)

    def _shares(self, steps: range) -> Iterator[Share]:
        return self._schedule.shares(steps, self._placement.slots, self._placement.local_slots)

    def _load(self, share: Share) -> Inputs:
        return self._placement.split(load_inputs(self._task, share, self._state))

    def _refresh(self) -> None:
        state, values = self._task.refresh(self.step, self.variables())
        self._state = to_host(state)
        self.progress.note(self.step, values)


def _name_leaves(tree: Any) -> Arrays:
    """Optax keeps its state in tuples; a checkpoint holds it by names such as "0-mu-bias"."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="-"): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _restore_optimizer(template: Any, saved: Arrays) -> Any:
    names = _name_leaves(template)
    if names.keys() != saved.keys():
        raise InputError("cannot resume: the checkpoint was made with another optimiser")
    return jax.tree.unflatten(jax.tree.structure(template), [saved[name] for name in names])
