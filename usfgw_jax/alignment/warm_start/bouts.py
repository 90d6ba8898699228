"""What a round's bouts say of the time scale, and of whether there is a background."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from usfgw_jax.alignment.warm_start.state import Video

_LEAST_MARGIN = 0.006  # of the actions' total
_BLUR_STEPS, _BLUR_SHARE = 3, 0.15
_CLEAR_MARGIN = 8.0
_LEAST_PLAINNESS = 1.25
_LEAST_LEAD = 1.2


class Bouts(NamedTuple):
    """Sums over the likeliest labelling. Each has two entries: for the background, and the rest."""

    count: Any
    steps: Any
    squared_lengths: Any
    leads: Any  # the log odds of each step's best action against its second best
    contested_steps: Any  # those in videos with both a background and an action
    margins: Any  # the log odds by which they were won

    @classmethod
    def measure(cls, batch: Video, background: Array, shares: Array, scores: Array) -> "Bouts":
        idle = batch.listed & (batch.actions == background)
        busy = batch.listed & ~idle

        def best(columns: Array) -> Array:
            return scores.max(2, where=columns[:, None], initial=-1e4)

        chosen, times = shares.argmax(2), jnp.arange(shares.shape[1])
        idling, starts = jnp.take_along_axis(idle, chosen, 1), jnp.diff(chosen, prepend=-1) != 0
        ages = times - jax.lax.cummax(starts * times, axis=1)
        contested = (idle.any(1) & busy.any(1))[:, None]
        margins = jnp.where(idling, 1, -1) * (best(idle) - best(busy))
        beaten = jnp.arange(scores.shape[2]) != batch.best_columns(scores)[..., None]
        second = scores.max(2, where=batch.listed[:, None] & beaten, initial=-1e4)
        leads = jnp.minimum(best(batch.listed) - second, _CLEAR_MARGIN)
        values = starts, 1.0, 2 * ages + 1, leads, contested, contested * margins
        sides = jnp.stack([idling, ~idling]) & (batch.weights > 0)
        return cls(*jnp.einsum("vbt,sbt->vs", jnp.stack(jnp.broadcast_arrays(*values)), sides))

    @property
    def action_steps(self) -> Any:
        """The mean length of an action's bout."""
        return self.steps[1] / self.count[1].clip(1)

    @property
    def lead(self) -> Any:
        """The mean of the steps' leads."""
        return self.leads.sum() / self.steps.sum()

    @property
    def are_blurred(self) -> bool:
        """Whether the actions all fit a step about alike, as they do if it pools several bouts."""
        return bool(self.lead < _LEAST_LEAD)

    @property
    def show_idling(self) -> bool:
        """Whether a background that was only offered has found real idling.

        It is always given something. But the blur between two actions comes to very little, and
        the way into and out of every action is regular in length, barely told from the actions,
        and shorter than they are. Real pauses are not all three.
        """
        brief = self.steps[0] < min(_BLUR_STEPS * self.count[0], _BLUR_SHARE * self.steps.sum())
        if brief or not self.margins[0] > _LEAST_MARGIN * abs(self.margins[1]):
            return False
        idle, busy = self.margins / np.maximum(self.contested_steps, 1)
        relative_variance = self.squared_lengths[0] * self.count[0] / self.steps[0] ** 2 - 1
        plainness = np.sqrt(max(relative_variance, 0)) + 2 * idle / max(busy, _CLEAR_MARGIN)
        return bool(plainness > _LEAST_PLAINNESS or self.steps[0] > self.steps[1])
