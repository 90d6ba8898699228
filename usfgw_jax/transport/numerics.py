"""Small numerical tools that the solvers share."""

from collections.abc import Callable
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


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def repeat(
    unfinished: Callable[[State], Array], step: Callable[[State], State], state: State
) -> State:
    """A `while_loop` that an accelerator tests every few steps, as each test waits for the host."""

    def choose(condition: Array, new: State, old: State) -> State:
        return jax.tree.map(lambda a, b: jnp.where(condition, a, b), new, old)

    def step_if_unfinished(_: Array, state: State) -> State:
        return choose(unfinished(state), step(state), state)

    def several_steps(state: State) -> State:
        return lax.fori_loop(0, 3, step_if_unfinished, state)

    return lax.while_loop(unfinished, several_steps if on_accelerator() else step, state)
