"""The training videos as the warm start reads them: in padded batches, on this host's devices."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding

from usfgw_jax.alignment.pipeline.labels import Labels
from usfgw_jax.alignment.pipeline.steps import Steps
from usfgw_jax.alignment.pipeline.times import step_times, step_weights
from usfgw_jax.alignment.warm_start.descriptors import WINDOW
from usfgw_jax.alignment.warm_start.prototypes import FOLDS
from usfgw_jax.alignment.warm_start.rounds import Plans
from usfgw_jax.alignment.warm_start.state import Video
from usfgw_jax.runtime.batching import pad
from usfgw_jax.runtime.buckets import bucket_sizes, round_up
from usfgw_jax.runtime.devices import AXIS, COPIED, SPLIT, compiler_options, shard
from usfgw_jax.runtime.hosts import host_share, sum_hosts
from usfgw_jax.runtime.prefetch import prefetch

# The steps of one device's batch, and the padding that costs as much as compiling another shape.
_ON_CPU = 2**12, 150_000
_ON_ACCELERATOR = 2**18, 20_000_000


class Batches:
    """They stay on the devices if the steps do, and else are read anew for each pass.

    Each step is interpolated into `upsampling` steps.
    """

    def __init__(self, steps: Steps, labels: Labels, upsampling: int) -> None:
        self.steps, self.labels, self.upsampling = steps, labels, upsampling
        self.step_weights = step_weights(labels, steps)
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

    def by_video(self, rows: list[Plans]) -> Iterator[tuple[int, Plans]]:
        """This host's videos' indices and plans, with neither padding nor upsampling."""
        for (videos, _, _), batch in zip(self.groups, jax.device_get(rows), strict=True):
            for index, shares, set_scores in zip(videos, *batch, strict=False):
                steps, actions = self.steps.lengths[index], len(self.labels.videos[index].actions)
                shares = shares[: steps * self.upsampling, :actions]
                yield index, Plans(shares.reshape(steps, -1, actions).mean(1), set_scores)

    def windows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`[count, WINDOW, channels]` steps from random places."""
        size = len(self.steps.values) * self.upsampling
        times = rng.integers(size, size=(count, 1)) + np.arange(WINDOW)
        return _interpolate(self.steps.values, times % size, self.upsampling)

    def _group(self) -> Iterator[tuple[int, tuple[list[int], int, int]]]:
        """Each shape's numbered batches: videos, size and length. A host with none gets filler."""
        lengths = (self.steps.lengths * self.upsampling).tolist()
        room, shape_cost = _ON_CPU if self.mesh.devices[0].platform == "cpu" else _ON_ACCELERATOR
        options = [np.array(bucket_sizes(lengths, count, multiple=16)) for count in (1, 2, 3, 4)]
        padded = min(options, key=lambda x: x.sum() + shape_cost * len(set(x)))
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
        by_step = self.step_weights[start:end], *step_times(label, self.steps.samplings[index])
        weights, allowed, pins = (part.repeat(self.upsampling, 0) for part in by_step)
        steps = _interpolate(self.steps[index], np.arange(len(weights)), self.upsampling)
        chain = label.chain(self.slots)
        return Video(
            steps=pad(steps, length),
            weights=pad(weights, length),
            length=np.int32(len(steps)),
            actions=pad(label.actions.astype(np.int32), self.columns),
            listed=np.arange(self.columns) < len(label.actions),
            allowed=1 - pad(1 - allowed, length, self.columns),
            pins=pad(pins + 1, length) - 1,
            chain=chain if self.ordered else chain._replace(optional=None),
            fold=np.int32(index % FOLDS),
        )


def _interpolate(values: np.ndarray, times: np.ndarray, upsampling: int) -> np.ndarray:
    """The rows of `values` at `times`, of which each row has `upsampling`."""
    places = ((times + 0.5) / upsampling - 0.5).clip(0, len(values) - 1)
    below, above = (values[rounded(places).astype(int)] for rounded in (np.floor, np.ceil))
    return below + (places % 1).astype(np.float32)[..., None] * (above - below)


@cache
def _program(function: Callable[[Any, Video], Any], mesh: Mesh) -> Any:
    def summed(shared: Any, batch: Video) -> Any:
        sums, rows = function(shared, batch)
        return jax.lax.psum(sums, AXIS), rows

    sharded = shard(summed, mesh, (COPIED, SPLIT), (COPIED, SPLIT))
    return jax.jit(sharded, compiler_options=compiler_options())
