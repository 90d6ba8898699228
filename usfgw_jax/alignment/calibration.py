"""Fit the input scaling and the time scales to a dataset, from a sample of its videos."""

from collections.abc import Sequence

import numpy as np

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.inputs import VALUES_PER_READ, Sampling, read_steps
from usfgw_jax.data.dataset import Dataset, Features
from usfgw_jax.data.scaler import Scaler
from usfgw_jax.runtime.hosts import map_hosts

LEADING_CHANNELS = 32
"""Wider features are rotated, so that this many of their first channels say the most."""

_SAMPLED_VIDEOS = 256
_SAMPLED_STEPS = 16_384
_TIMED_VIDEOS = 32
_TIMED_FRAMES = 4096
_TIMED_COMPONENTS = 8
_STEPS_PER_ACTION = 32
_STEPS_PER_MEMORY = 8
_LEAST_REACH = 0.4
_AMPLE_STEPS = 250_000  # in a dataset: finer steps cost more time than they are worth


def choose_stride(dataset: Dataset, config: Config) -> int:
    """The longest stride that leaves an action, and each of its repeats, many steps."""
    if config.stride is not None:
        return config.stride
    if config.rate is not None and dataset.fps is not None:
        return max(1, round(dataset.fps / config.rate))
    frames = sum(video.features.shape[0] for video in dataset.videos)
    listed = sum(max(1, len(video.actions or ())) for video in dataset.videos)
    stride = int(frames / listed / _STEPS_PER_ACTION)
    if stride <= 1:
        return 1
    # A set does not tell one long action from many short repeats, but the features do.
    memory = _memory(_spread(dataset, _TIMED_VIDEOS))
    return max(1, min(stride, max(memory // _STEPS_PER_MEMORY, frames // _AMPLE_STEPS)))


def choose_reach(dataset: Dataset, stride: int) -> float:
    """How far the warm start looks to each side of a step: 1, or less if steps change fast."""
    memory = _memory(_spread(dataset, _TIMED_VIDEOS)) / stride
    return float(np.clip(memory / _STEPS_PER_MEMORY, _LEAST_REACH, 1))


def fit_scaler(dataset: Dataset, stride: int, config: Config) -> Scaler:
    videos = _spread(dataset, _SAMPLED_VIDEOS)
    pooled = stride if config.pooling == "mean" else 1

    def sample(features: Features) -> np.ndarray:
        length = features.shape[0]
        starts = pooled * evenly(max(1, length // pooled), _SAMPLED_STEPS // len(videos))
        frames = np.minimum(starts[:, None] + np.arange(pooled), length - 1)
        pieces = np.array_split(frames, 1 + frames.size * features.shape[1] // VALUES_PER_READ)
        return np.concatenate([features.read(piece).mean(1) for piece in pieces if len(piece)])

    steps = np.concatenate(map_hosts(lambda share: [sample(video) for video in share], videos))
    wide = config.components is not None and steps.shape[1] > LEADING_CHANNELS
    scaler = Scaler.fit(steps, config.components if wide else None)
    scaler.warn_of_constants()
    return scaler


def _memory(videos: Sequence[Features]) -> int:
    """The lag, in frames, at which the features have lost three quarters of their correlation."""

    def sample(share: Sequence[Features]) -> list[np.ndarray]:
        return [video.read(evenly(video.shape[0], 64)) for video in share]

    scaler = Scaler.fit(np.concatenate(map_hosts(sample, videos)), _TIMED_COMPONENTS)

    def autocovariance(video: Features) -> np.ndarray:
        start = Sampling(min(video.shape[0], _TIMED_FRAMES), stride=1)
        frames = read_steps(video, start, scaler, "mean")
        spectrum = np.fft.rfft(frames - frames.mean(0), 2 * _TIMED_FRAMES, axis=0)
        return np.fft.irfft((np.abs(spectrum) ** 2).sum(1))[:_TIMED_FRAMES]

    total = np.sum(map_hosts(lambda share: list(map(autocovariance, share)), videos), axis=0)
    # Measured from lag 1, because lag 0 also holds each frame's own noise.
    return int(np.argmax(total <= total[1] / 4))


def _spread(dataset: Dataset, count: int) -> list[Features]:
    return [dataset.videos[index].features for index in evenly(len(dataset.videos), count)]


def evenly(size: int, count: int) -> np.ndarray:
    """At most `count` indices, spread over `size`."""
    return np.unique(np.linspace(0, size - 1, count).round().astype(int))
