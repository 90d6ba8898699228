"""Several processes that work as one. On a single host, every helper is trivial."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from usfgw_jax.errors import InputError


def is_first_host() -> bool:
    return jax.process_index() == 0


def host_share[Item](items: Sequence[Item]) -> Sequence[Item]:
    """This host's items. They are dealt in turn, so that sorted items spread evenly."""
    return items[jax.process_index() :: jax.process_count()]


def gather_hosts[Item](value: Item) -> list[Item]:
    """Every host's value, on every host."""
    if jax.process_count() == 1:
        return [value]
    payload = pickle.dumps(value)
    longest = int(process_allgather(np.int32(len(payload))).max())
    # Each new length compiles, so pad to a power of two. Unpickling ignores what trails.
    padded = np.frombuffer(payload.ljust(1 << longest.bit_length()), np.uint8)
    return [pickle.loads(row.tobytes()) for row in process_allgather(padded)]


def sum_hosts(tree: Any) -> Any:
    """The sum of every host's arrays, at their own precision."""
    return jax.tree.map(lambda *parts: sum(parts[1:], parts[0]), *gather_hosts(tree))


def on_each_host[Result](function: Callable[[], Result]) -> list[Result]:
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


def on_first_host[Result](function: Callable[[], Result]) -> Result:
    """Run `function` once in the whole cluster; every host gets its result or its error."""
    results: list[Any] = on_each_host(lambda: function() if is_first_host() else None)
    return results[0]


def map_hosts[Item, Result](
    function: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
) -> list[Result]:
    """All results in order. `function` sees this host's items, and gives a result for each."""
    shares = on_each_host(lambda: function(host_share(items)))
    return [shares[i % len(shares)][i // len(shares)] for i in range(len(items))]
