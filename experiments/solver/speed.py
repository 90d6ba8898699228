"""Time the solver beside POT and ott-jax, on the same objective and at the same accuracy.

uv run python -m experiments.solver.speed [--labels BREAKFAST] [--trained RUN DATASET]
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

import usfgw_jax as uf
from data_prep.command import run
from experiments.solver import peers, problems
from experiments.solver.reference import Kernels, Objective
from experiments.solver.timing import excess, print_times, race, time_calls
from usfgw_jax.transport.entropic import entropic_transport

Case = Literal["exact", "baselines", "entropic", "large", "gradient", "grid"]

EPSILON = 0.02


def main(
    cases: tuple[Case, ...] = (
        "exact",
        "baselines",
        "entropic",
        "large",
        "gradient",
        "grid",
    ),
    labels: Path | None = None,
    trained: tuple[Path, Path] | None = None,
) -> None:
    """Benchmark the solver.

    Args:
        cases: The tables to print.
        labels: Breakfast's groundTruth/ and split files, which give the generated kernels their
            sizes. Without them the sizes are generated too.
        trained: A run of the paper preset and a dataset, whose kernels replace the generated ones.
    """
    if trained is None:
        many = problems.generated_problems(problems.breakfast_videos(labels))
    else:
        many = problems.trained_problems(*trained)
    tables: dict[Case, Callable[[], None]] = {
        "exact": partial(exact_marginals, many),
        "baselines": partial(baselines, many[::12]),
        "entropic": partial(entropic, many),
        "large": large,
        "gradient": gradients,
        "grid": grid,
    }
    for case in cases:
        tables[case]()


def our_plans(many: Sequence[Kernels], **keywords: Any) -> list[np.ndarray]:
    return [np.asarray(solution.plan) for solution in uf.solve_many(many, **keywords)]


def pot_plans(many: Sequence[Kernels], beta: float, **options: Any) -> list[np.ndarray]:
    return [peers.pot_plan(kernels, beta, **options) for kernels in many]


def loosened_pot(many: Sequence[Kernels], beta: float) -> Callable[[], list[np.ndarray]]:
    """POT, told of the symmetry, at the loosest tolerance that keeps 95% within 1e-3 of its own."""
    objectives, full = [Objective(kernels, beta) for kernels in many], pot_plans(many, beta)
    for tolerance in (1, 0.3, 0.1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-9):
        loosened = partial(pot_plans, many, beta, symmetric=True, tol_rel=tolerance)
        if np.quantile(excess(objectives, loosened(), full), 0.95) <= 1e-3:
            break
    return loosened


def exact_marginals(many: Sequence[Kernels]) -> None:
    for beta in (0.1, 0.5, 0.9):
        calls: dict[str, Callable[[], Any]] = {
            "ours": partial(our_plans, many, beta=beta, tau=np.inf),
            "ours at the default tau": partial(our_plans, many, beta=beta),
            "POT": partial(pot_plans, many, beta),
            "POT, loosened": loosened_pot(many, beta),
        }
        objectives = [Objective(kernels, beta) for kernels in many]
        race(f"{len(many)} problems, exact marginals, beta {beta}", objectives, calls, "POT")


def baselines(few: Sequence[Kernels]) -> None:
    buckets = peers.Buckets(few, place=lambda batch: batch)
    calls = {
        "ours": partial(our_plans, few, tau=np.inf),
        "ours, appendix": partial(our_plans, few, tau=np.inf, method="appendix"),
        "POT": partial(pot_plans, few, 0.1),
        "POT, batched": partial(buckets.solve, partial(peers.pot_batch_plans, beta=0.1)),
    }
    objectives = [Objective(kernels) for kernels in few]
    race(f"{len(few)} of the problems, exact marginals, beta 0.1", objectives, calls, "POT")


def entropic(many: Sequence[Kernels]) -> None:
    buckets = peers.Buckets(many, jax.device_put)

    @partial(jax.jit, static_argnums=0)
    def ott_plans(vmapped: bool, beta: float, batch: Any) -> jax.Array:
        def plan(problem: Any) -> jax.Array:
            return peers.ott_solution(problem, beta, EPSILON).matrix

        return jax.vmap(plan)(batch) if vmapped else jax.lax.map(plan, batch)

    for beta in (0.1, 0.5, 0.9):
        calls = {
            "ours": partial(our_plans, many, beta=beta, tau=np.inf, epsilon=EPSILON),
            "ott-jax, vmap": partial(buckets.solve, partial(ott_plans, True, beta)),
            "ott-jax, lax.map": partial(buckets.solve, partial(ott_plans, False, beta)),
        }
        objectives = [Objective(kernels, beta, epsilon=EPSILON) for kernels in many]
        race(f"{len(many)} problems, epsilon {EPSILON}, beta {beta}", objectives, calls, "ours")


def one_problem(frames: int, actions: int) -> Kernels:
    labels = problems.random_labels(np.random.default_rng(0), frames, actions)
    return problems.generated_problems([labels])[0]


def large(beta: float = 0.5) -> None:
    kernels = one_problem(2000, 20)
    on_device = jax.device_put(kernels)
    ott_plan = jax.jit(lambda problem: peers.ott_solution(problem, beta, EPSILON).matrix)
    exact: dict[str, Callable[[], Any]] = {
        "ours": lambda: [uf.solve(*on_device, beta=beta, tau=np.inf).plan],
        "POT": partial(pot_plans, [kernels], beta),
        "POT, loosened": loosened_pot([kernels], beta),
    }
    race(f"2,000 x 20, beta {beta}", [Objective(kernels, beta)], exact, "POT")
    smoothing: dict[str, Any] = {"beta": beta, "tau": np.inf, "epsilon": EPSILON}
    declared = on_device[0], uf.DenseKernel(on_device[1], symmetric=True), on_device[2]
    smooth = {
        "ours": lambda: [uf.solve(*on_device, **smoothing).plan],
        "ours, told of the symmetry": lambda: [uf.solve(*declared, **smoothing).plan],
        "ott-jax": lambda: [ott_plan(on_device)],
    }
    objective = Objective(kernels, beta, epsilon=EPSILON)
    race(f"2,000 x 20, beta {beta}, epsilon {EPSILON}", [objective], smooth, "ours")


def gradients(beta: float = 0.5) -> None:
    """Of the three kernels, for a batch of 32 problems as in a training step."""
    rng = np.random.default_rng(0)
    many = problems.generated_problems([problems.random_labels(rng, 140, 7) for _ in range(32)])
    batch, target = jax.device_put(peers.padded_batch(many)[:3]), rng.random((140, 7))
    solve = partial(uf.solve, beta=beta, tau=np.inf, epsilon=EPSILON)

    def through_plan(**keywords: Any) -> Callable[[Kernels], jax.Array]:
        return lambda kernels: jnp.sum(target * solve(*kernels, **keywords).plan)

    def compare(title: str, losses: dict[str, Callable[[Kernels], jax.Array]], judge: str) -> None:
        steps = {name: jax.jit(jax.vmap(jax.value_and_grad(f))) for name, f in losses.items()}
        timings = time_calls({name: partial(step, batch) for name, step in steps.items()})
        slopes = {name: timing.result[1][0] for name, timing in timings.items()}
        errors = {
            name: np.linalg.norm(slope - slopes[judge]) / np.linalg.norm(slopes[judge])
            for name, slope in slopes.items()
        }
        notes = {name: f"k_vw's gradient off by {error:.0e}" for name, error in errors.items()}
        print_times(f"32 problems of 140 x 7, {title}", timings, notes)

    values = {
        "ours": lambda kernels: solve(*kernels, tol=1e-6).value,
        "ours, tol 0": lambda kernels: solve(*kernels, tol=0, max_iterations=30).value,
        "ott-jax": lambda kernels: beta * peers.ott_solution(kernels, beta, EPSILON).reg_gw_cost,
    }
    compare("value and gradient, tol 1e-6", values, "ours, tol 0")
    plans = {
        "ours": through_plan(grad="implicit"),
        "ours, 10 steps unrolled": through_plan(grad="unroll", max_iterations=10),
        "ours, unrolled": through_plan(grad="unroll"),
    }
    compare("the plan's gradient, implicit", plans, "ours, unrolled")


def grid(size: int = 256) -> None:
    """Entropic transport of each video to each text, with generated tokens and lengths."""
    rng = np.random.default_rng(0)

    def side(length: int) -> tuple[jax.Array, jax.Array]:
        tokens = rng.normal(size=(size, length, 16))
        real = np.arange(length) < rng.integers(length // 4, length + 1, (size, 1))
        tokens /= np.linalg.norm(tokens, axis=-1, keepdims=True)
        return jnp.array(tokens), jnp.array(real / real.sum(1, keepdims=True))

    (clips, clip_weights), (words, word_weights) = side(64), side(32)

    def ours(cost: jax.Array, weights: jax.Array) -> jax.Array:
        return entropic_transport(cost, weights, word_weights).cost

    def ott(cost: jax.Array, weights: jax.Array, **options: Any) -> jax.Array:
        def one(cost: jax.Array, columns: jax.Array) -> jax.Array:
            return jnp.sum(cost * peers.ott_sinkhorn(cost, weights, columns, 0.1, **options).matrix)

        return jax.vmap(one)(cost, word_weights)

    def by_video(transport: Callable[..., jax.Array]) -> Callable[[], jax.Array]:
        def row(video: tuple[jax.Array, jax.Array]) -> jax.Array:
            return transport(1 - jnp.einsum("id,tjd->tij", video[0], words), video[1])

        return partial(jax.jit(partial(jax.lax.map, row)), (clips, clip_weights))

    calls = {
        "ours": by_video(ours),
        "ott-jax": by_video(ott),
        "ott-jax, no logarithms": by_video(partial(ott, lse_mode=False, inner_iterations=5)),
    }
    timings = time_calls(calls)
    errors = {name: jnp.abs(t.result - timings["ours"].result).max() for name, t in timings.items()}
    notes = {name: f"costs within {error:.0e} of ours" for name, error in errors.items()}
    print_times(f"{size} x {size} pairs of 64 x 32 tokens, epsilon 0.1", timings, notes)


if __name__ == "__main__":
    run(main)
