"""Frame counts by action, pooled over videos: time budgets, scores and confusions."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from usfgw_jax.data.segments import find_runs
from usfgw_jax.evaluation.comparison import Comparison
from usfgw_jax.evaluation.metrics import ratio

MOST_CONFUSION_ACTIONS = 50
LISTED_MISTAKES = 5


class ActionRow(NamedTuple):
    id: int
    bouts: int  # predicted
    predicted: int
    true: int
    share: float  # of all predicted frames
    precision: float
    recall: float
    iou: float


class Mistake(NamedTuple):
    true: int
    predicted: int
    frames: int


class Confusion(NamedTuple):
    names: list[str]
    counts: list[list[int]]  # [true action][predicted action]


def action_rows(comparison: Comparison) -> list[ActionRow]:
    """A row an action: worst first, or most predicted first where there is no truth."""
    videos = [comparison.ids.predicted[v] for v in comparison.truth or comparison.predictions]
    predicted = _join(videos)
    bouts = _join(ids[find_runs(ids)[0]] for ids in videos)
    true = _join(comparison.ids.true.values())
    right = true[true == predicted] if len(true) else true
    counts = [
        np.bincount(ids, minlength=len(comparison.ids.actions))
        for ids in (bouts, predicted, true, right)
    ]
    rows = [
        ActionRow(
            id=action,
            bouts=runs,
            predicted=detected,
            true=actual,
            share=detected / len(predicted),
            precision=ratio(both, detected),
            recall=ratio(both, actual),
            iou=both / (detected + actual - both),
        )
        for action, (runs, detected, actual, both) in enumerate(np.transpose(counts).tolist())
        if detected or actual
    ]
    return sorted(rows, key=lambda row: (row.iou, -row.true, -row.predicted))


def confusion(comparison: Comparison) -> Confusion:
    """The commonest actions against each other; a larger vocabulary's rest share one row."""
    true, predicted = _scored_frames(comparison)
    frames = np.bincount(_join([true, predicted]))
    present = np.count_nonzero(frames)
    shown = np.sort(np.argsort(-frames, kind="stable")[: min(present, MOST_CONFUSION_ACTIONS)])
    names = [comparison.ids.actions[action] for action in shown]
    if present > len(shown):
        names.append(f"({present - len(shown)} others)")
    place = np.full(len(frames), len(shown))
    place[shown] = np.arange(len(shown))
    size = len(names)
    counts = np.bincount(place[true] * size + place[predicted], minlength=size * size)
    return Confusion(names, counts.reshape(size, size).tolist())


def commonest_mistakes(comparison: Comparison) -> list[Mistake]:
    """The pairs of a true action and another, predicted one that have the most frames."""
    true, predicted = _scored_frames(comparison)
    size = len(comparison.ids.actions)
    wrong = true != predicted
    pairs, frames = np.unique(true[wrong] * np.int64(size) + predicted[wrong], return_counts=True)
    commonest = np.argsort(-frames, kind="stable")[:LISTED_MISTAKES]
    return [Mistake(*divmod(int(pairs[at]), size), int(frames[at])) for at in commonest]


def _scored_frames(comparison: Comparison) -> tuple[np.ndarray, np.ndarray]:
    """The true and the predicted ids of all frames that have truth."""
    ids = comparison.ids
    return _join(ids.true.values()), _join(ids.predicted[video] for video in ids.true)


def _join(videos: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.int32), *videos])
