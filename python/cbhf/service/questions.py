"""The questions that wait: their order, and who holds which. None of this is stored."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cbhf.bandit import Bandit
from cbhf.decision import Name

Seat = tuple[str, str]
"""An expert's name, and which of that token's pages or programs is asking."""

LIKELIEST = 9
_LEAST_LESSONS = 10
_CHUNK = 32
_RANKING_SECONDS = 0.05
"""Ranking holds up decisions. A slow model gets through a long queue over several calls."""


@dataclass(eq=False)
class Question:
    """An open question."""

    id: str
    context: Any
    allowed: list[Name] | None
    asked_entropy: float
    entropy: float
    likeliest: list[tuple[Name, float]] = field(default_factory=list)
    assessed: int = -1
    """The bandit's version when `entropy` and `likeliest` were worked out."""
    seat: Seat | None = None
    held_until: float = 0.0
    claim: int = 0
    skipped: set[Seat] = field(default_factory=set)

    def holder(self, now: float) -> Seat | None:
        """Whoever holds it, unless they have abandoned it."""
        return self.seat if now < self.held_until else None


@dataclass
class Queue:
    """Questions by id.

    It takes `most` questions. An expert holds one for `lease` seconds after last asking for it.
    The bandit is `sure` at this belief in one action, if its entropy has also halved.
    """

    most: int = 1000
    lease: float = 120.0
    sure: float = 0.95
    open: dict[str, Question] = field(default_factory=dict)
    _claims: int = 0

    def needless(self, now: float, lessons: int) -> list[Question]:
        """Those that nobody holds, and that the bandit has become sure about or cannot play.

        Where contexts have much in common, a bandit that has had few `lessons` is sure too soon.
        """
        seasoned = lessons >= _LEAST_LESSONS
        return [
            question
            for question in self.open.values()
            if question.holder(now) is None
            and question.assessed >= 0
            and (not question.likeliest or (seasoned and self._has_become_sure(question)))
        ]

    def _has_become_sure(self, question: Question) -> bool:
        halved = question.entropy < question.asked_entropy / 2
        return halved and question.likeliest[0][1] >= self.sure

    def rank(self, bandit: Bandit, version: int) -> None:
        """Ask the bandit anew about the questions, stalest first, for a bounded time."""
        stale = sorted(self.open.values(), key=lambda question: question.assessed)
        deadline = time.perf_counter() + _RANKING_SECONDS
        for start in range(0, len(stale), _CHUNK):
            assess(stale[start : start + _CHUNK], bandit, version)
            if time.perf_counter() > deadline:
                break

    def ranked(self) -> list[Question]:
        """The most uncertain first; of equals, the oldest."""
        return sorted(self.open.values(), key=lambda question: -question.entropy)

    def claim(self, seat: Seat, count: int, now: float) -> list[Question]:
        """Let a seat hold `count` questions: those that it has, then the most uncertain free."""
        ranked = self.ranked()
        held = sorted((q for q in ranked if q.holder(now) == seat), key=lambda q: q.claim)
        for question in held[count:]:
            question.seat = None
        free = [q for q in ranked if q.holder(now) is None and seat not in q.skipped]
        claimed = (held + free)[:count]
        for question in claimed:
            self._claims += 1
            question.seat, question.held_until, question.claim = (
                seat,
                now + self.lease,
                self._claims,
            )
        return claimed

    def skip(self, id: str, seat: Seat) -> None:
        """Leave a question to the others."""
        if question := self.open.get(id):
            question.skipped.add(seat)
            if question.seat == seat:
                question.seat = None


def assess(questions: list[Question], bandit: Bandit, version: int) -> None:
    """Bring the questions' entropy and likeliest actions up to this version of the bandit."""
    if not (stale := [question for question in questions if question.assessed != version]):
        return
    actions = bandit.actions
    active = set(actions)
    for question in stale:
        question.assessed, question.likeliest = version, []
        if question.allowed is not None:
            question.allowed = [name for name in question.allowed if name in active]
    stale = [question for question in stale if question.allowed != []]
    if not stale:
        return
    found = bandit.assess([q.context for q in stale], [q.allowed for q in stale])
    tops = np.argsort(-found.belief, axis=1, kind="stable")[:, :LIKELIEST]
    beliefs = np.take_along_axis(found.belief, tops, axis=1).tolist()
    for question, entropy, top, belief in zip(
        stale, found.entropy.tolist(), tops.tolist(), beliefs, strict=True
    ):
        question.entropy = entropy
        question.likeliest = [(actions[a], p) for a, p in zip(top, belief, strict=True) if p > 0]
