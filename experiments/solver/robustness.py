"""Solve generated problems that the solver was not tuned on, and recheck it in float64.

uv run python -m experiments.solver.robustness
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

import usfgw_jax as uf
from data_prep.command import run
from experiments.solver.reference import Kernels, Objective

FAMILIES = ("rbf", "narrow rbf", "cosine", "distance", "log-probability", "asymmetric")
SPACES = ("squared distances", "distances", "graph", "shortest paths", "directed")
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


def draw_space(rng: np.random.Generator, space: str, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Two features a point, and the structure among the points."""
    centres = rng.normal(size=(rng.integers(1, 5), rng.integers(2, 7)))
    points = centres[rng.integers(len(centres), size=size)]
    points = points + rng.uniform(0.2, 1) * rng.normal(size=points.shape)
    distances = cdist(points, points)
    neighbours = distances.argsort(1).argsort(1) <= 4
    structure = {
        "squared distances": distances**2,
        "distances": distances,
        "graph": neighbours | neighbours.T,
        "shortest paths": np.minimum(shortest_path(neighbours, directed=False), 20),
        "directed": neighbours * rng.random(distances.shape),
    }[space]
    return points[:, :2], structure / max(structure.max(), 1e-9)


def draw_fused(rng: np.random.Generator, space: str, largest: int) -> Objective:
    """Two spaces of like size: balanced, semi-relaxed or unbalanced, with entropy or without."""
    sizes = rng.integers(largest // 4, largest + 1, 2)
    sizes = sizes if rng.random() < 0.5 else sizes[[0, 0]]
    (x, structure_x), (y, structure_y) = (draw_space(rng, space, size) for size in sizes.tolist())
    scale, cost = 10 ** rng.uniform(-2, 2), cdist(x, y, "sqeuclidean")
    matrices = scale * cost / cost.max(), scale**0.5 * structure_x, scale**0.5 * structure_y
    kernels: Any = tuple(matrix.astype("f") for matrix in matrices)
    a, b = (rng.lognormal(0, rng.choice([0, 1]), (n,)).astype("f") for n in sizes)
    soft = scale * 10 ** rng.uniform(-2, 0)
    tau = [(np.inf, np.inf), (np.inf, np.inf), (np.inf, 0), (soft, soft)][rng.integers(4)]
    epsilon = scale * 10 ** rng.uniform(-3.5, -1.5) * (rng.random() < 0.3)
    return Objective(kernels, min(rng.uniform(0.1, 1.4), 1), tau, epsilon, a, b, fused=True)


def padded(objective: Objective, frames: int, actions: int) -> Objective:
    """One compiled shape serves every problem of a set."""
    (k_vw, k_v, k_w), (a, b) = objective.kernels, objective.priors()
    rows, columns = (0, frames - len(a)), (0, actions - len(b))
    return objective._replace(
        kernels=(np.pad(k_vw, (rows, columns)), np.pad(k_v, rows), np.pad(k_w, columns)),
        frame_prior=np.pad(a, rows),
        action_prior=np.pad(b, columns),
    )


def outcome(objective: Objective, frames: int, actions: int) -> str:
    problem, (rows, columns) = padded(objective, frames, actions), objective.kernels[0].shape
    solver: Any = uf.fused_gromov_wasserstein if objective.fused else uf.solve
    solution = jax.device_get(solver(*problem.kernels, **problem.keywords))
    plan = solution.plan[:rows, :columns]
    if not np.isfinite(plan).all():
        return "not finite"
    if not solution.converged:
        return "not converged"
    gap = objective.gap(plan, solution.action_potential[:columns])
    return "confirmed" if gap <= 1e-4 and objective.marginal_error(plan) <= 1e-3 else "refuted"


def outcomes(count: int, seed: int) -> Counter[str]:
    rng = np.random.default_rng(seed)
    objectives = (draw_objective(rng, FAMILIES[index % len(FAMILIES)]) for index in range(count))
    return Counter(outcome(objective, MAX_FRAMES, MAX_ACTIONS) for objective in objectives)


def fused_outcomes(count: int, seed: int, largest: int) -> Counter[str]:
    rng = np.random.default_rng(seed)
    objectives = (draw_fused(rng, SPACES[index % len(SPACES)], largest) for index in range(count))
    return Counter(outcome(objective, largest, largest) for objective in objectives)


@jax.jit
def plan_gradient(kernels: Kernels, keywords: dict[str, Any], target: Any) -> Any:
    def loss(kernels: Kernels) -> tuple[jax.Array, jax.Array]:
        solution = uf.solve(*kernels, **keywords, grad="implicit")
        return jax.numpy.where(target > 0, solution.log_plan, 0).sum(), solution.converged

    return jax.grad(loss, has_aux=True)(kernels)


def gradient_problem(rng: np.random.Generator, family: str) -> tuple[Kernels, dict, np.ndarray]:
    """With an entropy of 0.001 to 0.3 of the kernels' size, and one target action a frame."""
    objective = draw_objective(rng, family)
    frames, actions = objective.kernels[0].shape
    size = max(np.abs(objective.gain(np.outer(*objective.priors()))).max(), 1e-3)
    objective = objective._replace(epsilon=size * 10 ** rng.uniform(-3, -0.5))
    target = np.zeros((MAX_FRAMES, MAX_ACTIONS), "f")
    target[np.arange(frames), rng.integers(actions, size=frames)] = 1
    problem = padded(objective, MAX_FRAMES, MAX_ACTIONS)
    return problem.kernels, problem.keywords | {"tau": np.array(problem.tau)}, target


def gradient_outcomes(count: int, seed: int) -> Counter[str]:
    """A confirmed problem has converged, and has a finite implicit gradient in float32."""
    rng, counts = np.random.default_rng(seed), Counter[str]()
    for index in range(count):
        gradients, converged = plan_gradient(
            *gradient_problem(rng, FAMILIES[index % len(FAMILIES)])
        )
        finite = all(np.isfinite(gradient).all() for gradient in gradients)
        counts["not converged" if not converged else "confirmed" if finite else "not finite"] += 1
    return counts


def main(count: int = 3000, seed: int = 2024) -> None:
    """Count how the solves end, and how many claims of convergence float64 confirms."""
    sets: dict[str, tuple[Callable[[int, int], Counter[str]], int]] = {
        "`solve`, up to 400 x 30": (outcomes, count),
        "FGW, up to 48 x 48": (partial(fused_outcomes, largest=48), count // 3),
        "FGW, up to 200 x 200": (partial(fused_outcomes, largest=200), count // 15),
        "implicit gradients, up to 400 x 30": (gradient_outcomes, count // 3),
    }
    endings = "confirmed", "refuted", "not converged", "not finite"
    print(f"| generated problems | count | {' | '.join(endings)} |\n{'| --- ' * 6}|")
    for name, (solve_set, size) in sets.items():
        counts = solve_set(size, seed)
        print(f"| {name} | {size} | {' | '.join(str(counts[e]) for e in endings)} |", flush=True)


if __name__ == "__main__":
    run(main)
