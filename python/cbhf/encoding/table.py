"""A parsed table that remembers where each row came from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from cbhf._support.messages import counted, quoted

MAX_COLUMNS = 100_000
# A JSON Lines file whose rows all have other keys is small on disk, and huge as a table. So past
# FREE_CELLS, a table may have only so many cells for each byte of its source.
FREE_CELLS = 50_000_000
CELLS_A_BYTE = 4


@dataclass(frozen=True, eq=False)
class Table:
    """`frame`, with the `name` of its source and `notes` on what was done to it."""

    frame: pl.DataFrame
    name: str = "the frame"
    notes: tuple[str, ...] = ()
    separator: str | None = None
    """Between the fields, if it came from delimited text."""
    for_excel: bool = False
    """Whether the file was a workbook, or text in another encoding than plain UTF-8."""
    locate: Callable[[int], str] = field(default="row {}".format, repr=False)
    """Names the line or the row of the source that has this number."""
    rows: pl.Series | None = field(default=None, repr=False)
    """For each row, its number in the source; None while none was dropped."""

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, {self.locate(row if self.rows is None else self.rows[row])}"

    def refusal(self, column: str, row: int, problem: str) -> ValueError:
        """The error for one cell."""
        value = quoted(self.frame[column][row])
        return ValueError(f"{self.place(row)}: column {quoted(column)} holds {value}{problem}")

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def without(self, dropped: pl.Series, what: str | None = None) -> Self:
        """Less the rows marked in `dropped`; with `what` they are, a note says so."""
        if not dropped.any():
            return self
        rows = pl.int_range(len(dropped), eager=True) if self.rows is None else self.rows
        kept = ~dropped
        rest = replace(self, frame=self.frame.filter(kept), rows=rows.filter(kept))
        if what is None:
            return rest
        first = self.place(dropped.arg_true()[0])
        return rest.noting(f"left out {counted(int(dropped.sum()), 'row')} {what} (first: {first})")


def check_size(name: str, rows: int, columns: int, size: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"{name}: has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if rows * columns > max(FREE_CELLS, CELLS_A_BYTE * size):
        raise ValueError(
            f"{name}: {rows:,} rows of {columns:,} columns are nearly all empty, and the limit for "
            f"such a table is {FREE_CELLS:,} cells. Remove stray cells, or use a sparse format"
        )
