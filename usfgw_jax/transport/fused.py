"""`fused_gromov_wasserstein`: the distance as Vayer et al. define it, with the square loss."""

import math
from typing import Any

import jax
import numpy as np
from jax.typing import ArrayLike

from usfgw_jax.errors import InputError
from usfgw_jax.transport import checks
from usfgw_jax.transport.arrays import (
    Arrays,
    check_kernel,
    check_matrix,
    check_order,
    check_prior,
    check_start,
)
from usfgw_jax.transport.checks import GradientMode, Method
from usfgw_jax.transport.operators import DenseKernel, Kernel, LowRankKernel, is_operator
from usfgw_jax.transport.program import pack_settings, run
from usfgw_jax.transport.solution import Solution


def fused_gromov_wasserstein(
    cost: ArrayLike | None,
    structure_x: ArrayLike | Kernel,
    structure_y: ArrayLike | Kernel,
    alpha: ArrayLike = 0.5,
    tau: ArrayLike | tuple[ArrayLike, ArrayLike] = math.inf,
    epsilon: ArrayLike = 0.0,
    x_prior: ArrayLike | None = None,
    y_prior: ArrayLike | None = None,
    *,
    tol: ArrayLike | None = None,
    max_iterations: int | None = None,
    init: Solution | ArrayLike | None = None,
    ordered: ArrayLike | None = None,
    method: Method = "badmm",
    grad: GradientMode = "envelope",
) -> Solution:
    """Find a stationary plan `T >= 0` of mass 1, from N points to M points, for

        (1 - alpha) <cost, T> + alpha sum_ijkl (structure_x[i, k] - structure_y[j, l])^2 T_ij T_kl
        + tau_x KL(T 1 | a) + tau_y KL(T' 1 | b) + epsilon KL(T | a b')

    With the defaults, `value` is what POT's `fused_gromov_wasserstein2` minimises. It runs the
    iteration of `solve`, and works under the same transformations.

    Reference: Vayer et al., "Optimal transport for structured data with application on graphs",
    ICML 2019.

    Args:
        cost: [N, M]. An entry of `inf` forbids its pair. None gives plain Gromov-Wasserstein,
            which is `alpha = 1`.
        structure_x: [N, N] distances or similarities, or an operator such as `LowRankKernel`.
        structure_y: [M, M], likewise. Neither need be symmetric.
        alpha: The weight of the Gromov-Wasserstein term, from 0 to 1.
        tau: One weight for both marginals, or (x, y). `inf` makes a marginal exact and 0 frees
            it, so `(inf, 0)` is the semi-relaxed problem.
        epsilon: The weight of the entropy.
        x_prior: `a`, [N], of any positive scale; uniform if omitted. A zero marks padding.
        y_prior: `b`, [M], likewise.
        tol, max_iterations, init, ordered, method, grad: As for `solve`.

    Returns:
        The `Solution`, with an [N, M] plan.

    Example:
        >>> x = np.array([0.0, 1.0, 3.0])
        >>> distances = abs(x[:, None] - x)
        >>> solution = uf.fused_gromov_wasserstein(None, distances, distances[::-1, ::-1])
        >>> solution.plan.argmax(1).tolist(), bool(solution.value < 1e-3)
        ([2, 1, 0], True)
    """
    checks.check_number("alpha", alpha, checks.FRACTION)
    if cost is None:
        matrix, alpha = None, 1.0
        shape = _size("x", structure_x, x_prior), _size("y", structure_y, y_prior)
        reason = "to be square"
    else:
        matrix = check_matrix("cost", cost, "the points of x by those of y")
        shape, reason = matrix.shape, f"as cost has shape {matrix.shape}"
    arrays = Arrays(
        matrix,
        check_kernel("structure_x", structure_x, shape[0], reason, padded=x_prior is not None),
        check_kernel("structure_y", structure_y, shape[1], reason, padded=y_prior is not None),
        check_prior("x_prior", x_prior, shape[0]),
        check_prior("y_prior", y_prior, shape[1]),
        check_start(init, shape),
        check_order(ordered, structure_x),
    )
    mode, numbers = pack_settings(alpha, tau, epsilon, tol, max_iterations, method, grad)
    names = "cost", "structure_x", "structure_y"
    return run(mode._replace(square_loss=1), numbers, arrays, names)


def _size(side: str, structure: Any, prior: Any) -> int:
    if isinstance(structure, DenseKernel | LowRankKernel):
        return len(jax.tree.leaves(structure)[0])
    if not is_operator(structure):
        return len(check_matrix(f"structure_{side}", structure, "points by points"))
    if np.ndim(prior) != 1:
        raise InputError(f"Without a cost, {side}_prior must give the size of structure_{side}.")
    return len(prior)
