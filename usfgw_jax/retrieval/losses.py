"""Symmetric InfoNCE over a batch that may be spread across devices."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.heads import Encoding
from usfgw_jax.retrieval.scores import TEMPERATURE, token_scores, transport_scores
from usfgw_jax.runtime.devices import batch_positions, whole_batch
from usfgw_jax.training.task import Outcome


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
    attention = config.score == "attention"
    scores = token_scores(videos.tokens, texts.tokens, attention)
    # UPRet gives each side's score a loss of its own.
    logits = config.logit_scale * (scores.sides if attention else scores.both[None])
    metrics = {}
    if config.transport != "none":
        assert videos.transported and texts.transported
        transported, converged = transport_scores(videos.transported, texts.transported)
        logits += config.transport_scale * transported
        metrics["unconverged"] = jnp.sum(~converged & real, axis=1)

    def losses(loss: Callable[..., jax.Array], logits: jax.Array) -> jax.Array:
        """From this device's [videos, n, texts] to the whole batch's [n, pairs]."""
        return jax.vmap(loss, in_axes=(1, None, None))(whole_batch(logits), sentences, real)

    loss = losses(symmetric_info_nce, logits.swapaxes(0, 1)).mean(axis=0)[mine]
    metrics["sentence_loss"] = loss
    if config.word_loss:
        # A sentence can often be told apart by one of its words; this makes every word learn.
        piece_losses = losses(info_nce, scores.of_pieces / TEMPERATURE)
        metrics["word_loss"] = piece_losses.mean(axis=0, where=texts.tokens.weights.T > 0)[mine]
        loss += config.word_loss * metrics["word_loss"]
    return Outcome(loss, metrics)


def symmetric_info_nce(logits: jax.Array, sentences: jax.Array, real: jax.Array) -> jax.Array:
    return (info_nce(logits, sentences, real) + info_nce(logits.T, sentences, real)) / 2


def info_nce(logits: jax.Array, sentences: jax.Array, real: jax.Array) -> jax.Array:
    """For each column, how badly it picks its own row from among the rows of other sentences."""
    is_negative = (sentences[:, None] != sentences) & real[:, None]
    candidates = is_negative | jnp.eye(len(logits), dtype=bool)
    return jax.nn.logsumexp(logits, axis=0, where=candidates) - jnp.diagonal(logits)
