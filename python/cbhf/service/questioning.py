"""Handing the waiting questions to those who answer them."""

from collections.abc import Callable, Container

from cbhf.bandit import Clock
from cbhf.journal.interface import Journal
from cbhf.questions import Question, Queue, Seat
from cbhf.service.following import Follower

Wanted = Callable[[Question], bool]


class Questioning(Follower):
    """The part of the engine that experts, and the server's own calls of a model, draw on.

    Attributes:
        models: The experts that the server asks itself. People are not shown their questions.
        awaited: The ids of the decisions for whose answer an application waits at this replica.
    """

    def __init__(self, journal: Journal, queue: Queue, clock: Clock) -> None:
        super().__init__(journal, queue, clock)
        self.models: set[str] = set()
        self.awaited: Container[str] = ()

    def tick(self) -> None:
        """Expire what is overdue."""
        self.begin()
        self.bandit.expire()
        self.record_events()

    def questions(
        self, count: int, seat: Seat | None = None, wanted: Wanted | None = None
    ) -> list[Question]:
        """The best questions for a person. Needless ones are dropped.

        Args:
            count: How many to give at most.
            seat: Who then holds them, if anybody does.
            wanted: Says which questions may be given.
        """

        def is_wanted(question: Question) -> bool:
            return question.expert not in self.models and (wanted is None or wanted(question))

        with self.leases():
            self.tick()
            now, periods = self.clock(), self.timeline.periods
            lessons = sum(period.answers.total() + period.counts["rewards"] for period in periods)
            for question in self.queue.rerank(self.bandit, lessons, now):
                if question.id in self.queue.open:  # Dropping one question may expire another.
                    self.bandit.expire(question.id, question_only=True)
                    self.record_events(dropped=question.id)
            if seat is None:
                return self.queue.best(count, is_wanted)
            return self.queue.claim(seat, count, now, is_wanted)

    def has_free(self, expert: str) -> bool:
        """Whether `claim_for` might find a question. This needs no lock."""
        return bool(self.queue.free_for(expert, 1, self.clock()))

    def claim_for(self, expert: str, seat: Seat, count: int, seconds: float) -> list[Question]:
        """Let a seat hold up to `count` more of an expert's questions, oldest first, for a time."""
        with self.leases():
            claimed = self.queue.free_for(expert, count, now := self.clock())
            self.queue.hold(claimed, seat, now + seconds)
            return claimed

    def holder(self, id: str) -> Seat | None:
        """Whoever holds a decision's question now."""
        with self.leases():
            question = self.queue.open.get(id)
            return None if question is None else question.holder(self.clock())

    def skip(self, id: str, seat: Seat) -> None:
        """Leave a question to the other seats.

        Raises:
            NotFoundError: There is no such decision.
        """
        self.find(id)
        with self.leases():
            self.queue.skip(id, seat)

    def is_awaited(self, id: str) -> bool:
        """Whether an application, at any replica, would hear of an answer to this decision now."""
        peers = self.journal.peers
        return id in self.awaited or bool(peers and id in self.queue.open and peers.is_awaited(id))
