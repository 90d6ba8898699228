"""Layers that the alignment and retrieval models share."""

from collections.abc import Callable, Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp

# PyTorch's default. The paper's narrow kernel has no gradient unless the codes start this close.
SMALL_START = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


class GaussianHead(nn.Module):
    """A mean and a standard deviation for each input row (Eq. 11)."""

    size: int
    initial_deviation: float = 0.1

    @nn.compact
    def __call__(self, hidden: jax.Array) -> tuple[jax.Array, jax.Array]:
        mean = nn.Dense(self.size, name="mean")(hidden)
        log_ratio = nn.Dense(self.size, kernel_init=nn.initializers.zeros, name="spread")(hidden)
        return mean, self.initial_deviation * jnp.exp(log_ratio)


def sample_gaussian(key: jax.Array, mean: jax.Array, deviation: jax.Array) -> jax.Array:
    """One reparameterised draw."""
    return mean + deviation * jax.random.normal(key, mean.shape, mean.dtype)


class TemporalConvolutions(nn.Module):
    """Residual three-tap convolutions over `[..., time, channels]`, blind to padding."""

    width: int
    dilations: Sequence[int]
    dropout: float = 0.0
    dropout_axes: Sequence[int] = ()  # one draw serves the whole length of these axes
    activation: Callable[[jax.Array], jax.Array] = nn.gelu

    @nn.compact
    def __call__(self, inputs: jax.Array, mask: jax.Array, training: bool = False) -> jax.Array:
        hidden = nn.Dense(self.width)(inputs)
        for dilation in self.dilations:
            taps = _three_taps(self.activation(hidden) * mask[..., None], dilation)
            dropout = nn.Dropout(self.dropout, self.dropout_axes, deterministic=not training)
            hidden += dropout(nn.Dense(self.width)(taps))
        return hidden


def _three_taps(hidden: jax.Array, dilation: int) -> jax.Array:
    """Each step beside its two neighbours: a matrix product then beats XLA's CPU convolution."""
    steps = hidden.shape[-2]
    padded = jnp.pad(hidden, [(0, 0)] * (hidden.ndim - 2) + [(dilation, dilation), (0, 0)])
    return jnp.concatenate([padded[..., :steps, :], hidden, padded[..., -steps:, :]], axis=-1)
