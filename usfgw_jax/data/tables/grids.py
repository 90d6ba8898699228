"""The cells of a CSV file or a workbook, as text. Each grid comes with a name for messages."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from usfgw_jax.data.text import read_text, require_file
from usfgw_jax.errors import InputError

Grid = Iterator[tuple[int, list[str]]]  # rows, with their numbers in the file


def text_grids(path: Path, prose: bool) -> Iterator[tuple[str, Grid]]:
    """The file as each delimiter would part it. With `prose`, no cell spans lines."""
    text = read_text(path)
    for delimiter in ",;\t|":
        yield (
            f"{path}, line",
            _parse_lines(path, text, delimiter) if prose else _parse(path, text, delimiter),
        )


def _parse_lines(path: Path, text: str, delimiter: str) -> Grid:
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            cells = next(csv.reader([line], delimiter=delimiter))
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        yield number, [cell.strip() for cell in cells]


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


def workbook_grids(path: Path) -> Iterator[tuple[str, Grid]]:
    """Each sheet."""
    from python_calamine import CalamineError, CalamineWorkbook

    require_file(path)
    has_merges = path.suffix.lower() != ".ods"  # calamine cannot tell them in that format
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = [
                workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
                for name in workbook.sheet_names
            ]
    except CalamineError as error:
        raise InputError(f"{path}: not a readable workbook ({error})") from None
    for sheet in sheets:
        rows = [[*map(_cell_text, row)] for row in sheet.to_python(skip_empty_area=False)]
        # A cell merged down several rows, as a video's name may be, belongs to each of them.
        for (top, column), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
            for row in rows[top + 1 : bottom + 1]:
                row[column : column + 1] = rows[top][column : column + 1]
        yield f"{path}, sheet {sheet.name!r}, row", enumerate(rows, start=1)


def _cell_text(value: object) -> str:
    # A workbook holds the video named 12 as the number 12.0.
    return (
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
    )
