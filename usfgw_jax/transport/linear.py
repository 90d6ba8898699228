"""A matrix-free linear solver. Those of `jax.scipy` cannot be traced under `shard_map`."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from usfgw_jax.transport.numerics import TINY, matmul, repeat, varying_like

_MEMORY = 16
_MAX_STEPS = 300


class _State(NamedTuple):
    solution: Array
    residual: Array
    directions: Array
    images: Array
    """The operator's products with the directions, kept orthonormal."""
    steps: Array


def solve_linear(operator: Callable[[Array], Array], target: Array, tolerance: Array) -> Array:
    """`x` with `operator(x) = target`, by truncated conjugate residuals; NaN if none is found."""
    size = jnp.abs(target).max() + TINY
    unit = (target / size).ravel()
    goal = tolerance * jnp.linalg.norm(unit)

    def unfinished(state: _State) -> Array:
        return (jnp.linalg.norm(state.residual) > goal) & (state.steps < _MAX_STEPS)

    def step(state: _State) -> _State:
        image = operator(state.residual.reshape(target.shape)).ravel()
        overlaps = matmul(state.images, image)
        image -= matmul(overlaps, state.images)
        length = jnp.linalg.norm(image)
        image /= length
        direction = (state.residual - matmul(overlaps, state.directions)) / length
        amount, slot = jnp.sum(state.residual * image), state.steps % _MEMORY
        return _State(
            state.solution + amount * direction,
            state.residual - amount * image,
            state.directions.at[slot].set(direction),
            state.images.at[slot].set(image),
            state.steps + 1,
        )

    empty = jnp.zeros((_MEMORY, unit.size), unit.dtype)
    start = _State(jnp.zeros_like(unit), unit, empty, empty, jnp.int32(0))
    state = repeat(unfinished, step, varying_like(target, start))
    found = jnp.linalg.norm(state.residual) <= goal
    return jnp.where(found, size * state.solution.reshape(target.shape), jnp.nan)
