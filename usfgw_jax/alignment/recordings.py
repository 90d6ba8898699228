"""A training set's steps, and their descriptors and moments. Each host describes its own share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from usfgw_jax.alignment.cache import DiskCache
from usfgw_jax.alignment.descriptors import Describer, local_statistics
from usfgw_jax.runtime.hosts import map_hosts, sum_hosts

_SAMPLED_VIDEOS = 64


class Recordings(NamedTuple):
    steps: DiskCache  # [steps, channels] of each video
    lengths: Sequence[int]
    reach: float  # see `choose_reach`

    def statistics(self, index: int) -> np.ndarray:
        return local_statistics(self.steps[index], self.reach)


class Descriptors:
    """One random draw of descriptors. `descriptors[i]` is a video's, less the mean of all."""

    def __init__(self, recordings: Recordings, rng: np.random.Generator) -> None:
        steps, lengths, reach = recordings
        videos = range(len(lengths))

        def sample(share: Sequence[int]) -> list[np.ndarray]:
            return [recordings.statistics(i)[:: lengths[i] // 128 + 1].copy() for i in share]

        sampled = videos[:: len(videos) // _SAMPLED_VIDEOS + 1]
        describe = Describer.fit(np.concatenate(map_hosts(sample, sampled)), reach, rng)
        self._cache = DiskCache(lambda index: describe(steps[index]))
        products = np.zeros((describe.size, describe.size))

        def video_mean(index: int) -> np.ndarray:
            descriptors = self._cache[index]
            products[:] += descriptors.T @ descriptors
            return descriptors.mean(0, dtype=float)

        means = np.array(map_hosts(lambda share: list(map(video_mean, share)), videos))
        self._mean = np.average(means, axis=0, weights=lengths)
        self.video_means = means - self._mean
        self.covariance = sum_hosts(products) / sum(lengths) - np.outer(self._mean, self._mean)

    def __getitem__(self, index: int) -> np.ndarray:
        return self._cache[index] - self._mean.astype(np.float32)
