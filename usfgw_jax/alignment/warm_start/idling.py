"""How clearly the background stands out from the actions."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class Idling(NamedTuple):
    """Sums over the steps of the videos that have both a background and an action."""

    steps: Any  # that the background got
    margin: Any  # its log odds against the best action, on those
    busy_steps: Any
    busy_margin: Any
    bouts: Any  # of the actions, in all videos

    @classmethod
    def measure(
        cls, scores: Array, shares: Array, real: Array, idle: Array, busy: Array
    ) -> "Idling":
        """From a batch's scores and shares, and masks of its steps and of both kinds of column."""

        def best(columns: Array) -> Array:
            return scores.max(2, where=columns[:, None], initial=-1e4)

        margins, chosen = best(idle) - best(busy), shares.argmax(2)
        idling = jnp.take_along_axis(idle, chosen, 1)
        starts = jnp.diff(chosen, prepend=-1) != 0
        bouts = (starts & real & ~idling).sum(dtype=float)
        real &= (idle.any(1) & busy.any(1))[:, None]
        rest, act = real & idling, real & ~idling
        return cls(
            rest.sum(dtype=float),
            margins.sum(where=rest),
            act.sum(dtype=float),
            -margins.sum(where=act),
            bouts,
        )

    @property
    def distinct(self) -> bool:
        return bool(self.margin > 0.07 * self.busy_margin)
