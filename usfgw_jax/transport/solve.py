"""`solve`: one problem, as a pure function of arrays."""

import inspect
import math
from typing import Any

from jax.typing import ArrayLike

from usfgw_jax.transport.arrays import check_arrays
from usfgw_jax.transport.checks import GradientMode, Method
from usfgw_jax.transport.operators import Kernel
from usfgw_jax.transport.program import Mode, pack_settings, run
from usfgw_jax.transport.solution import Solution


def solve(
    k_vw: ArrayLike,
    k_v: ArrayLike | Kernel,
    k_w: ArrayLike | Kernel,
    *,
    beta: ArrayLike = 0.1,
    tau: ArrayLike | tuple[ArrayLike, ArrayLike] = (math.inf, 0.1),
    epsilon: ArrayLike = 0.0,
    frame_prior: ArrayLike | None = None,
    action_prior: ArrayLike | None = None,
    tol: ArrayLike | None = None,
    max_iterations: int | None = None,
    init: Solution | ArrayLike | None = None,
    ordered: ArrayLike | None = None,
    method: Method = "badmm",
    grad: GradientMode = "envelope",
) -> Solution:
    """Find a stationary transport plan `T >= 0` of mass 1, from I frames to J actions, for

        - (1 - beta) <k_vw, T> - beta <k_v T k_w', T>
        + tau_frames KL(T 1 | a) + tau_actions KL(T' 1 | b) + epsilon KL(T | a b')

    This is Eq. 5 of the US-FGW paper, with priors and an optional entropy. It works under `jit`,
    `vmap`, `grad` and `shard_map`. Bad input raises `InputError`, or gives `Status.FAILED` where
    its values are traced.

    Args:
        k_vw: [I, J] similarities of frames to actions, of any sign and scale.
        k_v: [I, I] similarities of frames, or an operator such as `TemporalKernel`.
        k_w: [J, J] similarities of actions, or an operator. Neither need be symmetric.
        beta: The weight of the Gromov-Wasserstein term, from 0 to 1.
        tau: One weight for both marginals, or (frames, actions). `inf` makes a marginal exact.
        epsilon: The weight of the entropy.
        frame_prior: `a`, of any positive scale; uniform if omitted. A zero marks padding.
        action_prior: `b`, likewise.
        tol: Converged means a relative duality gap of at most `tol`, and exact marginals that
            hold to `10 tol` in L1. It is 1e-4 if omitted, or 1e-6 for `grad="implicit"`, whose
            error goes with the square root of the gap.
        max_iterations: 500 if omitted, or the paper's 3,000 for `method="appendix"`.
            `grad="unroll"` takes exactly this many steps: 60 in place of the 500.
        init: An earlier solution, or an [I, J] plan, to start from.
        ordered: Whether frames and actions both stand in order of time. The start then leans
            towards the diagonal. If omitted, it is true for a `TemporalKernel` only.
        method: `"badmm"` is a Bregman proximal gradient method. `"appendix"` is the Bregman ADMM
            as the paper prints it.
        grad: `"envelope"` differentiates the value only. `"implicit"`, which needs
            `epsilon > 0`, and `"unroll"` differentiate the plan too.

    Returns:
        The `Solution`, with an [I, J] plan.

    Example:
        >>> solution = uf.solve([[1, 0], [1, 0], [0, 1]], np.eye(3), np.eye(2))
        >>> solution.plan.argmax(1).tolist(), bool(solution.converged)
        ([0, 0, 1], True)
    """
    arrays = check_arrays(k_vw, k_v, k_w, frame_prior, action_prior, init, ordered)
    mode, numbers = pack_settings(beta, tau, epsilon, tol, max_iterations, method, grad)
    return run(mode, numbers, arrays, ("k_vw", "k_v", "k_w"))


def solver_settings(keywords: dict[str, Any]) -> tuple[Mode, Any]:
    """`pack_settings` for some of the keywords of `solve`, and its defaults for the others."""
    if unknown := keywords.keys() - _DEFAULTS.keys():
        raise TypeError(f"The solver has no keyword {', '.join(sorted(unknown))}.")
    return pack_settings(**_DEFAULTS | keywords)


_DEFAULTS = {
    name: inspect.signature(solve).parameters[name].default
    for name in inspect.signature(pack_settings).parameters
}
