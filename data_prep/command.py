"""Running a converter as a script."""

import logging
import sys
from collections.abc import Callable

import tyro

from usfgw_jax.errors import InputError


def run(convert: Callable[..., object]) -> None:
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    try:
        tyro.cli(convert)
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
