"""The progress bar, the metrics log and the counts of what went wrong."""

import logging
from collections import deque
from typing import Any

import jax
from tqdm import tqdm

from usfgw_jax.errors import InputError
from usfgw_jax.runtime.hosts import is_first_host

logger = logging.getLogger(__name__)

_MOST_SKIPPED_IN_A_ROW = 100


class Progress:
    """Reads a dispatch's metrics only once the next is queued, so that the devices never wait."""

    def __init__(self, step: int, steps: int, counts: dict[str, int]) -> None:
        self.counts = {"skipped_steps": 0, "unconverged_solves": 0, "skipped_in_a_row": 0, **counts}
        self._steps = steps
        self._in_flight: deque[tuple[range, dict[str, jax.Array]]] = deque()
        self._log: list[dict[str, float]] = []
        hidden = None if is_first_host() else True  # None: shown on a terminal only
        self._bar = tqdm(desc="training", total=steps, initial=step, unit="step", disable=hidden)

    def add(self, steps: range, metrics: dict[str, jax.Array]) -> None:
        """Each metric begins with a value for each of `steps`."""
        self._in_flight.append((steps, jax.copy_to_host_async(metrics)))
        if len(self._in_flight) > 1:
            self._read_oldest()

    def note(self, step: int, values: dict[str, float]) -> None:
        """Log values that were made on the host."""
        self._catch_up()
        if values:
            self._log.append({"step": step, **{k: float(v) for k, v in values.items()}})

    def take_log(self) -> list[dict[str, float]]:
        """Wait for every step, and hand over the lines that are new."""
        self._catch_up()
        log, self._log = self._log, []
        return log

    def report(self) -> None:
        self.close()
        if not is_first_host():
            return
        if skipped := self.counts["skipped_steps"]:
            logger.warning("%d of %d steps were skipped as not finite.", skipped, self._steps)
        if unconverged := self.counts["unconverged_solves"]:
            logger.warning("%d solves in training stopped before they converged.", unconverged)

    def close(self) -> None:
        self._bar.close()

    def _catch_up(self) -> None:
        while self._in_flight:
            self._read_oldest()

    def _read_oldest(self) -> None:
        steps, metrics = self._in_flight.popleft()
        columns = {"step": steps} | {name: values.tolist() for name, values in metrics.items()}
        for values in zip(*columns.values(), strict=False):
            self._record(dict(zip(columns, values, strict=True)))
        self._bar.set_postfix_str(f"loss {self._log[-1]['loss']:.4g}", refresh=False)
        self._bar.update(len(steps))

    def _record(self, line: dict[str, Any]) -> None:
        self._log.append(line)
        counts = self.counts
        counts["unconverged_solves"] += int(line.get("unconverged", 0))
        counts["skipped_steps"] += line["skipped"]
        counts["skipped_in_a_row"] = counts["skipped_in_a_row"] + 1 if line["skipped"] else 0
        if counts["skipped_in_a_row"] >= min(_MOST_SKIPPED_IN_A_ROW, self._steps):
            raise InputError(
                f"the loss or its gradient was not finite for {counts['skipped_in_a_row']} steps "
                f"in a row, up to step {line['step']}: check the loss, or lower the learning rate"
            )
