"""A trained model that scores videos against sentences."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike

from usfgw_jax.data.dataset import Features
from usfgw_jax.data.features.columns import require_column_order
from usfgw_jax.data.features.files import array_features, open_features
from usfgw_jax.data.settings import Orientation
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import CaptionedVideo, InMemory, in_memory, open_captions
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.embedder import Embedder, in_blocks, score_blocks
from usfgw_jax.retrieval.inputs import Text, VideoInput, require_width, restore_text_input
from usfgw_jax.retrieval.metrics import retrieval_metrics
from usfgw_jax.retrieval.parts import with_captions
from usfgw_jax.retrieval.scores import SCALE, Tokens
from usfgw_jax.training.model import Arrays, Model, flatten, load_model
from usfgw_jax.video.extraction import is_video
from usfgw_jax.video.origin import UNKNOWN, Origin

Collection = str | Path | InMemory
"""A dataset's folder, a pair of lists `(features, texts)`, or videos from `captioned_videos`."""

_BANK_SIZE = 512


class Encoded(NamedTuple):
    """A block of videos or of sentences, ready to be scored."""

    tokens: Tokens
    # How well each item matches the training set's other side at large. Left in the score, it
    # would let a few bland items, the hubs, come first for many queries.
    hubness: np.ndarray


def score_encoded(videos: Encoded, texts: Encoded) -> np.ndarray:
    """[videos, texts]"""
    return score_blocks(videos.tokens, texts.tokens) - videos.hubness[:, None] - texts.hubness


