"""Read videos as steps, and keep those of training."""

import math
import tempfile
from typing import NamedTuple

import numpy as np

from usfgw_jax.alignment.config import Pooling
from usfgw_jax.alignment.pipeline.labels import Labels
from usfgw_jax.alignment.pooling import pool, step_channels
from usfgw_jax.data.dataset import Dataset, Features
from usfgw_jax.models.scaler import Scaler
from usfgw_jax.runtime.batching import aligned_zeros
from usfgw_jax.runtime.prefetch import prefetch

RESIDENT_BYTES = 2**29
"""Steps of this size stay in memory and on the devices. More stream from a temporary file."""

VALUES_PER_READ = 2**21


class Sampling(NamedTuple):
    """How one video's frames fall into steps."""

    frames: int
    stride: int
    speed: float = 1.0  # its frame rate over training's

    @classmethod
    def create(cls, frames: int, stride: int, min_steps: int, speed: float = 1.0) -> "Sampling":
        """A short video gets shorter steps, so that each of its actions can have one."""
        speed = min(speed, max(1, frames / min_steps))
        return cls(frames, max(1, min(stride, int(frames / speed) // min_steps)), speed)

    @property
    def steps(self) -> int:
        return math.ceil(round(self.frames / self.speed) / self.stride)

    @property
    def frames_per_step(self) -> float:
        return self.stride * self.speed

    @property
    def step_of_frame(self) -> np.ndarray:
        steps = (np.arange(self.frames) + 0.5) / self.frames_per_step
        return np.minimum(steps.astype(int), self.steps - 1)


def read_steps(
    features: Features, sampling: Sampling, scaler: Scaler, pooling: Pooling
) -> np.ndarray:
    """`[steps, channels]`. It reads a piece at a time, since a video may not fit memory."""
    frames, stride, speed = sampling
    length, pieces = round(frames / speed), []
    size = stride * max(1, VALUES_PER_READ // (features.shape[1] * stride))
    for start in range(0, length, size):
        times, taken = np.arange(start, min(start + size, length)), stride
        if pooling == "sample":  # the other frames need not be read
            times, taken = (times[::stride] + np.minimum(times[::stride] + stride, length)) // 2, 1
        if speed == 1 and taken == stride:
            piece = features.read(slice(start, start + size))
        else:
            piece = features.read(np.minimum(((times + 0.5) * speed).astype(int), frames - 1))
        pieces.append(pool(piece, np.ones(len(piece), bool), scaler, taken, pooling))
    return np.concatenate(pieces)


class Steps:
    """The steps of all training videos, end to end."""

    def __init__(
        self, dataset: Dataset, labels: Labels, stride: int, scaler: Scaler, pooling: Pooling
    ) -> None:
        self.stride, self.scaler = stride, scaler
        self.samplings = samplings = samplings_of(dataset, labels, stride)
        self.lengths = np.array([sampling.steps for sampling in samplings])
        self.offsets = np.concatenate([[0], self.lengths.cumsum()])
        shape = int(self.offsets[-1]), step_channels(scaler, pooling)
        self.resident = 4 * math.prod(shape) <= RESIDENT_BYTES
        if self.resident:
            self.values = aligned_zeros(shape, np.dtype(np.float32))
        else:
            with tempfile.TemporaryFile() as file:  # it has no name, so it outlives nothing
                self.values = np.memmap(file, np.float32, "w+", shape=shape)

        def read(index: int) -> None:
            features = dataset.videos[index].features
            steps = read_steps(features, samplings[index], scaler, pooling)
            self[index][:] = scaler.centre(steps, np.ones(len(steps), bool))

        list(prefetch(read, range(len(samplings)), workers=2))

    def __getitem__(self, video: int) -> np.ndarray:
        return self.values[self.offsets[video] : self.offsets[video + 1]]


def samplings_of(dataset: Dataset, labels: Labels, stride: int) -> list[Sampling]:
    return [
        Sampling.create(video.features.shape[0], stride, label.min_steps)
        for video, label in zip(dataset.videos, labels.videos, strict=True)
    ]
