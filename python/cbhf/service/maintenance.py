"""Slow work that holds up no request: snapshots, and putting another bandit in place.

The live bandit is never locked for long. Slow work is done in a background thread, on a copy that
is loaded from the journal. The copy is stored, catches up with what has happened meanwhile, and
takes the live bandit's place in one short transaction. All writes go through `Maintenance.run`, in
steps that are each too short to be noticed.

Among replicas, one at a time has the *turn* for slow work. It announces a stored copy before that
takes over, and waits until the others have loaded it in their own background threads.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar

from cbhf.bandit import Bandit
from cbhf.journal import embeddings
from cbhf.journal.history import DecisionRecord
from cbhf.journal.interface import Journal, Snapshot, StoreError, UnavailableError, Version
from cbhf.journal.models import Replica, read_model, write_model
from cbhf.service.following import Follower, Successor

T = TypeVar("T")

KEPT_VERSIONS = 10
ROWS_IN_A_STEP = 200
# A bandit within both limits is saved in a few milliseconds, so it needs no copy.
_SMALL_FILE = 2**23
_FEW_OPEN_DECISIONS = 5000
_LAST_CATCH_UP_SECONDS = 0.01
_MOST_CATCH_UPS = 100
_POLL_SECONDS = 0.02
_LOADING_SECONDS = 30.0
"""After this long, a model takes over although some replica has not loaded it yet."""


class Checkpoint(NamedTuple):
    """The time, and the number of the latest change, when some slow work began."""

    time: float
    change: int


class Maintenance:
    """The slow work on one engine. Only one piece of it may be under way at a time.

    Attributes:
        live: The engine. From a background thread, touch it only through `run`.
        submit: Runs a function on the engine's own thread, commits, and returns its result.
        kept_versions: How many versions of the model to keep.
    """

    def __init__(self, live: Follower) -> None:
        self.live, self.kept_versions = live, KEPT_VERSIONS
        self.submit = self.submit_here
        self._needs_turn = False

    def submit_here(self, call: Callable[[], T]) -> T:
        """What `submit` is for a caller on the engine's own thread."""
        self.live.begin()
        result = call()
        self.live.commit()
        return result

    def run(self, call: Callable[[], T]) -> T:
        """`submit` a step of slow work, unless another replica may have begun slow work since."""
        peers = self.live.journal.peers if self._needs_turn else None
        results = self.submit(lambda: [] if peers and not peers.has_turn else [call()])
        if not results:
            raise UnavailableError("the database was away during this request; repeat it")
        return results[0]

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until no other replica does slow work, and keep it so within the block."""
        if not (peers := self.live.journal.peers):
            yield
            return
        try:
            while not self.submit(peers.take_turn):
                time.sleep(_POLL_SECONDS)
            self._needs_turn = True
            yield
        finally:
            self._needs_turn = False
            peers.end_turn()
        self.submit(lambda: None)

    def checkpoint(self) -> Checkpoint:
        """Commit all that has happened, and note how far that is."""

        def note() -> Checkpoint:
            latest = next(self.live.journal.changes(), None)
            return Checkpoint(self.live.clock(), latest.number if latest else 0)

        return self.run(note)

    @contextmanager
    def frozen_journal(self) -> Iterator[Journal]:
        """The journal as it is at this moment, to be read on the calling thread."""
        with self.live.journal.reader() as journal, journal.frozen():
            yield journal

    def store_model(self, model: Bandit | bytes) -> tuple[str, int]:
        """Store a model a part at a time. Returns its key and its size."""
        add_part = self.live.journal.add_model_part
        return write_model(model, lambda key, part: self.run(lambda: add_part(key, part)))

    # Snapshots

    def has_new_events(self) -> bool:
        """Whether a restart would have to apply events. Call it on the engine's thread."""
        return self.live.journal.position() > self.live.journal.snapshot().position

    def snapshot(self, version: str | None = None, by: str | None = None) -> None:
        """Store the model as it is now. With a reason as `version`, also keep it as a version."""
        began, live = self.checkpoint(), self.live

        def save_if_small() -> tuple[bytes, int] | None:
            live.record_events()
            is_small = live.journal.snapshot().size <= _SMALL_FILE
            if is_small and live.bandit.stats()["open"] <= _FEW_OPEN_DECISIONS:
                return live.bandit.to_bytes(), live.journal.position()
            return None

        with self.cleaning_up():
            if not self.run(self.has_new_events):
                snapshot = self.run(live.journal.snapshot)
            elif small := self.run(save_if_small):
                snapshot = Snapshot(*self.store_model(small[0]), small[1])
            else:
                with self.frozen_journal() as journal:
                    copy = Replica.load(journal)
                snapshot = Snapshot(*self.store_model(copy.bandit), copy.position)
            self.run(lambda: self._adopt(snapshot, began, version, by))

    def snapshot_at_rest(self, version: str | None = None) -> None:
        """As `snapshot`, in one transaction and with no copy, while no requests are served."""
        live = self.live
        live.begin()
        if version or self.has_new_events():
            stored = write_model(live.bandit, live.journal.add_model_part)
            snapshot = Snapshot(*stored, live.journal.position())
            self.run(lambda: self._adopt(snapshot, Checkpoint(live.clock(), 0), version, None))
            self.delete_unused()

    def _adopt(
        self, snapshot: Snapshot, began: Checkpoint, reason: str | None, by: str | None
    ) -> None:
        live = self.live
        live.journal.set_snapshot(snapshot._replace(lineage=live.lineage))
        if reason is not None:
            live.version += 1
            when = began.time, live.timeline.decisions, began.change, snapshot.position
            kept = [
                *live.journal.versions(),
                Version(live.version, snapshot.model, reason, by, *when),
            ]
            live.journal.set_versions(thinned(kept, self.kept_versions))

    @contextmanager
    def cleaning_up(self) -> Iterator[None]:
        """Afterwards, delete what the block has replaced, or what it left half written."""
        try:
            yield
        finally:
            with suppress(StoreError):  # The next piece of maintenance tries again.
                self.run(lambda: self.live.announce(None))
                self.delete_unused()

    def delete_unused(self) -> None:
        """Delete the events and the models that neither the snapshot nor a version needs."""
        journal = self.live.journal
        snapshot, versions = self.run(lambda: (journal.snapshot(), journal.versions()))
        keep = [snapshot.model, *(version.model for version in versions)]
        while self.run(lambda: journal.delete_model_part(keep)):
            pass
        while self.run(lambda: journal.delete_events(snapshot.position, most=1000)):
            pass

    # Replacing the live bandit

    def switch_to(
        self,
        copy: Replica,
        began: Checkpoint,
        record: Callable[[], object],
        version: str | None = None,
        by: str | None = None,
        *,
        is_other_model: bool = False,
    ) -> None:
        """Store a copy, let it catch up, and put it in the live bandit's place.

        Args:
            copy: The bandit, after the slow work on it.
            began: From before the copy was loaded.
            record: Called in the transaction that makes the switch.
            version: The reason for which the copy is kept as a new version, if it is.
            by: Who asked for the work.
            is_other_model: It does not descend from the live bandit, so it is given the money
                that has been spent, as of the very moment of the switch.
        """
        live, position = self.live, copy.position

        def switch() -> Bandit | None:
            live.record_events()
            copy.catch_up(live.journal)
            replaced: Bandit | None = getattr(live, "bandit", None)
            live.take_over(copy, model)
            live.announce(None)
            for id in live.queue.open.keys() & copy.refused:
                live.queue.remove(id)
            self._adopt(Snapshot(model, size, position, copy.position), began, version, by)
            if is_other_model and replaced and (accounts := replaced.accounts()):
                copy.bandit.set_accounts(accounts)
            record()
            return replaced  # So that the background thread, not the engine's, frees its memory.

        with self.cleaning_up():
            model, size = self.store_model(copy.bandit)
            self._wait_until_loaded(model, copy)
            self._nearly_catch_up(copy)
            self.run(switch)

    def _nearly_catch_up(self, copy: Replica) -> None:
        """Leave so few events that the engine's own thread can apply them unnoticed."""
        with self.live.journal.reader() as journal:
            for _ in range(_MOST_CATCH_UPS):
                started = time.perf_counter()
                copy.catch_up(journal)
                if time.perf_counter() - started < _LAST_CATCH_UP_SECONDS:
                    break

    def _wait_until_loaded(self, model: str, copy: Replica) -> None:
        """Announce a stored copy to any other replicas, and give them time to load it."""
        live, peers = self.live, self.live.journal.peers

        def is_loaded_everywhere() -> bool:
            if peers is None or not (others := peers.others()):
                return True
            if live.successor is None or live.successor.model != model:
                live.announce(Successor(model, copy.position, peers.own_number(), []))
                return False
            return others.issubset(live.successor.ready)

        deadline = time.monotonic() + _LOADING_SECONDS
        while not self.run(is_loaded_everywhere) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def stand_by(self) -> None:
        """Load the model that another replica has announced, and keep it up to date.

        Unlike all other slow work, this goes on during that replica's turn.
        """
        live, peers = self.live, self.live.journal.peers

        def wanted() -> Successor | None:
            successor = live.successor
            if peers is None or successor is None or successor.replica == peers.own_number():
                return None
            if successor.replica not in peers.others():
                live.announce(None)  # That replica has gone.
            return live.successor

        def hand_in() -> None:
            if peers and (now := wanted()) and live.standby and live.standby[0] == now.model:
                live.standby[1].catch_up(live.journal)
                live.announce(now._replace(ready=sorted({*now.ready, peers.own_number()})))

        if not (successor := self.submit(wanted)):
            live.standby = None
            return
        if live.standby is None or live.standby[0] != successor.model:
            with self.frozen_journal() as journal:
                copy = Replica(read_model(journal, successor.model), successor.position)
            embeddings.warm_up(copy.bandit)
            self._nearly_catch_up(copy)
            live.standby = successor.model, copy
        self.submit(hand_in)

    def edit_history(
        self, ids: Sequence[str], edit: Callable[[DecisionRecord], DecisionRecord]
    ) -> None:
        """Change the records of these decisions, a few at a time."""

        def edit_some() -> None:
            for record in self.live.journal.find_all(some).values():
                if (edited := edit(record)) != record:
                    self.live.update(record, edited)

        for start in range(0, len(ids), ROWS_IN_A_STEP):
            some = ids[start : start + ROWS_IN_A_STEP]
            self.run(edit_some)


def thinned(versions: list[Version], most: int) -> list[Version]:
    """At `most` so many of these versions, spaced more widely the older they are.

    The first stays, and so do the last two, so that the latest change of model can be undone. Of
    the others, the one goes whose loss leaves the smallest gap in proportion to its age.
    """
    kept = list(versions)

    def gap(place: int) -> float:
        older, newer = kept[place - 1].time, kept[place + 1].time
        return (newer - older) / max(kept[-1].time - older, 1.0)

    while len(kept) > max(most, 3):
        del kept[min(range(1, len(kept) - 2), key=gap)]
    return kept
