"""The terms that tie frame codes to action codes. Training adds the reconstruction errors."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.network import log_affinities
from usfgw_jax.alignment.plans import Evidence, solve_video
from usfgw_jax.errors import InputError
from usfgw_jax.models.autoencoders import Codes
from usfgw_jax.transport.solution import Solution


class EncodedVideo(NamedTuple):
    """What a loss of your own sees of one padded video, or of a window of one.

    Attributes:
        frame_codes: `[steps, latent]`.
        mask: `[steps]`, false on padding.
        vocabulary_codes: `[vocabulary, latent]`.
        actions: `[set]` indices into the vocabulary.
        action_prior: `[set]` expected steps, zero on padding.
        negatives: `[vocabulary]`, true outside the set, but never for the background.
        targets: `[steps, vocabulary]`: the warm start's plan, if there is one.

    Example:
        >>> def pull(video: uf.EncodedVideo, config: uf.Config):
        ...     planned = video.targets @ video.vocabulary_codes
        ...     return ((video.frame_codes - planned) ** 2).mean(where=video.mask[:, None])
    """

    frame_codes: Codes
    mask: jax.Array
    vocabulary_codes: Codes
    actions: jax.Array
    action_prior: jax.Array
    negatives: jax.Array
    targets: jax.Array | None

    @property
    def action_codes(self) -> Codes:
        """`[set, latent]`."""
        return jax.tree.map(lambda codes: codes[self.actions], self.vocabulary_codes)


Loss = Callable[[EncodedVideo, Config], jax.Array | tuple[jax.Array, *tuple[Solution, ...]]]
"""A number; or it, the solution for the video's set, which the length model learns from, and any
other solutions, so that those that did not converge are counted."""


def cross_entropy(video: EncodedVideo, config: Config) -> jax.Array:
    """Pull each step to its planned action, and push it from all others in the vocabulary."""
    scores = log_affinities(config, video.frame_codes, video.vocabulary_codes)
    return -(video.targets * scores).sum() / video.mask.sum()  # type: ignore[operator]


def transport(video: EncodedVideo, config: Config) -> tuple[jax.Array, Solution]:
    """The distance from the video to its set: Eq. 6, or Eq. 4 with `kernel="distance"`."""
    solution = _solve(video, video.action_codes, video.action_prior, config)
    return solution.value, solution


def contrastive(video: EncodedVideo, config: Config) -> tuple[jax.Array, Solution, Solution]:
    """That distance, less the distance to the actions outside the set: Eq. 10."""
    if config.kernel == "distance":
        raise InputError("plain distances let negatives recede for ever: use loss='transport'")
    near, positive = transport(video, config)
    any_negative = video.negatives.any()
    prior = jnp.where(any_negative, video.negatives, 1.0)
    negative = _solve(video, video.vocabulary_codes, prior, config)
    return near - any_negative * negative.value, positive, negative


def _solve(video: EncodedVideo, codes: Codes, prior: jax.Array, config: Config) -> Solution:
    scores = log_affinities(config, video.frame_codes, codes)
    segment_steps = video.mask.sum() / (video.action_prior > 0).sum()
    evidence = Evidence(scores, video.mask, prior, segment_steps, 1, video.frame_codes, codes)
    return solve_video(config, evidence)


LOSSES: dict[str, Loss] = {
    "cross_entropy": cross_entropy,
    "transport": transport,
    "contrastive": contrastive,
}
