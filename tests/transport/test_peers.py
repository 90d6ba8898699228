"""Agreement with ott-jax and POT."""

import jax
import numpy as np
import ot
import pytest

import usfgw_jax as uf
from experiments.solver.peers import ott_sinkhorn, ott_solution, pot_plan
from experiments.solver.reference import Objective
from experiments.solver.timing import excess
from tests.transport.cases import EXACT, asymmetric_kernels, kernels, l1, priors

pytestmark = pytest.mark.usefixtures("float64")


def solve(objective, **keywords):
    solution = uf.solve(*objective.kernels, **objective.keywords, **keywords)
    assert solution.converged
    return solution


@jax.jit
def ott_plan(problem, beta):
    return ott_solution(problem, beta, 0.03, threshold=1e-13).matrix


@jax.jit
def ott_linear_plan(cost, a, b):
    shares = {"tau_a": 0.5 / 0.55, "tau_b": 0.3 / 0.35}
    return ott_sinkhorn(cost, a, b, 0.05, threshold=1e-12, **shares).matrix


@pytest.mark.parametrize("beta", [0.1, 0.5, 0.8])
def test_exact_marginals_give_the_plan_of_ott(beta):
    objective = Objective(kernels(dtype=float), beta, EXACT, 0.03, **priors())
    plan = solve(objective, tol=1e-13).plan
    assert l1(plan, ott_plan((*objective.kernels, *objective.priors()), beta)) < 1e-5

    k_vw, k_v, k_w = objective.kernels
    without_structure = solve(objective._replace(kernels=(k_vw, 0 * k_v, k_w)))
    assert l1(plan, without_structure.plan) > 0.01


@pytest.mark.parametrize("make", [kernels, asymmetric_kernels])
def test_relaxed_marginals_give_a_fixed_point_of_unbalanced_sinkhorn(make):
    objective = Objective(make(dtype=float), 0.6, (0.5, 0.3), 0.05, **priors())
    plan = solve(objective, tol=1e-13).plan
    # ott measures its entropy against a uniform plan, so the priors' part moves into the cost.
    a, b = objective.priors()
    expected = ott_linear_plan(-objective.gain(plan) - 0.05 * np.log(np.outer(a, b)), a, b)
    assert l1(plan, expected / expected.sum()) < 1e-5


@pytest.mark.parametrize("beta", [0.1, 0.5, 0.9])
def test_objective_is_as_good_as_that_of_pot(beta):
    objectives = [Objective(kernels(seed, dtype=float), beta, **priors(seed)) for seed in range(60)]
    theirs = [
        pot_plan(o.kernels, beta, **dict(zip("pq", o.priors(), strict=True))) for o in objectives
    ]
    above = excess(objectives, [solve(objective).plan for objective in objectives], theirs)
    assert np.mean(above < 1e-3) >= (0.95 if beta < 0.9 else 0.8)
    assert above.mean() < 1e-4


@pytest.mark.parametrize("beta", [0, 0.5, 1])
def test_network_simplex_cannot_improve_the_linearised_problem(beta):
    objective = Objective(asymmetric_kernels(dtype=float), beta, **priors())
    solution = solve(objective, tol=1e-7)
    gain = objective.gain(solution.plan)
    best = -ot.emd2(*objective.priors(), -gain)
    assert np.sum(gain * solution.plan) == pytest.approx(best, rel=1e-6)
