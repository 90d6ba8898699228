"""Features on a common scale, and perhaps cut down to their principal components."""

import logging
from typing import Any, NamedTuple

import numpy as np

from usfgw_jax.errors import InputError

logger = logging.getLogger(__name__)

_OUTLIER = 10.0  # standard deviations
_ADVICE = "If the values vary on top of a large offset, subtract it."


class Scaler(NamedTuple):
    mean: np.ndarray
    scale: np.ndarray  # zero for a constant channel
    basis: np.ndarray | None = None  # [channels, components]
    centring: np.ndarray | None = None  # [channels], if each video is to lose its own mean
    # It is the deviation with those means over that without, and so widens the bound on outliers.

    @classmethod
    def fit(cls, frames: np.ndarray, components: int | None = None) -> "Scaler":
        """From a sample of frames, in which NaN marks a channel that a recording lacks."""
        known = ~np.isnan(frames)
        counts = np.maximum(known.sum(0), 1)
        mean = frames.sum(0, dtype=float, where=known) / counts
        # In float64, where the square of any float32 fits.
        deviation = np.sqrt(((frames - mean) ** 2).sum(0, where=known) / counts)
        varies = deviation > 1e-6 * np.abs(mean)  # more than rounding does
        if not varies.any():
            raise InputError(f"every channel of the features is constant to six digits. {_ADVICE}")
        scale = np.divide(1, deviation, out=np.zeros_like(mean), where=varies)
        scaler = cls(mean.astype(np.float32), scale.astype(np.float32))
        if components is None:
            return scaler
        variances, axes = _principal_axes(scaler(frames), components)
        return scaler._replace(basis=axes / np.sqrt(variances.mean() + 1e-6))

    def warn_of_constants(self) -> None:
        """Coordinates on a map, say, can vary by less than float32 shows."""
        if len(flat := np.flatnonzero((self.scale == 0) & (self.mean != 0))):
            logger.warning(
                f"Warning: ignoring {len(flat)} of the channels, such as channel {flat[0]}, which "
                f"are constant to six digits. {_ADVICE}"
            )

    def __call__(self, frames: Any) -> Any:
        """NumPy or JAX frames, standardised and projected. A missing value counts as the mean."""
        bound = _OUTLIER * (1 if self.centring is None else self.centring)
        standard = _missing_as_zero((frames - self.mean) * self.scale)
        standard = standard.__array_namespace__().clip(standard, -bound, bound)
        return (standard if self.basis is None else standard @ self.basis).astype(np.float32)

    def centre(self, steps: Any, mask: Any) -> Any:
        """One video's scaled steps, less their own mean. Further channels stay as they are."""
        if self.centring is None:
            return steps
        xp = steps.__array_namespace__()
        own = (mask / mask.sum()).astype(steps.dtype) @ steps
        return steps - mask[:, None] * own * (xp.arange(len(own)) < self.channels)

    def leading(self, changes: Any, count: int) -> Any:
        """Differences between frames, in the first `count` channels that come out."""
        if self.basis is None:
            return _missing_as_zero(changes[:, :count]) * self.scale[:count]
        return _missing_as_zero(changes) @ (self.scale[:, None] * self.basis[:, :count])

    @property
    def channels(self) -> int:
        """How many come out."""
        return len(self.mean) if self.basis is None else self.basis.shape[1]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in self._asdict().items() if array is not None}


def _missing_as_zero(values: Any) -> Any:
    return values.__array_namespace__().where(values == values, values, 0)


def _principal_axes(standard: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """By randomised subspace iteration (Halko et al., 2011), whose time is linear in the width."""
    channels = standard.shape[1]
    size = min(channels, 2 * count)
    subspace = np.random.default_rng(0).standard_normal((channels, size), np.float32)
    for _ in range(3):
        subspace = np.linalg.qr(standard.T @ (standard @ subspace)).Q
    projected = standard @ subspace
    variances, axes = np.linalg.eigh(projected.T @ projected / len(standard))
    return variances[::-1][:count], subspace @ axes[:, ::-1][:, :count]
