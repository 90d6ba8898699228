"""Entropic transport between many small sets at once, as retrieval needs it."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from usfgw_jax.errors import InputError
from usfgw_jax.transport import checks
from usfgw_jax.transport.arrays import as_array, check_prior_values
from usfgw_jax.transport.methods.scaling import Search, column_sums, find_shift, row_masses
from usfgw_jax.transport.numerics import TINY, column_totals, map_batch, repeat, varying_like

# A CPU solves as many problems at a time as stay in its cache.
_CPU_BATCH_ENTRIES = 2**15
_MAX_MOVE = 10.0


class Transport(NamedTuple):
    plan: Array
    """[..., I, J], of mass 1. It is a constant under `grad`."""
    cost: Array
    """`<plan, cost>`, differentiable in the cost with the plan held fixed."""
    converged: Array


def entropic_transport(
    cost: ArrayLike,
    row_weights: ArrayLike | None = None,
    column_weights: ArrayLike | None = None,
    *,
    epsilon: ArrayLike = 0.1,
    tol: ArrayLike = 1e-3,
    max_iterations: int = 1000,
) -> Transport:
    """Minimise `<cost, T> + epsilon KL(T | a b')` with exact marginals, by Sinkhorn's scaling.

    This is `solve` at `beta = 0` and `tau = inf`, batched over the leading axes and much faster
    for a moderate `epsilon`. For a very small one, or for gradients of the plan, use `solve`.

    Args:
        cost: [..., I, J].
        row_weights: `a`, of any positive scale, broadcast to [..., I]. A zero marks padding.
        column_weights: `b`, likewise, broadcast to [..., J].
        epsilon: The weight of the entropy.
        tol: The L1 error allowed in the row marginal. The column marginal is exact.
        max_iterations: The most sweeps for one problem.
    """
    costs = as_array("cost", cost)
    if costs.ndim < 2 or 0 in costs.shape[-2:]:
        raise InputError(f"cost must hold non-empty matrices, but has shape {costs.shape}.")
    *batch, rows, columns = costs.shape
    checks.check_number("epsilon", epsilon, checks.POSITIVE)
    checks.check_number("tol", tol, checks.WEIGHT)
    checks.check_number("max_iterations", max_iterations, checks.COUNT)
    return _transport_all(
        costs,
        _check_weights("row_weights", row_weights, (*batch, rows)),
        _check_weights("column_weights", column_weights, (*batch, columns)),
        epsilon,
        tol,
        max_iterations,
    )


def _check_weights(name: str, weights: ArrayLike | None, shape: tuple[int, ...]) -> Array:
    array = as_array(name, np.ones(shape[-1]) if weights is None else weights)
    fits = all(
        have in (1, need) for have, need in zip(array.shape[::-1], shape[::-1], strict=False)
    )
    if not fits or array.ndim > len(shape):
        raise InputError(f"{name} must broadcast to {shape}, but has shape {array.shape}.")
    check_prior_values(name, array)
    return array


@jax.jit
def _transport_all(
    cost: Array, rows: Array, columns: Array, epsilon: Array, tol: Array, limit: Array
) -> Transport:
    *batch, height, width = cost.shape
    cost = cost.astype(jnp.promote_types(cost.dtype, jnp.float32))
    epsilon, tol = lax.stop_gradient(epsilon.astype(cost.dtype)), tol.astype(cost.dtype)

    def flat(array: Array, *shape: int) -> Array:
        full = jnp.broadcast_to(array.astype(cost.dtype), (*batch, *shape))
        return full.reshape(math.prod(batch), *shape)

    def transport(problem: tuple[Array, Array, Array]) -> Transport:
        return _transport_one(*problem, epsilon, tol, limit)

    problems = flat(cost, height, width), flat(rows, height), flat(columns, width)
    # A batch size that divides the count leaves no remainder to compile a second time.
    room = min(128, max(1, _CPU_BATCH_ENTRIES // (height * width)))
    count = math.prod(batch)
    if count <= room:
        results = jax.vmap(transport)(problems)
    else:
        size = max(size for size in range(1, room + 1) if count % size == 0)
        results = map_batch(transport, problems, cpu_batch=size if 4 * size > room else room)
    return jax.tree.map(lambda leaf: leaf.reshape((*batch, *leaf.shape[1:])), results)


def _transport_one(
    cost: Array, rows: Array, columns: Array, epsilon: Array, tol: Array, limit: Array
) -> Transport:
    rows, columns = lax.stop_gradient((rows / rows.sum(), columns / columns.sum()))
    cost = jnp.where((rows[:, None] > 0) & (columns > 0), cost, 0)

    def shifted(shift: Array) -> Array:
        logits = lax.stop_gradient(cost) / -epsilon + (jnp.log(rows) - shift)[:, None]
        return jnp.exp(logits - logits.max(0))

    def search_further(total: Search) -> Search:
        matrix = shifted(total.shift)

        def sinkhorn_move(shift: Array) -> tuple[Array, Array]:
            mass = row_masses(matrix, shift, columns / column_sums(matrix, shift))
            change = jnp.log((mass + TINY) / (rows + TINY))
            return jnp.clip(change, -_MAX_MOVE, _MAX_MOVE), jnp.abs(mass - rows).sum()

        search = find_shift(sinkhorn_move, matrix, tol, limit - total.steps)
        return Search(total.shift + search.shift, search.error, total.steps + search.steps)

    start = Search(jnp.zeros_like(rows), jnp.full_like(tol, jnp.inf), jnp.int32(0))
    total = repeat(
        lambda total: (total.error > tol) & (total.steps < limit),
        search_further,
        varying_like((cost, epsilon, tol, limit), start),
    )
    matrix = shifted(total.shift)
    plan = matrix * (columns / column_totals(matrix))
    return Transport(plan, jnp.sum(plan * cost), total.error <= tol)
