"""From frames to the steps that the network reads. NumPy and JAX arrays pass alike."""

from typing import Any

from usfgw_jax.alignment.config import Pooling
from usfgw_jax.models.scaler import Scaler

LEADING_CHANNELS = 32
"""Wider features are rotated, so that this many of their first channels say the most."""

STILL = 0.25
"""A smaller deviation of a standardised channel counts as none."""


def pool(frames: Any, mask: Any, scaler: Scaler, stride: int, pooling: Pooling) -> Any:
    """`[ceil(frames / stride), channels]` from finite frames, of which `mask` marks the real."""
    xp = frames.__array_namespace__()
    if spare := -len(frames) % stride:
        frames, mask = xp.pad(frames, ((0, spare), (0, 0))), xp.pad(mask, (0, spare))
    frames, mask = frames.reshape(-1, stride, frames.shape[1]), mask.reshape(-1, 1, stride)
    counts = mask.sum(2, keepdims=True)
    if pooling == "sample":
        mask, counts = mask & (mask.cumsum(2) == counts // 2 + 1), 1
    weights = mask.astype(frames.dtype) / xp.maximum(counts, 1).astype(frames.dtype)
    means = weights @ frames
    if pooling != "moments":
        return scaler(means[:, 0])
    # A mean alone would erase whatever oscillates faster than the steps.
    changes = scaler.leading((frames - means).reshape(-1, frames.shape[2]), LEADING_CHANNELS)
    variances = (weights @ changes.reshape(len(frames), stride, -1) ** 2)[:, 0]
    return xp.concatenate([scaler(means[:, 0]), xp.log1p(variances / STILL**2) / 2], axis=1)


def step_channels(scaler: Scaler, pooling: Pooling) -> int:
    return scaler.channels + (pooling == "moments") * min(scaler.channels, LEADING_CHANNELS)


def pooling_at(stride: int, pooling: Pooling) -> Pooling:
    """One frame has no deviation."""
    return "mean" if pooling == "moments" and stride == 1 else pooling
