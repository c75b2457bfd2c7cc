"""Getting a model ready to take over from the one that has been deciding."""

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, Self

from cbhf import events
from cbhf.bandit import Bandit
from cbhf.bandit.settings import Settings
from cbhf.gates import Budget
from cbhf.journal.history import DecisionRecord, Search, from_json
from cbhf.journal.interface import Journal
from cbhf.journal.models import Replica


class Terms(NamedTuple):
    """What belongs to the service rather than to a model, and so stays when the model changes."""

    settings: Settings
    credit: float | None
    learning: bool

    @classmethod
    def of(cls, bandit: Bandit) -> Self:
        """The terms under which this bandit works now."""
        return cls(bandit.settings, bandit.stats().get("credit"), bandit.learning)


def hand_over(bandit: Bandit, journal: Journal, terms: Terms, learn_since: float) -> Replica:
    """Give a model the open decisions of a journal, with their deadlines, and the service's terms.

    Args:
        bandit: The model that will take over.
        journal: It must not change meanwhile.
        terms: The gate, the budget's credit and the deadlines.
        learn_since: It learns the answers and rewards that came after this time, and no others.

    Returns:
        The model, as a replica at the journal's present position.
    """
    replica = Replica(bandit, journal.position())
    bandit.forget_open()
    bandit.set_gate("never")
    for event in _in_order(journal.search(Search(active_since=learn_since))):
        if bandit.learning != (is_lesson := event.time > learn_since):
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


def _in_order(records: Iterable[DecisionRecord]) -> Iterator[events.Event]:
    """The events that these records sum up, in the order of their times."""
    later: list[tuple[float, int, int, events.Event]] = []
    for record in records:
        while later and later[0][0] <= record.time:
            yield heapq.heappop(later)[-1]
        for place, event in enumerate(_events(record)):
            heapq.heappush(later, (event.time, record.number, place, event))
    while later:
        yield heapq.heappop(later)[-1]


def _events(record: DecisionRecord) -> Iterator[events.Event]:
    """Events that leave a decision as its record has it. A retracted answer is left out."""
    id, time = record.id, record.time
    yield events.Decided(
        id=id,
        time=time,
        context=from_json(record.context),
        allowed=from_json(record.allowed),
        action=record.action,
        probability=record.probability,
        floor=record.floor,
        entropy=record.entropy,
        ask=record.question is not None,
        confidence=record.confidence or 0.0,
        audit=bool(record.audit),
    )
    answered = max(time, record.answered_at or -math.inf)
    if record.expert is not None and record.retracted_at is None:
        yield events.Advised(
            id=id,
            time=answered,
            actions=from_json(record.advice),
            rejected=from_json(record.rejected),
            expert=record.expert,
            led_to=record.led_to,
        )
    elif record.question not in (None, "open"):
        yield events.Expired(id=id, time=time, question=True, reward=False, default=None)
    if record.reward is not None:
        handed = record.action if record.led_to is None else record.led_to
        yield events.Rewarded(
            id=id,
            time=max(time, record.rewarded_at or -math.inf),
            reward=record.reward,
            played=handed if record.played is None else record.played,
            correct=record.correct,
        )
    elif record.outcome is not None:
        yield events.Expired(id=id, time=answered, question=False, reward=True, default=None)
