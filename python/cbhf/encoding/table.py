"""A parsed table that remembers where each row came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf._core import ParsedColumn
from cbhf._support.messages import counted, quoted

MAX_COLUMNS = 100_000
# A JSON Lines file whose rows all have other keys is small on disk, and huge as a table. So past
# FREE_CELLS, a table may have only so many cells for each byte of its source.
FREE_CELLS = 50_000_000
CELLS_A_BYTE = 4


@dataclass(frozen=True, eq=False)
class Table:
    """A polars frame, and what is known of the file that it came from.

    Attributes:
        frame: The rows, flat and trimmed, with null for every empty cell.
        name: What messages call the source.
        notes: What was dropped or assumed in reading it, a line each.
        separator: The mark between the fields, if the source was delimited text.
        for_excel: Whether the source was a workbook, or text in another encoding than plain UTF-8.
        locate: Gives the line or the row of the source that has this number, for a message.
        rows: The number in the source of each row of `frame`. It is None if none was dropped.
        source: Every row of the source, before any was dropped, flattened or trimmed.
        header: The names of the columns of `source` as the file has them, blanks and repeats too.
        parsed: Columns of numbers that are parsed already, for the encoder to use instead.
    """

    frame: pl.DataFrame
    name: str = "the frame"
    notes: tuple[str, ...] = ()
    separator: str | None = None
    for_excel: bool = False
    locate: Callable[[int], str] = field(default="row {}".format, repr=False)
    rows: pl.Series | None = field(default=None, repr=False)
    source: pl.DataFrame | None = field(default=None, repr=False)
    header: Sequence[str] = field(default=(), repr=False)
    parsed: Mapping[str, ParsedColumn] = field(default_factory=dict, repr=False)

    @property
    def original(self) -> pl.DataFrame:
        """The rows of `frame` as the source had them, with a column for each name of `header`."""
        if self.source is None:
            return self.frame
        return self.source if self.rows is None else self.source[self.rows]

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.name}, {self.locate(row if self.rows is None else self.rows[row])}"

    def refusal(self, column: str, row: int, problem: str) -> ValueError:
        """The error for one faulty cell. `problem` continues the sentence that quotes it."""
        value = quoted(self.frame[column][row])
        return ValueError(f"{self.place(row)}: column {quoted(column)} holds {value}{problem}")

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def take(self, numbers: NDArray[np.intp]) -> Self:
        """The table with these of its rows, in this order."""
        rows = pl.Series(numbers) if self.rows is None else self.rows[numbers]
        return replace(self, frame=self.frame[numbers], rows=rows, parsed={})

    def without(self, dropped: pl.Series, what: str | None = None) -> Self:
        """The table without the rows marked in `dropped`. `what` describes them for a note."""
        if not dropped.any():
            return self
        rows = pl.int_range(len(dropped), eager=True) if self.rows is None else self.rows
        kept = ~dropped
        # Dropping only the first rows, such as a header, needs no copy.
        count = int(dropped.sum())
        frame = self.frame.slice(count) if dropped[:count].all() else self.frame.filter(kept)
        rest = replace(self, frame=frame, rows=rows.filter(kept), parsed={})
        if what is None:
            return rest
        first = self.place(dropped.arg_true()[0])
        return rest.noting(f"left out {counted(count, 'row')} {what} (first: {first})")


def check_size(name: str, rows: int, columns: int, size: int) -> None:
    """Refuse a table that is far larger in memory than the `size` of its source in bytes."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"{name}: has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if rows * columns > max(FREE_CELLS, CELLS_A_BYTE * size):
        raise ValueError(
            f"{name}: {rows:,} rows of {columns:,} columns are nearly all empty, and the limit for "
            f"such a table is {FREE_CELLS:,} cells. Remove stray cells, or use a sparse format"
        )
