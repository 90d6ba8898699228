"""Kernels on latent codes: Eq. 12, its cosine and plain-distance variants, and the order term."""

from dataclasses import dataclass, field, replace
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from usfgw_jax.transport.numerics import matmul

Codes = ArrayLike | tuple[ArrayLike, ArrayLike]
"""[N, D] points, or the (mean, deviation) of N diagonal Gaussians."""
KernelName = Literal["rbf", "cosine", "distance"]

DENSE_FRAMES = 4096
"""Longer videos get a `BlockwiseKernel`. At this size the float32 matrix takes 64 MB."""
_BLOCK_ENTRIES = 2**20


def as_points(codes: Codes) -> Array:
    """Points whose Euclidean distance is the 2-Wasserstein distance, if the codes are Gaussians."""
    points = jnp.concatenate(codes, axis=-1) if isinstance(codes, tuple) else jnp.asarray(codes)
    return points.astype(jnp.promote_types(points.dtype, jnp.float32))


def squared_distances(left: Codes, right: Codes) -> Array:
    """[N, M] squared Euclidean distances, or squared Wasserstein distances between Gaussians."""
    x, y = as_points(left), as_points(right)
    # Far from the origin the expansion below would cancel, so move the origin into the data.
    origin = lax.stop_gradient(y[0])
    x, y = x - origin, y - origin
    return jnp.maximum((x**2).sum(1)[:, None] + (y**2).sum(1) - 2 * matmul(x, y.T), 0)


def rbf_kernel(left: Codes, right: Codes, bandwidth: ArrayLike) -> Array:
    """`exp(-squared distance / bandwidth)`: Eq. 12 of the US-FGW paper.

    Args:
        left: [N, D] points, or a tuple (mean, deviation) of diagonal Gaussians, whose distance is
            the 2-Wasserstein distance.
        right: [M, D], of the same kind.
        bandwidth: In units of squared distance.

    Returns:
        The [N, M] kernel.

    Example:
        >>> uf.rbf_kernel(np.zeros((1, 2)), np.zeros((2, 2)), 1.0).tolist()
        [[1.0, 1.0]]
    """
    return jnp.exp(-squared_distances(left, right) / bandwidth)


def cosine_kernel(left: Codes, right: Codes) -> Array:
    """[N, M] cosines. A zero code has cosine 0 with everything."""

    def directions(codes: Codes) -> Array:
        points = as_points(codes)
        squares = (points**2).sum(1, keepdims=True)
        return points * lax.rsqrt(jnp.where(squares > 0, squares, 1))

    return matmul(directions(left), directions(right).T)


def compare(
    kernel: KernelName, left: Codes, right: Codes, bandwidth: ArrayLike, lag: ArrayLike = 0.0
) -> Array:
    """The named kernel, with the order term `lag` added to the distance between the codes."""
    if kernel == "cosine":
        return cosine_kernel(left, right) * jnp.exp(-jnp.asarray(lag) / bandwidth)
    distances = squared_distances(left, right) + lag
    return distances if kernel == "distance" else jnp.exp(-distances / bandwidth)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class BlockwiseKernel:
    """The paper's frame kernel, applied a few rows at a time: exact, in linear memory."""

    points: Array
    times: Array
    """[I]: the order term is the difference of two frames' times."""
    bandwidth: ArrayLike
    kernel: KernelName = field(metadata={"static": True})
    power: int = field(default=1, metadata={"static": True})
    symmetric = True

    def rows(self, points: Array, times: Array) -> Array:
        lag = jnp.abs(times[:, None] - self.times)
        return compare(self.kernel, points, self.points, self.bandwidth, lag) ** self.power

    def apply(self, x: Array) -> Array:
        @jax.checkpoint
        def row_product(frame: tuple[Array, Array]) -> Array:
            point, time = frame
            return matmul(self.rows(point[None], time[None])[0], x)

        block = max(32, _BLOCK_ENTRIES // len(x))
        return lax.map(row_product, (self.points, self.times), batch_size=block)

    apply_transposed = apply

    def squared(self) -> "BlockwiseKernel":
        return replace(self, power=2 * self.power)


def frame_kernel(
    codes: Codes,
    *,
    bandwidth: ArrayLike = 0.1,
    order_weight: ArrayLike = 0.0,
    kernel: KernelName = "rbf",
    mask: ArrayLike | None = None,
) -> Array | BlockwiseKernel:
    """The paper's `k_v`, with `order_weight |i - j| / I` added to each squared distance.

    `mask` is false on padding, which does not count as time. A long video gets an operator.
    """
    points = as_points(codes)
    real = jnp.ones(len(points), points.dtype) if mask is None else jnp.asarray(mask, points.dtype)
    times = order_weight * jnp.cumsum(real) / jnp.maximum(real.sum(), 1)
    blockwise = BlockwiseKernel(points, times, bandwidth, kernel)
    return blockwise if len(points) > DENSE_FRAMES else blockwise.rows(points, times)
