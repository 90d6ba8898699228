"""Frame counts by action, pooled over videos: per-action scores and the confusion matrix."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from usfgw_jax.evaluation.comparison import Comparison
from usfgw_jax.evaluation.metrics import ratio

MOST_CONFUSION_ACTIONS = 50


class ActionRow(NamedTuple):
    id: int
    predicted: int
    true: int
    share: float  # of all predicted frames
    precision: float
    recall: float
    iou: float


class Confusion(NamedTuple):
    names: list[str]
    counts: list[list[int]]  # [true action][predicted action]


def action_rows(comparison: Comparison) -> list[ActionRow]:
    """A row an action: worst first, or most predicted first where there is no truth."""
    predicted = _join(
        comparison.ids.predicted[v] for v in comparison.truth or comparison.predictions
    )
    true = _join(comparison.ids.true.values())
    right = true[true == predicted] if len(true) else true
    counts = [
        np.bincount(ids, minlength=len(comparison.ids.actions)) for ids in (predicted, true, right)
    ]
    rows = [
        ActionRow(
            id=action,
            predicted=detected,
            true=actual,
            share=detected / len(predicted),
            precision=ratio(both, detected),
            recall=ratio(both, actual),
            iou=both / (detected + actual - both),
        )
        for action, (detected, actual, both) in enumerate(np.transpose(counts).tolist())
        if detected or actual
    ]
    return sorted(rows, key=lambda row: (row.iou, -row.true, -row.predicted))


def confusion(comparison: Comparison) -> Confusion:
    """The commonest actions against each other; a larger vocabulary's rest share one row."""
    true = _join(comparison.ids.true.values())
    predicted = _join(comparison.ids.predicted[video] for video in comparison.truth)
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


def _join(videos: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.int32), *videos])
