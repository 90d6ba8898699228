"""Fixed descriptors of each step, rich enough for a linear classifier to tell actions apart."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from usfgw_jax.alignment.pooling import LEADING_CHANNELS, STILL
from usfgw_jax.transport.kernels import squared_distances

CODEWORDS = 256
WINDOW = 16
_OFFSETS = np.arange(-4, 5)
_LEVEL = np.exp(-(_OFFSETS**2) / 2) / np.exp(-(_OFFSETS**2) / 2).sum()
_SLOPE = _OFFSETS * np.exp(-((_OFFSETS / 1.5) ** 2) / 2) / 2.8
_LLOYD_ITERATIONS = 3
_NEAR_CODEWORDS = 4


def local_statistics(steps: Array, length: Array | int, channels: int) -> Array:
    """Each step's `channels` means, with their running log deviation and slope.

    Further channels of `steps` are log deviations within the step, which the running one takes in.
    """
    means, within = steps[:, :channels], steps[:, channels:]
    leading = means[:, :LEADING_CHANNELS]
    squares = leading**2 + (STILL**2 * jnp.expm1(2 * within) if within.size else 0)
    times = jnp.arange(-_OFFSETS[-1], len(steps) + _OFFSETS[-1]).clip(0, length - 1)

    def filtered(values: Array, taps: np.ndarray) -> Any:
        values = jax.lax.optimization_barrier(values[times])  # or XLA computes them for each tap
        return sum(tap * values[at : at + len(steps)] for at, tap in enumerate(taps.tolist()))

    variance = jnp.maximum(filtered(squares, _LEVEL) - filtered(leading, _LEVEL) ** 2, 0)
    return jnp.hstack([means, jnp.log(variance + STILL**2) / 2, filtered(leading, _SLOPE)])


class Describer(NamedTuple):
    """Random Fourier features of the local statistics, and a codebook of them."""

    mean: Array
    frequencies: Array
    phases: Array
    amplitude: Array
    codewords: Array
    bandwidth: Array

    @classmethod
    def fit(cls, windows: Array, normal: Array, uniform: Array) -> "Describer":
        """From `[windows, WINDOW, channels]` steps, and random draws for the Fourier features."""
        channels = _mean_channels(len(normal))
        sample = jax.vmap(lambda steps: local_statistics(steps, WINDOW, channels))(windows)
        sample = sample.swapaxes(0, 1)[_OFFSETS[-1] : -_OFFSETS[-1]].reshape(-1, len(normal))
        mean, variance = sample.mean(0), sample.var(0).sum() + 1e-6
        sample -= mean

        def lloyd(_: int, codewords: Array) -> Array:
            members = jax.nn.one_hot(squared_distances(sample, codewords).argmin(1), CODEWORDS)
            return (members.T @ sample + 1e-3 * codewords) / (members.sum(0)[:, None] + 1e-3)

        codewords = jax.lax.fori_loop(0, _LLOYD_ITERATIONS, lloyd, sample[:CODEWORDS])
        nearest = -jax.lax.top_k(-squared_distances(sample, codewords), _NEAR_CODEWORDS + 1)[0]
        bandwidth = (nearest[:, -1] - nearest[:, 0]).mean() / 2 + 1e-3
        amplitude = jnp.sqrt(4 * variance / max(len(uniform), 1))
        frequencies, phases = normal / jnp.sqrt(variance), 2 * jnp.pi * uniform
        return cls(mean, frequencies, phases, amplitude, codewords, bandwidth)

    def __call__(self, steps: Array, length: Array) -> tuple[Array, Array]:
        """The descriptors, and each step's `[CODEWORDS]` memberships, which sum to 1."""
        centred = local_statistics(steps, length, _mean_channels(len(self.mean))) - self.mean
        fourier = self.amplitude * jnp.cos(centred @ self.frequencies + self.phases)
        closeness = 2 * centred @ self.codewords.T - (self.codewords**2).sum(1)
        return jnp.concatenate([centred, fourier], -1), jax.nn.softmax(closeness / self.bandwidth)


def statistics_size(channels: int) -> int:
    return channels + 2 * min(channels, LEADING_CHANNELS)


def _mean_channels(size: int) -> int:
    """The inverse of `statistics_size`."""
    return max(size // 3, size - 2 * LEADING_CHANNELS)
