"""Time and memory for long videos with the temporal kernel, on generated kernels.

uv run python -m experiments.solver.long
"""

import resource
from functools import partial
from typing import Any

import numpy as np

import usfgw_jax as uf
from experiments.solver.problems import generated_codes, random_labels
from experiments.solver.timing import time_calls

ACTIONS = 50


def outcome(*kernels: Any, **keywords: Any) -> str:
    solution = uf.solve(*kernels, **keywords)
    return f"{solution.iterations} iterations, {uf.Status(int(solution.status)).name}"


def main() -> None:
    for frames in (10_000, 100_000):
        rng = np.random.default_rng(0)
        k_vw = uf.rbf_kernel(*generated_codes(rng, random_labels(rng, frames, ACTIONS)), 1.0)
        # Scaled so that the two terms pull about equally at beta 0.5.
        k_v, k_w = uf.TemporalKernel(0.04 * frames), 25 * np.eye(ACTIONS)
        for keywords in ({}, {"beta": 0.5}, {"beta": 0.5, "tau": np.inf}):
            solve = partial(outcome, k_vw, k_v, k_w, **keywords)
            result, seconds, first = time_calls({"ours": solve})["ours"]
            print(f"{frames:7} {keywords!s:26}{seconds:6.2f} s, first {first:5.2f} s, {result}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts in kB.
    print(f"Peak memory of the process: {peak:.2f} GB")


if __name__ == "__main__":
    main()
