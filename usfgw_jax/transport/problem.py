"""The objective. Inside the solver, matrices are actions by frames: that way they vectorise."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from usfgw_jax.transport.numerics import TINY, divergence, log_sum_exp, masked_log, matmul
from usfgw_jax.transport.operators import is_operator


class Inputs(NamedTuple):
    """The differentiable arguments of `solve`, as the user gave them."""

    k_vw: Array
    k_v: Any
    k_w: Array
    frame_prior: Array
    action_prior: Array
    weights: Array
    """`beta`, the frames' `tau`, the actions' `tau` and `epsilon`."""


class Marginal(NamedTuple):
    """One side's term, `tau KL(mass | prior)`."""

    prior: Array
    log_prior: Array
    tau: Array
    """Zero where the marginal is exact, as the term is."""
    softness: Array
    """`1 / tau`: zero where the marginal is exact."""

    @classmethod
    def create(cls, weights: Array, tau: Array) -> "Marginal":
        weights = jnp.where(weights > 0, weights, 0)
        prior = weights / weights.sum()
        tau += 1e-15  # A free marginal is the limit of a soft one.
        return cls(prior, masked_log(prior), jnp.where(jnp.isinf(tau), 0, tau), 1 / tau)

    @property
    def exact(self) -> Array:
        return self.softness == 0

    def normalise(self, log_ratio: Array) -> Array:
        """Shift log(mass / prior) so that the mass sums to 1."""
        log_ratio -= lax.stop_gradient(jnp.where(self.prior > 0, log_ratio, -jnp.inf).max())
        return log_ratio - log_sum_exp(log_ratio + self.log_prior)

    def mass(self, log_ratio: Array) -> Array:
        return jnp.exp(log_ratio + self.log_prior)

    def log_ratio(self, mass: Array) -> Array:
        return jnp.log((mass + TINY) / (self.prior + TINY))

    def penalty(self, mass: Array, log_ratio: Array) -> Array:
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
    k_v: Any
    k_w: Array
    symmetric: Array | None
    """Whether a dense `k_v` is."""
    frames: Marginal
    actions: Marginal
    epsilon: Array

    @classmethod
    def create(cls, inputs: Inputs) -> "Problem":
        beta, tau_frames, tau_actions, epsilon = inputs.weights
        frames, actions = inputs.frame_prior > 0, inputs.action_prior > 0
        k_v, symmetric = inputs.k_v, None
        if not is_operator(k_v):
            k_v = jnp.where(frames[:, None] & frames, k_v, 0)
            symmetric = jnp.all(k_v == k_v.T)
        return cls(
            linear=(1 - beta) * jnp.where(actions[:, None] & frames, inputs.k_vw.T, 0),
            k_v=k_v,
            k_w=beta * jnp.where(actions[:, None] & actions, inputs.k_w, 0),
            symmetric=symmetric,
            frames=Marginal.create(inputs.frame_prior, tau_frames),
            actions=Marginal.create(inputs.action_prior, tau_actions),
            epsilon=epsilon,
        )

    def log_mass(self, plan: Plan) -> Array:
        return (
            plan.choices + self.actions.log_prior[:, None] + (plan.frames + self.frames.log_prior)
        )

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
        return matmul(self.k_w, self._times_k_v(mass))

    def backward(self, mass: Array) -> Array:
        """`beta Kv' T Kw`."""
        return matmul(self.k_w.T, self._times_k_v_transposed(mass))

    def gain(self, mass: Array) -> Array:
        """Minus the gradient of the two kernel terms."""
        transposed = self._times_k_v_transposed(mass)
        if getattr(self.k_v, "symmetric", False):
            return self.linear + matmul(self.k_w + self.k_w.T, transposed)
        if self.symmetric is None:
            plain = self._times_k_v(mass)
        else:
            plain = lax.cond(self.symmetric, lambda: transposed, lambda: self._times_k_v(mass))
        return self.linear + matmul(self.k_w, plain) + matmul(self.k_w.T, transposed)

    def terms(self, plan: Plan, mass: Array, structure: Array) -> Array:
        """The objective's linear, quadratic and KL terms, given `forward(mass)` or its like."""
        action_mass = mass.sum(1)
        penalties = (
            self.frames.penalty(self.frames.mass(plan.frames), plan.frames)
            + self.actions.penalty(action_mass, self.actions.log_ratio(action_mass))
            + self.epsilon * jnp.sum(mass * (plan.choices + plan.frames))
        )
        return jnp.stack([-jnp.sum(mass * self.linear), -jnp.sum(mass * structure), penalties])

    def value(self, plan: Plan, mass: Array) -> Array:
        return self.terms(plan, mass, self.backward(mass)).sum()

    def _times_k_v(self, mass: Array) -> Array:
        if is_operator(self.k_v):
            return self.k_v.apply(mass.T).T
        return matmul(mass, self.k_v.T)

    def _times_k_v_transposed(self, mass: Array) -> Array:
        if is_operator(self.k_v):
            return self.k_v.apply_transposed(mass.T).T
        return matmul(mass, self.k_v)
