"""The questions that wait for an answer: their order, and which expert holds which.

Nothing here is stored, but replicas exchange their `holds`. A question is looked at only when it is
ranked or might be handed out, so a long queue delays the decisions no more than a short one.
"""

import time
from bisect import bisect_left, insort
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from cbhf.bandit import Bandit
from cbhf.decision import Assessment, Name
from cbhf.questions.ranking import uncertainty

Seat = tuple[str, str]
"""An expert's name, and a name for one of that expert's open pages or programs."""

CHUNK = 32
"""How many questions the bandit assesses in one call."""
LIKELIEST = 9
"""How many actions are suggested for a question."""
_LEAST_LESSONS = 10
_RANKING_SECONDS = 0.01


class Hold(NamedTuple):
    """Who holds a question and who has skipped it. The fields are those of `Question`."""

    expert: str | None
    seat: Seat | None
    held_until: float
    skipped: tuple[Seat, ...]

    @classmethod
    def from_json(cls, fields: list[Any]) -> Self:
        """The hold that JSON has turned into these nested lists."""
        expert, seat, held_until, skipped = fields
        return cls(expert, seat and tuple(seat), held_until, tuple(map(tuple, skipped)))


@dataclass(eq=False, slots=True)
class Question:
    """A question that waits for an answer.

    Attributes:
        id: The id of its decision.
        number: Its decision's place in time. Older decisions have smaller numbers.
        context: What the expert is shown.
        allowed: The actions that the decision was limited to, if any.
        asked_entropy: The entropy of the belief when the question was asked.
        audit: Whether it was drawn at random, to measure accuracy.
        expert: Whom it is addressed to, where experts have prices.
        candidates: The features of each candidate by its id, if the decision had candidates.
        is_check: Whether it was passed on, to check another expert's answer.
        entropy: The entropy of the belief when the question was last ranked.
        uncertainty: What it is ranked by. It is the highest possible until its first ranking.
        seat: Who claimed it last.
        held_until: When that claim runs out.
        skipped: Who has left it to the others.
    """

    id: str
    number: int
    context: Any
    allowed: list[Name] | None
    asked_entropy: float
    audit: bool = False
    expert: str | None = None
    candidates: dict[Name, Any] | None = None
    is_check: bool = False
    entropy: float = 0.0
    uncertainty: float = 1.0
    seat: Seat | None = None
    held_until: float = 0.0
    skipped: frozenset[Seat] = frozenset()

    def __post_init__(self) -> None:
        self.entropy = self.asked_entropy

    def rank(self) -> tuple[float, int]:
        """The key that sorts audits first, then the most uncertain, and of equals the oldest.

        Audits ignore uncertainty, because answering only the hard ones would bias the accuracy.
        """
        return -np.inf if self.audit else -self.uncertainty, self.number

    def holder(self, now: float) -> Seat | None:
        """Whoever holds the question, unless their claim has run out."""
        return self.seat if now < self.held_until else None


