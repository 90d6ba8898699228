"""The training videos as the warm start reads them: in padded batches, on this host's devices."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding

from usfgw_jax.alignment.pipeline.labels import Labels
from usfgw_jax.alignment.pipeline.steps import Steps
from usfgw_jax.alignment.pipeline.times import step_times
from usfgw_jax.alignment.warm_start.prototypes import FOLDS
from usfgw_jax.alignment.warm_start.state import Video
from usfgw_jax.runtime.batching import pad
from usfgw_jax.runtime.buckets import bucket_sizes, round_up
from usfgw_jax.runtime.devices import AXIS, COPIED, SPLIT, compiler_options, shard
from usfgw_jax.runtime.hosts import host_share, sum_hosts
from usfgw_jax.runtime.prefetch import prefetch

_STEPS_PER_CPU = 2**12
_STEPS_PER_ACCELERATOR = 2**17
_PADDING_PER_SHAPE = 50_000  # a further shape must save more steps than its compilation costs


class Batches:
    """They stay on the devices if the steps do, and else are read anew for each pass."""

    def __init__(self, steps: Steps, labels: Labels, step_weights: np.ndarray) -> None:
        self.steps, self.labels, self.step_weights = steps, labels, step_weights
        self.mesh = Mesh(np.array(jax.local_devices()), (AXIS,))
        # Sized for a background, so that trying with and without one compiles once.
        widest = labels.with_background().videos
        self.columns = round_up(max(len(label.actions) for label in widest), 8)
        self.slots = round_up(max(len(label.slots) for label in widest), 8)
        self.ordered = any(label.order is not None for label in widest)
        # Each shape's first batch comes early, so that the shapes compile side by side.
        self.groups = [group for _, group in sorted(self._group(), key=lambda x: x[0] > 0)]
        self._kept = [self._load(*group) for group in self.groups] if steps.resident else None

    def total(self, function: Callable[[Any, Video], Any], shared: Any) -> tuple[Any, list[Any]]:
        """`function(shared, batch)` gives sums and rows. Add up the sums of all hosts' batches."""
        program = _program(function, self.mesh)
        shared = jax.device_put(shared, NamedSharding(self.mesh, COPIED))

        def run(index: int) -> Any:
            batch = self._kept[index] if self._kept else self._load(*self.groups[index])
            sums, rows = program(shared, batch)
            return jax.device_get(sums), rows

        # A solver loop keeps one core busy. Several devices must meet in one order, though.
        total, rows = None, []
        for sums, own in prefetch(run, range(len(self.groups)), 2 if self.mesh.size == 1 else 1):
            total = sums if total is None else jax.tree.map(np.add, total, sums)
            rows.append(own)
        return sum_hosts(total), rows

    def by_video(self, rows: list[Any]) -> dict[int, Any]:
        """This host's padded rows of `total`, by the video's index."""
        return {
            video: jax.tree.map(lambda array: array[place], batch)  # noqa: B023
            for (videos, _, _), batch in zip(self.groups, jax.device_get(rows), strict=True)
            for place, video in enumerate(videos)
        }

    def _group(self) -> Iterator[tuple[int, tuple[list[int], int, int]]]:
        """Each shape's numbered batches: videos, size and length. A host with none gets filler."""
        lengths = self.steps.lengths.tolist()
        options = [np.array(bucket_sizes(lengths, count, multiple=16)) for count in (1, 2, 3, 4)]
        padded = min(options, key=lambda x: x.sum() + _PADDING_PER_SHAPE * len(set(x)))
        on_cpu = self.mesh.devices[0].platform == "cpu"
        room = _STEPS_PER_CPU if on_cpu else _STEPS_PER_ACCELERATOR
        for length in np.unique(padded)[::-1].tolist():
            videos = list(host_share(np.flatnonzero(padded == length).tolist()))
            count = max(1, -(-len(videos) // (max(1, room // length) * self.mesh.size)))
            size = max(1, -(-len(videos) // (count * self.mesh.size))) * self.mesh.size
            yield from enumerate((videos[first::count], size, length) for first in range(count))

    def _load(self, videos: list[int], size: int, length: int) -> Video:
        rows = [self._video(index, length) for index in videos]
        first = self._video(int(self.steps.lengths.argmin()), length)
        filler = first._replace(weights=0 * first.weights, length=np.int32(1))
        batch = jax.tree.map(lambda *x: np.stack(x), *rows, *[filler] * (size - len(rows)))
        return jax.device_put(batch, NamedSharding(self.mesh, SPLIT))

    def _video(self, index: int, length: int) -> Video:
        label, (start, end) = self.labels.videos[index], self.steps.offsets[index : index + 2]
        allowed, pins = step_times(label, self.steps.samplings[index])
        chain = label.chain(self.slots)
        return Video(
            steps=pad(self.steps[index], length),
            weights=pad(self.step_weights[start:end], length),
            length=np.int32(end - start),
            actions=pad(label.actions.astype(np.int32), self.columns),
            listed=np.arange(self.columns) < len(label.actions),
            allowed=1 - pad(1 - allowed, length, self.columns),
            pins=pad(pins + 1, length) - 1,
            chain=chain if self.ordered else chain._replace(optional=None),
            fold=np.int32(index % FOLDS),
        )


@cache
def _program(function: Callable[[Any, Video], Any], mesh: Mesh) -> Any:
    def summed(shared: Any, batch: Video) -> Any:
        sums, rows = function(shared, batch)
        return jax.lax.psum(sums, AXIS), rows

    sharded = shard(summed, mesh, (COPIED, SPLIT), (COPIED, SPLIT))
    return jax.jit(sharded, compiler_options=compiler_options())
