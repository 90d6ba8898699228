"""A flag for each setting of a config, so that any of them can change any preset."""

import re
from dataclasses import field, fields, make_dataclass
from inspect import getdoc
from typing import Annotated, Any, Literal, get_args

from tyro.conf import OmitArgPrefixes

from usfgw_jax.cli.options import unset


def settings_flags(config: Any) -> Any:
    """A parameter type for a command. The help comes from the `Attributes:` of the config."""
    described = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", getdoc(config) or "", re.MULTILINE)
    meanings = {name: " ".join(text.split()) for name, text in described}
    flags = []
    for setting in fields(config):
        kind: Any = setting.type
        if bool in (kind, *get_args(kind)):
            kind = Literal[True, False]
        elif type(None) in get_args(kind):
            kind |= Literal["None"]  # a flag that is left out is None already
        default = "" if setting.default is None else f" (default preset: {setting.default})"
        flag = unset(help=meanings[setting.name] + default)
        flags.append((setting.name, Annotated[kind | None, flag], field(default=None)))
    settings = make_dataclass("Settings", flags, frozen=True)
    settings.__doc__ = "Changes to the preset."
    return Annotated[settings, OmitArgPrefixes]


def given_settings(flags: Any) -> dict[str, Any]:
    given = {name: value for name, value in vars(flags).items() if value is not None}
    return {name: None if value == "None" else value for name, value in given.items()}
