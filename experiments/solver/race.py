"""One row of the benchmark: every solver at its loosest tolerance that is still accurate."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from experiments.solver.reference import Objective
from experiments.solver.timing import Timing, excess, time_calls

ACCURACY = 1e-3
HEADINGS = "case", "ours, default", "ours", "best peer", "its time", "ratio", "our objective"


class Entrant(NamedTuple):
    plans: Callable[[float], Sequence[Any]]
    """A plan for each problem, at a tolerance."""
    tolerances: Sequence[float]
    """From loose to tight. The last gives the solver's own converged result."""

    def loosest(self, objectives: Sequence[Objective]) -> float | None:
        """The first to keep the marginals, and 95% of the objectives, within `ACCURACY`."""
        converged = self.plans(self.tolerances[-1])
        targets = np.array(list(map(Objective.value, objectives, converged)))
        for tolerance in self.tolerances:
            plans = converged if tolerance == self.tolerances[-1] else self.plans(tolerance)
            if np.max(list(map(Objective.marginal_error, objectives, plans))) <= ACCURACY:
                values = np.array(list(map(Objective.value, objectives, plans)))
                if np.quantile((values - targets) / np.abs(targets), 0.95) <= ACCURACY:
                    return tolerance
        return None


class Table(NamedTuple):
    clock: Callable[[], float]

    def start(self) -> None:
        print(f"| {' | '.join(HEADINGS)} |\n{'| --- ' * len(HEADINGS)}|")

    def time(self, calls: Mapping[str, Callable[[], Any]]) -> dict[str, Timing]:
        return time_calls(calls, self.clock)

    def race(
        self,
        case: str,
        objectives: Sequence[Objective],
        ours: Entrant,
        peers: Mapping[str, Entrant],
    ) -> None:
        calls = {"default": partial(ours.plans, ours.tolerances[-1])}
        for name, entrant in {"ours": ours, **peers}.items():
            if (tolerance := entrant.loosest(objectives)) is not None:
                calls[name] = partial(entrant.plans, tolerance)
        timings = self.time(calls)
        if "ours" not in timings or len(timings) == 2:
            print(f"| {case} | accurate: {', '.join(list(timings)[1:]) or 'none'} |{' |' * 5}")
            return
        peer = min(timings.keys() & peers.keys(), key=lambda name: timings[name].seconds)
        above = excess(objectives, timings["ours"].result, timings[peer].result).mean()
        self.row(case, timings, peer, f"{above:+.2%}")

    def row(self, case: str, timings: Mapping[str, Timing], peer: str, accuracy: str) -> None:
        ours, theirs = timings["ours"].seconds, timings[peer].seconds
        default = timings.get("default", timings["ours"]).seconds
        times = [f"{1e3 * seconds:,.1f} ms" for seconds in (default, ours, theirs)]
        cells = case, *times[:2], peer, times[2], f"{theirs / ours:.1f}", accuracy
        print(f"| {' | '.join(cells)} |", flush=True)
