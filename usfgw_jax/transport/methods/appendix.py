"""Eqs. 14-18 of the paper as printed, for reproduction and as a baseline.

The kernels never reach its marginals, so it solves Eq. 5 only where both are exact.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from usfgw_jax.transport.methods.certificate import Iterate
from usfgw_jax.transport.numerics import log_sum_exp
from usfgw_jax.transport.problem import Marginal, Plan, Problem

# The paper's rho is 1, so it does not appear below.


class Side(NamedTuple):
    """An auxiliary marginal (`u` or `mu`), as log(mass / prior), and its multiplier."""

    log_ratio: Array
    multiplier: Array

    def update(self, marginal: Marginal) -> "Side":
        """Eq. 16 or 17, then Eq. 18. The plan's marginal that they read is this side itself."""
        give = marginal.softness / (1 + marginal.softness)
        log_ratio = marginal.normalise(give * (self.log_ratio - self.multiplier))
        change = marginal.mass(log_ratio) - marginal.mass(self.log_ratio)
        return Side(log_ratio, self.multiplier + change)


class Memory(NamedTuple):
    split: Array
    """`S`, as log(mass / both priors)."""
    multiplier: Array
    """`Z`."""
    frames: Side
    actions: Side


def start(
    problem: Problem, warm: Iterate | None, tol: Array, ordered: Array | None
) -> tuple[Iterate, Memory]:
    zeros = jnp.zeros_like(problem.linear)
    plan = problem.plan_from(zeros) if warm is None else warm.plan
    actions = problem.actions.log_ratio(problem.mass(plan).sum(1))
    sides = Side(plan.frames, zeros[0]), Side(actions, zeros[:, 0])
    return Iterate.unexamined(problem, plan, zeros), Memory(
        plan.choices + plan.frames, zeros, *sides
    )


def step(problem: Problem, iterate: Iterate, memory: Memory, tol: Array) -> tuple[Iterate, Memory]:
    frames, actions = problem.frames, problem.actions

    def mass_of(split: Array) -> Array:
        return problem.mass(Plan(split, jnp.zeros_like(frames.prior)))

    # Eq. 14
    split_gain = problem.linear + problem.forward(mass_of(memory.split))
    logits = split_gain - memory.multiplier + memory.split
    plan = Plan(logits - log_sum_exp(logits + problem.log_choice_prior), memory.frames.log_ratio)
    mass = problem.mass(plan)

    # Eq. 15
    logits = problem.backward(mass) + memory.multiplier + plan.choices + plan.frames
    potential = log_sum_exp((logits + frames.log_prior).T) - memory.actions.log_ratio
    split = logits - potential[:, None]

    multiplier = memory.multiplier + mass - mass_of(split)
    sides = memory.frames.update(frames), memory.actions.update(actions)
    # The marginals are fixed, so the square loss's marginal terms move the potential alone.
    potential -= problem.square_terms(mass.sum(0), mass.sum(1))[1]
    return Iterate.examine(problem, plan, potential), Memory(split, multiplier, *sides)
