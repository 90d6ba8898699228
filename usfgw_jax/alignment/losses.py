"""The terms that tie frame codes to action codes. Training adds the reconstruction errors."""

from collections.abc import Callable
from operator import itemgetter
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
    scores = log_affinities(config, video.frame_codes, video.action_codes)
    solution = _solve(video, video.action_codes, video.action_prior, scores, config)
    return solution.value, solution


def contrastive(video: EncodedVideo, config: Config) -> tuple[jax.Array, Solution, Solution]:
    """That distance, less the distance to the actions outside the set: Eq. 10."""
    if config.kernel == "distance":
        raise InputError("plain distances let negatives recede for ever: use loss='transport'")
    any_negative = video.negatives.any()
    inside = jnp.zeros(len(video.negatives)).at[video.actions].add(video.action_prior)
    priors = jnp.stack([inside, jnp.where(any_negative, video.negatives, 1.0)])
    scores = log_affinities(config, video.frame_codes, video.vocabulary_codes)
    within_set = scores - jax.nn.logsumexp(scores[:, video.actions], 1, keepdims=True)
    # Both over the whole vocabulary, so that they share the kernels and one compiled solver.
    both = jax.lax.map(
        lambda side: _solve(video, video.vocabulary_codes, *side, config),
        (priors, jnp.stack([within_set, scores])),
    )
    positive, negative = (jax.tree.map(itemgetter(side), both) for side in (0, 1))
    return positive.value - any_negative * negative.value, _for_set(positive, video), negative


def _for_set(solution: Solution, video: EncodedVideo) -> Solution:
    """From a column for each action of the vocabulary to one for each of the padded set."""
    listed = video.action_prior > 0
    return solution._replace(
        plan=jnp.where(listed, solution.plan[:, video.actions], 0),
        log_plan=jnp.where(listed, solution.log_plan[:, video.actions], -jnp.inf),
        action_potential=jnp.where(listed, solution.action_potential[video.actions], 0),
    )


def _solve(
    video: EncodedVideo, codes: Codes, prior: jax.Array, scores: jax.Array, config: Config
) -> Solution:
    segment_steps = video.mask.sum() / (video.action_prior > 0).sum()
    evidence = Evidence(scores, video.mask, prior, segment_steps, video.frame_codes, codes)
    return solve_video(config, evidence)


LOSSES: dict[str, Loss] = {
    "cross_entropy": cross_entropy,
    "transport": transport,
    "contrastive": contrastive,
}
