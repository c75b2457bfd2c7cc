"""Which action a logged name stands for, in the log and in a bandit."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf._core import MAX_ACTIONS
from cbhf._support.arguments import count
from cbhf._support.messages import quoted, some
from cbhf.data.labels import folded, named_labels
from cbhf.decision import Name
from cbhf.encoding.frames import series_of

Place = Callable[[int], str]
"""Names a round in a message."""


def declared(actions: int | Iterable[Name], argument: str = "actions") -> list[Name]:
    """A count or a list of names, as `Bandit` takes them."""
    if isinstance(actions, Integral):
        return list(range(count(argument, actions, 1, MAX_ACTIONS)))
    if isinstance(actions, str | bytes) or not isinstance(actions, Iterable):
        raise TypeError(f"{argument} must be a list of names or a count, not {actions!r}")
    names: list[Name] = [int(name) if isinstance(name, Integral) else str(name) for name in actions]
    if len(set(names)) < len(names):
        raise ValueError(f"{argument}: holds a name twice")
    return names


def places(names: Sequence[Any], among: Sequence[Name]) -> NDArray[np.intp]:
    """Where each name stands `among` others, whatever its case; −1 if nowhere."""
    loose = {folded(name): at for at, name in enumerate(among)}
    exact = {str(name): at for at, name in enumerate(among)}
    found = [exact.get(str(name), loose.get(folded(name), -1)) for name in names]
    return np.array(found, np.intp)


def unknown(place: str, name: object, among: Sequence[Name], whose: str) -> ValueError:
    return ValueError(f"{place}: the action {quoted(name)} is unknown; {whose} are {some(among)}")


def as_series(cells: Any, argument: str) -> pl.Series:
    if isinstance(cells, pl.Series):
        return cells
    if isinstance(cells, str | bytes) or not isinstance(cells, Iterable):
        raise TypeError(f"{argument} must be a sequence with an entry for each round")
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf" and cells.ndim == 1:
        return pl.Series(cells, nan_to_null=True)
    return series_of(list(cells))


def coded(
    cells: pl.Series, actions: Sequence[Name] | None, place: Place
) -> tuple[NDArray[np.uint32], list[Name]]:
    """Each cell as a place in `actions`, which by default are the cells' distinct names.

    Among names that are not numbers, a whole number is a place already.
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
