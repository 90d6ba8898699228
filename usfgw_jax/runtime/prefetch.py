"""Work ahead in threads, so that reading files overlaps computing."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from functools import lru_cache
from itertools import count, islice, takewhile

from threadpoolctl import ThreadpoolController


def prefetch[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = 1
) -> Generator[Result, None, None]:
    """Like `map`, but a few items ahead of the reader, and never more: memory stays bounded."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def ahead[Item](items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items, made in another thread a little before they are asked for."""
    with closing(prefetch(lambda _: list(islice(items, 1)), count())) as made:
        for item in takewhile(bool, made):
            yield from item


def single_threaded_blas() -> AbstractContextManager[object]:
    """NumPy's own threads gain nothing on one video's matrices, and take the cores from ours."""
    return _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """The search is slow, and only new `modules` can have brought a further BLAS."""
    return ThreadpoolController()
