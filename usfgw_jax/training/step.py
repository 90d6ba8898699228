"""One optimiser step over a batch, as one compiled program."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh

from usfgw_jax.runtime.devices import AXIS, COPIED, SPLIT, compiler_options, shard, whole_batch
from usfgw_jax.training.batches import Share
from usfgw_jax.training.model import Arrays
from usfgw_jax.training.task import Batch, Outcome, Task


class Learner(NamedTuple):
    """What a step changes."""

    params: Arrays
    optimizer: Any
    rows: Arrays


class Inputs(NamedTuple):
    """What the host sends for a step."""

    data: Any
    # For each example: the step, its index, whether it is real, and two words of random key.
    # They travel as one array because each transfer has a fixed cost.
    tags: Any


def load_inputs(task: Task, share: Share, state: Arrays) -> Inputs:
    tags = [
        (share.step, index, real, *rng.integers(2**32, size=2))
        for index, real, rng in zip(share.indices, share.real, share.rngs, strict=True)
    ]
    return Inputs(task.load(share, state), np.array(tags, np.uint32))


def build_step(task: Task, mesh: Mesh) -> Any:
    """The jitted `step(learner, state, inputs) -> (learner, metrics)`. It consumes `learner`."""

    def step(learner: Learner, state: Arrays, inputs: Inputs) -> tuple[Learner, Arrays]:
        indices = inputs.tags[:, 1].astype(jnp.int32)
        batch = Batch(
            data=inputs.data,
            rows=jax.tree.map(lambda rows: rows[indices], learner.rows),
            keys=jax.random.wrap_key_data(inputs.tags[:, 3:], impl="threefry2x32"),
            real=inputs.tags[:, 2] == 1,
            step=inputs.tags[0, 0].astype(jnp.int32),
        )
        count = jax.lax.psum(batch.real.sum(), AXIS)

        def total(values: jax.Array) -> jax.Array:
            return jnp.where(batch.real, values, 0).sum()

        def objective(params: Arrays) -> tuple[jax.Array, Outcome]:
            outcome = task.loss(params, state, batch)
            return total(outcome.loss) / count, outcome

        gradient, outcome = jax.grad(objective, has_aux=True)(learner.params)
        totals = jax.tree.map(total, {**outcome.metrics, "loss": outcome.loss})
        gradient, totals = jax.lax.psum((gradient, totals), AXIS)
        metrics = {k: v if k == "unconverged" else v / count for k, v in totals.items()}

        updates, optimizer = task.optimizer.update(gradient, learner.optimizer, learner.params)
        params = optax.apply_updates(learner.params, updates)
        finite = jnp.isfinite(
            metrics["loss"] + _sum_of_squares(gradient) + _sum_of_squares(updates)
        )
        params, optimizer = optax.tree.where(
            finite, (params, optimizer), (learner.params, learner.optimizer)
        )
        rows = learner.rows
        if outcome.rows is not None:
            targets = jnp.where(batch.real & finite, indices, task.examples)
            rows = _rewrite_rows(rows, *whole_batch((targets, outcome.rows)))
        return Learner(params, optimizer, rows), {**metrics, "skipped": ~finite}

    sharded = shard(step, mesh, (COPIED, COPIED, SPLIT), COPIED)
    return jax.jit(sharded, donate_argnums=0, compiler_options=compiler_options())


def _sum_of_squares(tree: Arrays) -> jax.Array:
    """It overflows whenever the optimiser's moments would. One vector compiles faster than many."""
    return jnp.square(ravel_pytree(tree)[0]).sum()


def _rewrite_rows(rows: Arrays, targets: jax.Array, new_rows: Arrays) -> Arrays:
    """A target past the last row writes nothing."""
    return jax.tree.map(
        lambda old, new: old.at[targets].set(new.astype(old.dtype), mode="drop"), rows, new_rows
    )
