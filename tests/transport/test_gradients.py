from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import usfgw_jax as uf
from experiments.solver.robustness import gradient_outcomes
from tests.transport.cases import (
    ACTIONS,
    FRAMES,
    MARGINALS,
    asymmetric_kernels,
    codes,
    kernels,
    priors,
)
from usfgw_jax.transport.linear import solve_linear

TARGET = np.random.default_rng(0).standard_normal((FRAMES, ACTIONS), np.float32)


@cache
def batched_gradient(grad):
    def loss(arguments):
        solution = uf.solve(**arguments, tol=1e-13, grad=grad)
        if grad == "envelope":
            return solution.value, solution.status
        through_plan = (
            jnp.sum(TARGET * solution.plan)
            + 0.01 * (arguments["epsilon"] > 0) * solution.log_plan[1, 1]
        )
        return solution.value + through_plan, solution.status

    return jax.jit(jax.vmap(jax.value_and_grad(loss, has_aux=True)))


def padded_batch(epsilon):
    """One problem with asymmetric kernels for each kind of marginals."""

    def arguments(seed, tau):
        named = dict(zip(("k_vw", "k_v", "k_w"), asymmetric_kernels(seed), strict=True)) | priors(
            seed
        )
        named["frame_prior"][-4:] = named["action_prior"][-1] = 0
        return named | {"beta": 0.4, "tau": np.array(tau), "epsilon": epsilon}

    problems = [arguments(seed, tau) for seed, tau in enumerate(MARGINALS)]
    return jax.tree.map(lambda *leaves: np.array(leaves, float), *problems)


def central_difference(function, point, direction, step=1e-5):
    return (function(point + step * direction) - function(point - step * direction)) / (2 * step)


@pytest.mark.parametrize(
    ("grad", "epsilon"),
    [("envelope", 0), ("envelope", 0.05), ("implicit", 0.05), ("unroll", 0), ("unroll", 0.05)],
)
def test_gradients_match_finite_differences(float64, grad, epsilon):
    batch, function, rng = padded_batch(epsilon), batched_gradient(grad), np.random.default_rng(0)
    gradients = function(batch)[1]
    for name, point in batch.items():
        assert np.isfinite(gradients[name]).all(), name
        direction = rng.normal(size=point.shape) * (np.isfinite(point) & (point != 0))
        expected = central_difference(
            lambda x, name=name: function(batch | {name: x})[0][0], point, direction
        )
        slopes = (gradients[name] * direction).reshape(len(point), -1).sum(1)
        np.testing.assert_allclose(slopes, expected, rtol=1e-3, atol=2e-5, err_msg=name)
    assert not gradients["k_vw"][:, -4:].any()


def test_a_traced_implicit_solve_without_entropy_fails_loudly(float64):
    (_, status), gradients = batched_gradient("implicit")(padded_batch(0))
    assert (status == uf.Status.FAILED).all()
    assert np.isnan(gradients["k_vw"][:, 0, 0]).all()


def test_gradients_reach_gaussian_codes_and_the_bandwidth(float64):
    frames, actions = codes()

    def value(point):
        left, right = (frames * point[0], frames**2 * point[1]), (actions, actions**2 + point[2])
        return uf.distance(
            left, right, bandwidth=point[3], order_weight=point[4], beta=0.5, tol=1e-12
        ).value

    function, point = jax.jit(jax.value_and_grad(value)), np.array([1, 0.9, 0.1, 1.5, 0.3])
    expected = [central_difference(lambda x: function(x)[0], point, axis) for axis in np.eye(5)]
    np.testing.assert_allclose(function(point)[1], expected, rtol=1e-3)


def plan_loss(k_vw, **keywords):
    return jnp.sum(TARGET * uf.solve(k_vw, *kernels()[1:], **keywords).plan)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_the_envelope_refuses_the_gradient_of_the_plan(wrap):
    with pytest.raises(uf.InputError, match=r'grad="implicit".*grad="unroll"'):
        jax.eval_shape(jax.grad(wrap(plan_loss)), kernels()[0])


