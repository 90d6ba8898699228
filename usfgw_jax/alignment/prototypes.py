"""A Gaussian for each action, with one covariance for all, fitted from sums over videos."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

_RIDGE = 15.0
_FIRST_SPREAD = 2.0
_LEAST_SHRINKAGE = 0.05
_STEPS_PER_DIMENSION = 5  # with this many, a covariance is half signal and half noise
_CORRELATED_STEPS = 10  # this many steps of an action are worth one independent sample


class Linear(NamedTuple):
    """Log likelihoods, up to a number for each step: `descriptors @ weights + offsets`."""

    weights: np.ndarray
    offsets: np.ndarray

    def __call__(self, descriptors: np.ndarray) -> np.ndarray:
        return descriptors @ self.weights.astype(np.float32) + self.offsets.astype(np.float32)


def regress_prototypes(
    shares: np.ndarray, means: np.ndarray, covariance: np.ndarray, steps: int
) -> Linear:
    """Before any step has a label: a video's mean is its actions' means, mixed by their shares."""
    ridge = _RIDGE * np.eye(shares.shape[1])
    prototypes = np.linalg.solve(shares.T @ shares + ridge, shares.T @ means)
    weights = np.linalg.solve(_shrink(covariance, steps), prototypes.T)
    # So strong a ridge finds good directions but too short, and so the scores get a fixed spread.
    spreads = np.sqrt(np.maximum((covariance @ weights * weights).sum(0), 0))
    scale = _FIRST_SPREAD / (np.average(spreads, weights=shares.sum(0)) + 1e-6)
    return Linear(scale * weights, -scale * (weights.T * prototypes).sum(1) / 2)


class Discriminants(NamedTuple):
    """Axes along which the actions' means vary by `spread`, and each action's steps by 1."""

    axes: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, steps: np.ndarray, sums: np.ndarray, covariance: np.ndarray) -> "Discriminants":
        """From each action's steps and sum of centred descriptors, and the covariance of all."""
        between = sums.T / np.maximum(steps, 1e-6) @ sums / steps.sum()
        spread, axes = scipy.linalg.eigh(between, _shrink(covariance - between, steps.sum()))
        rank = min(len(steps), len(spread))
        return cls(axes[:, -rank:], np.maximum(spread[-rank:], 0))

    def classifier(self, steps: np.ndarray, sums: np.ndarray) -> Linear:
        """The less was seen of an action, the nearer its mean stays to that of all."""
        gain = self.spread / (self.spread * np.maximum(steps, 0)[:, None] + _CORRELATED_STEPS)
        means = sums @ self.axes * gain
        return Linear(self.axes @ means.T, -(means**2).sum(1) / 2)


def _shrink(covariance: np.ndarray, steps: float) -> np.ndarray:
    """Towards a sphere, the more so the fewer steps there are to estimate it from."""
    size = len(covariance)
    shrinkage = max(_LEAST_SHRINKAGE, size / (size + steps / _STEPS_PER_DIMENSION))
    sphere = (np.trace(covariance) / size + 1e-6) * np.eye(size)
    return (1 - shrinkage) * covariance + shrinkage * sphere
