"""Run either iteration until the certificate holds, or for a fixed number of steps."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from usfgw_jax.transport.checks import Method
from usfgw_jax.transport.methods import appendix, proximal
from usfgw_jax.transport.methods.certificate import Iterate
from usfgw_jax.transport.numerics import repeat, varying_like
from usfgw_jax.transport.problem import Problem
from usfgw_jax.transport.solution import Solution, Status

_METHODS: dict[Method, Any] = {"badmm": proximal, "appendix": appendix}


class Controls(NamedTuple):
    """The arguments of `solve` that have no gradient."""

    tol: Array
    max_iterations: Array
    start: tuple[Array, Array] | None
    """The logarithm of an [I, J] plan, and the actions' potential."""
    ordered: Array | None
    """Whether the order of the points means time. None says yes, and spares the other start."""


class _State(NamedTuple):
    iterate: Iterate
    memory: Any
    iterations: Array
    certified_steps: Array
    receding: Array
    """The gap is not known to shrink: near a saddle point it is small, but grows."""


def run_to_convergence(
    method: Method, problem: Problem, controls: Controls, extra_steps: int
) -> tuple[Solution, Iterate]:
    """`extra_steps` go on past the certificate, whose gap is blind to the plan's last digits."""

    def unfinished(state: _State) -> Array:
        certificate = state.iterate.certificate
        polished = state.certified_steps >= extra_steps if extra_steps else True
        settled = certificate.holds(controls.tol) & polished & ~state.receding
        return ~(settled | jnp.isnan(certificate.gap)) & (
            state.iterations < controls.max_iterations
        )

    problem = problem.test_symmetry()
    state = repeat(
        unfinished,
        lambda state: _step(method, problem, controls, state),
        _start(method, problem, controls),
    )
    return _report(problem, controls, state), state.iterate


def run_unrolled(method: Method, problem: Problem, controls: Controls, steps: int) -> Solution:
    """Never stops early: from a good start the plan is right long before its derivative is."""

    @jax.checkpoint
    def step(state: _State, _: None) -> tuple[_State, None]:
        return _step(method, problem, controls, state), None

    state, _ = lax.scan(step, _start(method, problem, controls), length=steps)
    solution = _report(problem, controls, state)
    return solution._replace(value=problem.value(state.iterate.plan, state.iterate.mass))


def _start(method: Method, problem: Problem, controls: Controls) -> _State:
    warm = None
    if controls.start is not None:
        log_plan, potential = lax.stop_gradient(controls.start)
        warm = Iterate.examine(problem, problem.plan_from(log_plan.T), potential)
    iterate, memory = _METHODS[method].start(problem, warm, controls.tol, controls.ordered)
    # The certificate assumes a plan that a step has made, so even a warm start takes one.
    certificate = iterate.certificate._replace(marginal_error=jnp.full_like(controls.tol, jnp.inf))
    iterate = iterate._replace(certificate=certificate)
    state = _State(iterate, memory, jnp.int32(0), jnp.int32(0), jnp.bool_(True))
    return varying_like((problem, controls), state)


def _step(method: Method, problem: Problem, controls: Controls, state: _State) -> _State:
    iterate, memory = _METHODS[method].step(problem, state.iterate, state.memory, controls.tol)
    old, new = state.iterate.certificate, iterate.certificate
    held = old.holds(controls.tol)
    # Rounding moves the gap of a plan that has come to rest, so a fall of the value must agree.
    fell = old.value - new.value > 8 * jnp.finfo(new.value.dtype).eps * new.scale
    receding = jnp.isinf(old.gap) | ((new.gap > old.gap) & fell)
    return _State(iterate, memory, state.iterations + 1, state.certified_steps + held, receding)


def _report(problem: Problem, controls: Controls, state: _State) -> Solution:
    plan, mass, potential, _, certificate = state.iterate
    failed = jnp.isnan(certificate.gap)
    unconverged = jnp.where(failed, Status.FAILED.value, Status.MAX_ITERATIONS.value)
    status = jnp.where(certificate.holds(controls.tol), Status.CONVERGED.value, unconverged)
    poison = jnp.where(failed, jnp.nan, 0)
    return Solution(
        plan=mass.T + poison,
        log_plan=problem.log_mass(plan).T + poison,
        value=certificate.value + poison,
        status=status.astype(jnp.int32),
        iterations=state.iterations,
        gap=certificate.gap,
        action_potential=potential,
    )
