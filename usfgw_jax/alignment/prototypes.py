"""A Gaussian for each action, with one covariance for all, fitted from sums over videos."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

_RIDGE = 0.5
_SHRINKAGE = 0.05
_CORRELATED_STEPS = 10  # this many steps of an action are worth one independent sample


class Linear(NamedTuple):
    """Log likelihoods, up to a number for each step: `descriptors @ weights + offsets`."""

    weights: np.ndarray
    offsets: np.ndarray

    def __call__(self, descriptors: np.ndarray) -> np.ndarray:
        return descriptors @ self.weights.astype(np.float32) + self.offsets.astype(np.float32)


def regress_prototypes(shares: np.ndarray, means: np.ndarray, covariance: np.ndarray) -> Linear:
    """Before any step has a label: a video's mean is its actions' means, mixed by their shares."""
    ridge = _RIDGE * np.eye(shares.shape[1])
    prototypes = np.linalg.solve(shares.T @ shares + ridge, shares.T @ means)
    weights = np.linalg.solve(_shrink(covariance), prototypes.T)
    return Linear(weights, -(weights.T * prototypes).sum(1) / 2)


class Discriminants(NamedTuple):
    """Axes along which the actions' means vary by `spread`, and each action's steps by 1."""

    axes: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, steps: np.ndarray, sums: np.ndarray, covariance: np.ndarray) -> "Discriminants":
        """From each action's steps and sum of centred descriptors, and the covariance of all."""
        between = sums.T / np.maximum(steps, 1e-6) @ sums / steps.sum()
        spread, axes = scipy.linalg.eigh(between, _shrink(covariance - between))
        rank = min(len(steps), len(spread))
        return cls(axes[:, -rank:], np.maximum(spread[-rank:], 0))

    def classifier(self, steps: np.ndarray, sums: np.ndarray) -> Linear:
        """The less was seen of an action, the nearer its mean stays to that of all."""
        gain = self.spread / (self.spread * np.maximum(steps, 0)[:, None] + _CORRELATED_STEPS)
        means = sums @ self.axes * gain
        return Linear(self.axes @ means.T, -(means**2).sum(1) / 2)


def _shrink(covariance: np.ndarray) -> np.ndarray:
    sphere = (np.trace(covariance) / len(covariance) + 1e-6) * np.eye(len(covariance))
    return (1 - _SHRINKAGE) * covariance + _SHRINKAGE * sphere
