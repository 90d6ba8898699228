"""Which frames each word of a sentence went to."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from usfgw_jax.retrieval.scores import TEMPERATURE
from usfgw_jax.retrieval.tokenizer import Word

_SHARE_OF_PEAK = 0.25


@dataclass(frozen=True)
class WordSpan:
    word: str
    start: int  # in the frames of the feature file
    end: int  # exclusive
    cosine: float  # with the best clip; a low one means that the word was not found


def place_words(
    words: Sequence[Word], cosines: np.ndarray, edges: np.ndarray
) -> tuple[WordSpan, ...]:
    """Each known word gets the run of clips around the one that its pieces attend to most.

    `cosines` is [pieces, clips], and clip i covers the frames from `edges[i]` to `edges[i + 1]`.
    """
    spans = []
    bounds = np.cumsum([0, *(len(word.pieces) for word in words)])
    for word, (first, last) in zip(words, pairwise(bounds), strict=True):
        if not word.pieces:
            continue
        attention = softmax(cosines[first:last] / TEMPERATURE, axis=1).mean(axis=0)
        peak = attention.argmax()
        faint = np.flatnonzero(attention < _SHARE_OF_PEAK * attention[peak])
        start = faint[faint < peak].max(initial=-1) + 1
        end = faint[faint > peak].min(initial=len(attention))
        cosine = float(cosines[first:last, peak].max())
        spans.append(WordSpan(word.text, int(edges[start]), int(edges[end]), cosine))
    return tuple(spans)
