"""Keeping a bandit in step with a journal that other replicas write too.

One replica at a time has the lock for writing. It first applies the events that it has missed, so
every request is judged on all that came before it, whichever replica took that. This is why a
retry counts once and a budget holds. With SQLite there are no others, and nothing to catch up with.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from cbhf import events
from cbhf.bandit import Clock
from cbhf.journal.interface import Head, Journal, Peers
from cbhf.journal.models import Replica
from cbhf.journal.timeline import Timeline
from cbhf.questions import Queue
from cbhf.service.recorder import Recorder


class Successor(NamedTuple):
    """A stored model that is about to take over, announced so that every replica can load it first.

    Attributes:
        model: The key of its file.
        position: It has had the events up to this position.
        replica: The number of the replica that made it.
        ready: The numbers of the others that have loaded it.
    """

    model: str
    position: int
    replica: int
    ready: list[int]


class Follower(Recorder):
    """A recorder that also applies what other replicas have recorded.

    Call `begin` before changing anything. After a failure, call `rollback`: the next `begin` or
    `follow` then loads the bandit again.

    Attributes:
        lineage: That of the snapshot from which the bandit descends.
        successor: The model that has been announced, if one has.
        standby: The key of such a model, and this replica's copy of it.
    """

    def __init__(self, journal: Journal, queue: Queue, clock: Clock) -> None:
        super().__init__(journal, queue, clock)
        self.standby: tuple[str, Replica] | None = None
        self._position, self._is_stale = 0, False
        self._read_state()

    def _read_state(self) -> None:
        self._head = self.journal.peers.head() if self.journal.peers else Head(0, 0)
        self.timeline = Timeline(self.journal.periods())
        self._read_notes()

    def _read_notes(self) -> None:
        super()._read_notes()
        self.lineage = self.journal.snapshot().lineage if self.version else ""
        announced = self.journal.note("successor")
        self.successor = Successor(*announced) if announced else None

    def announce(self, successor: Successor | None) -> None:
        """Tell the other replicas of the model that is about to take over, or that none is."""
        if successor != self.successor:
            self.successor = successor
            self.journal.set_note("successor", successor)

    def take_over(self, copy: Replica, lineage: str) -> None:
        """Go on with a model that has caught up, and whose file has the key `lineage`."""
        self.use(copy.bandit)
        self._position, self.lineage, self.standby = copy.position, lineage, None

    def rollback(self) -> None:
        """Forget what was not committed."""
        self._is_stale = True
        self._unrecorded.clear()
        self.journal.rollback()

    def reload(self) -> None:
        """Go on with a new bandit that has all that has been committed, and nothing else."""
        self.rollback()
        try:
            with self.journal.frozen():
                self._read_state()
                self.take_over(Replica.load(self.journal), self.lineage)
                self.refill_queue()
            self._is_stale = False
        finally:
            # With no bandit yet, the caller may go on to repair the snapshot.
            self._is_stale &= hasattr(self, "bandit")

    def begin(self) -> bool:
        """Take the lock for writing until the next commit. Returns whether there was news."""
        peers, has_followed = self.journal.peers, self.follow()
        # Most of the catching up is done without the lock, and loading a model gives the lock up.
        while peers and not peers.is_locked:
            self.journal.begin()
            has_followed |= self.follow()
        return has_followed

    def follow(self) -> bool:
        """Apply what the other replicas have committed. Returns whether there was anything."""
        peers = self.journal.peers
        if not self._is_stale:
            if peers is None or peers.head() == self._head:
                return False
            if not hasattr(self, "bandit"):
                self._read_state()
                return True
            self._is_stale = True  # In case it gets only part of the way.
            with self.journal.frozen():
                self._is_stale = not self._catch_up(peers)
        if self._is_stale:
            self.reload()
        return True

    def _catch_up(self, peers: Peers) -> bool:
        """Returns False if that takes a model which this replica has not loaded."""
        journal, before, lineage = self.journal, self._head, self.lineage
        self._head, position = peers.head(), max(self._position, journal.written)
        self.timeline = Timeline(journal.periods(self.timeline.periods, position))
        if self._head.commits_with_notes != before.commits_with_notes:
            self._read_notes()
        try:
            if self.lineage == lineage:
                self._apply_events(Replica(self.bandit, position))
            elif self.standby and self.standby[0] == self.lineage:
                self.standby[1].catch_up(journal)
                self.take_over(self.standby[1], self.lineage)
                self.refill_queue()
            else:
                return False
        except ValueError:  # It has fallen behind a snapshot or an erasure.
            return False
        return True

    def _apply_events(self, replica: Replica) -> None:
        for batch in self.journal.events_after(replica.position):
            replica.take(batch)
            ids = [id for event in batch.events if (id := self._question_of(event))]
            for record in self.journal.find_all(ids).values():
                self.track_question(record)
        self._position = replica.position

    def _question_of(self, event: events.Event) -> str | None:
        """The id of the question that an event may have opened, passed on or closed."""
        id = str(getattr(event, "id", ""))
        opens = getattr(event, "ask", False) or getattr(event, "passed_to", None)
        return id if opens or id in self.queue.open else None

    @contextmanager
    def leases(self) -> Iterator[None]:
        """Within the block, the queue knows who holds and has skipped what at any replica."""
        self.begin()
        if not (peers := self.journal.peers):
            yield
            return
        self.queue.set_holds(before := peers.holds())
        yield
        after = self.queue.holds()
        changed = (id for id in before | after if before.get(id) != after.get(id))
        peers.set_holds({id: after.get(id) for id in changed})
