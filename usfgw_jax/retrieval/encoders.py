"""The two encoders. Each takes one padded sequence and gives a code and a weight for each token."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from usfgw_jax.models.layers import GaussianHead, TemporalConvolutions, sample_gaussian
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.inputs import Padded
from usfgw_jax.retrieval.scores import Tokens, pool
from usfgw_jax.retrieval.tokenizer import NOTHING

# A few thousand captions are soon learnt by heart, so training disturbs both sides heavily.
# Noise is in standard deviations of the features.
_FRAME_NOISE, _CHANNEL_SHIFT, _CHANNEL_GAIN = 0.3, 0.3, 0.15
_CLIP_DROPOUT, _LAYER_DROPOUT = 0.1, 0.2
_FRAGMENT_DROPOUT, _TEXT_DROPOUT = 0.35, 0.3
_DRAWN_CHANNELS = 64


class Encoding(NamedTuple):
    means: Tokens
    samples: Tokens  # one draw if the tokens are Gaussian and this is training, else the means


class TokenHead(nn.Module):
    """Codes, which also know where their token stands, and learned token weights."""

    config: RetrievalConfig

    @nn.compact
    def __call__(self, hidden: jax.Array, mask: jax.Array, training: bool) -> Encoding:
        size, hidden = self.config.code_size, _normalised(hidden)
        small = nn.initializers.normal(0.1)
        place = nn.Dense(size, kernel_init=small, use_bias=False, name="place")(_places(mask))
        if self.config.gaussian:
            means, deviations = GaussianHead(size, name="gaussian")(hidden)
            samples = means
            if training:
                samples = sample_gaussian(self.make_rng("dropout"), means, deviations)
        else:
            means = samples = nn.Dense(size, name="code")(hidden)
        logits = nn.Dense(1, kernel_init=nn.initializers.zeros, name="weight")(hidden)[:, 0]
        weights = nn.softmax(logits, where=mask)
        encoding = Encoding(Tokens(means + place, weights), Tokens(samples + place, weights))
        return Encoding(*map(pool, encoding)) if self.config.score == "pooled" else encoding


class VideoEncoder(nn.Module):
    config: RetrievalConfig

    @nn.compact
    def __call__(self, video: Padded, training: bool = False) -> Encoding:
        config, frames = self.config, video.values
        if training:
            frames = _disturb(self.make_rng("dropout"), frames)
        mask = video.mask[:: config.frames_per_clip]
        clips = (frames * video.mask[:, None]).reshape(len(mask), -1)
        clips = nn.Dropout(_CLIP_DROPOUT, broadcast_dims=(1,), deterministic=not training)(clips)
        hidden = TemporalConvolutions(
            config.width,
            dilations=(1,) * config.layers,
            dropout=_LAYER_DROPOUT,
            dropout_axes=(0,),
            activation=lambda hidden: nn.relu(_normalised(hidden)),
            name="convolutions",
        )(clips, mask, training)
        return TokenHead(config, name="head")(hidden, mask, training)


class TextEncoder(nn.Module):
    """Reads each token on its own: as a sum of fragments, or as a pretrained model's features."""

    config: RetrievalConfig
    fragments: int | None  # how many there are; None for pretrained features

    @nn.compact
    def __call__(self, text: Padded, training: bool = False) -> Encoding:
        size = self.config.code_size
        if self.fragments is None:
            hidden = nn.Dense(size, name="projection")(text.values)
        else:
            embed = nn.Embed(self.fragments, size, embedding_init=nn.initializers.normal(0.1))
            present = (text.values != NOTHING).astype(jnp.float32)
            present = nn.Dropout(_FRAGMENT_DROPOUT, deterministic=not training)(present)
            hidden = jnp.sum(embed(text.values) * present[..., None], axis=1)
        hidden = nn.Dropout(_TEXT_DROPOUT, deterministic=not training)(hidden)
        return TokenHead(self.config, name="head")(hidden, text.mask, training)


class Encoders(nn.Module):
    """Both sides, under one set of parameters."""

    config: RetrievalConfig
    fragments: int | None

    def setup(self) -> None:
        self.video = VideoEncoder(self.config)
        self.text = TextEncoder(self.config, self.fragments)

    def __call__(
        self, video: Padded, text: Padded, training: bool = False
    ) -> tuple[Encoding, Encoding]:
        return self.video(video, training), self.text(text, training)


def _normalised(hidden: jax.Array) -> jax.Array:
    return hidden * jax.lax.rsqrt(jnp.mean(hidden**2, axis=-1, keepdims=True) + 1e-6)


def _places(mask: jax.Array) -> jax.Array:
    """[tokens, 4]: how far along each token is, as three slow waves, and the sequence's length."""
    length = mask.sum()
    progress = (jnp.arange(len(mask)) + 0.5) / length
    waves = jnp.cos(jnp.pi * progress[:, None] * jnp.arange(1, 4))
    return jnp.column_stack([waves, jnp.full(len(mask), 2 * jnp.log(length / 16))])


def _disturb(key: jax.Array, frames: jax.Array) -> jax.Array:
    """Another gain and offset for each channel, as if from another recording, and noise."""
    draws = _normal_draws(key, len(frames) + 2, frames.shape[1])
    gain, shift, noise = draws[0], draws[1], draws[2:]
    return frames * (1 + _CHANNEL_GAIN * gain) + _CHANNEL_SHIFT * shift + _FRAME_NOISE * noise


def _normal_draws(key: jax.Array, rows: int, channels: int) -> jax.Array:
    """Uncorrelated standard normal values.

    Drawing each would take half of a step on wide features, so a row repeats with random signs.
    """
    drawn = jax.random.normal(key, (rows, min(channels, _DRAWN_CHANNELS)))
    repeats = (channels - 1) // _DRAWN_CHANNELS
    signs = jax.random.rademacher(jax.random.fold_in(key, 1), (rows, repeats, 1), drawn.dtype)
    signs = jnp.pad(signs, [(0, 0), (1, 0), (0, 0)], constant_values=1)
    return (signs * drawn[:, None]).reshape(rows, -1)[:, :channels]
