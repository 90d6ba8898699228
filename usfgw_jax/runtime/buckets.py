"""Choose a few padded sizes for many lengths, because every distinct shape is compiled anew."""

from collections.abc import Sequence

import numpy as np


def round_up(size: int, per_octave: int, least_step: int = 4) -> int:
    """The next size of a ladder that has `per_octave` even steps between two powers of two.

    >>> round_up(65, 1), round_up(65, 4), round_up(5, 8)
    (128, 80, 8)
    """
    step = max(least_step, (1 << max(0, size.bit_length() - 1)) // per_octave)
    return max(1, -(-size // step)) * step


def bucket_sizes(
    lengths: Sequence[int], count: int = 4, *, power: float = 1.0, multiple: int = 8
) -> list[int]:
    """The padded size for each length: at most `count` distinct multiples of `multiple`.

    They minimise the total work, taken to be `size ** power` an item.

    >>> bucket_sizes([10, 12, 100, 90, 15], count=2)
    [16, 16, 104, 104, 16]
    """
    rounded = -(-np.asarray(lengths, dtype=np.int64) // multiple) * multiple
    sizes, items = np.unique(rounded, return_counts=True)
    if len(sizes) <= count:
        return rounded.tolist()

    # work[end, start]: the items of sizes[start], ..., sizes[end], all padded to sizes[end].
    through = np.cumsum(items)
    covered = through[:, None] - (through - items)
    work = np.where(covered > 0, covered * sizes[:, None].astype(float) ** power, np.inf)
    best, starts = work[:, 0], []
    for _ in range(count - 1):
        totals = work + np.concatenate([[0], best[:-1]])
        best = totals.min(1)
        starts.append(totals.argmin(1))

    ends = [len(sizes) - 1]
    for start in reversed(starts):
        if start[ends[0]] > 0:
            ends.insert(0, start[ends[0]] - 1)
    chosen = sizes[ends]
    return chosen[np.searchsorted(chosen, rounded)].tolist()
