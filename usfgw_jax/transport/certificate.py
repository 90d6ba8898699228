"""How far a plan is from stationary: the duality gap of the problem linearised at it."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from usfgw_jax.transport.numerics import TINY, divergence, log_sum_exp
from usfgw_jax.transport.problem import Plan, Problem


class Certificate(NamedTuple):
    value: Array
    scale: Array
    """The sum of the sizes of the objective's terms."""
    gap: Array
    """Relative to `scale`."""
    marginal_error: Array
    """L1, of an exact action marginal. An exact frame marginal holds by construction."""

    def holds(self, tol: Array) -> Array:
        return (self.gap <= tol) & (self.marginal_error <= 10 * tol)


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
        unknown = jnp.full((), jnp.inf, gain.dtype)
        return cls(
            plan, problem.mass(plan), jnp.zeros_like(gain[:, 0]), gain, Certificate(*[unknown] * 4)
        )


def frame_potential(problem: Problem, gain: Array, potential: Array) -> Array:
    """Each frame's best gain net of the actions' potential: a soft maximum if there is entropy."""
    actions = problem.actions
    net = jnp.where(actions.prior[:, None] > 0, gain - potential[:, None], -jnp.inf)
    best, softness = net.max(0), 1 / (problem.epsilon + TINY)
    return best + problem.epsilon * log_sum_exp(
        (net - best) * softness + actions.log_prior[:, None]
    )


def _certify(
    problem: Problem, plan: Plan, mass: Array, gain: Array, potential: Array
) -> Certificate:
    """Sum the gap from three parts that cannot be negative, so that float32 can resolve it."""
    frames, actions, epsilon = problem.frames, problem.actions, problem.epsilon
    rounding = 8 * jnp.finfo(gain.dtype).eps
    frame_mass, action_mass = frames.mass(plan.frames), mass.sum(1)

    best = frame_potential(problem, gain, potential)
    regret = jnp.sum(mass * (best - (gain - potential[:, None]) + epsilon * plan.choices))

    frame_weight = frames.tau + epsilon
    wanted = frames.normalise(jnp.where(frames.exact, 0, best / (frame_weight + TINY)))
    frame_gap = divergence(frame_mass, frames.mass(wanted), plan.frames - wanted)

    wanted = actions.normalise(potential * actions.softness)
    action_gap = divergence(
        action_mass, actions.mass(wanted), actions.log_ratio(action_mass) - wanted
    )
    excess = jnp.where(actions.exact, action_mass - actions.prior, 0)

    gap = (
        regret
        + frame_weight * jnp.maximum(frame_gap - rounding**2, 0)
        + actions.tau * jnp.maximum(action_gap - rounding**2, 0)
        + jnp.abs(jnp.sum(excess * potential))
    )
    noise = rounding * (epsilon + jnp.sum(action_mass * jnp.abs(potential)))
    terms = problem.terms(plan, mass, (gain - problem.linear) / 2)
    scale = jnp.abs(terms).sum() + TINY
    return Certificate(
        terms.sum(), scale, jnp.maximum(gap - noise, 0) / scale, jnp.abs(excess).sum()
    )
