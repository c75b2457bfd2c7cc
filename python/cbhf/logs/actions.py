"""Which action a logged name stands for, in the log and in a bandit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf._support.messages import quoted, some
from cbhf.data.labels import named_labels
from cbhf.decision import Name
from cbhf.encoding.action_names import declared_actions, find_actions
from cbhf.encoding.frames import series_of

Place = Callable[[int], str]
"""Given a position in a column, names its round for a message, such as "log.csv, line 5"."""


def places(names: Sequence[Any], actions: Sequence[Name]) -> NDArray[np.intp]:
    """The position in `actions` of the action that each name stands for, or −1."""
    return np.array([-1 if at is None else at for at in find_actions(names, actions)], np.intp)


def retired_actions(names: Iterable[Name]) -> list[Name]:
    """The argument `retired` as a list. Its order does not matter, so it may be a set."""
    return declared_actions(list(names) if isinstance(names, set | frozenset) else names, "retired")


def unknown(place: str, name: object, among: Sequence[Name], whose: str) -> ValueError:
    return ValueError(f"{place}: the action {quoted(name)} is unknown; {whose} are {some(among)}")


def as_series(cells: Any, argument: str) -> pl.Series:
    """An argument with an entry for each round, as a column."""
    if isinstance(cells, pl.Series):
        return cells
    if isinstance(cells, str | bytes) or not isinstance(cells, Iterable):
        raise TypeError(f"{argument} must be a sequence with an entry for each round")
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf" and cells.ndim == 1:
        return pl.Series(cells, nan_to_null=True)
    return series_of(list(cells))


def numbered(
    cells: pl.Series, actions: Sequence[Name] | None, place: Place
) -> tuple[NDArray[np.uint32], list[Name]]:
    """Each cell as a position in `actions`, and those. By default they are the cells' names.

    If no action has a number for its name, a whole number in a cell is a position already.
    """
    if cells.dtype.is_nested():
        raise TypeError(f"{place(0)}: an action must be one name or number, not {cells.dtype}")
    if cells.has_nulls():
        raise ValueError(f"{place(cells.is_null().arg_true()[0])}: the action is missing")
    if cells.dtype.is_integer():
        distinct, codes = np.unique(cells.to_numpy(), return_inverse=True)
        names: list[Any] = distinct.tolist()
    else:
        names = (cells := cells.cast(pl.String)).unique().sort().to_list()
        codes = cells.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.intp)
    if actions is None:
        if cells.dtype.is_integer():
            return codes.astype(np.uint32), names
        (labels,), merged, _ = named_labels([[name] for name in names], [codes])
        return labels.indices.astype(np.uint32), list(merged)
    found = places(names, actions)
    if cells.dtype.is_integer() and not any(str(name).isdecimal() for name in actions):
        found = np.array([name if name in range(len(actions)) else -1 for name in names], np.intp)
    if len(strays := np.flatnonzero(found[codes] < 0)):
        raise unknown(place(int(strays[0])), names[codes[strays[0]]], actions, "the actions")
    return found[codes].astype(np.uint32), list(actions)


def numbered_together(
    columns: Mapping[str, tuple[pl.Series, Place]], actions: Sequence[Name] | None
) -> tuple[list[Name], dict[str, NDArray[np.uint32]]]:
    """The actions, and each of several columns as positions among them. See `numbered`."""
    series = [column for column, _ in columns.values()]
    ends = np.cumsum([len(column) for column in series])
    kinds = {column.dtype for column in series if len(column)}
    kind = pl.Int64 if all(one.is_integer() for one in kinds) else pl.String
    joined = series[0] if len(series) == 1 else pl.concat([one.cast(kind) for one in series])

    def place(at: int) -> str:
        part = int(np.searchsorted(ends, at, side="right"))
        return list(columns.values())[part][1](at - int(ends[part]) + len(series[part]))

    codes, names = numbered(joined, actions, place)
    return names, dict(zip(columns, np.split(codes, ends[:-1]), strict=True))
