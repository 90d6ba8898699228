"""Columns that count frames or tell the time. They are no measurement, but place each row."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from usfgw_jax.data.annotations.spans import parse_seconds
from usfgw_jax.data.features.number_text import parse_number
from usfgw_jax.errors import InputError

INDEX = "index"  # the heading given to pandas' and R's row labels, which have none
_SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **{"us": 1e-6, "µs": 1e-6, "micros": 1e-6, "ns": 1e-9, "min": 60.0},
}
_COUNTER = re.compile(
    r"index|idx|unnamed0|frames?|(frame|sample)(id|idx|index|n[or]|num(ber)?|count)"
)
_TIME = re.compile(
    rf"(t|(?:date|elapsed|unix|epoch)?time(?:stamps?)?|date|elapsed)({'|'.join(_SECONDS_IN)})?"
    r"|(seconds|secs?|millis|milliseconds|micros)(?:elapsed)?"
)
_MOST_FRAMES_A_ROW = 100


@dataclass(frozen=True, eq=False)
class Clock:
    ticks: np.ndarray  # where each row lies, in frames from the start of the recording
    fps: float | None = None

    def frames(self, fps: float | None) -> np.ndarray:
        """Each row's place among frames of this rate: a whole frame, unless the clock drifts."""
        exact = self.ticks * (fps / self.fps if fps and self.fps else 1)
        whole = np.cumsum([round(exact[0]), *np.diff(exact).round().clip(1)])
        return whole if abs(whole - exact).max() < 1 else exact


@lru_cache(4096)
def is_clock(heading: str) -> bool:
    return tells_time(heading) or bool(_COUNTER.fullmatch(_key(heading)))


def tells_time(heading: str) -> bool:
    return bool(_TIME.fullmatch(_key(heading)))


def parse_time(cell: str) -> float:
    """A number as it is, and `0:01:23.5` or an ISO date and time in seconds."""
    if cell[4:5] == "-" and re.match(r"\d{4}-\d\d-\d\d", cell):
        moment = datetime.fromisoformat(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return parse_seconds(cell, "") if ":" in cell else parse_number(cell)


def read_clock(heading: str, times: np.ndarray, example: str, place: Callable[[int], str]) -> Clock:
    """The first row starts the recording. `example` is a cell of the column as it was written."""
    require_advancing(heading, times, place)
    if len(times) == 1:
        return Clock(np.zeros(1))
    elapsed, steps = times - times[0], np.diff(times)
    median = np.quantile(steps, 0.5, method="lower")
    # Jitter lengthens steps as much as it shortens them. Longer ones have lost frames.
    is_gap = steps > max(1.5 * median, 2.1 * median - steps.min())
    frames = np.where(is_gap, (steps / steps[~is_gap].mean()).round(), 1).sum()
    step = elapsed[-1] / frames
    unit = 1.0 if ":" in example else _unit(heading, step)
    # Annotations past the end are refused, but a small shift would go unnoticed.
    if max(1.5 * step, 0.25 / unit if unit else 0) < times[0] < elapsed[-1] and heading != INDEX:
        raise InputError(
            f"{place(0)}: {heading!r} starts at {example}. If the recording starts here, subtract "
            "that from the column. If it starts at 0, add a row for 0 with its other cells empty."
        )
    fps = _plain_rate(elapsed * unit, 1 / (step * unit)) if unit else None
    return sparse_clock(elapsed * unit * fps if unit and fps else elapsed / step, place, fps)


def require_advancing(heading: str, times: np.ndarray, place: Callable[[int], str]) -> None:
    advances = np.isfinite(times) & (np.diff(times, prepend=-np.inf) > 0)
    if not advances.all():
        raise InputError(
            f"{place(int(advances.argmin()))}: {heading!r} is empty, stands still or runs "
            "backwards. Correct the rows, or rename the column if it is a measurement."
        )


def sparse_clock(ticks: np.ndarray, place: Callable[[int], str], fps: float | None = None) -> Clock:
    """Refuse a jump that would fill the memory with missing frames."""
    if ticks[0] < 0 or ticks[-1] > _MOST_FRAMES_A_ROW * (len(ticks) + 100):
        row = int(abs(np.diff(ticks, prepend=0)).argmax())
        raise InputError(f"{place(row)}: the clock jumps so far that 99% of frames have no row")
    return Clock(ticks, fps)


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _unit(heading: str, step: float) -> float | None:
    """In seconds. A time without a unit is in seconds if that gives a rate of 1 to 1,000."""
    match = _TIME.fullmatch(_key(heading))
    if match is None:
        return None
    if heading.lower() in ("ts", "times"):  # their s is no unit
        return _unit("time", step)
    return _SECONDS_IN.get(match[2] or match[3], 1.0 if 0.0009 < step < 0.999 else None)


def _plain_rate(seconds: np.ndarray, rate: float) -> float:
    """The rate with the fewest decimals that fits the times nearly as well as the measured one."""
    frames = (seconds * rate).round()
    allowed = min(0.5, 2 * abs(seconds * rate - frames).max() + 1e-4)
    plain = (round(float(rate), decimals) for decimals in range(6))
    return next((fps for fps in plain if abs(fps - rate) * seconds[-1] <= allowed), float(rate))
