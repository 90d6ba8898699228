"""The settings of a retrieval model and of its training."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

from usfgw_jax.errors import InputError

Preset = Literal["default", "paper"]
Score = Literal["tokens", "attention", "pooled"]
Transport = Literal["none", "tokens", "samples", "distributions"]

_PAPER = {
    "score": "attention",
    "logit_scale": 100.0,
    "word_loss": 0.0,
    "transport": "distributions",
    "transport_scale": 1.0,
    "rare_word_count": 0.0,
    "bank_size": 0,
}
_LEAST = {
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
    "epochs": 1,
    "frame_window": 0,
    "logit_scale": 1e-12,
    "transport_scale": 1e-12,
    "rare_word_count": 0,
    "bank_size": 0,
}


@dataclass(frozen=True)
class RetrievalConfig:
    """A retrieval model and its training. A setting that would have no effect is refused.

    Attributes:
        seed: Fixes the validation part, the first weights, the batches and all noise.
        steps: Optimiser steps, in place of a number of epochs.
        batch_size: Video-sentence pairs in a step.
        learning_rate: At its peak.
        weight_decay: Decoupled from the gradient, as in AdamW.
        width: Channels of the video encoder.
        layers: Temporal convolutions over the clips.
        code_size: Dimensions of the space that clips and word pieces share.
        frames_per_clip: Neighbouring frames that make one video token.
        max_clips: Longer videos are resampled to this many clips.
        vocabulary_size: The most word pieces that the tokenizer may learn, beyond single letters.
        score: What a token scores against the other side's tokens: the log-mean-exp of its
            cosines (tokens), or UPRet's softmax-weighted mean (attention). Or else one cosine
            compares the means of the tokens (pooled).
        word_loss: Weight of the loss in which each word piece must find its video on its own.
        gaussian: Make every token a Gaussian, and train on draws from it.
        transport: Add an entropic transport score in training: between the tokens, between pooled
            samples of Gaussian tokens, or between pooled samples of UPRet's distributions.
        epochs: Passes over the training videos, or as many more as make 1,000 steps.
        frame_window: Taps of the convolution over frames whose outputs are averaged into clips.
            With 0, a clip is a linear map of its frames.
        logit_scale: The inverse temperature of the contrastive loss.
        transport_scale: The weight of the transport score in the logits.
        rare_word_count: In ranking, a word piece that training saw in this many sentences has
            about half its learned weight. With 0, every piece has all of it.
        bank_size: In ranking, how well an item matches this many training pairs is subtracted from
            its scores, so that no bland item comes first for many queries.

    Example:
        >>> uf.RetrievalConfig.paper(seed=1).transport
        'distributions'
    """

    seed: int = 0
    steps: int | None = None
    batch_size: int = 48
    learning_rate: float = 0.008
    weight_decay: float = 0.4
    width: int = 128
    layers: int = 4
    code_size: int = 96
    frames_per_clip: int = 4
    max_clips: int = 64
    vocabulary_size: int = 4000
    score: Score = "tokens"
    word_loss: float = 2.0
    gaussian: bool = False
    transport: Transport = "none"
    epochs: int = 36
    frame_window: int = 5
    logit_scale: float = 50.0
    transport_scale: float = 20.0
    rare_word_count: float = 12.0
    bank_size: int = 512

    def __post_init__(self) -> None:
        for name, bound in _LEAST.items():
            value = getattr(self, name)
            if value is not None and not bound <= value < math.inf:
                raise InputError(f"`{name}` must be finite and at least {bound}, not {value}")
        for name, kind in {"score": Score, "transport": Transport}.items():
            if (value := getattr(self, name)) not in get_args(kind):
                raise InputError(f"`{name}` must be one of {get_args(kind)}, not {value!r}")
        if self.transport == "samples" and not self.gaussian:
            raise InputError("transport between samples needs Gaussian tokens: add `gaussian=True`")
        if self.steps is not None:
            self._refuse_changed("epochs", "once `steps` is given")
        if self.transport == "none":
            self._refuse_changed("transport_scale", "without `transport`")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """UPRet's scores, distributions, transport and loss, on this package's encoders.

        Wu et al., "Uncertainty-aware Sign Language Video Retrieval with Probability Distribution
        Modeling", ECCV 2024. Their encoders are pretrained CLIP towers.

        Args:
            **changes: Settings that replace the preset's.

        Returns:
            The settings.
        """
        settings: dict[str, Any] = dict(_PAPER)
        if changes.get("transport") == "none":
            del settings["transport_scale"]
        return cls(**settings | changes)

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """A preset by its name.

        Args:
            name: "default", the most accurate, or "paper".
            **changes: Settings that replace the preset's.

        Returns:
            The settings.
        """
        if name not in get_args(Preset):
            raise InputError(f"the presets are 'default' and 'paper', not {name!r}")
        return cls.paper(**changes) if name == "paper" else cls(**changes)

    def _refuse_changed(self, name: str, when: str) -> None:
        if getattr(self, name) != getattr(RetrievalConfig, name):
            raise InputError(f"`{name}` has no effect {when}: leave it out")
