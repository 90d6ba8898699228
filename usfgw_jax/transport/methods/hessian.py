"""Newton's system for the actions' potential: factorised if it is small, else matrix-free."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_factor, cho_solve

from usfgw_jax.transport.numerics import TINY, gram, matmul, repeat, varying_like

_FACTORISED_ACTIONS = 40
_FACTORISED_ACTIONS_IF_TALL = 128
_CONJUGATE_STEPS = 100


class _Conjugate(NamedTuple):
    solution: Array
    residual: Array
    direction: Array
    alignment: Array
    steps: Array


class Hessian(NamedTuple):
    """Of the subproblem's dual: the Laplacian of how much two actions compete for the same frames.

    That is `(1 - slack) R R' + slack mass mass'`, with `R = diag(rows) matrix diag(columns)`.
    """

    matrix: Array
    rows: Array
    columns: Array
    mass: Array
    slack: Array

    def dense(self, diagonal: Array) -> Array:
        """Plus a diagonal. Summing its own from the other entries keeps it definite in float32."""
        links = (1 - self.slack) * gram(self.matrix, self.columns) * self.rows[:, None] * self.rows
        links += self.slack * self.mass[:, None] * self.mass
        eye = jnp.eye(len(links), dtype=bool)
        links = jnp.where(eye, 0, links)
        degree = links.sum(1) * (1 + 16 * jnp.finfo(links.dtype).eps)
        return jnp.where(eye, degree + diagonal + TINY, -links)

    def solve(self, diagonal: Array, target: Array, tolerance: Array) -> tuple[Array, Array | int]:
        """`x` with `(self + diagonal) x = target`, and the L1 size of the residual that is left."""
        actions, frames = self.matrix.shape
        if actions <= (
            _FACTORISED_ACTIONS_IF_TALL if frames > 2 * actions else _FACTORISED_ACTIONS
        ):
            return solve_definite(self.dense(diagonal), target), 0
        goal = jnp.maximum(0.3 * jnp.abs(target).sum(), 0.5 * tolerance)
        return self._conjugate_gradients(diagonal, target, goal)

    def _conjugate_gradients(
        self, diagonal: Array, target: Array, goal: Array
    ) -> tuple[Array, Array]:
        matrix, rows, columns, mass, slack = self
        own = mass * (1 + 16 * jnp.finfo(mass.dtype).eps) + diagonal + TINY
        weights = (1 - slack) * columns**2

        def product(x: Array) -> Array:
            shared = rows * matmul(matrix, weights * matmul(rows * x, matrix))
            return own * x - shared - slack * mass * jnp.sum(mass * x)

        overlap = rows**2 * jnp.sum(matrix**2 * weights, 1) + slack * mass**2
        inverse = 1 / jnp.maximum(own - overlap, own - mass)

        def step(state: _Conjugate) -> _Conjugate:
            image = product(state.direction)
            curvature = jnp.sum(state.direction * image)
            length = jnp.where(curvature > 0, state.alignment / curvature, 0)
            residual = state.residual - length * image
            alignment = jnp.sum(inverse * residual**2)
            direction = inverse * residual + alignment / (state.alignment + TINY) * state.direction
            solution = state.solution + length * state.direction
            return _Conjugate(solution, residual, direction, alignment, state.steps + 1)

        def unfinished(state: _Conjugate) -> Array:
            return (jnp.abs(state.residual).sum() > goal) & (state.steps < _CONJUGATE_STEPS)

        first = inverse * target
        start = _Conjugate(0 * target, target, first, jnp.sum(first * target), jnp.int32(0))
        state = repeat(unfinished, step, varying_like((self, goal), start))
        return state.solution, jnp.abs(state.residual).sum()


def solve_definite(matrix: Array, vector: Array) -> Array:
    return cho_solve(cho_factor(matrix, lower=True), vector)
