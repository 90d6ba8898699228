"""How far a plan is from stationary: the duality gap of the problem linearised at it."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from usfgw_jax.transport.numerics import TINY, column_totals, divergence, shifted_logits
from usfgw_jax.transport.problem import Marginal, Plan, Problem

_SQUARES_IN_SCALE = 0.1
"""The square loss can cancel to zero, so this share of its marginal terms counts as scale too."""


class Certificate(NamedTuple):
    value: Array
    scale: Array
    """The sum of the sizes of the objective's terms."""
    gap: Array
    """Relative to `scale`."""
    lagrangian: Array
    """The value, corrected to first order for the error in an exact marginal."""
    marginal_error: Array
    """L1, of an exact action marginal. An exact frame marginal holds by construction."""

    def holds(self, tol: Array) -> Array:
        # The margin covers the rounding of the gap itself.
        return (self.gap <= 0.95 * tol) & (self.marginal_error <= 10 * tol)


class Iterate(NamedTuple):
    """A plan, the actions' multiplier, and what one kernel product says about them."""

    plan: Plan
    mass: Array
    potential: Array
    gain: Array
    certificate: Certificate

    @classmethod
    def examine(cls, problem: Problem, plan: Plan, potential: Array) -> "Iterate":
        mass = problem.mass(plan)
        gain = problem.gain(mass)
        potential = lax.stop_gradient(potential - jnp.sum(mass.sum(1) * potential))
        certificate = _certify(*lax.stop_gradient((problem, plan, mass, gain)), potential)
        return cls(plan, mass, potential, gain, certificate)

    @classmethod
    def unexamined(cls, problem: Problem, plan: Plan, gain: Array) -> "Iterate":
        # NaN if the prior is no distribution, so that such a problem fails without a step.
        unknown = jnp.inf + lax.stop_gradient(problem.frames.prior[0])
        return cls(
            plan, problem.mass(plan), jnp.zeros_like(gain[:, 0]), gain, Certificate(*[unknown] * 5)
        )


def frame_potential(problem: Problem, gain: Array, potential: Array) -> Array:
    """Each frame's best gain net of the actions' potential: a soft maximum if there is entropy."""
    log_prior = problem.log_choice_prior
    logits, peak = shifted_logits(gain - potential[:, None], log_prior, problem.epsilon + TINY)
    # Without entropy a last digit, which two fused kernels may round differently, is a huge logit.
    totals = jnp.clip(column_totals(jnp.exp(logits + log_prior)), TINY, 1 / TINY)
    return peak + problem.epsilon * jnp.log(totals)


def _certify(
    problem: Problem, plan: Plan, mass: Array, gain: Array, potential: Array
) -> Certificate:
    """Sum the gap from parts that cannot be negative, so that float32 can resolve it."""
    frames, actions, epsilon = problem.frames, problem.actions, problem.epsilon
    rounding = 8 * jnp.finfo(gain.dtype).eps

    def imbalance(side: Marginal, mass: Array, log_ratio: Array, wanted: Array) -> Array:
        """How far a side's masses are from those that its potential asks for, beyond rounding."""
        parts = divergence(mass, side.mass(wanted), log_ratio - wanted)
        return jnp.maximum(parts - rounding**2 * mass, 0)

    best = frame_potential(problem, gain, potential)
    regret = jnp.sum(mass * (best - (gain - potential[:, None]) + epsilon * plan.choices))
    weight = frames.tau + epsilon
    wanted = frames.wanted(best, weight)
    frame_gap = weight * imbalance(frames, frames.mass(plan.frames), plan.frames, wanted).sum()

    masses = mass.sum(1)
    excess = jnp.where(actions.exact, masses - actions.prior, 0)
    wanted = actions.wanted(potential, actions.tau)
    action_gap = actions.tau * imbalance(actions, masses, actions.log_ratio(masses), wanted)
    noise = rounding / 4 * masses * (epsilon + jnp.abs(potential))

    # One reduction for the three: on a CPU each is compiled on its own.
    action_gap, overdraft, marginal_error = jnp.stack(
        [action_gap - noise, excess * potential, jnp.abs(excess)]
    ).sum(1)
    linear, quadratic = -jnp.sum(mass * problem.linear), jnp.sum(mass * (problem.linear - gain)) / 2
    penalty = problem.penalty(plan, mass, masses)
    scale = jnp.abs(linear) + jnp.abs(quadratic) + jnp.abs(penalty) + TINY
    if problem.squares is not None:
        scale += _SQUARES_IN_SCALE * problem.square_value(frames.mass(plan.frames), masses)
    gap = jnp.maximum(regret + frame_gap + action_gap + jnp.abs(overdraft), 0)
    value = linear + quadratic + penalty
    return Certificate(value, scale, gap / scale, value + overdraft, marginal_error)
