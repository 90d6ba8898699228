"""`fused_gromov_wasserstein` against its definition, POT and ott-jax."""

from functools import partial

import jax
import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist

import usfgw_jax as uf
from experiments.solver.peers import ott_fused
from experiments.solver.robustness import fused_outcomes
from tests.transport.cases import l1

N, M = 14, 9


def clouds(seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(N, 2)) / 2, rng.normal(size=(M, 3)) / 2


def problem(seed=0):
    x, y = clouds(seed)
    return tuple(cdist(*pair, "sqeuclidean") for pair in ((x, y[:, :2]), (x, x), (y, y)))


def definition(matrices, plan, alpha):
    cost, x, y = matrices
    losses = (x[:, None, :, None] - y[None, :, None, :]) ** 2
    return (1 - alpha) * np.sum(cost * plan) + alpha * np.einsum("ijkl,ij,kl", losses, plan, plan)


@pytest.mark.parametrize("seed", range(3))
def test_value_and_gradients_are_those_of_pot(float64, seed):
    matrices = problem(seed)
    value, log = ot.gromov.fused_gromov_wasserstein2(*matrices, alpha=0.4, log=True)
    solve = partial(uf.fused_gromov_wasserstein, alpha=0.4, tol=1e-8)
    assert solve(*matrices).value <= value * 1.02

    def from_its_plan(*matrices):
        return solve(*matrices, init=log["T"]).value

    ours, (by_cost, by_x) = jax.value_and_grad(from_its_plan, (0, 1))(*matrices)
    assert ours == pytest.approx(value, rel=1e-6)
    np.testing.assert_allclose(by_cost, 0.6 * log["T"], atol=1e-6)
    by_definition = 2 * matrices[1] / N**2 - 2 * log["T"] @ matrices[2] @ log["T"].T
    np.testing.assert_allclose(by_x, 0.4 * by_definition, atol=1e-6)


def test_the_semi_relaxed_problem_is_that_of_pot(float64):
    for seed in range(3):
        matrices = problem(seed)
        solution = uf.fused_gromov_wasserstein(*matrices, 0.4, tau=(np.inf, 0), tol=1e-8)
        start = np.asarray(solution.plan)
        polished = ot.gromov.semirelaxed_fused_gromov_wasserstein2(*matrices, alpha=0.4, G0=start)
        assert solution.value == pytest.approx(polished, rel=1e-6)
        assert l1(start.sum(0), 1 / M) > 0.1


def test_the_entropic_plan_and_gradients_are_those_of_ott(float64):
    alpha = 0.3

    def ours(matrices):
        solution = uf.fused_gromov_wasserstein(*matrices, alpha, epsilon=0.2, tol=1e-13)
        return solution.value, solution.plan

    def ott(matrices):
        solution = ott_fused(matrices, alpha, 0.2, threshold=1e-13)
        return solution.reg_gw_cost, solution.matrix

    gradients, plan = jax.grad(ours, has_aux=True)(problem())
    its, its_plan = jax.jit(jax.grad(ott, has_aux=True))(problem())
    assert l1(plan, its_plan) < 1e-5
    for gradient, expected, weight in zip(gradients, its, (2 * alpha, alpha, alpha), strict=True):
        np.testing.assert_allclose(gradient, weight * expected, atol=1e-6)


@pytest.mark.parametrize("grad", ["envelope", "implicit", "unroll"])
def test_unbalanced_gradients_with_forbidden_pairs_match_finite_differences(float64, grad):
    rng = np.random.default_rng(0)
    point = rng.random((N, M)), rng.random((N, N)), rng.random((M, M)), 0.6, rng.random(N) + 0.5
    direction = jax.tree.map(lambda x: rng.normal(size=np.shape(x)), point)
    forbidden, target = np.where(rng.random((N, M)) < 0.2, np.inf, 0), rng.normal(size=(N, M))

    @jax.jit
    @jax.value_and_grad
    def loss(step):
        cost, x, y, alpha, prior = jax.tree.map(lambda p, d: p + step * d, point, direction)
        solution = uf.fused_gromov_wasserstein(
            cost + forbidden, x, y, alpha, (0.5, 0.2), 0.05, prior, tol=1e-13, grad=grad
        )
        return solution.value + (0 if grad == "envelope" else (target * solution.plan).sum())

    np.testing.assert_allclose(loss(0.0)[1], (loss(1e-5)[0] - loss(-1e-5)[0]) / 2e-5, rtol=1e-3)


def test_forbidden_pairs_get_no_mass():
    cost, x, y = problem()
    free = uf.fused_gromov_wasserstein(cost, x, y)
    forbidden = np.asarray(free.plan) > 0.01
    solution = uf.fused_gromov_wasserstein(np.where(forbidden, np.inf, cost), x, y)
    assert solution.converged and not solution.plan[forbidden].any()
    np.testing.assert_allclose(solution.value, definition((cost, x, y), solution.plan, 0.5), 1e-4)
    cost[3] = np.inf
    with pytest.raises(uf.InputError, match="every partner of row 3"):
        uf.fused_gromov_wasserstein(cost, x, y)


def test_symmetries_of_a_space_do_not_hide_that_it_equals_itself():
    index = np.arange(N)
    path = np.abs(index[:, None] - index).astype(float)
    for structure in (problem()[1], path, np.minimum(path, N - path)):
        order = np.random.default_rng(0).permutation(N)
        solution = uf.fused_gromov_wasserstein(None, structure, structure[order][:, order])
        assert abs(solution.value) < 1e-4 * np.mean(structure**2)


def test_low_rank_structures_give_the_result_of_their_matrices():
    rng = np.random.default_rng(0)
    points, (left, right) = clouds()[0] + 100, rng.random((2, M, 3))
    structures = uf.LowRankKernel.squared_distances(points), uf.LowRankKernel(left, right)
    matrices = problem()[0], problem()[1], left @ right.T
    solution = uf.fused_gromov_wasserstein(matrices[0], *structures, tau=(np.inf, 0.3))
    dense = uf.fused_gromov_wasserstein(*matrices, tau=(np.inf, 0.3))
    assert l1(solution.plan, dense.plan) < 1e-3
    assert solution.value == pytest.approx(dense.value.item(), rel=1e-4)


def test_varied_problems_converge_and_float64_confirms_it():
    assert fused_outcomes(count=60, seed=7, largest=48) == {"confirmed": 60}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alpha": 2}, "alpha must be between 0 and 1"),
        ({"structure_y": np.eye(3)}, "structure_y must have shape"),
        ({"cost": None, "structure_x": np.ones((N, 2))}, "structure_x must have shape"),
        ({"cost": None, "structure_x": uf.TemporalKernel(1.0)}, "x_prior must give the size"),
        ({"cost": np.full((N, M), -np.inf)}, "cost must be finite"),
    ],
)
def test_mistakes_are_named(changes, message):
    arguments = dict(zip(("cost", "structure_x", "structure_y"), problem(), strict=True))
    with pytest.raises(uf.InputError, match=message):
        uf.fused_gromov_wasserstein(**arguments | changes)
