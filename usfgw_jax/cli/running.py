"""What every command does around its work: parsing, logging and the exit status."""

import io
import logging
import sys
from collections.abc import Callable

from tyro import conf

from usfgw_jax.errors import InputError

PARSING = conf.FlagCreatePairsOff, conf.DisallowNone, conf.PositionalMetavarFromFieldName


def exit_status(program: str, work: Callable[[], object]) -> int:
    """Do the work. Bad input gets a message and status 2, with no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that it cannot encode must not crash
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("usfgw_jax").setLevel(logging.INFO)
    try:
        work()
    except (InputError, OSError) as error:
        print(f"{program}: {_describe(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename2 or error.filename}: {error.strerror}"
    return str(error)
