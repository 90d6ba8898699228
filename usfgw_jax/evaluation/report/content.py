"""What the page shows: the values of its templates, and the data of its scripts."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from usfgw_jax.data.segments import find_runs
from usfgw_jax.evaluation import summary
from usfgw_jax.evaluation.comparison import Comparison
from usfgw_jax.evaluation.labels import BACKGROUND_ID
from usfgw_jax.evaluation.report import breakdown
from usfgw_jax.evaluation.report.colours import action_colours, ink_on
from usfgw_jax.evaluation.report.playback import Playback
from usfgw_jax.evaluation.verdict import describe_validation


def review_order(comparison: Comparison) -> list[str]:
    """Videos with truth by IoU, worst first; then the others by name.

    Not by confidence: correcting the least confident videos teaches less than random ones do.
    """
    scored = sorted(comparison.truth, key=lambda video: comparison.tallies[video].iou)
    return scored + sorted(comparison.predictions.keys() - comparison.truth.keys())


def page_content(comparison: Comparison, playback: Playback) -> dict[str, Any]:
    ids, scored = comparison.ids, bool(comparison.truth)
    # A reviewer may need an action that was never predicted.
    spare = sorted(set(comparison.vocabulary) - set(ids.actions), key=str)
    actions = [
        {"name": str(name), "fill": colour, "ink": ink_on(colour)}
        for name, colour in zip(ids.actions + spare, action_colours(ids, len(spare)), strict=True)
    ]
    validation = comparison.validation
    return {
        "title": comparison.title,
        "coverage": summary.describe_coverage(comparison),
        "incomplete": scored and comparison.unpredicted,
        "validation": validation,
        "verdict": validation and describe_validation(validation),
        "first_title": "Worst videos" if scored else "First videos",
        "actions": actions,
        "scores": summary.score_rows(comparison) if scored else None,
        "action_rows": breakdown.action_rows(comparison),
        "action_columns": _action_columns(comparison),
        "confusion": breakdown.confusion(comparison) if scored else None,
        "mistakes": breakdown.commonest_mistakes(comparison),
        "data": {
            "actions": actions,
            "fps": comparison.fps and float(comparison.fps),
            "hasBackground": any(
                BACKGROUND_ID in track for track in (*ids.predicted.values(), *ids.true.values())
            ),
            "noPlayback": playback.obstacle,
            "videos": [
                _video_entry(comparison, video) | playback.source(video)
                for video in review_order(comparison)
            ],
        },
    }


def _action_columns(comparison: Comparison) -> dict[str, Callable[[breakdown.ActionRow], str]]:
    """By heading, how to word an action's cell."""
    percent, fps = summary.percent, comparison.fps
    columns: dict[str, Callable[[breakdown.ActionRow], str]] = {
        "Bouts": lambda row: f"{row.bouts:,}",
        "Frames": lambda row: f"{row.predicted:,}",
    }
    if fps:
        columns["Seconds"] = lambda row: f"{row.predicted / fps:,.1f}"
    columns["Share"] = lambda row: percent(row.share)
    if comparison.truth:
        columns["True frames"] = lambda row: f"{row.true:,}"
        columns["Precision"] = lambda row: percent(row.precision)
        columns["Recall"] = lambda row: percent(row.recall)
        columns["IoU"] = lambda row: percent(row.iou)
    if by_action := (comparison.validation or {}).get("by_action"):

        def validated(row: breakdown.ActionRow, field: str) -> str:
            share = by_action.get(comparison.ids.actions[row.id], {}).get(field)
            return percent(np.nan if share is None else share)

        columns["Agreement"] = lambda row: validated(row, "agreement")
        columns["By chance"] = lambda row: validated(row, "chance")
    return columns


def _video_entry(comparison: Comparison, video: str) -> dict[str, Any]:
    ids = comparison.ids
    predicted = _segments(ids.predicted[video])
    # The browser files edits under this, so it holds names: ids shift with the other videos.
    named = [(str(ids.actions[action]), end) for action, end in predicted]
    identity = json.dumps([str(comparison.title), str(video), named])
    entry: dict[str, Any] = {
        "name": str(video),
        "digest": hashlib.sha256(identity.encode()).hexdigest()[:24],
        "predicted": predicted,
        "scores": {},
    }
    if video in comparison.truth:
        tally = comparison.tallies[video]
        entry["truth"] = _segments(ids.true[video])
        entry["scores"] = {"IoU": tally.iou, "MoF": tally.correct_frames / tally.frames}
    if (confidences := _segment_confidences(comparison, video)) is not None:
        for segment, confidence in zip(predicted, confidences.round(3).tolist(), strict=True):
            segment.append(confidence)
        entry["scores"]["confidence"] = float(confidences.mean())
    if video in comparison.timed:
        entry["timed"] = True
    return entry


def _segment_confidences(comparison: Comparison, video: str) -> np.ndarray | None:
    """A value for each run of equal predicted labels, if all of them have one."""
    if video not in comparison.confidences:
        return None
    starts, ends = find_runs(comparison.ids.predicted[video])
    means = np.add.reduceat(comparison.confidences[video], starts, dtype=float) / (ends - starts)
    return means if np.isfinite(means).all() else None


def _segments(ids: np.ndarray) -> list[list[Any]]:
    """An [action, end] for each run."""
    starts, ends = find_runs(ids)
    return np.column_stack([ids[starts], ends]).tolist()
