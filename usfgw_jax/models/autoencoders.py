"""The frame and action autoencoders, which share one latent space (Appendix B.1)."""

from collections.abc import Sequence
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from usfgw_jax.models.layers import SMALL_START, GaussianHead, TemporalConvolutions
from usfgw_jax.models.recurrence import GRU

Codes = jax.Array | tuple[jax.Array, jax.Array]
"""Points, or the means and deviations of Gaussians."""


class Encoder(nn.Module):
    """Fully connected layers down to a code. As in the paper, only the first has a ReLU."""

    hidden_sizes: Sequence[int]
    latent_size: int
    probabilistic: bool

    @nn.compact
    def __call__(self, hidden: jax.Array) -> Codes:
        for depth, size in enumerate(self.hidden_sizes):
            hidden = nn.Dense(size, kernel_init=SMALL_START)(hidden)
            hidden = nn.relu(hidden) if depth == 0 else hidden
        if self.probabilistic:
            return GaussianHead(self.latent_size)(hidden)
        return nn.Dense(self.latent_size, kernel_init=SMALL_START)(hidden)


class Decoder(nn.Module):
    """An `Encoder`'s sizes in reverse."""

    hidden_sizes: Sequence[int]
    output_size: int

    @nn.compact
    def __call__(self, hidden: jax.Array) -> jax.Array:
        for size in reversed(self.hidden_sizes):
            hidden = nn.relu(nn.Dense(size, kernel_init=SMALL_START)(hidden))
        return nn.Dense(self.output_size, kernel_init=SMALL_START)(hidden)


class FrameAutoencoder(nn.Module):
    """One video's `[time, channels]` features to a code for each frame, and back.

    A Linen module, after Appendix B.1 of the US-FGW paper.

    Args:
        channels: Of the features.
        latent_size: Of a code.
        hidden_sizes: The encoder's fully connected layers. The decoder has them in reverse.
        probabilistic: A code is a Gaussian's mean and deviation, not a point.
        context: How a frame sees its neighbours: by a "gru", or by dilated "convolution".
        context_size: The width of that layer.
        dropout: That of the convolutions.

    Example:
        >>> import jax
        >>> module, frames = uf.FrameAutoencoder(channels=3), np.ones((10, 3))
        >>> variables = jax.jit(module.init)(jax.random.key(0, impl="rbg"), frames)
        >>> module.apply(variables, frames, np.ones(10, bool), method="encode").shape
        (10, 8)
    """

    channels: int
    latent_size: int = 8
    hidden_sizes: Sequence[int] = (32, 16)
    probabilistic: bool = False
    context: Literal["gru", "convolution"] = "gru"
    context_size: int = 64
    dropout: float = 0.0

    def setup(self) -> None:
        self.reader = (
            GRU(self.context_size)
            if self.context == "gru"
            else TemporalConvolutions(self.context_size, (1, 2, 4), self.dropout)
        )
        self.encoder = Encoder(self.hidden_sizes, self.latent_size, self.probabilistic)
        self.decoder = Decoder(self.hidden_sizes, self.channels)

    def encode(self, frames: jax.Array, mask: jax.Array, training: bool = False) -> Codes:
        """Encode one video.

        Args:
            frames: `[time, channels]`.
            mask: `[time]`, false on padding, which changes no real frame's code.
            training: Apply dropout, which needs a random key.

        Returns:
            `[time, latent_size]` codes, or the means and deviations of such.
        """
        if isinstance(self.reader, GRU):
            return self.encoder(self.reader(frames, mask))
        return self.encoder(self.reader(frames, mask, training))

    def decode(self, codes: jax.Array) -> jax.Array:
        """`[time, channels]` features from `[time, latent_size]` points."""
        return self.decoder(codes)

    def __call__(self, frames: jax.Array) -> jax.Array:
        return self.decode(means(self.encode(frames, jnp.ones(len(frames), bool))))


class ActionAutoencoder(nn.Module):
    """Action indices to codes, and codes to logits over the vocabulary.

    A Linen module, after Appendix B.1 of the US-FGW paper.

    Args:
        vocabulary_size: How many actions there are.
        latent_size: Of a code.
        hidden_sizes: The encoder's fully connected layers. The decoder has them in reverse.
        probabilistic: A code is a Gaussian's mean and deviation, not a point.

    Example:
        >>> import jax
        >>> module, actions = uf.ActionAutoencoder(vocabulary_size=5), np.array([0, 3])
        >>> logits, _ = jax.jit(module.init_with_output)(jax.random.key(0, impl="rbg"), actions)
        >>> logits.shape
        (2, 5)
    """

    vocabulary_size: int
    latent_size: int = 8
    hidden_sizes: Sequence[int] = (32, 16)
    probabilistic: bool = False

    def setup(self) -> None:
        self.encoder = Encoder(self.hidden_sizes, self.latent_size, self.probabilistic)
        self.decoder = Decoder(self.hidden_sizes, self.vocabulary_size)

    def encode(self, actions: jax.Array) -> Codes:
        """`[actions, latent_size]` codes, or their means and deviations, from indices."""
        return self.encoder(jax.nn.one_hot(actions, self.vocabulary_size))

    def decode(self, codes: jax.Array) -> jax.Array:
        """`[actions, vocabulary_size]` logits from `[actions, latent_size]` points."""
        return self.decoder(codes)

    def __call__(self, actions: jax.Array) -> jax.Array:
        return self.decode(means(self.encode(actions)))


def means(codes: Codes) -> jax.Array:
    return codes[0] if isinstance(codes, tuple) else codes
