import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import usfgw_jax as uf
from experiments.solver.reference import Objective
from experiments.solver.robustness import outcomes
from tests.transport.cases import (
    ACTIONS,
    EXACT,
    FRAMES,
    MARGINALS,
    asymmetric_kernels,
    kernels,
    l1,
    padded,
    priors,
)
from usfgw_jax.transport.program import solve_checked

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


@st.composite
def objectives(draw, make=(kernels, asymmetric_kernels)):
    seed = draw(st.integers(0, 1000))
    return Objective(
        draw(st.sampled_from(make))(seed),
        draw(st.integers(0, 10)) / 10,
        draw(st.sampled_from(MARGINALS)),
        draw(st.sampled_from([0, 0.01, 0.1])),
        **priors(seed),
    )


def solve(objective, **keywords):
    return uf.solve(*objective.kernels, **objective.keywords, **keywords)


@seeded
@given(objectives())
def test_a_solution_is_what_it_claims(objective):
    solution = solve(objective)
    assert solution.converged
    assert solution.plan.sum() == pytest.approx(1, abs=1e-5)
    assert np.isfinite(solution.log_plan).all()
    assert solution.value == pytest.approx(objective.value(solution.plan), abs=1e-5)
    assert objective.marginal_error(solution.plan) <= 1e-3
    assert objective.gap(solution.plan, solution.action_potential) <= 1e-4


@seeded
@given(objectives(), st.integers(-20, 20))
def test_scaling_the_objective_or_a_prior_keeps_the_solution(objective, exponent):
    scale, (k_vw, k_v, k_w) = 2.0**exponent, objective.kernels
    scaled = objective._replace(
        kernels=(scale * k_vw, scale * k_v, k_w),
        tau=tuple(scale * tau for tau in objective.tau),
        epsilon=scale * objective.epsilon,
        frame_prior=objective.frame_prior / scale,
    )
    assert solve(scaled).value / scale == pytest.approx(solve(objective).value.item(), abs=2e-4)


@seeded
@given(objectives(), st.permutations(range(FRAMES)), st.permutations(range(ACTIONS)))
def test_a_convex_problem_is_indifferent_to_order(objective, rows, columns):
    objective = objective._replace(beta=0, epsilon=0.1)
    k_vw, k_v, k_w = objective.kernels
    shuffled = objective._replace(
        kernels=(k_vw[rows][:, columns], k_v, k_w),
        frame_prior=objective.frame_prior[rows],
        action_prior=objective.action_prior[columns],
    )
    expected = np.asarray(solve(objective, tol=1e-6).plan)[rows][:, columns]
    assert l1(solve(shuffled, tol=1e-6).plan, expected) < 5e-3


def test_varied_problems_converge_and_float64_confirms_it():
    assert outcomes(count=180, seed=7) == {"confirmed": 180}


def test_tau_moves_the_action_marginal_and_the_default_keeps_every_frame():
    plans = [
        solve(Objective(kernels(), tau=(np.inf, tau), **priors())).plan for tau in (10, 1, 0.1)
    ]
    a, b = Objective(kernels(), **priors()).priors()
    drifts = [l1(plan.sum(0), b) for plan in plans]
    assert 2 * drifts[0] < drifts[1] < drifts[2] / 2
    assert l1(uf.solve(*kernels(), **priors()).plan.sum(1), a) < 1e-5


def test_tau_zero_frees_a_marginal_and_a_huge_tau_is_exact():
    k_vw = kernels()[0]
    free = uf.solve(*kernels(), beta=0, tau=(np.inf, 0), **priors())
    assert free.converged
    assert (np.argmax(free.plan, 1) == k_vw.argmax(1)).all()
    assert uf.solve(*kernels(), beta=0, tau=0, **priors()).value == pytest.approx(-k_vw.max(), 1e-3)
    huge, exact = (uf.solve(*kernels(), tau=tau, **priors()) for tau in (1e5, np.inf))
    assert huge.converged
    assert huge.value == pytest.approx(exact.value.item(), rel=1e-3)


