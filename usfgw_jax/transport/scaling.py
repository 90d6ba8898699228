"""Scale a positive matrix to its marginals: the convex subproblem of every iteration.

The frames' scaling has a closed form, which leaves one unknown for each action, its shift.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_factor, cho_solve

from usfgw_jax.transport.numerics import TINY, matmul, repeat, varying_like
from usfgw_jax.transport.problem import Marginal, Plan

MAX_SHIFT = 30.0
"""The matrix is exponentiated once, so larger shifts would meet entries that underflowed."""
NEWTON_STEPS = 10
_NEWTON_RADIUS = 3.0


class Scaling(NamedTuple):
    """`min_T r KL(T | a b' exp(logits))` plus the two marginal terms, in units of `r`."""

    matrix: Array
    """[J, I]: `b exp(logits)`, each frame divided by its largest entry."""
    frame_logits: Array
    frames: Marginal
    actions: Marginal
    frame_give: Array
    """`r / (r + tau)`: how far the frames' masses follow the matrix."""
    action_give: Array
    """`r / tau`: how fast an action's wanted log mass grows with its shift."""
    action_logits: Array
    """log(wanted mass / prior) before any shift."""

    def frame_side(self, shift: Array) -> tuple[Array, Array]:
        """Each frame's sum over the shifted matrix, and log(its mass / its prior)."""
        sums = matmul(jnp.exp(-shift), self.matrix)
        return sums, self.frames.normalise(self.frame_give * (self.frame_logits + jnp.log(sums)))

    def action_side(self, shift: Array) -> tuple[Array, Array, Array]:
        """The actions' masses, the masses that their term wants, and the frames' coupling."""
        sums, log_ratio = self.frame_side(shift)
        scale, frame_scale = jnp.exp(-shift), self.frames.mass(log_ratio) / sums
        mass = scale * matmul(self.matrix, frame_scale)
        wanted = self.actions.normalise(self.action_logits + self.action_give * shift)
        choices = self.matrix * scale[:, None]
        shared = matmul(choices * (frame_scale / sums), choices.T)
        coupling = (1 - self.frame_give) * shared + self.frame_give * mass[:, None] * mass
        return mass, self.actions.mass(wanted), coupling


def _laplacian(coupling: Array, diagonal: Array) -> Array:
    """The Hessian of the dual. Summing its diagonal from the rest keeps it definite in float32."""
    eye = jnp.eye(len(coupling), dtype=bool)
    links = jnp.where(eye, 0, coupling)
    degree = links.sum(1) * (1 + 16 * jnp.finfo(links.dtype).eps)
    return jnp.where(eye, degree + diagonal + TINY, -links)


def _solve(matrix: Array, vector: Array) -> Array:
    return cho_solve(cho_factor(matrix, lower=True), vector)


class _Search(NamedTuple):
    shift: Array
    error: Array
    steps: Array


def newton_step(scaling: Scaling, shift: Array) -> tuple[Array, Array]:
    mass, wanted, coupling = scaling.action_side(shift)
    excess = mass - wanted
    log_excess = jnp.log((mass + TINY) / (wanted + TINY))
    # The logarithmic mean makes the step exact for the action's own term, however far off it is.
    between = jnp.where(jnp.abs(log_excess) > 1e-2, excess / log_excess, wanted)
    # By the maximum principle this damping keeps every entry of the step within the radius.
    damping = jnp.abs(excess) / _NEWTON_RADIUS + 1e-6 * wanted
    hessian = _laplacian(coupling, scaling.action_give * between + damping)
    return _solve(hessian, excess), jnp.abs(excess).sum()


@jax.custom_jvp
def newton_shift(scaling: Scaling, tolerance: Array) -> tuple[Array, Array]:
    def unfinished(search: _Search) -> Array:
        return (search.error > tolerance) & (search.steps < NEWTON_STEPS)

    def step(search: _Search) -> _Search:
        move, error = newton_step(scaling, search.shift)
        return _Search(search.shift + move, error, search.steps + 1)

    start = _Search(
        jnp.zeros_like(scaling.action_logits), jnp.full_like(tolerance, jnp.inf), jnp.int32(0)
    )
    search = repeat(unfinished, step, varying_like((scaling, tolerance), start))
    return search.shift, search.steps.astype(search.shift.dtype)


@newton_shift.defjvp
def _shift_tangent(primals: tuple, tangents: tuple) -> tuple[tuple, tuple]:
    """Differentiate the balance that the shift restores, and not the search for it."""
    scaling, tolerance = primals
    shift, steps = newton_shift(scaling, tolerance)

    def excess(scaling: Scaling) -> Array:
        mass, wanted, _ = scaling.action_side(shift)
        return mass - wanted

    _, wanted, coupling = scaling.action_side(shift)
    ridge = 16 * jnp.finfo(shift.dtype).eps
    hessian = _laplacian(coupling, (scaling.action_give + ridge) * wanted)
    # Shifting every action alike changes nothing. The last term rules that direction out.
    hessian += wanted[:, None] * wanted
    change = jax.jvp(excess, (scaling,), (tangents[0],))[1]
    return (shift, steps), (_solve(hessian, change), jnp.zeros_like(steps))


def balance(
    logits: Array,
    frame_logits: Array,
    potential: Array,
    temperature: Array,
    frames: Marginal,
    actions: Marginal,
    tolerance: Array,
) -> tuple[Plan, Array, Array]:
    weighted = logits + actions.log_prior[:, None]
    peak = lax.stop_gradient(weighted.max(0))
    give = temperature * frames.softness
    scaling = Scaling(
        jnp.exp(weighted - peak),
        frame_logits + peak,
        frames,
        actions,
        give / (1 + give),
        temperature * actions.softness,
        potential * actions.softness,
    )
    shift, steps = newton_shift(scaling, tolerance)
    sums, frame_ratio = scaling.frame_side(shift)
    plan = Plan(logits - peak - shift[:, None] - jnp.log(sums), frame_ratio)
    return plan, potential + temperature * shift, steps
