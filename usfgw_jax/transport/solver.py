"""`solve`: one problem, as a pure function of arrays."""

import math

import jax.numpy as jnp

from usfgw_jax.transport.gradients import run
from usfgw_jax.transport.operators import FrameKernel
from usfgw_jax.transport.problem import Inputs


def solve(
    k_vw,
    k_v,
    k_w,
    *,
    beta=0.1,
    tau=(math.inf, 0.1),
    epsilon=0.0,
    frame_prior=None,
    action_prior=None,
    tol=1e-4,
    max_iterations=None,
    init=None,
    method="badmm",
    grad="envelope",
):
    if init is not None or method != "badmm" or grad != "envelope":
        raise NotImplementedError
    k_vw = jnp.asarray(k_vw)
    dtype = jnp.promote_types(k_vw.dtype, jnp.float32)
    taus = tau if isinstance(tau, tuple | list) else (tau, tau)
    priors = [
        jnp.ones(n, dtype) if p is None else jnp.asarray(p, dtype)
        for p, n in zip((frame_prior, action_prior), k_vw.shape)
    ]
    inputs = Inputs(
        k_vw.astype(dtype),
        k_v if isinstance(k_v, FrameKernel) else jnp.asarray(k_v, dtype),
        jnp.asarray(k_w, dtype),
        *priors,
        jnp.array([beta, *taus, epsilon], dtype),
    )
    return run(inputs, tol, max_iterations or 500)
