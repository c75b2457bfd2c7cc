"""Getting a model ready to take over from the one that has been deciding."""

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, Self

from cbhf import events
from cbhf.bandit import Bandit
from cbhf.bandit.settings import Settings
from cbhf.gates import Budget
from cbhf.journal.history import DecisionRecord, Search, from_json
from cbhf.journal.interface import Journal, Version
from cbhf.journal.models import Replica
from cbhf.pricing import Profile


class Terms(NamedTuple):
    """What belongs to the service rather than to a model, and so stays when the model changes."""

    settings: Settings
    credit: float | None
    learning: bool
    experts: dict[str, Profile]

    @classmethod
    def of(cls, bandit: Bandit) -> Self:
        """The terms under which this bandit works now."""
        return cls(bandit.settings, bandit.credit, bandit.learning, bandit.experts)


class Lessons(NamedTuple):
    """The past answers and rewards that a model is to learn.

    Attributes:
        position: Those that came after this position in the journal. Times cannot tell, since a
            version and an answer may have the same one.
        time: Where there is no position, those that came after this time.
    """

    position: int | None
    time: float

    @classmethod
    def after(cls, version: Version) -> Self:
        """Those that a version has not had."""
        return cls(version.position, version.time)

    def search(self) -> Search:
        """Finds the decisions that have one, and those that are still open."""
        if self.position is None:
            return Search(active_since=self.time)
        return Search(active_after=self.position)

    def include(self, time: float, position: int | None) -> bool:
        """Whether what came at this time and position is one of them."""
        return time > self.time if self.position is None else (position or 0) > self.position


ALL, NONE = Lessons(None, -math.inf), Lessons(None, math.inf)
Step = tuple[events.Event, int | None]
"""An event, with its position in the journal if it is known and can teach something."""


def hand_over(bandit: Bandit, journal: Journal, terms: Terms, lessons: Lessons) -> Replica:
    """Give a model the open decisions of a journal, with their deadlines, and the service's terms.

    Args:
        bandit: The model that will take over.
        journal: It must not change meanwhile.
        terms: The gate, the budget's credit, the deadlines and the experts' prices.
        lessons: It learns these, and no others.

    Returns:
        The model, as a replica at the journal's present position.
    """
    replica = Replica(bandit, journal.position())
    bandit.forget_open()
    bandit.set_gate("never")
    bandit.set_experts({name: _within(one, bandit) for name, one in terms.experts.items()})
    for event, position in _in_order(journal.search(lessons.search())):
        if bandit.learning != (is_lesson := lessons.include(event.time, position)):
            bandit.apply(events.LearningSet(time=event.time, enabled=is_lesson))
        replica.offer(event)

    gate, horizon = terms.settings.gate, terms.settings.horizon
    if isinstance(gate, Budget) and terms.credit is not None:
        # A fresh head start at every change of model would overspend.
        gate, horizon = replace(gate, head_start=max(terms.credit, 0.0)), None
    bandit.set_gate(gate, horizon)
    bandit.set_limits(**vars(terms.settings.limits))
    bandit.learning = terms.learning
    return replica


def book_questions_since(version: Version, bandit: Bandit, journal: Journal) -> None:
    """Let a copy of a version count the questions and the money that the history has had since.

    The history sums up each decision, so its whole cost is booked to its last addressee. The copy
    is then good only for its `credit` and its `accounts`.
    """
    replica, first = Replica(bandit, 0), version.decisions
    bandit.learning = False
    waiting = journal.find_all(str(decision.id) for decision in bandit.questions()).values()
    later = (one for one in journal.search(Search(since=version.time)) if one.number >= first)
    for record in chain(waiting, later):
        id, time = record.id, record.time
        if record.number >= first:
            replica.offer(replace(_decided(record), expert=record.addressee))
        # A question that still waits has been booked at its price, unless it was charged.
        is_priced = record.question == "open" and record.charge is None
        price = bandit.experts.get(record.addressee or "") if is_priced else None
        if record.cost is not None:
            cost = record.cost + (price.price if price else 0.0)
            replica.offer(events.Charged(id=id, time=time, amount=cost))
        if record.question in ("expired", "dropped"):
            replica.offer(events.Expired(id=id, time=time, question=True, reward=False))


def _within(profile: Profile, bandit: Bandit) -> Profile:
    """A specialist's profile without the actions that this model lacks."""
    if profile.actions is None:
        return profile
    return replace(profile, actions=[name for name in profile.actions if name in bandit.actions])


def _in_order(records: Iterable[DecisionRecord]) -> Iterator[Step]:
    """The events that these records sum up, in the order of their times."""
    later: list[tuple[float, int, int, Step]] = []
    for record in records:
        while later and later[0][0] <= record.time:
            yield heapq.heappop(later)[-1]
        for place, step in enumerate(_steps(record)):
            heapq.heappush(later, (step[0].time, record.number, place, step))
    while later:
        yield heapq.heappop(later)[-1]


def _steps(record: DecisionRecord) -> Iterator[Step]:
    """Events that leave a decision as its record has it. A retracted answer is left out."""
    id, time = record.id, record.time
    yield _decided(record), None
    answered = max(time, record.answered_at or -math.inf)
    is_open = record.question == "open"
    if record.expert is not None and record.retracted_at is None:
        advised = events.Advised(
            id=id,
            time=answered,
            actions=from_json(record.advice),
            rejected=from_json(record.rejected),
            expert=record.expert,
            led_to=record.led_to,
            passed_to=record.addressee if is_open else None,
        )
        yield advised, record.answer_position
    elif record.question not in (None, "open"):
        yield events.Expired(id=id, time=time, question=True, reward=False), None
    if is_open and record.charge is not None:
        yield events.Charged(id=id, time=answered, amount=record.charge), None
    if record.reward is not None:
        yield _rewarded(record, record.reward), record.reward_position
    elif record.outcome is not None:
        yield events.Expired(id=id, time=answered, question=False, reward=True), None


def _decided(record: DecisionRecord) -> events.Decided:
    # Only a question that still waits is addressed again, so that no other is paid for twice.
    first_addressee = record.expert if record.has_held_answer else record.addressee
    return events.Decided(
        id=record.id,
        time=record.time,
        context=from_json(record.context),
        allowed=from_json(record.allowed),
        action=record.action,
        probability=record.probability,
        floor=record.floor,
        entropy=record.entropy,
        ask=record.question is not None,
        confidence=record.confidence or 0.0,
        audit=bool(record.audit),
        expert=first_addressee if record.question == "open" else None,
        ranking=from_json(record.ranking),
        probabilities=from_json(record.probabilities),
        **events.offered_fields(record.offered),
    )


def _rewarded(record: DecisionRecord, reward: float) -> events.Rewarded:
    handed = record.action if record.led_to is None else record.led_to
    return events.Rewarded(
        id=record.id,
        time=max(record.time, record.rewarded_at or -math.inf),
        reward=reward,
        played=handed if record.played is None else record.played,
        correct=record.correct,
        others=(from_json(record.rewards) or [])[1:],
    )
