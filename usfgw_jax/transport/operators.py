"""Frame kernels as products with thin matrices, so that long videos need no I x I matrix."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from usfgw_jax.transport.numerics import matmul

if TYPE_CHECKING:
    from typing_extensions import TypeIs

_BLOCK = 32
_DENSE_FRAMES = 4 * _BLOCK


class FrameKernel(Protocol):
    """What `solve` needs of a matrix-free `k_v`. It must be a pytree, such as a `NamedTuple`.

    A kernel that also has the class attribute `symmetric = True` saves one product of the two.
    """

    def apply(self, x: Array) -> Array:
        """`k_v @ x`, for `x` of shape [I, J]."""

    def apply_transposed(self, x: Array) -> Array:
        """`k_v.T @ x`."""


def is_operator(k_v: Any) -> "TypeIs[FrameKernel]":
    return hasattr(k_v, "apply_transposed")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DenseKernel:
    """A matrix that is finite on padding too. Declaring it symmetric halves the products."""

    matrix: Array
    symmetric: bool = field(default=False, metadata={"static": True})

    # The transposes cancel against the solver's, which keeps its plans as actions by frames.
    def apply(self, x: Array) -> Array:
        return matmul(x.T, self.matrix.T).T

    def apply_transposed(self, x: Array) -> Array:
        return matmul(x.T, self.matrix).T


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TemporalKernel:
    """`exp(-|i - j| / width)`, applied exactly in time and memory linear in the frames.

    `width` is in frames and may be traced. The kernel has no size, so padding does not change it.
    """

    width: ArrayLike
    symmetric = True

    def apply(self, x: Array) -> Array:
        width = jnp.asarray(self.width, x.dtype)
        rate = jnp.where(width > 0, 1 / width, jnp.nan)
        return _smooth(x.T, rate).T

    apply_transposed = apply


# Below, time is the last axis, and blocks of it are coupled through one number each way.


def _smooth(x: Array, rate: Array) -> Array:
    if x.shape[-1] <= _DENSE_FRAMES:
        return matmul(x, _decay_matrix(x.shape[-1], rate))
    blocks, decay = _split(x), _decay_matrix(_BLOCK, rate)
    inside = matmul(blocks, decay)
    # What leaves each block forwards, and backwards with time reversed, travels the same way.
    leaving = jnp.stack([inside[..., -1], inside[..., ::-1, 0]])
    earlier, later = jnp.exp(-rate) * _arrivals(leaving, rate)[..., None]
    return _join(inside + earlier * decay[0] + later[..., ::-1, :] * decay[-1], x)


def _arrivals(leaving: Array, rate: Array) -> Array:
    """For each block, what the earlier ones sent, faded across the whole blocks between."""
    sent = jnp.concatenate([jnp.zeros_like(leaving[..., :1]), leaving[..., :-1]], axis=-1)
    return _fading_sum(sent, rate * _BLOCK)


def _fading_sum(x: Array, rate: Array) -> Array:
    """The recurrence `y[i] = x[i] + exp(-rate) y[i - 1]`, by blocks so that it runs in parallel."""
    if x.shape[-1] <= _DENSE_FRAMES:
        return matmul(x, jnp.triu(_decay_matrix(x.shape[-1], rate)))
    inside = _fading_sum(_split(x), rate)
    fade = jnp.exp(-rate * jnp.arange(1, _BLOCK + 1))
    return _join(inside + fade * _arrivals(inside[..., -1], rate)[..., None], x)


def _decay_matrix(size: int, rate: Array) -> Array:
    index = jnp.arange(size)
    return jnp.exp(-rate * jnp.abs(index[:, None] - index))


def _split(x: Array) -> Array:
    padding = [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % _BLOCK)]
    return jnp.pad(x, padding).reshape(*x.shape[:-1], -1, _BLOCK)


def _join(blocks: Array, like: Array) -> Array:
    return blocks.reshape(*like.shape[:-1], -1)[..., : like.shape[-1]]
