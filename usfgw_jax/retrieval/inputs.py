"""From features and sentences to the padded arrays that the encoders take."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from usfgw_jax.data.dataset import Features
from usfgw_jax.data.features.orientation import width_problems
from usfgw_jax.data.problems import Problems
from usfgw_jax.errors import InputError
from usfgw_jax.models.scaler import Scaler
from usfgw_jax.retrieval.captions import CaptionedVideo
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.tokenizer import NOTHING, Tokenizer, Word, normalise
from usfgw_jax.runtime.batching import pad
from usfgw_jax.training.model import Arrays

Text = str | Features
"""A sentence, or the features that a pretrained model gave its tokens."""

_UNSQUEEZED_SHARE = 0.85  # of the training videos; padding all to the longest would waste time
_SAMPLED_FILES, _SAMPLED_ROWS = 500, 32


class Masked(NamedTuple):
    """One sequence, or a batch of them."""

    values: Any  # [length, channels]
    mask: Any  # [length]: false on padding


def masked(sequence: np.ndarray, length: int) -> Masked:
    """Padded or cut off to this length."""
    return Masked(pad(sequence[:length], length), np.arange(length) < len(sequence))


@dataclass(frozen=True)
class VideoInput:
    """Turns features into frames for the encoder. Like the text inputs, it is part of the model."""

    scaler: Scaler
    frames: int  # the length of every padded video

    @classmethod
    def learn(cls, videos: Sequence[CaptionedVideo], config: RetrievalConfig) -> "VideoInput":
        usual = np.quantile([video.features.shape[0] for video in videos], _UNSQUEEZED_SHARE)
        clips = min(math.ceil(usual / config.frames_per_clip), config.max_clips)
        scaler = _fit_scaler([video.features for video in videos])
        return cls(scaler, clips * config.frames_per_clip)

    @property
    def width(self) -> int:
        return self.scaler.channels

    def __call__(self, features: Features, most: int) -> np.ndarray:
        """Standardised frames, resampled if there are more than `most`."""
        length = features.shape[0]
        if length <= most:
            return self.scaler(features.read())
        times = np.linspace(0, length - 1, most)
        before, after = features.read(np.array([np.floor(times), np.ceil(times)], int))
        frames = before + (after - before) * (times % 1).astype(np.float32)[:, None]
        return self.scaler(frames)

    def to_arrays(self) -> Arrays:
        return {"scaler": self.scaler.to_arrays(), "frames": np.asarray(self.frames)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "VideoInput":
        return cls(Scaler(**arrays["scaler"]), int(arrays["frames"]))


@dataclass(frozen=True)
class PieceInput:
    """Turns a sentence into the ids of the fragments of each of its pieces."""

    tokenizer: Tokenizer
    fragments: np.ndarray
    counts: np.ndarray | None  # of the training sentences with each piece, if ranking uses them

    def of(self, video: CaptionedVideo) -> Text:
        return video.text

    def __call__(self, text: Text) -> np.ndarray:
        if not isinstance(text, str):
            raise InputError("this model was trained on sentences, not on text features")
        pieces = self.tokenizer.pieces(text)
        if not pieces and not normalise(text):
            raise InputError(f"the sentence {text!r} has no words")
        return self.fragments[pieces or [NOTHING]]

    def words(self, text: Any) -> list[Word]:
        return self.tokenizer.words(text)

    def to_arrays(self) -> Arrays:
        arrays = {"tokenizer": self.tokenizer.to_array(), "fragments": self.fragments}
        return arrays if self.counts is None else arrays | {"counts": self.counts}


@dataclass(frozen=True)
class PretrainedInput:
    """Standardises the features that a pretrained model gave a sentence's tokens."""

    scaler: Scaler
    counts = None

    def of(self, video: CaptionedVideo) -> Text:
        if video.text_features is None:
            raise InputError(f"video {video.name!r} has no text_features, which this model needs")
        return video.text_features

    def __call__(self, text: Text) -> np.ndarray:
        if isinstance(text, str):
            raise InputError(
                "this model was trained on text features: give the sentence's features instead"
            )
        require_width({"the text features": text}, self.scaler.channels)
        return self.scaler(text.read())

    def words(self, text: Any) -> list[Word]:
        """Such tokens have numbers, not names."""
        return [Word(f"token{number}", [number]) for number in range(1, text.shape[0] + 1)]

    def to_arrays(self) -> Arrays:
        return {"scaler": self.scaler.to_arrays()}


TextInput = PieceInput | PretrainedInput


def learn_text_input(videos: Sequence[CaptionedVideo], config: RetrievalConfig) -> TextInput:
    if pretrained := {video.name: video.text_features for video in videos if video.text_features}:
        require_width(pretrained)
        return PretrainedInput(_fit_scaler(list(pretrained.values())))
    texts = [video.text for video in videos]
    tokenizer = Tokenizer.learn(texts, config.vocabulary_size)
    counts = tokenizer.sentence_counts(texts) if config.rare_word_count else None
    return PieceInput(tokenizer, tokenizer.fragment_table(), counts)


def restore_text_input(arrays: Arrays) -> TextInput:
    if "tokenizer" in arrays:
        tokenizer = Tokenizer.from_array(arrays["tokenizer"])
        return PieceInput(tokenizer, arrays["fragments"], arrays.get("counts"))
    return PretrainedInput(Scaler(**arrays["scaler"]))


def require_width(features: Mapping[str, Features], width: int | None = None) -> None:
    """Refuse features whose channels differ from the model's `width`, or else from each other's."""
    widths = {name: entry.shape[1] for name, entry in features.items()}
    Problems(width_problems(widths, width)).raise_any()


def _fit_scaler(files: Sequence[Features]) -> Scaler:
    """From evenly spread rows of evenly spread files. A resumed run must find the same again."""
    sample = [
        features.read(np.linspace(0, features.shape[0] - 1, _SAMPLED_ROWS).round().astype(int))
        for features in files[:: math.ceil(len(files) / _SAMPLED_FILES)]
    ]
    scaler = Scaler.fit(np.concatenate(sample))
    scaler.warn_of_constants()
    return scaler
