"""A task's variables on the devices, and the steps that change them."""

import os
from collections.abc import Generator, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from usfgw_jax.runtime.devices import Placement, jit_on_host, to_host
from usfgw_jax.runtime.prefetch import ahead
from usfgw_jax.training.batches import Schedule
from usfgw_jax.training.dispatches import Dispatch, gather_dispatches
from usfgw_jax.training.optimizer import StorableOptimizer
from usfgw_jax.training.progress import Progress
from usfgw_jax.training.run.checkpoints import Checkpoint
from usfgw_jax.training.step import Constants, Learner, build_steps
from usfgw_jax.training.task import Task, Variables


class Program(NamedTuple):
    """What needs no variables. Trainers that share it compile each shape once between them."""

    schedule: Schedule
    placement: Placement
    take_steps: Any

    @classmethod
    def of(cls, task: Task) -> "Program":
        schedule = Schedule(task.examples, task.batch_size, task.seed)
        placement = Placement(schedule.largest_batch, jax.devices())
        return cls(schedule, placement, build_steps(task, placement.mesh))


class Trainer:
    def __init__(
        self, task: Task, origin: Variables | Checkpoint, program: Program | None = None
    ) -> None:
        self._task = task
        self._schedule, self._placement, self._take_steps = program or Program.of(task)
        if isinstance(origin, Checkpoint):
            params, self._state, rows = (origin.arrays[name] for name in Variables._fields)
            optimizer, moments = (
                StorableOptimizer(task.optimizer, params),
                origin.arrays["optimizer"],
            )
            optimizer.require_own(moments)
            self.step, counts = origin.step, origin.counts
        else:
            params, self._state, rows = to_host(origin)
            optimizer = StorableOptimizer(task.optimizer, params)
            moments = jit_on_host(optimizer.init)(params)
            self.step, counts = 0, {}
        self._learner: Learner = self._placement.copy(to_host(Learner(params, moments, rows)))
        self._shapes = self._shapes_of_first_epoch()
        self._counts = counts

    @cached_property
    def progress(self) -> Progress:
        """Made when first used, so that a trainer that only compiles shows no bar."""
        return Progress(self.step, self._task.steps, self._counts)

    def compile(self, constants: Constants | None = None) -> None:
        """Much of a compilation uses one core, so several at once take little longer than one."""
        constants = constants or self._constants()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for step in self._shapes.values():
                [(_, inputs)] = self._dispatches(range(step, step + 1))
                pool.submit(self._take_steps.lower(self._learner, constants, inputs).compile)

    def advance(self) -> Generator[int, None, None]:
        """Take the remaining steps, and yield the count after each dispatch, which runs on."""
        task, place = self._task, self._placement.copy
        if self.step >= task.steps:
            return
        constants = self._constants()
        if len(self._shapes) > 1:
            self.compile(constants)
        # A refresh changes what `load` sees, so loading must not run ahead past one.
        for end in sorted({*task.refresh_steps, task.steps}):
            if not self.step < end <= task.steps:
                continue
            with closing(ahead(self._dispatches(range(self.step, end)))) as dispatches:
                for steps, inputs in dispatches:
                    self._learner, log = self._take_steps(self._learner, constants, inputs)
                    self.step = steps.stop
                    self.progress.add(range(steps.start + 1, steps.stop + 1), log)
                    if self.step in task.refresh_steps:
                        self._refresh()
                        constants = constants._replace(state=place(self._state))
                    yield self.step

    def variables(self) -> Variables:
        return Variables(to_host(self._learner.params), self._state, to_host(self._learner.rows))

    def checkpoint(self) -> Checkpoint:
        arrays = self.variables()._asdict() | {"optimizer": to_host(self._learner.optimizer)}
        return Checkpoint(self.step, arrays, dict(self.progress.counts))

    def _constants(self) -> Constants:
        seed_words = np.random.SeedSequence(self._task.seed).generate_state(2)
        resident = self._task.resident(self._state)
        return self._placement.copy(Constants(self._state, resident, seed_words))

    def _shapes_of_first_epoch(self) -> dict[Hashable, int]:
        """Each shape, with a step that has it."""
        steps = range(min(self._schedule.steps_per_epoch, self._task.steps))
        return {self._task.shape(whole): step for step, whole in self._schedule.batches(steps)}

    def _dispatches(self, steps: range) -> Iterator[Dispatch]:
        placement = self._placement
        shares = self._schedule.shares(steps, placement.slots, placement.local_slots)
        for dispatch in gather_dispatches(self._task, shares, self._state, len(self._shapes) > 1):
            yield dispatch._replace(inputs=placement.split(dispatch.inputs))

    def _refresh(self) -> None:
        state, values = self._task.refresh(self.step, self.variables())
        self._state = to_host(state)
        self.progress.note(self.step, values)
