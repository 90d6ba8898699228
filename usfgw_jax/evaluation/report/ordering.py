"""Which videos are most worth a look."""

import numpy as np

from usfgw_jax.data.segments import find_runs
from usfgw_jax.evaluation.comparison import Comparison


def review_order(comparison: Comparison) -> list[str]:
    """Videos with truth by IoU, worst first; then the others by name.

    Not by confidence: correcting the least confident videos teaches less than random ones do.
    """
    scored = sorted(comparison.truth, key=lambda video: comparison.tallies[video].iou)
    return scored + sorted(comparison.predictions.keys() - comparison.truth.keys())


def segment_confidences(comparison: Comparison, video: str) -> np.ndarray | None:
    """A value for each run of equal predicted labels, if all of them have one."""
    if video not in comparison.confidences:
        return None
    starts, ends = find_runs(comparison.ids.predicted[video])
    means = np.add.reduceat(comparison.confidences[video], starts, dtype=float) / (ends - starts)
    return means if np.isfinite(means).all() else None
