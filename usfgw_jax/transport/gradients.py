"""Run the iteration and give it a gradient."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values

from usfgw_jax.errors import InputError
from usfgw_jax.transport import badmm
from usfgw_jax.transport.numerics import repeat
from usfgw_jax.transport.problem import Inputs, Problem, Plan
from usfgw_jax.transport.solution import Solution


def iterate(inputs, tol, limit):
    problem = Problem.create(inputs)
    state = badmm.start(problem, None, jnp.zeros_like(inputs.action_prior))

    def unfinished(c):
        return ~c[0].certificate.holds(tol) & (c[1] < limit) & ~jnp.isnan(c[0].certificate.gap)

    state, n = repeat(
        unfinished, lambda c: (badmm.step(problem, c[0], tol), c[1] + 1), (state, jnp.int32(0))
    )
    log_plan = problem.log_mass(state.plan).T
    status = jnp.where(
        state.certificate.holds(tol), 0, jnp.where(jnp.isnan(state.certificate.gap), 2, 1)
    )
    return Solution(
        jnp.exp(log_plan),
        log_plan,
        state.certificate.value,
        status,
        n,
        state.certificate.gap,
        state.potential,
    ), state.plan


@jax.jit
def run(inputs, tol, limit):
    solution, plan = iterate(jax.lax.stop_gradient(inputs), tol, limit)
    return solution._replace(value=Problem.create(inputs).value(plan, solution.plan.T))
