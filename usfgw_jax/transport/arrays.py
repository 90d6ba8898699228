"""Refuse bad arrays: their shapes always, and their values where they are not traced."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from usfgw_jax.errors import InputError
from usfgw_jax.transport.checks import WEIGHT, Rule, check_number
from usfgw_jax.transport.operators import DenseKernel, LowRankKernel, TemporalKernel, is_operator
from usfgw_jax.transport.solution import Solution


class Arrays(NamedTuple):
    """One problem's own arguments, checked."""

    k_vw: Any
    k_v: Any
    k_w: Any
    frame_prior: Any
    action_prior: Any
    start: tuple[Any, Any] | None
    """The logarithm of a plan, and the actions' potential."""
    ordered: Any
    """Whether order means time. None says that it is known to, before any trace."""


def is_traced(tree: Any) -> bool:
    kinds = set(map(type, jax.tree.leaves(tree)))
    return any(issubclass(kind, jax.core.Tracer) for kind in kinds)


def as_array(name: str, value: Any) -> Any:
    """A JAX array as it is, anything else as a NumPy array: checks then compile nothing."""
    if type(value) is not np.ndarray and not isinstance(value, Array):
        try:
            value = jnp.asarray(value) if is_traced(value) else np.asarray(value)
        except ValueError as error:
            raise InputError(f"{name} is not an array: {error}") from None
    if value.dtype.kind not in "biuf" and not jnp.issubdtype(value.dtype, jnp.floating):
        raise InputError(f"{name} must hold real numbers, not {value.dtype}.")
    return value


def check_values(name: str, value: Any, rule: Rule) -> None:
    if is_traced(value):
        return
    requirement, holds = rule
    values = np.asarray(value, np.float64)
    if not (good := holds(values)).all():
        index = np.unravel_index(np.argmin(good), values.shape)
        place = f" at {list(map(int, index))}" if index else ""
        raise InputError(f"{name} must be {requirement}, but is {values[index]:g}{place}.")


def check_shape(name: str, value: Any, shape: tuple[int, ...], reason: str) -> Any:
    value = as_array(name, value)
    if value.shape != shape:
        raise InputError(f"{name} must have shape {shape}, {reason}, but has shape {value.shape}.")
    return value


def check_matrix(name: str, value: Any, axes: str) -> Any:
    value = as_array(name, value)
    if value.ndim != 2 or not value.size:
        raise InputError(
            f"{name} must be a non-empty matrix of {axes}, but has shape {value.shape}. "
            "For several problems use jax.vmap or solve_many."
        )
    return value


def check_prior(name: str, prior: Any, size: int) -> Any:
    if prior is None:
        return np.ones(size, np.float32)
    prior = check_shape(name, prior, (size,), "a weight for each")
    check_prior_values(name, prior)
    return prior


def check_prior_values(name: str, prior: Any) -> None:
    check_values(name, prior, WEIGHT)
    if not is_traced(prior) and not np.atleast_1d(prior).any(-1).all():
        raise InputError(f"{name} needs a positive entry for each problem: a zero marks padding.")


def check_kernel(name: str, kernel: Any, size: int, reason: str, padded: bool) -> Any:
    if not is_operator(kernel):
        matrix = check_shape(name, kernel, (size, size), reason)
        # Without padding to clear, a large matrix is spared a copy.
        return matrix if padded else DenseKernel(matrix)
    if isinstance(kernel, DenseKernel):
        return DenseKernel(check_shape(name, kernel.matrix, (size, size), reason), kernel.symmetric)
    if isinstance(kernel, LowRankKernel):
        shape = size, *np.shape(kernel.left)[-1:]
        for factor in (kernel.left, kernel.right):
            check_shape(f"Each factor of {name}", factor, shape, reason)
    elif any(leaf is kernel for leaf in jax.tree.leaves(kernel)):
        raise InputError(f"A matrix-free {name} must be a pytree, such as a NamedTuple.")
    return kernel


def check_start(init: Any, shape: tuple[int, ...]) -> tuple[Any, Any] | None:
    if init is None:
        return None
    if isinstance(init, Solution):
        return check_shape("init", init.log_plan, shape, "as the plan has"), init.action_potential
    plan = check_shape("init", init, shape, "as the plan has")
    check_values("init", plan, WEIGHT)
    with np.errstate(divide="ignore"):
        return (jnp if is_traced(plan) else np).log(plan), np.zeros(shape[1], np.float32)


def check_order(ordered: Any, kernel: Any) -> Any:
    if ordered is None:
        return None if isinstance(kernel, TemporalKernel) else np.False_
    check_number("ordered", ordered, ("true or false", lambda x: x in (0, 1)))
    return ordered if is_traced(ordered) else None if ordered else np.False_


def check_arrays(
    k_vw: Any, k_v: Any, k_w: Any, frame_prior: Any, action_prior: Any, init: Any, ordered: Any
) -> Arrays:
    """The arguments of `solve`."""
    k_vw = check_matrix("k_vw", k_vw, "frames by actions")
    (frames, actions), reason = k_vw.shape, f"as k_vw has shape {k_vw.shape}"
    return Arrays(
        k_vw,
        check_kernel("k_v", k_v, frames, reason, padded=frame_prior is not None),
        check_kernel("k_w", k_w, actions, reason, padded=action_prior is not None),
        check_prior("frame_prior", frame_prior, frames),
        check_prior("action_prior", action_prior, actions),
        check_start(init, k_vw.shape),
        check_order(ordered, k_v),
    )
