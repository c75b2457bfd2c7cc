"""A set of actions for each round, such as those that were allowed.

Rounds mostly repeat a few sets, so each distinct set is stored once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from cbhf.decision import Name
from cbhf.logs.actions import Place, as_series


class NameLists(NamedTuple):
    """Lists of action names as a source gives them. Round i has the list `distinct[which[i]]`."""

    distinct: pl.Series
    which: NDArray[np.intp]

    @classmethod
    def of(cls, given: Any, argument: str) -> "NameLists | None":
        """From a list of names, or None, for each round. None if no round has a list."""
        if given is not None and not isinstance(given, NameLists):
            given = cls.each(as_series(given, argument))
        if given is None or not given.distinct.count():
            return None
        if given.distinct.dtype != pl.List:
            raise TypeError(f"{argument} must hold a list of actions, or None, for each round")
        return cls(*given)

    @classmethod
    def each(cls, lists: pl.Series) -> "NameLists":
        """From a column with a list for each round."""
        return cls(lists, np.arange(len(lists)))

    @classmethod
    def counting(cls, sizes: NDArray[np.intp], first: int) -> "NameLists":
        """For each round, as many numbers as its entry of `sizes`, from `first` on."""
        distinct, which = np.unique(sizes, return_inverse=True)
        return cls(pl.select(pl.int_ranges(first, pl.Series(distinct) + first)).to_series(), which)

    def names(self) -> pl.Series:
        """The names in all the distinct lists, one list after another."""
        return self.distinct.filter(self.distinct.list.len() > 0).explode()

    def placing(self, place: Place) -> Callable[[int], str]:
        """For a position in `names`, the place of the first round that has its list."""
        return lambda at: place(int(np.argmax(self.which == self._list_of_each_name()[at])))

    def as_sets(
        self, codes: NDArray[np.uint32], actions: int, *, empty_is_all: bool
    ) -> "ActionSets":
        """The lists as sets, given the number of the action for each of `names`."""
        entries = np.ones(len(codes), bool), (self._list_of_each_name(), codes)
        sets = sparse.csr_array(entries, shape=(len(self.distinct), actions))
        return ActionSets(sets, self.which, empty_is_all)

    def _list_of_each_name(self) -> NDArray[np.intp]:
        lengths = self.distinct.list.len().fill_null(0).to_numpy()
        return np.repeat(np.arange(len(lengths)), lengths)


@dataclass(frozen=True, eq=False)
class ActionSets:
    """Round i has the actions in row `which[i]` of `sets`.

    With `empty_is_all`, an empty row stands for every action.
    """

    sets: "sparse.csr_array[np.bool]"
    which: NDArray[np.intp]
    empty_is_all: bool

    def __getitem__(self, rounds: NDArray[np.intp]) -> Self:
        return replace(self, which=self.which[rounds])

    def sizes(self) -> NDArray[np.integer]:
        """The number of actions in each round."""
        listed = np.diff(self.sets.indptr)
        return np.where(listed > 0, listed, self.sets.shape[1] * self.empty_is_all)[self.which]

    def mask(self) -> NDArray[np.bool]:
        """A row for each round and a column for each action."""
        listed = self.sets[self.which].toarray()
        return listed | (self.empty_is_all & ~listed.any(axis=1, keepdims=True))

    def contains(self, actions: NDArray[np.uint32]) -> NDArray[np.bool]:
        """For each round, whether its set holds that round's entry of `actions`."""
        return np.asarray(self.sets[self.which, actions] | (self.sizes() == self.sets.shape[1]))

    def named(self, names: Sequence[Name | None]) -> list[list[Name] | None]:
        """Each round's actions by these `names`, less those named None. An empty list is None."""
        used, which = np.unique(self.which, return_inverse=True)
        sets = self.sets[used]
        lists = [
            [name for at in one.tolist() if (name := names[at]) is not None] or None
            for one in np.split(sets.indices, sets.indptr[1:-1])
        ]
        return [lists[at] for at in which.tolist()]
