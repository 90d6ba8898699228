"""The accuracy tables of docs/results.md.

uv run python -m experiments.accuracy sets DATASET...
"""

import logging
from pathlib import Path
from typing import Literal

import numpy as np
import tyro
from matplotlib.figure import Figure

from usfgw_jax.cli.cache import keep_compiled_programs


def main(
    table: Literal["sets", "labels", "timed", "trust", "conditions", "ablation"],
    datasets: list[Path],
    /,
    seeds: int = 3,
    part: Literal["test", "train"] = "test",
    rows: tuple[str, ...] = ("",),
    out: Path = Path("results/accuracy"),
) -> None:
    """Print a table of means over seeds, and write every trial to a CSV file.

    Args:
        table: Scores from sets; from other labels; by the share of timed clips, with a figure; on
            background and shuffled sets; on altered recordings; or without each ingredient.
        datasets: Folders with frame labels to score by.
        seeds: How many to average over.
        part: The clips to score. Choose settings on the training part.
        rows: Only the rows whose names hold one of these.
        out: The folder for the CSV file.
    """
    # These import JAX, which must come after the choice of a compilation cache.
    import jax

    from experiments.accuracy.clips import Corpus
    from experiments.accuracy.tables import TABLES, TIMED_SHARES
    from experiments.trials import write_csv

    corpora = [Corpus.open(folder) for folder in datasets]
    _print_row("", [corpus.name for corpus in corpora])
    _print_row("---", ["---"] * len(corpora))
    trials, ious = [], {}
    for name, variant in TABLES[table].items():
        if not any(words in name for words in rows):
            continue
        found = [[variant.measure(c, seed, part) for seed in range(seeds)] for c in corpora]
        jax.clear_caches()  # each kernel takes some of the few memory maps that Linux allows
        means = [[np.mean([t[key] for t in own]) for key in variant.shown] for own in found]
        _print_row(name, [" / ".join(f"{mean:.1f}" for mean in cell) for cell in means])
        ious[name] = np.array([[trial["iou"] for trial in own] for own in found])
        if name == "IoU":
            _print_row("IoU of the worst seed", [f"{iou:.1f}" for iou in ious[name].min(1)])
        for corpus, own in zip(corpora, found, strict=True):
            trials += [
                {"dataset": corpus.name, "row": name, "seed": n, **t} for n, t in enumerate(own)
            ]
        write_csv(out / f"{table}.csv", trials)
    by_row = np.array(list(ious.values())).mean(2)
    if table == "ablation" and len(corpora) > 1:
        _leave_one_dataset_out(list(ious), by_row)
    if table == "timed" and len(by_row) == len(TIMED_SHARES):
        counts = {c.name: np.ceil(np.multiply(TIMED_SHARES, len(c.train))) for c in corpora}
        _plot_timed(counts, by_row).savefig(out / "timed.png", dpi=110)


def _print_row(name: str, cells: list[str]) -> None:
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _leave_one_dataset_out(names: list[str], ious: np.ndarray) -> None:
    """What each dataset gets from the row that is best on all the others."""
    best = (ious.sum(1, keepdims=True) - ious).argmax(0)
    cells = [f"{ious[row, column]:.1f} ({names[row]})" for column, row in enumerate(best)]
    _print_row("the best row on the other datasets", cells)


def _plot_timed(counts: dict[str, np.ndarray], ious: np.ndarray) -> Figure:
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for (name, clips), scores in zip(counts.items(), ious.T, strict=True):
        axes.plot(clips, scores, "o-", label=name)
    axes.set_xscale("symlog", linthresh=3)
    ticks = 0, 3, 10, 30, 100, 300
    axes.set_xticks(ticks, map(str, ticks))
    axes.set(xlabel="timed training clips, beside sets for all", ylabel="IoU, %", xlim=(-0.3, None))
    figure.legend(loc="outside right center", frameon=False)
    return figure


if __name__ == "__main__":
    logging.basicConfig(level=logging.ERROR)
    keep_compiled_programs()
    tyro.cli(main)
