"""Which frames each word of a sentence went to."""

import math
from dataclasses import dataclass
from itertools import pairwise

import jax
import numpy as np

from usfgw_jax.data.dataset import Features
from usfgw_jax.retrieval.embedder import Embedder
from usfgw_jax.retrieval.inputs import Text
from usfgw_jax.retrieval.scores import TEMPERATURE
from usfgw_jax.transport.kernels import cosine_kernel

_SHARE_OF_PEAK = 0.25

_cosine_kernel = jax.jit(cosine_kernel)


@dataclass(frozen=True)
class WordSpan:
    word: str
    start: int  # in the frames of the feature file
    end: int  # exclusive
    cosine: float  # with the best clip; a low one means that the word was not found


def place_words(embedder: Embedder, video: Features, text: Text) -> tuple[WordSpan, ...]:
    """Each known word gets the run of clips around the one that its pieces attend to most."""
    if embedder.config.score == "pooled":
        return ()
    edges = _clip_edges(embedder, video.shape[0])
    pieces, clips = embedder.texts([text]).codes[0], embedder.videos([video]).codes[0]
    cosines = np.asarray(_cosine_kernel(pieces, clips))[:, : len(edges) - 1]
    affinities = np.exp(cosines / TEMPERATURE)
    shares = affinities / affinities.sum(axis=1, keepdims=True)

    spans, words = [], embedder.text_input.words(text)
    bounds = np.cumsum([0, *(len(word.pieces) for word in words)])
    for word, (first, last) in zip(words, pairwise(bounds), strict=True):
        if not word.pieces:
            continue
        attention = shares[first:last].mean(axis=0)
        peak = attention.argmax()
        faint = np.flatnonzero(attention < _SHARE_OF_PEAK * attention[peak])
        start = faint[faint < peak].max(initial=-1) + 1
        end = faint[faint > peak].min(initial=len(attention))
        cosine = float(cosines[first:last, peak].max())
        spans.append(WordSpan(word.text, int(edges[start]), int(edges[end]), cosine))
    return tuple(spans)


def _clip_edges(embedder: Embedder, frames: int) -> np.ndarray:
    """Clip i covers the file's frames from `edges[i]` to `edges[i + 1]`."""
    resampled, per_clip = min(frames, embedder.video_input.frames), embedder.config.frames_per_clip
    clips = math.ceil(resampled / per_clip)
    return np.minimum(np.round(np.arange(clips + 1) * (per_clip * frames / resampled)), frames)
