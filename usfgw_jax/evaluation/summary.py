"""Scores as people read them: with their conventions, beside the all-background baseline."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from usfgw_jax.data.problems import some_of
from usfgw_jax.data.vocabulary import DEFAULT_BACKGROUND
from usfgw_jax.evaluation.comparison import Comparison

_METRICS = {
    "mof": ("MoF", "right frames / all frames, pooled over videos"),
    "mof_bg": ("MoF-bg", "the same, over frames whose truth is not background"),
    "iou": ("IoU", "on frames, per true class, background too; mean over classes, then videos"),
    "iod": ("IoD", "the same, divided by the predicted frames instead of the union"),
    "edit": ("Edit", "1 - Levenshtein / longer length, on segments, no background; video mean"),
    "segment_iou": ("Segment IoU", "best match of each true segment, no background; video mean"),
    "segment_iod": ("Segment IoD", "the same, divided by the predicted segment"),
    "f1_10": ("F1@10", "segments matched at IoU >= 0.10, no background, pooled over videos"),
    "f1_25": ("F1@25", "the same at 0.25"),
    "f1_50": ("F1@50", "the same at 0.50"),
}


class ScoreRow(NamedTuple):
    title: str
    value: float
    baseline: float
    convention: str


def score_rows(comparison: Comparison) -> list[ScoreRow]:
    scores, baseline = comparison.scores, comparison.baseline
    return [
        ScoreRow(title, getattr(scores, field), getattr(baseline, field), convention)
        for field, (title, convention) in _METRICS.items()
    ]


def describe_coverage(comparison: Comparison) -> str:
    """Which videos the scores are of, and which they leave out."""
    total, scored = len(comparison.predictions), len(comparison.truth)
    kind = f"{comparison.part} " if comparison.part in ("train", "test") else ""
    videos = f"{total:,} {kind}video{'s' * (total != 1)}"
    if not scored:
        return f"{videos}, with no truth to score against."
    which = videos if scored == total else f"the {scored:,} of {videos} with truth"
    coverage = f"Scored {which}: {comparison.scores.frames:,} frames."
    if missing := comparison.unpredicted:
        coverage += f" Incomplete: no prediction for {len(missing):,} more ({some_of(missing)})."
    if left_out := comparison.left_out:
        coverage += f" Left out {len(left_out):,} that the run learnt from ({some_of(left_out)})."
    if trained := _scored(comparison, comparison.trained):
        coverage += f" The run learnt from {'all' if trained == scored else trained} of them"
        timed = _scored(comparison, comparison.timed)
        coverage += f", and was given the times of {timed:,}." if timed else "."
    return coverage


def _scored(comparison: Comparison, videos: Collection[str]) -> int:
    return sum(video in comparison.truth for video in videos)


def format_scores(comparison: Comparison) -> str:
    """The table that `usfgw evaluate` prints."""
    lines = [
        describe_coverage(comparison),
        f"In percent; the baseline predicts the background, {comparison.background}, everywhere.",
        "",
        f"{'':11}{'score':>7}{'baseline':>10}",
    ]
    lines += [
        f"{row.title:11}{percent(row.value):>7}{percent(row.baseline):>10}   {row.convention}"
        for row in score_rows(comparison)
    ]
    return "\n".join(lines + _on_ms_tcn(comparison))


def _on_ms_tcn(comparison: Comparison) -> list[str]:
    """Published Edit and F1 figures on Breakfast come from a script that counts SIL."""
    if comparison.background == DEFAULT_BACKGROUND:
        return ["", "Edit and F1 follow MS-TCN's script: they leave out only `background`."]
    return [
        "",
        f"Edit and F1 leave out {comparison.background}, which MS-TCN counts as an action.",
        "To compare with its figures, pass --background background.",
    ]


def scores_as_dict(comparison: Comparison) -> dict[str, Any]:
    """The object that `usfgw evaluate --json` prints."""
    return {
        **comparison.scores.as_dict(),
        "part": comparison.part or "all",
        "videos_without_prediction": len(comparison.unpredicted),
        "videos_without_truth": len(comparison.predictions) - len(comparison.truth),
        "training_videos": _scored(comparison, comparison.trained),
        "timed_videos": _scored(comparison, comparison.timed),
        "training_videos_left_out": len(comparison.left_out),
        "background": comparison.background,
        "edit_and_f1_as_ms_tcn": comparison.background == DEFAULT_BACKGROUND,
        "all_background": comparison.baseline.as_dict(),
    }


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{100 * share:.1f}"
