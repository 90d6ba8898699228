"""The default iteration."""

import jax.numpy as jnp
from jax import Array, lax

from usfgw_jax.transport.certificate import Iterate
from usfgw_jax.transport.problem import Plan, Problem
from usfgw_jax.transport.subproblem import proximal_plan


def _position(prior: Array) -> Array:
    real = prior > 0
    return (jnp.cumsum(real) - 0.5).astype(prior.dtype) / real.sum() - 0.5


def start(problem: Problem, warm: Iterate | None) -> tuple[Iterate, Array]:
    frames, actions = problem.frames.prior, problem.actions.prior
    if warm is not None:
        return warm, warm.certificate.scale * jnp.clip(warm.certificate.gap, 1e-5, 1)
    plan = Plan(0.3 * _position(actions)[:, None] * _position(frames), jnp.zeros_like(frames))
    gain = problem.linear
    weights = actions[:, None] * frames
    rho = jnp.sum(weights * jnp.abs(gain - jnp.sum(actions[:, None] * gain, 0))) + 1e-20
    return Iterate.unexamined(plan, gain), lax.stop_gradient(rho)


def step(problem: Problem, iterate: Iterate, rho: Array, tol: Array) -> tuple[Iterate, Array]:
    plan, potential, steps = proximal_plan(
        problem, iterate, rho, jnp.clip(30 * iterate.certificate.gap, 30 * tol, 0.03)
    )
    iterate = Iterate.examine(problem, plan, potential)
    certificate = iterate.certificate
    rho *= jnp.where(steps <= 4, 0.4, jnp.where(steps < 10, 1, 3)).astype(rho.dtype)
    rho = jnp.maximum(rho, certificate.scale * jnp.clip(certificate.gap, 1e-5, 1))
    return iterate, lax.stop_gradient(rho)
