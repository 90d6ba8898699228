"""Time every feature, and print its table for docs/results.md.

uv run python -m experiments.speed [CASE...]
"""

import compileall
from fnmatch import fnmatch
from pathlib import Path

import usfgw_jax
from data_prep.command import run
from experiments.speed.cases import CASES
from experiments.speed.inputs import Inputs
from experiments.speed.timing import time_case
from usfgw_jax.errors import InputError

SCALES = {"small": 1, "large": 10}


def main(cases: tuple[str, ...] = ("*",), /, work: Path = Path("results/speed")) -> None:
    """Print a Markdown table of seconds. Messages go to standard error.

    Args:
        cases: Names from the table, or patterns such as 'align*'.
        work: Where the generated inputs and their trained runs are kept between calls.
    """
    for pattern in cases:
        if not any(fnmatch(case, pattern) for case in CASES):
            raise InputError(f"no case is named {pattern!r}; choose from {', '.join(CASES)}")
    compileall.compile_dir(Path(usfgw_jax.__file__).parent, quiet=1)  # as installing would
    headings = [f"{size}: {way}" for size in SCALES for way in ("command", "Python")]
    _print_row(["case", *headings, "peak GB"])
    _print_row(["---"] * (len(headings) + 2))
    for case in CASES:
        if any(fnmatch(case, pattern) for pattern in cases):
            sizes = [time_case(case, Inputs(work.resolve(), scale)) for scale in SCALES.values()]
            cells = [_cell(seconds) for size in sizes for seconds in (size.command, size.python)]
            _print_row([f"`{case}`", *cells, f"{max(size.gigabytes for size in sizes):.2f}"])


def _cell(seconds: list[float]) -> str:
    return " / ".join(f"{each:.{2 if each < 1 else 1}f}" for each in seconds)


def _print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    run(main)
