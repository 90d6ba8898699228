"""The encoders at work on the host's data, a block at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import jax
import numpy as np

from usfgw_jax.data.dataset import Features
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.encoders import Encoders
from usfgw_jax.retrieval.inputs import Masked, PieceInput, Text, TextInput, VideoInput, masked
from usfgw_jax.retrieval.scores import Tokens, token_scores
from usfgw_jax.runtime.batching import map_ragged
from usfgw_jax.training.model import Arrays

BLOCK = 128
"""Items that are encoded or scored at once. It bounds memory, and fixes the compiled shapes."""

_LENGTH_STEP = 16
_PAIRS_AT_ONCE = 512  # their cosines then stay in the processor's cache


def in_blocks[Item](items: Sequence[Item]) -> list[Sequence[Item]]:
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
        frames, per_clip = self.video_input.frames, self.config.frames_per_clip

        def load(at: int, clips: int) -> Masked:
            return masked(self.video_input(videos[at], frames), clips * per_clip)

        return self._encode("video", len(videos), frames // per_clip, load)

    def texts(self, texts: Sequence[Text]) -> Tokens:
        rows = [self.text_input(text) for text in texts]
        longest = max(map(len, rows))
        length = longest + -longest % _LENGTH_STEP

        def load(at: int, pieces: int) -> Masked:
            return masked(rows[at], pieces)

        return self._encode("text", len(rows), length, load, counts=self.text_input.counts)

    def score(self, videos: Tokens, texts: Tokens) -> np.ndarray:
        """The token-wise scores [videos, texts] of two blocks."""
        scores = _score_blocks(_filled(videos), _filled(texts), self.config.score == "attention")
        return np.asarray(scores)[: len(videos.codes), : len(texts.codes)]

    def _encode(
        self, side: str, count: int, length: int, load: Callable[[int, int], Masked], **options: Any
    ) -> Tokens:
        """A block is scored as one array, so all its items get the same `length`."""
        rows = map_ragged(
            _encoder(build_encoders(self.config, self.text_input), side),
            (self.params, options),
            [length] * count,
            load,
            lambda _, tokens: [array[:length] for array in tokens],
            sizes_per_octave=4,
            shortest=length,
        )
        return Tokens(*map(np.stack, zip(*rows, strict=True)))


@partial(jax.jit, static_argnums=2)
def _score_blocks(videos: Tokens, texts: Tokens, attention: bool) -> jax.Array:
    count = len(videos.codes)
    at_once = min(count, _PAIRS_AT_ONCE // len(texts.codes))
    groups = jax.tree.map(lambda rows: rows.reshape(-1, at_once, *rows.shape[1:]), videos)
    scores = jax.lax.map(lambda group: token_scores(group, texts, attention).both, groups)
    return scores.reshape(count, -1)


@cache
def _encoder(encoders: Encoders, side: str) -> Callable[[Any, Masked], Any]:
    """Always the same function for one model, since compiled programs are kept under it."""

    def encode(shared: tuple[Arrays, Arrays], sequence: Masked) -> Any:
        params, options = shared
        model = encoders.bind({"params": params})
        return getattr(model, side)(sequence, **options).tokens

    return encode


def _filled(block: Any) -> Any:
    """A lone query as it is, and anything else repeated up to a whole block."""
    count = len(block[0])
    if count in (1, BLOCK):
        return block
    return jax.tree.map(lambda rows: rows[np.arange(BLOCK) % count], block)
