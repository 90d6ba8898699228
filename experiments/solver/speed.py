"""Time the solver beside POT and ott-jax, on generated problems and on one core.

    uv run python -m experiments.solver.speed [--labels BREAKFAST]

Each solver gets its loosest tolerance that keeps the marginals within 1e-3 in L1, and 95% of the
objectives within 1e-3 of its own converged ones. The ratio is the fastest peer's time over ours.
"Our objective" is the mean relative difference from that peer's, so below zero is better.
"""

import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
import ot
from ott.geometry.pointcloud import PointCloud
from threadpoolctl import threadpool_limits

import usfgw_jax as uf
from data_prep.command import run
from experiments.solver import peers, problems
from experiments.solver.race import Entrant, Table
from experiments.solver.reference import Kernels, Objective
from usfgw_jax.transport.entropic import entropic_transport

Case = Literal[
    "small",
    "square",
    "square_entropic",
    "tall",
    "many",
    "many_entropic",
    "gradient",
    "grid",
    "long",
]

OUR_TOLERANCES = 3e-3, 1e-3, 3e-4, 1e-4
POT_TOLERANCES = 1, 0.3, 0.1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-9
OTT_TOLERANCES = 0.1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5
OTT_MODES = {"ott-jax": True, "ott-jax without logarithms": False}
KERNEL_EPSILON, CLOUD_EPSILON = 0.02, 2e-3


def main(
    cases: tuple[Case, ...] = get_args(Case), labels: Path | None = None, cpu_time: bool = False
) -> None:
    """Benchmark the solver.

    Args:
        cases: The groups of rows to print.
        labels: Breakfast's groundTruth/ and split files, which give the 252 generated problems
            their sizes. Without them the sizes are generated too.
        cpu_time: Count the process's CPU time, for a machine that is busy with other work.
    """
    # POT's network simplex uses one core, so one is what all get.
    if not hasattr(os, "sched_setaffinity"):
        sys.exit("This benchmark holds every solver to one core, which needs Linux.")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    table = Table(time.process_time if cpu_time else time.perf_counter)
    many = problems.generated_problems(problems.breakfast_videos(labels))
    groups: dict[Case, Callable[[Table], None]] = {
        "small": partial(squares, {20: 20, 50: 20, 100: 10, 300: 4}),
        "square": partial(squares, {1000: 1}),
        "square_entropic": entropic_squares,
        "tall": tall,
        "many": partial(many_exact, many),
        "many_entropic": partial(many_entropic, many),
        "gradient": gradient,
        "grid": grid,
        "long": long_videos,
    }
    table.start()
    with threadpool_limits(1):
        for case in cases:
            groups[case](table)


def one_by_one(
    plan: Callable[[Any, float], Any], inputs: Sequence[Any], tolerances: Sequence[float]
) -> Entrant:
    return Entrant(lambda tolerance: [plan(each, tolerance) for each in inputs], tolerances)


def our_gromov_plan(epsilon: float, structures: Sequence[Any], tol: float) -> jax.Array:
    x, y = structures
    return uf.fused_gromov_wasserstein(None, x, y, epsilon=epsilon, tol=tol).plan


def pot_on_kernels(many: Sequence[Kernels], beta: float) -> dict[str, Entrant]:
    def plan(kernels: Kernels, tolerance: float) -> np.ndarray:
        return peers.pot_plan(kernels, beta, symmetric=True, tol_rel=tolerance)

    return {"POT": one_by_one(plan, many, POT_TOLERANCES)}


def squares(counts: dict[int, int], table: Table) -> None:
    def pot_plan(structures: Sequence[np.ndarray], tolerance: float) -> np.ndarray:
        return ot.gromov.gromov_wasserstein(*structures, symmetric=True, tol_rel=tolerance)

    @jax.jit
    def our_batch(stacked: Any, tol: float) -> jax.Array:
        return jax.lax.map(lambda structures: our_gromov_plan(0, structures, tol), stacked)

    def our_plans(stacked: Any, tol: float) -> list[np.ndarray]:
        return list(np.asarray(our_batch(stacked, tol)))

    for size, count in counts.items():
        objectives = [problems.gromov_objective(c, 0) for c in problems.cloud_pairs(size, count)]
        inputs = [objective.kernels[1:] for objective in objectives]
        stacked = tuple(map(np.stack, zip(*inputs, strict=True)))
        table.race(
            f"{count} of {size:,} x {size:,}, GW",
            objectives,
            Entrant(partial(our_plans, stacked), OUR_TOLERANCES),
            {"POT": one_by_one(pot_plan, inputs, POT_TOLERANCES)},
        )


