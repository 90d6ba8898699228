"""What the sets alone say of a step: how its codewords' odds change when an action is listed.

Steps of an action are common in the videos that list it, and all but absent from the others. This
needs no plan, so it gives the first scores, and later keeps the rounds from confirming a mistake.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

_PSEUDO_STEPS_PRESENT = 1.0
_PSEUDO_STEPS_ABSENT = 4.0
_LEAST_RATIO = 0.01


class Occurrences(NamedTuple):
    """Counts of steps, by codeword."""

    total: Array  # [codewords]
    present: Array  # [vocabulary, codewords], in the videos that list each action

    @classmethod
    def tally(cls, memberships: Array, presence: Array) -> "Occurrences":
        """From `[videos, steps, codewords]`, zero on padding, and `[videos, vocabulary]` sets."""
        counts = memberships.sum(1)
        return cls(counts.sum(0), presence.T @ counts)

    def log_odds(self, memberships: Array, actions: Array, listed: Any = True) -> Array:
        """`[steps, actions]` for one of the counted videos, from the counts of all the others."""
        own = memberships.sum(0)
        total = jnp.maximum(self.total - own, 0)
        present = jnp.clip(self.present[actions] - jnp.outer(listed, own), 0, total)
        expected = total * present.sum(1, keepdims=True) / (total.sum() + 1e-6)

        def ratio(found: Array, expected: Array, pseudo_steps: float) -> Array:
            return (
                memberships @ ((found + pseudo_steps) / (expected + pseudo_steps)).T + _LEAST_RATIO
            )

        with_action = ratio(present, expected, _PSEUDO_STEPS_PRESENT)
        return jnp.log(with_action / ratio(total - present, total - expected, _PSEUDO_STEPS_ABSENT))
