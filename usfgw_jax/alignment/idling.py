"""How clearly the background stands out from the actions."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from usfgw_jax.runtime.hosts import gather_hosts

_DISTINCT = 0.07


class Leads(NamedTuple):
    """Median log odds between the background and the best action, where each was chosen."""

    background: float
    actions: float
    share: float  # of the steps, that the background has

    @classmethod
    def measure(cls, videos: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> "Leads":
        """From the scores, the shares and the background's column mask of this host's videos."""
        own = [
            (scores[:, idle][:, 0] - scores[:, ~idle].max(1), idle[shares.argmax(1)])
            for scores, shares, idle in videos
            if idle.any() and not idle.all()
        ]
        everyone = [video for host in gather_hosts(own) for video in host]
        if not everyone:
            return cls(0.0, 0.0, 0.0)
        leads, chosen = map(np.concatenate, zip(*everyone, strict=True))
        return cls(_median(leads[chosen]), _median(-leads[~chosen]), float(chosen.mean()))

    @property
    def distinct(self) -> bool:
        """Whether there is real idling.

        Offered a background, a clustering always gives it something: the blur between two
        actions, or a part of a common one. But such steps are few, or an action fits them
        nearly as well.
        """
        return self.share * self.background > _DISTINCT * self.actions


def _median(leads: np.ndarray) -> float:
    return max(float(np.median(leads)), 0.0) if len(leads) else 0.0
