"""Examples spread over devices. Under `shard_map`, no device waits for another's solver loop."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

AXIS = "examples"
SPLIT, COPIED = PartitionSpec(AXIS), PartitionSpec()
# Atomic additions, and kernels chosen by timing them, would give one seed many results.
DETERMINISTIC_ON_GPU = {"xla_gpu_deterministic_ops": True}


def shard(
    function: Callable[..., Any], mesh: Mesh, inputs: tuple[PartitionSpec, ...], output: Any
) -> Callable[..., Any]:
    """Run `function` on each device, in full float32: accelerators round products by default."""

    @wraps(function)
    def precise(*arguments: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*arguments)

    # Flax's recurrent layers and the solver start their loops from constants, which the check
    # of varying axes would refuse.
    return jax.shard_map(precise, mesh=mesh, in_specs=inputs, out_specs=output, check_vma=False)


def compiler_options(cpu_level: int | None = None) -> dict[str, Any]:
    """For `jax.jit`, outside any trace. A lower level of optimisation compiles sooner."""
    if jax.default_backend() != "cpu":
        return DETERMINISTIC_ON_GPU if jax.default_backend() == "gpu" else {}
    return {} if cpu_level is None else {"xla_backend_optimization_level": cpu_level}


def jit_on_host(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """For small work that is done once, which a GPU would take seconds to compile."""
    device = jax.local_devices()[0]
    with suppress(RuntimeError):  # JAX_PLATFORMS may leave the CPU out
        device = jax.local_devices(backend="cpu")[0]
    hasty = {"xla_backend_optimization_level": 0} if device.platform == "cpu" else None
    return jax.default_device(device)(jax.jit(function, compiler_options=hasty, **options))


def whole_batch(tree: Any) -> Any:
    """Inside a loss: the rows of all devices, in order. Gradients flow back to their owners."""
    return jax.lax.all_gather(tree, AXIS, tiled=True)


def batch_positions(count: int) -> jax.Array:
    """Inside a loss: where this device's `count` examples stand in the whole batch."""
    return jax.lax.axis_index(AXIS) * count + jnp.arange(count)


class Placement:
    """Where the arrays of a batch of some size go, among the devices of one or more hosts."""

    def __init__(self, batch_size: int, devices: Sequence[Any]) -> None:
        devices = sorted(devices, key=lambda device: device.process_index)
        self._one_host = devices[0].process_index == devices[-1].process_index
        per_device = -(-batch_size // len(devices))
        if self._one_host:  # leave out devices that would get nothing but filler
            devices = devices[: -(-batch_size // per_device)]
        mine = [i for i, d in enumerate(devices) if d.process_index == jax.process_index()]
        self.mesh = Mesh(np.array(devices), (AXIS,))
        self.slots = per_device * len(devices)
        self.local_slots = slice(per_device * mine[0], per_device * (mine[-1] + 1))

    def split(self, tree: Any) -> Any:
        """Deal this host's rows to its devices."""
        if self.mesh.size == 1:
            return tree  # a jitted call transfers its arguments ten times faster than device_put
        sharding = NamedSharding(self.mesh, SPLIT)
        if self._one_host:
            return jax.device_put(tree, sharding)

        def deal(rows: np.ndarray) -> jax.Array:
            shape = (self.slots, *rows.shape[1:])
            return jax.make_array_from_process_local_data(sharding, rows, shape)

        return jax.tree.map(deal, tree)

    def copy(self, tree: Any) -> Any:
        """Give every device its own copy. On a CPU it may share the host's memory."""
        sharding = NamedSharding(self.mesh, COPIED)
        if self._one_host:
            return jax.device_put(tree, sharding)
        return jax.make_array_from_process_local_data(sharding, jax.tree.map(np.asarray, tree))


def to_host(tree: Any) -> Any:
    """NumPy copies, which outlive the device buffers that a step reuses."""
    return jax.tree.map(np.array, tree)
