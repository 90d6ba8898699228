"""Small numerical tools that the solvers share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

# Negligible as a mass or a weight, yet safe to divide by in float32.
TINY = 1e-30
_CACHED_ENTRIES = 2**16


def matmul(left: Array, right: Array) -> Array:
    """A full-precision product: the default is TF32 on a GPU and bfloat16 on a TPU."""
    return jnp.matmul(left, right, precision=lax.Precision.HIGHEST)


def gram(matrix: Array, column_weights: Array) -> Array:
    """`R @ R.T` for `R = matrix * column_weights`, in blocks that stay in a processor's cache."""

    def of_columns(start: Array | int, size: int) -> Array:
        block = lax.dynamic_slice_in_dim(matrix, start, size, 1)
        block *= lax.dynamic_slice_in_dim(column_weights, start, size)
        return matmul(block, block.T)

    rows, columns = matrix.shape
    size = max(_CACHED_ENTRIES // rows, 8 * rows)
    blocks = columns // size
    if blocks < 8:
        return of_columns(0, columns)

    def in_blocks() -> Array:
        rest = of_columns(blocks * size, columns - blocks * size)
        return lax.fori_loop(0, blocks, lambda i, total: total + of_columns(i * size, size), rest)

    return lax.platform_dependent(cpu=in_blocks, default=partial(of_columns, 0, columns))


def column_totals(matrix: Array) -> Array:
    """`matrix.sum(0)` as a product, which XLA runs several times faster on a CPU."""
    return matmul(jnp.ones(len(matrix), matrix.dtype), matrix)


def column_peaks(matrix: Array) -> Array:
    """`matrix.max(0)`, without a gradient. A CPU folds long rows faster than it reduces them."""
    matrix = lax.stop_gradient(matrix)
    while matrix.ndim > 1 and len(matrix) > 4 and matrix.shape[1] > 4096:
        half = (len(matrix) + 1) // 2
        matrix = jnp.maximum(matrix[:half], matrix[-half:])
    return matrix.max(0)


def shifted_logits(scores: Array, log_weights: Array, temperature: Array) -> tuple[Array, Array]:
    """`(scores - peaks) / temperature` and the peaks, so that no column's weighted `exp` overflows.

    The peaks come off before the division, as large logits would be too coarse in float32.
    """
    peaks = column_peaks(scores + temperature * log_weights)
    return jnp.minimum((scores - peaks) / temperature, 100), peaks


def scatter_signs(rows: Array, columns: Array) -> Array:
    """A fixed matrix of unrelated numbers from -1 to 1. Zeros in the two vectors do not count."""
    row, column = (jnp.cumsum(side > 0).astype(jnp.uint32) for side in (rows, columns))
    bits = row[:, None] * jnp.uint32(0x9E3779B1) + column
    for _ in range(2):
        bits = (bits ^ bits >> 15) * jnp.uint32(0x2C1B3C6D)
    return (bits >> 8).astype(columns.dtype) * 2.0**-23 - 1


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


def varying_like[State](inputs: Any, state: State) -> State:
    """Make a loop's first state fit to lie across devices as its inputs do."""
    # A literal belongs to no mesh, so `vmap` could not spread it over an explicit axis.
    state = jax.tree.map(lambda leaf: leaf if jnp.ndim(leaf) else leaf[None][0], state)

    def axes(leaf: Any) -> frozenset:
        return jax.typeof(leaf).manual_axis_type.varying

    needed = frozenset().union(*map(axes, jax.tree.leaves(inputs)))
    if not needed:
        return state
    return jax.tree.map(
        lambda leaf: lax.pcast(leaf, tuple(needed - axes(leaf)), to="varying"), state
    )


def repeat[State](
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