@dataclass(frozen=True)
class Retriever:
    embedder: Embedder
    video_bank: list[Tokens]  # blocks of training videos, against which hubness is measured
    text_bank: list[Tokens]
    origin: Origin = UNKNOWN
    columns: Sequence[str] = ()  # the headings of training's features

    @classmethod
    def with_bank(cls, embedder: Embedder, training: Sequence[CaptionedVideo]) -> "Retriever":
        order = np.random.default_rng(embedder.config.seed).permutation(len(training))
        videos = [training[index] for index in order[:_BANK_SIZE]]
        features = [video.features for video in videos]
        # Sentences of like length share a block, which then needs little padding.
        by_length = sorted(videos, key=lambda video: len(video.text))
        texts = [embedder.text_input.of(video) for video in by_length]
        return cls(
            embedder,
            [embedder.videos(block) for block in in_blocks(features)],
            [embedder.texts(block) for block in in_blocks(texts)],
        )

    @classmethod
    def from_model(cls, model: Model) -> "Retriever":
        arrays = model.arrays
        embedder = Embedder(
            RetrievalConfig(**model.settings),
            VideoInput.from_arrays(arrays["video"]),
            restore_text_input(arrays["text"]),
            arrays["params"],
        )
        video_bank, text_bank = (
            [Tokens(**block) for _, block in sorted(arrays[bank].items())]
            for bank in ("video_bank", "text_bank")
        )
        origin, columns = Origin(**model.about["origin"]), model.about.get("columns", ())
        return cls(embedder, video_bank, text_bank, origin, columns)

    def to_arrays(self) -> Arrays:
        return {
            "params": self.embedder.params,
            "video": self.embedder.video_input.to_arrays(),
            "text": self.embedder.text_input.to_arrays(),
            "video_bank": {str(at): block._asdict() for at, block in enumerate(self.video_bank)},
            "text_bank": {str(at): block._asdict() for at, block in enumerate(self.text_bank)},
        }

    @cached_property
    def checksum(self) -> str:
        """Of everything that it has learnt."""
        return checksum(self.to_arrays())

    def score(self, videos: Sequence[ArrayLike], texts: Sequence[str | ArrayLike]) -> np.ndarray:
        """The score of every pair, [videos, texts]. Each video is frames by channels."""
        if isinstance(texts, str) or not len(texts) or not len(videos):
            raise InputError("give a list of videos and a list of sentences, neither empty")
        features = [self.as_video(video, f"video {at}") for at, video in enumerate(videos)]
        return self._score(features, [as_text(text) for text in texts])

    def evaluate(
        self, dataset: Collection, part: str = "test", *, orientation: Orientation | None = None
    ) -> dict[str, float]:
        """Recalls and ranks in both directions, over one part of a dataset."""
        videos = with_captions(self.open(dataset, [part], orientation))
        sentences = distinct_sentences(videos)
        numbers = {video.text: number for number, video in enumerate(sentences)}
        texts = [self.embedder.text_input.of(video) for video in sentences]
        scores = self._score([video.features for video in videos], texts)
        metrics = retrieval_metrics(scores, np.array([numbers[video.text] for video in videos]))
        return metrics | {"videos": len(videos), "sentences": len(sentences)}

    def open(
        self, dataset: Collection, parts: Sequence[str], orientation: Orientation | None
    ) -> Sequence[CaptionedVideo]:
        """The videos of these parts, known to fit this model. A list of one split is all taken."""
        width = self.embedder.video_input.width
        if isinstance(dataset, str | Path):
            self.origin.require_same(Origin.of(Path(dataset)), Path(dataset))
            videos = open_captions(dataset, parts, orientation=orientation, width=width)
            require_column_order((video.features for video in videos), self.columns)
            return videos
        dataset = in_memory(dataset)
        if len({video.split for video in dataset}) > 1:
            dataset = [video for video in dataset if video.split in parts]
        if not dataset:
            raise InputError(f"no video has the split {' or '.join(parts)}")
        require_width({video.name: video.features for video in dataset}, width)
        return dataset

    def read_video(self, path: Path, orientation: Orientation | None = None) -> np.ndarray:
        """The frames of a feature file, or of a video if the run's came from `usfgw extract`."""
        if is_video(path):
            return self.origin.extract(path)
        self.origin.require_same(Origin.of(path.parent), path)
        width = self.embedder.video_input.width
        features = open_features(path, orientation=orientation, width=width)
        require_column_order([features], self.columns)
        return features.read()

    def as_video(self, frames: ArrayLike, name: str) -> Features:
        features = array_features(frames, name)
        require_width({name: features}, self.embedder.video_input.width)
        return features

    def encode_videos(self, block: Sequence[Features]) -> Encoded:
        tokens = self.embedder.videos(block)
        return Encoded(tokens, _hubness(score_blocks(tokens, bank) for bank in self.text_bank))

    def encode_texts(self, block: Sequence[Text]) -> Encoded:
        tokens = self.embedder.texts(block)
        return Encoded(tokens, _hubness(score_blocks(bank, tokens).T for bank in self.video_bank))

    def _score(self, videos: Sequence[Features], texts: Sequence[Text]) -> np.ndarray:
        text_blocks = [self.encode_texts(block) for block in in_blocks(texts)]
        video_blocks = map(self.encode_videos, in_blocks(videos))
        return np.block(
            [[score_encoded(rows, columns) for columns in text_blocks] for rows in video_blocks]
        )


def load_retriever(run: str | Path) -> Retriever:
    """The model that `train_retrieval` left in a folder."""
    return Retriever.from_model(load_model(run, "retrieval"))


def checksum(arrays: Arrays) -> str:
    return hashlib.sha256(safetensors.numpy.save(flatten(arrays))).hexdigest()


def as_text(text: str | ArrayLike) -> Text:
    return text if isinstance(text, str) else array_features(text, "the text features")


def distinct_sentences(videos: Iterable[CaptionedVideo]) -> list[CaptionedVideo]:
    """One video for each sentence, shortest sentence first so that blocks need little padding."""
    by_text = {video.text: video for video in videos}
    return [by_text[text] for text in sorted(by_text, key=lambda text: (len(text), text))]


def _hubness(scores: Iterable[np.ndarray]) -> np.ndarray:
    """The soft maximum of each row's scores against the blocks of a bank."""
    return np.log(np.exp(SCALE * np.hstack(list(scores))).mean(axis=1)) / np.float32(SCALE)
