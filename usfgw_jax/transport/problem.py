"""The objective. Inside the solver, matrices are actions by frames: that way they vectorise."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from usfgw_jax.errors import InputError
from usfgw_jax.transport.numerics import (
    TINY,
    column_peaks,
    column_totals,
    divergence,
    log_sum_exp,
    masked_log,
    matmul,
)
from usfgw_jax.transport.operators import DenseKernel, FrameKernel, is_operator


class Inputs(NamedTuple):
    """The differentiable arguments of `solve`, as the user gave them."""

    k_vw: Array
    k_v: Array | FrameKernel
    k_w: Array
    frame_prior: Array
    action_prior: Array
    weights: Array
    """`beta`, the frames' `tau`, the actions' `tau` and `epsilon`."""


class Marginal(NamedTuple):
    """One side's term, `tau KL(mass | prior)`. A `log_ratio` is log(mass / prior)."""

    prior: Array
    log_prior: Array
    tau: Array
    """Zero where the marginal is exact, as the term is."""
    softness: Array
    """`1 / tau`: zero where the marginal is exact."""

    @classmethod
    def create(cls, weights: Array, tau: Array) -> "Marginal":
        weights = jnp.where(weights > 0, weights, jnp.where(weights == 0, 0, jnp.nan))
        prior = weights / weights.sum()
        tau += 1e-15  # A free marginal is the limit of a soft one.
        return cls(prior, masked_log(prior), jnp.where(jnp.isinf(tau), 0, tau), 1 / tau)

    @property
    def exact(self) -> Array:
        return self.softness == 0

    def normalise(self, log_ratio: Array) -> Array:
        """Shift it so that the mass sums to 1."""
        return self.rescale(self.centre(log_ratio))

    def centre(self, log_ratio: Array) -> Array:
        """Shift it so that the largest mass is 1."""
        return log_ratio - lax.stop_gradient((log_ratio + self.log_prior).max())

    def rescale(self, log_ratio: Array) -> Array:
        """`normalise`, for masses that cannot overflow."""
        return log_ratio - jnp.log(self.mass(log_ratio).sum())

    def mass(self, log_ratio: Array) -> Array:
        return jnp.exp(log_ratio + self.log_prior)

    def log_ratio(self, mass: Array) -> Array:
        # The gradient divides by the product of the prior and the floor, which must not underflow.
        return jnp.log(mass / jnp.where(self.prior > 0, self.prior, 1) + 1e-18)

    def logits(self, scores: Array, temperature: Array) -> tuple[Array, Array]:
        """`(scores - peaks) / temperature` and the peaks, so that no column's `weigh` overflows.

        The peaks come off before the division, as large logits would be too coarse in float32.
        """
        peaks = column_peaks(scores + temperature * self.log_prior[:, None])
        return jnp.minimum((scores - peaks) / temperature, 100), peaks

    def wanted(self, potential: Array, weight: Array) -> Array:
        """The log ratio that a KL term of this weight asks for at this potential."""
        logits, _ = self.logits(potential[:, None], weight + TINY)
        return self.rescale(jnp.where(self.exact, 0, logits[:, 0]))

    def weigh(self, logits: Array) -> Array:
        return jnp.exp(logits + self.log_prior[:, None])

    def penalties(self, mass: Array, log_ratio: Array) -> Array:
        """The term, entry by entry."""
        return self.tau * divergence(mass, self.prior, log_ratio)


class Plan(NamedTuple):
    """A plan as logarithms of ratios to the priors, which stay finite on padding."""

    choices: Array
    """[J, I]: log(P(action | frame) / action prior)."""
    frames: Array
    """[I]: log(frame mass / frame prior)."""


class Problem(NamedTuple):
    """The inputs with their priors normalised, their padding cleared and `beta` folded in."""

    linear: Array
    k_v: FrameKernel
    k_w: Array
    frames: Marginal
    actions: Marginal
    beta: Array
    epsilon: Array

    @classmethod
    def create(cls, inputs: Inputs) -> "Problem":
        beta, tau_frames, tau_actions, epsilon = inputs.weights
        frames, actions = inputs.frame_prior > 0, inputs.action_prior > 0
        k_v = inputs.k_v
        if not is_operator(k_v):
            k_v = DenseKernel(jnp.where(frames[:, None] & frames, k_v, 0))
        return cls(
            linear=(1 - beta) * jnp.where(actions[:, None] & frames, inputs.k_vw.T, 0),
            k_v=k_v,
            k_w=beta * jnp.where(actions[:, None] & actions, inputs.k_w, 0),
            frames=Marginal.create(inputs.frame_prior, tau_frames),
            actions=Marginal.create(inputs.action_prior, tau_actions),
            beta=beta,
            epsilon=epsilon,
        )

    def log_mass(self, plan: Plan) -> Array:
        log_frame_mass = plan.frames + self.frames.log_prior
        return plan.choices + self.actions.log_prior[:, None] + log_frame_mass

    def mass(self, plan: Plan) -> Array:
        return jnp.exp(self.log_mass(plan))

    def plan_from(self, log_mass: Array) -> Plan:
        """Normalise a [J, I] plan from elsewhere, and lift its zeros so that they can grow."""
        log_priors = self.actions.log_prior[:, None] + self.frames.log_prior
        ratio = jnp.where(log_priors > -jnp.inf, jnp.maximum(log_mass - log_priors, -80), 0)
        frames = log_sum_exp(ratio + self.actions.log_prior[:, None])
        return Plan(ratio - frames, self.frames.normalise(frames))

    def forward(self, mass: Array) -> Array:
        """`beta Kv T Kw'`."""
        return matmul(self.k_w, _product(self.k_v.apply, mass))

    def backward(self, mass: Array) -> Array:
        """`beta Kv' T Kw`."""
        return matmul(self.k_w.T, _product(self.k_v.apply_transposed, mass))

    def gain(self, mass: Array) -> Array:
        """Minus the gradient of the two kernel terms."""
        if getattr(self.k_v, "symmetric", False):
            return self.linear + self._replace(k_w=self.k_w + self.k_w.T).backward(mass)
        return self.linear + self.forward(mass) + self.backward(mass)

    def frame_terms(self, plan: Plan, mass: Array, structure: Array) -> list[Array]:
        """Each frame's linear, quadratic and KL terms, given `backward(mass)` or its like."""
        entropy = column_totals(mass * (plan.choices + plan.frames))
        penalties = self.frames.penalties(self.frames.mass(plan.frames), plan.frames)
        linear, quadratic = -column_totals(mass * self.linear), -column_totals(mass * structure)
        return [linear, quadratic, penalties + self.epsilon * entropy]

    def action_term(self, action_mass: Array) -> Array:
        return self.actions.penalties(action_mass, self.actions.log_ratio(action_mass)).sum()

    def value(self, plan: Plan, mass: Array) -> Array:
        frame_terms = self.frame_terms(plan, mass, self.backward(mass))
        return jnp.sum(sum(frame_terms)) + self.action_term(mass.sum(1))


def _product(apply: Callable[[Array], Array], mass: Array) -> Array:
    product = apply(mass.T)
    if product.shape != mass.T.shape:
        raise InputError(f"k_v must keep the shape {mass.T.shape}, but returned {product.shape}.")
    return product.T.astype(mass.dtype)
