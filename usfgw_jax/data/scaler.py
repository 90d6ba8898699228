"""Features on a common scale, and perhaps cut down to their principal components."""

import logging
from typing import NamedTuple

import numpy as np

from usfgw_jax.errors import InputError

logger = logging.getLogger(__name__)

_OUTLIER = 10.0  # standard deviations
_ADVICE = "If the values vary on top of a large offset, subtract it."


class Scaler(NamedTuple):
    mean: np.ndarray
    scale: np.ndarray  # zero for a constant channel
    basis: np.ndarray | None = None  # [channels, components]

    @classmethod
    def fit(cls, frames: np.ndarray, components: int | None = None) -> "Scaler":
        mean, deviation = frames.mean(0, dtype=float), frames.std(0, dtype=float)
        varies = deviation > 1e-6 * np.abs(mean)  # more than rounding does
        if not varies.any():
            raise InputError(f"every channel of the features is constant to six digits. {_ADVICE}")
        scale = np.divide(1, deviation, out=np.zeros_like(mean), where=varies)
        scaler = cls(mean.astype(np.float32), scale.astype(np.float32))
        if components is None:
            return scaler
        standard = scaler(frames)
        variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
        kept = slice(-1, -components - 1, -1)
        return scaler._replace(basis=axes[:, kept] / np.sqrt(variances[kept].mean() + 1e-6))

    def warn_of_constants(self) -> None:
        """Coordinates on a map, say, can vary by less than float32 shows."""
        if len(flat := np.flatnonzero((self.scale == 0) & (self.mean != 0))):
            logger.warning(
                f"Warning: ignoring {len(flat)} of the channels, such as channel {flat[0]}, which "
                f"are constant to six digits. {_ADVICE}"
            )

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        standard = np.clip((frames - self.mean) * self.scale, -_OUTLIER, _OUTLIER)
        return (standard if self.basis is None else standard @ self.basis).astype(np.float32)

    @property
    def channels(self) -> int:
        """How many come out."""
        return len(self.mean) if self.basis is None else self.basis.shape[1]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in self._asdict().items() if array is not None}
