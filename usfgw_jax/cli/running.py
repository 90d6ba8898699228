"""What every command does around its work: parsing, logging and the exit status."""

import io
import logging
import sys
from collections.abc import Callable
from typing import Any

from tyro import conf

from usfgw_jax.cli.wording import flags_of, with_flags
from usfgw_jax.errors import InputError

PARSING = conf.FlagCreatePairsOff, conf.DisallowNone, conf.PositionalMetavarFromFieldName


def exit_status(
    program: str, work: Callable[[], object], command: Callable[..., Any] | None = None
) -> int:
    """Do the work. Bad input gets a message and status 2, with no traceback.

    Messages name the arguments of `command` as its flags.
    """
    flags = flags_of(command) if command else {}
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that it cannot encode must not crash
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(_FlagFormatter(flags))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("usfgw_jax").setLevel(logging.INFO)
    try:
        work()
    except (InputError, OSError) as error:
        print(f"{program}: {with_flags(_describe(error), flags)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


class _FlagFormatter(logging.Formatter):
    def __init__(self, flags: dict[str, str]) -> None:
        super().__init__()
        self._flags = flags

    def format(self, record: logging.LogRecord) -> str:
        return with_flags(super().format(record), self._flags)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename2 or error.filename}: {error.strerror}"
    return str(error)
