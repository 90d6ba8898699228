"""Matrices written as text: a row a line, under an optional title and header."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from usfgw_jax.data.text import read_lines
from usfgw_jax.errors import InputError

# Columns that count frames or tell the time are no measurement. pandas leaves its index unnamed.
_INDEX_HEADING = re.compile(
    r"|index|frames?(\W|_)?(id|index|number)?|time(stamp|\W*s\W*|_s)?", re.I
)


def text_shape(path: Path) -> tuple[int, int]:
    """The matrix's shape, found without converting its numbers."""
    lines, _, columns = _find_body(path)
    return len(lines), len(columns)


def parse_numbers(path: Path) -> np.ndarray:
    lines, delimiter, columns = _find_body(path)
    try:
        return _convert((line for _, line in lines), delimiter)[:, columns]
    except ValueError:
        width = len(_cells(lines[0][1], delimiter))
        for number, line in lines:
            cells = _cells(line, delimiter)
            if len(cells) != width:
                cause = f"{len(cells)} values, where the first row has {width}"
                raise InputError(f"{path}, line {number}: {cause}") from None
            if words := [cell for cell in cells if not _is_number(cell)]:
                raise InputError(f"{path}, line {number}: {words[0]!r} is not a number") from None
        raise


def _find_body(path: Path) -> tuple[list[tuple[int, str]], str | None, list[int]]:
    """The numbered lines that hold numbers, their delimiter, and the columns to keep."""
    lines = [(number, line) for number, line in read_lines(path) if line.strip(",;")]
    start = next((index for index, (_, line) in enumerate(lines) if _is_data(line)), None)
    if start is None:
        raise InputError(f"{path}: holds no rows of numbers")
    delimiter = _delimiter(lines[start][1])
    columns = list(range(len(_cells(lines[start][1], delimiter))))
    header = _cells(lines[start - 1][1], delimiter) if start else []
    if len(header) == len(columns):
        columns = [column for column in columns if not _INDEX_HEADING.fullmatch(header[column])]
    if not columns:
        raise InputError(f"{path}: holds only frame numbers or times")
    return lines[start:], delimiter, columns


def _is_data(line: str) -> bool:
    cells = _cells(line, _delimiter(line))
    numbers = [cell for cell in cells if _is_number(cell)]
    # pandas heads unnamed columns 0, 1, 2 and so on.
    is_counting = len(numbers) > 1 and numbers == [str(index) for index in range(len(numbers))]
    return 2 * len(numbers) > len(cells) and not is_counting


def _delimiter(line: str) -> str | None:
    """None stands for any white space. Beside semicolons or tabs, commas are decimal marks."""
    return next((mark for mark in ";\t|," if mark in line), None)


def _cells(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip(' "') for cell in line.rstrip(",;").split(delimiter)]


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def _convert(lines: Iterable[str], delimiter: str | None) -> np.ndarray:
    rows = (line.rstrip(",;").replace('"', "") for line in lines)
    if delimiter != ",":
        rows = (row.replace(",", ".") for row in rows)
    return np.loadtxt(rows, delimiter=delimiter, comments=None, ndmin=2)
