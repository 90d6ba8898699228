"""The user's times, as constraints on the plans and as weights on the steps."""

import numpy as np

from usfgw_jax.alignment.pipeline.labels import Label, Labels
from usfgw_jax.alignment.pipeline.steps import Sampling, Steps

_TIMED_ODDS = 2.0  # all timed steps together, against all the others
_HEAVIEST = 50.0


def step_times(label: Label, sampling: Sampling) -> tuple[np.ndarray, np.ndarray]:
    """The most of each step that each action may have, and the slot that a stamp puts there."""
    allowed = np.ones((sampling.steps, len(label.actions)), np.float32)
    pins = np.full(sampling.steps, -1, np.int32)
    if label.stamps is not None and label.order is not None:
        steps = sampling.step_of_frame[label.stamps]
        pins[steps] = np.flatnonzero(np.isin(label.slots, label.order))
        allowed[steps] = label.order[:, None] == label.actions
    if label.spans is not None:
        step_of_frame, frames = sampling.step_of_frame, np.zeros_like(allowed)
        for action, start, end in label.spans.tolist():
            column = np.searchsorted(label.actions, action)
            np.add.at(frames[:, column], step_of_frame[start:end], 1)
            # Where a segment ends, its action does. One frame alone may be a stamp.
            if end - start > 1 and len(label.actions) > 1:
                beside = [frame for frame in (start - 1, end) if 0 <= frame < sampling.frames]
                allowed[step_of_frame[beside], column] = 0
        timed = frames.any(1)
        allowed[~allowed.any(1)] = 1
        allowed[timed] = frames[timed] / frames[timed].sum(1, keepdims=True)
    return allowed, pins


def step_weights(labels: Labels, steps: Steps) -> np.ndarray:
    """Timed steps show where people put boundaries, so however few they are, they must count."""
    timed = np.zeros(steps.offsets[-1], bool)
    for label, sampling, offset in zip(labels.videos, steps.samplings, steps.offsets, strict=False):
        if label.stamps is not None:
            timed[offset + sampling.step_of_frame[label.stamps]] = True
        if label.spans is not None:
            step_of_frame = offset + sampling.step_of_frame
            for _, start, end in label.spans.tolist():
                timed[step_of_frame[start:end]] = True
    weight = np.clip(_TIMED_ODDS * (~timed).sum() / max(timed.sum(), 1), 1, _HEAVIEST)
    weights = np.where(timed, weight, 1)
    return (weights / weights.mean()).astype(np.float32)
