"""Random changes to a training video, so that a few thousand cannot be learnt by heart."""

import jax
import jax.numpy as jnp

from usfgw_jax.retrieval.inputs import Masked

_STRETCH, _LATEST_START = 0.15, 0.04  # as shares of a video's length
_WARP, _WARP_HARMONICS = 0.1, 8  # the speed within a video varies by sinusoids of this deviation
_FRAME_NOISE, _CHANNEL_SHIFT, _CHANNEL_GAIN = 0.3, 0.3, 0.15  # in standard deviations
_DRAWN_CHANNELS = 64


def augment(key: jax.Array, video: Masked, frames: int) -> Masked:
    """The video as if recorded again, at another speed, resampled to at most `frames` frames."""
    time_key, noise_key = jax.random.split(key)
    values, mask = retime(time_key, video, frames)
    draws = normal_draws(noise_key, frames + 2, values.shape[1])
    gain, shift, noise = draws[0], draws[1], draws[2:]
    values = values * (1 + _CHANNEL_GAIN * gain) + _CHANNEL_SHIFT * shift + _FRAME_NOISE * noise
    return Masked(values, mask)


def retime(key: jax.Array, video: Masked, frames: int) -> Masked:
    """Linear interpolation from a random start to the last frame, at a smoothly varying speed."""
    length, draws = video.mask.sum(), jax.random.uniform(key, (2,))
    last = length - 1
    start = _LATEST_START * draws[0] * last
    count = jnp.minimum(jnp.round(length * jnp.exp(_STRETCH * (2 * draws[1] - 1))), frames)
    progress = jnp.arange(frames) / jnp.maximum(count - 1, 1)
    frequencies = jnp.pi * jnp.arange(1, _WARP_HARMONICS + 1)
    amplitudes = _WARP * jax.random.normal(jax.random.fold_in(key, 1), frequencies.shape)
    progress += jnp.sum(amplitudes / frequencies * jnp.sin(progress[:, None] * frequencies), axis=1)
    times = jnp.clip(start + progress * (last - start), 0, last)
    before, after = (video.values[edge(times).astype(jnp.int32)] for edge in (jnp.floor, jnp.ceil))
    return Masked(before + (after - before) * (times % 1)[:, None], jnp.arange(frames) < count)


def normal_draws(key: jax.Array, rows: int, channels: int) -> jax.Array:
    """Uncorrelated standard normal values.

    Drawing each would take half of a step on wide features, so a row repeats with random signs.
    """
    drawn = jax.random.normal(key, (rows, min(channels, _DRAWN_CHANNELS)))
    repeats = (channels - 1) // _DRAWN_CHANNELS
    signs = jax.random.rademacher(jax.random.fold_in(key, 1), (rows, repeats, 1), drawn.dtype)
    signs = jnp.pad(signs, [(0, 0), (1, 0), (0, 0)], constant_values=1)
    return (signs * drawn[:, None]).reshape(rows, -1)[:, :channels]