def entropic_squares(table: Table) -> None:
    clouds = problems.cloud_pairs(1000, 1)[0]
    objective, ours = (
        problems.gromov_objective(clouds, CLOUD_EPSILON),
        partial(our_gromov_plan, CLOUD_EPSILON),
    )
    matrices = objective.kernels[1:]

    @partial(jax.jit, static_argnums=0)
    def ott_plan(logarithms: bool, structures: Any, outer: float) -> jax.Array:
        problem = None, *structures
        return peers.ott_fused(problem, 1, CLOUD_EPSILON, outer=outer, logarithms=logarithms).matrix

    def ott(structures: Any) -> dict[str, Entrant]:
        return {
            name: one_by_one(partial(ott_plan, mode), [structures], OTT_TOLERANCES)
            for name, mode in OTT_MODES.items()
        }

    def pot_plan(structures: Any, tolerance: float) -> np.ndarray:
        return peers.pot_entropic_plan(structures[0], structures[1], CLOUD_EPSILON, tolerance)

    case, on_device = f"1,000 x 1,000, GW, `epsilon` {CLOUD_EPSILON}", jax.device_put(matrices)
    rivals = ott(on_device) | {"POT": one_by_one(pot_plan, [matrices], (1e-3, 1e-4, 1e-5, 1e-6))}
    table.race(case, [objective], one_by_one(ours, [on_device], OUR_TOLERANCES), rivals)
    factors = [uf.LowRankKernel.squared_distances(cloud) for cloud in clouds]
    rivals = ott([PointCloud(jnp.array(cloud)).to_LRCGeometry() for cloud in clouds])
    table.race(
        "the same from points", [objective], one_by_one(ours, [factors], OUR_TOLERANCES), rivals
    )


def tall(table: Table, beta: float = 0.5) -> None:
    kernels = problems.one_problem(2000, 20)
    on_device = jax.device_put(kernels)
    # POT is told of the symmetry too.
    declared = on_device[0], uf.DenseKernel(on_device[1], symmetric=True), on_device[2]

    def ours(epsilon: float) -> Entrant:
        solve = partial(uf.solve, *declared, beta=beta, tau=np.inf, epsilon=epsilon)
        return Entrant(lambda tol: [solve(tol=tol).plan], OUR_TOLERANCES)

    @partial(jax.jit, static_argnums=0)
    def ott_plan(logarithms: bool, problem: Any, outer: float) -> jax.Array:
        options = {"outer": outer, "logarithms": logarithms}
        return peers.ott_solution(problem, beta, KERNEL_EPSILON, **options).matrix

    case = f"2,000 x 20, `beta` {beta}"
    table.race(case, [Objective(kernels, beta)], ours(0), pot_on_kernels([kernels], beta))
    table.race(
        f"{case}, `epsilon` {KERNEL_EPSILON}",
        [Objective(kernels, beta, epsilon=KERNEL_EPSILON)],
        ours(KERNEL_EPSILON),
        {
            name: one_by_one(partial(ott_plan, mode), [on_device], OTT_TOLERANCES)
            for name, mode in OTT_MODES.items()
        },
    )


def ours_on_many(many: Sequence[Kernels], **keywords: Any) -> Entrant:
    def plans(tol: float) -> list[Any]:
        return [solution.plan for solution in uf.solve_many(many, tau=np.inf, tol=tol, **keywords)]

    return Entrant(plans, OUR_TOLERANCES)


def many_exact(many: Sequence[Kernels], table: Table) -> None:
    for beta in (0.1, 0.5, 0.9):
        table.race(
            f"{len(many)} Breakfast-sized, `beta` {beta}",
            [Objective(kernels, beta) for kernels in many],
            ours_on_many(many, beta=beta),
            pot_on_kernels(many, beta),
        )


