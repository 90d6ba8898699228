"""How well each video matches each sentence, from the codes of their tokens."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from usfgw_jax.transport.entropic import entropic_transport
from usfgw_jax.transport.kernels import cosine_kernel

TEMPERATURE = 0.1  # of the soft maximum over tokens, and of the transport plans
_ATTENTION_TEMPERATURE = 0.07


class Tokens(NamedTuple):
    """The clips of some videos, or the word pieces of some sentences."""

    codes: Any  # [items, tokens, size]
    weights: Any  # [items, tokens]: they sum to 1, and are 0 on padding and nowhere else


class TokenScores(NamedTuple):
    both: jax.Array  # [videos, texts]: the mean of the two sides, by which pairs are ranked
    sides: jax.Array  # [2, videos, texts]: the weighted means over clips, and over pieces
    of_pieces: jax.Array  # [videos, pieces, texts]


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


def token_scores(videos: Tokens, texts: Tokens, attention: bool = False) -> TokenScores:
    """Each token scores a soft maximum of its cosines with the other side's tokens.

    That is `T log mean exp(cosine / T)`, or with `attention` UPRet's
    `sum cosine softmax(cosine / T)`.
    """
    is_clip, is_piece = videos.weights.T[:, :, None] > 0, texts.weights.T > 0
    temperature = _ATTENTION_TEMPERATURE if attention else TEMPERATURE
    cosine = cosines(videos, texts)
    # Cosines are bounded, so one exponential serves both sides and needs no running maximum.
    affinity = jnp.exp(cosine / temperature) * (is_clip[..., None] & is_piece)

    def soft_maximum(axis: int, count: jax.Array, real: jax.Array) -> jax.Array:
        total = jnp.where(real, affinity.sum(axis), count)
        if attention:
            return jnp.sum(affinity * cosine, axis) / total
        return temperature * jnp.log(total / count)

    of_clips = soft_maximum(2, is_piece.sum(0), is_clip)
    of_pieces = soft_maximum(0, is_clip.sum(0)[:, None], is_piece)
    from_videos = jnp.sum(of_clips * videos.weights.T[:, :, None], axis=0)
    from_texts = jnp.sum(of_pieces * texts.weights.T, axis=1)
    sides = jnp.stack([from_videos, from_texts])
    return TokenScores(sides.mean(axis=0), sides, of_pieces)


def transport_scores(videos: Tokens, texts: Tokens) -> tuple[jax.Array, jax.Array]:
    """The mean cosine under each pair's entropic plan, and whether it converged: [videos, texts].

    The token weights are the marginals, and no gradient passes through the plan.
    """
    cost = 1 - cosines(videos, texts).transpose(1, 3, 0, 2)
    _, total, converged = entropic_transport(
        cost, videos.weights[:, None], texts.weights[None], epsilon=TEMPERATURE
    )
    return 1 - total, converged
