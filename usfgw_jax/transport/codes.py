"""`distance`: the US-FGW distance between frame codes and action codes."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from usfgw_jax.transport.kernels import Codes, KernelName, as_points, compare, frame_kernel
from usfgw_jax.transport.solution import Solution
from usfgw_jax.transport.solver import solve


def distance(
    frame_codes: Codes,
    action_codes: Codes,
    *,
    bandwidth: ArrayLike = 0.1,
    order_weight: ArrayLike = 0.0,
    kernel: KernelName = "rbf",
    frame_prior: ArrayLike | None = None,
    action_prior: ArrayLike | None = None,
    **keywords: Any,
) -> Solution:
    frames, frame_mask = _clear_padding(as_points(frame_codes), frame_prior)
    actions, _ = _clear_padding(as_points(action_codes), action_prior)
    k_vw = compare(kernel, frames, actions, bandwidth)
    k_v = frame_kernel(
        frames, bandwidth=bandwidth, order_weight=order_weight, kernel=kernel, mask=frame_mask
    )
    return solve(
        -k_vw if kernel == "distance" else k_vw,
        k_v,
        compare(kernel, actions, actions, bandwidth),
        frame_prior=frame_prior,
        action_prior=action_prior,
        **keywords,
    )


def _clear_padding(points: Array, prior: ArrayLike | None) -> tuple[Array, Array | None]:
    if prior is None:
        return points, None
    real = jnp.asarray(prior) > 0
    return jnp.where(real[:, None], points, points[jnp.argmax(real)]), real
