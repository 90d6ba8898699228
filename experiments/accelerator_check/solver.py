"""The solver on the default device: against the CPU, and timed beside ott-jax."""

from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

import usfgw_jax as uf
from experiments.accelerator_check.products import Verdict
from experiments.solver import peers
from experiments.solver.problems import breakfast_videos, generated_problems
from experiments.solver.reference import Objective
from experiments.solver.timing import excess, print_times, time_calls

SETTINGS: dict[str, Any] = {"beta": 0.1, "tau": (np.inf, np.inf), "epsilon": 0.02}
_COPIES = 16  # of the problems, so that an accelerator has enough to do


def check_solver(labels: Path | None, every: int) -> Verdict:
    device, cpu = jax.devices()[0], jax.devices("cpu")[0]
    many = generated_problems(breakfast_videos(labels)[::every])
    timed = many * (1 if device == cpu else _COPIES)
    buckets = peers.Buckets(timed, jax.device_put)

    @jax.jit
    @jax.vmap
    def ours(problem: Any) -> jax.Array:
        *kernels, a, b = problem
        return uf.solve(*kernels, frame_prior=a, action_prior=b, **SETTINGS).plan

    @jax.jit
    @jax.vmap
    def ott(problem: Any) -> jax.Array:
        return peers.ott_solution(problem, SETTINGS["beta"], SETTINGS["epsilon"]).matrix

    timings = time_calls(
        {
            "ours": lambda: [ours(batch) for batch in buckets.batches],
            "ott-jax": lambda: [ott(batch) for batch in buckets.batches],
            "ours, solve_many from the host": partial(uf.solve_many, timed, **SETTINGS),
        }
    )
    with jax.default_device(cpu):
        timings |= time_calls({"ours, on the CPU": partial(uf.solve_many, timed, **SETTINGS)})
    rates = {
        name: f"{len(timed) / t.seconds:,.0f} problems a second" for name, t in timings.items()
    }
    print_times(f"{len(timed)} problems, epsilon 0.02, beta 0.1", timings, rates)

    expected = [solution.plan for solution in timings["ours, on the CPU"].result[: len(many)]]
    objectives = [Objective(kernels, **SETTINGS) for kernels in many]
    worst = {
        name: np.abs(excess(objectives, buckets.solve(solver)[: len(many)], expected)).max()
        for name, solver in {"ours": ours, "ott-jax": ott}.items()
    }
    return Verdict(
        worst["ours"] <= 1e-3,
        f"solver: objectives within {worst['ours']:.0e} of the CPU's "
        f"(ott-jax's within {worst['ott-jax']:.0e})",
    )
