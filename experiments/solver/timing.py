"""Time solvers side by side, and judge their plans by one objective."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from experiments.solver.reference import Objective


class Timing(NamedTuple):
    result: Any
    seconds: float
    """The median of the warm runs."""
    first_seconds: float
    """The first run, which compiles whatever has not been compiled yet."""


def time_calls(
    calls: Mapping[str, Callable[[], Any]], clock: Callable[[], float] = time.perf_counter
) -> dict[str, Timing]:
    """Run each call once, then up to 15 times warm, or for half a second if that is less."""

    def timed(call: Callable[[], Any]) -> tuple[Any, float]:
        start = clock()
        return jax.block_until_ready(call()), clock() - start

    def measure(call: Callable[[], Any]) -> Timing:
        (result, first), warm = timed(call), [timed(call)[1]]
        while len(warm) < 15 and sum(warm) < 0.5:
            warm.append(timed(call)[1])
        return Timing(result, float(np.median(warm)), first)

    return {name: measure(call) for name, call in calls.items()}


def excess(objectives: Sequence[Objective], plans: Sequence, reference: Sequence) -> np.ndarray:
    """By what share each plan's objective lies above that of the reference plan."""
    values, targets = (
        np.array([objective.value(plan) for objective, plan in zip(objectives, each, strict=True)])
        for each in (plans, reference)
    )
    return (values - targets) / np.abs(targets)


def print_times(title: str, timings: Mapping[str, Timing], notes: Mapping[str, str]) -> None:
    print(f"\n{title}\n{'':32}{'ms':>10}{'/ ours':>8}{'first, s':>10}")
    ours = timings["ours"].seconds
    for name, (_, seconds, first) in timings.items():
        row = f"{name:32}{1e3 * seconds:10.1f}{seconds / ours:8.1f}{first:10.1f}"
        print(f"{row}  {notes.get(name, '')}", flush=True)
