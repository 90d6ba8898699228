"""`solve`: one problem, as a pure function of arrays."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from usfgw_jax.errors import InputError
from usfgw_jax.transport import checks
from usfgw_jax.transport.arrays import (
    check_kernels,
    check_prior,
    check_shape,
    check_values,
    is_traced,
)
from usfgw_jax.transport.checks import GradientMode, Method
from usfgw_jax.transport.gradients import stationary_point
from usfgw_jax.transport.methods.loop import Controls, run_unrolled
from usfgw_jax.transport.operators import DenseKernel, FrameKernel, is_operator
from usfgw_jax.transport.problem import Inputs, Problem
from usfgw_jax.transport.solution import Solution, Status


class Arrays(NamedTuple):
    """One problem's own arguments, checked."""

    k_vw: Any
    k_v: Any
    k_w: Any
    frame_prior: Any
    action_prior: Any
    start: tuple[Any, Any] | None
    """The logarithm of a plan, and the actions' potential."""


class Mode(NamedTuple):
    """The settings that choose the program to compile."""

    method: Method
    grad: GradientMode
    unrolled_steps: int | None


def solve(
    k_vw: ArrayLike,
    k_v: ArrayLike | FrameKernel,
    k_w: ArrayLike,
    *,
    beta: ArrayLike = 0.1,
    tau: ArrayLike | tuple[ArrayLike, ArrayLike] = (math.inf, 0.1),
    epsilon: ArrayLike = 0.0,
    frame_prior: ArrayLike | None = None,
    action_prior: ArrayLike | None = None,
    tol: ArrayLike | None = None,
    max_iterations: int | None = None,
    init: Solution | ArrayLike | None = None,
    method: Method = "badmm",
    grad: GradientMode = "envelope",
) -> Solution:
    """Find a stationary transport plan `T >= 0` of mass 1, from I frames to J actions, for

        - (1 - beta) <k_vw, T> - beta <k_v T k_w', T>
        + tau_frames KL(T 1 | a) + tau_actions KL(T' 1 | b) + epsilon KL(T | a b')

    It works under `jit`, `vmap`, `grad` and `shard_map`. Bad input raises `InputError`, or gives
    `Status.FAILED` where its values are traced.

    >>> solution = solve([[1, 0], [1, 0], [0, 1]], jnp.eye(3), jnp.eye(2))
    >>> solution.plan.argmax(1).tolist(), bool(solution.converged)
    ([0, 0, 1], True)

    Args:
        k_vw: [I, J] similarities of frames to actions, of any sign and scale.
        k_v: [I, I] similarities of frames, or a `FrameKernel`.
        k_w: [J, J] similarities of actions. Neither this nor `k_v` need be symmetric.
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
        method: `"appendix"` is the iteration as the paper prints it.
        grad: `"envelope"` differentiates the value only. `"implicit"`, which needs
            `epsilon > 0`, and `"unroll"` differentiate the plan too.
    """
    arrays = check_arrays(k_vw, k_v, k_w, frame_prior, action_prior, init)
    mode, numbers = pack_settings(beta, tau, epsilon, tol, max_iterations, method, grad)
    # Without padding to clear, a large matrix is spared a copy.
    unpadded = frame_prior is None and not is_operator(k_v)
    k_v = DenseKernel(arrays.k_v) if unpadded else arrays.k_v
    solution = solve_checked(mode, numbers, arrays._replace(k_v=k_v))
    if not is_traced(solution.status) and int(solution.status) == Status.FAILED:
        explain_failure(arrays)
    return solution


def check_arrays(
    k_vw: Any, k_v: Any, k_w: Any, frame_prior: Any, action_prior: Any, init: Any
) -> Arrays:
    k_vw, k_v, k_w = check_kernels(k_vw, k_v, k_w)
    frames, actions = k_vw.shape
    start: tuple[Any, Any] | None = None
    if isinstance(init, Solution):
        log_plan = check_shape("init", init.log_plan, k_vw.shape, "as k_vw has")
        start = log_plan, init.action_potential
    elif init is not None:
        plan = check_shape("init", init, k_vw.shape, "as k_vw has")
        check_values("init", plan, checks.WEIGHT)
        with np.errstate(divide="ignore"):
            start = (jnp if is_traced(plan) else np).log(plan), np.zeros(actions, np.float32)
    frame_prior = check_prior("frame_prior", frame_prior, frames)
    action_prior = check_prior("action_prior", action_prior, actions)
    return Arrays(k_vw, k_v, k_w, frame_prior, action_prior, start)


def pack_settings(
    beta: Any, tau: Any, epsilon: Any, tol: Any, max_iterations: Any, method: Any, grad: Any
) -> tuple[Mode, Any]:
    """The mode, and one array of `beta`, both `tau`, `epsilon`, `tol` and `max_iterations`."""
    checks.check_settings(beta, tau, epsilon, tol, max_iterations, method, grad)
    if tol is None:
        tol = 1e-6 if grad == "implicit" else 1e-4
    if max_iterations is None:
        max_iterations = 3000 if method == "appendix" else 60 if grad == "unroll" else 500
    numbers = [beta, *checks.both_sides(tau), epsilon, tol, max_iterations]
    mode = Mode(method, grad, int(max_iterations) if grad == "unroll" else None)
    return mode, (jnp if is_traced(numbers) else np).array(numbers, float)


@partial(jax.jit, static_argnums=0)
def solve_checked(mode: Mode, numbers: Array, arrays: Arrays) -> Solution:
    def opaque(x: Any) -> bool:
        return is_operator(x) and not isinstance(x, DenseKernel)

    kernels = jax.tree.leaves([kernel for kernel in arrays[:3] if not opaque(kernel)])
    dtype = jnp.result_type(jnp.float32, *kernels)
    numbers, arrays = jax.tree.map(
        lambda x: x if opaque(x) else x.astype(dtype), (numbers, arrays), is_leaf=opaque
    )

    rules = checks.FRACTION, checks.WEIGHT_OR_INFINITY, checks.WEIGHT_OR_INFINITY, checks.WEIGHT
    rules += (checks.epsilon_rule(mode.method, mode.grad),)
    values = [*numbers[:4], numbers[3]]
    valid = jnp.stack([holds(x) for (_, holds), x in zip(rules, values, strict=True)]).all()
    # A product spoils the gradients too, where a `where` would leave silent zeros.
    k_vw = arrays.k_vw * jnp.where(valid, 1, jnp.nan)

    inputs = Inputs(
        k_vw, arrays.k_v, arrays.k_w, arrays.frame_prior, arrays.action_prior, numbers[:4]
    )
    controls = Controls(numbers[4], numbers[5], arrays.start)
    if mode.unrolled_steps is not None:
        return run_unrolled(mode.method, Problem.create(inputs), controls, mode.unrolled_steps)
    return stationary_point(mode.method, mode.grad, inputs, controls)


def explain_failure(arrays: Arrays) -> None:
    """Raise the error for a failed solve. Looking only now spares good input the scan."""
    frames, actions = np.asarray(arrays.frame_prior) > 0, np.asarray(arrays.action_prior) > 0
    sides = {"k_vw": (frames, actions), "k_v": (frames, frames), "k_w": (actions, actions)}
    for (name, real), kernel in zip(sides.items(), arrays[:3], strict=True):
        if not is_operator(kernel):
            check_values(name, np.where(np.outer(*real), kernel, 0), checks.FINITE)
    raise InputError(
        "The objective is not finite: a matrix-free k_v or init holds a NaN or a bad setting, "
        "or the kernels overflow their floating-point type."
    )