def test_second_derivatives_are_refused_rather_than_wrong():
    with pytest.raises(uf.InputError, match="unroll"):
        jax.eval_shape(jax.hessian(lambda beta: uf.solve(*kernels(), beta=beta).value), 0.5)


def test_forward_mode_agrees_with_reverse_mode_and_never_gives_silent_zeros():
    k_vw, k_v, k_w = kernels()

    @partial(jax.jit, static_argnums=0)
    def tangents(grad):
        solve = partial(uf.solve, k_v=k_v, k_w=k_w, beta=0.5, epsilon=0.05, grad=grad)
        return jax.jvp(lambda k_vw: solve(k_vw)[:3], (k_vw,), (TARGET,))

    (plan, _, _), (plan_change, _, value_change) = tangents("envelope")
    np.testing.assert_allclose(value_change, -0.5 * np.sum(plan * TARGET), rtol=1e-4)
    assert np.isnan(plan_change).all()
    loss = partial(plan_loss, beta=0.5, epsilon=0.05, grad="implicit")
    expected = np.sum(jax.jit(jax.grad(loss))(k_vw) * TARGET)
    np.testing.assert_allclose(np.sum(tangents("implicit")[1][0] * TARGET), expected, rtol=1e-3)


def test_a_hessian_at_a_fixed_plan_needs_no_derivative_of_the_solver():
    def loss(beta):
        return beta**2 * jax.lax.stop_gradient(uf.solve(*kernels(), beta=beta).plan).sum()

    assert jax.jit(jax.hessian(loss))(0.5) == pytest.approx(2, rel=1e-5)


def test_a_solution_carried_through_scan_warm_starts_the_next():
    k_vw, k_v, k_w = kernels()
    first = uf.solve(*kernels(), **priors())

    def loss(stack):
        def step(last, k_vw):
            solution = uf.solve(k_vw, k_v, k_w, init=last)
            return solution, solution

        solutions = jax.lax.scan(step, first, stack)[1]
        return solutions.value.sum(), solutions.plan

    gradient, plans = jax.jit(jax.grad(loss, has_aux=True))(np.stack([k_vw, k_vw**2]))
    np.testing.assert_allclose(gradient, -0.9 * plans, atol=1e-7)


def test_the_linear_solver_does_not_stall_where_the_residual_is_no_descent_direction():
    rotation = np.array([[0, 1], [-1, 0]], "f")
    solution = solve_linear(lambda x: rotation @ x, jnp.array([1.0, 2.0]), jnp.float32(1e-5))
    np.testing.assert_allclose(solution, [-2, 1], rtol=1e-5)


def test_converged_problems_have_finite_implicit_gradients():
    assert gradient_outcomes(count=60, seed=7) == {"confirmed": 60}


def test_implicit_gradients_keep_no_memory_of_the_iterations():
    def saved(**keywords):
        def pull_back(k_vw):
            return jax.vjp(lambda k: plan_loss(k, epsilon=0.05, **keywords), k_vw)[1]

        return sum(leaf.size for leaf in jax.tree.leaves(jax.eval_shape(pull_back, kernels()[0])))

    assert saved(grad="implicit", max_iterations=5) == saved(grad="implicit", max_iterations=500)
    assert saved(grad="unroll", max_iterations=5) < saved(grad="unroll", max_iterations=500) / 10


@pytest.mark.parametrize("grad", ["envelope", "implicit", "unroll"])
def test_float32_gradients_with_padding_match_float64(grad):
    batch = padded_batch(0.05)
    batch["k_vw"][1, :, 0] = -100  # A relaxed action whose mass underflows.
    with jax.enable_x64():
        expected = jax.device_get(batched_gradient(grad)(batch)[1])
    for name, gradient in batched_gradient(grad)(batch)[1].items():
        np.testing.assert_allclose(gradient, expected[name], rtol=0.01, atol=2e-3, err_msg=name)
