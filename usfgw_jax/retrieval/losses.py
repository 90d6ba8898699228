"""Symmetric InfoNCE over a batch that may be spread across devices."""

import jax
import jax.numpy as jnp

from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.encoders import Encoding
from usfgw_jax.retrieval.scores import SCALE, Tokens, pool, token_scores, transport_scores
from usfgw_jax.runtime.devices import batch_positions, whole_batch
from usfgw_jax.training.task import Outcome

_PIECE_SCALE = 10.0  # one piece is weaker evidence than a sentence


def contrastive_loss(
    config: RetrievalConfig,
    videos: Encoding,
    texts: Encoding,
    sentences: jax.Array,
    real: jax.Array,
) -> Outcome:
    """The loss of this device's pairs. Equal numbers in `sentences` mark equal captions."""
    mine = batch_positions(len(real))
    texts, sentences, real = whole_batch((texts, sentences, real))
    scores, piece_scores = token_scores(videos.samples, texts.samples)
    metrics = {}
    if config.transport != "none":
        as_tokens = _two_samples if config.transport == "samples" else lambda side: side.samples
        transported, converged = transport_scores(as_tokens(videos), as_tokens(texts))
        scores += transported
        metrics["unconverged"] = jnp.sum(~converged & real, axis=1)
    scores, piece_scores = whole_batch((scores, piece_scores))

    sentence_loss = symmetric_info_nce(SCALE * scores, sentences, real)
    # A sentence can often be told apart by one of its words; this makes every word learn.
    piece_losses = jax.vmap(info_nce, in_axes=(1, None, None))(
        _PIECE_SCALE * piece_scores, sentences, real
    )
    word_loss = jnp.mean(piece_losses, axis=0, where=texts.samples.weights.T > 0)
    metrics |= {"sentence_loss": sentence_loss[mine], "word_loss": word_loss[mine]}
    return Outcome((sentence_loss + config.word_loss * word_loss)[mine], metrics)


def symmetric_info_nce(logits: jax.Array, sentences: jax.Array, real: jax.Array) -> jax.Array:
    return (info_nce(logits, sentences, real) + info_nce(logits.T, sentences, real)) / 2


def info_nce(logits: jax.Array, sentences: jax.Array, real: jax.Array) -> jax.Array:
    """For each column, how badly it picks its own row from among the rows of other sentences."""
    is_negative = (sentences[:, None] != sentences) & real[:, None]
    candidates = is_negative | jnp.eye(len(logits), dtype=bool)
    return jax.nn.logsumexp(logits, axis=0, where=candidates) - jnp.diagonal(logits)


def _two_samples(encoding: Encoding) -> Tokens:
    """The pooled mean and one pooled draw, with equal weights."""
    codes = jnp.concatenate([pool(encoding.means).codes, pool(encoding.samples).codes], axis=1)
    return Tokens(codes, jnp.full(codes.shape[:2], 0.5))
