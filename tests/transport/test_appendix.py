import numpy as np
import pytest
from scipy.special import softmax

import usfgw_jax as uf
from tests.transport.cases import ACTIONS, FRAMES, asymmetric_kernels, kernels, l1, padded, priors

pytestmark = pytest.mark.usefixtures("float64")


def printed_iteration(k_vw, k_v, k_w, beta, tau, a, b, steps):
    """Eqs. 14-18 with rho = 1, from a uniform start."""
    s = np.full(k_vw.shape, 1 / k_vw.size)
    u, mu, z, z1, z2 = s.sum(1), s.sum(0), 0, 0, 0
    for _ in range(steps):
        t = u[:, None] * softmax((1 - beta) * k_vw + beta * k_v @ s @ k_w.T - z + np.log(s), 1)
        s = softmax(beta * k_v.T @ t @ k_w + z + np.log(t), 0) * mu
        u = softmax((np.log(t.sum(1)) + tau * np.log(a) - z1) / (1 + tau))
        mu = softmax((np.log(s.sum(0)) + tau * np.log(b) - z2) / (1 + tau))
        z, z1, z2 = z + t - s, z1 + u - t.sum(1), z2 + mu - s.sum(0)
    return t


def test_it_is_the_printed_iteration_also_with_padding():
    problem, weights = asymmetric_kernels(0, 20, 4, float), priors(0, 20, 4)
    arrays, masks = padded(problem)
    masks["frame_prior"][:20], masks["action_prior"][:4] = weights.values()
    solution = uf.solve(*arrays, beta=0.4, tau=0.1, max_iterations=25, method="appendix", **masks)
    expected = printed_iteration(
        *problem, 0.4, 0.1, *(w.astype(float) for w in weights.values()), 25
    )
    assert l1(solution.plan[:20, :4], expected) < 1e-10


def test_it_solves_the_balanced_problem_whatever_tau_is():
    def solve(**keywords):
        return uf.solve(*kernels(dtype=float), frame_prior=np.ones(FRAMES, "f"), **keywords)

    exact = solve(tau=np.inf, method="appendix")
    assert exact.converged
    assert exact.value == pytest.approx(solve(tau=np.inf).value.item(), rel=1e-3)

    relaxed = solve(tau=0.1, method="appendix")
    assert l1(relaxed.plan.sum(0), 1 / ACTIONS) < 1e-2
    assert not relaxed.converged
    assert solve(tau=0.1).value < relaxed.value - 0.05


def test_it_solves_the_square_loss_too():
    k_vw, k_v, k_w = kernels(dtype=float)
    printed, default = (
        uf.fused_gromov_wasserstein(1 - k_vw, k_v, k_w, 0.1, tol=1e-3, method=method)
        for method in ("appendix", "badmm")
    )
    assert printed.converged
    assert printed.value == pytest.approx(default.value.item(), rel=3e-3)
