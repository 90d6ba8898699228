"""Where the numbers of a text table begin, and what its columns are called."""

import math
import re
from itertools import takewhile

from usfgw_jax.data.features.clock import is_clock, parse_time
from usfgw_jax.data.features.number_text import NumberText, without_end_blanks
from usfgw_jax.data.tables.rows import HEADER_DEPTH
from usfgw_jax.errors import InputError

INDEX = "index"  # the heading given to pandas' and R's row labels, which have none
_UNIT = re.compile(r"[\[(].*[])]|\W*|.*/.*|[mµunck]?[smgNVT]|sec|min|px|deg|rad|Hz|°.|h?Pa")
_SURELY_HEADINGS = 8  # no row of measurements counts through this many columns


def find_header(text: NumberText) -> tuple[int, list[str]]:
    """The first row of numbers, and a heading for each column or none at all."""
    rows = (text[at] for at in range(min(len(text), HEADER_DEPTH)))
    top = [*takewhile(lambda cells: _words(cells) or not _numbers(cells), rows)]
    if len(top) >= min(len(text), HEADER_DEPTH):  # every row has a word, which will be named
        return int(not _numbers(top[0])), without_end_blanks(top[0]) * (not _numbers(top[0]))
    first = text[len(top)]
    if _is_counting_header(text, len(top)):
        return len(top) + 1, [cell or INDEX for cell in first]
    headings = {at: cells for at, cells in enumerate(top) if _is_heading(cells, len(first))}
    start = 1 + max(headings, default=-1)
    fitting = {at: names for at, cells in headings.items() if (names := _fit(cells, first))}
    if not fitting:
        above = without_end_blanks(top[start - 1]) if start else ["#"]
        if len(above) == len(first) - 1 and first[0] == "1" and above[0][:1] != "#":
            return start, [INDEX, *above]  # as R writes it
        is_title = above[0][:1] == "#" or not text.delimiter or (" " in above[0] and not above[1:])
        return start, [] if is_title else above
    at = max(fitting, key=lambda at: len(fitting[at]))
    header, units = fitting[at], top[at + 1 : at + 2]
    if at + 1 in headings and all(map(_UNIT.fullmatch, units[0])):
        for column, unit in enumerate(units[0][: len(header)]):
            header[column] += f" {unit}" * is_clock(f"{header[column]} {unit}")
        at += 1
    return at + 1, header


def _numbers(cells: list[str]) -> int:
    return sum(not math.isnan(_value(cell) or 0) for cell in cells) - _words(cells)


def _words(cells: list[str]) -> int:
    return sum(_value(cell) is None for cell in cells)


def _value(cell: str) -> float | None:
    try:
        return parse_time(cell.replace(",", "."))
    except ValueError:
        return None


def _is_heading(cells: list[str], width: int) -> bool:
    """As against a row of numbers in which something is amiss."""
    words, numbers = _words(cells), _numbers(cells)
    is_other_shape = len(without_end_blanks(cells)) != width and words >= numbers
    return bool(words) and (
        not numbers or is_other_shape or is_clock(cells[0]) or cells[0][:1] == "#"
    )


def _fit(cells: list[str], first: list[str]) -> list[str]:
    """The row as headings for numbers like `first`, if it has one for each column."""
    names = without_end_blanks([cell.lstrip("# ") for cell in cells[cells[0] == "#" :]])
    fits = len(without_end_blanks(first)) <= len(names) <= len(first)
    if not (names and fits and all(names[1:])):
        return []
    return [names[0] or INDEX, *names[1:]]


def _is_counting_header(text: NumberText, row: int) -> bool:
    """pandas heads unnamed columns 0, 1, 2 and so on, which a row of numbers may also be."""
    cells, below = text[row], text[min(row + 1, len(text) - 1)]
    has_index = cells[0] == "" and below[0] in ("0", "1")
    counted = cells[has_index:]
    if row or counted != [str(at) for at in range(len(counted))]:
        return False
    has_decimals = any("." in cell or "," in cell for cell in below)
    if (has_index and counted[1:]) or (has_decimals and len(counted) >= _SURELY_HEADINGS):
        return True
    if has_decimals or len(counted) > 3:
        raise InputError(
            f"{text.place(row)}: {','.join(cells[:4])} may be pandas' column headings or the "
            "first frame. Put a row of names first, in its place or above it."
        )
    return False
