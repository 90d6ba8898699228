"""The objective. Inside the solver, matrices are actions by frames: that way they vectorise."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from usfgw_jax.errors import InputError
from usfgw_jax.transport.numerics import (
    TINY,
    divergence,
    log_sum_exp,
    masked_log,
    matmul,
    scatter_signs,
    shifted_logits,
)
from usfgw_jax.transport.operators import DenseKernel, Kernel, is_symmetric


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

    def wanted(self, potential: Array, weight: Array) -> Array:
        """The log ratio that a KL term of this weight asks for at this potential."""
        logits, _ = shifted_logits(potential, self.log_prior, weight + TINY)
        return self.rescale(jnp.where(self.exact, 0, logits))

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
    """The arguments of a solve, with their priors normalised and their padding cleared."""

    linear: Array
    """[J, I]: the linear term's gain, weighted."""
    k_v: Kernel
    k_w: Kernel
    structure_weight: Array
    frames: Marginal
    actions: Marginal
    epsilon: Array
    squares: tuple[Kernel, Kernel] | None = None
    """For the square loss, the symmetric parts of both kernels' elementwise squares."""
    allowed: Array | None = None
    """[J, I]: false for a pair that may get no mass."""
    symmetric: Array | None = None
    """Whether `k_v` was found to be symmetric. Its derivative need not be."""

    @property
    def log_choice_prior(self) -> Array:
        """[J, 1] or [J, I]: the logarithm of the actions' prior, for the pairs that are allowed."""
        log_prior = self.actions.log_prior[:, None]
        return log_prior if self.allowed is None else jnp.where(self.allowed, log_prior, -jnp.inf)

    def log_mass(self, plan: Plan) -> Array:
        return plan.choices + self.log_choice_prior + (plan.frames + self.frames.log_prior)

    def mass(self, plan: Plan) -> Array:
        return jnp.exp(self.log_mass(plan))

    def plan_from(self, log_mass: Array) -> Plan:
        """Normalise a [J, I] plan from elsewhere, and lift its zeros so that they can grow."""
        log_priors = self.log_choice_prior + self.frames.log_prior
        ratio = jnp.where(log_priors > -jnp.inf, jnp.maximum(log_mass - log_priors, -80), 0)
        frames = log_sum_exp(ratio + self.log_choice_prior)
        return Plan(ratio - frames, self.frames.normalise(frames))

    def forward(self, mass: Array) -> Array:
        """`Kv T Kw'`, weighted."""
        return self._across_actions(_product(self.k_v.apply, mass.T).T, 1, 0)

    def backward(self, mass: Array) -> Array:
        """`Kv' T Kw`, weighted."""
        return self._across_actions(_product(self.k_v.apply_transposed, mass.T).T, 0, 1)

    def gain(self, mass: Array) -> Array:
        """Minus the gradient of the linear and quadratic terms."""
        back = _product(self.k_v.apply_transposed, mass.T).T

        def if_asymmetric() -> Array:
            return self.forward(mass) + self._across_actions(back, 0, 1)

        if is_symmetric(self.k_v):
            cross = self._across_actions(back, 1, 1)
        elif self.symmetric is None:
            cross = if_asymmetric()
        else:
            cross = lax.cond(
                self.symmetric, lambda: self._across_actions(back, 1, 1), if_asymmetric
            )
        if self.squares is None:
            return self.linear + cross
        frames, actions = self.square_terms(mass.sum(0), mass.sum(1))
        return self.linear + (cross - frames - actions[:, None])

    def product_gain(self) -> Array:
        """The quadratic term's gain at the product of the priors, where it has low rank."""
        a, b = self.frames.prior, self.actions.prior
        cross = _vector_product(self.k_w.apply, b)[:, None] * self._probe(self.k_v.apply)[0]
        if is_symmetric(self.k_v) and is_symmetric(self.k_w):
            cross *= 2
        else:
            actions = _vector_product(self.k_w.apply_transposed, b)
            cross += actions[:, None] * self._probe(self.k_v.apply_transposed)[0]
        frames, actions = self.square_terms(a, b)
        return self.structure_weight * cross - frames - actions[:, None]

    def square_terms(self, frame_mass: Array, action_mass: Array) -> tuple[Array, Array]:
        """The gradient of the square loss's two marginal terms."""
        if self.squares is None:
            return jnp.zeros_like(frame_mass), jnp.zeros_like(action_mass)
        frames, actions = self.squares
        return (
            self.structure_weight * _vector_product(frames.apply, frame_mass),
            self.structure_weight * _vector_product(actions.apply, action_mass),
        )

    def square_value(self, frame_mass: Array, action_mass: Array) -> Array:
        frames, actions = self.square_terms(frame_mass, action_mass)
        return (jnp.sum(frames * frame_mass) + jnp.sum(actions * action_mass)) / 2

    def test_symmetry(self) -> "Problem":
        """Compare a dense `k_v` with its transpose on a scattered vector, to within rounding."""
        if is_symmetric(self.k_v) or not isinstance(self.k_v, DenseKernel):
            return self
        left, right = self._probe(self.k_v.apply_transposed)[1], self._probe(self.k_v.apply)[1]
        rounding = 32 * jnp.finfo(left.dtype).eps * jnp.abs(left).max()
        return self._replace(symmetric=jnp.abs(left - right).max() <= rounding)

    def penalty(self, plan: Plan, mass: Array, action_mass: Array) -> Array:
        """The three KL terms."""
        frame_mass = self.frames.mass(plan.frames)
        frames = self.frames.penalties(frame_mass, plan.frames)
        actions = self.actions.penalties(action_mass, self.actions.log_ratio(action_mass))
        entropy = self.epsilon * jnp.sum(mass * plan.choices)
        return jnp.sum(frames + self.epsilon * frame_mass * plan.frames) + actions.sum() + entropy

    def kernel_terms(self, mass: Array) -> Array:
        """The linear and quadratic terms."""
        value = -jnp.sum(mass * (self.linear + self.backward(mass)))
        return (
            value if self.squares is None else value + self.square_value(mass.sum(0), mass.sum(1))
        )

    def value(self, plan: Plan, mass: Array) -> Array:
        return self.kernel_terms(mass) + self.penalty(plan, mass, mass.sum(1))

    def _probe(self, apply: Callable[[Array], Array]) -> Array:
        """The products with the frames' prior and with a scattered vector, in one pass."""
        prior = self.frames.prior
        scattered = (1 + scatter_signs(jnp.ones(1), prior)[0]) * (prior > 0)
        return _product(apply, jnp.stack([prior, scattered.astype(prior.dtype)]).T).T

    def _across_actions(self, x: Array, plain: int, transposed: int) -> Array:
        """`(plain Kw + transposed Kw') @ x`, weighted."""
        k_w, weight = self.k_w, self.structure_weight
        if isinstance(k_w, DenseKernel):
            parts = [k_w.matrix] * plain + [k_w.matrix.T] * transposed
            return matmul(weight * sum(parts[1:], parts[0]), x)
        if is_symmetric(k_w):
            return (plain + transposed) * weight * _product(k_w.apply, x)
        products = [k_w.apply] * plain + [k_w.apply_transposed] * transposed
        return weight * sum(_product(apply, x) for apply in products)


def _product(apply: Callable[[Array], Array], x: Array) -> Array:
    product = apply(x)
    if product.shape != x.shape:
        raise InputError(f"A kernel must keep the shape {x.shape}, but returned {product.shape}.")
    return product.astype(x.dtype)


def _vector_product(apply: Callable[[Array], Array], x: Array) -> Array:
    return _product(apply, x[:, None])[:, 0]
