"""Check and time the default device against this machine's CPU, on generated data.

    uv run python -m experiments.accelerator_check

On an H100 the goals are five times ott-jax's speed, 100,000 Breakfast-sized problems a second, and
Breakfast-sized training in 20 s.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from data_prep.command import run
from experiments.accelerator_check.products import Bench, Verdict
from experiments.workloads import BREAKFAST_VIDEOS, breakfast_sized, captioned

Check = Literal["default", "paper", "resume", "retrieval", "solver"]


def main(
    labels: Path | None = None,
    checks: tuple[Check, ...] = ("default", "paper", "resume", "retrieval", "solver"),
    every: int = 1,
    steps: int | None = None,
) -> None:
    """Exit with status 1 if the device and the CPU disagree, or a resumed run differs.

    Args:
        labels: Breakfast's groundTruth/ and split files, for the real videos' sizes.
        checks: Training and alignment with either preset, resuming those, retrieval, the solver.
        every: Use only every so many videos and problems, for a quick look.
        steps: Optimiser steps, in place of the usual number.
    """
    if "resume" in checks and not {"default", "paper"} & set(checks):
        sys.exit("resume repeats the training of a preset: check default or paper too")
    began, failed = time.perf_counter(), []
    with tempfile.TemporaryDirectory() as scratch:
        for verdict in _verdicts(Path(scratch), labels, checks, every, steps):
            print(f"{'ok' if verdict.passed else 'FAILED':8}{verdict.finding}", flush=True)
            failed += [] if verdict.passed else [verdict.finding]
    print(f"\nThe checks took {time.perf_counter() - began:.0f} s.")
    if failed:
        sys.exit("\n".join(["Failed:", *failed]))


def _verdicts(
    scratch: Path, labels: Path | None, checks: tuple[Check, ...], every: int, steps: int | None
) -> Iterator[Verdict]:
    bench = Bench(scratch, steps)
    print(bench.describe(), flush=True)
    for preset in (check for check in checks if check in ("default", "paper")):
        dataset = breakfast_sized(labels, scratch / "videos", every=every)
        yield from bench.alignment(dataset, preset)
        if "resume" in checks:
            yield bench.resume(dataset, preset)
    if "retrieval" in checks:
        yield from bench.retrieval(captioned(scratch / "captioned", BREAKFAST_VIDEOS // every))
    if "solver" in checks:
        # Last and late: once JAX starts in this process, it holds the accelerator.
        from experiments.accelerator_check.solver import check_solver

        yield check_solver(labels, every)


if __name__ == "__main__":
    run(main)
