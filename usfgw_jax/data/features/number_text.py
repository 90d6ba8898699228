"""Matrices written as text: a row a line, under an optional title and header."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from usfgw_jax.data.text import read_lines
from usfgw_jax.errors import InputError

# Columns that count frames or tell the time are no measurement.
_INDEX_HEADING = re.compile(r"index|frames?[\W_]?(id|index|number)?|time(stamp|[\W_]+s\W*)?", re.I)
_MISSING_VALUES = ("na", "n/a", "null", "none")


@dataclass(frozen=True)
class _Body:
    lines: list[tuple[int, str]]  # with their line numbers
    delimiter: str | None  # None stands for any white space
    columns: list[int]  # those that hold features
    headings: tuple[str, ...]  # of those columns


def text_outline(path: Path) -> tuple[tuple[int, int], tuple[str, ...]]:
    """The matrix's shape and column headings, found without converting its numbers."""
    body = _find_body(path)
    return (len(body.lines), len(body.columns)), body.headings


def parse_numbers(path: Path) -> np.ndarray:
    body = _find_body(path)
    rows = [line.replace('"', "") for _, line in body.lines]
    if body.delimiter != "," and not any("." in row for row in rows):
        rows = [row.replace(",", ".") for row in rows]
    try:
        return np.loadtxt(rows, delimiter=body.delimiter, comments=None, ndmin=2)[:, body.columns]
    except ValueError:
        # NumPy's message counts rows from the first number, not lines from the top of the file.
        width = len(_cells(rows[0], body.delimiter))
        for (number, _), row in zip(body.lines, rows, strict=True):
            cells = _cells(row, body.delimiter)
            if len(cells) != width:
                cause = f"{len(cells)} values, where the first row has {width}"
                raise InputError(f"{path}, line {number}: {cause}") from None
            if words := [cell for cell in cells if not _is_number(cell)]:
                raise InputError(f"{path}, line {number}: {words[0]!r} is not a number") from None
        raise


def _find_body(path: Path) -> _Body:
    lines = [(number, line.rstrip(",;")) for number, line in read_lines(path)]
    while lines and not lines[-1][1]:
        lines.pop()
    start = next((index for index, (_, line) in enumerate(lines) if _is_data(line)), None)
    if start is None:
        raise InputError(f"{path}: holds no rows of numbers")
    if start + 1 < len(lines) and _is_counting_header(lines[start][1], lines[start + 1][1]):
        start += 1
    # Dropping a row of empty cells would shift every later frame if it stood for a lost one.
    if empty := [number for number, line in lines[max(start - 1, 0) :] if not line]:
        raise InputError(f"{path}, line {empty[0]}: a row without values. Fill it or delete it.")

    delimiter = _delimiter(lines[start][1])
    first_rows = [_cells(line, delimiter) for _, line in lines[start : start + 2]]
    header = _find_header([_cells(line, delimiter) for _, line in lines[:start]], first_rows)
    columns = [at for at, name in enumerate(header) if not _INDEX_HEADING.fullmatch(name)]
    if not columns:
        raise InputError(f"{path}: holds only frame numbers or times")
    return _Body(lines[start:], delimiter, columns, tuple(header[at] for at in columns))


def _find_header(top_rows: list[list[str]], first_rows: list[list[str]]) -> list[str]:
    """A heading for each column, all empty where no row above the numbers fits them."""
    width = len(first_rows[0])
    # pandas and R number the rows in a first column that has no heading.
    is_numbered = [row[0] for row in first_rows] in (["0", "1"], ["1", "2"])
    for row in top_rows:
        names = [name for name in row if name and name != "#"]
        if len(names) == width or (is_numbered and 0 < len(names) == width - 1):
            return ["index", *names][-width:]
    return [""] * width


def _is_data(line: str) -> bool:
    cells = [cell for cell in _cells(line.replace("#N/A", "NA"), _delimiter(line)) if cell]
    values = [
        cell
        for cell in cells
        if _is_number(cell.replace(",", ".")) or cell.lower() in _MISSING_VALUES
    ]
    return 2 * len(values) > len(cells) and not cells[0].startswith("#")


def _is_counting_header(line: str, next_line: str) -> bool:
    """pandas heads unnamed columns 0, 1, 2 and so on."""
    numbers = [cell for cell in _cells(line, _delimiter(line)) if _is_number(cell)]
    counts = bool(numbers) and numbers == [str(index) for index in range(len(numbers))]
    return counts and (len(numbers) > 3 or (len(numbers) > 1 and "." in next_line))


def _delimiter(line: str) -> str | None:
    """Beside semicolons or tabs, commas are decimal marks."""
    return next((mark for mark in ";\t|," if mark in line), None)


def _cells(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip(' "') for cell in line.split(delimiter)]


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
