"""Running a converter or a benchmark as a script."""

import sys
from collections.abc import Callable
from pathlib import Path

import tyro

from usfgw_jax.cli.running import PARSING, exit_status


def run(convert: Callable[..., object]) -> None:
    sys.exit(exit_status(Path(sys.argv[0]).stem, lambda: tyro.cli(convert, config=PARSING)))
