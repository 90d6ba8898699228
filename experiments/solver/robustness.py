"""Solve generated problems that the solver was not tuned on, and recheck it in float64.

uv run python -m experiments.solver.robustness
"""

from collections import Counter
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

import usfgw_jax as uf
from data_prep.command import run
from experiments.solver.reference import Kernels, Objective

FAMILIES = ("rbf", "narrow rbf", "cosine", "distance", "log-probability", "asymmetric")
MAX_FRAMES, MAX_ACTIONS = 400, 30


def draw_kernels(rng: np.random.Generator, family: str, frames: int, actions: int) -> Kernels:
    width = int(rng.integers(3, 17))
    words = rng.normal(size=(actions, width)) / width**0.5
    drift = np.cumsum(rng.normal(size=(frames, width)), 0) / (frames * width) ** 0.5
    noise = rng.uniform(0.1, 1) * rng.normal(size=drift.shape) / width**0.5
    clips = words[rng.integers(actions, size=frames // 8 + 1).repeat(8)[:frames]] + drift + noise
    pairs = (clips, words), (clips, clips), (words, words)
    d_vw, d_v, d_w = (
        cdist(x, y, "cosine" if family == "cosine" else "sqeuclidean") for x, y in pairs
    )
    if family == "cosine":
        return 1 - d_vw, 1 - d_v, 1 - d_w
    if family == "distance":
        return -d_vw, d_v, d_w
    lag = np.subtract.outer(np.arange(frames), np.arange(frames))
    if family == "log-probability":
        return log_softmax(-5 * d_vw, 1), np.exp(-np.abs(lag) / 5), np.eye(actions) * frames / 10
    if family == "asymmetric":
        return np.exp(-d_vw), np.exp(-d_v) * (lag > 0), rng.random((actions, actions))
    bandwidth = 0.1 if family == "narrow rbf" else rng.uniform(0.5, 4)
    return np.exp(-d_vw / bandwidth), np.exp(-d_v / bandwidth), np.exp(-d_w / bandwidth)


def draw_objective(rng: np.random.Generator, family: str) -> Objective:
    """Default settings or exact marginals, with any `beta`, kernel scale and skew of the priors."""
    frames = int(np.exp(rng.uniform(0, np.log(MAX_FRAMES + 1))))
    actions = int(rng.integers(1, MAX_ACTIONS + 1))
    k_vw, k_v, k_w = draw_kernels(rng, family, frames, actions)
    scale = 10 ** rng.uniform(-2, 2)
    kernels = (scale * k_vw).astype("f"), (scale * k_v).astype("f"), k_w.astype("f")
    a, b = (rng.lognormal(0, rng.uniform(0, 2.5), (n,)).astype("f") for n in k_vw.shape)
    beta = float(np.clip(rng.uniform(-0.1, 1.1), 0, 1))
    return Objective(kernels, beta, (np.inf, rng.choice([0.1, np.inf])), 0.0, a, b)


def solve_padded(objective: Objective) -> uf.Solution:
    """One compiled shape serves every problem."""
    frames, actions = objective.kernels[0].shape
    rows, columns = (0, MAX_FRAMES - frames), (0, MAX_ACTIONS - actions)
    k_vw, k_v, k_w = objective.kernels
    a, b = objective.priors()
    priors: dict[str, Any] = {"frame_prior": np.pad(a, rows), "action_prior": np.pad(b, columns)}
    solution: Any = uf.solve(
        np.pad(k_vw, (rows, columns)),
        np.pad(k_v, rows),
        np.pad(k_w, columns),
        **{**objective.keywords, **priors},
    )
    return solution._replace(
        plan=np.asarray(solution.plan)[:frames, :actions],
        action_potential=np.asarray(solution.action_potential)[:actions],
    )


def outcomes(count: int, seed: int) -> Counter[str]:
    rng, counts = np.random.default_rng(seed), Counter[str]()
    for index in range(count):
        objective = draw_objective(rng, FAMILIES[index % len(FAMILIES)])
        solution = solve_padded(objective)
        if not np.isfinite(solution.plan).all():
            counts["not finite"] += 1
        elif not solution.converged:
            counts["not converged"] += 1
        else:
            gap = objective.gap(solution.plan, solution.action_potential)
            holds = gap <= 1e-4 and objective.marginal_error(solution.plan) <= 1e-3
            counts["converged, confirmed" if holds else "converged, refuted"] += 1
    return counts


def main(count: int = 3000, seed: int = 2024) -> None:
    """Count how the solves end, and how many claims of convergence float64 confirms."""
    for outcome, number in outcomes(count, seed).most_common():
        print(f"{outcome:22}{number:6} of {count}")


if __name__ == "__main__":
    run(main)
