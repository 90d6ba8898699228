"""Guess which actions occur in a video of which nothing is known."""

import numpy as np

from usfgw_jax.alignment.priors import Priors

_STRETCH = 0.25  # of an action's usual duration
_BELIEF = 0.35


def predict_set(log_affinities: np.ndarray, priors: Priors) -> np.ndarray:
    """The actions that are believed in throughout some stretch, from `[steps, vocabulary]`."""
    steps, size = log_affinities.shape
    running = np.cumsum(np.vstack([np.zeros(size), np.exp(log_affinities)]), axis=0)
    stretches = np.clip(np.rint(_STRETCH * priors.durations).astype(int), 1, steps)
    peaks = np.array(
        [(total[n:] - total[:-n]).max() / n for total, n in zip(running.T, stretches, strict=True)]
    )
    peaks[priors.steps == 0] = 0
    return np.flatnonzero(peaks >= min(_BELIEF, peaks.max()))
