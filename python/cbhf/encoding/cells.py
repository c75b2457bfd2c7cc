"""What the cells of a polars column mean: numbers, dates, true and false, lists and objects.

The spellings themselves are parsed by the core's encoder, which also reads live contexts. This
module adds what only a whole column can show, such as which decimal mark it uses.

Parsed columns are arrays of floats. NaN marks a missing cell, and infinity marks a *stray*: a cell
that is not missing, but is not what was asked for either.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf import _core
from cbhf._core import ParsedColumn as ParsedColumn
from cbhf._support.messages import quoted
from cbhf.encoding.table import Table

T = TypeVar("T", pl.Series, pl.Expr)
Floats = NDArray[np.float64]

_EXACT_INTEGERS = 2**53


def is_readable(dtype: pl.DataType) -> bool:
    """Whether cells of this type can give features. Bytes and lists of nested values cannot."""
    inner = dtype.inner if type(dtype) is pl.List else dtype
    return not (inner.is_nested() or inner.base_type() in {pl.Binary, pl.Object})


def cells_of(column: pl.Series) -> _core.Cells:
    """The column as the core reads it. Floats, booleans and strings are not copied."""
    if type(dtype := column.dtype) not in {pl.Float64, pl.String}:
        if not is_readable(dtype):
            raise TypeError(f"column {quoted(column.name)} holds {dtype}, which is no feature")
        if type(dtype) is pl.List:
            column = column.list.eval(_plain(pl.element(), column.explode()))
        else:
            column = _plain(column, column)
    return _core.Cells(column.rechunk())


def _plain(cells: T, values: pl.Series) -> T:
    """`cells`, which hold `values`, as floats, booleans or strings."""
    dtype = values.dtype
    if type(dtype) is pl.Boolean:
        return cells
    if type(dtype) is pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if dtype.is_temporal():
        return cells.dt.to_string("iso")
    # A 64-bit code is a category. As a float it would be rounded into its neighbours.
    is_code = (
        dtype.is_integer() and max(-(values.min() or 0), values.max() or 0) >= _EXACT_INTEGERS  # type: ignore[operator]
    )
    return cells.cast(pl.Float64 if dtype.is_numeric() and not is_code else pl.String)


class Notations:
    """A column parsed in two rival notations: 1.5 and 1,5, or day first and month first.

    A notation that was given up for having too many strays is passed as None.

    Attributes:
        parsed: The column in the notation that is in use.
        second: Whether the second notation is the one in use.
        proven: Whether the column itself rules out the other notation.
        doubtful: If it does not, a row whose meaning depends on the choice, or None.
        matters: Whether the two notations read the column differently.
    """

    __slots__ = ("_first", "_other", "doubtful", "matters", "parsed", "proven", "second")

    def __init__(self, first: ParsedColumn | None, other: ParsedColumn | None) -> None:
        self.second = other is not None and (first is None or other.strays < first.strays)
        self.proven = other is None or self.second
        self.doubtful: int | None = None
        if first and other and first is not other and not self.proven:
            values = first.values
            differing = np.isfinite(values) & (values != other.values)
            self.doubtful = int(differing.argmax()) if differing.any() else None
        self.matters = self.proven or self.doubtful is not None
        self._first, self._other = first, other
        self.parsed = cast(ParsedColumn, other if self.second else first)

    def prefer(self, second: bool | None) -> None:
        """Settle the choice, unless `second` is None or the column has settled it already."""
        if second is not None and not self.proven:
            self.second, self.doubtful = second, None
            self.parsed = cast(ParsedColumn, self._other if second else self._first)


def _notations(
    parse: Callable[[bool, int], ParsedColumn | None], rows: int, share: float
) -> Notations | None:
    first = parse(False, most_strays := rows - int(share * rows))
    other = parse(True, first.strays if first else most_strays)
    if not (first or other):
        return None
    parsed = (notations := Notations(first, other)).parsed
    return notations if parsed.finite >= share * max(rows - parsed.missing, 1) else None


def numbers_if(column: pl.Series, share: float, unit: str = "") -> Notations | None:
    """The column as numbers, if at least this `share` of the cells that are not missing are."""
    cells, dtype = cells_of(column), column.dtype
    if dtype.is_numeric() or type(dtype) in {pl.Boolean, pl.Duration}:
        return Notations(parsed := cells.numbers("", False, len(column)), parsed)
    return _notations(partial(cells.numbers, unit), len(column), share)


def plain_numbers(frame: pl.DataFrame, *, text: bool = True) -> dict[str, Notations]:
    """The columns of floats and, with `text`, those of text that spells nothing but numbers.

    All are parsed in one call, which for a wide table is far faster than `numbers_if` for each.
    """
    kinds = dtypes_of(frame, {pl.Float64, pl.String} if text else {pl.Float64})
    parsed = zip(kinds.items(), _core.frame_numbers(only(frame, kinds)), strict=True)
    return {
        name: Notations(point, comma if kind is pl.String else point)
        for (name, kind), (point, comma) in parsed
        if (either := point or comma) and either.finite
    }


def dtypes_of(frame: pl.DataFrame, wanted: Collection[type]) -> dict[str, type]:
    """The class of each column's data type, for the columns where it is one of those `wanted`."""
    pairs = zip(frame.columns, map(type, frame.dtypes), strict=True)
    return {name: kind for name, kind in pairs if kind in wanted}