class Queue:
    """The waiting questions, in the order in which they are worth answering.

    Args:
        most: How many questions may wait.
        lease: For how many seconds an expert holds a question after last asking for it.
        sure: A question is needless once one action has this much of the belief, provided that
            the entropy has also halved since it was asked.

    Attributes:
        open: The questions by id, beginning with the one that most needs to be ranked again.
        ranked: The same questions, sorted by `Question.rank`.
    """

    def __init__(self, most: int = 1000, lease: float = 120.0, sure: float = 0.95) -> None:
        self.most, self.lease, self.sure = most, lease, sure
        self._held: dict[str, Question] = {}
        self._skipped: dict[str, Question] = {}
        self.fill([])

    def fill(self, questions: Iterable[Question]) -> None:
        """Replace all the questions."""
        self.open = OrderedDict((question.id, question) for question in questions)
        self.ranked = sorted(self.open.values(), key=Question.rank)
        self._held, self._skipped = (
            {id: question for id, question in some.items() if self.open.get(id) is question}
            for some in (self._held, self._skipped)
        )
        self._addressed: defaultdict[str | None, dict[str, Question]] = defaultdict(dict)
        for question in self.open.values():
            self._addressed[question.expert][question.id] = question

    def add(self, question: Question) -> None:
        """Add a new question. The next `rerank` begins with it."""
        self._insert(question)
        self.open.move_to_end(question.id, last=False)
        self._addressed[question.expert][question.id] = question

    def remove(self, id: str) -> None:
        """Take an open question out."""
        self._held.pop(id, None)
        self._skipped.pop(id, None)
        self._delete(question := self.open[id])
        del self._addressed[question.expert][id]

    def _insert(self, question: Question) -> None:
        self.open[question.id] = question
        insort(self.ranked, question, key=Question.rank)

    def _delete(self, question: Question) -> None:
        del self.open[question.id]
        del self.ranked[bisect_left(self.ranked, question.rank(), key=Question.rank)]

    def rerank(self, bandit: Bandit, lessons: int, now: float) -> list[Question]:
        """Rank the questions by what the bandit believes now, for a few milliseconds at most.

        Args:
            bandit: The bandit that asked them.
            lessons: How many answers and rewards it has had. Where contexts have much in common,
                a bandit is sure too soon, so no question is needless after only a few.
            now: The time, in seconds.

        Returns:
            The needless questions that nobody holds: those that the bandit has become sure about,
            and those whose allowed actions have all been removed.
        """
        sure = self.sure if lessons >= _LEAST_LESSONS else np.inf
        needless, deadline = [], time.perf_counter() + _RANKING_SECONDS
        for left in range(len(self.open), 0, -CHUNK):
            stalest = list(islice(self.open.values(), min(left, CHUNK)))
            playable, found = _assess(stalest, bandit)
            measures = uncertainty(found.belief), found.entropy, found.belief.max(axis=1)
            rows = np.column_stack(measures).tolist()
            for question, (worth, entropy, top) in zip(playable, rows, strict=True):
                self._delete(question)
                question.uncertainty, question.entropy = worth, entropy
                self._insert(question)
                # Leaving out the easy ones of these would bias an accuracy.
                measures_accuracy = question.audit or question.is_check
                if top >= sure and entropy < question.asked_entropy / 2 and not measures_accuracy:
                    needless.append(question)
            for question in stalest:
                if question.allowed == []:
                    self.open.move_to_end(question.id)
                    needless.append(question)
            if time.perf_counter() > deadline:
                break
        return [question for question in needless if question.holder(now) is None]

    def best(self, count: int, wanted: Callable[[Question], bool]) -> list[Question]:
        """The first `count` of the ranked questions that are `wanted`, whoever holds them."""
        return list(islice(filter(wanted, self.ranked), count))

    def claim(
        self, seat: Seat, count: int, now: float, wanted: Callable[[Question], bool]
    ) -> list[Question]:
        """Let a seat hold `count` questions: first those that it has, then the best free ones."""

        def is_free(question: Question) -> bool:
            return (
                question.holder(now) is None and seat not in question.skipped and wanted(question)
            )

        self._held = {id: question for id, question in self._held.items() if question.holder(now)}
        own = [question for question in self._held.values() if question.seat == seat]
        claimed = own[:count] + self.best(max(count - len(own), 0), is_free)
        for question in own[count:]:
            question.seat = None
        self.hold(claimed, seat, now + self.lease)
        return claimed

    def free_for(self, expert: str, count: int, now: float) -> list[Question]:
        """Up to `count` questions that are addressed to an expert and not held, oldest first."""
        addressed = self._addressed[expert].values()
        return list(islice((one for one in addressed if one.holder(now) is None), count))

    def hold(self, questions: Iterable[Question], seat: Seat, until: float) -> None:
        """Let a seat hold these questions until a time."""
        for question in questions:
            question.seat, question.held_until = seat, until
            self._held[question.id] = question

    def skip(self, id: str, seat: Seat) -> None:
        """Leave a question to the other seats."""
        if question := self.open.get(id):
            question.skipped |= {seat}
            self._skipped[id] = question
            if question.seat == seat:
                question.seat = None

    def holds(self) -> dict[str, Hold]:
        """The questions that have been claimed or skipped, by id."""
        return {
            id: Hold(
                one.expert, one.seat, one.held_until * bool(one.seat), tuple(sorted(one.skipped))
            )
            for id, one in (self._held | self._skipped).items()
        }

    def set_holds(self, holds: Mapping[str, Hold]) -> None:
        """Replace all the `holds`. One on a question that has been closed or passed on is void."""
        for question in (self._held | self._skipped).values():
            question.seat, question.skipped = None, frozenset()
        self._held, self._skipped = {}, {}
        for id, hold in holds.items():
            if id in self.open and self.open[id].expert == hold.expert:
                for seat in hold.skipped:
                    self.skip(id, seat)
                if hold.seat:
                    self.hold([self.open[id]], hold.seat, hold.held_until)


def likeliest(questions: list[Question], bandit: Bandit) -> dict[str, list[tuple[Name, float]]]:
    """For each question's id, the actions to suggest, each with the bandit's belief in it.

    An audit gets no suggestion, because the expert's answer must not lean on the bandit's.
    """
    playable, found = _assess([question for question in questions if not question.audit], bandit)
    actions, belief, rows = bandit.actions, found.belief, np.arange(len(playable))
    names = {one.id: list(one.candidates) if one.candidates else actions for one in playable}
    lists: dict[str, list[tuple[Name, float]]] = {question.id: [] for question in questions}
    for _ in range(min(LIKELIEST, belief.shape[1])):
        tops = belief.argmax(axis=1)
        for one, top, p in zip(playable, tops.tolist(), belief[rows, tops].tolist(), strict=True):
            if p > 0:
                lists[one.id].append((names[one.id][top], p))
        belief[rows, tops] = 0
    return lists


def _assess(questions: list[Question], bandit: Bandit) -> tuple[list[Question], Assessment]:
    """The questions that still have an action to play, and the bandit's assessment of them."""
    if restricted := [question for question in questions if question.allowed]:
        active = set(bandit.actions)
        for question in restricted:
            question.allowed = [name for name in question.allowed or () if name in active]
    playable = [question for question in questions if question.allowed != []]
    contexts, allowed = [q.context for q in playable], [q.allowed for q in playable]
    offered = [q.candidates or {} for q in playable] if bandit.takes_candidates else None
    return playable, bandit.assess(contexts, allowed, candidates=offered)
