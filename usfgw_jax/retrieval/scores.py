"""How well each video matches each sentence, from the codes of their tokens."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from usfgw_jax.transport.entropic import entropic_transport
from usfgw_jax.transport.kernels import cosine_kernel

TEMPERATURE = 0.1  # of the soft maximum over tokens, and of the transport plans
SCALE = 20.0  # turns a score into a logit


class Tokens(NamedTuple):
    """The clips of some videos, or the word pieces of some sentences."""

    codes: Any  # [items, tokens, size]
    weights: Any  # [items, tokens]: they sum to 1, and are 0 on padding and nowhere else


def pool(tokens: Tokens) -> Tokens:
    """One token for each item: the weighted mean of its codes."""
    codes = jnp.sum(tokens.weights[..., None] * tokens.codes, axis=-2, keepdims=True)
    return Tokens(codes, jnp.ones(codes.shape[:-1]))


def cosines(videos: Tokens, texts: Tokens) -> jax.Array:
    """[clips, videos, pieces, texts]. With the items inside, sums over tokens vectorise."""
    clips, pieces = videos.codes.swapaxes(0, 1), texts.codes.swapaxes(0, 1)
    size = clips.shape[-1]
    flat = cosine_kernel(clips.reshape(-1, size), pieces.reshape(-1, size))
    return flat.reshape(*clips.shape[:2], *pieces.shape[:2])


def token_scores(videos: Tokens, texts: Tokens) -> tuple[jax.Array, jax.Array]:
    """The scores [videos, texts], and those of the single pieces [videos, pieces, texts].

    A token scores the soft maximum `T log mean exp(cosine / T)` over the other side's tokens. A
    pair scores the weighted mean of that, averaged over the two sides.
    """
    is_clip, is_piece = videos.weights.T > 0, texts.weights.T > 0
    # Cosines are bounded, so one exponential serves both sides and needs no running maximum.
    affinity = jnp.exp(cosines(videos, texts) / TEMPERATURE)
    affinity *= is_clip[:, :, None, None] & is_piece
    of_clips = _soft_maximum(affinity.sum(2) / is_piece.sum(0), is_clip[:, :, None])
    of_pieces = _soft_maximum(affinity.sum(0) / is_clip.sum(0)[:, None, None], is_piece)
    from_videos = jnp.sum(of_clips * videos.weights.T[:, :, None], axis=0)
    from_texts = jnp.sum(of_pieces * texts.weights.T, axis=1)
    return (from_videos + from_texts) / 2, of_pieces


def transport_scores(videos: Tokens, texts: Tokens) -> tuple[jax.Array, jax.Array]:
    """The mean cosine under each pair's entropic plan, and whether it converged: [videos, texts].

    The token weights are the marginals, and no gradient passes through the plan.
    """
    cost = 1 - cosines(videos, texts).transpose(1, 3, 0, 2)
    _, total, converged = entropic_transport(
        cost, videos.weights[:, None], texts.weights[None], epsilon=TEMPERATURE
    )
    return 1 - total, converged


def _soft_maximum(mean_affinity: jax.Array, real: jax.Array) -> jax.Array:
    return TEMPERATURE * jnp.log(jnp.where(real, mean_affinity, 1))
