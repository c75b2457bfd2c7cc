"""polars columns as the core's cells, and what they spell."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf import _core
from cbhf._support.messages import quoted

T = TypeVar("T", pl.Series, pl.Expr)

_EXACT = 2**53


def is_readable(dtype: pl.DataType) -> bool:
    """Whether cells of this type can give features: all but bytes and lists of nested things."""
    inner = dtype.inner if type(dtype) is pl.List else dtype
    return not (inner.is_nested() or inner.base_type() in {pl.Binary, pl.Object})


def cells_of(column: pl.Series) -> _core.Cells:
    """The column as the core reads it: in place, if it holds floats, flags or strings."""
    if type(dtype := column.dtype) not in {pl.Float64, pl.String}:
        if not is_readable(dtype):
            raise TypeError(f"column {quoted(column.name)} holds {dtype}, which is no feature")
        if type(dtype) is pl.List:
            column = column.list.eval(_plain(pl.element(), column.explode()))
        else:
            column = _plain(column, column)
    return _core.Cells(column.rechunk())


def _plain(cells: T, values: pl.Series) -> T:
    """`cells`, which hold `values`, as floats, flags or strings."""
    dtype = values.dtype
    if type(dtype) is pl.Boolean:
        return cells
    if type(dtype) is pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if dtype.is_temporal():
        return cells.dt.to_string("iso")
    # A 64-bit code is a category, and would be rounded into its neighbours.
    is_code = dtype.is_integer() and max(-(values.min() or 0), values.max() or 0) >= _EXACT  # type: ignore[operator]
    return cells.cast(pl.Float64 if dtype.is_numeric() and not is_code else pl.String)


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """With strings trimmed, and null for empty ones and NaN. Most columns need nothing."""

    def column(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
        if type(dtype) is pl.String and not _core.Cells(cells).is_trimmed():
            return cells.str.strip_chars().replace("", None)
        if dtype.is_float() and np.count_nonzero(np.isnan(values := cells.to_numpy())):
            return pl.Series(cells.name, values, nan_to_null=True)
        return cells

    return pl.DataFrame(list(map(column, frame.rechunk(), frame.dtypes)))


class Parsed(NamedTuple):
    """A column in one notation. `values` has NaN for missing cells and infinity for stray ones."""

    values: NDArray[np.float64]
    missing: int
    strays: int
    low: float
    high: float
    whole: bool
    """Whether no value has a fraction."""

    @property
    def finite(self) -> int:
        return len(self.values) - self.missing - self.strays


def _parsed(values: NDArray[np.float64] | None) -> Parsed | None:
    return None if values is None else Parsed(values, *_core.survey(values))


class Reading:
    """A column parsed in the better of two rival notations, such as 1.5 and 1,5.

    A notation that was given up for its strays is None. `second` says whether the second one was
    taken, `proven` whether its rival fails, and `doubtful` is a row whose meaning depends on the
    choice, if the column itself does not settle it.
    """

    def __init__(self, first: Parsed | None, other: Parsed | None) -> None:
        self.second = other is not None and (first is None or other.strays < first.strays)
        self.proven = other is None or self.second
        self.doubtful: int | None = None
        if first and other and first is not other and not self.proven:
            differing = np.isfinite(first.values) & (first.values != other.values)
            self.doubtful = int(differing.argmax()) if differing.any() else None
        self._notations = cast("tuple[Parsed, Parsed]", (first or other, other or first))

    @property
    def parsed(self) -> Parsed:
        return self._notations[self.second]

    @property
    def values(self) -> NDArray[np.float64]:
        return self.parsed.values


def _read(
    parse: Callable[[bool, int], NDArray[np.float64] | None], rows: int, share: float
) -> Reading | None:
    first = _parsed(parse(False, most := rows - int(share * rows)))
    other = _parsed(parse(True, first.strays if first else most))
    if not (first or other):
        return None
    parsed = (reading := Reading(first, other)).parsed
    return reading if parsed.finite >= share * max(rows - parsed.missing, 1) else None


def numbers_if(column: pl.Series, share: float, unit: str = "") -> Reading | None:
    """None unless this `share` of the cells that are not missing are numbers."""
    dtype = column.dtype
    if dtype.is_numeric() or type(dtype) in {pl.Boolean, pl.Duration}:
        floats = column if dtype.is_float() else _plain(column, column).cast(pl.Float64)
        return Reading(parsed := _parsed(np.asarray(floats.to_numpy(), np.float64)), parsed)
    return _read(partial(cells_of(column).numbers, unit), len(column), share)


def dates_if(column: pl.Series, share: float) -> Reading | None:
    """None unless this `share` of the cells that are not missing are dates."""
    return _read(cells_of(column).days, len(column), share)


def read_numbers(column: pl.Series) -> Reading:
    return cast(Reading, numbers_if(column, 0))


def numbers_of(column: pl.Series) -> NDArray[np.float64]:
    """The cells as numbers, however they are written: NaN where one is missing, and infinity where
    it is no number.

    >>> numbers_of(pl.Series(["1.234,5 €", "n/a", "7%", "many"])).tolist()
    [1234.5, nan, 0.07, inf]
    """
    return read_numbers(column).values
