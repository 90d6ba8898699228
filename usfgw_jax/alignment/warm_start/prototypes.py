"""A Gaussian for each phase of each action, with one covariance for all, fitted from sums.

The videos are dealt into folds, and each fold gets the prototypes of all the others. So a video
cannot confirm its own mistakes.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

from usfgw_jax.transport.methods.hessian import solve_definite

FOLDS = 16
_LEAST_SHRINKAGE = 0.05
_STEPS_PER_DIMENSION = 5  # with this many, a covariance is half signal and half noise
_CORRELATED_STEPS = 20  # this many steps of an action are worth one independent sample

_RIDGE = 15.0
_FIRST_SPREAD = 4.0


class Prototypes(NamedTuple):
    """Log likelihoods, up to a number for each step: `descriptors @ weights + offsets`."""

    weights: Any  # [folds, vocabulary, phases, descriptors]
    offsets: Any  # [folds, vocabulary, phases]

    @classmethod
    def fit(
        cls, counts: Array, sums: Array, covariance: Array, steps: Array, phased: Array, lone: Array
    ) -> "Prototypes":
        """Linear discriminants, whose means shrink towards their action's, and that towards 0.

        Args:
            counts: `[folds, vocabulary, phases]` steps.
            sums: The sums of those steps' centred descriptors.
            covariance: That of all descriptors, over so many `steps`.
            phased: Whether an action's phases may differ.
            lone: `[vocabulary]`: the actions that every fold learns from all videos.
        """
        all_counts, all_sums = counts.sum(0), sums.sum(0)
        means = jnp.where(phased, _mean(all_sums, all_counts), _mean(*_pool(all_sums, all_counts)))
        between = jnp.einsum("vp,vpd,vpe->de", all_counts / counts.sum(), means, means)
        spread, axes = _generalised_eigh(between, _shrink(covariance - between, steps))

        counts = all_counts - counts * ~lone[:, None]
        sums = (all_sums - sums * ~lone[:, None, None]) @ axes

        def shrunk(sums: Array, counts: Array, pseudo_steps: float) -> Array:
            return sums * spread / (spread * jnp.maximum(counts, 0)[..., None] + pseudo_steps)

        centres = shrunk(*_pool(sums, counts), _CORRELATED_STEPS)
        centres += phased * shrunk(
            sums - counts[..., None] * centres, counts, 2 * _CORRELATED_STEPS
        )
        return cls(centres @ axes.T, -(centres**2).sum(-1) / 2)

    @classmethod
    def guess(
        cls, overlaps: Array, sums: Array, covariance: Array, steps: Array, phases: int
    ) -> "Prototypes":
        """Before there is a plan, by ridge regression: a video's mean mixes its actions' means.

        Args:
            overlaps: `[vocabulary, vocabulary]`: `shares.T @ shares`, for each video's equal
                shares of its actions.
            sums: `shares.T @ means`, for the means of the videos' centred descriptors.
            covariance: That of all descriptors, over so many `steps`.
        """
        means = solve_definite(overlaps + _RIDGE * jnp.eye(len(overlaps)), sums)
        weights = solve_definite(_shrink(covariance, steps), means.T).T
        # So strong a ridge finds good directions but too short, so the scores get a fixed spread.
        spreads = jnp.sqrt((weights @ covariance * weights).sum(1).clip(0))
        weights *= _FIRST_SPREAD / (jnp.average(spreads, weights=overlaps.sum(1)) + 1e-6)
        everywhere = jnp.ones((FOLDS, 1, phases))
        offsets = -(weights * means).sum(1, keepdims=True) / 2
        return cls(everywhere[..., None] * weights[:, None], everywhere * offsets)

    def log_likelihoods(self, descriptors: Array, fold: Array, actions: Array) -> Array:
        """`[steps, actions, phases]`."""
        weights, offsets = self.weights[fold, actions], self.offsets[fold, actions]
        return jnp.einsum("td,apd->tap", descriptors, weights) + offsets


def _pool(sums: Array, counts: Array) -> tuple[Array, Array]:
    """Over the phases."""
    return sums.sum(-2, keepdims=True), counts.sum(-1, keepdims=True)


def _mean(sums: Array, counts: Array) -> Array:
    return sums / jnp.maximum(counts, 1e-3)[..., None]


def _shrink(covariance: Array, steps: Array) -> Array:
    """Towards a sphere, the more so the fewer steps there are to estimate it from."""
    size = len(covariance)
    shrinkage = jnp.maximum(_LEAST_SHRINKAGE, size / (size + steps / _STEPS_PER_DIMENSION))
    sphere = (jnp.trace(covariance) / size + 1e-3) * jnp.eye(size)
    return (1 - shrinkage) * covariance + shrinkage * sphere


def _generalised_eigh(between: Array, within: Array) -> tuple[Array, Array]:
    """Axes along which the means vary by `spread`, and the steps about them by 1."""
    whiten = solve_triangular(jnp.linalg.cholesky(within), jnp.eye(len(within)), lower=True)
    spread, axes = jnp.linalg.eigh(whiten @ between @ whiten.T)
    return jnp.maximum(spread, 0), whiten.T @ axes
