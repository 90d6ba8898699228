"""Small numerical tools that the solvers share."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

State = TypeVar("State")

# Negligible as a mass or a weight, yet safe to divide by in float32.
TINY = 1e-30


def matmul(left: Array, right: Array) -> Array:
    """A full-precision product: the default is TF32 on a GPU and bfloat16 on a TPU."""
    return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)


def column_totals(matrix: Array) -> Array:
    """`matrix.sum(0)` as a product, which XLA runs several times faster on a CPU."""
    return matmul(jnp.ones(len(matrix), matrix.dtype), matrix)


def column_peaks(matrix: Array) -> Array:
    """`matrix.max(0)`, without a gradient. A CPU folds long rows faster than it reduces them."""
    matrix = lax.stop_gradient(matrix)
    while len(matrix) > 1 and matrix.shape[1] > 4096:
        half = (len(matrix) + 1) // 2
        matrix = jnp.maximum(matrix[:half], matrix[-half:])
    return matrix.max(0)


def masked_log(mass: Array) -> Array:
    """The logarithm, with a gradient of zero where it is minus infinity."""
    return jnp.where(mass > 0, jnp.log(jnp.where(mass > 0, mass, 1)), -jnp.inf)


def log_sum_exp(logits: Array) -> Array:
    """Over the first axis. Lighter to compile than the general one, as some entry is finite."""
    peak = column_peaks(logits)
    return peak + jnp.log(column_totals(jnp.exp(logits - peak)))


def divergence(mass: Array, other: Array, log_ratio: Array) -> Array:
    """KL(mass | other) entry by entry, from log(mass / other), precise where the two are close."""
    close = jnp.abs(log_ratio) < 1
    excess = jnp.where(close, mass * jnp.expm1(-jnp.where(close, log_ratio, 0)), other - mass)
    return mass * log_ratio + excess


def varying_like(inputs: Any, state: State) -> State:
    """Under `shard_map`, mark a loop's first state as varying across devices as its inputs do."""

    def axes(leaf: Any) -> frozenset:
        return jax.typeof(leaf).manual_axis_type.varying

    needed = frozenset().union(*map(axes, jax.tree.leaves(inputs)))
    if not needed:
        return state
    return jax.tree.map(
        lambda leaf: lax.pcast(leaf, tuple(needed - axes(leaf)), to="varying"), state
    )


def repeat(
    unfinished: Callable[[State], Array], step: Callable[[State], State], state: State
) -> State:
    """A `while_loop` that an accelerator tests every few steps, as each test waits for the host."""
    # The choice is a number and not a branch, so that the step is traced once. On a CPU the
    # compiler then removes the inner loop and the selection.
    steps = lax.platform_dependent(cpu=lambda: 1, default=lambda: 3)

    def step_if_unfinished(_: Array, state: State) -> State:
        wanted = unfinished(state) | (steps == 1)
        return jax.tree.map(partial(lax.select, wanted), step(state), state)

    return lax.while_loop(unfinished, partial(lax.fori_loop, 0, steps, step_if_unfinished), state)


def map_batch(function: Callable[[Any], Any], batch: Any, cpu_batch: int | None = None) -> Any:
    """`vmap(function)(batch)`, which a CPU computes one example (or `cpu_batch`) at a time.

    A vmapped loop runs as long as its slowest example, which only an accelerator can afford.
    """
    function = jax.jit(function)  # both branches then share one trace
    return lax.platform_dependent(
        batch, cpu=partial(lax.map, function, batch_size=cpu_batch), default=jax.vmap(function)
    )
