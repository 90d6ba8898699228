"""The cells of a CSV file, as text. Each grid comes with a name for messages."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from usfgw_jax.data.text import read_text
from usfgw_jax.errors import InputError

Grid = Iterator[tuple[int, list[str]]]  # rows, with their numbers in the file


def text_grids(path: Path, prose: bool) -> Iterator[tuple[str, Grid]]:
    """The file as each delimiter would part it. With `prose`, no cell spans lines."""
    text = read_text(path)
    for delimiter in ",;\t|":
        yield f"{path}, line", (_parse_lines if prose else _parse)(path, text, delimiter)


def split_line(line: str, delimiter: str, place: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{place}: {error}") from None
    return [cell.strip() for cell in cells]


def _parse_lines(path: Path, text: str, delimiter: str) -> Grid:
    for number, line in enumerate(text.split("\n"), start=1):
        yield number, split_line(line, delimiter, f"{path}, line {number}")


def _parse(path: Path, text: str, delimiter: str) -> Grid:
    # The added blank line comes out as an empty row, unless an open quote swallows it.
    reader = csv.reader(io.StringIO(text + "\n\n"), delimiter=delimiter, skipinitialspace=True)
    number, start, cells = 1, 1, []
    with suppress(csv.Error):
        for cells in reader:
            start, number = number, reader.line_num + 1
            yield start, [cell.strip() for cell in cells]
        if not cells:
            return
        number = start
    raise InputError(f"{path}, line {number}: a quote is never closed, or a cell is too long")
