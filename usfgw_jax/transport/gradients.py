"""Derivatives at a solution, by the envelope theorem and by the implicit function theorem."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero, zero_from_primal

from usfgw_jax.transport.checks import GradientMode
from usfgw_jax.transport.guard import guard
from usfgw_jax.transport.linear import solve_linear
from usfgw_jax.transport.methods.certificate import Iterate, frame_potential
from usfgw_jax.transport.methods.subproblem import proximal_plan
from usfgw_jax.transport.numerics import TINY, varying_like
from usfgw_jax.transport.problem import Marginal, Problem
from usfgw_jax.transport.solution import Solution


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def differentiable(
    grad: GradientMode, problem: Problem, solution: Solution, iterate: Iterate, tol: Array
) -> Solution:
    """The solution, with derivatives that come from the result alone and not from the path."""
    return solution


@partial(differentiable.defjvp, symbolic_zeros=True)
def _tangents(grad: GradientMode, primals: tuple, tangents: tuple) -> tuple[Solution, Solution]:
    problem, _, iterate, tol = primals
    solution, change = differentiable(grad, *primals), tangents[0]
    value = _derivative(partial(_envelope, iterate, change), problem, change)
    value, undefined = guard(value, solution.value)
    if grad == "implicit":
        log_plan = guard(_log_mass_tangent(problem, change, iterate, tol), solution.value)[0].T
        plan = iterate.mass.T * log_plan
    else:
        plan = log_plan = jnp.broadcast_to(undefined, solution.plan.shape)
    zeros = jax.tree.map(partial(zero_from_primal, symbolic_zeros=True), solution)
    return solution, zeros._replace(plan=plan, log_plan=log_plan, value=value)


def _moves(change: Any) -> bool:
    return not all(isinstance(leaf, SymbolicZero) for leaf in jax.tree.leaves(change))


def _derivative(function: Callable[[Problem], Any], problem: Problem, change: Problem) -> Any:
    """`jvp` along the leaves that move, so that nothing is traced for the others."""
    (leaves, tree), changes = jax.tree.flatten(problem), jax.tree.leaves(change)
    moving = [index for index, leaf in enumerate(changes) if _moves(leaf)]

    def of_moving(*values: Array) -> Any:
        replaced = dict(zip(moving, values, strict=True))
        return function(
            jax.tree.unflatten(tree, [replaced.get(i, leaf) for i, leaf in enumerate(leaves)])
        )

    return jax.jvp(of_moving, [leaves[i] for i in moving], [changes[i] for i in moving])[1]


def _envelope(iterate: Iterate, change: Problem, problem: Problem) -> Array:
    """A function with the value's gradient: the objective at a fixed plan, and the priors' pull."""
    value = problem.kernel_terms(iterate.mass)
    if not _moves((change.frames, change.actions, change.epsilon)):
        return value
    frames, actions, epsilon = lax.stop_gradient((problem.frames, problem.actions, problem.epsilon))
    fixed = problem._replace(
        frames=problem.frames._replace(prior=frames.prior, log_prior=frames.log_prior),
        actions=problem.actions._replace(prior=actions.prior, log_prior=actions.log_prior),
    )
    action_mass = iterate.mass.sum(1)
    best = frame_potential(lax.stop_gradient(problem), iterate.gain, iterate.potential)
    frame_slope = _slope(frames, best, frames.tau + epsilon)
    action_slope = _slope(actions, iterate.potential, actions.tau)
    action_slope -= epsilon * action_mass / (actions.prior + TINY)
    value += fixed.penalty(iterate.plan, iterate.mass, action_mass)
    value += jnp.sum(problem.frames.prior * frame_slope)
    return value + jnp.sum(problem.actions.prior * action_slope)


def _slope(marginal: Marginal, potential: Array, weight: Array) -> Array:
    """The derivative of the dual objective by a prior, up to a constant."""
    relaxed = weight * jnp.expm1(marginal.wanted(potential, weight))
    return -jnp.where(marginal.prior > 0, jnp.where(marginal.exact, potential, relaxed), 0)


def _log_mass_tangent(problem: Problem, change: Problem, iterate: Iterate, tol: Array) -> Array:
    """With entropy, a solution is a fixed point of gain -> best plan for that gain -> its gain."""

    def respond(problem: Problem, gain: Array) -> tuple[Array, Array]:
        plan, *_ = proximal_plan(problem, iterate.plan, gain, iterate.potential, 0 * tol, tol)
        log_mass = problem.log_mass(plan)
        return log_mass, problem.gain(jnp.exp(log_mass))

    direct, push = _derivative(lambda problem: respond(problem, iterate.gain), problem, change)
    response = jax.linearize(partial(respond, problem), iterate.gain)[1]
    tolerance = jnp.clip(tol, 1000 * jnp.finfo(tol.dtype).eps, 1e-3)
    solver = partial(solve_linear, tolerance=varying_like(iterate, tolerance))
    gain = lax.custom_linear_solve(lambda x: x - response(x)[1], push, solver, solver)
    return direct + response(gain)[0]
