from typing import NamedTuple

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import usfgw_jax as uf
from experiments.solver.problems import rbf_kernels
from experiments.solver.reference import Objective
from tests.transport.cases import ACTIONS, asymmetric_kernels, codes, kernels, l1, padded, priors
from usfgw_jax.transport.kernels import DENSE_FRAMES, frame_kernel, squared_distances


def lags(frames):
    return np.abs(np.subtract.outer(np.arange(frames), np.arange(frames)))


def expected_kernel(kernel, x, y, lag=0.0, bandwidth=0.7):
    if kernel == "cosine":
        return (1 - cdist(x, y, "cosine")) * np.exp(-lag / bandwidth)
    distances = cdist(x, y, "sqeuclidean") + lag
    return distances if kernel == "distance" else np.exp(-distances / bandwidth)


@pytest.mark.parametrize("kernel", ["rbf", "cosine", "distance"])
def test_distance_solves_the_kernels_of_its_codes_whatever_the_padding(kernel):
    frames, actions = codes(frames=20, actions=4)
    k_vw = expected_kernel(kernel, frames, actions)
    k_v = expected_kernel(kernel, frames, frames, 0.3 * lags(20) / 20)
    objective = Objective((k_vw, k_v, expected_kernel(kernel, actions, actions)), beta=0.5)
    keywords = objective.keywords | padded(objective.kernels)[1]
    if kernel == "distance":  # half the square loss is that of structures divided by its root
        halved = (k_vw, *(structure / 2**0.5 for structure in objective.kernels[1:]))
        objective = objective._replace(kernels=halved, fused=True)

    with_nan = (
        np.pad(x, ((0, n), (0, 0)), constant_values=np.nan) for x, n in ((frames, 4), (actions, 1))
    )
    solution = uf.distance(*with_nan, bandwidth=0.7, order_weight=0.3, kernel=kernel, **keywords)
    plan = solution.plan[:20, :4]
    assert solution.value == pytest.approx(objective.value(plan), abs=1e-5)
    assert objective.gap(plan, solution.action_potential[:4]) < 1e-4


def test_plain_distances_leave_a_remote_action_empty():
    actions, wanted = np.array([[0, 0], [1, 0], [0, 1.5], [6, 6]]), np.repeat([0, 1, 2], 8)
    frames = actions[wanted] + 0.05 * np.random.default_rng(0).normal(size=(24, 2))
    plan = uf.distance(frames, actions, kernel="distance", beta=0.5).plan
    assert (plan.argmax(1) == wanted).all() and plan[:, 3].sum() < 1e-3


def test_the_default_bandwidth_follows_the_scale_of_the_codes():
    frames, actions = codes()
    bandwidth = cdist(frames, actions, "sqeuclidean").mean() / 2
    expected = uf.solve(*rbf_kernels(frames, actions, bandwidth, order_weight=0)).plan
    for scale in (1e-3, 1, 1e3):
        assert l1(uf.distance(scale * frames, scale * actions).plan, expected) < 1e-3


def test_gaussian_codes_are_compared_by_their_wasserstein_distance():
    (m, n), (s, t) = codes(0), map(np.abs, codes(1))
    expected = np.exp(-(cdist(m, n, "sqeuclidean") + cdist(s, t, "sqeuclidean")) / 2)
    np.testing.assert_allclose(jax.jit(uf.rbf_kernel)((m, s), (n, t), 2), expected, atol=1e-6)


def test_distances_stay_precise_far_from_the_origin():
    frames, actions = (np.float32(x + 1000) for x in codes())
    expected = cdist(frames, actions, "sqeuclidean")
    np.testing.assert_allclose(jax.jit(squared_distances)(frames, actions), expected, atol=1e-5)


@pytest.mark.parametrize("frames", [1, 100, 131, 4500])
def test_the_temporal_kernel_is_exact(frames):
    x = np.random.default_rng(0).random((frames, 2), np.float32)
    rows = np.r_[0:frames:37, frames - 1]
    for width in (0.01, 3.0, 900.0, np.inf):
        expected = np.exp(-np.abs(rows[:, None] - np.arange(frames)) / width) @ x
        product = jax.jit(uf.TemporalKernel.apply)(uf.TemporalKernel(width), x)
        np.testing.assert_allclose(np.asarray(product)[rows], expected, rtol=1e-5)


def test_the_temporal_kernel_solves_as_its_matrix_does_despite_padding():
    k_vw, _, k_w = kernels(frames=17, actions=3)
    arrays, masks = padded((k_vw, np.exp(-lags(17) / 3).astype("f"), k_w))
    dense = uf.solve(*arrays, beta=0.8, **masks)
    free = uf.solve(arrays[0], uf.TemporalKernel(3.0), arrays[2], beta=0.8, **masks)
    assert l1(free.plan, dense.plan) < 1e-3


def test_a_users_own_asymmetric_operator():
    class LowRank(NamedTuple):
        left: np.ndarray
        right: np.ndarray

        def apply(self, x):
            return self.left @ (self.right.T @ x)

        def apply_transposed(self, x):
            return self.right @ (self.left.T @ x)

    k_vw, k_v, k_w = asymmetric_kernels()
    operator = LowRank(k_v[:, :2], k_v[:, 2:4])
    dense = uf.solve(k_vw, operator.left @ operator.right.T, k_w, beta=0.8, **priors())
    assert l1(uf.solve(k_vw, operator, k_w, beta=0.8, **priors()).plan, dense.plan) < 1e-3


def test_a_long_video_gets_the_full_kernel_in_blocks():
    count = DENSE_FRAMES + 7
    frames, x = codes(frames=count)[0], np.random.default_rng(0).random((count, ACTIONS), "f")
    rows = np.r_[0:count:401, count - 1]
    product = jax.jit(lambda c, x: frame_kernel(c, bandwidth=0.7, order_weight=0.3).apply(x))
    lag = 0.3 * np.abs(rows[:, None] - np.arange(count)) / count
    expected = expected_kernel("rbf", frames[rows], frames, lag) @ x
    np.testing.assert_allclose(np.asarray(product(frames, x))[rows], expected, rtol=1e-4)


def test_the_gradient_of_a_long_distance_needs_no_square_matrix():
    count = 30_000
    step = jax.jit(jax.grad(lambda frames: uf.distance(frames, codes()[1], order_weight=0.1).value))
    memory = step.lower(jax.ShapeDtypeStruct((count, 8), "float32")).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 4 * count**2 / 20
