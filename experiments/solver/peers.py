"""POT and ott-jax, set up to minimise the same objective as `solve` with exact marginals."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import ot
from ott.geometry.geometry import Geometry
from ott.problems.quadratic.quadratic_problem import QuadraticProblem
from ott.solvers import linear
from ott.solvers.linear.sinkhorn import Sinkhorn
from ott.solvers.quadratic.gromov_wasserstein import GromovWasserstein

from experiments.solver.reference import Kernels
from usfgw_jax.runtime.buckets import bucket_sizes


def pot_plan(kernels: Kernels, beta: float, **options: Any) -> np.ndarray:
    k_vw, k_v, k_w = kernels
    return ot.gromov.fused_gromov_wasserstein(-k_vw, k_v, k_w, alpha=beta / (2 - beta), **options)


def pot_entropic_plan(x: np.ndarray, y: np.ndarray, epsilon: float, tolerance: float) -> np.ndarray:
    """Plain Gromov-Wasserstein, with its inner Sinkhorn warm-started and loosened."""
    inner = 5e-4 / len(y) ** 0.5  # it tests an L2 norm, where the benchmark allows 1e-3 in L1
    return ot.gromov.entropic_gromov_wasserstein(
        x, y, epsilon=epsilon, symmetric=True, tol=tolerance, warmstart=True, stopThr=inner
    )


def ott_fused(
    problem: Sequence[Any],
    alpha: Any,
    epsilon: Any,
    threshold: Any = 1e-3,
    outer: Any = None,
    logarithms: bool = True,
) -> Any:
    """`problem` is a cost or None, two structures and, optionally, two normalised priors.

    `threshold` stops Sinkhorn, and `outer` the linearisations.
    ott-jax steps along half the square loss's gradient, hence the factors of 2.
    """
    cost, *structures = problem[:3]
    x, y = (s if isinstance(s, Geometry) else Geometry(s) for s in structures)
    quadratic = QuadraticProblem(
        x,
        y,
        None if cost is None else Geometry(cost),
        (1 - alpha) / (2 * alpha),
        **dict(zip("ab", problem[3:], strict=False)),
    )
    solver = GromovWasserstein(
        Sinkhorn(threshold=threshold, inner_iterations=5, lse_mode=logarithms),
        epsilon=epsilon / (2 * alpha),
        warm_start=True,
        min_iterations=0,
        threshold=10 * threshold if outer is None else outer,
        max_iterations=200,
    )
    return solver(quadratic)


def ott_solution(problem: Sequence[Any], beta: Any, epsilon: Any, **options: Any) -> Any:
    """The same for the three kernels of `solve`."""
    k_vw, *others = problem
    return ott_fused((1 - k_vw, *others), beta / (2 - beta), epsilon * 2 / (2 - beta), **options)


def ott_sinkhorn(cost: Any, a: Any, b: Any, epsilon: float, **options: Any) -> Any:
    return linear.solve(Geometry(cost, epsilon=epsilon), a, b, **options)


class Buckets:
    """Problems padded to four shapes as `solve_many` pads them, for a peer to batch over."""

    def __init__(self, problems: Sequence[Kernels], place: Callable[[Any], Any]) -> None:
        self.shapes = [k_vw.shape for k_vw, _, _ in problems]
        sizes = np.array(bucket_sizes([frames for frames, _ in self.shapes], power=1.5))
        self.members = [np.flatnonzero(sizes == size).tolist() for size in np.unique(sizes)[::-1]]
        self.batches = [
            place(padded_batch([problems[index] for index in members])) for members in self.members
        ]

    def solve(self, solve_batch: Callable[[Any], Any]) -> list[np.ndarray]:
        """Each problem's plan. The buckets run side by side, as they do in `solve_many`."""
        with ThreadPoolExecutor(len(self.batches)) as pool:
            results = pool.map(lambda batch: np.asarray(solve_batch(batch)), self.batches)
            plans = {
                index: plan
                for members, batch in zip(self.members, results, strict=True)
                for index, plan in zip(members, batch, strict=True)
            }
        return [plans[index][:rows, :columns] for index, (rows, columns) in enumerate(self.shapes)]


def padded_batch(problems: Sequence[Kernels]) -> tuple[np.ndarray, ...]:
    """The three kernels and two uniform priors, each stacked and padded with zeros."""

    def stack(*arrays: np.ndarray) -> np.ndarray:
        shape = np.max([array.shape for array in arrays], axis=0)
        return np.stack([np.pad(x, [(0, n) for n in shape - x.shape]) for x in arrays])

    def with_priors(kernels: Kernels) -> tuple[np.ndarray, ...]:
        return *kernels, *(np.full(size, 1 / size, np.float32) for size in kernels[0].shape)

    return jax.tree.map(stack, *map(with_priors, problems))
