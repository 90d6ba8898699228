"""The problems that the solver's benchmarks run on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from experiments.solver.reference import Kernels, Objective
from usfgw_jax.data.truth import read_truth

BREAKFAST_FPS = 15


def rbf_kernels(
    frames: np.ndarray, actions: np.ndarray, bandwidth: float, order_weight: float = 0.1
) -> Kernels:
    """The paper's kernels."""
    times = np.arange(len(frames)) / len(frames)
    k_vw, k_v, k_w = (
        np.exp(-distances / bandwidth).astype(np.float32)
        for distances in (
            cdist(frames, actions, "sqeuclidean"),
            cdist(frames, frames, "sqeuclidean") + order_weight * np.abs(times[:, None] - times),
            cdist(actions, actions, "sqeuclidean"),
        )
    )
    return k_vw, k_v, k_w


def generated_codes(rng: np.random.Generator, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each action is a random point, and each frame a noisy copy of its action."""
    actions = 0.3 * rng.normal(size=(labels.max() + 1, 8))
    return actions[labels] + 0.25 * rng.normal(size=(len(labels), 8)), actions


def random_labels(rng: np.random.Generator, frames: int, actions: int) -> np.ndarray:
    """Every action in turn, for a random time."""
    shares = rng.dirichlet(np.full(actions, 2.0))
    return np.repeat(np.arange(actions), 1 + rng.multinomial(frames - actions, shares))


def generated_problems(videos: Sequence[np.ndarray]) -> list[Kernels]:
    rng = np.random.default_rng(0)
    return [rbf_kernels(*generated_codes(rng, labels), bandwidth=1.0) for labels in videos]


def breakfast_videos(labels: Path | None) -> list[np.ndarray]:
    """The 252 test videos' labels at a frame a second, or generated ones of like sizes."""
    if labels is not None:
        truth = read_truth(labels, part="test").values()
        return [np.unique(video[::BREAKFAST_FPS], return_inverse=True)[1] for video in truth]
    rng = np.random.default_rng(0)
    lengths = np.clip(rng.lognormal(4.55, 0.85, 252), 15, 557).astype(int)
    return [random_labels(rng, length, int(rng.integers(2, 12))) for length in lengths]


def one_problem(frames: int, actions: int) -> Kernels:
    return generated_problems([random_labels(np.random.default_rng(0), frames, actions)])[0]


def cloud_pairs(size: int, count: int) -> list[tuple[np.ndarray, ...]]:
    """Gaussian clouds in two and in three dimensions, each scaled to a diameter of 1."""
    rng = np.random.default_rng(0)

    def cloud(dimension: int) -> np.ndarray:
        points = rng.normal(size=(size, dimension))
        return (points / cdist(points, points).max()).astype(np.float32)

    return [(cloud(2), cloud(3)) for _ in range(count)]


def gromov_objective(clouds: Sequence[np.ndarray], epsilon: float) -> Objective:
    """Plain Gromov-Wasserstein between two clouds' squared distances."""
    x, y = (cdist(cloud, cloud, "sqeuclidean").astype(np.float32) for cloud in clouds)
    return Objective((np.zeros((len(x), len(y))), x, y), 1.0, epsilon=epsilon, fused=True)
