"""Numbers in text, a row a line. Nothing that may be a row is ever passed over."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from usfgw_jax.data.tables.grids import split_line
from usfgw_jax.data.text import read_text, refuse_doubtful_commas
from usfgw_jax.errors import InputError

_MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "null", "none"})

Parser = Callable[[str], float]


def parse_number(cell: str) -> float:
    """NaN for the ways in which programs write a missing value."""
    return math.nan if cell.lower() in _MISSING else float(cell)


class NumberText:
    """A file's rows, which are its lines that are not blank."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = read_text(path).split("\n")
        while lines and not lines[-1].strip(" "):
            lines.pop()
        last = [*islice((line for line in lines[::-1] if re.search(r"\d", line)), 2)]
        if not last:
            raise InputError(f"{path}: holds no rows of numbers")
        # Beside semicolons or tabs, commas are decimal marks.
        self.delimiter = next((mark for mark in ";\t|," if mark in "".join(last)), None)
        keep_blank = len(self._split(last[0])) == 1  # in one column, that is an empty cell
        self._numbers = [at for at, line in enumerate(lines, 1) if keep_blank or line.lstrip(" ")]
        self._lines = [lines[number - 1] for number in self._numbers]

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, row: int) -> list[str]:
        return self._split(self._lines[row])

    def place(self, row: int) -> str:
        return f"{self.path}, line {self._numbers[row]}"

    def numbers(
        self, start: int = 0, width: int = 0, parsers: Mapping[int, Parser] | None = None
    ) -> np.ndarray:
        """The rows from `start` on. `parsers` are for columns whose cells may not be numbers."""
        lines = self._lines[start:]
        if not lines:
            raise InputError(f"{self.path}: holds no rows of numbers")
        with suppress(ValueError):  # NumPy is quick, but reads only plain numbers
            values = np.loadtxt(lines, delimiter=self.delimiter, comments=None, ndmin=2)
            if values.shape == (len(lines), width or values.shape[1]):
                return values
        rows = [*map(self._split, lines)]
        width = width or max(1, *(len(without_end_blanks(cells)) for cells in rows))
        while not any(rows[-1]) and len(rows[-1]) != width and rows[1:]:
            rows.pop()  # a spreadsheet's leftovers, unlike frames without values
        if not any("." in line for line in lines):
            refuse_doubtful_commas([cell for cells in rows for cell in cells], self.path)
            rows = [[cell.replace(",", ".") for cell in cells] for cells in rows]
        each = [(parsers or {}).get(column, parse_number) for column in range(width)]
        return np.array([self._parse(row, cells, each) for row, cells in enumerate(rows, start)])

    def placed_numbers(
        self, start: int, width: int, parsers: Mapping[int, Parser] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows and their `numbers`, where a column places each row: an empty one is no frame."""
        values = self.numbers(start, width, parsers)
        filled = np.flatnonzero(~np.isnan(values).all(axis=1))
        return start + filled, values[filled]

    def places(self, rows: np.ndarray) -> Callable[[int], str]:
        """`place` for the nth of these rows."""
        return lambda nth: self.place(rows[nth])

    def _split(self, line: str) -> list[str]:
        if self.delimiter is None:
            return [cell.strip('"') for cell in line.split()]
        return split_line(line, self.delimiter, str(self.path))

    def _parse(self, row: int, cells: list[str], parsers: list[Parser]) -> list[float]:
        width = len(parsers)
        if not any(cells):
            return [math.nan] * width
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{self.place(row)}: {len(cells)} values, in a table of {width} columns"
            )
        values = []
        for parse, cell in zip(parsers, cells, strict=False):
            try:
                values.append(parse(cell))
            except ValueError:
                raise InputError(
                    f"{self.place(row)}: {cell!r} is not a number. A table of features holds only "
                    "plain numbers, empty cells and ISO times."
                ) from None
        return values


def without_end_blanks(cells: list[str]) -> list[str]:
    return cells[: next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)]
