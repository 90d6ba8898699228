"""Fit the stride and the scaler to a dataset."""

import math

import numpy as np

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.pipeline.labels import Labels
from usfgw_jax.alignment.pipeline.steps import VALUES_PER_READ
from usfgw_jax.alignment.pooling import LEADING_CHANNELS
from usfgw_jax.data.dataset import Dataset, Features
from usfgw_jax.models.scaler import Scaler
from usfgw_jax.runtime.hosts import map_hosts

_SAMPLED_VIDEOS = 256
_SAMPLED_STEPS = 16_384
_SAMPLED_VALUES = 2**23
_STEPS_PER_ACTION = 15
_MOST_CENTRING = 1e4  # a channel that shrinks more varies within a video only by rounding


def first_stride(dataset: Dataset, labels: Labels, config: Config) -> int:
    """The stride that was asked for, or else one for actions that occur as often as listed."""
    if config.stride is not None:
        return config.stride
    if config.rate is not None and dataset.fps is not None:
        return max(1, round(dataset.fps / config.rate))
    frames = sum(video.features.shape[0] for video in dataset.videos)
    # The pauses count as one segment together, whether or not a transcript lists each.
    segments = sum(1 + np.sum(label.slots != labels.background) for label in labels.videos)
    # Less one, since the first frames that are pooled cost the most and save the least.
    return max(1, round(frames / segments / _STEPS_PER_ACTION) - 1)


def fit_scaler(dataset: Dataset, labels: Labels, stride: int, config: Config) -> Scaler:
    """From a sample of the steps of a sample of the videos."""
    sampled = evenly(len(dataset.videos), _SAMPLED_VIDEOS)
    videos = [dataset.videos[index].features for index in sampled]
    pooled, width = 1 if config.pooling == "sample" else stride, videos[0].shape[1]
    count = math.ceil(min(_SAMPLED_STEPS, _SAMPLED_VALUES / width) / len(videos))

    def sample(features: Features) -> np.ndarray:
        length = features.shape[0]
        starts = pooled * evenly(max(1, length // pooled), count)
        frames = np.minimum(starts[:, None] + np.arange(pooled), length - 1)
        pieces = np.array_split(frames, 1 + frames.size * width // VALUES_PER_READ)
        return np.concatenate([features.read(piece).mean(1) for piece in pieces if len(piece)])

    samples = map_hosts(lambda share: list(map(sample, share)), videos)
    steps, centre = np.concatenate(samples), config.centre_videos
    scaler = Scaler.fit(steps)
    scaler.warn_of_constants()
    if centre is None:
        centre = _videos_differ_by_themselves(
            [scaler(x) for x in samples], labels.presence[sampled]
        )
    if centre:
        steps = np.concatenate([own - own.mean(0) + scaler.mean for own in samples])
    final = Scaler.fit(steps, config.components if width > LEADING_CHANNELS else None)
    if not centre:
        return final
    kept = final.scale < _MOST_CENTRING * scaler.scale
    ratios = np.divide(final.scale, scaler.scale, out=np.ones_like(final.scale), where=kept)
    return final._replace(scale=final.scale * kept, centring=ratios)


def _videos_differ_by_themselves(samples: list[np.ndarray], presence: np.ndarray) -> bool:
    """Whether the videos' means vary widely, in ways that the other videos' sets do not predict."""
    means = np.array([own.mean(0) for own in samples])
    means -= means.mean(0)
    shares = presence / presence.sum(1, keepdims=True)
    # Ridge regression, whose residuals with each video left out have a closed form.
    inverse = np.linalg.inv(shares @ shares.T + 0.1 * np.eye(len(shares)))
    unexplained = np.mean((inverse @ means / inverse.diagonal()[:, None]) ** 2)
    within = np.mean([own.var(0).mean() for own in samples])
    # A video of one action would be left with nothing.
    mixed = np.mean(presence.sum(1) > 1) > 0.5
    return bool(mixed and unexplained > max(0.7 * np.mean(means**2), 0.3 * within))


def evenly(size: int, count: int) -> np.ndarray:
    """At most `count` indices, spread over `size`."""
    count = min(size, count)
    return (2 * np.arange(count) + 1) * size // (2 * count)
