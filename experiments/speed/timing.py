"""One case's times. All work is done in new processes, so that none inherits memory or caches."""

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from experiments.commands import Commands
from experiments.speed.cases import CASES, OUT
from experiments.speed.inputs import Inputs


class Times(NamedTuple):
    command: list[float]  # cold, then warm
    python: list[float]  # the same, or none
    gigabytes: float  # the commands' peak


def time_case(case: str, inputs: Inputs) -> Times:
    command = _in_new_process(_prepare, case, inputs)
    is_slow = case.endswith("train") and inputs.scale > 1  # the small size shows what warmth saves
    states = ["cold"] if is_slow else ["cold", "warm"]
    with tempfile.TemporaryDirectory() as scratch:
        usfgw = Commands(Path(scratch))
        usages = [
            usfgw.measure(*(state if part == OUT else part for part in command), cache="cache")
            for state in states
        ]
        python = _in_new_process(_time_calls, case, inputs, Path(scratch, "python"), states)
    seconds, gigabytes, *_ = zip(*usages, strict=True)
    return Times(list(seconds), python, max(gigabytes))


def _prepare(case: str, inputs: Inputs) -> Sequence[str | Path]:
    return CASES[case](inputs).command


def _time_calls(case: str, inputs: Inputs, scratch: Path, states: list[str]) -> list[float]:
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    call, seconds = CASES[case](inputs).call, []
    if call:
        for state in states:
            began = time.perf_counter()
            call(scratch / state)
            seconds.append(time.perf_counter() - began)
    return seconds


def _in_new_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
