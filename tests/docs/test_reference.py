"""docs/api.md is complete, and says what the code says."""

import inspect
import re
from dataclasses import fields

import pytest

import usfgw_jax as uf
from tests.docs.manual import ROOT
from usfgw_jax.cli.main import main

REFERENCE = (ROOT / "docs" / "api.md").read_text("utf-8")
CODE = [" ".join(span.split()) for span in re.findall("`(.*?)`", REFERENCE, re.DOTALL)]
# Like `uf.load(run)` or `Alignment.plan`: an owner, a name, and perhaps a signature.
ENTRIES = [
    match.groups() for span in CODE if (match := re.fullmatch(r"(uf|[A-Z]\w+)\.(\w+)(\(.*)?", span))
]


def signature(function):
    """Without annotations, and without what Python and Flax pass by themselves."""
    hidden = {"self", "parent", "name"} if hasattr(function, "setup") else {"self"}
    parameters = inspect.signature(function).parameters.values()
    shown = [p.replace(annotation=p.empty) for p in parameters if p.name not in hidden]
    return str(inspect.Signature(shown))


def flags(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


@pytest.fixture
def commands(capsys, monkeypatch):
    """Each command's help."""
    monkeypatch.setenv("COLUMNS", "300")

    def helps(*words):
        with pytest.raises(SystemExit):
            main([*words, "--help"])
        text = capsys.readouterr().out
        subcommands = re.search(r"usage:.*\[-h\] \{(.*)\}$", text, re.MULTILINE)
        if not subcommands:
            return {" ".join(words): text}
        return {k: v for name in subcommands[1].split(",") for k, v in helps(*words, name).items()}

    return helps()


def test_every_public_name_is_there_and_every_function_has_its_signature():
    assert {name for owner, name, _ in ENTRIES if owner == "uf"} == set(uf.__all__)
    functions = {name for name in uf.__all__ if not inspect.isclass(getattr(uf, name))}
    assert functions <= {name for owner, name, written in ENTRIES if owner == "uf" and written}


def test_signatures_and_attributes_match():
    for owner, name, written in ENTRIES:
        holder = uf if owner == "uf" else getattr(uf, owner)
        if written:
            assert written == signature(getattr(holder, name)), f"{owner}.{name}"
        else:
            assert hasattr(holder, name) or name in holder.__annotations__, f"{owner}.{name}"


def test_the_settings_and_their_defaults_match():
    first_cells = " ".join(re.findall(r"^\| (`\w+=.*?) \|", REFERENCE, re.MULTILINE))
    written = set(re.findall("`(.*?)`", first_cells))
    assert written == {f"{field.name}={field.default!r}" for field in fields(uf.Config)}


def test_every_command_is_there_with_its_arguments_and_flags(commands):
    groups = dict(re.findall(r"^\| (\*\w+\*) \|(.*)", REFERENCE, re.MULTILINE))
    groups["*settings*"] = " ".join(
        "--" + field.name.replace("_", "-") for field in fields(uf.RetrievalConfig)
    )
    rows = re.findall(r"^\| `usfgw ([a-z ]*[a-z])(.*?)` \|(.*)", REFERENCE, re.MULTILINE)
    assert {command for command, _, _ in rows} == commands.keys()
    for command, arguments, rest in rows:
        rest = re.sub(r"\*\w+\*", lambda group: groups[group[0]], rest)
        options = " ".join(re.findall(r"^\W*(--\S+)", commands[command], re.MULTILINE))
        assert flags(arguments + rest) == flags(options), command
        positional = re.findall(r"^\W (\[?[A-Z]{3,}\S*)  ", commands[command], re.MULTILINE)
        assert arguments.partition("--")[0].split() == positional, command
