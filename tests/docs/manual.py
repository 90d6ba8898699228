"""The manual's pages, and a reader who types in their examples."""

import re
import shlex
from pathlib import Path

from usfgw_jax.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """The language and text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def examples(page):
    """Python blocks as strings, and `usfgw` commands as lists of arguments, in order.

    What a command has in brackets is given too. Commands for several hosts are left out.
    """
    for language, text in blocks(page):
        if language == "python":
            yield text
            continue
        for line in re.findall(r"^(?:\$ |uv run )?usfgw (.*)", text, re.MULTILINE):
            if not re.search("--coordinator|--distributed", line):
                yield shlex.split(re.sub(r"[][]", "", line), comments=True)


class Reader:
    """Runs one page's examples in the working directory."""

    def __init__(self, page, capsys):
        self.page = page
        self.remaining = list(examples(page))
        self.names = {}  # the Python examples' variables
        self._capsys = capsys

    def files(self, language):
        return [text for own, text in blocks(self.page) if own == language]

    def run(self, count=None, *, training_flags=()):
        """Run the next examples, or all that remain, and return what each printed."""
        printed = []
        for _ in self.remaining[:count]:
            example = self.remaining.pop(0)
            if isinstance(example, str):
                exec(compile(example, f"an example of {self.page.name}", "exec"), self.names)
            else:
                extra = training_flags if "train" in example[:2] else ()
                assert main([*example, *extra]) == 0, example
            printed.append(self._capsys.readouterr().out)
        return printed
