"""`distance`: the US-FGW distance between frame codes and action codes."""

from functools import partial
from typing import Any, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from usfgw_jax.errors import InputError
from usfgw_jax.transport import checks
from usfgw_jax.transport.arrays import (
    check_arrays,
    check_matrix,
    check_prior,
    check_values,
    is_traced,
)
from usfgw_jax.transport.kernels import (
    Codes,
    KernelName,
    as_points,
    compare,
    frame_kernel,
    squared_distances,
)
from usfgw_jax.transport.operators import DenseKernel, Kernel, is_operator
from usfgw_jax.transport.program import run
from usfgw_jax.transport.solution import Solution
from usfgw_jax.transport.solve import solver_settings


def distance(
    frame_codes: Codes,
    action_codes: Codes,
    *,
    bandwidth: ArrayLike | None = None,
    order_weight: ArrayLike = 0.0,
    kernel: KernelName = "rbf",
    frame_prior: ArrayLike | None = None,
    action_prior: ArrayLike | None = None,
    init: Solution | ArrayLike | None = None,
    ordered: ArrayLike | None = None,
    **keywords: Any,
) -> Solution:
    """Build the three kernels from latent codes and `solve`. Memory is linear in the frames.

    Args:
        frame_codes: [I, D], or a tuple (mean, deviation) of diagonal Gaussians.
        action_codes: [J, D], of the same kind.
        bandwidth: `b` in `exp(-squared distance / b)`. If omitted, it is half the mean squared
            distance from a frame to an action, so that scaling the codes changes nothing. The
            cosine kernel, where it only divides `order_weight`, then takes 0.1.
        order_weight: `lambda`, which adds `lambda |i - j| / I` to the distance of two frames.
        kernel: `"rbf"` (Eq. 12 of the US-FGW paper), `"cosine"`, or `"distance"` for plain squared
            distances `D` (Eq. 3). That minimises `(1 - beta) <Dvw, T>` plus `beta / 2` times the
            square loss between `Dv` and `Dw`.
        frame_prior, action_prior, init, **keywords: As for `solve`.
        ordered: As for `solve`. If omitted, it is true where `order_weight` is positive.

    Returns:
        The `Solution`, with an [I, J] plan.

    Example:
        >>> actions = np.array([[0.0, 0.0], [3.0, 1.0]])
        >>> uf.distance(actions[[1, 1, 0, 0]] + 0.1, actions).plan.argmax(1).tolist()
        [1, 1, 0, 0]
    """
    checks.check_choice("kernel", kernel, get_args(KernelName))
    if isinstance(frame_codes, tuple) != isinstance(action_codes, tuple):
        raise InputError("Both kinds of code must be plain, or both a tuple (mean, deviation).")
    frames, frame_prior = _check_codes("frame", frame_codes, frame_prior)
    actions, action_prior = _check_codes("action", action_codes, action_prior)
    if frames[0].shape[1] != actions[0].shape[1]:
        widths = f"{frames[0].shape[1]} and {actions[0].shape[1]}"
        raise InputError(f"frame_codes and action_codes must be equally wide, not {widths}.")
    if bandwidth is not None:
        checks.check_number("bandwidth", bandwidth, checks.POSITIVE)
    checks.check_number("order_weight", order_weight, checks.WEIGHT)
    k_vw, k_v, k_w = _kernels(
        kernel, frames, actions, frame_prior, action_prior, bandwidth, order_weight
    )
    ordered = order_weight > 0 if ordered is None else ordered  # type: ignore[operator]
    arrays = check_arrays(k_vw, k_v, k_w, frame_prior, action_prior, init, ordered)
    mode, numbers = solver_settings(keywords)
    if kernel == "distance":
        mode = mode._replace(square_loss=0.5)
    return run(mode, numbers, arrays, ("k_vw", "k_v", "k_w"))


def _check_codes(side: str, codes: Codes, prior: Any) -> tuple[tuple, Any]:
    name = f"{side}_codes"
    given = codes if isinstance(codes, tuple) else (codes,)
    parts = tuple(check_matrix(name, part, f"{side}s by channels") for part in given)
    if isinstance(codes, tuple) and (len(parts) != 2 or parts[0].shape != parts[1].shape):
        raise InputError(f"A tuple of {name} must be (mean, deviation), both of one shape.")
    prior = check_prior(f"{side}_prior", prior, len(parts[0]))
    if not is_traced((parts, prior)):
        for part in parts:
            real = np.asarray(prior)[:, None] > 0
            check_values(name, np.where(real, part, 0), checks.FINITE)
    return parts, prior


@partial(jax.jit, static_argnums=0)
def _kernels(
    kernel: KernelName,
    frame_codes: tuple,
    action_codes: tuple,
    frame_prior: Array,
    action_prior: Array,
    bandwidth: Array | None,
    order_weight: Array,
) -> tuple[Array, Kernel, Kernel]:
    frames = _clear_padding(as_points(frame_codes), frame_prior > 0)
    actions = _clear_padding(as_points(action_codes), action_prior > 0)
    if bandwidth is None:
        bandwidth = _bandwidth(kernel, frames, actions, frame_prior, action_prior)
    valid = checks.POSITIVE[1](bandwidth) & checks.WEIGHT[1](order_weight)
    bandwidth, order_weight = bandwidth.astype(frames.dtype), order_weight.astype(frames.dtype)
    k_vw = compare(kernel, frames, actions, bandwidth) * jnp.where(valid, 1, jnp.nan)
    k_v = frame_kernel(
        frames, bandwidth=bandwidth, order_weight=order_weight, kernel=kernel, mask=frame_prior > 0
    )
    return (
        k_vw,
        k_v if is_operator(k_v) else DenseKernel(k_v, symmetric=True),
        DenseKernel(compare(kernel, actions, actions, bandwidth), symmetric=True),
    )


def _bandwidth(kernel: KernelName, frames: Array, actions: Array, a: Array, b: Array) -> Array:
    if kernel != "rbf":
        return jnp.array(0.1)
    weights = (a / a.sum())[:, None] * (b / b.sum())
    mean = jnp.sum(weights * squared_distances(frames, actions))
    return jnp.where(mean > 0, mean / 2, 1)


def _clear_padding(points: Array, real: Array) -> Array:
    return jnp.where(real[:, None], points, jax.lax.stop_gradient(points[jnp.argmax(real)]))
