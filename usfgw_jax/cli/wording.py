"""The library's messages name Python arguments. On the command line they become flags."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from typing import Annotated, Any, get_args, get_origin

_ARGUMENT = re.compile(r"`(\w+)(?:=([^`]+))?`")


def flags_of(command: Callable[..., Any]) -> dict[str, str]:
    """How each of a command's arguments is typed, by its name in Python."""
    return dict(_flags(command))


def with_flags(message: str, flags: Mapping[str, str]) -> str:
    """`fps=5` becomes --fps 5, and `resume=True` becomes --resume. Other code stays as it is."""

    def reword(match: re.Match[str]) -> str:
        name, value = match.groups()
        if name not in flags:
            return match[0]
        if value in ("True", "False") and flags[name].startswith("--no-") == (value == "True"):
            return f"no {flags[name]}"
        if value in (None, "True", "False"):
            return flags[name]
        words = (word.strip("\"' ") for word in value.strip("()[]").split(","))
        return " ".join([flags[name], *filter(None, words)])

    return _ARGUMENT.sub(reword, message)


def _flags(command: Callable[..., Any]) -> Iterator[tuple[str, str]]:
    for name, parameter in inspect.signature(command).parameters.items():
        kind, notes = parameter.annotation, []
        if get_origin(kind) is Annotated:
            kind, *notes = get_args(kind)
        if isinstance(kind, type) and is_dataclass(kind):
            yield from _flags(kind)
        elif parameter.kind is parameter.POSITIONAL_ONLY:
            metavar = _noted(notes, "metavar") or name.upper().replace("_", "-")
            yield name, metavar.rstrip(". ")
        else:
            typed = _noted(notes, "name") or name
            prefix = "--no-" if parameter.default is True else "--"
            yield from dict.fromkeys((name, typed), prefix + typed.replace("_", "-")).items()


def _noted(notes: list[Any], field: str) -> str | None:
    """From a `tyro.conf.arg` among a parameter's annotations."""
    return next(filter(None, (getattr(note, field, None) for note in notes)), None)
