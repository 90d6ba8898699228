"""What a task gives the training loop, and what the loop gives it back."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from usfgw_jax.training.batches import Share
from usfgw_jax.training.model import Arrays


class Variables(NamedTuple):
    """All that a task learns or remembers. It is checkpointed together."""

    params: Arrays
    state: Arrays  # takes no gradient; only `Task.refresh` changes it
    rows: Arrays  # one row an example, which a step reads and may rewrite


class Batch(NamedTuple):
    """One device's examples. Filler repeats a real example and counts for nothing."""

    data: Any  # from `Task.load`
    resident: Any  # from `Task.resident`: the whole of it, on every device
    indices: jax.Array  # which examples these are
    rows: Arrays
    keys: jax.Array  # a random key for each example, fixed by seed, step and example
    real: jax.Array  # false for filler
    step: jax.Array


class Outcome(NamedTuple):
    """A value for each example of a `Batch`. The loop averages over the real ones."""

    loss: jax.Array
    metrics: dict[str, jax.Array]  # "unconverged" counts solves, and is summed instead
    rows: Arrays | None = None


class Task(ABC):
    """A model, its data and its loss. With several hosts, every method runs on each."""

    examples: int
    steps: int
    batch_size: int
    seed: int
    optimizer: optax.GradientTransformation
    refresh_steps: Collection[int] = ()
    steps_per_dispatch: int = 32  # at most; signals wait for them. Keep it when resuming

    def prepare(self, saved: Arrays | None) -> Iterator[Arrays]:
        """Work that comes before the first step: yield its whole state after each round.

        The loop may checkpoint any of these. A resumed run gives that one back as `saved`.
        """
        return iter(())

    def foresee(self, saved: Arrays | None) -> Arrays | None:
        """A stand-in for the last state of `prepare`, with the shapes that it is likely to have.

        A shallow copy of the task starts from it in another thread, to compile the steps meanwhile.
        """
        return None

    @abstractmethod
    def start(self, prepared: Arrays | None = None) -> Variables:
        """The values before the first step, given the last state of `prepare` if it had any."""

    def resident(self, state: Arrays) -> Any:
        """Arrays that go to the devices once and are not checkpointed, such as the features."""
        return None

    def load(self, share: Share, state: Arrays) -> Any:
        """Padded NumPy arrays, one row for each of `share.indices`. Each shape compiles once."""
        return None

    @abstractmethod
    def loss(self, params: Arrays, state: Arrays, batch: Batch) -> Outcome:
        """A pure function. `devices.whole_batch` reaches the examples of the other devices."""

    def shape(self, whole: np.ndarray) -> Hashable:
        """What sets the shapes of a batch. If told, the loop compiles all shapes side by side."""
        return None

    def refresh(self, step: int, variables: Variables) -> tuple[Arrays, dict[str, float]]:
        """A new state and values to log, made on the host after each of `refresh_steps`."""
        return variables.state, {}

    def finish(self, variables: Variables) -> Arrays:
        """What the finished model keeps."""
        return {"params": variables.params, "state": variables.state}

    def facts(self, variables: Variables) -> dict[str, Any]:
        """What training found out, as JSON, for the model's `about`. It follows `finish`."""
        return {}
