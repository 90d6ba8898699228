"""Refuse bad arrays: their shapes always, and their values where they are not traced."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from usfgw_jax.errors import InputError
from usfgw_jax.transport.checks import WEIGHT, Rule
from usfgw_jax.transport.operators import is_operator


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def as_array(name: str, value: Any) -> Any:
    """A JAX array as it is, anything else as a NumPy array: checks then compile nothing."""
    if not isinstance(value, Array):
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


def check_kernels(k_vw: Any, k_v: Any, k_w: Any) -> tuple[Any, Any, Any]:
    k_vw = check_matrix("k_vw", k_vw, "frames by actions")
    (frames, actions), reason = k_vw.shape, f"as k_vw has shape {k_vw.shape}"
    if not is_operator(k_v):
        k_v = check_shape("k_v", k_v, (frames, frames), reason)
    elif any(leaf is k_v for leaf in jax.tree.leaves(k_v)):
        raise InputError("A matrix-free k_v must be a pytree, such as a NamedTuple.")
    return k_vw, k_v, check_shape("k_w", k_w, (actions, actions), reason)
