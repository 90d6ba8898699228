"""Training examples: whole videos, or random windows of them, padded to few shapes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from usfgw_jax.alignment.cache import DiskCache
from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.padding import pad, padded_actions, stack
from usfgw_jax.alignment.targets import Targets
from usfgw_jax.alignment.weak_labels import WeakLabel
from usfgw_jax.runtime.buckets import bucket_sizes
from usfgw_jax.training.batches import Share

_STEPS_PER_SHAPE = 100_000  # a further shape must save more padding than its compilation costs
_MAX_SHAPES = 3


class Example(NamedTuple):
    steps: np.ndarray | jax.Array  # [length, channels]
    mask: np.ndarray  # [length]
    actions: np.ndarray  # [set]
    listed: np.ndarray  # [set]; false on padding
    targets: Targets | None


class Examples:
    """A video counts as one example for each window that fits in it."""

    def __init__(self, config: Config, lengths: Sequence[int], labels: Sequence[WeakLabel]) -> None:
        self.config, self.lengths, self.labels = config, lengths, labels
        self.offsets = np.cumsum([0, *lengths])
        self.set_size = padded_actions([len(label.actions) + 1 for label in labels])
        windows = [math.ceil(length / (config.window or length)) for length in lengths]
        self.videos = np.repeat(np.arange(len(lengths)), windows)
        shapes = min(_MAX_SHAPES, 1 + sum(lengths) // _STEPS_PER_SHAPE)
        self.padded_lengths = np.array(bucket_sizes(lengths, shapes, power=1.5))

    def __len__(self) -> int:
        return len(self.videos)

    def padded_length(self, batch: np.ndarray) -> int:
        return self.config.window or int(self.padded_lengths[self.videos[batch]].max())

    def load(self, share: Share, steps: DiskCache, targets: Targets | None) -> Example:
        """`targets` holds those of all videos, end to end."""
        length = self.padded_length(share.whole)
        pairs = zip(self.videos[share.indices].tolist(), share.rngs, strict=True)
        return stack([self._load(video, length, rng, steps, targets) for video, rng in pairs])

    def _load(
        self,
        video: int,
        length: int,
        rng: np.random.Generator,
        steps: DiskCache,
        targets: Targets | None,
    ) -> Example:
        times = self._choose_times(self.lengths[video], rng)
        chosen = steps.read(video, times[0], times[-1] + 1)[times - times[0]]
        actions = self.labels[video].actions
        if targets is not None:
            targets = Targets(*(pad(part[self.offsets[video] + times], length) for part in targets))
            # The plan may hold one more than the set: background that nobody named.
            actions = np.union1d(actions, targets.actions[targets.weights > 0])
        return Example(
            steps=pad(chosen, length),
            mask=np.arange(length) < len(times),
            actions=pad(actions.astype(np.int32), self.set_size),
            listed=np.arange(self.set_size) < len(actions),
            targets=targets,
        )

    def _choose_times(self, length: int, rng: np.random.Generator) -> np.ndarray:
        window = self.config.window
        if window is None:
            return np.arange(length)
        # Windows overhang the video, or its first and last steps would rarely be seen.
        speed = math.exp(self.config.jitter * rng.uniform(-1, 1))
        times = rng.integers(length) + np.rint((np.arange(window) - window // 2) * speed)
        return times[(times >= 0) & (times < length)].astype(int)
