"""Tell features in other units from those of a new person or camera.

People and cameras move a channel about, by many standard deviations if training saw few of them,
but keep its order of magnitude. Other units multiply it. So only magnitudes are compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

_MARGIN = 2.5  # how many times beyond training's extremes a magnitude must lie
_REST_MARGIN = 10.0  # the same for one channel's being too small, which rest also causes
_COLLECTION_MARGIN = 4.0  # how many times below a usual training video all of a collection must
_SMALLEST_COLLECTION = 5  # videos; fewer may well be all at rest
_FEWEST_FRAMES = 8  # to call a video too small: a few frames may lie near a zero crossing
# Among more channels than this, which are a network's and have no units of their own, a few are
# always out of range. There, a third of them must be.
_MOST_SENSOR_CHANNELS = 32


@dataclass(frozen=True, eq=False)
class Units:
    """The magnitudes that each channel had in training."""

    low: np.ndarray  # few frames are smaller
    usual: np.ndarray  # the peak of a usual video; zero for a channel that says nothing
    high: np.ndarray  # few frames are larger
    least_norm: float  # few frames are shorter, with each channel measured by its `usual`

    @classmethod
    def measure(cls, samples: Sequence[np.ndarray]) -> Self:
        """From some frames of each of some videos."""
        sizes = [_magnitudes(sample) for sample in samples]
        frames = np.concatenate(sizes)
        low, high = np.quantile(frames, [0.01, 0.999], axis=0)
        usual = np.median([size.max(0) for size in sizes], axis=0)
        norms = _norms(frames, usual)
        return cls(low, usual, high, float(np.quantile(norms, 0.01)) if len(norms) else 0.0)

    @classmethod
    def of_moments(cls, mean: np.ndarray, deviation: np.ndarray, widening: float) -> Self:
        """Wider limits, for a model that kept only these two."""
        size, reach = np.abs(mean), 4 * widening * deviation
        return cls(np.maximum(size - reach, 0), np.hypot(mean, deviation), size + reach, 0.0)

    def to_json(self) -> dict[str, Any]:
        rounded = np.vectorize(lambda value: float(f"{value:.3g}"))
        return {name: rounded(values).tolist() for name, values in vars(self).items()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        low, usual, high = (np.array(fields[name]) for name in ("low", "usual", "high"))
        return cls(low, usual, high, fields["least_norm"])

    def strange_channels(self, sample: np.ndarray) -> np.ndarray:
        """The channels that show some frames of one video to be in other units; else none."""
        sizes = _magnitudes(sample)
        large = np.quantile(sizes, 0.75, axis=0) > _MARGIN * self.high
        if len(sizes) < _FEWEST_FRAMES:
            return self._if_enough(large)
        peaks = sizes.max(0)
        norms = _norms(np.where(np.isnan(sample), self.usual, sizes), self.usual)
        # Any one channel may be at rest, but not all at once, if that never happened in training.
        if len(norms) >= _FEWEST_FRAMES and _MARGIN * np.median(norms) < self.least_norm:
            return np.flatnonzero(_MARGIN * np.median(sizes, axis=0) < self.usual)
        return self._if_enough(large | ((peaks > 0) & (_REST_MARGIN * peaks < self.low)))

    def shrunk_channels(self, peaks: np.ndarray, videos: int) -> np.ndarray:
        """The channels that are too small throughout a collection with these `peaks`; else none."""
        enough = videos >= _SMALLEST_COLLECTION
        return self._if_enough(enough & (peaks > 0) & (_COLLECTION_MARGIN * peaks < self.usual))

    def _if_enough(self, strange: np.ndarray) -> np.ndarray:
        channels, live = np.flatnonzero(strange & (self.usual > 0)), np.count_nonzero(self.usual)
        enough = len(self.usual) <= _MOST_SENSOR_CHANNELS or 3 * len(channels) >= live
        return channels if enough else channels[:0]


def peaks_of(sample: np.ndarray) -> np.ndarray:
    return _magnitudes(sample).max(0)


def _magnitudes(frames: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.abs(frames))  # a channel may have no value in a whole recording


def _norms(sizes: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Of the frames that are not all zero, which is how trackers write a lost frame."""
    norms = np.linalg.norm(sizes[:, usual > 0] / usual[usual > 0], axis=1)
    return norms[norms > 0]
