"""Many optimiser steps, as one compiled program."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh

from usfgw_jax.runtime.devices import AXIS, COPIED, SPLIT, compiler_options, shard, whole_batch
from usfgw_jax.training.dispatches import Inputs
from usfgw_jax.training.model import Arrays
from usfgw_jax.training.optimizer import StorableOptimizer
from usfgw_jax.training.task import Batch, Outcome, Task


class Learner(NamedTuple):
    """What a step changes."""

    params: Arrays
    optimizer: Arrays
    rows: Arrays


class Constants(NamedTuple):
    """What a step only reads."""

    state: Arrays
    resident: Any
    seed_words: Any  # two random 32-bit words, drawn from the seed


def build_steps(task: Task, mesh: Mesh) -> Any:
    """The jitted `steps(learner, constants, inputs) -> (learner, metrics)`.

    It consumes `learner`. The number of steps is data, so a run does the same arithmetic wherever
    a signal or a refresh cuts a dispatch short.
    """

    def steps(learner: Learner, constants: Constants, inputs: Inputs) -> tuple[Learner, Arrays]:
        optimizer = StorableOptimizer(task.optimizer, learner.params)
        step = jax.jit(partial(_step, task, optimizer))  # two calls, but one trace

        def take(at: Any, learner: Learner) -> tuple[Learner, Arrays]:
            return step(learner, constants, jax.tree.map(lambda array: array[:, at], inputs))

        def advance(at: jax.Array, carry: tuple[Learner, Arrays]) -> tuple[Learner, Arrays]:
            learner, metrics = take(at, carry[0])
            return learner, jax.tree.map(lambda log, x: log.at[at].set(x), carry[1], metrics)

        room, count = inputs.tags.shape[1], inputs.tags[0, 0, 3]
        _, metrics = jax.eval_shape(take, 0, learner)
        log = jax.tree.map(lambda metric: jnp.zeros(room, metric.dtype), metrics)
        return jax.lax.fori_loop(0, count, advance, (learner, log))

    sharded = shard(steps, mesh, (COPIED, COPIED, SPLIT), COPIED)
    return jax.jit(sharded, donate_argnums=0, compiler_options=compiler_options(cpu_level=2))


def _step(
    task: Task,
    optimizer: StorableOptimizer,
    learner: Learner,
    constants: Constants,
    inputs: Inputs,
) -> tuple[Learner, Arrays]:
    batch = _batch(learner.rows, constants, inputs)
    count = jax.lax.psum(batch.real.sum(), AXIS)

    def total(values: jax.Array) -> jax.Array:
        return jnp.where(batch.real, values, 0).sum()

    def objective(params: Arrays) -> tuple[jax.Array, Outcome]:
        outcome = task.loss(params, constants.state, batch)
        return total(outcome.loss) / count, outcome

    gradient, outcome = jax.grad(objective, has_aux=True)(learner.params)
    totals = jax.tree.map(total, {**outcome.metrics, "loss": outcome.loss})
    gradient, totals = jax.lax.psum((gradient, totals), AXIS)
    metrics = {k: v if k == "unconverged" else v / count for k, v in totals.items()}

    loss = metrics["loss"]
    updates, moments = optimizer.update(gradient, learner.optimizer, learner.params, loss)
    # Not `optax.apply_if_finite`: it sees neither the loss nor an update that overflows.
    finite = jnp.isfinite(loss + _sum_of_squares(gradient) + _sum_of_squares(updates))
    params, moments = jax.tree.map(
        lambda new, old: jnp.where(finite, new, old).astype(old.dtype),
        (optax.apply_updates(learner.params, updates), moments),
        (learner.params, learner.optimizer),
    )
    rows = learner.rows
    if outcome.rows is not None:
        targets = jnp.where(batch.real & finite, batch.indices, task.examples)
        rows = _rewrite_rows(rows, *whole_batch((targets, outcome.rows)))
    return Learner(params, moments, rows), {**metrics, "skipped": ~finite}


def _batch(rows: Arrays, constants: Constants, inputs: Inputs) -> Batch:
    indices = inputs.tags[:, 1]
    # Threefry gives independent streams for keys that merely differ, so these need no hashing.
    words = constants.seed_words + inputs.tags[:, :2].astype(jnp.uint32)
    return Batch(
        data=inputs.data,
        resident=constants.resident,
        indices=indices,
        rows=jax.tree.map(lambda rows: rows[indices], rows),
        keys=jax.random.wrap_key_data(words, impl="threefry2x32"),
        real=inputs.tags[:, 2] == 1,
        step=inputs.tags[0, 0],
    )


def _sum_of_squares(tree: Arrays) -> jax.Array:
    """It overflows whenever the optimiser's moments would. One vector compiles faster than many."""
    return jnp.square(ravel_pytree(tree)[0]).sum()


def _rewrite_rows(rows: Arrays, targets: jax.Array, new_rows: Arrays) -> Arrays:
    """A target past the last row writes nothing."""
    return jax.tree.map(
        lambda old, new: old.at[targets].set(new.astype(old.dtype), mode="drop"), rows, new_rows
    )
