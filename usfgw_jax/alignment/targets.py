"""Plans kept as training targets. Only each step's likeliest actions are, to save memory."""

from typing import NamedTuple

import numpy as np

from usfgw_jax.alignment.padding import pad

_KEPT = 3


class Targets(NamedTuple):
    actions: np.ndarray  # [steps, _KEPT] indices into the vocabulary, the likeliest first
    weights: np.ndarray  # [steps, _KEPT]; each row sums to 1

    @classmethod
    def of(cls, shares: np.ndarray, actions: np.ndarray) -> "Targets":
        """From each step's `[steps, actions]` probabilities."""
        best = np.argsort(-shares, axis=1)[:, :_KEPT]
        weights = np.take_along_axis(shares, best, axis=1)
        weights = (weights / weights.sum(1, keepdims=True)).astype(np.float16)
        size = len(shares), _KEPT
        return cls(pad(actions[best].astype(np.int32), *size), pad(weights, *size))
