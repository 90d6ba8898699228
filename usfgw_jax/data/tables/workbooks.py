"""The cells of a workbook, as text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError

from usfgw_jax.data.tables.grids import Grid
from usfgw_jax.data.text import MAX_TEXT_BYTES, require_file
from usfgw_jax.errors import InputError

MAX_CELLS = 4_000_000  # in the rectangle from A1 to the last row and column in use

_XLSX_FILLED_CELL = re.compile(rb'c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>')
_XLSX_UNCALCULATED = re.compile(
    rb'<c (?![^>]*t="str"[^>]*><f[^>]*>[^<]*(?:</f>)?<v)[^>]*?\b(r="\w+")[^>]*>'
    rb"<f[^>]*>[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>"
)
_ODS_PART = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)( [^>]*|/?)>")
_ODS_UNCALCULATED = re.compile(rb"(<table:table-cell)(?![^>]*value-type)(?=[^>]*:formula=)")
_NEEDED_PARTS = ".xml", ".rels", "mimetype"
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)


def workbook_grids(path: Path) -> Iterator[tuple[str, Grid]]:
    """Each sheet."""
    require_file(path)
    has_merges = path.suffix.lower() != ".ods"  # calamine cannot tell them in that format
    try:
        with CalamineWorkbook.from_object(_screened(path)) as workbook:
            sheets = [
                workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
                for name in workbook.sheet_names
            ]
    except _DAMAGE as error:
        raise InputError(f"{path}: not a readable workbook ({error})") from None
    for sheet in sheets:
        _require_small(path, sheet.total_height + 1, sheet.total_width + 1)
        cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        rows = [[*map(_cell_text, row)] for row in cells]
        # A cell merged down several rows, as a video's name may be, belongs to each of them.
        for (top, column), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
            for row in rows[top + 1 : bottom + 1]:
                row[column : column + 1] = rows[top][column : column + 1]
        yield f"{path}, sheet {sheet.name!r}, row", enumerate(rows, start=1)


def _screened(path: Path) -> Path | io.BytesIO:
    """calamine allocates a sheet's whole rectangle, and gives a formula with no result as empty."""
    if path.suffix.lower() == ".xls":  # its sheets are small, and its formulas keep their results
        return path
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as screened:
        parts = [part for part in archive.infolist() if part.filename.endswith(_NEEDED_PARTS)]
        if sum(part.file_size for part in parts) > MAX_TEXT_BYTES:
            raise InputError(f"{path}: unpacks to over the limit of {MAX_TEXT_BYTES:,} bytes")
        for part in parts:
            content = archive.read(part)
            if "worksheets/" in part.filename:
                _require_small(path, *_xlsx_extent(content))
                error = rb'<c \1 t="inlineStr"><is><t>#UNCALCULATED!</t></is></c>'
                content = _XLSX_UNCALCULATED.sub(error, content) if b"<f" in content else content
            elif part.filename == "content.xml":
                _require_small(path, *_ods_extent(content))
                error = rb'\1 office:value-type="string" office:string-value="#UNCALCULATED!"'
                content = _ODS_UNCALCULATED.sub(error, content)
            screened.writestr(part.filename, content)
    return io.BytesIO(copy.getvalue())


def _xlsx_extent(sheet: bytes) -> tuple[int, int]:
    cells = _XLSX_FILLED_CELL.findall(sheet) or [(b"A", b"1")]
    letters, rows = map(set, zip(*cells, strict=True))
    last = max(letters, key=lambda name: (len(name), name))
    return max(map(int, rows)), sum((x - ord("@")) * 26**at for at, x in enumerate(last[::-1]))


def _ods_extent(content: bytes) -> tuple[int, int]:
    row = column = rows = columns = 0
    for tag, attributes in _ODS_PART.findall(content):
        count = int(match[1]) if (match := re.search(rb'-repeated="(\d+)"', attributes)) else 1
        if tag.endswith(b"cell"):
            column += count
            if b"value-type" in attributes:
                rows, columns = max(rows, row), max(columns, column)
        else:
            row, column = 0 if tag == b"table" else row + count, 0
    return rows, columns


def _require_small(path: Path, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{path}: a sheet reaches row {rows:,} and column {columns:,}, past the limit of "
            f"{MAX_CELLS:,} cells. Delete what lies far from the table, or save it as CSV."
        )


def _cell_text(value: object) -> str:
    if isinstance(value, float):  # a workbook holds the video named 12 as the number 12.0
        return str(value).removesuffix(".0")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return value.value if isinstance(value, CellError) else str(value).strip()
