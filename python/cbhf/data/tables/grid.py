"""Finding the table within a grid of cells that people typed: under a title, above the totals."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf._support.messages import quoted
from cbhf.encoding.column_names import column_key, distinct_names
from cbhf.encoding.frames import empty_rows, rows_passing, trimmed
from cbhf.encoding.table import Table

HEAD_ROWS = 100
"""The header is looked for among this many rows."""

_FIGURE = r"^[-+(]?[$€£]?\s?\d[\d\s.,:/'%)€-]*$"
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?", re.IGNORECASE)
_FILLER = rf"{_FIGURE}|(?i)^(-+|all|-?[\d.,]+e[-+]?\d+)$"
_SUBTOTAL = r"^(?i:sub[- ]?total|zwischensumme):?$"
_TOTAL = (
    r"^(?i:(grand )?totals?|totale|total général|sum|summe|gesamt(ergebnis|summe)?|average|mean):?$"
    rf"|{_SUBTOTAL}"
)
_GROUP_TOTAL = " Total"
"""Excel names a subtotal by adding this to its group's value, as in "cards Total"."""
_LAST_ROWS = 3
_RULE = re.compile(r"[-=:+]{2,}")


def header_row(head: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """Which of the first rows holds the column names.

    That is the first full row with one of the `expected` names. Failing that, it is the first row
    that is more than half as full as most, unless that is a title: a later row of names is then
    fuller, or stands after a gap.
    """
    head = [[cell.strip() for cell in row] for row in head]
    filled = [sum(map(bool, row)) for row in head]
    if not (rows := [number for number, count in enumerate(filled) if count]):
        return 0
    wanted = set(map(column_key, expected))
    usual = sorted(filled[number] for number in rows)[len(rows) * 3 // 4]
    first, *later = (number for number in rows if 2 * filled[number] > usual)
    for number in [first, *later] if wanted else []:
        if filled[number] >= usual - 1 and wanted & set(map(column_key, head[number])):
            return number
    if len(head[rows[0]]) == filled[rows[0]] + 1 == usual and not head[rows[0]][0]:
        return rows[0]  # An index without a name, as pandas writes it.
    for number in later:
        stands_apart = number > first + 1 or "".join(head[first][:1]).startswith("# ")
        if not ((stands_apart or filled[number] > filled[first]) and _holds_names(head, number)):
            break
        first = number
    return first


def _holds_names(head: Sequence[Sequence[str]], number: int) -> bool:
    """Whether a row may be the header: none of its cells is a number, or recurs in its column."""
    names = [(at, cell) for at, cell in enumerate(head[number]) if cell]
    return not any(
        re.match(_FIGURE, name) or any(row[at : at + 1] == [name] for row in head[number + 1 :])
        for at, name in names
    )


def under_header(grid: Table, header: int, expected: Collection[str]) -> Table:
    """The rows of `grid` below the row `header`, named by it, without empty rows and totals."""
    frame, names_row = trimmed(grid.frame), header
    names = [name or "" for name in frame.row(header)]
    known = set(map(column_key, expected)) & set(map(column_key, names))
    if not known and 2 * sum(bool(_FRACTION.fullmatch(name)) for name in names) >= len(names):
        raise ValueError(f"{grid.place(header)}: holds numbers. Add a first row of column names")
    below = frame.row(header + 1) if header + 1 < frame.height else ()
    if any(below) and all(map(_RULE.fullmatch, filter(None, below))):
        header += 1  # The line that database shells and Markdown draw under the names.
    above = pl.Series(np.arange(frame.height) <= header)
    table = replace(grid, frame=frame).without(above)

    kept = {at: name for at, name in enumerate(names) if name or table.frame[:, at].count()}
    own = distinct_names([name or f"Unnamed: {at}" for at, name in kept.items()])
    unnamed = [column for at, column in enumerate(frame.columns) if at not in kept]
    frame, source = (x.drop(unnamed) if unnamed else x.clone() for x in (table.frame, grid.frame))
    frame.columns = source.columns = own
    as_written = grid.frame.row(names_row)
    table = replace(table, frame=frame, source=source, header=[as_written[at] or "" for at in kept])
    for name, unique in zip(kept.values(), own, strict=True):
        if name and name != unique.strip():
            table = table.noting(f"a second column {quoted(name)} is called {quoted(unique)}")

    table = table.without(empty_rows(table.frame))
    if table.frame.width > 1:
        # Files joined end to end repeat their header.
        same = (table.frame[:, at] == name for at, name in enumerate(kept.values()) if name)
        table = table.without(rows_passing(same, table.frame.height), "repeating the header")
        table = table.without(_totals(table.frame), "of totals")
    return table


def _totals(frame: pl.DataFrame) -> pl.Series:
    """Marks the rows of totals.

    Such a row holds one word such as "Total", and otherwise only figures. It also ends the table,
    or has more blanks than most rows.
    """
    blanks = np.zeros(frame.height, np.int32)
    for at in np.flatnonzero(frame.null_count().row(0)).tolist():
        blanks += frame.to_series(at).is_null().to_numpy()
    is_last = np.arange(frame.height) >= frame.height - _LAST_ROWS
    has_gaps = blanks > (np.median(blanks) if blanks.any() else 0)
    rows = np.flatnonzero(is_last | has_gaps)
    cells = pl.concat(frame[rows].get_columns())
    marked = np.zeros(frame.height, bool)
    if not (is_word := cells.str.contains(f"{_TOTAL}|{_GROUP_TOTAL}$")).any():
        return pl.Series(marked)
    others = ~cells.str.contains(_FILLER).fill_null(True).to_numpy().reshape(frame.width, -1)
    found = is_word.fill_null(False).to_numpy().reshape(others.shape) & (others.sum(axis=0) == 1)
    for at in np.flatnonzero(found.any(axis=1)).tolist():
        own = rows[found[at]]
        marked[own] = _name_totals(frame.to_series(at), own, has_gaps[own])
    closing = np.logical_and.accumulate(marked[::-1])[::-1]
    return pl.Series(closing | (marked & has_gaps))


def _name_totals(
    column: pl.Series, rows: NDArray[np.intp], has_gaps: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Whether the words in these `rows` name totals, and are not among the column's values."""
    words, is_word, once = column[rows], column.str.contains(_TOTAL), column.is_unique()
    of_a_group = words.str.strip_suffix(_GROUP_TOTAL).is_in(column.implode())
    named = (once[rows] & (is_word[rows] | of_a_group)).to_numpy()
    # "Subtotal" alone may repeat, but not where such words are also real values, as on receipts.
    subtotals = words.str.contains(_SUBTOTAL).to_numpy() & has_gaps
    return named | subtotals if subtotals.sum() >= (is_word & ~once).sum() else named
