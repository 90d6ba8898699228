"""What the paper and its authors' scripts state of Breakfast, Hollywood Extended and CrossTask."""

from typing import Any, Literal

from experiments.trials import Row

PaperDataset = Literal["breakfast", "hollywood", "crosstask"]

SETTINGS: dict[PaperDataset, dict[str, Any]] = {
    "breakfast": {"stride": 15, "order_weight": 0.1},
    "hollywood": {"stride": 15, "order_weight": 0.0, "action_sizes": (10,)},
    "crosstask": {"stride": 5, "order_weight": 0.0, "action_sizes": (40, 16)},
}
"""Changes to the paper preset. The sizes are Appendix B.1's; the rest is from the scripts."""

_METRICS = "mof", "mof_bg", "iou", "iod"
_SCORES: dict[tuple[PaperDataset, str], tuple[float, ...]] = {  # Tables 1 and 2, in percent
    ("breakfast", "loss 10"): (33.57, 35.77, 11.60, 15.30),
    ("hollywood", "loss 4"): (34.22, 36.85, 19.57, 36.66),
    ("hollywood", "loss 6"): (37.32, 40.67, 21.01, 37.80),
    ("hollywood", "loss 10"): (38.40, 40.82, 23.07, 40.01),
    ("crosstask", "loss 10"): (18.53, 19.07, 7.20, 19.29),
}


def published_scores(dataset: PaperDataset | None, variant: str) -> Row:
    """Columns to set beside a measured row. There are none where the paper has no figure."""
    if dataset is None or (dataset, variant) not in _SCORES:
        return {}
    scores = zip(_METRICS, _SCORES[dataset, variant], strict=True)
    return {f"published_{metric}": value for metric, value in scores}
