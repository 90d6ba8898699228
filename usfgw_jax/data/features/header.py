"""Where the numbers of a text table begin, and what its columns are called."""

import math
import re

from usfgw_jax.data.features.clock import INDEX, is_clock, parse_time
from usfgw_jax.data.features.number_text import NumberText, without_end_blanks
from usfgw_jax.data.tables.rows import CELL_ERROR
from usfgw_jax.errors import InputError

_UNIT = re.compile(r"[\[(].*[])]|\W*|.*/.*|[mµunck]?[smgNVT]|sec|min|px|deg|rad|Hz|°.|h?Pa")
_SURELY_HEADINGS = 8  # no row of measurements counts through this many columns


def find_header(text: NumberText) -> tuple[int, list[str]]:
    """The first row of values, and a heading for each column or none at all."""
    end = next((row for row in range(len(text)) if _is_numbers(text[row])), len(text) - 1)
    first = text[end]
    titles = {row: cells for row in range(end) if _is_title(cells := text[row], len(first))}
    if fitting := {row: names for row in titles if (names := _as_header(titles[row], first))}:
        row = max(fitting, key=lambda row: len(fitting[row]))
        header = fitting[row]
        if row + 1 in titles and all(map(_UNIT.fullmatch, units := titles[row + 1])):
            for column, name in enumerate(map(" ".join, zip(header, units, strict=False))):
                header[column] = name if is_clock(name) else header[column]
            row += 1
        return row + 1, header
    start = 1 + max(titles, default=-1)
    if _is_counting_header(text, start):
        return start + 1, [cell or INDEX for cell in text[start]]
    if titles and not any(text[start]):
        raise InputError(f"{text.place(start)}: an empty row under a title may be a frame or not")
    if not titles or _is_comment(titles[start - 1]):
        return start, []
    names = without_end_blanks(titles[start - 1])
    if len(names) == len(first) - 1 and first[0] == "1":
        return start, [INDEX, *names]  # as R writes it
    # A header of another width is kept, so that the rows are refused rather than misread.
    is_sentence = not text.delimiter or (len(names) == 1 and " " in names[0])
    return start, [] if is_sentence else names


def _count(cells: list[str]) -> tuple[int, int]:
    """The words and the numbers among the cells. A missing value is neither."""
    words = numbers = 0
    for cell in cells:
        try:
            numbers += not math.isnan(parse_time(cell.replace(",", ".")))
        except ValueError:
            words += 1
    return words, numbers


def _is_numbers(cells: list[str]) -> bool:
    words, numbers = _count(cells)
    return numbers > 0 and words == 0


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not CELL_ERROR.fullmatch(cells[0])


def _is_title(cells: list[str], width: int) -> bool:
    """A title, header or comment, as against a row of values of which one is amiss."""
    words, numbers = _count(cells)
    is_other_shape = len(without_end_blanks(cells)) != width and words >= numbers
    return words > 0 and (not numbers or is_other_shape or is_clock(cells[0]) or _is_comment(cells))


def _as_header(cells: list[str], first: list[str]) -> list[str]:
    """The row as headings for numbers like `first`, if it has one for each column."""
    names = without_end_blanks([cell.lstrip("# ") for cell in cells[cells[0] == "#" :]])
    fits = len(without_end_blanks(first)) <= len(names) <= len(first)
    return [names[0] or INDEX, *names[1:]] if names and fits and all(names[1:]) else []


def _is_counting_header(text: NumberText, row: int) -> bool:
    """pandas heads unnamed columns 0, 1, 2 and so on, which a row of values may also be."""
    cells, below = text[row], text[min(row + 1, len(text) - 1)]
    has_index = cells[:1] == [""] and below[:1] in (["0"], ["1"])
    counted = cells[has_index:]
    if not counted or counted != [str(at) for at in range(len(counted))]:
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
