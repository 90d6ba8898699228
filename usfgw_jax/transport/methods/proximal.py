"""The default iteration: a Bregman proximal gradient method that chooses its own `rho`.

Each step takes one kernel product and solves the proximal problem at that gain. The smaller `rho`
is, the further a step goes and the harder its subproblem, so `rho` follows Newton's effort.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from usfgw_jax.transport.methods.certificate import Certificate, Iterate
from usfgw_jax.transport.methods.subproblem import proximal_plan
from usfgw_jax.transport.numerics import matmul, scatter_signs
from usfgw_jax.transport.problem import Plan, Problem

_FIRST_TOLERANCE = 1e-2
_DEPTH = 10.0
"""How far down a step remembers a logit. From further down it would take too long to return."""
_TILT = 0.3
_TIE_BREAK = 1e-3
_PATIENCE = 8


class Memory(NamedTuple):
    gain: Array
    """The gain for the next step, extrapolated along the last one."""
    rho: Array
    tolerance: Array
    """The L1 error that the next subproblem may leave in the action marginal."""
    slow_steps: Array
    """How many steps in a row have gone downhill without closing most of the gap."""
    lowest: Array
    """The lowest Lagrangian so far. Only a new one counts as downhill, so no cycle does."""
    stable_rho: Array
    """What the upward curvature of recent steps asks of `rho`."""
    overshoots: Array
    patience: Array
    """How many more steps go by before any can count as slow."""

    @classmethod
    def first(cls, gain: Array, rho: Array, tolerance: Array, ordered: Array | None) -> "Memory":
        zero = jnp.zeros_like(tolerance)
        # A start that follows the order of time is worth keeping, unless the solve drags on.
        patience = zero + _PATIENCE * (True if ordered is None else ordered)
        return cls(
            gain, lax.stop_gradient(rho), tolerance, zero, zero + jnp.inf, zero, zero, patience
        )


def start(
    problem: Problem, warm: Iterate | None, tol: Array, ordered: Array | None
) -> tuple[Iterate, Memory]:
    tolerance = jnp.full_like(tol, _FIRST_TOLERANCE)
    if warm is not None:
        tolerance = _tighten(tolerance, warm.certificate, tol)
        # The potential is less precise than the plan, and Newton's reach is in units of `rho`.
        rho = jnp.maximum(_least_rho(warm.certificate), 1e-3 * warm.certificate.scale)
        return warm, Memory.first(warm.gain, rho, tolerance, ordered)

    # Where order means time, start near the diagonal, and let the linear term take the first step.
    frames, actions = lax.stop_gradient((problem.frames.prior, problem.actions.prior))
    weight = lax.stop_gradient(jnp.minimum(problem.structure_weight, 1))
    gain, lean = problem.linear, _TILT * _position(actions)[:, None] * _position(frames)
    if ordered is not None:
        gain += jnp.where(ordered, 0, problem.product_gain())
        # The iteration would keep any symmetry of the problem for ever, so noise breaks ties. It
        # is slight, unless the gain prefers no pair to another and there is nothing else to follow.
        tied = ~ordered & _is_indifferent(lax.stop_gradient(gain), frames, actions)
        noise = jnp.where(tied, 1, _TIE_BREAK) * scatter_signs(actions, frames)
        gain, lean = gain * ~tied, jnp.where(ordered, lean, noise)
    plan = Plan(weight * lean, jnp.zeros_like(frames))
    gain += problem.epsilon * plan.choices  # or the entropy would undo the lean
    spread = jnp.abs(gain - jnp.sum(actions[:, None] * gain, 0))
    rho = 0.3 * jnp.sum(actions[:, None] * frames * spread) + 1e-20
    return Iterate.unexamined(problem, plan, gain), Memory.first(gain, rho, tolerance, ordered)


def step(problem: Problem, old: Iterate, memory: Memory, tol: Array) -> tuple[Iterate, Memory]:
    remembered = (1 - _boldness(memory.slow_steps)) * jnp.clip(old.plan.choices, -_DEPTH, 80)
    # On a slow descent, a precise subproblem would be wasted.
    loose = jnp.minimum(old.certificate.gap, _FIRST_TOLERANCE)
    tolerance = jnp.where(memory.slow_steps > 0, loose, memory.tolerance)
    plan, potential, search = proximal_plan(
        problem,
        Plan(remembered, old.plan.frames),
        memory.gain,
        old.potential,
        memory.rho,
        tolerance,
    )
    new = Iterate.examine(problem, plan, potential)
    # A twentieth after one Newton step, no change after six, more if Newton gave up.
    ease = jnp.minimum(0.05 * 1.8 ** (search.steps - 1).astype(tol.dtype), 1)
    factor = jnp.where(search.error <= tolerance, ease, 4)
    memory = _adapt(*lax.stop_gradient((problem.epsilon, old, new, memory, factor)), tol)
    return new, memory._replace(
        gain=new.gain + _boldness(memory.slow_steps) * (new.gain - old.gain)
    )


def _adapt(
    epsilon: Array, old: Iterate, new: Iterate, memory: Memory, factor: Array, tol: Array
) -> Memory:
    """Choose the next step's size and precision from how the last one went."""
    before, after = old.certificate, new.certificate
    curvature = _curvature(old, new)
    # Each overshoot makes the curvature harder to forget, which ends any oscillation.
    overshoots = memory.overshoots + (curvature > 1.5 * (memory.rho + epsilon))
    fading = overshoots / (overshoots + 6)
    stable_rho = jnp.maximum(1.5 * curvature - epsilon, fading * memory.stable_rho)
    rho = jnp.minimum(factor * memory.rho, 1e3 * after.scale * (1 + after.gap))
    rho = jnp.maximum(rho, jnp.maximum(stable_rho, _least_rho(after)))

    downhill = (after.lagrangian < memory.lowest) & (1.5 * curvature <= epsilon)
    slow = downhill & (after.gap > 0.2 * before.gap) & ~after.holds(tol)
    # Forgetting blurs the plan by about `rho`, so that must not be held above the gap.
    slow &= (stable_rho <= _least_rho(after)) & (memory.patience <= 0)
    return memory._replace(
        rho=rho,
        tolerance=jnp.where(slow, memory.tolerance, _tighten(memory.tolerance, after, tol)),
        slow_steps=jnp.where(slow, memory.slow_steps + 1, 0),
        lowest=jnp.minimum(memory.lowest, after.lagrangian),
        stable_rho=stable_rho,
        overshoots=overshoots,
        patience=memory.patience - 1,
    )


def _boldness(slow_steps: Array) -> Array:
    """From 0 to 1: how far a step extrapolates the gain, and forgets the plan that it starts from.

    A sharp plan is slow to move, and the longer it has crept downhill, the further it has to go.
    """
    return slow_steps / (slow_steps + 2)


def _is_indifferent(gain: Array, frames: Array, actions: Array) -> Array:
    """Whether it is a number for each frame plus one for each action, to within rounding."""
    weights = actions[:, None] * frames
    within_frames = gain - matmul(actions, gain)
    preference = jnp.sum(weights * jnp.abs(within_frames - matmul(within_frames, frames)[:, None]))
    return preference <= 16 * jnp.finfo(gain.dtype).eps * jnp.sum(weights * jnp.abs(gain))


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
    length = jnp.sum(change * jnp.clip(log_change, -_DEPTH, _DEPTH))
    bend = jnp.sum(change * (old.gain - new.gain)) / (jnp.abs(length) + 1e-12)
    return jnp.where(old.certificate.gap < jnp.inf, bend, 0)