@pytest.mark.parametrize("tau", MARGINALS)
@pytest.mark.parametrize("beta", [0.1, 1])
def test_padding_changes_nothing_wherever_it_is_and_whatever_it_holds(tau, beta):
    small = kernels(frames=17, actions=3)
    expected = uf.solve(*small, beta=beta, tau=tau)
    (k_vw, k_v, k_w), masks = padded(small, fill=np.nan)
    rows, columns = np.r_[20, :9, 17:20, 9:17, 21:24], np.array([3, 0, 4, 1, 2])
    solution = uf.solve(
        k_vw[rows][:, columns],
        k_v[rows][:, rows],
        k_w[columns][:, columns],
        beta=beta,
        tau=tau,
        frame_prior=masks["frame_prior"][rows],
        action_prior=masks["action_prior"][columns],
    )
    plan = np.asarray(solution.plan)[rows.argsort()][:, columns.argsort()]
    assert l1(plan[:17, :3], expected.plan) < 1e-3
    assert solution.value == pytest.approx(expected.value.item(), rel=1e-4)
    assert not plan[17:].any() and not plan[:, 3:].any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (2, 5), (9, 1)])
def test_one_frame_one_action_and_more_actions_than_frames(shape):
    objective = Objective(asymmetric_kernels(0, *shape))
    arrays, masks = padded(objective.kernels)
    solution = uf.solve(*arrays, tau=EXACT, **masks)
    plan = np.asarray(solution.plan)[: shape[0], : shape[1]]
    assert solution.converged
    assert objective.marginal_error(plan) < 1e-3


def test_a_problem_of_one_entry():
    solution = uf.solve([[2]], [[3]], [[5]], beta=0.5)
    assert solution.converged
    assert (solution.plan.item(), solution.value.item()) == pytest.approx((1, -8.5))


@pytest.mark.parametrize("bandwidth", [0.02, 0.005, 1e-6])
@pytest.mark.parametrize("tau", MARGINALS)
def test_kernels_that_underflow(bandwidth, tau):
    solution = uf.solve(*kernels(bandwidth=bandwidth), tau=tau, **priors())
    assert solution.converged
    assert np.isfinite(solution.log_plan).all()


def test_a_frame_whose_mass_underflows_still_has_its_best_action():
    k_vw, k_v, k_w = kernels()
    k_vw[0] = [-50, -50, -49, -50, -50]
    solution = uf.solve(k_vw, k_v, k_w, tau=0.1, **priors())
    assert not solution.plan[0].any()
    assert np.argmax(solution.log_plan[0]) == 2


@pytest.mark.parametrize("epsilon", [0, 0.01])
def test_it_leaves_the_saddle_point_at_the_product_of_the_priors(epsilon):
    blocks = np.kron(np.eye(4), np.ones((6, 6))).astype("f")
    arrays, masks = padded((np.zeros((24, 4), "f"), blocks, np.eye(4, dtype="f")))
    solution = uf.solve(*arrays, beta=1, tau=EXACT, epsilon=epsilon, **masks)
    assert solution.value == pytest.approx(-1 / 4 + epsilon * np.log(4), abs=1e-3)


def test_order_matters_only_where_it_is_said_to_mean_time():
    blocks = np.kron(np.eye(ACTIONS), np.ones((5, 5)))[:FRAMES, :FRAMES].astype("f")
    tie = np.zeros((FRAMES, ACTIONS), "f"), blocks, np.eye(ACTIONS, dtype="f")
    for k_v, ordered in ((blocks, True), (uf.TemporalKernel(3.0), None)):
        plan = uf.solve(tie[0], k_v, tie[2], beta=1, tau=EXACT, ordered=ordered).plan
        assert (np.diff(plan.argmax(1)) >= 0).all()

    rng = np.random.default_rng(0)
    for _ in range(5):
        points = rng.normal(size=(100, 3))
        sphere = cdist(*[points / np.linalg.norm(points, axis=1, keepdims=True)] * 2)
        order = rng.permutation(100)
        plan = uf.solve(0 * sphere, sphere, sphere[order][:, order], beta=1, tau=EXACT).plan
        assert np.mean(plan.argmax(0) == order) > 0.95  # all but points that nearly coincide


