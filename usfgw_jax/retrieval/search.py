"""Searching a collection: videos by a sentence, and sentences by a video."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from usfgw_jax.data.dataset import Video
from usfgw_jax.data.features.files import MatrixFeatures
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.settings import Orientation
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import SPLITS, CaptionedVideo
from usfgw_jax.retrieval.embedder import in_blocks
from usfgw_jax.retrieval.inputs import Text
from usfgw_jax.retrieval.parts import with_captions
from usfgw_jax.retrieval.retriever import (
    Collection,
    Encoded,
    Retriever,
    as_text,
    as_video,
    distinct_sentences,
    settings_of,
)
from usfgw_jax.retrieval.store import Store
from usfgw_jax.retrieval.words import WordSpan, place_words

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Match:
    """One result of a search.

    Attributes:
        video: The name of the video found, or of one that has the sentence found.
        caption: That video's sentence.
        score: As from `Retriever.score`.
        words: Where in the video each word of the sentence is; empty if the model pools them.
    """

    video: str
    caption: str
    score: float
    words: tuple[WordSpan, ...]


class SearchIndex:
    """A collection to search, encoded on first use.

    A folder's codes are cached on disk, and made again when its files or the model change.

    Args:
        retriever: A trained model.
        dataset: As for `train_retrieval`. A video with an empty caption can still be found.
        part: "all", "test", "validation" or "train".
        orientation: How a folder's feature files are stored, where their shapes leave it open.
        insist: Let pass features in other units, or at another rate, than training's.

    Attributes:
        videos: The collection's videos, each with its `name`, `text` and `features`.

    Example:
        With the `retriever` and the `pairs` of `help(uf)`:

        >>> index = uf.SearchIndex(retriever, pairs)
        >>> [span.word for span in index.find_videos("snow", top=1)[0].words]
        ['snow']
    """

    def __init__(
        self,
        retriever: Retriever,
        dataset: Collection,
        part: str = "all",
        *,
        orientation: Orientation | None = None,
        insist: bool = False,
    ) -> None:
        self._retriever, self._embedder = retriever, retriever.embedder
        self.videos = retriever.open(
            dataset, SPLITS if part == "all" else [part], orientation, insist
        )
        self._insist, self._extractor = insist, settings_of(dataset).extractor
        is_folder = isinstance(dataset, str | Path)
        self._place = [str(Path(str(dataset)).resolve()), part, insist] if is_folder else None

    def find_videos(self, sentence: str | ArrayLike, top: int = 5) -> list[Match]:
        """Search by a sentence.

        Args:
            sentence: Text, or its [tokens, channels] if the model learnt from text features.
            top: How many videos to return.

        Returns:
            The best matches, best first.
        """
        text = as_text(sentence)
        query = self._retriever.encode_texts([text])
        self._check_words(text)
        score = self._retriever.score_encoded
        scores = np.concatenate([score(block, query)[:, 0] for block in self._video_blocks])
        return [
            Match(video.name, video.text, value, place_words(self._embedder, video.features, text))
            for video, value in _best(self.videos, scores, top)
        ]

    def find_sentences(self, frames: ArrayLike, top: int = 5) -> list[Match]:
        """Search the collection's captions by a video.

        Args:
            frames: [frames, channels].
            top: How many sentences to return.

        Returns:
            The best matches, best first.
        """
        [features] = self._retriever.checked(
            [as_video(frames, "the query", self._extractor)], self._insist
        )
        query = self._retriever.encode_videos([features])
        score = self._retriever.score_encoded
        scores = np.concatenate([score(query, block)[0] for block in self._text_blocks])
        embedder, text_of = self._embedder, self._embedder.text_input.of
        return [
            Match(video.name, video.text, value, place_words(embedder, features, text_of(video)))
            for video, value in _best(self._sentences, scores, top)
        ]

    @cached_property
    def _sentences(self) -> list[CaptionedVideo]:
        return distinct_sentences(with_captions(self.videos))

    @cached_property
    def _video_blocks(self) -> Iterable[Encoded]:
        def encode(block: Sequence[MatrixFeatures]) -> Encoded:
            # Only now, so that a search of stored codes reads no features.
            videos = [Video(each.place, each, extractor=self._extractor) for each in block]
            return self._retriever.encode_videos(self._retriever.checked(videos, self._insist))

        return self._encoded("videos", [video.features for video in self.videos], encode)

    @cached_property
    def _text_blocks(self) -> Iterable[Encoded]:
        texts = [self._embedder.text_input.of(video) for video in self._sentences]
        return self._encoded("texts", texts, self._retriever.encode_texts)

    def _encoded(
        self, side: str, items: Sequence[Any], encode: Callable[[Sequence[Any]], Encoded]
    ) -> Iterable[Encoded]:
        if self._place is None:
            return [encode(block) for block in in_blocks(items)]
        return Store([self._retriever.checksum, self._place, side], items, encode)

    def _check_words(self, text: Text) -> None:
        words = self._embedder.text_input.words(text)
        unknown = [word.text for word in words if not word.pieces]
        if len(unknown) == len(words):
            raise InputError(f"no training caption has the letters of {some_of(unknown)}")
        if unknown:
            logger.warning("No training caption has the letters of %s.", some_of(unknown))


def _best(
    candidates: Sequence[CaptionedVideo], scores: np.ndarray, top: int
) -> list[tuple[CaptionedVideo, float]]:
    if top < 1:
        raise InputError(f"top must be at least 1, not {top}")
    return [(candidates[at], float(scores[at])) for at in np.argsort(-scores, kind="stable")[:top]]
