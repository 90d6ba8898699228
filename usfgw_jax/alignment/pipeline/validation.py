"""Whether training has learnt anything, judged without frame labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from usfgw_jax.alignment.pipeline.labels import Labels

_SHUFFLES = 100
_LEAST_DEVIATIONS = 3.0  # of the shuffles' agreements
_LEAST_GAIN = 0.05  # of the way from chance to full agreement
_USUAL_GAIN = 0.5  # of a run that has learnt


class Validation(NamedTuple):
    """Jaccard indices between the videos' sets and those that the other videos predict for them."""

    agreement: float
    chance: float  # with the predictions shuffled among the videos
    learned: bool
    by_action: dict[str, dict[str, float]]


def validate(labels: Labels, scores: np.ndarray, vocabulary: Sequence[str]) -> Validation | None:
    """From each held-out video's `[vocabulary]` scores: its best are as many as its set."""
    kept = labels.presence.any(0) & (np.arange(len(vocabulary)) != labels.background)
    acting = labels.presence[:, kept].any(1)
    listed = labels.presence[acting][:, kept]
    ranks = (-scores[acting][:, kept]).argsort(1).argsort(1)

    def jaccard(ranks: np.ndarray) -> np.ndarray:
        """The mean over the videos, then the index of each action."""
        predicted = ranks < listed.sum(1, keepdims=True)
        both, either = predicted & listed, predicted | listed
        return np.append((both.sum(1) / either.sum(1)).mean(), both.sum(0) / either.sum(0))

    rng = np.random.default_rng(0)
    shuffled = np.array([jaccard(rng.permutation(ranks)) for _ in range(_SHUFFLES)])
    found, chance = jaccard(ranks).tolist(), shuffled.mean(0).tolist()
    needed = max(_LEAST_DEVIATIONS * shuffled[:, 0].std(), _LEAST_GAIN * (1 - chance[0]), 1e-6)
    learned = bool(found[0] - chance[0] > needed)
    if labels.are_guided and not learned and needed > _USUAL_GAIN * (1 - chance[0]):
        return None  # orders and times can teach where the sets are too few or alike to show it
    by_action = {
        vocabulary[action]: {"agreement": found[place], "chance": chance[place]}
        for place, action in enumerate(np.flatnonzero(kept).tolist(), start=1)
    }
    return Validation(found[0], chance[0], learned, by_action)
