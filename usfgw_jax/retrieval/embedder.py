"""The encoders at work on the host's data, a block at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import jax
import numpy as np

from usfgw_jax.data.dataset import Features
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.encoders import Encoders
from usfgw_jax.retrieval.inputs import Padded, PieceInput, Text, TextInput, VideoInput, pad
from usfgw_jax.retrieval.scores import Tokens, token_scores
from usfgw_jax.runtime.devices import map_examples
from usfgw_jax.training.model import Arrays

BLOCK = 128
"""Items that are encoded or scored at once. It bounds memory, and fixes the compiled shapes."""

_LENGTH_STEP = 16
_PAIRS_AT_ONCE = 512  # their cosines then stay in the processor's cache

Item = TypeVar("Item")


def in_blocks(items: Sequence[Item]) -> list[Sequence[Item]]:
    return [items[start : start + BLOCK] for start in range(0, len(items), BLOCK)]


def build_encoders(config: RetrievalConfig, text_input: TextInput) -> Encoders:
    if isinstance(text_input, PieceInput):
        return Encoders(config, fragments=int(text_input.fragments.max()) + 1)
    return Encoders(config, fragments=None)


@dataclass(frozen=True)
class Embedder:
    """Each method takes at most `BLOCK` items."""

    config: RetrievalConfig
    video_input: VideoInput
    text_input: TextInput
    params: Arrays

    def videos(self, videos: Sequence[Features]) -> Tokens:
        frames = [self.video_input(features) for features in videos]
        return self._encode("video", pad(frames, self.video_input.frames))

    def texts(self, texts: Sequence[Text]) -> Tokens:
        rows = [self.text_input(text) for text in texts]
        longest = max(map(len, rows))
        return self._encode("text", pad(rows, longest + -longest % _LENGTH_STEP))

    def _encode(self, side: str, batch: Padded) -> Tokens:
        encode = _compiled(build_encoders(self.config, self.text_input), side)
        codes, weights = encode(self.params, _filled(batch))
        return Tokens(codes[: len(batch.mask)], weights[: len(batch.mask)])


def score_blocks(videos: Tokens, texts: Tokens) -> np.ndarray:
    """The token-wise scores [videos, texts] of two blocks."""
    scores = np.asarray(_score_blocks(_filled(videos), _filled(texts)))
    return scores[: len(videos.codes), : len(texts.codes)]


@jax.jit
def _score_blocks(videos: Tokens, texts: Tokens) -> jax.Array:
    count = len(videos.codes)
    at_once = min(count, _PAIRS_AT_ONCE // len(texts.codes))
    groups = jax.tree.map(lambda rows: rows.reshape(-1, at_once, *rows.shape[1:]), videos)
    return jax.lax.map(lambda group: token_scores(group, texts)[0], groups).reshape(count, -1)


@cache
def _compiled(encoders: Encoders, side: str) -> Callable[[Arrays, Padded], Tokens]:
    def encode(params: Arrays, sequence: Padded) -> Any:
        return encoders.apply(
            {"params": params}, method=lambda model: getattr(model, side)(sequence).means
        )

    return map_examples(encode)


def _filled(block: Any) -> Any:
    """A lone query as it is, and anything else repeated up to a whole block."""
    count = len(block[0])
    if count in (1, BLOCK):
        return block
    return jax.tree.map(lambda rows: rows[np.arange(BLOCK) % count], block)
