"""The questions that wait: their order, and who holds which. None of this is stored.

No call looks at every question, so a long queue holds up the decisions no more than a short one.
"""

import time
from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np

from cbhf.bandit import Bandit
from cbhf.decision import Assessment, Name
from cbhf.service.store import Record, from_json

Seat = tuple[str, str]
"""An expert's name, and which of that token's pages or programs is asking."""

CHUNK = 32
"""Questions that the bandit is asked about at a time."""
LIKELIEST = 9
_LEAST_LESSONS = 10
_RANKING_SECONDS = 0.01


@dataclass(eq=False, slots=True)
class Question:
    """An open question."""

    id: str
    number: int
    context: Any
    allowed: list[Name] | None
    asked_entropy: float
    entropy: float
    """When it was last ranked."""
    seat: Seat | None = None
    held_until: float = 0.0
    skipped: frozenset[Seat] = frozenset()

    @classmethod
    def of(cls, record: Record) -> Self:
        """The question that a decision put."""
        context, allowed = from_json(record.context), from_json(record.allowed)
        return cls(record.id, record.number, context, allowed, record.entropy, record.entropy)

    def rank(self) -> tuple[float, int]:
        """The most uncertain comes first; of equals, the oldest."""
        return -self.entropy, self.number

    def holder(self, now: float) -> Seat | None:
        """Whoever holds it, unless they have abandoned it."""
        return self.seat if now < self.held_until else None


class Queue:
    """The `open` questions by id, and the same ones `ranked`.

    It takes `most` questions. An expert holds one for `lease` seconds after last asking for it.
    The bandit is `sure` at this belief in one action, if its entropy has also halved.
    """

    def __init__(self, most: int = 1000, lease: float = 120.0, sure: float = 0.95) -> None:
        self.most, self.lease, self.sure = most, lease, sure
        self._held: dict[str, Question] = {}
        self.fill([])

    def fill(self, questions: Iterable[Question]) -> None:
        """Have these questions, and no others."""
        self.open = OrderedDict((question.id, question) for question in questions)
        self.ranked = sorted(self.open.values(), key=Question.rank)
        self._held = {id: question for id, question in self._held.items() if id in self.open}

    def add(self, question: Question) -> None:
        """Put a question in its place, and last in line to be ranked anew."""
        self.open[question.id] = question
        insort(self.ranked, question, key=Question.rank)

    def remove(self, id: str) -> None:
        """Take an open question out."""
        self._held.pop(id, None)
        self._lift(self.open[id])

    def _lift(self, question: Question) -> None:
        del self.open[question.id]
        del self.ranked[bisect_left(self.ranked, question.rank(), key=Question.rank)]

    def rerank(self, bandit: Bandit, lessons: int, now: float) -> list[Question]:
        """Ask the bandit anew about the questions, stalest first, for a bounded time.

        Gives those of them that nobody holds, and that it has become sure about or cannot play.
        Where contexts have much in common, a bandit that has had few `lessons` is sure too soon.
        """
        sure = self.sure if lessons >= _LEAST_LESSONS else np.inf
        needless, deadline = [], time.perf_counter() + _RANKING_SECONDS
        for left in range(len(self.open), 0, -CHUNK):
            stalest = list(islice(self.open.values(), min(left, CHUNK)))
            playable, found = _assess(stalest, bandit)
            tops = found.belief.max(axis=1).tolist()
            for question, entropy, top in zip(playable, found.entropy.tolist(), tops, strict=True):
                self._lift(question)
                question.entropy = entropy
                self.add(question)
                if top >= sure and entropy < question.asked_entropy / 2:
                    needless.append(question)
            for question in stalest:
                if question.allowed == []:
                    self.open.move_to_end(question.id)
                    needless.append(question)
            if time.perf_counter() > deadline:
                break
        return [question for question in needless if question.holder(now) is None]

    def claim(self, seat: Seat, count: int, now: float) -> list[Question]:
        """Let a seat hold `count` questions: those that it has, then the most uncertain free."""
        self._held = {id: question for id, question in self._held.items() if question.holder(now)}
        own = [question for question in self._held.values() if question.seat == seat]
        free = (q for q in self.ranked if q.holder(now) is None and seat not in q.skipped)
        claimed = own[:count] + list(islice(free, max(count - len(own), 0)))
        for question in own[count:]:
            question.seat = None
        for question in claimed:
            question.seat, question.held_until = seat, now + self.lease
            self._held[question.id] = question
        return claimed

    def skip(self, id: str, seat: Seat) -> None:
        """Leave a question to the others."""
        if question := self.open.get(id):
            question.skipped |= {seat}
            if question.seat == seat:
                question.seat = None


def likeliest(questions: list[Question], bandit: Bandit) -> dict[str, list[tuple[Name, float]]]:
    """By id, the actions in which the bandit now believes most, each with that belief."""
    playable, found = _assess(questions, bandit)
    actions, belief, rows = bandit.actions, found.belief, np.arange(len(playable))
    lists: dict[str, list[tuple[Name, float]]] = {question.id: [] for question in questions}
    for _ in range(min(LIKELIEST, len(actions))):
        tops = belief.argmax(axis=1)
        for one, top, p in zip(playable, tops.tolist(), belief[rows, tops].tolist(), strict=True):
            if p > 0:
                lists[one.id].append((actions[top], p))
        belief[rows, tops] = 0
    return lists


def _assess(questions: list[Question], bandit: Bandit) -> tuple[list[Question], Assessment]:
    """The questions that still have an action to play, and what the bandit makes of them."""
    if restricted := [question for question in questions if question.allowed]:
        active = set(bandit.actions)
        for question in restricted:
            question.allowed = [name for name in question.allowed or () if name in active]
    playable = [question for question in questions if question.allowed != []]
    return playable, bandit.assess([q.context for q in playable], [q.allowed for q in playable])
