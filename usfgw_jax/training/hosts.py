"""Several processes that work as one. On a single host, every helper is trivial.

JAX is imported late, because the command line reads `Cluster` before it needs JAX.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from usfgw_jax.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# A host that fails alone waits this long for the others to end, and then takes them down.
_SECONDS_TO_END_TOGETHER = 30


@dataclass(frozen=True)
class Cluster:
    """Run on several hosts: give the same command on each."""

    distributed: bool = False
    """Find the other hosts from the environment (Slurm, Open MPI or a TPU pod)."""
    coordinator: str | None = None
    """Or name them: HOST:PORT of process 0, with --processes and --process-id."""
    processes: int | None = None
    """How many processes take part."""
    process_id: int | None = None
    """Which of them this is, from 0."""

    def join(self) -> None:
        """Meet the other hosts, if any were asked for. Call it before JAX computes anything."""
        if self == Cluster():
            return
        import jax

        # Left to itself, even a coordinator on loopback would listen on every interface.
        on_loopback = (self.coordinator or "").startswith(("127.", "localhost:", "[::1]:"))
        if not self.distributed and None in (self.coordinator, self.processes, self.process_id):
            raise InputError("give --coordinator, --processes and --process-id together")
        if self.coordinator is not None and not self.coordinator.rpartition(":")[2].isdigit():
            raise InputError(f"--coordinator must be HOST:PORT, not {self.coordinator!r}")
        try:
            jax.distributed.initialize(
                self.coordinator,
                self.processes,
                self.process_id,
                cluster_detection_method=None if self.distributed else "deactivate",
                coordinator_bind_address=self.coordinator if on_loopback else None,
                shutdown_timeout_seconds=_SECONDS_TO_END_TOGETHER,
            )
        except ValueError as error:
            raise InputError(
                f"cannot join a cluster (see --coordinator, --processes and --process-id): {error}"
            ) from error


def is_first_host() -> bool:
    import jax

    return jax.process_index() == 0


def host_share(items: Sequence[Item]) -> Sequence[Item]:
    """This host's items. They are dealt in turn, so that sorted items spread evenly."""
    import jax

    return items[jax.process_index() :: jax.process_count()]


def gather_hosts(value: Item) -> list[Item]:
    """Every host's value, on every host."""
    import jax
    import numpy as np
    from jax.experimental.multihost_utils import process_allgather

    if jax.process_count() == 1:
        return [value]
    payload = pickle.dumps(value)
    longest = int(process_allgather(np.int32(len(payload))).max())
    # Each new length compiles, so pad to a power of two. Unpickling ignores what trails.
    padded = np.frombuffer(payload.ljust(1 << longest.bit_length()), np.uint8)
    return [pickle.loads(row.tobytes()) for row in process_allgather(padded)]


def sum_hosts(tree: Any) -> Any:
    """The sum of every host's arrays, at their own precision."""
    import jax

    return jax.tree.map(lambda *parts: sum(parts[1:], parts[0]), *gather_hosts(tree))


def on_each_host(function: Callable[[], Result]) -> list[Result]:
    """Every host's result. If one host fails, all raise its error, so that none waits for it."""
    try:
        result = function()
    except Exception as error:
        readable = isinstance(error, InputError | OSError)
        gather_hosts((None, error if readable else RuntimeError(f"a host failed: {error!r}")))
        raise
    outcomes = gather_hosts((result, None))
    for _, failure in outcomes:
        if failure is not None:
            raise failure
    return [result for result, _ in outcomes]


def on_first_host(function: Callable[[], Result]) -> Result:
    """Run `function` once in the whole cluster; every host gets its result or its error."""
    results: list[Any] = on_each_host(lambda: function() if is_first_host() else None)
    return results[0]


def map_hosts(
    function: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
) -> list[Result]:
    """All results in order. `function` sees this host's items, and gives a result for each."""
    shares = on_each_host(lambda: function(host_share(items)))
    return [shares[i % len(shares)][i // len(shares)] for i in range(len(items))]
