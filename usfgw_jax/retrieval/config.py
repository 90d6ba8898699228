"""The settings of a retrieval model and of its training."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from usfgw_jax.errors import InputError

Score = Literal["tokens", "pooled"]
Transport = Literal["none", "samples", "tokens"]


@dataclass(frozen=True)
class RetrievalConfig:
    """The model and its training."""

    seed: int = 0
    """Fixes the validation part, the first weights, the batches and all noise."""
    steps: int | None = None
    """Optimiser steps. By default 24 epochs, and at least 1,000 steps."""
    batch_size: int = 32
    """Video-sentence pairs in a step."""
    learning_rate: float = 0.007
    """At its peak."""
    weight_decay: float = 0.4
    """Decoupled from the gradient, as in AdamW."""
    width: int = 128
    """Channels of the video encoder."""
    layers: int = 5
    """Temporal convolutions of the video encoder."""
    code_size: int = 64
    """Dimensions of the space that clips and words share."""
    frames_per_clip: int = 3
    """Neighbouring frames that make one video token."""
    max_clips: int = 64
    """Longer videos are resampled to this many clips."""
    vocabulary_size: int = 4000
    """The most word pieces that the tokenizer may learn, beyond single letters."""
    score: Score = "tokens"
    """Compare every clip with every word piece, or one pooled code with another."""
    word_loss: float = 2.0
    """Weight of the loss in which each word piece must find its video on its own."""
    gaussian: bool = False
    """Make every token a Gaussian, and train on samples."""
    transport: Transport = "tokens"
    """Add a transport score in training: between tokens, or between pooled samples."""

    def __post_init__(self) -> None:
        least = {
            "seed": 0,
            "steps": 1,
            "batch_size": 2,
            "learning_rate": 1e-12,
            "weight_decay": 0,
            "width": 1,
            "layers": 0,
            "code_size": 2,
            "frames_per_clip": 1,
            "max_clips": 1,
            "vocabulary_size": 1,
            "word_loss": 0,
        }
        for name, bound in least.items():
            value = getattr(self, name)
            if value is not None and not bound <= value < math.inf:
                raise InputError(f"{name} must be finite and at least {bound}, not {value}")
        for name, kind in {"score": Score, "transport": Transport}.items():
            if (value := getattr(self, name)) not in get_args(kind):
                raise InputError(f"{name} must be one of {get_args(kind)}, not {value!r}")
        if self.transport == "samples" and not self.gaussian:
            raise InputError("transport between samples needs Gaussian tokens: add --gaussian")
