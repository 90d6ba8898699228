"""Which steps each training example reads: a whole video, or a random window of one."""

import math
from typing import Any, NamedTuple

import numpy as np

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.pipeline.steps import Steps
from usfgw_jax.runtime.buckets import bucket_sizes
from usfgw_jax.training.batches import Share

_STEPS_PER_SHAPE = 100_000  # a further shape must save more padding than its compilation costs
_MAX_SHAPES = 3


class Choice(NamedTuple):
    """What the host sends for each example."""

    rows: Any  # [length] indices into the steps of all videos; -1 on padding
    video: Any
    steps: Any  # [length, channels], unless they are on the devices


def count_examples(config: Config, lengths: list[int]) -> int:
    """A video counts as one example for each window that fits in it."""
    return sum(math.ceil(length / (config.window or length)) for length in lengths)


class Examples:
    def __init__(self, config: Config, steps: Steps, weights: np.ndarray, count: int) -> None:
        self.config, self.steps, self.count = config, steps, count
        self.quantiles = np.cumsum(weights, dtype=float) / weights.sum(dtype=float)

    def choose(self, share: Share, length: int) -> Choice:
        offsets, videos, times = self.steps.offsets, share.indices, np.arange(length)
        if self.config.window is None:
            rows = offsets[videos, None] + times
        else:
            # Drawn for the whole batch, so that an example is the same on any number of hosts.
            draws = np.random.default_rng([share.seed, 2, share.step]).random((len(share.whole), 2))
            place, speed = draws[(share.indices[:, None] == share.whole).argmax(1)].T
            centres = np.searchsorted(self.quantiles[:-1], (share.indices + place) / self.count)
            videos = np.searchsorted(offsets, centres, "right") - 1
            # Windows overhang the video, or its first and last steps would rarely be seen.
            speed = np.exp(self.config.jitter * (2 * speed[:, None] - 1))
            rows = centres[:, None] + np.rint((times - length // 2) * speed).astype(int)
            early = (rows < offsets[videos, None]).sum(1, keepdims=True)
            rows = np.take_along_axis(rows, (times + early) % length, 1)
        inside = (rows >= offsets[videos, None]) & (rows < offsets[videos + 1, None])
        rows = np.where(inside, rows, -1).astype(np.int32)
        steps = None if self.steps.resident else np.asarray(self.steps.values[rows])
        return Choice(rows, videos.astype(np.int32), steps)


def padded_lengths(lengths: list[int]) -> np.ndarray:
    shapes = min(_MAX_SHAPES, 1 + sum(lengths) // _STEPS_PER_SHAPE)
    return np.array(bucket_sizes(lengths, shapes, power=1.5))
