"""Which videos are most worth a look."""

import math

import numpy as np

from usfgw_jax.data.segments import find_runs
from usfgw_jax.evaluation.comparison import Comparison


def review_order(comparison: Comparison) -> list[str]:
    """Videos with truth by IoU, worst first; then the others, least confident first."""
    scored = sorted(comparison.truth, key=lambda video: comparison.tallies[video].iou)
    return scored + [v for v in least_confident_first(comparison) if v not in comparison.truth]


def least_confident_first(comparison: Comparison) -> list[str]:
    """By the mean confidence of their segments. Videos that have none come last."""

    def mean_confidence(video: str) -> float:
        confidences = segment_confidences(comparison, video)
        return math.inf if confidences is None else confidences.mean()

    return sorted(comparison.predictions, key=mean_confidence)


def segment_confidences(comparison: Comparison, video: str) -> np.ndarray | None:
    """A value for each run of equal predicted labels, if all of them have one."""
    if video not in comparison.confidences:
        return None
    starts, ends = find_runs(comparison.ids.predicted[video])
    means = np.add.reduceat(comparison.confidences[video], starts, dtype=float) / (ends - starts)
    return means if np.isfinite(means).all() else None