def only(frame: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """These columns of the frame. `select` would take a name such as ^a$ for a pattern."""
    return frame[:, list(names)]


def dates_if(column: pl.Series, share: float) -> Notations | None:
    """The column as days since 1970, if at least this `share` of its cells are dates."""
    return _notations(cells_of(column).days, len(column), share)


def read_numbers(column: pl.Series) -> Notations:
    """The column as numbers, however many of its cells are strays."""
    return cast(Notations, numbers_if(column, 0))


def numbers_of(column: pl.Series) -> Floats:
    """The cells as numbers, however they are written.

    Returns:
        The values, with NaN where a cell is missing and infinity where it is no number.

    >>> numbers_of(pl.Series(["1.234,5 €", "n/a", "7%", "many"])).tolist()
    [1234.5, nan, 0.07, inf]
    """
    return read_numbers(column).parsed.values


def flags_of(column: pl.Series) -> Floats:
    """The cells as 1 for true and 0 for false, with NaN if missing and infinity if neither.

    >>> flags_of(pl.Series(["Yes", "0", None, "maybe"])).tolist()
    [1.0, 0.0, nan, inf]
    """
    if not is_readable(column.dtype):
        return np.full(len(column), np.inf)
    return cells_of(column).flags().values


def decimal_mark(column: pl.Series) -> str | None:
    """The decimal mark that a column of text must be using, or None if it could be either."""
    if column.dtype != pl.String or not (numbers := read_numbers(column)).proven:
        return None
    return "," if numbers.second else "."


def checked_numbers(table: Table, name: str, decimal: str | None = None) -> Floats:
    """The column `name` as numbers, with NaN for missing cells. True and false count as 1 and 0.

    Args:
        table: Names the line of a faulty cell.
        name: The column.
        decimal: The decimal mark, for a column that does not show it.

    Raises:
        ValueError: A cell is no number, or could be two different numbers.
    """
    column = table.frame[name]
    if column.dtype.is_nested() or not is_readable(column.dtype):
        raise table.refusal(name, 0, ", which is no number")
    numbers = read_numbers(column)
    numbers.prefer(None if decimal is None else decimal == ",")
    check_decimal_mark(table, name, numbers)
    values = numbers.parsed.values
    if numbers.parsed.strays:
        values = min(values, flags_of(column), key=lambda one: int(np.isinf(one).sum()))
    if (strays := np.isinf(values)).any():
        raise table.refusal(name, int(strays.argmax()), ", which is no finite number")
    return values


def check_decimal_mark(table: Table, name: str, numbers: Notations) -> None:
    """Refuse a number such as 1.234 where the comma may well be the decimal mark."""
    # Spreadsheets separate fields with semicolons in just the countries that use a decimal comma.
    if numbers.doubtful is not None and table.separator == ";":
        problem = ", and no number shows whether that mark starts a fraction or groups thousands"
        raise table.refusal(name, numbers.doubtful, f"{problem}. Pass --decimal . or --decimal ,")


def codes_of(column: pl.Series) -> tuple[pl.Series, NDArray[np.intp]]:
    """The distinct cells in the order in which they first occur, and which of them each row has.

    The code of a missing cell is the number of distinct ones.

    >>> codes_of(pl.Series(["b", None, "a", "b"]))[1].tolist()
    [0, 2, 1, 0]
    """
    distinct = column.drop_nulls().unique(maintain_order=True)
    places = pl.int_range(len(distinct), eager=True)
    codes = column.replace_strict(distinct, places, default=len(distinct), return_dtype=pl.Int64)
    return distinct, codes.to_numpy()


def values_of(column: pl.Series) -> list[Any]:
    """The cells as Python values, with text that spells a list or an object parsed.

    >>> values_of(pl.Series(["[0.5 1.5]", "{'a': None}", "plain"]))
    [[0.5, 1.5], {'a': None}, 'plain']
    """
    cells = column.to_list()
    if column.dtype != pl.String:
        return cells
    parsed = (cell and _core.literal(cell) for cell in cells)
    return [cell if value is None else value for cell, value in zip(cells, parsed, strict=True)]


def typed(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with the numbers and booleans that a program wrote as text restored."""

    def restored(column: pl.Series) -> pl.Series:
        if column.dtype != pl.String:
            return column
        numbers = column.cast(pl.Float64, strict=False)
        if numbers.count() == column.count():
            return column if cells_of(column).has_leading_zeros() else numbers
        # Programs write true and false in full. A "y" or a "no" was a string all along.
        is_word = (column.str.len_bytes() >= len("true")).all()
        if is_word and not np.isinf(flags := flags_of(column)).any():
            return pl.Series(column.name, flags, nan_to_null=True).cast(pl.Boolean)
        return column

    return pl.DataFrame([restored(column) for column in frame])
