"""The cells of a log's table: numbers, flags and JSON."""

import json
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf.data.tables import Table
from cbhf.encoding.cells import flags_of
from cbhf.encoding.frames import series_of
from cbhf.logs.allowed import Lists

_FEW = 0.1
"""Stray cells below this share are faults in a column of flags, not a sign of another kind."""


def flags(table: Table, name: str) -> NDArray[np.float64] | None:
    """1 for true, 0 for false and NaN for an empty cell; None if the column holds other things."""
    values = flags_of(table.frame[name])
    if not (strays := np.isinf(values)).any():
        return values
    if strays.sum() < _FEW * table.frame[name].count():
        raise table.refusal(name, int(strays.argmax()), ", which is neither true nor false")
    return None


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
