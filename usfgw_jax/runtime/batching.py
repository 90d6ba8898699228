"""Map a pure function over examples of many lengths: pad, bucket, batch, and take apart again."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh

from usfgw_jax.runtime.buckets import bucket_sizes, round_up
from usfgw_jax.runtime.devices import AXIS, COPIED, SPLIT, compiler_options, shard
from usfgw_jax.runtime.prefetch import prefetch, single_threaded_blas

_WORKERS = 4  # a solver loop keeps one core busy, and loading takes time of its own
_ALIGNMENT = 64  # JAX on a CPU uses an array that starts on such a boundary without copying it


class _Room(NamedTuple):
    """The most that one device takes in a batch."""

    examples: int
    steps: int
    input_bytes: int


_IN_TURN = _Room(32, 2**15, 2**22)
_TOGETHER_ON_CPU = _Room(128, 2**13, 2**24)
_ACCELERATOR = _Room(2**12, 2**18, 2**28)


class Padded:
    """Stands for `pad(array, *sizes)` in an example, and is copied only once: into its batch."""

    __slots__ = "array", "shape"

    def __init__(self, array: Any, *sizes: int) -> None:
        self.array = np.asarray(array)
        self.shape = (*sizes, *self.array.shape[len(sizes) :])


class _Batch(NamedTuple):
    members: list[int]
    sizes: tuple[int, ...]
    devices: int
    slots_per_device: int


def pad(array: np.ndarray, *sizes: int) -> np.ndarray:
    """Zeros after the leading axes, up to `sizes`."""
    padded = np.zeros((*sizes, *array.shape[len(sizes) :]), array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def map_ragged[Result](
    function: Callable[[Any, Any], Any],
    shared: Any,
    sizes: Sequence[int] | Sequence[tuple[int, ...]],
    load: Callable[..., Any],
    finish: Callable[[int, Any], Result],
    *,
    max_shapes: int = 3,
    sizes_per_octave: int = 1,
    shortest: int = 64,
    power: float = 1.0,
    together: bool = False,
) -> list[Result]:
    """`finish(i, function(shared, load(i, *padded sizes)))` for each example `i`, in order.

    It runs on this process's devices and waits for no other process. Only a few batches are in
    memory at a time, and `load` and `finish` are called once an example, from several threads.

    Args:
        function: Pure. Its compiled programs are kept under it, so pass the same object each time.
        shared: A pytree of arrays that every example sees.
        sizes: Each example's length, or a tuple that starts with it. The other sizes are padded
            to fit the largest of the examples that share a padded length.
        load: Returns a pytree of arrays of the padded sizes, or of `Padded`.
        finish: Takes the padded result, as NumPy views that keep their whole batch alive.
        max_shapes: The most padded lengths, and so compilations, of this call.
        sizes_per_octave: Padded lengths lie on a ladder this fine, so later calls meet them again.
        shortest: The least padded length.
        power: An example's work is taken to be its padded length to this power.
        together: Use `vmap` on a CPU too. That suits a function without data-dependent loops.
    """
    if not len(sizes):
        return []
    x64, chosen = jax.enable_x64.value, jax.default_device.value
    devices = jax.local_devices(backend=chosen) if isinstance(chosen, str | None) else [chosen]
    on_cpu = devices[0].platform == "cpu"
    in_turn = on_cpu and not together
    room = _IN_TURN if in_turn else _TOGETHER_ON_CPU if on_cpu else _ACCELERATOR

    table = np.array(sizes).reshape(len(sizes), -1)
    rungs = [round_up(max(n, shortest), sizes_per_octave) for n in table[:, 0].tolist()]
    lengths = np.array(bucket_sizes(rungs, max_shapes, power=power, multiple=1))
    loaded: dict[int, Any] = {}
    batches: list[tuple[int, _Batch]] = []
    for length in np.unique(lengths)[::-1].tolist():
        members = np.flatnonzero(lengths == length).tolist()
        padded = length, *(round_up(n, 8) for n in table[members, 1:].max(0).tolist())
        loaded[members[0]] = first = load(members[0], *padded)
        fit = min(room.examples, room.steps // length, room.input_bytes // _input_bytes(first))
        batches += enumerate(_split(members, padded, max(1, fit), len(devices), in_turn))
    # Each shape's first batch comes early, so that the shapes compile side by side.
    batches.sort(key=lambda numbered: numbered[0] > 0)
    shared = jax.tree.map(np.asarray, shared) if len(devices) > 1 else jax.device_put(shared)

    def run(batch: _Batch) -> list[tuple[int, Result]]:
        members, padded, used, slots = batch
        with jax.enable_x64(x64), jax.default_device(chosen):  # a thread does not inherit these
            examples = [loaded.pop(i) if i in loaded else load(i, *padded) for i in members]
            # Dealt like cards, so that the devices get equal work.
            places = [n % used * slots + n // used for n in range(len(members))]
            counts = np.array([len(members[d::used]) for d in range(used)], np.int32)
            stacked = _stack(examples, places, used * slots, repeat_first=not in_turn)
            program = _program(function, tuple(devices[:used]), in_turn)
            leaves, tree = jax.tree.flatten(program(shared, stacked, counts))
            leaves = [np.asarray(leaf) for leaf in leaves]
            rows = (jax.tree.unflatten(tree, [leaf[place] for leaf in leaves]) for place in places)
            return [(i, finish(i, row)) for i, row in zip(members, rows, strict=True)]

    with single_threaded_blas():
        done = prefetch(run, [batch for _, batch in batches], _WORKERS if in_turn else 2)
        results = dict(pair for pairs in done for pair in pairs)
    return [results[index] for index in range(len(sizes))]


def _split(
    members: list[int], sizes: tuple[int, ...], fit: int, devices: int, in_turn: bool
) -> list[_Batch]:
    """Batches of one shape. Empty slots are free when examples run in turn, and else they cost."""
    devices = min(devices, len(members))
    slots = fit if in_turn else min(fit, round_up(-(-len(members) // devices), 1, least_step=1))
    count = -(-len(members) // (slots * devices))
    if in_turn:
        count = max(count, min(_WORKERS // 2, len(members) // devices))
    return [_Batch(part.tolist(), sizes, devices, slots) for part in np.array_split(members, count)]


def _input_bytes(example: Any) -> int:
    return 4 * sum(math.prod(np.shape(leaf)) for leaf in jax.tree.leaves(example)) + 1


def _stack(examples: list[Any], places: list[int], slots: int, repeat_first: bool) -> Any:
    spare = sorted(set(range(slots)) - set(places)) if repeat_first else []

    def stack(*leaves: Any) -> np.ndarray:
        arrays = [leaf.array if isinstance(leaf, Padded) else np.asarray(leaf) for leaf in leaves]
        dtype = jax.dtypes.canonicalize_dtype(np.result_type(*{array.dtype for array in arrays}))
        batch = aligned_zeros((slots, *np.shape(leaves[0])), dtype)
        for place, leaf, array in zip(places, leaves, arrays, strict=True):
            corner = map(slice, array.shape) if isinstance(leaf, Padded) else ()
            index: Any = place, *corner
            batch[index] = array
        if spare:
            batch[spare] = batch[0]
        return batch

    return jax.tree.map(stack, *examples)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    count = math.prod(shape)
    spare = np.zeros(count + _ALIGNMENT, dtype)
    skip = -spare.ctypes.data % _ALIGNMENT // dtype.itemsize
    return spare[skip : skip + count].reshape(shape)


@cache
def _program(function: Callable[[Any, Any], Any], devices: tuple, in_turn: bool) -> Callable:
    def on_device(shared: Any, batch: Any, count: jax.Array) -> Any:
        one = partial(jax.jit(function), shared)
        with jax.default_matmul_precision("highest"):  # accelerators round products by default
            return _map_first(one, batch, count[0]) if in_turn else jax.vmap(one)(batch)

    if len(devices) > 1:
        on_device = shard(
            on_device, Mesh(np.array(devices), (AXIS,)), (COPIED, SPLIT, SPLIT), SPLIT
        )
    return jax.jit(on_device, compiler_options=compiler_options())


def _map_first(function: Callable[[Any], Any], batch: Any, count: jax.Array) -> Any:
    """`lax.map` over the first `count` examples. The other results are zeros."""

    def example(index: Any) -> Any:
        return jax.tree.map(lambda x: lax.dynamic_index_in_dim(x, index, keepdims=False), batch)

    def step(index: jax.Array, results: Any) -> Any:
        store = partial(lax.dynamic_update_index_in_dim, index=index, axis=0)
        return jax.tree.map(store, results, function(example(index)))

    slots, shapes = len(jax.tree.leaves(batch)[0]), jax.eval_shape(function, example(0))
    empty = jax.tree.map(lambda x: jnp.zeros((slots, *x.shape), x.dtype), shapes)
    return lax.fori_loop(0, count, step, empty)
