"""Spreadsheets: xlsx, and the older and open formats that the same parser reads."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable
from functools import reduce

import fastexcel
import polars as pl

from cbhf._support.messages import quoted, some
from cbhf.data.source import FREE_BYTES, MAX_RATIO
from cbhf.data.tables.grid import HEAD_ROWS, header_row, under_header
from cbhf.encoding.column_names import column_key
from cbhf.encoding.table import FREE_CELLS, Table, check_size

_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_STATED = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>(?!</)')


def read_workbook(content: bytes, name: str, expected: Collection[str], sheet: str | None) -> Table:
    """The named sheet; else the first with the `expected` columns; else the largest."""
    try:
        _check_packing(content, name)
        book = fastexcel.read_excel(content)
        key = sheet and column_key(sheet)
        titles = [t for t in book.sheet_names if key in (None, column_key(t))]
        if not titles:
            raise ValueError(f"sheet: no sheet {quoted(sheet)}; there are {some(book.sheet_names)}")
        wanted, grids = set(map(column_key, expected)), {}
        for title in titles:
            loaded = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if loaded.visible != "visible" and sheet is None:
                continue
            grids[title] = grid = pl.DataFrame(loaded)
            if wanted & {column_key(cell) for row in _head(grid) for cell in row}:
                break
        else:
            title = max(grids, key=lambda t: grids[t].height * grids[t].width, default="")
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"{name}: is damaged, encrypted or no workbook ({cause})") from None
    if title not in grids or grids[title].is_empty():
        raise ValueError(f"{name}: is empty")

    table = Table(grids[title], name, locate=lambda row: f"row {row + 1}")
    if len(titles) > 1:
        table = table.noting(f"read the sheet {quoted(title)}; --sheet picks another")
    return under_header(table, header_row(_head(table.frame), expected), expected)


def _head(grid: pl.DataFrame) -> list[tuple[str, ...]]:
    return grid.head(HEAD_ROWS).fill_null("").rows()


def _check_packing(content: bytes, name: str) -> None:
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
                # The stated extent counts formatted cells too, so it can only clear a sheet.
                rows, columns = _extent(_STATED.findall(head))
                if not 1 < rows * columns <= FREE_CELLS:
                    filled = (cell.groups() for cell in _FILLED.finditer(head + xml.read()))
                    check_size(name, *_extent(filled), len(content))


def _extent(cells: Iterable[tuple[bytes, ...]]) -> tuple[int, int]:
    """The last row and column of cells such as (b"AB", b"12")."""
    rows, last = 0, (0, b"")
    for letters, row in cells:
        rows, last = max(rows, int(row)), max(last, (len(letters), letters))
    return rows, reduce(lambda number, letter: number * 26 + letter - 64, last[1], 0)
