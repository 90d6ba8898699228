"""Time and memory for long videos with the temporal kernel, on generated kernels.

uv run python -m experiments.solver_long
"""

import resource
from functools import partial

import numpy as np

import usfgw_jax as uf
from experiments.solver_problems import generated_codes, random_labels
from experiments.solver_timing import time_calls

ACTIONS = 50


def main() -> None:
    for frames in (10_000, 100_000):
        rng = np.random.default_rng(0)
        k_vw = uf.rbf_kernel(*generated_codes(rng, random_labels(rng, frames, ACTIONS)), 1.0)
        # Scaled so that the two terms pull about equally at beta 0.5.
        k_v, k_w = uf.TemporalKernel(0.04 * frames), 25 * np.eye(ACTIONS)
        solve = partial(uf.solve, k_vw, k_v, k_w)
        calls = {
            "defaults": solve,
            "beta 0.5": partial(solve, beta=0.5),
            "beta 0.5, exact": partial(solve, beta=0.5, tau=np.inf),
        }
        for name, (solution, seconds, first) in time_calls(calls).items():
            status = uf.Status(int(solution.status)).name
            print(
                f"{frames:7} x {ACTIONS}, {name:16}{seconds:6.2f} s, first {first:5.2f} s,"
                f" {solution.iterations} iterations, {status}"
            )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts in kB.
    print(f"Peak memory of the process: {peak:.2f} GB")


if __name__ == "__main__":
    main()
