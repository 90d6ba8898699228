"""Check the solver on the default device against the CPU, and time it beside ott-jax.

    uv run python -m experiments.accelerator_check

On an H100 the goals are five times ott-jax's speed, and 20,000 problems a second.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

import usfgw_jax as uf
from data_prep.command import run
from experiments.solver import peers
from experiments.solver.problems import breakfast_videos, generated_problems
from experiments.solver.reference import Objective
from experiments.solver.timing import excess, print_times, time_calls

SETTINGS: dict[str, Any] = {"beta": 0.1, "tau": (np.inf, np.inf), "epsilon": 0.02}


def main(labels: Path | None = None, copies: int | None = None) -> None:
    """Exit with status 1 if the device and the CPU disagree.

    Args:
        labels: Breakfast's groundTruth/ and split files, for the real videos' sizes.
        copies: How often the 252 generated problems are repeated: 16 unless on a CPU.
    """
    device, cpu = jax.devices()[0], jax.devices("cpu")[0]
    print(f"Device: {device.device_kind}, JAX {jax.__version__}")
    if device == cpu:
        print("No accelerator found: this compares vmapped batches with solve_many on the CPU.")
    many = generated_problems(breakfast_videos(labels))
    timed = many * (copies or (1 if device == cpu else 16))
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
    rates = {
        name: f"{len(timed) / t.seconds:,.0f} problems a second" for name, t in timings.items()
    }
    print_times(f"{len(timed)} problems, epsilon 0.02, beta 0.1", timings, rates)

    with jax.default_device(cpu):
        expected = [solution.plan for solution in uf.solve_many(many, **SETTINGS)]
    objectives = [Objective(kernels, **SETTINGS) for kernels in many]
    worst = {}
    for name, solver in {"ours": ours, "ott-jax": ott}.items():
        worst[name] = np.abs(excess(objectives, buckets.solve(solver)[: len(many)], expected)).max()
        print(f"{name}: objectives within {worst[name]:.0e} of ours on the CPU")
    if not worst["ours"] <= 1e-3:
        sys.exit("The device and the CPU disagree.")


if __name__ == "__main__":
    run(main)
