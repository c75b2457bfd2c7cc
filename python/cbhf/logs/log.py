"""Rounds that were played in the past."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbhf._support.messages import quoted
from cbhf.decision import Name
from cbhf.logs.actions import Place, as_series, declared, places, unknown
from cbhf.logs.allowed import Lists, with_allowed
from cbhf.logs.contexts import as_logged

_PER_ROUND = ("played", "rewards", "probabilities", "asked", "floor", "allowed")
_LARGEST_REWARD = 1e30
SMALLEST_PROBABILITY = 1e-60
"""Less counts as this much, so that the cubes of weighted rewards stay finite."""


class Log:
    """For each round: its context, the action played, the reward and the action's probability.

    Args:
        contexts: A matrix, a frame, a sequence of texts, dicts or vectors, or None.
        played: The actions, by name or as places in `actions`.
        rewards: None or NaN where the reward never came.
        probabilities: The logging policy's, of the action played; None where an expert chose.
        actions: All that the logging policy chose among, or their count. By default, those played.
        floor: The least probability that any allowed action had: one number, or one a round.
        asked: The rounds in which an expert was asked.
        allowed: For each round, the actions that were open, or None for all.
        retired: Actions in the log that a bandit may lack.

    `played` is kept as places in `actions`. `log[100:]` and `log[mask]` are logs of some rounds.

    >>> log = Log(["card lost", "wrong bill"], ["cards", "billing"], [1, 0], [0.9, 0.1])
    >>> log, log.actions
    (<Log: 2 rounds, 2 actions>, ['billing', 'cards'])
    """

    numbered_from: int | None = None
    """Where actions are known by their place alone: the number of the first."""

    def __init__(
        self,
        contexts: Any,
        played: Iterable[Name],
        rewards: ArrayLike,
        probabilities: ArrayLike,
        *,
        actions: int | Iterable[Name] | None = None,
        floor: ArrayLike | None = None,
        asked: ArrayLike | None = None,
        allowed: Iterable[Iterable[Name] | None] | Lists | None = None,
        retired: Iterable[Name] = (),
        place: Place = "the log, row {}".format,
        notes: Sequence[str] = (),
    ) -> None:
        names = as_series(played, "played")
        if not (size := len(names)):
            raise ValueError("the log has no rounds")
        self.place, self.notes = place, list(notes)
        self.contexts = as_logged(contexts, size)
        if allowed is not None and not isinstance(allowed, Lists):
            lists = as_series(allowed, "allowed")
            allowed = Lists(lists, np.arange(len(lists)))
        for argument, column in ("contexts", self.contexts), ("allowed", allowed and allowed.which):
            if column is not None and len(column) != size:
                raise _misfit(argument, len(column), size)
        self.has_all_actions = actions is not None
        known = None if actions is None else declared(actions)
        self.played, self.actions, self.allowed = with_allowed(names, allowed, known, place)
        self.retired = declared(retired, "retired")
        self.rewards = _numbers("rewards", rewards, size)
        self.probabilities = _numbers("probabilities", probabilities, size)
        self.floor = None if floor is None else _numbers("floor", floor, size, one=True)
        self.asked = _numbers("asked", asked is not None and asked, size, one=True) > 0
        self._check()
        self.probabilities = np.maximum(self.probabilities, SMALLEST_PROBABILITY)

    def _check(self) -> None:
        def refuse(faulty: NDArray[np.bool], values: NDArray[Any], problem: str) -> None:
            if faulty.any():
                at = int(faulty.argmax())
                raise ValueError(f"{self.place(at)}: {problem.format(f'{values[at]:.10g}')}")

        chances = self.probabilities
        refuse((chances <= 0) | (chances > 1), chances, "the probability is {}, outside (0, 1]")
        huge = np.abs(self.rewards) > _LARGEST_REWARD
        refuse(huge, self.rewards, f"the reward is {{}}; the limit is ±{_LARGEST_REWARD:g}")
        if self.floor is not None:
            # Files round their numbers, so a floor may pass its probability by a little.
            odd = (self.floor < 0) | (self.floor > 1.01 * np.fmin(chances, 1))
            refuse(odd, self.floor, "the floor is {}; it must lie between 0 and the probability")
        if self.allowed and (closed := self.allowed.lacks(self.played) & ~np.isnan(chances)).any():
            name = quoted(self.actions[self.played[at := int(closed.argmax())]])
            raise ValueError(f"{self.place(at)}: the action {name} is not among those allowed")

    def __len__(self) -> int:
        return len(self.played)

    def __repr__(self) -> str:
        return f"<Log: {len(self):,} rounds, {len(self.actions):,} actions>"

    def __getitem__(self, which: slice | ArrayLike) -> Self:
        rounds = np.arange(len(self))[which if isinstance(which, slice) else np.asarray(which)]
        if rounds.ndim != 1:
            raise TypeError("a log takes a slice, a mask or a list of rounds, not one round")
        if not len(rounds):
            raise ValueError(f"that leaves none of the log's {len(self):,} rounds")
        part = copy.copy(self)
        for name in _PER_ROUND:
            if (column := getattr(self, name)) is not None:
                setattr(part, name, column[rounds])
        place = self.place
        part.contexts, part.place = self.contexts.take(rounds), lambda at: place(int(rounds[at]))
        return part

    @property
    def current_actions(self) -> list[Name]:
        """`actions`, less those retired: the ones to make a bandit with."""
        found = places(self.actions, self.retired)
        return [name for name, at in zip(self.actions, found, strict=True) if at < 0]

    def number_actions(self, names: Sequence[Name], first: int) -> None:
        """Gives `names` to actions that the source knew by their place, counting from `first`."""
        if list(names) == list(range(len(names))):
            self.numbered_from = first
        else:
            self.actions = list(names)

    def places_in(self, actions: Sequence[Name], whose: str) -> NDArray[np.intp]:
        """Where each of the log's actions stands among other `actions`; −1 for one that they lack.

        One that was played must be there, unless it is retired.
        """
        first, ours, found = self.numbered_from, len(self.actions), places(self.actions, actions)
        if first is not None:
            numbers = range(first, first + max(len(actions), ours))
            by_place = not set(map(str, actions)) <= set(map(str, numbers))
        else:
            is_count = list(actions) == list(range(ours))
            has_numbers = any(str(name).isdecimal() for name in self.actions)
            by_place = self.has_all_actions and is_count and not has_numbers
        if by_place:
            found = np.where(np.arange(ours) < len(actions), np.arange(ours), -1)
        lacking = (found < 0) & (places(self.actions, self.retired) < 0)
        if (strays := lacking[self.played]).any():
            at = int(strays.argmax())
            error = unknown(self.place(at), self.actions[self.played[at]], actions, whose)
            raise ValueError(f"{error}. If it was dropped on purpose, name it in --retired")
        return found


def _misfit(argument: str, entries: int, size: int) -> ValueError:
    return ValueError(f"{argument} has {entries:,} entries for {size:,} rounds")


def _numbers(argument: str, values: Any, size: int, *, one: bool = False) -> NDArray[np.float64]:
    try:
        numbers = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"{argument} must hold a number, or None, for each round") from None
    if one and not numbers.ndim:
        return np.full(size, numbers)
    if numbers.shape != (size,):
        raise _misfit(argument, numbers.size, size)
    return numbers
