"""Tables with named columns, from CSV files and workbooks."""

import re
import string
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from usfgw_jax.data.names import find_file
from usfgw_jax.data.tables.grids import Grid, text_grids, workbook_grids
from usfgw_jax.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)

# Headings that people give to the two columns that most tables have.
VIDEO_HEADINGS = (
    *("video", "videos", "video id", "video name", "video file"),
    *("file", "file name", "recording", "clip"),
)
ACTION_HEADINGS = (
    *("action", "actions", "action name", "label", "labels"),
    *("behavior", "behaviors", "behaviour", "behaviours"),
)

_HEADER_DEPTH = 50  # the header must be among this many first rows

Columns = Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, for messages
    cells: dict[str, str]  # by column; "" where the row or the table has no such cell

    def __getitem__(self, column: str) -> str:
        return self.cells[column]


def find_table(folder: Path, stem: str) -> Path | None:
    """The folder's table of this name, in whichever format it was saved."""
    return find_file(folder, *(stem + suffix for suffix in TABLE_SUFFIXES))


def read_table(
    path: Path,
    required: Columns,
    optional: Columns | None = None,
    *,
    list_column: str = "",
    prose: bool = False,
) -> list[Row]:
    """The rows below the header that has the required columns, each given with its headings.

    Case, spaces and punctuation in headings do not matter. The header also settles a text file's
    delimiter and a workbook's sheet. Where `list_column` comes last, a list typed without quotes
    may run on to the end of its line; its items are joined by line breaks. With `prose`, each line
    is a row, so that a sentence which leaves a quote open cannot swallow the next ones.
    """
    optional = optional or {}
    tables = {}
    for name, grid in _grids(path, prose):
        if found := _find_header(grid, required):
            number, header = found
            _refuse_twin_columns(f"{name} {number}", header, required)
            tables[name] = _rows(name, grid, header, {**required, **optional}, list_column)
            if not _is_workbook(path):
                break
    if not tables:
        wanted = ", ".join(repr(next(iter(headings))) for headings in required.values())
        raise InputError(f"{path}: found no header row with the columns {wanted}")
    if len(tables) > 1:
        first, second, *_ = (name.removesuffix(", row") for name in tables)
        raise InputError(f"{first} and {second} both hold this table: keep one")
    return tables.popitem()[1]


def has_columns(path: Path, columns: Columns) -> bool:
    """Whether the file has a header with these columns. The rows below it are not checked."""
    return any(_find_header(grid, columns) for _, grid in _grids(path, prose=False))


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def _grids(path: Path, prose: bool) -> Iterator[tuple[str, Grid]]:
    return workbook_grids(path) if _is_workbook(path) else text_grids(path, prose)


def _find_header(grid: Grid, required: Columns) -> tuple[int, list[str]] | None:
    # Read with the wrong delimiter, a sound file can seem to leave a quote open.
    with suppress(InputError):
        for number, cells in islice(grid, _HEADER_DEPTH):
            if None not in _locate(cells, required).values():
                return number, cells
    return None


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _locate(header: list[str], columns: Columns) -> dict[str, int | None]:
    keys = [_key(cell) for cell in header]
    return {
        column: next((keys.index(key) for key in map(_key, headings) if key in keys), None)
        for column, headings in columns.items()
    }


def _refuse_twin_columns(place: str, header: list[str], columns: Columns) -> None:
    keys = [_key(cell).rstrip(string.digits) for cell in header]
    for index in _locate(header, columns).values():
        if index is not None and keys.count(keys[index]) > 1:
            raise InputError(f"{place}: several columns are headed {header[index]!r}: keep one")


def _rows(
    name: str, grid: Grid, header: list[str], columns: Columns, list_column: str
) -> list[Row]:
    indices = _locate(header, columns)
    headed = 1 + max(index for index, heading in enumerate(header) if heading)
    ends_in_list = indices.get(list_column) == headed - 1
    rows = []
    for number, cells in grid:
        # Files joined end to end repeat their header.
        if not any(cells) or cells == header:
            continue
        cells += [""] * (len(header) - len(cells))
        if ends_in_list and headed == len(header):
            cells[headed - 1 :] = ["\n".join(cells[headed - 1 :]).strip()]
        # Such a cell may be a note, or a sign that the cells before it have shifted.
        if strays := [cell for cell in cells[headed if ends_in_list else len(header) :] if cell]:
            raise InputError(
                f"{name} {number}: {strays[0]!r} stands under no heading. "
                "Keep a list in one cell, in quotes, and give notes a heading."
            )
        named = {column: "" if at is None else cells[at] for column, at in indices.items()}
        rows.append(Row(f"{name} {number}", {key: _unguard(cell) for key, cell in named.items()}))
    return rows


def _unguard(cell: str) -> str:
    """Take off the apostrophe that stops a spreadsheet from running a name as a formula."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell
