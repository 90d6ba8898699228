"""Time whole commands on a workload of Breakfast's size: its real labels, with generated features.

The features are generated, so this measures speed and memory, and says nothing of accuracy.

    uv run python -m experiments.full_size BREAKFAST
"""

import tempfile
from pathlib import Path
from typing import Literal

from data_prep.command import run
from experiments.commands import Commands
from experiments.workloads import breakfast_sized, median_file

Check = Literal["paper", "default", "memory", "scaling"]

MEMORY_CAP = 2 * 10**9


def main(
    labels: Path,
    /,
    checks: tuple[Check, ...] = ("paper", "default", "memory", "scaling"),
    work: Path = Path("results/full_size"),
) -> None:
    """Time training and alignment at full size.

    Args:
        labels: A folder with Breakfast's groundTruth/ and split files.
        checks: Time either preset; train on more features than fit a memory cap (Linux); or
            train on a tenth of the videos, a third, and all.
        work: Where the generated features are kept between runs. They take 7 GB.
    """
    for check in checks:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            if check == "memory":
                stream_wide_features(scratch, breakfast_sized(labels, work / "wide", 2048, every=5))
            elif check == "scaling":
                compare_sizes(Commands(scratch), labels, work)
            else:
                time_commands(Commands(scratch), breakfast_sized(labels, work / "narrow"), check)


def train_and_align(usfgw: Commands, dataset: Path, preset: str) -> None:
    usfgw.time(f"{preset}: train", "train", dataset, "--out", "run", "--preset", preset)
    usfgw.time(f"{preset}: align the test part", "align", "run", dataset, "--out", "test")


def time_commands(usfgw: Commands, dataset: Path, preset: str) -> None:
    train_and_align(usfgw, dataset, preset)
    title = f"{preset}: align all videos"
    usfgw.time(title, "align", "run", dataset, "--out", "all", "--part", "all")
    for state in "cold", "warm":
        arguments = "align", "run", *median_file(dataset), "--out", state
        usfgw.time(f"{preset}: align one file, {state} cache", *arguments, cache="one file")


def stream_wide_features(scratch: Path, dataset: Path) -> None:
    """The cap is on what a process allocates, which leaves out the system's file cache."""
    size = sum(path.stat().st_size for path in (dataset / "features").glob("*.npy"))
    print(f"{size / 1e9:.1f} GB of 2,048-channel features under a cap of {MEMORY_CAP / 1e9:g} GB")
    train_and_align(Commands(scratch, MEMORY_CAP), dataset, "default")


def compare_sizes(usfgw: Commands, labels: Path, work: Path) -> None:
    """The stride is fixed, because a small dataset might get a finer one."""
    for every, name in {10: "tenth", 3: "third", 1: "narrow"}.items():
        dataset = breakfast_sized(labels, work / name, every=every)
        title = f"default: train on one video in {every}"
        usfgw.time(title, "train", dataset, "--out", name, "--stride", 15)


if __name__ == "__main__":
    run(main)
