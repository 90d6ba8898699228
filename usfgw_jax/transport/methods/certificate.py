"""How far a plan is from stationary: the duality gap of the problem linearised at it."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from usfgw_jax.transport.numerics import TINY, column_totals, divergence
from usfgw_jax.transport.problem import Marginal, Plan, Problem


class Certificate(NamedTuple):
    value: Array
    scale: Array
    """The sum of the sizes of the objective's terms."""
    gap: Array
    """Relative to `scale`."""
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
            plan, problem.mass(plan), jnp.zeros_like(gain[:, 0]), gain, Certificate(*[unknown] * 4)
        )


def frame_potential(problem: Problem, gain: Array, potential: Array) -> Array:
    """Each frame's best gain net of the actions' potential: a soft maximum if there is entropy."""
    temperature = problem.epsilon + TINY
    logits, peak = problem.actions.logits(gain - potential[:, None], temperature)
    return peak + problem.epsilon * jnp.log(column_totals(problem.actions.weigh(logits)))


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
    regret = column_totals(mass * (best - (gain - potential[:, None]) + epsilon * plan.choices))
    weight = frames.tau + epsilon
    wanted = frames.wanted(best, weight)
    frame_gap = regret + weight * imbalance(frames, frames.mass(plan.frames), plan.frames, wanted)
    frame_terms = problem.frame_terms(plan, mass, (gain - problem.linear) / 2)

    masses = mass.sum(1)
    excess = jnp.where(actions.exact, masses - actions.prior, 0)
    wanted = actions.wanted(potential, actions.tau)
    action_gap = actions.tau * imbalance(actions, masses, actions.log_ratio(masses), wanted)
    noise = rounding * masses * (epsilon + jnp.abs(potential))

    # One reduction a side: on a CPU each is compiled on its own.
    frame_gap, linear, quadratic, penalty = jnp.stack([frame_gap, *frame_terms]).sum(1)
    action_gap, overdraft, marginal_error = jnp.stack(
        [action_gap - noise, excess * potential, jnp.abs(excess)]
    ).sum(1)
    penalty += problem.action_term(masses)
    scale = jnp.abs(linear) + jnp.abs(quadratic) + jnp.abs(penalty) + TINY
    gap = jnp.maximum(frame_gap + action_gap + jnp.abs(overdraft), 0)
    return Certificate(linear + quadratic + penalty, scale, gap / scale, marginal_error)
