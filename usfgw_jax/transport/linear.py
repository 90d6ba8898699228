"""A matrix-free linear solver. Those of `jax.scipy` cannot be traced under `shard_map`."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from usfgw_jax.transport.numerics import TINY, matmul, repeat, varying_like

_MEMORY = 16
_MAX_STEPS = 300
_USABLE_RESIDUAL = 1e-2
"""Rounding in the operator can hold the residual above the tolerance, which is no failure."""


class _State(NamedTuple):
    solution: Array
    residual: Array
    candidate: Array
    """The next direction to try."""
    directions: Array
    images: Array
    """The operator's products with the directions, kept orthonormal."""
    steps: Array


def solve_linear(operator: Callable[[Array], Array], target: Array, tolerance: Array) -> Array:
    """`x` with `operator(x) = target`, by truncated GMRES; NaN if none is found.

    It searches along the residual, as conjugate residuals do. After a step that gained little,
    the residual is nothing new and would stall the search, so it takes the last image instead.
    """
    size = jnp.abs(target).max() + TINY
    unit = (target / size).ravel()
    goal = tolerance * jnp.linalg.norm(unit)

    def unfinished(state: _State) -> Array:
        return (jnp.linalg.norm(state.residual) > goal) & (state.steps < _MAX_STEPS)

    def step(state: _State) -> _State:
        image = operator(state.candidate.reshape(target.shape)).ravel()
        overlaps = matmul(state.images, image)
        image -= matmul(overlaps, state.images)
        length = jnp.linalg.norm(image) + TINY
        image /= length
        direction = (state.candidate - matmul(overlaps, state.directions)) / length
        amount, slot = jnp.sum(state.residual * image), state.steps % _MEMORY
        residual = state.residual - amount * image
        gained = amount**2 > 0.2 * jnp.sum(state.residual**2)
        return _State(
            state.solution + amount * direction,
            residual,
            jnp.where(gained, residual, image),
            state.directions.at[slot].set(direction),
            state.images.at[slot].set(image),
            state.steps + 1,
        )

    empty = jnp.zeros((_MEMORY, unit.size), unit.dtype)
    start = _State(jnp.zeros_like(unit), unit, unit, empty, empty, jnp.int32(0))
    state = repeat(unfinished, step, varying_like(target, start))
    found = jnp.linalg.norm(state.residual) <= _USABLE_RESIDUAL * jnp.linalg.norm(unit)
    return jnp.where(found, size * state.solution.reshape(target.shape), jnp.nan)
