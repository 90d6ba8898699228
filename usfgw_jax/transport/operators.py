"""Kernels as products with a matrix, so that long videos and point clouds need no square one."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from usfgw_jax.transport.numerics import matmul

if TYPE_CHECKING:
    from typing_extensions import TypeIs

_BLOCK = 32
_DENSE_FRAMES = 4 * _BLOCK


class Kernel(Protocol):
    """What the solver needs of a matrix-free kernel. It must be a pytree, such as a `NamedTuple`.

    A kernel that also has the class attribute `symmetric = True` saves one product of the two.
    The square loss needs a method `squared()` too: the symmetric part of the elementwise square.
    """

    def apply(self, x: Array) -> Array:
        """`k_v @ x`, for `x` of shape [I, J]."""

    def apply_transposed(self, x: Array) -> Array:
        """`k_v.T @ x`."""


def is_operator(k_v: Any) -> "TypeIs[Kernel]":
    return hasattr(k_v, "apply_transposed")


def is_symmetric(kernel: Kernel) -> bool:
    return getattr(kernel, "symmetric", False)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DenseKernel:
    """A kernel given as a matrix, which the solver uses without a copy.

    Attributes:
        matrix: [N, N], finite on padding too.
        symmetric: Declaring this halves the products, under `vmap` and in derivatives too.

    Example:
        >>> uf.DenseKernel(np.eye(2), symmetric=True).apply(np.ones((2, 1))).tolist()
        [[1.0], [1.0]]
    """

    matrix: Array
    symmetric: bool = field(default=False, metadata={"static": True})

    # The transposes cancel against the solver's, which keeps its plans as actions by frames.
    def apply(self, x: Array) -> Array:
        """`matrix @ x`, for `x` of shape [N, M]."""
        return matmul(x.T, self.matrix.T).T

    def apply_transposed(self, x: Array) -> Array:
        """`matrix.T @ x`."""
        return matmul(x.T, self.matrix).T

    def squared(self) -> Kernel:
        """The symmetric part of the elementwise square."""
        squares = self.matrix**2
        return DenseKernel(squares if self.symmetric else (squares + squares.T) / 2, True)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LowRankKernel:
    """`left @ right.T`, applied in time and memory linear in its size.

    Attributes:
        left: [N, R], finite on padding too.
        right: [N, R], likewise.
        symmetric: Declaring this halves the products.

    Example:
        >>> uf.LowRankKernel.squared_distances([[0.0], [2.0]]).apply(np.eye(2)).tolist()
        [[0.0, 4.0], [4.0, 0.0]]
    """

    left: Array
    right: Array
    symmetric: bool = field(default=False, metadata={"static": True})

    @classmethod
    def squared_distances(cls, points: ArrayLike) -> "LowRankKernel":
        """The squared Euclidean distances among [N, D] points, exactly, at rank D + 2."""
        x = jnp.asarray(points)
        x = x - lax.stop_gradient(x.mean(0))  # far from the origin the expansion would cancel
        norms = (x**2).sum(1, keepdims=True)
        ones = jnp.ones_like(norms)
        return cls(jnp.hstack([norms, ones, -2 * x]), jnp.hstack([ones, norms, x]), True)

    def apply(self, x: Array) -> Array:
        """`left @ right.T @ x`, for `x` of shape [N, M]."""
        return matmul(self.left, matmul(self.right.T, x))

    def apply_transposed(self, x: Array) -> Array:
        """`right @ left.T @ x`."""
        return matmul(self.right, matmul(self.left.T, x))

    def squared(self) -> Kernel:
        """The symmetric part of the elementwise square."""
        return _SquaredLowRank(self.left, self.right)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _SquaredLowRank:
    left: Array
    right: Array

    def apply(self, x: Array) -> Array:
        def product(left: Array, right: Array, weights: Array) -> Array:
            return jnp.sum(left * matmul(left, matmul(right.T, weights[:, None] * right)), 1)

        def column(weights: Array) -> Array:
            return (
                product(self.left, self.right, weights) + product(self.right, self.left, weights)
            ) / 2

        return jax.vmap(column, 1, 1)(x)

    apply_transposed = apply


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TemporalKernel:
    """`exp(-|i - j| / width)`, applied exactly in time and memory linear in the frames.

    The kernel has no size, so padding does not change it. It tells `solve` that order means time.

    Attributes:
        width: In frames. It may be traced.

    Example:
        >>> uf.solve(np.eye(2)[[0, 0, 1]], uf.TemporalKernel(2.0), np.eye(2)).plan.shape
        (3, 2)
    """

    width: ArrayLike
    symmetric = True

    def apply(self, x: Array) -> Array:
        """The kernel's product with `x` of shape [I, J]."""
        width = jnp.asarray(self.width, x.dtype)
        rate = jnp.where(width > 0, 1 / width, jnp.nan)
        return _smooth(x.T, rate).T

    apply_transposed = apply

    def squared(self) -> Kernel:
        """The elementwise square."""
        return TemporalKernel(jnp.asarray(self.width) / 2)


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
