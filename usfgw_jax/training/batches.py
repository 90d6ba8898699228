"""Which examples each step sees. It follows from the seed and the step alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_SHUFFLE, _EXAMPLE = 0, 1  # independent streams of one seed


@dataclass(frozen=True)
class Share:
    """This host's part of one step's batch."""

    step: int
    indices: np.ndarray
    real: np.ndarray  # false where an index only fills the batch up
    whole: np.ndarray  # the indices of all hosts, from which all must choose the same shapes
    seed: int

    @cached_property
    def rngs(self) -> list[np.random.Generator]:
        """One for each index, fixed by seed, step and example. `Batch.keys` cost much less."""
        return [np.random.default_rng([self.seed, _EXAMPLE, self.step, i]) for i in self.indices]


@dataclass(frozen=True)
class Schedule:
    """Each epoch is a shuffle, cut into batches whose sizes differ by one at most."""

    examples: int
    batch_size: int
    seed: int

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.examples / self.batch_size)

    @property
    def largest_batch(self) -> int:
        return math.ceil(self.examples / self.steps_per_epoch)

    def batches(self, steps: range) -> Iterator[tuple[int, np.ndarray]]:
        """Each step, with the indices of its examples."""
        batches: list[np.ndarray] = []
        for step in steps:
            epoch, position = divmod(step, self.steps_per_epoch)
            if position == 0 or not batches:
                order = np.random.default_rng([self.seed, _SHUFFLE, epoch])
                batches = np.array_split(order.permutation(self.examples), self.steps_per_epoch)
            yield step, batches[position]

    def shares(self, steps: range, slots: int, local: slice) -> Iterator[Share]:
        """For each step, the `local` part of its batch when filled up to `slots` examples."""
        mine = np.arange(slots)[local]
        for step, whole in self.batches(steps):
            yield Share(step, whole[mine % len(whole)], mine < len(whole), whole, self.seed)
