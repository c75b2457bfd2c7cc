"""The cells of a log's table: numbers, flags and JSON."""

import json
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf.data.tables import Table
from cbhf.data.tables.cells import read_numbers
from cbhf.data.tables.frames import series_of
from cbhf.logs.allowed import Lists

_FLAGS = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0"], 1.0)
_FLAGS |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], 0.0)


def flags(column: pl.Series) -> NDArray[np.float64] | None:
    """1 for true, 0 for false and NaN for an empty cell; None if the column holds anything else."""
    if column.dtype == pl.Boolean:
        return column.cast(pl.Float64).to_numpy()
    if column.dtype.is_nested():
        return None
    words = column.cast(pl.String).str.to_lowercase()
    if not words.is_in(list(_FLAGS)).all():
        return None
    return words.replace_strict(_FLAGS, return_dtype=pl.Float64).to_numpy()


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
    if not (strays := np.isinf(reading.values)).any():
        return reading.values
    if (answers := flags(column)) is not None:
        return answers
    raise table.refusal(name, int(strays.argmax()), ", which is no finite number")


def from_json(table: Table, name: str, opening: str) -> list[Any] | None:
    """The cells parsed; None unless each starts as the pattern `opening` says."""
    column = table.frame[name]
    if column.dtype != pl.String or not column.str.contains(f"^{opening}").all():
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
    firsts = table.without(~column.is_first_distinct())
    if (distinct := from_json(firsts, name, r"\[")) is None:
        return None
    texts = pl.Enum(firsts.frame[name].fill_null(""))
    which = column.fill_null("").cast(texts).to_physical().to_numpy().astype(np.intp)
    return Lists(series_of(distinct), which)
