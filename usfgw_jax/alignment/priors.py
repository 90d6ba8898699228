"""What training learns of each action besides its look: how long, how often and where."""

from typing import NamedTuple

import numpy as np

from usfgw_jax.alignment.positions import BINS, position_odds
from usfgw_jax.alignment.weak_labels import Labels, WeakLabel

_PSEUDO_VIDEOS = 2  # where an action has the average length: they steady the priors of rare ones


class Priors(NamedTuple):
    """All but the last have a row for every action of the vocabulary."""

    steps: np.ndarray  # in all of training; zero for an action that it never saw
    durations: np.ndarray  # steps in a video that has it: the length model (Appendix B.2)
    positions: np.ndarray  # see `position_odds`
    seen_without_background: np.ndarray
    segment_steps: np.ndarray  # the mean length of a segment

    @classmethod
    def fit(cls, labels: Labels, histograms: np.ndarray, segments: int | None = None) -> "Priors":
        """From `[vocabulary, BINS]` steps, summed over the videos' plans.

        Unless the plans' `segments` are counted, each action has one in each of its videos.
        """
        videos, steps = labels.presence.sum(0), histograms.sum(1)
        smoothing = pseudo_steps(labels, steps.sum())
        return cls(
            steps=np.where(videos > 0, steps + 1, 0).astype(np.float32),
            durations=((steps + smoothing) / (videos + _PSEUDO_VIDEOS)).astype(np.float32),
            positions=position_odds(histograms, smoothing),
            seen_without_background=labels.presence[~labels.presence[:, labels.background]].any(0),
            segment_steps=np.array(steps.sum() / (segments or videos.sum()), np.float32),
        )

    @classmethod
    def from_steps(cls, labels: Labels, steps: np.ndarray) -> "Priors":
        """With nothing known of positions."""
        priors = cls.fit(labels, np.outer(steps, np.full(BINS, 1 / BINS)))
        return priors._replace(positions=np.ones_like(priors.positions))

    def complete(self, label: WeakLabel, background: int) -> WeakLabel:
        """Add the background, which people leave out, unless training saw these actions without."""
        idles = self.steps[background] > 0 and not self.seen_without_background[label.actions].all()
        return label.including(background) if idles or not len(label.actions) else label


def pseudo_steps(labels: Labels, steps: float) -> float:
    return _PSEUDO_VIDEOS * steps / labels.presence.sum()
