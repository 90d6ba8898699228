"""Run a compiled function over videos of many lengths, in few shapes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from usfgw_jax.runtime.buckets import bucket_sizes
from usfgw_jax.runtime.prefetch import prefetch, single_threaded_blas

Result = TypeVar("Result")

_SHORTEST = 64
_BUCKETS = 3
_STEPS_PER_CPU = 2**11  # a batch lasts as long as its slowest solve, so a CPU wants small ones
_STEPS_PER_ACCELERATOR = 2**18


def pad(array: np.ndarray, *sizes: int) -> np.ndarray:
    """Zeros after the leading axes, up to `sizes`."""
    padded = np.zeros((*sizes, *array.shape[len(sizes) :]), array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def padded_actions(counts: Sequence[int]) -> int:
    return -(-max(counts) // 4) * 4


def map_videos(
    function: Callable[[Any], Any],
    steps: Sequence[int],
    load: Callable[[int, int], Any],
    finish: Callable[[int, Any], Result],
) -> list[Result]:
    """`finish(i, function(batch)[i])` for each video, where `load(i, padded steps)` is its input.

    Shapes are powers of two, so that later calls meet programs that are compiled already.
    """
    lengths = np.array(bucket_sizes([max(_SHORTEST, _power_of_two(n)) for n in steps], _BUCKETS))
    per_device = _STEPS_PER_CPU if jax.default_backend() == "cpu" else _STEPS_PER_ACCELERATOR
    batches = []
    for length in np.unique(lengths).tolist():
        members = np.flatnonzero(lengths == length).tolist()
        size = max(1, per_device // length) * jax.local_device_count()
        size = min(size, _power_of_two(len(members)))
        batches += [(members[i : i + size], size, length) for i in range(0, len(members), size)]

    def run(batch: tuple[list[int], int, int]) -> list[tuple[int, Result]]:
        members, size, length = batch
        inputs = [load(index, length) for index in members]
        inputs += inputs[:1] * (size - len(members))
        leaves, tree = jax.tree.flatten(function(stack(inputs)))
        outputs = (jax.tree.unflatten(tree, row) for row in zip(*leaves, strict=True))
        return [(i, finish(i, output)) for i, output in zip(members, outputs, strict=False)]

    # Two at a time: a solver loop keeps only one core busy.
    with single_threaded_blas():
        results = dict(pair for pairs in prefetch(run, batches, workers=2) for pair in pairs)
    return [results[index] for index in range(len(steps))]


def stack(examples: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *rows: np.stack(rows), *examples)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
