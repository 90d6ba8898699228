"""When to checkpoint and when to stop. All hosts decide together."""

import logging
import time
from collections.abc import Callable

from usfgw_jax.runtime.hosts import gather_hosts, on_first_host
from usfgw_jax.runtime.interrupts import stop_for
from usfgw_jax.training.run.checkpoints import Checkpoint
from usfgw_jax.training.run.folder import Run

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 10.0
_TRAINING_PER_SAVING = 20  # slow saves come less often, and so take a twentieth of the time


class Saver:
    def __init__(self, run: Run | None, signals: list[int]) -> None:
        self._run, self._signals = run, signals
        self._due = time.monotonic() + SECONDS_BETWEEN_SAVES

    def offer(
        self,
        checkpoint: Callable[[], Checkpoint],
        take_log: Callable[[], list[dict[str, float]]] = list,
        *,
        last: bool = False,
    ) -> None:
        """Save if it is time, or if a host has had a signal. In that case, stop afterwards."""
        votes = gather_hosts((max(self._signals, default=0), time.monotonic() >= self._due))
        stop, due = map(max, zip(*votes, strict=True))
        if not (stop or due or last):
            return
        log = take_log()
        began = time.monotonic()
        if run := self._run:
            on_first_host(lambda: run.save(checkpoint(), log))
        pause = _TRAINING_PER_SAVING * (time.monotonic() - began)
        self._due = time.monotonic() + max(SECONDS_BETWEEN_SAVES, pause)
        if stop := max(gather_hosts(max([stop, *self._signals]))):
            logger.warning("Saved after %s: continue with `resume=True`.", checkpoint().place)
            raise stop_for(stop)
