"""Time this checkout's commands beside another's, in one run and with the same libraries.

    git worktree add ../other COMMIT
    uv run python -m experiments.beside ../other --hapt HAPT --labels BREAKFAST

Training starts with a cold compilation cache, and `align` with a warm one.
"""

import compileall
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from data_prep.command import run
from experiments.commands import THIS_CHECKOUT, Commands, Usage
from experiments.workloads import breakfast_sized, median_file
from usfgw_jax.errors import InputError

_ALIGN_REPEATS = 5


def main(
    other: Path,
    /,
    hapt: Path | None = None,
    labels: Path | None = None,
    datasets: tuple[Literal["hapt", "breakfast"], ...] = ("hapt", "breakfast"),
    presets: tuple[Literal["default", "paper"], ...] = ("default", "paper"),
    repeats: int = 1,
    work: Path = Path("results/full_size"),
) -> None:
    """Print a table of `train`, and of `align` on one file: seconds and peak memory.

    Args:
        other: The folder of the other checkout.
        hapt: The dataset that `data_prep.hapt` makes.
        labels: Breakfast's groundTruth/ and split files. Without them its labels are generated too.
        datasets: The rows to measure.
        presets: The rows to measure.
        repeats: How often each training runs. The table has the median.
        work: Where generated features are kept between runs.
    """
    checkouts = other.resolve(), THIS_CHECKOUT
    if not (checkouts[0] / "usfgw_jax").is_dir():
        raise InputError(f"{other} is not a checkout of usfgw-jax")
    if "hapt" in datasets and hapt is None:
        raise InputError("give --hapt, or leave it out with --datasets breakfast")
    for checkout in checkouts:
        compileall.compile_dir(checkout / "usfgw_jax", quiet=1)
    print("| command | other, s | this, s | times as fast | processor, s | peak, GB |")
    print("| --- " * 6 + "|")
    for name in datasets:
        dataset = hapt.resolve() if hapt and name == "hapt" else None
        dataset = dataset or breakfast_sized(labels, work / ("narrow" if labels else "generated"))
        for preset in presets:
            with tempfile.TemporaryDirectory() as scratch:
                both = [Commands(Path(scratch, str(i)), None, c) for i, c in enumerate(checkouts)]
                train = "train", dataset, "--out", "run", "--overwrite", "--preset", preset
                compare(f"{name}, {preset}: train", both, train, repeats)
                scores = (f"{_test_iou(usfgw, dataset):.1%}" for usfgw in both)
                print(f"| {name}, {preset}: IoU of the test part | {' | '.join(scores)} | | | |")
                align = "align", "run", *median_file(dataset), "--out", "labels"
                for usfgw in both:
                    usfgw.measure(*align, cache="warm")
                compare(f"{name}, {preset}: align one file", both, align, _ALIGN_REPEATS, "warm")


def _test_iou(usfgw: Commands, dataset: Path) -> float:
    usfgw.measure("align", "run", dataset, "--out", "test-labels")
    return json.loads(usfgw.measure("evaluate", "test-labels", dataset, "--json").printed)["iou"]


def compare(
    title: str,
    both: Sequence[Commands],
    arguments: Sequence[object],
    repeats: int,
    cache: str | None = None,
) -> None:
    """The checkouts take turns, so that a change in the machine's load touches both."""

    def median(usages: Sequence[Usage]) -> Usage:
        return sorted(usages)[len(usages) // 2]

    turns = [[usfgw.measure(*arguments, cache=cache) for usfgw in both] for _ in range(repeats)]
    other, this = map(median, zip(*turns, strict=True))
    print(
        f"| {title} | {other.seconds:.2f} | {this.seconds:.2f} "
        f"| {other.seconds / this.seconds:.2f} "
        f"| {other.processor_seconds:.2f} and {this.processor_seconds:.2f} "
        f"| {other.gigabytes:.2f} and {this.gigabytes:.2f} |",
        flush=True,
    )


if __name__ == "__main__":
    run(main)
