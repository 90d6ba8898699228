"""The tables of docs/accuracy.md.

uv run python -m experiments.accuracy scores DATASET...
"""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import tyro

from usfgw_jax.cli.cache import keep_compiled_programs


def main(
    table: Literal["scores", "ablation", "conditions"],
    datasets: list[Path],
    /,
    seeds: int = 3,
    part: Literal["test", "train"] = "test",
    out: Path = Path("results/accuracy"),
) -> None:
    """Print a table of MoF / IoU, and write every trial to a CSV file.

    Args:
        table: Each kind of weak label; what each ingredient buys; or altered recordings.
        datasets: Folders with frame labels to score by.
        seeds: How many to average over.
        part: The videos to score. Tune on the training part.
        out: The folder for the CSV file and the runs.
    """
    # These import JAX, which must come after the choice of a compilation cache.
    from experiments.accuracy import ablation, conditions, scores
    from experiments.trials import Benchmark, Row, write_csv

    tables = {"scores": scores, "ablation": ablation, "conditions": conditions}
    variants: dict[str, Callable[[Benchmark, int], Row]] = tables[table].VARIANTS
    benchmarks = [Benchmark.open(folder, out / "trials", part) for folder in datasets]
    print("| | " + " | ".join(benchmark.name for benchmark in benchmarks) + " |")
    print("| --- " * (len(benchmarks) + 1) + "|")
    rows = []
    for variant, measure in variants.items():
        cells = []
        for benchmark in benchmarks:
            trials = [measure(benchmark, seed) for seed in range(seeds)]
            names = {"dataset": benchmark.name, "variant": variant}
            rows += [{**names, "seed": seed, **trial} for seed, trial in enumerate(trials)]
            shown = [key for key in ("mof", "iou", "share", "sure", "unsure") if key in trials[0]]
            cells.append(" / ".join(f"{np.mean([t[key] for t in trials]):.1f}" for key in shown))
        print(f"| {variant} | " + " | ".join(cells) + " |", flush=True)
    write_csv(out / f"{table}.csv", rows)


if __name__ == "__main__":
    logging.basicConfig(level=logging.ERROR)
    keep_compiled_programs()
    tyro.cli(main)
