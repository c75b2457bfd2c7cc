"""polars columns as the core's cells, and what they spell."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf import _core
from cbhf.data.wording import quoted

_PIECE_ROWS = 1 << 16
_FEW = 256
_EXACT = 2**53


def is_readable(dtype: pl.DataType) -> bool:
    """Whether cells of this type can give features: all but bytes and lists of nested things."""
    inner = dtype.inner if isinstance(dtype, pl.List) else dtype
    return not (inner.is_nested() or inner in (pl.Binary, pl.Object))


def cells_of(column: pl.Series) -> _core.Cells:
    if not is_readable(column.dtype):
        raise TypeError(f"column {quoted(column.name)} holds {column.dtype}, which is no feature")
    options: dict[str, Any] = {}
    if column.dtype == pl.List:
        counts = column.list.len().fill_null(0)
        options["counts"] = counts.cast(pl.UInt32).to_numpy()
        column = column.filter(counts > 0).explode()
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 1e6
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        numbers = column.cast(pl.Float64).to_numpy()
        # A 64-bit code is a category, and would be rounded into its neighbours.
        if not (column.dtype.is_integer() and (np.abs(numbers) >= _EXACT).any()):
            return _core.Cells(numbers, flags=column.dtype == pl.Boolean, **options)
    texts = column.dt.to_string("iso") if column.dtype.is_temporal() else column.cast(pl.String)
    # In pieces, so that few Python strings are alive at once.
    pieces = (texts.slice(at, _PIECE_ROWS).to_list() for at in range(0, len(texts), _PIECE_ROWS))
    return _core.Cells(pieces, **options)


class Reading:
    """A column parsed in the better of two rival notations, such as 1.5 and 1,5.

    `values` has NaN for missing cells and infinity for stray ones. `second` says whether the second
    notation was taken, `proven` whether the other one fails, and `doubtful` is a row whose meaning
    depends on the choice, if the column itself does not settle it.
    """

    def __init__(self, parse: Callable[[bool, int], NDArray[np.float64] | None], rows: int) -> None:
        first = parse(False, rows)
        assert first is not None
        strays = int(np.isinf(first).sum())
        other = parse(True, strays)
        self.second = other is not None and bool(np.isinf(other).sum() < strays)
        self.proven = other is None or self.second
        self._readings = first, first if other is None else other
        differing = np.flatnonzero(np.isfinite(first) & (first != self._readings[1]))
        self.doubtful = int(differing[0]) if len(differing) and not self.proven else None

    @property
    def values(self) -> NDArray[np.float64]:
        return self._readings[self.second]

    def share(self) -> float:
        """Of the cells that are not missing, the share that parse."""
        return float(np.isfinite(self.values).sum() / max((~np.isnan(self.values)).sum(), 1))


def read_numbers(column: pl.Series, unit: str = "") -> Reading:
    if column.dtype == pl.String and len(column) > _FEW and (plain := _plain_numbers(column)):
        return plain
    return Reading(partial(cells_of(column).numbers, unit), len(column))


def _plain_numbers(column: pl.Series) -> Reading | None:
    """Numbers as programs write them are parsed by polars, which makes no Python string."""
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.is_finite().sum() < column.count():
        return None
    if cells_of(column.head(_FEW)).numbers("", True, 0) is None:  # A point starts a fraction.
        return Reading(lambda comma, _: None if comma else numbers.to_numpy(), len(column))
    return None if column.str.contains(".", literal=True).any() else read_numbers(numbers)


def read_dates(column: pl.Series) -> Reading:
    return Reading(cells_of(column).days, len(column))


def numbers_of(column: pl.Series) -> NDArray[np.float64]:
    """The cells as numbers, however they are written: NaN where one is missing, and infinity where
    it is no number.

    >>> numbers_of(pl.Series(["1.234,5 €", "n/a", "7%", "many"])).tolist()
    [1234.5, nan, 0.07, inf]
    """
    return read_numbers(column).values
