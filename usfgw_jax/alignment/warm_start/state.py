"""What the warm start reads and what it keeps from round to round, as pytrees."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from usfgw_jax.alignment.chain import Chain
from usfgw_jax.alignment.warm_start.descriptors import Describer
from usfgw_jax.alignment.warm_start.occurrence import Occurrences
from usfgw_jax.alignment.warm_start.prototypes import Prototypes


class Video(NamedTuple):
    """One padded video. A batch has a further first axis, and filler has no weights."""

    steps: Any  # [steps, channels]
    weights: Any  # [steps] how much each counts; zero on padding
    length: Any
    actions: Any  # [actions] indices into the vocabulary
    listed: Any  # [actions]; false on padding
    allowed: Any  # [steps, actions] the most of a step that the user's times leave to each
    pins: Any  # [steps] the slot that a timestamp puts there, or -1
    chain: Chain
    fold: Any

    @property
    def mask(self) -> Array:
        return jnp.arange(len(self.steps)) < self.length

    def best_columns(self, scores: Array) -> Array:
        """Each step's best listed action, from `[..., steps, actions]` scores."""
        return jnp.where(self.listed[..., None, :], scores, -jnp.inf).argmax(-1)


class Survey(NamedTuple):
    """Sums that no plan changes."""

    steps: Array
    weight: Array
    descriptors: Array
    products: Array
    videos: Array  # [vocabulary] that list each action
    guided_videos: Array  # those of them with an order or times
    occurrences: Occurrences
    overlaps: Array  # [vocabulary, vocabulary] products of the actions' equal shares of each video
    shared_means: Array  # [vocabulary, descriptors] the videos' means, summed by those shares

    @property
    def moments(self) -> tuple[Array, Array]:
        """The descriptors' mean and covariance."""
        mean = self.descriptors / self.weight
        return mean, self.products / self.weight - jnp.outer(mean, mean)


class State(NamedTuple):
    round: Any
    describer: Describer
    survey: Survey
    prototypes: Prototypes
    durations: Any  # [vocabulary] steps in a video that lists the action
    bout_steps: Any  # the mean length of an action's bout
    contrast: Any  # multiplies the scores
    background: Any  # its index in the vocabulary
    background_bonus: Any  # log odds
    background_on_trial: Any  # then it must do without a bonus and contrast
