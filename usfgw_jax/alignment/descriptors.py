"""Fixed descriptors of each step, rich enough for a linear classifier to tell actions apart."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from usfgw_jax.alignment.calibration import LEADING_CHANNELS

_WAVES = 96
_STILL = 0.25  # a smaller deviation counts as none


def local_statistics(steps: np.ndarray, reach: float) -> np.ndarray:
    """Each step, with the running log deviation and slope."""

    def smooth(values: np.ndarray, width: float, order: int = 0) -> np.ndarray:
        return gaussian_filter1d(values, width * reach, axis=0, order=order, mode="nearest")

    leading = steps[:, :LEADING_CHANNELS]
    variance = np.maximum(smooth(leading**2, 1) - smooth(leading, 1) ** 2, 0)
    log_deviation = np.log(variance + _STILL**2) / 2
    return np.hstack([steps, log_deviation, 4 * reach * smooth(leading, 2, order=1)])


class Describer(NamedTuple):
    """Local statistics, and random Fourier features of them, which let boundaries curve."""

    reach: float
    mean: np.ndarray
    frequencies: np.ndarray
    phases: np.ndarray
    amplitude: float

    @classmethod
    def fit(cls, statistics: np.ndarray, reach: float, rng: np.random.Generator) -> "Describer":
        """From rows of `local_statistics`."""
        variance = float(statistics.var(0).sum()) + 1e-6
        frequencies = rng.standard_normal((statistics.shape[1], _WAVES), np.float32)
        phases = 2 * np.pi * rng.random(_WAVES, np.float32)
        amplitude = (4 * variance / max(_WAVES, 1)) ** 0.5
        return cls(reach, statistics.mean(0), frequencies / variance**0.5, phases, amplitude)

    @property
    def size(self) -> int:
        return len(self.mean) + _WAVES

    def __call__(self, steps: np.ndarray) -> np.ndarray:
        statistics = local_statistics(steps, self.reach) - self.mean
        waves = self.amplitude * np.cos(statistics @ self.frequencies + self.phases)
        return np.hstack([statistics, waves])
