"""The default iteration."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from usfgw_jax.transport.certificate import Certificate, certify
from usfgw_jax.transport.numerics import TINY
from usfgw_jax.transport.problem import Plan, Problem
from usfgw_jax.transport.scaling import balance


class State(NamedTuple):
    plan: Plan
    potential: Array
    certificate: Certificate
    gain: Array
    rho: Array


def _position(prior: Array) -> Array:
    real = prior > 0
    return (jnp.cumsum(real) - 0.5).astype(prior.dtype) / real.sum() - 0.5


def start(problem: Problem, plan: Plan | None, potential: Array) -> State:
    frames, actions = problem.frames.prior, problem.actions.prior
    if plan is None:
        plan = Plan(0.3 * _position(actions)[:, None] * _position(frames), jnp.zeros_like(frames))
        gain = problem.linear
    else:
        gain = problem.gain(jnp.exp(problem.log_mass(plan)))
    weights = actions[:, None] * frames
    rho = jnp.sum(weights * jnp.abs(gain - jnp.sum(actions[:, None] * gain, 0))) + 1e-20
    unknown = jnp.full((), jnp.inf, gain.dtype)
    return State(plan, potential, Certificate(unknown, unknown, unknown, unknown), gain, rho)


def step(problem: Problem, state: State, tol: Array) -> State:
    rho = state.rho
    temperature = rho + problem.epsilon
    centre = jnp.clip(state.plan.choices, -15, 80)
    logits = (state.gain - state.potential[:, None] + rho * centre) / temperature
    plan, potential, steps = balance(
        logits,
        state.plan.frames * rho / temperature,
        state.potential,
        temperature,
        problem.frames,
        problem.actions,
        jnp.clip(30 * state.certificate.gap, 30 * tol, 0.03),
    )
    mass = jnp.exp(problem.log_mass(plan))
    potential -= jnp.sum(mass.sum(1) * potential)
    gain = problem.gain(mass)
    certificate = certify(problem, plan, mass, gain, potential)
    rho *= jnp.where(steps <= 4, 0.4, jnp.where(steps < 10, 1, 3)).astype(rho.dtype)
    rho = jnp.maximum(rho, certificate.scale * jnp.clip(certificate.gap, 1e-5, 1))
    return State(plan, potential, certificate, gain, lax.stop_gradient(rho))
