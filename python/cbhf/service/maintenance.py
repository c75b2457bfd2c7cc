"""Slow work that holds up no request: snapshots, and putting another bandit in place.

The live bandit is never locked for long. Slow work is done in a background thread, on a copy that
is loaded from the journal. The copy is stored, catches up with what has happened meanwhile, and
takes the live bandit's place in one short transaction. All writes go through `Maintenance.run`, in
steps that are each too short to be noticed.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar

from cbhf.bandit import Bandit
from cbhf.journal.history import DecisionRecord
from cbhf.journal.interface import Journal, Snapshot, StoreError, Version
from cbhf.journal.models import Replica, write_model
from cbhf.service.recorder import Recorder

T = TypeVar("T")

KEPT_VERSIONS = 10
ROWS_IN_A_STEP = 200
# A bandit within both limits is saved in a few milliseconds, so it needs no copy.
_SMALL_FILE = 2**23
_FEW_OPEN_DECISIONS = 5000
_LAST_CATCH_UP_SECONDS = 0.01
_MOST_CATCH_UPS = 100


class Checkpoint(NamedTuple):
    """The time, and the number of the latest change, when some slow work began."""

    time: float
    change: int


class Maintenance:
    """The slow work on one engine. Only one piece of it may be under way at a time.

    Attributes:
        live: The engine. From a background thread, touch it only through `run`.
        run: Runs a function on the engine's own thread, commits, and returns its result.
        kept_versions: How many versions of the model to keep.
    """

    def __init__(self, live: Recorder) -> None:
        self.live, self.kept_versions = live, KEPT_VERSIONS
        self.run = self.run_here

    def run_here(self, call: Callable[[], T]) -> T:
        """What `run` is for a caller on the engine's own thread."""
        result = call()
        self.live.commit()
        return result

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
        if version or self.has_new_events():
            stored = write_model(live.bandit, live.journal.add_model_part)
            snapshot = Snapshot(*stored, live.journal.position())
            self.run(lambda: self._adopt(snapshot, Checkpoint(live.clock(), 0), version, None))
            self.delete_unused()

    def _adopt(
        self, snapshot: Snapshot, began: Checkpoint, reason: str | None, by: str | None
    ) -> None:
        live = self.live
        live.journal.set_snapshot(snapshot)
        if reason is not None:
            live.version += 1
            when = began.time, live.timeline.decisions, began.change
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
    ) -> None:
        """Store a copy, let it catch up, and put it in the live bandit's place.

        Args:
            copy: The bandit, after the slow work on it.
            began: From before the copy was loaded.
            record: Called in the transaction that makes the switch.
            version: The reason for which the copy is kept as a new version, if it is.
            by: Who asked for the work.
        """
        live, position = self.live, copy.position

        def switch() -> Bandit | None:
            live.record_events()
            copy.catch_up(live.journal)
            replaced: Bandit | None = getattr(live, "bandit", None)
            live.use(copy.bandit)
            for id in live.queue.open.keys() & copy.refused:
                live.queue.remove(id)
            self._adopt(Snapshot(model, size, position, copy.position), began, version, by)
            record()
            return replaced  # So that the background thread, not the engine's, frees its memory.

        with self.cleaning_up():
            model, size = self.store_model(copy.bandit)
            with live.journal.reader() as journal:
                for _ in range(_MOST_CATCH_UPS):
                    started = time.perf_counter()
                    copy.catch_up(journal)
                    if time.perf_counter() - started < _LAST_CATCH_UP_SECONDS:
                        break
            self.run(switch)

    def edit_history(
        self, ids: Sequence[str], edit: Callable[[DecisionRecord], DecisionRecord]
    ) -> None:
        """Change the records of these decisions, a few at a time."""

        def edit_some() -> None:
            for record in filter(None, map(self.live.journal.find, some)):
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
