"""The actions that were open in each round. Rounds mostly repeat a few lists, each kept once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from cbhf.decision import Name
from cbhf.logs.actions import Place, coded


class Lists(NamedTuple):
    """Round i had the names `distinct[which[i]]`, where null or an empty list stands for all."""

    distinct: pl.Series
    which: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Allowed:
    """Round i had the actions in row `which[i]` of `sets`, or all if that row is empty."""

    sets: "sparse.csr_array[np.bool]"
    which: NDArray[np.intp]

    def __getitem__(self, rounds: NDArray[np.intp]) -> Self:
        return replace(self, which=self.which[rounds])

    def sizes(self) -> NDArray[np.integer]:
        listed = np.diff(self.sets.indptr)
        return np.where(listed > 0, listed, self.sets.shape[1])[self.which]

    def mask(self) -> NDArray[np.bool]:
        """A row for each round and a column for each action."""
        listed = self.sets[self.which].toarray()
        return listed | ~listed.any(axis=1, keepdims=True)

    def lacks(self, played: NDArray[np.uint32]) -> NDArray[np.bool]:
        """For each round, whether its action was not open."""
        return ~self.sets[self.which, played] & (self.sizes() < self.sets.shape[1])

    def named(self, names: Sequence[Name | None]) -> list[list[Name] | None]:
        """Each round's actions by these `names`, less those named None; None for all."""
        used, which = np.unique(self.which, return_inverse=True)
        sets = self.sets[used]
        lists = [
            [name for at in one.tolist() if (name := names[at]) is not None] or None
            for one in np.split(sets.indices, sets.indptr[1:-1])
        ]
        return [lists[at] for at in which.tolist()]


def with_allowed(
    played: pl.Series, lists: Lists | None, actions: Sequence[Name] | None, place: Place
) -> tuple[NDArray[np.uint32], list[Name], Allowed | None]:
    """`coded`, and the actions that were open, whose names count as those played do."""
    if lists is None or not lists.distinct.count():
        return *coded(played, actions, place), None
    distinct, which = lists
    if distinct.dtype != pl.List:
        raise TypeError("allowed must hold a list of actions, or None, for each round")
    size, counts = len(played), distinct.list.len().fill_null(0)
    listed = distinct.filter(counts > 0).explode()
    owners = np.repeat(np.arange(len(distinct)), counts.to_numpy())
    if listed.dtype != played.dtype:
        kind = pl.Int64 if listed.dtype.is_integer() and played.dtype.is_integer() else pl.String
        played, listed = played.cast(kind), listed.cast(kind)

    def owner(at: int) -> str:
        return place(at if at < size else int(np.argmax(which == owners[at - size])))

    codes, names = coded(pl.concat([played, listed]), actions, owner)
    entries = np.ones(len(owners), bool), (owners, codes[size:])
    sets = sparse.csr_array(entries, shape=(len(distinct), len(names)))
    return codes[:size], names, Allowed(sets, which)
