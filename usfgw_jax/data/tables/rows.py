"""Tables with named columns, from CSV files and workbooks."""

import re
import string
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from usfgw_jax.data.names import find_file
from usfgw_jax.data.tables.grids import Grid, text_grids
from usfgw_jax.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
HEADER_DEPTH = 50  # the header must be among this many first rows

# Headings that people give to the two columns that most tables have.
VIDEO_HEADINGS = (
    *("video", "videos", "video id", "video name", "video file"),
    *("file", "file name", "recording", "clip"),
)
ACTION_HEADINGS = (
    *("action", "actions", "action name", "label", "labels"),
    *("behavior", "behaviors", "behaviour", "behaviours"),
)
# An apostrophe before such a name stops a spreadsheet from running it as a formula.
FORMULA_LIKE = re.compile(r"'*\s*[=+\-@]")
CELL_ERROR = re.compile(r"#(N/A|NV|[A-Z_/0]+[!?])|Err:\d{3}")

Columns = Mapping[str, Collection[str]]


@dataclass(slots=True)
class Row:
    table: str  # with `number`, the row's place in its file
    number: int
    cells: list[str]
    columns: dict[str, int]

    @property
    def place(self) -> str:
        return f"{self.table} {self.number}"

    def __getitem__(self, column: str) -> str:
        """The cell's text, or "" where the table has no such column."""
        cell = self.cells[self.columns[column]] if column in self.columns else ""
        if cell.startswith(("#", "Err:")) and CELL_ERROR.fullmatch(cell):
            raise InputError(
                f"{self.place}: the cell for {column} is {cell}, a formula without a result. "
                "Open the file in a spreadsheet, correct the formula if need be, and save it."
            )
        return cell[1:] if cell.startswith("'") and FORMULA_LIKE.match(cell) else cell


class Table(list[Row]):
    columns: Collection[str]  # those of the wanted ones that it has
    preamble: list[list[str]]  # the rows above the header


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
) -> Table:
    """The rows below the header that has the required columns, each given with its headings.

    Case, spaces and punctuation in headings do not matter. The header also settles a text file's
    delimiter and a workbook's sheet. Where `list_column` comes last, a list typed without quotes
    may run on to the end of its line; its items are joined by line breaks. With `prose`, each line
    is a row, so that a sentence which leaves a quote open cannot swallow the next ones.
    """
    tables = {}
    for name, grid in _grids(path, prose):
        if top := _down_to_header(grid, required):
            tables[name] = _table(name, top, grid, {**required, **(optional or {})}, list_column)
            if not is_workbook(path):
                break
    if not tables:
        wanted = ", ".join(repr(next(iter(headings))) for headings in required.values())
        raise InputError(f"{path}: found no header row with the columns {wanted}")
    if len(tables) > 1:
        first, second, *_ = (name.removesuffix(", row") for name in tables)
        raise InputError(f"{first} and {second} both hold this table: keep one")
    return tables.popitem()[1]


def has_columns(path: Path, columns: Columns) -> bool:
    """Whether the file is a table with these columns. The rows below its header are not checked."""
    with suppress(InputError):
        return any(_down_to_header(grid, columns) for _, grid in _grids(path, prose=False))
    return False


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def _grids(path: Path, prose: bool) -> Iterator[tuple[str, Grid]]:
    if not is_workbook(path):
        return text_grids(path, prose)
    from usfgw_jax.data.tables.workbooks import workbook_grids

    return workbook_grids(path)


def _down_to_header(grid: Grid, required: Columns) -> list[list[str]]:
    top = []
    # Read with the wrong delimiter, a sound file can seem to leave a quote open.
    with suppress(InputError):
        for _, cells in islice(grid, HEADER_DEPTH):
            top.append(cells)
            if len(_locate(cells, required)) == len(required):
                return top
    return []


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _locate(header: list[str], columns: Columns) -> dict[str, int]:
    """Of a column's headings, the first that the header has wins."""
    keys = [_key(cell) for cell in header]
    return {
        column: keys.index(key)
        for column, headings in columns.items()
        for key in [*map(_key, headings)][::-1]
        if key in keys
    }


def _table(name: str, top: list[list[str]], grid: Grid, wanted: Columns, list_column: str) -> Table:
    table, header = Table(), top[-1]
    table.preamble, table.columns = top[:-1], (columns := _locate(header, wanted))
    keys = [_key(cell).rstrip(string.digits) for cell in header]
    if twins := [header[at] for at in columns.values() if keys.count(keys[at]) > 1]:
        raise InputError(f"{name} {len(top)}: several columns are headed {twins[0]!r}: keep one")
    headed = 1 + max(index for index, heading in enumerate(header) if heading)
    ends_in_list = columns.get(list_column) == headed - 1
    for number, cells in grid:
        # Files joined end to end repeat their header.
        if not any(cells) or cells == header:
            continue
        cells += [""] * (len(header) - len(cells))
        if ends_in_list and headed == len(header):
            cells[headed - 1 :] = ["\n".join(cells[headed - 1 :]).strip()]
        # Such a cell may be a note, or a sign that the cells before it have shifted.
        if stray := next(filter(None, cells[headed if ends_in_list else len(header) :]), ""):
            raise InputError(
                f"{name} {number}: {stray!r} stands under no heading. "
                "Keep a list in one cell, in quotes, and give notes a heading."
            )
        table.append(Row(name, number, cells, columns))
    return table
