"""The default iteration: a linearised Bregman ADMM that chooses its own `rho`.

Each step takes one kernel product and solves the proximal problem at that gain. The smaller `rho`
is, the further a step goes and the harder its subproblem, so `rho` follows Newton's effort.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from usfgw_jax.transport.methods.certificate import Certificate, Iterate
from usfgw_jax.transport.methods.subproblem import DEPTH, proximal_plan
from usfgw_jax.transport.problem import Plan, Problem

_FIRST_TOLERANCE = 1e-2
_TILT = 0.3


class Memory(NamedTuple):
    rho: Array
    tolerance: Array
    """The L1 error that the next subproblem may leave in the action marginal."""


def start(problem: Problem, warm: Iterate | None, tol: Array) -> tuple[Iterate, Memory]:
    first = jnp.full_like(tol, _FIRST_TOLERANCE)
    if warm is not None:
        return warm, Memory(_least_rho(warm.certificate), _tighten(first, warm.certificate, tol))

    # The product of the priors can be a saddle point, so lean a little towards the diagonal.
    frames, actions = problem.frames.prior, problem.actions.prior
    tilt = _TILT * problem.beta * _position(actions)[:, None] * _position(frames)
    plan = Plan(lax.stop_gradient(tilt), jnp.zeros_like(frames))
    # The first step sees the linear term alone, which keeps the program to one kernel product.
    # It is given the tilt too, or the entropy would undo it.
    gain = problem.linear + problem.epsilon * plan.choices
    spread = jnp.abs(gain - jnp.sum(actions[:, None] * gain, 0))
    rho = 0.3 * jnp.sum(actions[:, None] * frames * spread) + 1e-20
    return Iterate.unexamined(problem, plan, gain), Memory(lax.stop_gradient(rho), first)


def step(problem: Problem, old: Iterate, memory: Memory, tol: Array) -> tuple[Iterate, Memory]:
    plan, potential, search = proximal_plan(problem, old, memory.rho, memory.tolerance)
    new = Iterate.examine(problem, plan, potential)

    # A twentieth after one Newton step, no change after six, more if Newton gave up.
    ease = jnp.minimum(0.05 * 1.8 ** (search.steps - 1).astype(tol.dtype), 1)
    rho = memory.rho * jnp.where(search.error <= memory.tolerance, ease, 4)
    stable_rho = 1.5 * _curvature(old, new) - problem.epsilon
    rho = jnp.maximum(rho, jnp.maximum(stable_rho, _least_rho(new.certificate)))
    return new, lax.stop_gradient(Memory(rho, _tighten(memory.tolerance, new.certificate, tol)))


def _position(prior: Array) -> Array:
    """From -1/2 to 1/2 along the prior's mass, so that padding does not count."""
    return jnp.cumsum(prior) - prior / 2 - 0.5


def _least_rho(certificate: Certificate) -> Array:
    """The gap is the mean gain still to be had, so this bounds the mean move of the logits."""
    return 0.6 * certificate.scale * jnp.maximum(certificate.gap, 2e-5)


def _tighten(tolerance: Array, certificate: Certificate, tol: Array) -> Array:
    """Stay well under the gap, and always shrink, so that no run stalls on loose subproblems."""
    tolerance *= jnp.where(tolerance > 2 * tol, 0.75, 0.95)
    tolerance = jnp.minimum(tolerance, jnp.maximum(0.2 * certificate.gap, 2 * tol))
    return jnp.maximum(tolerance, 25 * jnp.finfo(tol.dtype).eps)


def _curvature(old: Iterate, new: Iterate) -> Array:
    """How far the objective bent upwards along the step, relative to the KL divergence.

    It is never positive for positive definite kernels. For others a smaller `rho` overshoots.
    """
    change = new.mass - old.mass
    log_change = new.plan.choices + new.plan.frames - old.plan.choices - old.plan.frames
    length = jnp.sum(change * jnp.clip(log_change, -DEPTH, DEPTH))
    bend = jnp.sum(change * (old.gain - new.gain)) / (jnp.abs(length) + 1e-12)
    return jnp.where(old.certificate.gap < jnp.inf, bend, 0)
