"""Gradients at a solution, by the envelope theorem and by the implicit function theorem."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values

from usfgw_jax.errors import InputError
from usfgw_jax.transport.checks import GradientMode, Method
from usfgw_jax.transport.linear import solve_linear
from usfgw_jax.transport.methods.certificate import Iterate, frame_potential
from usfgw_jax.transport.methods.loop import Controls, run_to_convergence
from usfgw_jax.transport.methods.subproblem import proximal_plan
from usfgw_jax.transport.numerics import TINY
from usfgw_jax.transport.problem import Inputs, Marginal, Problem
from usfgw_jax.transport.solution import Solution


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def stationary_point(
    method: Method, grad: GradientMode, inputs: Inputs, controls: Controls
) -> Solution:
    """Iterate to convergence. The gradient comes from the result alone, not from the path."""
    return _converge(method, grad, inputs, controls)[0]


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
@partial(jax.jit, static_argnums=(0, 1))
def _converge(
    method: Method, grad: GradientMode, inputs: Inputs, controls: Controls
) -> tuple[Solution, Iterate]:
    return run_to_convergence(
        method, Problem.create(inputs), controls, 2 if grad == "implicit" else 0
    )


@_converge.defjvp
def _refuse_second_derivatives(*_: Any) -> Any:
    raise InputError('Second derivatives of solve need grad="unroll".')


def _forward(method: Method, grad: GradientMode, *arguments: Any) -> tuple[Solution, tuple]:
    inputs, controls = custom_vjp_primal_tree_values(arguments)
    solution, iterate = _converge(method, grad, inputs, controls)
    return solution, (inputs, iterate, controls.tol)


def _backward(method: Method, grad: GradientMode, saved: tuple, cotangent: Solution) -> tuple:
    inputs, iterate, tol = saved
    needs_plan = not all(isinstance(part, SymbolicZero) for part in cotangent[:2])
    if needs_plan and grad == "envelope":
        raise InputError(
            'grad="envelope" differentiates the value only, but the gradient reached the plan. '
            'Pass grad="implicit" (with epsilon > 0) or grad="unroll", or hold the plan fixed '
            "with jax.lax.stop_gradient."
        )
    gradients = []
    if not isinstance(cotangent.value, SymbolicZero):
        gradients += jax.vjp(partial(_envelope, iterate), inputs)[1](cotangent.value)
    if needs_plan:
        plan, log_plan = (0 if isinstance(part, SymbolicZero) else part.T for part in cotangent[:2])
        gradients.append(_through_plan(inputs, iterate, tol, plan * iterate.mass + log_plan))
    return (jax.tree.map(_add, *gradients) if gradients else None), None


stationary_point.defvjp(_forward, _backward, symbolic_zeros=True)


def _add(first: Array, *others: Array) -> Array:
    return first if first.dtype == jax.dtypes.float0 else sum(others, first)


def _envelope(iterate: Iterate, inputs: Inputs) -> Array:
    """A function with the value's gradient: the objective at a fixed plan, and the priors' pull."""
    problem = Problem.create(inputs)
    frames, actions, epsilon = lax.stop_gradient((problem.frames, problem.actions, problem.epsilon))
    fixed = problem._replace(
        frames=problem.frames._replace(prior=frames.prior, log_prior=frames.log_prior),
        actions=problem.actions._replace(prior=actions.prior, log_prior=actions.log_prior),
    )
    best = frame_potential(lax.stop_gradient(problem), iterate.gain, iterate.potential)
    action_share = iterate.mass.sum(1) / (actions.prior + TINY)
    frame_slope = _slope(frames, best, frames.tau + epsilon)
    action_slope = _slope(actions, iterate.potential, actions.tau) - epsilon * action_share
    pull = jnp.sum(problem.frames.prior * frame_slope) + jnp.sum(
        problem.actions.prior * action_slope
    )
    return fixed.value(iterate.plan, iterate.mass) + pull


def _slope(marginal: Marginal, potential: Array, weight: Array) -> Array:
    """The derivative of the dual objective by a prior, up to a constant."""
    relaxed = weight * jnp.expm1(marginal.wanted(potential, weight))
    return -jnp.where(marginal.prior > 0, jnp.where(marginal.exact, potential, relaxed), 0)


def _through_plan(inputs: Inputs, iterate: Iterate, tol: Array, cotangent: Array) -> Inputs:
    """Pull back a cotangent of the plan's logarithm.

    With entropy, a solution is a fixed point of gain -> best plan for that gain -> its gain.
    """

    def respond(inputs: Inputs, gain: Array) -> tuple[Array, Array]:
        problem = Problem.create(inputs)
        plan, *_ = proximal_plan(problem, iterate._replace(gain=gain), jnp.zeros_like(tol), tol)
        log_mass = problem.log_mass(plan)
        return log_mass, problem.gain(jnp.exp(log_mass))

    # The loop must not pull back to the inputs: under `shard_map` that sums across devices.
    to_gain = jax.vjp(partial(respond, inputs), iterate.gain)[1]
    zeros = jnp.zeros_like(cotangent)
    total = solve_linear(
        lambda vector: vector - to_gain((zeros, vector))[0],
        to_gain((cotangent, zeros))[0],
        tolerance=jnp.clip(tol, 1000 * jnp.finfo(tol.dtype).eps, 1e-3),
    )
    to_inputs = jax.vjp(lambda inputs: respond(inputs, iterate.gain), inputs)[1]
    return to_inputs((cotangent, total))[0]
