"""A trained model as a pytree: all that alignment needs besides a video."""

from typing import Any, NamedTuple

import jax
from flax import struct

from usfgw_jax.alignment.config import NUMBERS, Config
from usfgw_jax.alignment.network import Network
from usfgw_jax.models.scaler import Scaler

__all__ = ["AlignmentModel", "Config", "Priors"]


class Priors(NamedTuple):
    """What training learnt of each action of the vocabulary besides its look."""

    steps: Any  # in all of training; zero for an action that it never saw
    durations: Any  # steps in a video that has it: the length model (Appendix B.2)
    positions: Any  # [vocabulary, bins] odds of each part of a video
    seen_without_background: Any  # 1 or 0
    segment_steps: Any  # one number: the mean length of a segment
    weight: Any = 1.0  # one number: how much the durations count


@struct.dataclass
class AlignmentModel:
    """A trained model for `align`, as a pytree. `model.replace(params=...)` makes a changed copy.

    Attributes:
        params: The weights of the autoencoders, under "frames" and "actions".
        scaler: The mean and scale of the features, and perhaps their principal components.
        priors: How long each action lasts, and how often it occurs.
        config: The run's `Config`.
        stride: Frames to a step, which is a row of the plan.
        network: The Flax modules.

    Example:
        >>> sorted(aligner.model.params)
        ['actions', 'frames']
    """

    params: Any
    scaler: Scaler
    priors: Priors
    config: Config
    stride: int = struct.field(pytree_node=False)
    network: Network = struct.field(pytree_node=False)


def _flatten(config: Config) -> tuple[list[tuple[Any, Any]], tuple]:
    leaves = [(jax.tree_util.GetAttrKey(name), getattr(config, name)) for name in NUMBERS]
    return leaves, tuple(item for item in vars(config).items() if item[0] not in NUMBERS)


def _unflatten(static: tuple, numbers: Any) -> Config:
    """Without the checks: transformations put gradients and placeholders in the leaves."""
    config = object.__new__(Config)
    vars(config).update(static, **dict(zip(NUMBERS, numbers, strict=True)))
    return config


# Here and not beside the class, because the command line reads that before it imports JAX.
jax.tree_util.register_pytree_with_keys(Config, _flatten, _unflatten)
