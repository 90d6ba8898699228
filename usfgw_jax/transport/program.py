"""From checked arguments to a solution: the one compiled program behind every public solver."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from usfgw_jax.errors import InputError
from usfgw_jax.transport import checks
from usfgw_jax.transport.arrays import Arrays, check_values, is_traced
from usfgw_jax.transport.checks import GradientMode, Method
from usfgw_jax.transport.gradients import differentiable
from usfgw_jax.transport.methods.loop import Controls, run_to_convergence, run_unrolled
from usfgw_jax.transport.operators import DenseKernel, Kernel, is_operator
from usfgw_jax.transport.problem import Marginal, Problem
from usfgw_jax.transport.solution import Solution, Status


class Mode(NamedTuple):
    """The settings that choose the program to compile."""

    method: Method
    grad: GradientMode
    unrolled_steps: int | None
    square_loss: float = 0
    """If not 0, `k_vw` is a cost, and the square loss has this times `beta` as its weight."""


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


def run(mode: Mode, numbers: Any, arrays: Arrays, names: tuple[str, str, str]) -> Solution:
    """Solve, and if that fails outside a trace, say which of the three named matrices is wrong."""
    solution = solve_checked(mode, numbers, arrays)
    if not is_traced(solution.status) and int(np.asarray(solution.status)) == Status.FAILED:
        _explain_failure(mode, arrays, names)
    return solution


@partial(jax.jit, static_argnums=0)
def solve_checked(mode: Mode, numbers: Array, arrays: Arrays) -> Solution:
    def opaque(x: Any) -> bool:
        return is_operator(x) and not isinstance(x, DenseKernel)

    typed = [x for x in jax.tree.leaves(arrays[:3], opaque) if not opaque(x)]
    dtype = jnp.result_type(jnp.float32, *typed or jax.tree.leaves(arrays[:3]))
    numbers, arrays = jax.tree.map(
        lambda x: x if opaque(x) else jnp.asarray(x, dtype), (numbers, arrays), is_leaf=opaque
    )
    # Left as constants, default priors would be folded, slowly, into all that derives from them.
    a, b = lax.optimization_barrier((arrays.frame_prior, arrays.action_prior))
    arrays = arrays._replace(frame_prior=a, action_prior=b)
    problem = _problem(mode, numbers, arrays)
    ordered = None if arrays.ordered is None else arrays.ordered > 0
    controls = lax.stop_gradient(Controls(numbers[4], numbers[5], arrays.start, ordered))
    if mode.unrolled_steps is not None:
        return run_unrolled(mode.method, problem, controls, mode.unrolled_steps)
    extra_steps = 2 if mode.grad == "implicit" else 0
    result = run_to_convergence(mode.method, lax.stop_gradient(problem), controls, extra_steps)
    return differentiable(mode.grad, problem, *result, controls.tol)


def _problem(mode: Mode, numbers: Array, arrays: Arrays) -> Problem:
    beta, tau_frames, tau_actions, epsilon = numbers[:4]
    valid = checks.FRACTION[1](beta) & (tau_frames >= 0) & (tau_actions >= 0)
    valid &= checks.WEIGHT[1](epsilon) & checks.epsilon_rule(mode.method, mode.grad)[1](epsilon)
    frames, actions = arrays.frame_prior > 0, arrays.action_prior > 0
    k_v, k_w = _operator(arrays.k_v, frames), _operator(arrays.k_w, actions)
    counted, allowed = actions[:, None] & frames, None
    if arrays.k_vw is None:
        linear = jnp.zeros(counted.shape, numbers.dtype)
    elif mode.square_loss:
        allowed = (jnp.inf != arrays.k_vw.T) | ~counted
        linear = -jnp.where(counted & allowed, arrays.k_vw.T, 0)
    else:
        linear = jnp.where(counted, arrays.k_vw.T, 0)
    return Problem(
        # A product spoils the gradients too, where a `where` would leave silent zeros.
        linear=(1 - beta) * jnp.where(valid, 1, jnp.nan) * linear,
        k_v=k_v,
        k_w=k_w,
        structure_weight=beta * (2 * mode.square_loss or 1),
        frames=Marginal.create(arrays.frame_prior, tau_frames),
        actions=Marginal.create(arrays.action_prior, tau_actions),
        epsilon=epsilon,
        squares=(_squared(k_v), _squared(k_w)) if mode.square_loss else None,
        allowed=allowed,
    )


def _operator(kernel: Any, real: Array) -> Kernel:
    return (
        kernel if is_operator(kernel) else DenseKernel(jnp.where(real[:, None] & real, kernel, 0))
    )


def _squared(kernel: Any) -> Kernel:
    if not hasattr(kernel, "squared"):
        raise InputError(f"The square loss needs a method squared() of {type(kernel).__name__}.")
    return kernel.squared()


def _explain_failure(mode: Mode, arrays: Arrays, names: tuple[str, str, str]) -> None:
    """Looking only after a failure spares good input the scan."""
    frames, actions = np.asarray(arrays.frame_prior) > 0, np.asarray(arrays.action_prior) > 0
    sides = (frames, actions), (frames, frames), (actions, actions)
    for name, real, kernel in zip(names, sides, arrays[:3], strict=True):
        matrix = kernel.matrix if isinstance(kernel, DenseKernel) else kernel
        if matrix is None or is_operator(matrix):
            continue
        values = np.where(np.outer(*real), matrix, 0)
        if mode.square_loss and name == names[0]:
            allowed = values != np.inf
            values = np.where(allowed, values, 0)
            if (stranded := np.flatnonzero(frames & ~allowed[:, actions].any(1))).size:
                raise InputError(f"{name} forbids every partner of row {stranded[0]}.")
        check_values(name, values, checks.FINITE)
    raise InputError(
        f"The objective is not finite: a matrix-free {names[1]} or init holds a NaN or a bad "
        "setting, or the matrices overflow their floating-point type."
    )
