"""Running a converter as a script."""

import sys
from collections.abc import Callable

import tyro

from usfgw_jax.cli.running import PARSING, exit_status


def run(convert: Callable[..., object]) -> None:
    sys.exit(exit_status("data_prep", lambda: tyro.cli(convert, config=PARSING)))
