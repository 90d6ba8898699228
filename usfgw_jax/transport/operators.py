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
    """A matrix whose padding is known to be finite."""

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
        if len(x) <= _DENSE_FRAMES:
            return matmul(_decay_matrix(len(x), rate), x)
        blocks = _split(x)
        fade = jnp.exp(-rate * jnp.arange(_BLOCK))
        # What leaves each block forwards, and backwards with time reversed, travels the same way.
        leaving = jnp.stack([matmul(fade[::-1], blocks), matmul(fade, blocks)[::-1]], axis=1)
        arriving = jnp.exp(-rate) * _arrivals(leaving.reshape(len(blocks), -1), rate)
        earlier, later = jnp.split(arriving[:, None], 2, axis=-1)
        inside = matmul(_decay_matrix(_BLOCK, rate), blocks)
        total = inside + fade[:, None] * earlier + fade[::-1, None] * later[::-1]
        return total.reshape(-1, x.shape[1])[: len(x)]

    apply_transposed = apply


def _decay_matrix(size: int, rate: Array) -> Array:
    index = jnp.arange(size)
    return jnp.exp(-rate * jnp.abs(index[:, None] - index))


def _split(x: Array) -> Array:
    return jnp.pad(x, ((0, -len(x) % _BLOCK), (0, 0))).reshape(-1, _BLOCK, x.shape[1])


def _arrivals(leaving: Array, rate: Array) -> Array:
    """For each block, what the earlier ones sent, faded across the whole blocks between."""
    sent = jnp.pad(leaving[:-1], ((1, 0), (0, 0)))
    return _fading_sum(sent, rate * _BLOCK)


def _fading_sum(x: Array, rate: Array) -> Array:
    """The recurrence `y[i] = x[i] + exp(-rate) y[i - 1]`, by blocks so that it runs in parallel."""
    if len(x) <= _DENSE_FRAMES:
        return matmul(jnp.tril(_decay_matrix(len(x), rate)), x)
    inside = matmul(jnp.tril(_decay_matrix(_BLOCK, rate)), _split(x))
    fade = jnp.exp(-rate * jnp.arange(1, _BLOCK + 1))
    total = inside + fade[:, None] * _arrivals(inside[:, -1], rate)[:, None]
    return total.reshape(-1, x.shape[1])[: len(x)]