def many_entropic(many: Sequence[Kernels], table: Table) -> None:
    """ott-jax runs under `lax.map`, which a CPU prefers to `vmap`, and is padded beforehand."""
    buckets = peers.Buckets(many, jax.device_put)

    @partial(jax.jit, static_argnums=0)
    def ott_batch(logarithms: bool, beta: float, outer: float, batch: Any) -> jax.Array:
        solve = partial(peers.ott_solution, beta=beta, epsilon=KERNEL_EPSILON, outer=outer)
        return jax.lax.map(lambda problem: solve(problem, logarithms=logarithms).matrix, batch)

    def ott_plans(logarithms: bool, beta: float, outer: float) -> list[np.ndarray]:
        return buckets.solve(partial(ott_batch, logarithms, beta, outer))

    for beta in (0.1, 0.9):
        table.race(
            f"{len(many)} Breakfast-sized, `beta` {beta}, `epsilon` {KERNEL_EPSILON}",
            [Objective(kernels, beta, epsilon=KERNEL_EPSILON) for kernels in many],
            ours_on_many(many, beta=beta, epsilon=KERNEL_EPSILON),
            {
                name: Entrant(partial(ott_plans, mode, beta), OTT_TOLERANCES)
                for name, mode in OTT_MODES.items()
            },
        )


def gradient(table: Table, beta: float = 0.5) -> None:
    """Of the three kernels, for a batch of 32 problems as in a training step."""
    rng = np.random.default_rng(0)
    many = problems.generated_problems([problems.random_labels(rng, 140, 7) for _ in range(32)])
    batch = jax.device_put(peers.padded_batch(many)[:3])

    def ours(kernels: Kernels) -> jax.Array:
        return uf.solve(*kernels, beta=beta, tau=np.inf, epsilon=KERNEL_EPSILON, tol=1e-6).value

    def ott(logarithms: bool, kernels: Kernels) -> jax.Array:
        return (
            beta
            * peers.ott_solution(kernels, beta, KERNEL_EPSILON, logarithms=logarithms).reg_gw_cost
        )

    values = {"ours": ours} | {name: partial(ott, mode) for name, mode in OTT_MODES.items()}
    steps = {name: jax.jit(partial(jax.lax.map, jax.grad(value))) for name, value in values.items()}
    timings = table.time({name: partial(step, batch) for name, step in steps.items()})
    peer = min(OTT_MODES, key=lambda name: timings[name].seconds)
    mine, theirs = (timings[name].result[0] for name in ("ours", peer))
    error = np.linalg.norm(mine - theirs) / np.linalg.norm(mine)
    table.row("gradient of 32 of 140 x 7", timings, peer, f"gradients within {error:.0e}")


def grid(table: Table, size: int = 128) -> None:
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

    def ott(logarithms: bool, cost: jax.Array, weights: jax.Array) -> jax.Array:
        def one(cost: jax.Array, columns: jax.Array) -> jax.Array:
            options = {"lse_mode": logarithms, "inner_iterations": 5}
            return jnp.sum(cost * peers.ott_sinkhorn(cost, weights, columns, 0.1, **options).matrix)

        return jax.vmap(one)(cost, word_weights)

    def by_video(transport: Callable[..., jax.Array]) -> Callable[[], jax.Array]:
        def row(video: tuple[jax.Array, jax.Array]) -> jax.Array:
            return transport(1 - jnp.einsum("id,tjd->tij", video[0], words), video[1])

        return partial(jax.jit(partial(jax.lax.map, row)), (clips, clip_weights))

    rivals = {name: by_video(partial(ott, mode)) for name, mode in OTT_MODES.items()}
    timings = table.time({"ours": by_video(ours)} | rivals)
    peer = min(rivals, key=lambda name: timings[name].seconds)
    error = jnp.abs(timings[peer].result - timings["ours"].result).max()
    table.row(f"Sinkhorn, {size**2:,} of 64 x 32", timings, peer, f"costs within {error:.0e}")


def long_videos(table: Table, frames: int = 100_000, actions: int = 50) -> None:
    """No peer can hold the frames' kernel."""
    rng = np.random.default_rng(0)
    labels = problems.random_labels(rng, frames, actions)
    k_vw = uf.rbf_kernel(*problems.generated_codes(rng, labels), 1.0)
    # Scaled so that the two terms pull about equally at beta 0.5.
    k_v, k_w = uf.TemporalKernel(0.04 * frames), 25 * np.eye(actions)
    for beta in (0.1, 0.5):
        solution, seconds, _ = table.time({"": partial(uf.solve, k_vw, k_v, k_w, beta=beta)})[""]
        ending = (
            f"{uf.Status(int(solution.status)).name.lower()} in {solution.iterations} iterations"
        )
        case = f"{frames:,} x {actions}, temporal kernel, `beta` {beta}"
        print(f"| {case} | {1e3 * seconds:,.1f} ms | | none | | | {ending} |", flush=True)


if __name__ == "__main__":
    run(main)
