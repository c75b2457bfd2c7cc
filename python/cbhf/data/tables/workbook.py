"""Spreadsheets: xlsx, and the older and open formats that the same parser reads."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable
from functools import reduce
from typing import Any

import polars as pl
import python_calamine as calamine

from cbhf._support.messages import quoted, some
from cbhf.data.source import FREE_BYTES, MAX_RATIO
from cbhf.data.tables.grid import HEAD_ROWS, header_row, under_header
from cbhf.encoding.column_names import column_key
from cbhf.encoding.table import FREE_CELLS, Table, check_size

_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_STATED_EXTENT = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>(?!</)')


def read_workbook(content: bytes, name: str, expected: Collection[str], sheet: str | None) -> Table:
    """The named sheet; else the first that has an `expected` column; else the largest."""
    try:
        _check_size(content, name)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = _titles(book, sheet)
        wanted, grids = set(map(column_key, expected)), {}
        for title in titles:
            grids[title] = grid = _grid(book.get_sheet_by_name(title, load_merged_cells=True))
            if wanted & {column_key(cell) for row in _head(grid) for cell in row}:
                break
        else:
            title = max(grids, key=lambda t: grids[t].height * grids[t].width, default="")
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{name}: is damaged, encrypted or no workbook ({cause})") from None
    if title not in grids or grids[title].is_empty():
        raise ValueError(f"{name}: is empty")

    table = Table(grids[title], name, locate=lambda row: f"row {row + 1}")
    if len(titles) > 1:
        table = table.noting(f"read the sheet {quoted(title)}; --sheet picks another")
    return under_header(table, header_row(_head(table.frame), expected), expected)


def _titles(book: calamine.CalamineWorkbook, sheet: str | None) -> list[str]:
    """The sheets that may hold the table: the named one, or else those that are visible."""
    if sheet is None:
        visible = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
        return [one.name for one in book.sheets_metadata if (one.visible, one.typ) == visible]
    if titles := [title for title in book.sheet_names if column_key(title) == column_key(sheet)]:
        return titles
    raise ValueError(f"sheet: no sheet {quoted(sheet)}; there are {some(book.sheet_names)}")


def _grid(sheet: calamine.CalamineSheet) -> pl.DataFrame:
    """The sheet's cells as text, from its first row on, with merged cells filled down."""
    if sheet.start is None:
        return pl.DataFrame()
    top, left = sheet.start
    columns = [
        [cell if type(cell) is str else _spelled(cell) for cell in (None,) * top + column]
        for column in zip(*sheet.to_python(empty_as_none=True), strict=True)
    ]
    for (first, column), (last, _) in _merged_ranges(sheet):
        if 0 <= column - left < len(columns):
            cells = columns[column - left]
            cells[first : last + 1] = cells[first : first + 1] * len(cells[first : last + 1])
    return pl.DataFrame([pl.Series(str(at), cells, pl.String) for at, cells in enumerate(columns)])


def _merged_ranges(sheet: calamine.CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        ranges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # The parser does not report those of ODS files.
        return []
    # Real merges do not overlap, so together they cover no more cells than the sheet has.
    rows = sum(max(min(last, sheet.total_height) - first, 0) for (first, _), (last, _) in ranges)
    if rows > max(FREE_CELLS, sheet.height * sheet.width):
        raise calamine.CalamineError("its merged cells overlap")
    return ranges


def _spelled(cell: Any) -> str | None:
    """A cell that is not text, with every digit that it has."""
    if type(cell) is float:
        return repr(cell).removesuffix(".0")
    if type(cell) is bool:
        return str(cell).lower()
    if hasattr(cell, "total_seconds"):
        return _spelled(cell.total_seconds())
    return None if cell is None else str(cell)


def _head(grid: pl.DataFrame) -> list[tuple[str, ...]]:
    return grid.head(HEAD_ROWS).fill_null("").rows()


def _check_size(content: bytes, name: str) -> None:
    """Refuse an xlsx file that is small, but would not fit in memory once it is parsed."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > (limit := max(FREE_BYTES, MAX_RATIO * len(content))):
            raise ValueError(f"{name}: unpacks to more than {limit >> 20:,} MiB, the limit")
        # The parser allocates the rectangle around all filled cells, and aborts if it cannot.
        for sheet in filter(_SHEET.fullmatch, archive.namelist()):
            with archive.open(sheet) as xml:
                head = xml.read(4096)
                # The stated extent includes empty cells that are formatted. If it is small, the
                # sheet is safe. If it is large, only the filled cells can tell.
                rows, columns = _extent(_STATED_EXTENT.findall(head))
                if not 1 < rows * columns <= FREE_CELLS:
                    filled = (cell.groups() for cell in _FILLED_CELL.finditer(head + xml.read()))
                    check_size(name, *_extent(filled), len(content))


def _extent(cells: Iterable[tuple[bytes, ...]]) -> tuple[int, int]:
    """The last row and column of cells such as (b"AB", b"12")."""
    rows, last = 0, (0, b"")
    for letters, row in cells:
        rows, last = max(rows, int(row)), max(last, (len(letters), letters))
    return rows, reduce(lambda number, letter: number * 26 + letter - 64, last[1], 0)
