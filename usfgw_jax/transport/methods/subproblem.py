"""One proximal step: the T-step in closed form, the S-step by Newton's method on its multiplier."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import zero_from_primal
from jax.scipy.linalg import cho_factor, cho_solve

from usfgw_jax.transport.methods.certificate import Iterate
from usfgw_jax.transport.methods.scaling import Search, column_sums, find_shift, row_masses
from usfgw_jax.transport.numerics import TINY, matmul
from usfgw_jax.transport.problem import Marginal, Plan, Problem

_NEWTON_STEPS = 10
_NEWTON_RADIUS = 3.0
DEPTH = 10.0
"""How far down a step remembers a logit. From further down it would take too long to return."""


class _Subproblem(NamedTuple):
    """The scaling problem of one step, in units of its temperature `r = rho + epsilon`."""

    matrix: Array
    frame_logits: Array
    action_logits: Array
    """log(wanted mass / prior) before any shift."""
    frames: Marginal
    actions: Marginal
    frame_give: Array
    """`r / (r + tau)`: how far the frames' masses follow the matrix."""
    action_give: Array
    """`r / tau`: how fast an action's wanted log mass grows with its shift."""

    def frame_side(self, shift: Array) -> tuple[Array, Array]:
        """Each frame's sum over the shifted matrix, and log(its mass / its prior), unnormalised."""
        sums = column_sums(self.matrix, shift)
        return sums, self.frame_logits + self.frame_give * jnp.log(sums)

    def action_side(self, shift: Array) -> tuple[Array, Array, Array]:
        """The actions' masses, the masses their term wants, and how much each pair competes."""
        sums, log_ratio = self.frame_side(shift)
        frame_mass = self.frames.mass(log_ratio)
        mass = row_masses(self.matrix, shift, frame_mass / sums)
        root = self.matrix * jnp.exp(-shift)[:, None] * (jnp.sqrt(frame_mass) / sums)
        total = mass.sum()
        mass, shared = mass / total, matmul(root, root.T) / total
        rivalry = (1 - self.frame_give) * shared + self.frame_give * mass[:, None] * mass
        wanted = self.actions.normalise(self.action_logits + self.action_give * shift)
        return mass, self.actions.mass(wanted), rivalry


def proximal_plan(
    problem: Problem, iterate: Iterate, rho: Array, tolerance: Array
) -> tuple[Plan, Array, Search]:
    """Minimise the objective linearised at the iterate, plus `rho KL(T | its plan)`.

    Returns the plan, the actions' potential and how Newton's search went.
    """
    frames, actions, potential = problem.frames, problem.actions, iterate.potential
    temperature = rho + problem.epsilon
    centre = jnp.clip(iterate.plan.choices, -DEPTH, 80)
    scores = iterate.gain - potential[:, None] + rho * centre
    logits, peak = actions.logits(scores, temperature)
    frame_give = temperature * frames.softness / (1 + temperature * frames.softness)
    subproblem = _Subproblem(
        matrix=actions.weigh(logits),
        frame_logits=frames.centre(frame_give * (peak + rho * iterate.plan.frames) / temperature),
        action_logits=potential * actions.softness,
        frames=frames,
        actions=actions,
        frame_give=frame_give,
        action_give=temperature * actions.softness,
    )
    search = _newton_search(subproblem, tolerance)
    shift = search.shift
    sums, frame_ratio = subproblem.frame_side(shift)
    plan = Plan(logits - shift[:, None] - jnp.log(sums), frames.rescale(frame_ratio))
    return plan, potential + temperature * shift, search


@jax.custom_jvp
def _newton_search(subproblem: _Subproblem, tolerance: Array) -> Search:
    def newton_move(shift: Array) -> tuple[Array, Array]:
        mass, wanted, rivalry = subproblem.action_side(shift)
        excess = mass - wanted
        # The logarithmic mean makes the move exact for the action's own term, however far off.
        log_excess = jnp.log((mass + TINY) / (wanted + TINY))
        between = jnp.where(jnp.abs(log_excess) > 1e-2, excess / log_excess, wanted)
        # By the maximum principle, this damping keeps every entry of the move within the radius.
        damping = jnp.abs(excess) / _NEWTON_RADIUS + 1e-6 * wanted
        hessian = _laplacian(rivalry, subproblem.action_give * between + damping)
        move, error = _solve(hessian, excess), jnp.abs(excess).sum()
        # A short move is in Newton's quadratic range, so its result needs no checking. A long one
        # is a guess, and not worth making once the error is small enough.
        length = jnp.abs(move).max() * (1 + subproblem.action_give)
        idle = (error <= tolerance) & (length >= 1)
        return jnp.where(idle, 0, move), error * jnp.minimum(length, 1)

    return find_shift(newton_move, subproblem.matrix, tolerance, _NEWTON_STEPS)


@_newton_search.defjvp
def _shift_tangent(primals: tuple, tangents: tuple) -> tuple[Search, Search]:
    """Differentiate the balance that the shift restores, and not the search for it."""
    subproblem, tolerance = primals
    search = _newton_search(subproblem, tolerance)
    shift = search.shift

    def excess(subproblem: _Subproblem) -> Array:
        mass, wanted, _ = subproblem.action_side(shift)
        return mass - wanted

    _, wanted, rivalry = subproblem.action_side(shift)
    ridge = 16 * jnp.finfo(shift.dtype).eps
    hessian = _laplacian(rivalry, (subproblem.action_give + ridge) * wanted)
    # Shifting every action alike changes nothing. This term rules that direction out.
    hessian += wanted[:, None] * wanted
    change = jax.jvp(excess, (subproblem,), (tangents[0],))[1]
    return search, jax.tree.map(zero_from_primal, search)._replace(shift=_solve(hessian, change))


def _laplacian(rivalry: Array, diagonal: Array) -> Array:
    """The Hessian of the dual. Summing its diagonal from the rest keeps it definite in float32."""
    eye = jnp.eye(len(rivalry), dtype=bool)
    links = jnp.where(eye, 0, rivalry)
    degree = links.sum(1) * (1 + 16 * jnp.finfo(links.dtype).eps)
    return jnp.where(eye, degree + diagonal + TINY, -links)


def _solve(matrix: Array, vector: Array) -> Array:
    return cho_solve(cho_factor(matrix, lower=True), vector)
