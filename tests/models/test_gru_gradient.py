import jax
import numpy as np
from jax.test_util import check_grads

from usfgw_jax.models.recurrence import GRU


def test_the_gru_derivative_matches_finite_differences():
    inputs, mask = np.random.default_rng(0).normal(size=(6, 2)), np.arange(6) != 3
    with jax.enable_x64():
        params = jax.tree.map(np.float64, GRU(3).init(jax.random.key(0), inputs, mask))
        check_grads(jax.jit(lambda *x: GRU(3).apply(*x, mask)), (params, inputs), order=1)
