"""From a video's frames to the steps that the models read: pooled, standardised, projected."""

import math
from typing import NamedTuple

import numpy as np

from usfgw_jax.data.dataset import Features
from usfgw_jax.data.scaler import Scaler

VALUES_PER_READ = 2**22


class Sampling(NamedTuple):
    """How one video's frames fall into steps."""

    frames: int
    stride: int

    @classmethod
    def create(cls, frames: int, stride: int, min_steps: int) -> "Sampling":
        """A short video gets a shorter stride, so that each of its actions can have a step."""
        return cls(frames, max(1, min(stride, frames // max(min_steps, 1))))

    @property
    def steps(self) -> int:
        return math.ceil(self.frames / self.stride)

    @property
    def edges(self) -> np.ndarray:
        """The first frame of each step, then the end of the video."""
        return np.minimum(np.arange(self.steps + 1) * self.stride, self.frames)


def read_steps(features: Features, sampling: Sampling, scaler: Scaler, pooling: str) -> np.ndarray:
    """`[steps, scaler.channels]`. It reads a piece at a time, since a video may not fit memory."""
    steps_per_read = max(1, VALUES_PER_READ // (features.shape[1] * sampling.stride))
    all_edges, pieces = sampling.edges, []
    for first in range(0, sampling.steps, steps_per_read):
        edges = all_edges[first : first + steps_per_read + 1]
        if pooling == "sample":
            pooled = features.read((edges[:-1] + edges[1:]) // 2)
        else:
            pooled = _pool(features.read(slice(edges[0], edges[-1])), sampling.stride)
        pieces.append(scaler(pooled))
    return np.concatenate(pieces)


def _pool(frames: np.ndarray, stride: int) -> np.ndarray:
    whole = len(frames) // stride * stride
    means = frames[:whole].reshape(-1, stride, frames.shape[1]).mean(1)
    return means if whole == len(frames) else np.vstack([means, frames[whole:].mean(0)])
