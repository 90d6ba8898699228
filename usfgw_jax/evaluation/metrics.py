"""Scores of predicted frame labels against the truth. Each takes time linear in the frames,
apart from Edit, which is bit-parallel."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from usfgw_jax.data.segments import find_runs
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.labels import BACKGROUND_ID, LabelIds, LabelsByVideo

F1_OVERLAPS = np.array([0.1, 0.25, 0.5])


@dataclass(frozen=True)
class Scores:
    """Fractions of 1. A score is NaN where there is nothing but background to take it over."""

    mof: float
    mof_bg: float
    iou: float
    iod: float
    segment_iou: float
    segment_iod: float
    edit: float
    f1_10: float
    f1_25: float
    f1_50: float
    videos: int
    frames: int
    correct_frames: int

    def as_dict(self) -> dict[str, float | None]:
        """Ready for JSON: `f1@10` for `f1_10`, and None for NaN."""
        return {
            name.replace("f1_", "f1@"): None if math.isnan(value) else value
            for name, value in asdict(self).items()
        }


class Tally(NamedTuple):
    """What one video adds to the scores."""

    frames: int
    correct_frames: int
    action_frames: int
    correct_action_frames: int
    iou: float
    iod: float
    segment_iou: float
    segment_iod: float
    edit: float
    hits: np.ndarray  # at each of F1_OVERLAPS
    segments: int  # predicted plus true


def score(predictions: LabelsByVideo, truth: LabelsByVideo, background: Any) -> Scores:
    """Score every video of `truth`. Each needs a prediction of the same length.

    MoF is right frames / all frames. IoU and IoD are the US-FGW paper's: on frames, for each true
    class, averaged over classes and then videos. Edit and F1 are on segments, without the
    background. MS-TCN's script leaves out only a label called `background`:
    to count Breakfast's `SIL` as it does, pass `"background"`.

    Args:
        predictions: By video name, a label for each frame.
        truth: The same for the true labels.
        background: The label of frames with no action.

    Returns:
        `mof`, `mof_bg`, `iou`, `iod`, `segment_iou`, `segment_iod`, `edit`, `f1_10`, `f1_25` and
        `f1_50` as fractions of 1, with the counts `videos`, `frames` and `correct_frames`.

    Example:
        >>> uf.score({"v": ["-", "cut", "cut", "cut"]}, {"v": ["-", "-", "cut", "cut"]}, "-").mof
        0.75
    """
    return pool(tally_videos(LabelIds.of(predictions, truth, background)).values())


def tally_videos(ids: LabelIds) -> dict[str, Tally]:
    _, predictions, truth = ids
    if not truth:
        raise InputError("there is no video to score")
    for video, labels in truth.items():
        if video not in predictions:
            raise InputError(f"{video}: it has truth but no prediction")
        if len(labels) != len(predictions[video]):
            raise InputError(
                f"{video}: {len(predictions[video])} predicted frames, {len(labels)} true ones"
            )
    return {video: tally_video(predictions[video], true) for video, true in truth.items()}


def pool(tallies: Collection[Tally]) -> Scores:
    """Frame and F1 counts are summed over videos; the other scores are averaged."""
    each: Any = Tally._make(map(np.array, zip(*tallies, strict=True)))  # a column a field
    f1_10, f1_25, f1_50 = (ratio(2 * hits.sum(), each.segments.sum()) for hits in each.hits.T)
    return Scores(
        mof=ratio(each.correct_frames.sum(), each.frames.sum()),
        mof_bg=ratio(each.correct_action_frames.sum(), each.action_frames.sum()),
        iou=_mean(each.iou),
        iod=_mean(each.iod),
        segment_iou=_mean(each.segment_iou),
        segment_iod=_mean(each.segment_iod),
        edit=_mean(each.edit),
        f1_10=f1_10,
        f1_25=f1_25,
        f1_50=f1_50,
        videos=len(tallies),
        frames=int(each.frames.sum()),
        correct_frames=int(each.correct_frames.sum()),
    )


def tally_video(predicted: np.ndarray, true: np.ndarray) -> Tally:
    """Compare two equally long arrays of action ids."""
    size = max(predicted.max(), true.max()) + 1
    in_prediction = np.bincount(predicted, minlength=size)
    in_truth = np.bincount(true, minlength=size)
    in_both = np.bincount(true[predicted == true], minlength=size)
    present = in_truth > 0

    predicted_runs, true_runs = _Runs.of(predicted), _Runs.of(true)
    overlaps = _Overlaps.between(predicted_runs, true_runs)
    true_count = len(true_runs.actions)
    return Tally(
        frames=len(true),
        correct_frames=int(in_both.sum()),
        action_frames=len(true) - int(in_truth[BACKGROUND_ID]),
        correct_action_frames=int(in_both.sum() - in_both[BACKGROUND_ID]),
        iou=_mean(in_both[present] / (in_prediction + in_truth - in_both)[present]),
        iod=_mean(in_both[present] / np.maximum(in_prediction, 1)[present]),
        segment_iou=ratio(overlaps.iou[_best(overlaps.iou, overlaps.true)].sum(), true_count),
        segment_iod=ratio(overlaps.iod[_best(overlaps.iod, overlaps.true)].sum(), true_count),
        edit=Levenshtein.normalized_similarity(
            predicted_runs.actions.tolist(), true_runs.actions.tolist()
        ),
        hits=_count_hits(overlaps),
        segments=len(predicted_runs.actions) + true_count,
    )


class _Runs(NamedTuple):
    """A video's segments, without the background."""

    actions: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, ids: np.ndarray) -> "_Runs":
        starts, ends = find_runs(ids)
        keep = ids[starts] != BACKGROUND_ID
        return cls(ids[starts[keep]], starts[keep], ends[keep])


class _Overlaps(NamedTuple):
    """Each pair of a predicted and a true segment that share an action and a frame."""

    predicted: np.ndarray
    true: np.ndarray
    iou: np.ndarray
    iod: np.ndarray

    @classmethod
    def between(cls, predicted: _Runs, true: _Runs) -> "_Overlaps":
        # Two segments overlap from the later of their starts, so only starts need be looked at:
        # there are no more pairs than segments, however fragmented the prediction.
        starts = np.union1d(predicted.starts, true.starts)
        p = np.searchsorted(predicted.starts, starts, side="right") - 1
        t = np.searchsorted(true.starts, starts, side="right") - 1
        begun = (p >= 0) & (t >= 0)
        p, t, starts = p[begun], t[begun], starts[begun]
        both = np.minimum(predicted.ends[p], true.ends[t]) - starts
        paired = (both > 0) & (predicted.actions[p] == true.actions[t])
        p, t, both = p[paired], t[paired], both[paired]
        detected = predicted.ends[p] - predicted.starts[p]
        either = detected + true.ends[t] - true.starts[t] - both
        return cls(p, t, both / either, both / detected)


def _count_hits(overlaps: _Overlaps) -> np.ndarray:
    """Each predicted segment claims its best true one, and a true one counts once."""
    claims = _best(overlaps.iou, overlaps.predicted)
    winners = claims[_best(overlaps.iou[claims], overlaps.true[claims])]
    return (overlaps.iou[winners, None] >= F1_OVERLAPS).sum(axis=0)


def _best(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The index of each group's largest value; the first, in a tie."""
    order = np.lexsort((-values, groups))
    return order[find_runs(groups[order])[0]]


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def _mean(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return ratio(defined.sum(), len(defined))
