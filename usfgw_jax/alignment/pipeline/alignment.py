"""From a plan over steps to labelled frames and segments."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.infer import Labelling
from usfgw_jax.alignment.pipeline.steps import Sampling
from usfgw_jax.data.origin import Source
from usfgw_jax.data.segments import Segment, find_runs
from usfgw_jax.transport.solution import Status


@dataclass(frozen=True, repr=False)
class Alignment:
    """One labelled video.

    Attributes:
        actions: The names of the columns of `plan`.
        segments: Each has an `action`, `start_frame`, `end_frame` (exclusive) and `confidence`.
        converged: Whether the solver reached its tolerance.
        step_plan: `[steps, actions]`, as it was solved.
        sampling: How the frames fall into steps.
        source: What the labels were made from.

    Example:
        >>> result = aligner.align(video.features.read(), video.actions)
        >>> len(result.labels) == result.segments[-1].end_frame == len(result.plan)
        True
    """

    actions: tuple[str, ...]
    segments: tuple[Segment, ...]
    converged: bool
    step_plan: np.ndarray
    sampling: Sampling
    source: Source | None = None

    @cached_property
    def labels(self) -> np.ndarray:
        """The name of each frame's action."""
        lengths = [segment.end_frame - segment.start_frame for segment in self.segments]
        return np.repeat([segment.action for segment in self.segments], lengths)

    @cached_property
    def plan(self) -> np.ndarray:
        """`[frames, actions]`, summing to 1: the frames of a step share its mass."""
        steps = self.sampling.step_of_frame
        plan = self.step_plan[steps] / np.bincount(steps)[steps, None]
        return (plan / plan.sum()).astype(np.float32)

    def __repr__(self) -> str:
        return f"Alignment({self.sampling.frames} frames, {len(self.segments)} segments)"


def decode(
    labelling: Labelling, actions: tuple[str, ...], sampling: Sampling, config: Config, merge: bool
) -> Alignment:
    """From one video's padded result. With `merge`, short segments join their neighbours."""
    log_plan = labelling.log_plan[: sampling.steps, : len(actions)]
    columns = labelling.columns[: sampling.steps]
    if merge and config.merged_length:
        columns = merge_short_segments(columns, config.merged_length)
    if len(find_runs(columns)[0]) > sampling.frames:  # a slow video has more steps than frames
        columns = columns[sampling.step_of_frame][
            np.arange(len(columns)) * sampling.frames // len(columns)
        ]
    starts, ends = find_runs(columns)
    inner = starts[1:] + (
        _crossings(log_plan, columns, starts[1:]) if config.boundaries == "frames" else 0
    )
    edges = _to_frames(inner, sampling)
    chosen = labelling.probabilities[np.arange(len(columns)), columns]
    # A boundary may be a step out, which is much of a short segment.
    confidences = np.add.reduceat(chosen, starts) / (ends - starts + 1)
    segments = [
        Segment(actions[column], start, end, confidence)
        for column, start, end, confidence in zip(
            columns[starts], edges, edges[1:], confidences.tolist(), strict=False
        )
    ]
    converged = labelling.status == Status.CONVERGED
    return Alignment(actions, tuple(segments), bool(converged), np.exp(log_plan), sampling)


def _crossings(log_plan: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """How far from each start, in steps, the two actions' interpolated log masses are equal."""
    before, after = columns[starts - 1], columns[starts]
    old_lead = np.clip(log_plan[starts - 1, before] - log_plan[starts - 1, after], 1e-6, 1e6)
    new_lead = np.clip(log_plan[starts, after] - log_plan[starts, before], 1e-6, 1e6)
    return old_lead / (old_lead + new_lead) - 0.5


def _to_frames(inner: np.ndarray, sampling: Sampling) -> list[int]:
    """The first frame of each segment, then the end. Each segment keeps at least one frame."""
    places = np.arange(1, len(inner) + 1)
    spare = np.maximum.accumulate(np.rint(inner * sampling.frames_per_step) - places)
    edges = places + np.clip(spare, 0, sampling.frames - len(inner) - 1)
    return [0, *edges.astype(int).tolist(), sampling.frames]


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
