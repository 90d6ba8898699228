"""Which videos train a model, and which choose it."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from usfgw_jax.data.problems import some_of
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import CaptionedVideo
from usfgw_jax.retrieval.tokenizer import normalise

logger = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.05
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 20, 1000  # sentences; fewer could not tell two models apart


def with_captions(videos: Sequence[CaptionedVideo]) -> list[CaptionedVideo]:
    """Leave out, with a warning, the videos whose caption has no words."""
    if empty := [video.name for video in videos if not normalise(video.text)]:
        logger.warning("Left out, as the caption has no words: %s", some_of(empty))
    if len(empty) == len(videos):
        raise InputError("none of these videos has a caption")
    return [video for video in videos if normalise(video.text)]


def number_sentences(videos: Sequence[CaptionedVideo]) -> np.ndarray:
    """A number for each video, equal where the model would see the same caption."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(normalise(v.text), len(numbers)) for v in videos], np.int32)


def training_and_validation(
    videos: Sequence[CaptionedVideo], seed: int
) -> tuple[list[CaptionedVideo], list[CaptionedVideo]]:
    """The parts as they are marked. With no validation part, some sentences are held out."""
    usable = with_captions([video for video in videos if video.split != "test"])
    training = [video for video in usable if video.split == "train"]
    validation = [video for video in usable if video.split == "validation"]
    distinct = len(set(number_sentences(training)))
    if distinct < 2:
        raise InputError(f"training needs two different captions or more, and has {distinct}")
    count = min(int(_HELD_OUT_SHARE * distinct), _MOST_HELD_OUT)
    if validation or count < _FEWEST_HELD_OUT:
        return training, validation
    return hold_out(training, count, seed)


def hold_out(
    videos: Sequence[CaptionedVideo], count: int, seed: int
) -> tuple[list[CaptionedVideo], list[CaptionedVideo]]:
    """Set all videos of `count` random sentences apart: the rest, and that validation part."""
    sentences = number_sentences(videos)
    chosen = np.random.default_rng(seed).permutation(sentences.max() + 1)[:count]
    marked = list(zip(videos, np.isin(sentences, chosen), strict=True))
    return (
        [video for video, is_held in marked if not is_held],
        [replace(video, split="validation") for video, is_held in marked if is_held],
    )
