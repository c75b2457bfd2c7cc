"""A bandit whose every change is written to a store.

A method changes the bandit first, since the bandit checks the input, and then writes. Nothing may
be acknowledged before `commit` returns. If a write or a commit fails, call `recover`.
"""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from cbhf._parts.recipe import describe
from cbhf._support.arguments import number
from cbhf.bandit import Bandit, Clock
from cbhf.decision import Expired, Name
from cbhf.service.ledger import Ledger, as_decision
from cbhf.service.origin import Origin, built_in, fingerprint
from cbhf.service.questions import Question, Queue, Seat
from cbhf.service.store import Asked, Entry, Record, Store, as_json, from_json
from cbhf.service.swap import succeed
from cbhf.service.tally import Tally

MAX_REWARD = 1e15
REPLAY_SECONDS = 1.0
"""A snapshot is due after this much work, or ten times what the last one took."""


class UnknownError(ValueError):
    """There is no such decision or action."""


class ConflictError(ValueError):
    """The request contradicts an earlier one."""


class GoneError(ValueError):
    """The decision has stopped waiting for this."""


class Engine:
    """The transitions of a bandit, made durable and safe to retry. It is for one thread."""

    def __init__(self, store: Store, queue: Queue, clock: Clock) -> None:
        self.store, self.queue, self.clock = store, queue, clock
        self.entries: list[Entry] = []
        """Not yet committed."""
        self.notes: list[str] = []
        """What was given to `open`, and ignored."""
        self._began = self._work = self._snapshot_seconds = 0.0
        self.recover()

    @classmethod
    @contextmanager
    def open(
        cls,
        path: str | os.PathLike[str],
        origin: Origin | None = None,
        queue: Queue | None = None,
        clock: Clock = time.time,
    ) -> Iterator[Self]:
        """Serve a store, which is made from `origin` if it is missing. Leaving commits."""
        origin = origin or Origin()
        # Before the file is touched, so that a bad argument leaves nothing behind.
        bandit = None if os.path.lexists(path) else origin.bandit()
        with Store(path, serving=True) as store:
            if store.is_new:
                bandit = bandit or origin.bandit()
                store.lay_out()
                store.set_actions(0, bandit.actions)
                store.set_note("model", fingerprint(origin.file))
                Ledger(bandit, Tally(), describe(bandit.settings.gate), clock()).save(store)
                store.commit()
            del bandit
            engine = cls(store, queue or Queue(), clock)
            _warm_up(engine.bandit)
            engine.notes = origin.differences(
                engine.bandit, engine.ledger.gate, store.note("model")
            )
            yield engine
            engine.commit()
            if engine._work:
                engine.snapshot()

    @property
    def bandit(self) -> Bandit:
        """To look at: a change made to it directly is not stored."""
        return self.ledger.bandit

    # Durability

    def commit(self) -> None:
        """Return once all that has happened is on the disk."""
        if self.entries:
            self.store.append(self.entries)
        self.store.commit()
        self.entries = []

    def recover(self) -> None:
        """Forget what was not committed, in the store and in memory."""
        self.store.rollback()
        self.entries = []
        self.ledger = Ledger.load(self.store)
        if self.store.has_journal():
            self._work = REPLAY_SECONDS
        self._list_questions()

    def _list_questions(self) -> None:
        known, ids = self.queue.open, (str(decision.id) for decision in self.bandit.questions())
        self.queue.fill(known.get(id) or Question.of(self.find(id)) for id in ids)

    def snapshot_is_due(self) -> bool:
        """Whether replaying the journal would take too long."""
        return self._work >= max(REPLAY_SECONDS, 10 * self._snapshot_seconds)

    def snapshot(self) -> None:
        """Fold the committed journal into a snapshot. Without room for one, the journal stays."""
        began = time.perf_counter()
        try:
            self.ledger.save(self.store)
            self.store.commit()
        except sqlite3.OperationalError:
            self.store.rollback()
        self._work, self._snapshot_seconds = 0.0, time.perf_counter() - began

    def _begin(self) -> float:
        self._began = time.perf_counter()
        self.ledger.now = now = max(self.ledger.now, self.clock())
        return now

    def _end(self, kind: str, subject: Any, record: Record | None = None) -> None:
        self.entries.append((kind, self.ledger.now, subject))
        for id, question, reward, default in self.ledger.count(self.store, kind, record):
            if question:
                dropped = (kind, id) == ("drop", subject)
                self.store.update(str(id), question="dropped" if dropped else "expired")
                self.queue.remove(str(id))
            if default is not None:
                now = self.ledger.now
                self.store.update(str(id), outcome="defaulted", reward=default, rewarded_at=now)
            elif reward:
                self.store.update(str(id), outcome="expired")
        self._work += time.perf_counter() - self._began

    # The round

    def find(self, id: str) -> Record:
        """A decision, however old."""
        if (record := self.store.find(id)) is None:
            raise UnknownError(f"id: there is no decision {id!r}")
        return record

    def decide(
        self,
        context: Any,
        allowed: list[Name] | None = None,
        id: str | None = None,
        display: Any = None,
    ) -> Record:
        """Decide, or give the decision that this `id` and context already have."""
        now = self._begin()
        text, shown = as_json(context), None if display is None else as_json(display)
        if id is not None and (earlier := self.store.find(id)):
            if (from_json(earlier.context), from_json(earlier.allowed)) != (context, allowed):
                raise ConflictError(f"id: {id!r} was used for another context or other actions")
            return earlier
        made = self.bandit.decide(context, allowed, id, ask=len(self.queue.open) < self.queue.most)
        id, only = str(made.id), None if allowed is None else as_json(allowed)
        chosen = made.action, made.probability or 0.0, made.floor, made.entropy
        question: Asked | None = "open" if made.ask else None
        record = Record(self.ledger.tally.decisions, id, now, text, shown, only, *chosen, question)
        self.store.add(record)
        if made.ask:
            self.queue.add(Question.of(record))
        self._end("decide", id, record)
        return record

    def advise(
        self,
        id: str,
        actions: Sequence[Name] = (),
        rejected: Sequence[Name] = (),
        expert: str = "expert",
        *,
        in_time: bool = False,
    ) -> Record:
        """Take an answer, once. `in_time` says that the application will act on the result."""
        now, record = self._begin(), self.find(id)
        advice, against = as_json(actions), as_json(rejected)
        if record.advice is not None:
            if (record.advice, record.rejected, record.expert) != (advice, against, expert):
                raise ConflictError(f"id: decision {id!r} has been answered already")
            return record
        subject = as_decision(record) if in_time else id
        try:
            result = self.bandit.advise(subject, actions, rejected=rejected, expert=expert)
        except ValueError as error:
            if str(error).startswith("id:"):
                raise GoneError(f"id: decision {id!r} is too old to take advice") from None
            raise
        answer: dict[str, Any] = {"expert": expert, "advice": advice, "rejected": against}
        answer |= {"answered_at": now, "led_to": result.action if result.by_expert else None}
        if record.question == "open":
            self.queue.remove(id)
            answer["question"] = "answered"
        self.store.update(id, **answer)
        self._end("advise", id, record := record._replace(**answer))
        return record

    def reward(
        self, id: str, reward: float, played: Name | None = None, correct: Name | None = None
    ) -> Record:
        """Take a reward, once."""
        now, record = self._begin(), self.find(id)
        if not (type(reward) is float and abs(reward) <= MAX_REWARD):
            reward = number("reward", reward, -MAX_REWARD, MAX_REWARD)
        credited = record.action if played is None else played
        if record.outcome == "rewarded":
            if (record.reward, record.played, record.correct) != (reward, credited, correct):
                raise ConflictError(f"id: decision {id!r} has had another reward")
            return record
        if record.outcome is not None:
            raise GoneError(f"id: decision {id!r} has stopped waiting for its reward")
        self.bandit.reward(id, reward, played, correct)
        record = self.store.set_reward(record, reward, credited, correct, now)
        self._end("reward", id, record)
        return record

    def tick(self) -> None:
        """Expire what is overdue."""
        self._begin()
        self.bandit.expire()
        if self.ledger.expired:
            self._end("tick", None)

    def questions(self, count: int, seat: Seat | None = None) -> list[Question]:
        """The most uncertain questions, which a `seat` then holds. Needless ones are dropped."""
        self.tick()
        now, tally = self.ledger.now, self.ledger.tally
        lessons = tally.total("answers") + tally.total("rewards")
        for question in self.queue.rerank(self.bandit, lessons, now):
            self._began = time.perf_counter()
            self.bandit.expire(question.id, question_only=True)
            self._end("drop", question.id, self.find(question.id))
        return self.queue.ranked[:count] if seat is None else self.queue.claim(seat, count, now)

    # Changes

    def _change(self, kind: str, *arguments: Any) -> None:
        self._begin()
        self.ledger.change(kind, list(arguments))
        self.store.set_actions(self.ledger.tally.decisions, self.bandit.actions)
        self._end(kind, arguments)

    def add_action(self, action: Name, description: str | None = None) -> None:
        """Add an action, unless it is there."""
        if str(action) not in map(str, self.bandit.actions):
            self._change("add_action", action, description)

    def remove_action(self, action: Name) -> None:
        """Remove the action that is spelled like this."""
        if not (found := [name for name in self.bandit.actions if str(name) == str(action)]):
            raise UnknownError(f"action: there is no action {action!r}")
        self._change("remove_action", found[0])

    def set_gate(self, gate: str, horizon: int | None = None) -> None:
        """Put a fresh gate in place, unless it is the present one."""
        gate = built_in("gate", gate)
        if (gate, horizon) != (self.ledger.gate, self.bandit.settings.horizon):
            self._change("set_gate", gate, horizon)

    def swap(self, content: bytes) -> tuple[int, int]:
        """Go on with the bandit of this file, which takes over the open decisions.

        Gives how many it took, and how many were closed because it cannot read their context.
        """
        try:
            _warm_up(bandit := Bandit.from_bytes(content))
        except (ValueError, ImportError, OSError) as error:
            raise ValueError(f"model: {error}") from None
        self.tick()
        records = self.store.open_records(self.bandit.stats()["open"])
        self.ledger, unreadable = succeed(self.ledger, bandit, records)
        for record in unreadable:
            waits = record.question == "open", record.outcome is None
            self.ledger.expired.append(Expired(record.id, *waits, None))
        self._end("tick", None)
        self.entries = []
        self.ledger.save(self.store)
        self.store.set_actions(self.ledger.tally.decisions, bandit.actions)
        self.store.set_note("model", hashlib.sha256(content).hexdigest())
        self._list_questions()
        return len(records) - len(unreadable), len(unreadable)


def _warm_up(bandit: Bandit) -> None:
    """Load any embedding model now, so that no decision waits for it or finds it missing."""
    bandit.contexts.primers(["ready"])
