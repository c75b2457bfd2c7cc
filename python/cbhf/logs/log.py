"""Rounds that were played in the past."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbhf._support.messages import quoted
from cbhf.decision import Name
from cbhf.encoding.action_names import declared_actions
from cbhf.encoding.candidates import Candidates, with_features
from cbhf.logs.action_sets import NameLists
from cbhf.logs.actions import Place, as_series, numbered_together, places, retired_actions, unknown
from cbhf.logs.candidates import (
    Offer,
    Offers,
    checked_offers,
    columns_of,
    lists_of_columns,
)
from cbhf.logs.contexts import LoggedContexts, Rounds, as_logged

_PER_ROUND = (
    *("played", "proposed", "rewards", "probabilities"),
    *("asked", "floor", "allowed", "answers", "slots", "positions"),
)
_LARGEST_REWARD = 1e30
SMALLEST_PROBABILITY = 1e-60
"""A smaller probability counts as this one, so that the cubes of weighted rewards stay finite."""

ListsOfNames = Iterable[Iterable[Name] | None] | NameLists


class Received(NamedTuple):
    """What the logging bandit was given in each round of a whole source, before any was left out.

    Attributes:
        rewards: The reward, or NaN.
        answered: Whether an expert answered.
        rounds: For each position in the source, which of these rounds it belongs to. A ranking
            takes up a position for each of its items.
    """

    rewards: NDArray[np.float64]
    answered: NDArray[np.bool]
    rounds: Rounds


class Log:
    """For each round: its context, the action played, the reward and the action's probability.

    `log[100:]` and `log[mask]` are logs of some of the rounds. In a log of rankings, each item that
    was shown is a round of its own, and the items of one ranking follow each other from the top.

    Args:
        contexts: A matrix, a frame, a sequence of texts, dicts or vectors, or None.
        played: The actions, by name or as positions in `actions`.
        rewards: The rewards, with None or NaN for those that never came.
        probabilities: The logging policy's probability of the action played, or None where an
            expert chose it.
        actions: All the actions that the logging policy chose among, or their count. By default,
            those that were played.
        floor: The least probability that any allowed action had: one number, or one a round.
        asked: For each round, whether an expert was asked.
        allowed: For each round, the actions that were allowed, or None for all.
        answers: For each round, the actions that an expert named as right, or None.
        proposed: The logging policy's own choices, if an expert overruled some.
        retired: Actions in the log that a bandit may lack.
        candidates: Instead of `actions`, each round's candidates, as `Bandit.decide` takes them.
            `played`, `answers` and `proposed` then hold their ids.
        slots: For rankings, the place at which each item was shown, from 0. Its probability is
            then that of this item standing at this place.
        place: Names a round in an error message, given its position.
        notes: What was assumed or left out in reading the log.

    Attributes:
        actions: The names of the actions. With candidates, the positions within a round, from 0.
        has_candidates: Whether each round brought its own candidates.
        features: The features of each action, if the source gives some that hold in every round.
        played: Each round's action, as a position in `actions`.
        rewards: Each round's reward, or NaN.
        probabilities: Each round's probability, or NaN.
        positions: Each round's position in the source, which a part of a log keeps.

    Raises:
        ValueError: The columns differ in length, or a round holds an impossible value.

    >>> log = Log(["card lost", "wrong bill"], ["cards", "billing"], [1, 0], [0.9, 0.1])
    >>> log, log.actions
    (<Log: 2 rounds, 2 actions>, ['billing', 'cards'])
    """

    numbered_from: int | None = None
    """The number of the first action, if the source knows actions by their position alone."""
    features: Mapping[Name, Any] | None = None
    offers: Offers | None = None
    """The candidates, if the source says more of them than `actions` and `features` do."""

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
        allowed: ListsOfNames | None = None,
        answers: ListsOfNames | None = None,
        proposed: Iterable[Name] | None = None,
        retired: Iterable[Name] = (),
        candidates: Iterable[Candidates] | None = None,
        slots: ArrayLike | None = None,
        place: Place = "the log, row {}".format,
        notes: Sequence[str] = (),
    ) -> None:
        columns = {"played": as_series(played, "played")}
        if not (size := len(columns["played"])):
            raise ValueError("the log has no rounds")
        if proposed is not None:
            columns["proposed"] = as_series(proposed, "proposed")
        given = {"allowed": allowed, "answers": answers}
        lists = {name: found for name, one in given.items() if (found := NameLists.of(one, name))}
        self.place, self.notes = place, list(notes)
        self.contexts = as_logged(contexts, size)
        lengths = {"contexts": len(self.contexts)} | {n: len(one) for n, one in columns.items()}
        offers = None if candidates is None else checked_offers(candidates, place)
        lengths |= {} if offers is None else {"candidates": len(offers)}
        for argument, length in (lengths | {n: len(one.which) for n, one in lists.items()}).items():
            if length != size:
                raise _wrong_length(argument, length, size)

        self.has_candidates = offers is not None
        if offers is not None:
            if actions is not None or "allowed" in lists:
                raise ValueError("a log with candidates takes neither actions nor allowed")
            sizes = np.array([len(offer) for offer in offers])
            columns = {name: columns_of(offers, one, place) for name, one in columns.items()}
            lists = {name: lists_of_columns(offers, one, place) for name, one in lists.items()}
            actions, lists["allowed"] = int(sizes.max()), NameLists.counting(sizes, 0)
            self.offers = Offers(self.contexts, lambda rounds: [offers[at] for at in rounds])
        self.has_all_actions = actions is not None
        self.actions, codes = numbered_together(
            {name: (column, place) for name, column in columns.items()}
            | {name: (one.names(), one.placing(place)) for name, one in lists.items()},
            None if actions is None else declared_actions(actions),
        )
        sets = {
            name: one.as_sets(codes[name], len(self.actions), empty_is_all=name == "allowed")
            for name, one in lists.items()
        }
        self.played, self.proposed = codes["played"], codes.get("proposed", codes["played"])
        self.allowed, self.answers = sets.get("allowed"), sets.get("answers")
        self.retired = retired_actions(retired)
        self.rewards = _numbers("rewards", rewards, size)
        self.probabilities = _numbers("probabilities", probabilities, size)
        self.floor = None if floor is None else _numbers("floor", floor, size, one=True)
        self.asked = _numbers("asked", asked is not None and asked, size, one=True) > 0
        self.slots = None if slots is None else self._checked_slots(_numbers("slots", slots, size))
        self._check()
        self.probabilities = np.maximum(self.probabilities, SMALLEST_PROBABILITY)
        self.positions = np.arange(size)
        answered = self.answers.sizes() > 0 if self.answers else np.zeros(size, bool)
        self.received = Received(self.rewards, answered, self.positions)

    def _checked_slots(self, slots: NDArray[np.float64]) -> NDArray[np.intp] | None:
        """The places as integers, or None if every round is a first place."""
        sizes = self.allowed.sizes() if self.allowed else np.full(len(slots), len(self.actions))
        if (odd := ~((slots >= 0) & (slots < sizes) & (slots == np.round(slots)))).any():
            at = int(odd.argmax())
            raise ValueError(
                f"{self.place(at)}: a ranking of {sizes[at]:,} has no place {slots[at]:g}, "
                "counting from 0"
            )
        return slots.astype(np.intp) if slots.any() else None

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
        if self.allowed and (odd := ~self.allowed.contains(self.played) & ~np.isnan(chances)).any():
            name = quoted(self.actions[self.played[at := int(odd.argmax())]])
            raise ValueError(f"{self.place(at)}: the action {name} is not among those allowed")

    def __len__(self) -> int:
        return len(self.played)

    def __repr__(self) -> str:
        width = f"{len(self.actions):,}"
        among = f"up to {width} candidates" if self.has_candidates else f"{width} actions"
        return f"<Log: {len(self):,} rounds, {among}>"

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
        if self.offers:
            is_same = self.offers.contexts is self.contexts
            shared = part.contexts if is_same else self.offers.contexts.take(rounds)
            part.offers = self.offers._replace(contexts=shared)
        return part

    def allowed_in(self, rounds: Rounds) -> NDArray[np.bool]:
        """A row for each of these rounds, which marks the actions that were allowed."""
        shape = len(rounds), len(self.actions)
        return self.allowed[rounds].mask() if self.allowed else np.ones(shape, bool)

    def offered(self, rounds: Rounds) -> list[Offer]:
        """The candidates of these rounds. In a log of fixed actions, those that were allowed."""
        offers = self._in_every_column(rounds)
        if self.allowed and not self.has_candidates:
            for at, columns in enumerate(self.allowed[rounds].named(range(len(self.actions)))):
                if columns and len(columns) < len(offers[at]):
                    entries = list(offers[at].items())
                    offers[at] = dict(entries[int(column)] for column in columns)
        return offers

    def shown(self, rounds: Rounds) -> list[Offer]:
        """For each of these rounds, only the candidate that was played."""
        if self.offers and self.offers.one_of:
            return self.offers.one_of(self.positions[rounds], self.played[rounds])
        pairs = zip(self._in_every_column(rounds), self.played[rounds].tolist(), strict=True)
        return [dict(islice(offer.items(), column, column + 1)) for offer, column in pairs]

    def _in_every_column(self, rounds: Rounds) -> list[Offer]:
        if self.offers:
            return self.offers.of(self.positions[rounds])
        return [self.features or with_features(self.actions)] * len(rounds)

    @property
    def shared_contexts(self) -> LoggedContexts:
        """The contexts that go with `offered`."""
        return self.offers.contexts if self.offers else self.contexts

    @property
    def rankings(self) -> NDArray[np.intp] | None:
        """For each round, the number of its ranking: a run of rounds whose places rise."""
        return None if self.slots is None else np.cumsum(np.diff(self.slots, prepend=0) <= 0)

    @property
    def answered(self) -> NDArray[np.intp]:
        """The rounds in which an expert named a right action."""
        return np.flatnonzero(self.answers.sizes() if self.answers else ())

    @property
    def current_actions(self) -> list[Name] | None:
        """The actions to make a bandit with: those not retired, or None if it has candidates."""
        if self.has_candidates:
            return None
        found = places(self.actions, self.retired)
        return [name for name, at in zip(self.actions, found, strict=True) if at < 0]

    @property
    def current_features(self) -> dict[Name, Any] | None:
        """The `features` of the `current_actions`, to make a bandit with."""
        known = self.features
        return {name: known[name] for name in self.current_actions or ()} if known else None

    def name_actions(self, names: Sequence[Name], first: int) -> None:
        """Name the actions of a source that knows them by position, counting from `first`.

        If `names` are just positions too, any bandit's actions are matched by position.
        """
        if list(names) == list(range(len(names))):
            self.numbered_from = first
        else:
            self.actions = list(names)

    def places_in(self, actions: Sequence[Name], whose: str) -> NDArray[np.intp]:
        """The position of each of the log's actions among other `actions`, or −1 if it has none.

        Args:
            actions: The actions of a bandit.
            whose: How an error message names their owner, such as "the bandit's".

        Raises:
            ValueError: An action that was played, and is not retired, is not among `actions`.
        """
        if self.has_candidates:
            raise ValueError(
                f"the log's rounds have candidates of their own, but {whose} actions are fixed. "
                "Use a bandit that was made with no list of actions"
            )
        ours = len(self.actions)
        if self._matches_by_position(actions):
            found = np.where(np.arange(ours) < len(actions), np.arange(ours), -1)
        else:
            found = places(self.actions, actions)
        lacking = (found < 0) & (places(self.actions, self.retired) < 0)
        if (strays := lacking[self.played]).any():
            at = int(strays.argmax())
            error = unknown(self.place(at), self.actions[self.played[at]], actions, whose)
            raise ValueError(f"{error}. If it was dropped on purpose, name it in --retired")
        return found

    def _matches_by_position(self, actions: Sequence[Name]) -> bool:
        """Whether one side has only numbers for its actions, which the other does not use."""
        if (first := self.numbered_from) is not None:
            numbers = range(first, first + max(len(actions), len(self.actions)))
            return not set(map(str, actions)) <= set(map(str, numbers))
        is_count = list(actions) == list(range(len(self.actions)))
        has_numbers = any(str(name).isdecimal() for name in self.actions)
        return self.has_all_actions and is_count and not has_numbers


def _wrong_length(argument: str, entries: int, size: int) -> ValueError:
    return ValueError(f"{argument} has {entries:,} entries for {size:,} rounds")


def _numbers(argument: str, values: Any, size: int, *, one: bool = False) -> NDArray[np.float64]:
    """A number for each round. With `one`, a single number stands for them all."""
    try:
        numbers = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"{argument} must hold a number, or None, for each round") from None
    if one and not numbers.ndim:
        return np.full(size, numbers)
    if numbers.shape != (size,):
        raise _wrong_length(argument, numbers.size, size)
    return numbers
