"""The mathematics of the warm start, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import multivariate_normal

from tests.alignment.cases import jit
from usfgw_jax.alignment.pooling import STILL
from usfgw_jax.alignment.warm_start import occurrence, prototypes
from usfgw_jax.alignment.warm_start.descriptors import WINDOW, Describer, local_statistics
from usfgw_jax.alignment.warm_start.occurrence import Occurrences
from usfgw_jax.alignment.warm_start.prototypes import Prototypes


@pytest.mark.parametrize(("phased", "lone"), [(False, False), (True, False), (True, True)])
def test_prototypes_are_the_posterior_means_of_gaussians_from_the_other_folds(phased, lone):
    rng, shape, size, fold = np.random.default_rng(0), (3, 4, 2), 5, 1
    folds, actions, phases = cells = tuple(rng.integers(count, size=600) for count in shape)
    points = rng.normal(size=(*shape[1:], size))[actions, phases]
    points += rng.normal(size=points.shape) @ rng.normal(size=(size, size))
    points -= points.mean(0)
    counts, sums = np.zeros(shape), np.zeros((*shape, size))
    np.add.at(counts, cells, 1)
    np.add.at(sums, cells, points)
    covariance = np.cov(points.T, bias=True)
    fitted = jit(Prototypes.fit)(counts, sums, covariance, 600, phased, np.full(4, lone))

    classes = 2 * actions + phased * phases
    own_means = np.array([points[classes == each].mean(0) for each in classes])
    between, within = np.cov(own_means.T, bias=True), np.cov((points - own_means).T, bias=True)
    shrinkage = size / (size + 600 / prototypes._STEPS_PER_DIMENSION)
    shrinkage = max(shrinkage, prototypes._LEAST_SHRINKAGE)
    within = (1 - shrinkage) * within + shrinkage * within.trace() / size * np.eye(size)

    def posterior_mean(samples, worth_one):
        noise = worth_one * within / len(samples)
        return between @ np.linalg.solve(between + noise, samples.mean(0))

    probes, expected = rng.normal(size=(7, size)), np.zeros((7, *shape[1:]))
    for action, phase in np.ndindex(shape[1:]):
        seen, worth_one = (
            (actions == action) & (lone | (folds != fold)),
            prototypes._CORRELATED_STEPS,
        )
        mean = posterior_mean(points[seen], worth_one)
        mean += phased * posterior_mean(points[seen & (phases == phase)] - mean, 2 * worth_one)
        expected[:, action, phase] = multivariate_normal(mean, within).logpdf(probes)
    found = jit(Prototypes.log_likelihoods)(fitted, probes, fold, np.arange(4))
    np.testing.assert_allclose(softmax(found, (1, 2)), softmax(expected, (1, 2)), atol=1e-3)


def test_the_first_prototypes_point_as_a_ridge_regression_of_the_videos_means_does():
    rng = np.random.default_rng(0)
    shares, means = rng.dirichlet(np.ones(4), 50), rng.normal(size=(50, 3))
    sums = shares.T @ shares, shares.T @ means
    guessed = jit(Prototypes.guess, static_argnums=4)(*sums, np.eye(3), 500, 2)

    penalty = prototypes._RIDGE**0.5 * np.eye(4)
    centres = np.linalg.lstsq(np.vstack([shares, penalty]), np.pad(means, ((0, 4), (0, 0))))[0]
    scale = prototypes._FIRST_SPREAD / (shares.mean(0) @ np.linalg.norm(centres, axis=1))
    probes = rng.normal(size=(7, 3))
    expected = -scale * cdist(probes, centres, "sqeuclidean") / 2
    found = jit(Prototypes.log_likelihoods)(guessed, probes, 5, np.arange(4))[..., 1]
    np.testing.assert_allclose(softmax(found, 1), softmax(expected, 1), atol=1e-3)


def test_occurrence_odds_compare_the_other_videos_with_and_without_an_action():
    rng = np.random.default_rng(0)
    words, presence = rng.integers(6, size=(9, 30)), rng.random((9, 4)) < 0.5
    memberships, listed = np.eye(6)[words], np.flatnonzero(presence[0])

    def enrichment(word, chosen, pseudo_steps):
        found = words[1:][chosen] == word
        expected = found.size * np.mean(words[1:] == word)
        return (found.sum() + pseudo_steps) / (expected + pseudo_steps) + occurrence._LEAST_RATIO

    odds = [
        enrichment(word, has, occurrence._PSEUDO_STEPS_PRESENT)
        / enrichment(word, ~has, occurrence._PSEUDO_STEPS_ABSENT)
        for word in words[0]
        for has in presence[1:, listed].T
    ]
    counts = Occurrences.tally(memberships, presence.astype(float))
    found = jit(Occurrences.log_odds)(counts, memberships[0], listed)
    np.testing.assert_allclose(found.ravel(), np.log(odds), atol=1e-5)


def test_local_statistics_are_gaussian_filters_of_the_real_steps():
    rng = np.random.default_rng(0)
    means, variances = rng.normal(size=(30, 3)), rng.random((30, 3))
    steps = np.vstack([np.c_[means, np.log1p(variances / STILL**2) / 2], np.ones((5, 6))])
    found = jit(local_statistics, static_argnums=2)(steps, 30, 3)
    own, deviations, slopes = np.split(np.array(found)[:30], 3, axis=1)

    def smooth(values, sigma=1, order=0):
        return gaussian_filter1d(values, sigma, 0, order, mode="nearest", radius=4)

    variance = smooth(means**2 + variances) - smooth(means) ** 2
    np.testing.assert_allclose(own, means, atol=1e-6)
    np.testing.assert_allclose(deviations, np.log(variance + STILL**2) / 2, atol=1e-5)
    derivative = smooth(means, sigma=1.5, order=1)
    np.testing.assert_allclose(slopes / slopes.std(), derivative / derivative.std(), atol=1e-5)


def test_descriptors_approximate_a_gaussian_kernel_and_name_the_nearest_codewords():
    rng = np.random.default_rng(0)
    windows, draws = (
        rng.normal(size=(300, WINDOW, 2)),
        (rng.normal(size=(6, 9000)), rng.random(9000)),
    )
    describer = jit(Describer.fit)(windows, *draws)
    descriptors, memberships = jit(Describer.__call__)(describer, windows[0], WINDOW)
    centred, fourier = np.split(np.array(descriptors), [6], axis=1)

    kernel = np.exp(-cdist(centred, centred, "sqeuclidean") / 2 / statistics_variance(windows))
    products = fourier @ fourier.T
    np.testing.assert_allclose(products / products.diagonal().mean(), kernel, atol=0.04)
    distances = cdist(centred, describer.codewords, "sqeuclidean")
    expected = softmax(-distances / float(describer.bandwidth), axis=1)
    np.testing.assert_allclose(memberships, expected, atol=1e-4)


def statistics_variance(windows):
    steps = windows.reshape(-1, windows.shape[2])
    return np.var(jit(local_statistics, static_argnums=2)(steps, len(steps), 2), 0).sum()
