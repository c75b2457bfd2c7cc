"""The cells of a log's table: numbers, flags and JSON."""

import json
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf.data.tables import Table
from cbhf.encoding.cells import read_numbers
from cbhf.encoding.frames import series_of
from cbhf.logs.allowed import Lists

_FLAGS = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], 1.0)
_FLAGS |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], 0.0) | {"": np.nan}
_FEW = 0.1
"""Stray cells below this share are faults in a column of flags, not a sign of another kind."""


def flags(table: Table, name: str) -> NDArray[np.float64] | None:
    """1 for true, 0 for false and NaN for an empty cell; None if the column holds other things."""
    values = _as_flags(table.frame[name])
    if not (strays := np.isinf(values)).any():
        return values
    if strays.sum() < _FEW * table.frame[name].count():
        raise table.refusal(name, int(strays.argmax()), ", which is neither true nor false")
    return None


def _as_flags(column: pl.Series) -> NDArray[np.float64]:
    """Infinity where a cell is no flag."""
    if column.dtype == pl.Boolean:
        return column.cast(pl.Float64).to_numpy()
    if column.dtype.is_nested():
        return np.full(len(column), np.inf)
    words = column.cast(pl.String).str.to_lowercase().fill_null("")
    return words.replace_strict(_FLAGS, default=np.inf, return_dtype=pl.Float64).to_numpy()


def decimal_of(table: Table, name: str) -> str | None:
    """The decimal mark that a column proves."""
    if table.frame[name].dtype != pl.String:
        return None
    reading = read_numbers(table.frame[name])
    return ("," if reading.second else ".") if reading.proven else None


def numbers(table: Table, name: str, decimal: str | None) -> NDArray[np.float64]:
    """NaN where a cell is missing. A cell that is no number, or an ambiguous one, is refused."""
    column = table.frame[name]
    if column.dtype.is_nested() or column.dtype.is_temporal():
        raise table.refusal(name, 0, ", which is no number")
    if column.dtype != pl.String:
        return column.cast(pl.Float64).to_numpy()
    reading = read_numbers(column)
    if not reading.proven and decimal is not None:
        reading.second = decimal == ","
    elif reading.doubtful is not None and table.separator == ";":
        problem = ", which has two readings. Pass --decimal . or --decimal ,"
        raise table.refusal(name, reading.doubtful, problem)
    values = reading.values
    if np.isinf(values).any():
        values = min(values, _as_flags(column), key=lambda one: int(np.isinf(one).sum()))
    if (strays := np.isinf(values)).any():
        raise table.refusal(name, int(strays.argmax()), ", which is no finite number")
    return values


def from_json(table: Table, name: str, opening: str) -> list[Any] | None:
    """The cells parsed; None unless most start as the pattern `opening` says."""
    column = table.frame[name]
    if column.dtype != pl.String or 2 * column.str.contains(f"^{opening}").sum() < column.count():
        return None
    values: list[Any] = []
    try:
        for cell in column.to_list():
            values.append(cell and json.loads(cell))
    except (ValueError, RecursionError):
        raise table.refusal(name, len(values), ", which is not valid JSON") from None
    return values


def lists(table: Table, name: str) -> pl.Series | Lists | None:
    """A column of lists, which a text file holds as JSON; None if it holds anything else."""
    column = table.frame[name]
    if column.dtype == pl.List or not column.count():
        return column
    firsts = table.without(~column.is_first_distinct() | column.is_null())
    if (distinct := from_json(firsts, name, r"\[")) is None:
        return None
    which = column.cast(pl.Enum(firsts.frame[name])).to_physical().cast(pl.Int64)
    return Lists(series_of([*distinct, None]), which.fill_null(len(distinct)).to_numpy())