def test_stopping_early_is_reported():
    solution = uf.solve(*kernels(), beta=0.9, tau=EXACT, max_iterations=1, **priors())
    assert not solution.converged
    assert (solution.status, solution.iterations) == (uf.Status.MAX_ITERATIONS, 1)


def test_a_warm_start_is_quick_and_stays_at_its_solution():
    objective = Objective(kernels(), 0.9, **priors())
    cold = solve(objective)
    warm = solve(objective, init=cold)
    assert warm.converged and warm.iterations <= 2 < cold.iterations
    assert l1(warm.plan, cold.plan) < 0.01
    assert solve(objective, init=7 * cold.plan).value == pytest.approx(cold.value.item(), rel=1e-3)


def test_a_start_with_zeros_does_not_trap_the_plan():
    objective = Objective(kernels(), 0, **priors())
    warm = solve(objective, init=np.eye(FRAMES, ACTIONS, dtype="f"))
    assert warm.converged
    assert warm.value == pytest.approx(solve(objective).value.item(), rel=3e-4)


def test_weights_do_not_recompile():
    uf.solve(*kernels(), **priors())
    compiled = solve_checked._cache_size()
    uf.solve(*kernels(), beta=1, tau=2, epsilon=0.5, tol=1e-3, max_iterations=9, **priors())
    uf.solve(*kernels(), beta=np.float32(0.3), tau=np.array([1, np.inf]), **priors())
    assert solve_checked._cache_size() == compiled


@pytest.mark.parametrize("dtype", [np.float64, jnp.bfloat16])
def test_other_types_are_solved_in_float32(dtype):
    given = kernels(dtype=dtype)
    solution = uf.solve(*given, **priors())
    assert solution.plan.dtype == np.float32
    assert solution.value == pytest.approx(
        uf.solve(*(k.astype("f") for k in given), **priors()).value.item()
    )


@jax.jit
@jax.vmap
def solve_batch(problem, beta, action_prior):
    return uf.solve(*problem, beta=beta, action_prior=action_prior)


def batch_arguments():
    problems = jax.tree.map(lambda *k: np.stack(k), *map(kernels, range(6)))
    return problems, np.linspace(0, 1, 6), np.ones((6, ACTIONS))


def test_vmap_equals_a_loop():
    batch = solve_batch(*batch_arguments())
    for seed, beta in enumerate(np.linspace(0, 1, 6)):
        alone = uf.solve(*kernels(seed), beta=beta, frame_prior=np.ones(FRAMES, "f"))
        assert l1(batch.plan[seed], alone.plan) < 1e-3
        assert batch.iterations[seed] == alone.iterations


def test_under_jit_bad_values_fail_their_own_problem_only():
    (k_vw, k_v, _), beta, action_prior = arguments = batch_arguments()
    clean = jax.device_get(solve_batch(*arguments))
    k_vw[0, 3, 1], k_v[1, 2, 5], beta[2], action_prior[3, 0], action_prior[4] = (
        np.nan,
        np.inf,
        2,
        -1,
        0,
    )
    spoilt = solve_batch(*arguments)
    assert spoilt.status.tolist() == [uf.Status.FAILED] * 5 + [uf.Status.CONVERGED]
    assert np.isnan(spoilt.value[:5]).all() and np.isnan(spoilt.plan[:5]).all()
    np.testing.assert_array_equal(spoilt.plan[5], clean.plan[5])
