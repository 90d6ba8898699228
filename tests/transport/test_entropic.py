import jax
import numpy as np
import pytest

import usfgw_jax as uf
from experiments.solver.peers import ott_sinkhorn
from tests.transport.cases import kernels, l1, priors
from usfgw_jax.transport.entropic import entropic_transport


def test_a_masked_grid_matches_ott():
    rng = np.random.default_rng(0)
    cost = rng.uniform(0, 2, (9, 17, 12, 7)).astype("f")
    rows = rng.uniform(0.5, 1, (9, 1, 12)) * (np.arange(12) < rng.integers(1, 13, (9, 1, 1)))
    columns = rng.uniform(0.5, 1, (17, 7)) * (np.arange(7) < rng.integers(1, 8, (17, 1)))
    real = rows[..., None] * columns[:, None] > 0
    transport = entropic_transport(
        np.where(real, cost, np.nan), rows, columns, epsilon=0.2, tol=1e-5
    )

    def ott_plan(cost, a, b):
        return ott_sinkhorn(cost, a / a.sum(), b / b.sum(), 0.2, threshold=1e-5).matrix

    expected = jax.jit(jax.vmap(jax.vmap(ott_plan, (0, None, 0)), (0, 0, None)))(
        cost, rows[:, 0], columns
    )
    assert transport.converged.all()
    np.testing.assert_allclose(transport.plan, expected, atol=2e-5)
    np.testing.assert_allclose(transport.cost, np.sum(expected * cost, (2, 3)), atol=1e-4)


@pytest.mark.parametrize("epsilon", [0.1, 0.002])
def test_it_is_solve_without_structure_even_where_the_kernel_underflows(epsilon):
    cost = 1 - kernels()[0] + np.arange(24, dtype="f")[:, None]
    transport = entropic_transport(
        cost, *priors().values(), epsilon=epsilon, tol=1e-4, max_iterations=20_000
    )
    solution = uf.solve(*kernels(), beta=0, tau=np.inf, epsilon=epsilon, tol=1e-6, **priors())
    assert transport.converged
    assert l1(transport.plan, solution.plan) < 5e-3


def test_stopping_early_and_nan_are_reported():
    cost = kernels()[0]
    assert not entropic_transport(cost, *priors().values(), max_iterations=1).converged
    cost[0, 0] = np.nan
    assert not entropic_transport(cost, *priors().values()).converged


def test_the_gradient_of_the_cost_is_the_plan():
    def total(cost):
        transport = entropic_transport(cost)
        return transport.cost.sum(), transport.plan

    gradient, plan = jax.jit(jax.grad(total, has_aux=True))(
        np.random.default_rng(0).random((3, 2, 2))
    )
    np.testing.assert_allclose(gradient, plan)
