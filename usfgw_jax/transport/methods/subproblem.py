"""One proximal step: the T-step in closed form, the S-step by Newton's method on its multiplier."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import zero_from_primal

from usfgw_jax.transport.methods.hessian import Hessian, solve_definite
from usfgw_jax.transport.methods.scaling import Search, column_sums, find_shift, row_masses
from usfgw_jax.transport.numerics import TINY, shifted_logits
from usfgw_jax.transport.problem import Marginal, Plan, Problem

_NEWTON_STEPS = 10
_NEWTON_RADIUS = 3.0


class _Subproblem(NamedTuple):
    """The scaling problem of one step, in units of its temperature `r = rho + epsilon`."""

    matrix: Array
    frame_logits: Array
    action_logits: Array
    """log(wanted mass / prior) before any shift."""
    frames: Marginal
    actions: Marginal
    frame_slack: Array
    """`r / (r + tau)`: how far the frames' masses follow the matrix."""
    action_slack: Array
    """`r / tau`: how fast an action's wanted log mass grows with its shift."""

    def frame_side(self, shift: Array) -> tuple[Array, Array]:
        """Each frame's sum over the shifted matrix, and log(its mass / its prior), unnormalised."""
        sums = column_sums(self.matrix, shift)
        return sums, self.frame_logits + self.frame_slack * jnp.log(sums)

    def action_side(self, shift: Array) -> Hessian:
        """The actions' masses, and how they respond to the shift."""
        sums, log_ratio = self.frame_side(shift)
        frame_mass = self.frames.mass(log_ratio)
        mass = row_masses(self.matrix, shift, frame_mass / sums)
        total = mass.sum()
        columns = jnp.sqrt(frame_mass / total) / sums
        return Hessian(self.matrix, jnp.exp(-shift), columns, mass / total, self.frame_slack)

    def wanted(self, shift: Array) -> Array:
        """log(mass / prior), as the actions' own term wants it."""
        return self.actions.normalise(self.action_logits + self.action_slack * shift)


def proximal_plan(
    problem: Problem, centre: Plan, gain: Array, potential: Array, rho: Array, tolerance: Array
) -> tuple[Plan, Array, Search]:
    """Minimise `-<gain, T> + rho KL(T | centre)` and the KL terms, from a guess of the potential.

    Returns the plan, the actions' potential and how Newton's search went.
    """
    frames, actions = problem.frames, problem.actions
    temperature = rho + problem.epsilon
    scores = gain - potential[:, None] + rho * centre.choices
    logits, peak = shifted_logits(scores, problem.log_choice_prior, temperature)
    frame_slack = temperature * frames.softness / (1 + temperature * frames.softness)
    subproblem = _Subproblem(
        matrix=jnp.exp(logits + problem.log_choice_prior),
        frame_logits=frames.centre(frame_slack * (peak + rho * centre.frames) / temperature),
        action_logits=potential * actions.softness,
        frames=frames,
        actions=actions,
        frame_slack=frame_slack,
        action_slack=temperature * actions.softness,
    )
    search = _newton_search(subproblem, tolerance)
    shift = search.shift
    sums, frame_ratio = subproblem.frame_side(shift)
    plan = Plan(logits - shift[:, None] - jnp.log(sums), frames.rescale(frame_ratio))
    return plan, potential + temperature * shift, search


@jax.custom_jvp
def _newton_search(subproblem: _Subproblem, tolerance: Array) -> Search:
    def newton_move(shift: Array) -> tuple[Array, Array]:
        hessian = subproblem.action_side(shift)
        mass, wanted = hessian.mass, subproblem.actions.mass(subproblem.wanted(shift))
        excess = mass - wanted
        # The logarithmic mean makes the move exact for the action's own term, however far off.
        log_excess = jnp.log((mass + TINY) / (wanted + TINY))
        between = jnp.where(jnp.abs(log_excess) > 1e-2, excess / log_excess, wanted)
        # By the maximum principle, this damping keeps every entry of the move within the radius.
        damping = jnp.abs(excess) / _NEWTON_RADIUS + 1e-6 * wanted
        error = jnp.abs(excess).sum()
        move, left = hessian.solve(subproblem.action_slack * between + damping, excess, tolerance)
        move = jnp.clip(move, -_NEWTON_RADIUS, _NEWTON_RADIUS)
        # A short move is in Newton's quadratic range, so its result needs no checking. A long one
        # is a guess, and not worth making once the error is small enough.
        length = jnp.abs(move).max() * (1 + subproblem.action_slack)
        idle = (error <= tolerance) & (length >= 1)
        return jnp.where(idle, 0, move), jnp.minimum(error * length + left, error)

    return find_shift(newton_move, subproblem.matrix, tolerance, _NEWTON_STEPS)


@_newton_search.defjvp
def _shift_tangent(primals: tuple, tangents: tuple) -> tuple[Search, Search]:
    """Differentiate the balance that the shift restores, and not the search for it."""
    subproblem, tolerance = primals
    search = _newton_search(subproblem, tolerance)
    shift = search.shift

    hessian = subproblem.action_side(shift)
    mass = hessian.mass

    def excess(subproblem: _Subproblem) -> Array:
        """In proportion to the masses: the search does not balance a tiny one, but this does."""
        log_wanted = subproblem.wanted(shift) + subproblem.actions.log_prior
        return subproblem.action_side(shift).mass - mass * log_wanted

    ridge = 16 * jnp.finfo(shift.dtype).eps
    matrix = hessian.dense((subproblem.action_slack + ridge) * mass)
    # Shifting every action alike changes nothing. This term rules that direction out.
    matrix += mass[:, None] * mass
    change = solve_definite(matrix, jax.jvp(excess, (subproblem,), (tangents[0],))[1])
    return search, jax.tree.map(zero_from_primal, search)._replace(shift=change)
