"""What training learns of each action besides its look: how long, how often and where."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from usfgw_jax.alignment.positions import BINS, position_odds
from usfgw_jax.alignment.weak_labels import WeakLabel, count_occurrences

_PSEUDO_OCCURRENCES = 2  # of average length, anywhere: they steady the priors of rare actions


class Priors(NamedTuple):
    """Each has a row for every action of the vocabulary."""

    steps: np.ndarray  # in all of training; zero for an action that it never saw
    durations: np.ndarray  # steps an occurrence: the length model (Appendix B.2)
    positions: np.ndarray  # see `position_odds`
    seen_without_background: np.ndarray

    @classmethod
    def fit(cls, labels: Sequence[WeakLabel], histograms: np.ndarray, background: int) -> "Priors":
        """From `[vocabulary, BINS]` steps, summed over the videos' plans."""
        occurrences = count_occurrences(labels, len(histograms))
        counts, steps = occurrences.sum(0), histograms.sum(1)
        pseudo_steps = _PSEUDO_OCCURRENCES * steps.sum() / counts.sum()
        return cls(
            steps=np.where(counts > 0, steps + 1, 0).astype(np.float32),
            durations=((steps + pseudo_steps) / (counts + _PSEUDO_OCCURRENCES)).astype(np.float32),
            positions=position_odds(histograms, pseudo_steps),
            seen_without_background=occurrences[occurrences[:, background] == 0].any(0),
        )

    @classmethod
    def from_steps(
        cls, labels: Sequence[WeakLabel], steps: np.ndarray, background: int
    ) -> "Priors":
        """With nothing known of positions."""
        priors = cls.fit(labels, np.outer(steps, np.full(BINS, 1 / BINS)), background)
        return priors._replace(positions=np.ones_like(priors.positions))

    def action_prior(self, label: WeakLabel) -> np.ndarray:
        return self.durations[label.actions] * label.occurrences

    def complete(self, label: WeakLabel, background: int) -> WeakLabel:
        """Add the background, which people leave out, unless training saw these actions without."""
        idles = self.steps[background] > 0 and not self.seen_without_background[label.actions].all()
        return label.including(background) if idles or not len(label.actions) else label
