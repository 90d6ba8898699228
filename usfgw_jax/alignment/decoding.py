"""From a plan over steps to labelled frames and segments."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from usfgw_jax.alignment.inputs import Sampling
from usfgw_jax.data.origin import Source
from usfgw_jax.data.segments import Segment, find_runs


@dataclass(frozen=True, repr=False)
class Alignment:
    """One labelled video."""

    actions: tuple[str, ...]
    """The columns of `plan`."""
    segments: tuple[Segment, ...]
    converged: bool
    step_plan: np.ndarray
    """`[steps, actions]`, as it was solved."""
    sampling: Sampling
    source: Source | None = None
    """What it was made from."""

    @cached_property
    def labels(self) -> np.ndarray:
        """The name of each frame's action."""
        lengths = [segment.end_frame - segment.start_frame for segment in self.segments]
        return np.repeat([segment.action for segment in self.segments], lengths)

    @cached_property
    def plan(self) -> np.ndarray:
        """`[frames, actions]`, summing to 1: the frames of a step share its mass."""
        frames = np.diff(self.sampling.edges)
        return np.repeat(self.step_plan / np.float32(frames[:, None]), frames, axis=0)

    def __repr__(self) -> str:
        return f"Alignment({self.sampling.frames} frames, {len(self.segments)} segments)"


def merge_short_segments(columns: np.ndarray, longest: int) -> np.ndarray:
    """Give each run of at most `longest` steps to its longer neighbour (Appendix B.4)."""
    starts, ends = find_runs(columns)
    runs = list(zip(columns[starts].tolist(), (ends - starts).tolist(), strict=True))
    merged: list[list[int]] = []
    carried = 0
    for place, (column, length) in enumerate(runs):
        length, carried = length + carried, 0
        before = merged[-1][1] if merged else 0
        after = runs[place + 1][1] if place + 1 < len(runs) else 0
        if merged and (merged[-1][0] == column or (length <= longest and before >= after)):
            merged[-1][1] += length
        elif length <= longest and after:
            carried = length
        else:
            merged.append([column, length])
    return np.repeat(*np.transpose(merged))


def make_segments(
    columns: np.ndarray, belief: np.ndarray, actions: tuple[str, ...], sampling: Sampling
) -> tuple[Segment, ...]:
    """A segment's confidence is its mean `[steps, actions]` belief in its action."""
    starts, ends = find_runs(columns)
    sums = np.add.reduceat(belief[np.arange(len(columns)), columns], starts)
    edges = sampling.edges.tolist()
    return tuple(
        Segment(actions[columns[start]], edges[start], edges[end], float(total / (end - start)))
        for start, end, total in zip(starts, ends, sums, strict=True)
    )
