"""A prior on where in a video each action falls: a histogram over its relative time."""

import numpy as np

BINS = 8


def soft_bins(steps: int) -> np.ndarray:
    """`[steps, BINS]`: each step shared between its two nearest bins."""
    place = (np.arange(steps, dtype=np.float32) + 0.5) / steps * (BINS - 1)
    return np.maximum(0, 1 - np.abs(place[:, None] - np.arange(BINS, dtype=np.float32)))


def position_odds(histograms: np.ndarray, pseudo_steps: float) -> np.ndarray:
    """How much likelier each bin is for each action than for any, from `[actions, BINS]` steps."""
    everywhere = soft_bins(16 * BINS).mean(0)
    smoothed = np.maximum(histograms, 0) + pseudo_steps * everywhere
    return (smoothed / smoothed.sum(1, keepdims=True) / everywhere).astype(np.float32)


def position_scores(odds: np.ndarray, steps: int) -> np.ndarray:
    """`[steps, actions]` log odds."""
    return np.log(soft_bins(steps) @ odds.T)
