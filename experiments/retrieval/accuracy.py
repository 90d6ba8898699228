"""Test scores of the default retrieval model over several seeds, and the CPU time of training.

uv run python -m experiments.retrieval.accuracy DATASET...
"""

import time
from pathlib import Path

import numpy as np

from data_prep.command import run
from experiments.trials import write_csv
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.metrics import format_metrics
from usfgw_jax.retrieval.training import train_retrieval


def main(datasets: list[Path], /, seeds: int = 3, out: Path = Path("results/retrieval")) -> None:
    """Train and test on each dataset.

    Args:
        datasets: Retrieval datasets with a test part.
        seeds: Runs for each.
        out: Where the runs and a table for each dataset go.
    """
    for dataset in datasets:
        name, rows = dataset.resolve().name, []
        for seed in range(seeds):
            began = time.process_time()
            config, folder = RetrievalConfig(seed=seed), out / f"{name}-{seed}"
            retriever = train_retrieval(dataset, config, out=folder, overwrite=True)
            seconds = time.process_time() - began
            rows.append({"seed": seed, "cpu_seconds": seconds, **retriever.evaluate(dataset)})
            write_csv(out / f"{name}.csv", [in_percent(row) for row in rows])
        means = {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
        print(f"{name}: mean of {seeds} seeds, {means['cpu_seconds']:.0f} CPU seconds a run")
        print(format_metrics(means), flush=True)


def in_percent(row: dict[str, float]) -> dict[str, float]:
    return {key: 100 * value if "r@" in key else value for key, value in row.items()}


if __name__ == "__main__":
    run(main)
