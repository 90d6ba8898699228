"""Tell whether a run is being resumed with the data and settings that it began with."""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from usfgw_jax.data.dataset import Features
from usfgw_jax.runtime.hosts import map_hosts
from usfgw_jax.runtime.prefetch import prefetch

_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Example:
    name: str
    features: Features
    labels: Any  # whatever else training sees of it, as JSON


def fingerprint(examples: Sequence[Example]) -> list[dict[str, str]]:
    """A name and two checksums for each example. Each host reads its share, in full."""
    readers = min(4, os.cpu_count() or 1)
    return map_hosts(lambda share: list(prefetch(_summarise, share, readers)), examples)


def _summarise(example: Example) -> dict[str, str]:
    frames, width = example.features.shape
    chunk = max(1, _VALUES_AT_ONCE // width)
    checksum = 0
    for start in range(0, frames, chunk):
        values = example.features.read(slice(start, start + chunk))
        checksum = zlib.crc32(np.ascontiguousarray(values, "<f4").data, checksum)
    labels = zlib.crc32(json.dumps(example.labels, sort_keys=True).encode())
    return {
        "name": example.name,
        "features": f"{frames}x{width} {checksum:08x}",
        "labels": f"{labels:08x}",
    }


def differences(
    before: Any, now: Any, name: str = "", *, ignore_new: bool = False
) -> Iterator[str]:
    """Name each place where two JSON values differ."""
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before if ignore_new else before | now:
            place = f"{name}.{key}".lstrip(".")
            yield from differences(before.get(key), now.get(key), place, ignore_new=ignore_new)
    elif before != now:
        yield f"{name} was {before!r} and is now {now!r}"


def data_differences(before: list[dict[str, str]], now: list[dict[str, str]]) -> Iterator[str]:
    """Name each example in which two fingerprints differ."""
    old, new = ({entry["name"]: entry for entry in entries} for entries in (before, now))
    yield from (f"{name} is missing" for name in old if name not in new)
    yield from (f"{name} is new" for name in new if name not in old)
    for name in filter(new.__contains__, old):
        for part in ("features", "labels"):
            if old[name][part] != new[name][part]:
                yield f"the {part} of {name} have changed"
    if old == new and before != now:
        yield "the examples come in another order"
