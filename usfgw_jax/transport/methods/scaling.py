"""Scale a positive matrix to its marginals: the convex subproblem of every iteration.

The columns' scaling has a closed form, which leaves one unknown for each row: the shift that is
taken off its logarithm. Matrices are actions by frames.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from usfgw_jax.transport.numerics import matmul, repeat, varying_like

# The matrix is exponentiated once a search, so a longer way would meet entries that underflowed.
_MAX_SHIFT = 30.0


class Search(NamedTuple):
    shift: Array
    error: Array
    """The rows' L1 error, as the last move judged it."""
    steps: Array


def column_sums(matrix: Array, shift: Array) -> Array:
    return matmul(jnp.exp(-shift), matrix)


def row_masses(matrix: Array, shift: Array, column_scale: Array) -> Array:
    return jnp.exp(-shift) * matmul(matrix, column_scale)


def find_shift(
    move: Callable[[Array], tuple[Array, Array]],
    matrix: Array,
    tolerance: Array,
    limit: Array | int,
) -> Search:
    """Repeat `move`, which gives a change of the shift and the error that called for it."""

    def unfinished(search: Search) -> Array:
        in_range = jnp.abs(search.shift).max() < _MAX_SHIFT
        return (search.error > tolerance) & (search.steps < limit) & in_range

    def step(search: Search) -> Search:
        change, error = move(search.shift)
        return Search(search.shift + change, error, search.steps + 1)

    start = Search(
        jnp.zeros(len(matrix), matrix.dtype), jnp.array(jnp.inf, matrix.dtype), jnp.int32(0)
    )
    return repeat(unfinished, step, varying_like((matrix, tolerance, limit), start))
