"""Bandits in a journal: their files as streams of parts, and copies that follow the events."""

import io
import secrets
from collections.abc import Callable, Iterator
from typing import Any

from cbhf.bandit import Bandit
from cbhf.events import Decided, Event
from cbhf.journal import embeddings
from cbhf.journal.interface import Batch, Journal

PART = 2**19
"""Bytes of a model's file in one write. A request may have to wait for one such write."""


class DamagedModelError(ValueError):
    """A stored model cannot be loaded."""


class EventsGoneError(ValueError):
    """A replica has fallen so far behind that a snapshot has replaced the events it needs."""


class _PartWriter(io.RawIOBase):
    def __init__(self, add_part: Callable[[bytes], object]) -> None:
        self._add_part, self.size = add_part, 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        part = bytes(memoryview(data)[:PART])
        self._add_part(part)
        self.size += len(part)
        return len(part)


class _PartReader(io.RawIOBase):
    def __init__(self, parts: Iterator[bytes]) -> None:
        self._parts, self._part = parts, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._part.readinto(buffer)):
            self._part = io.BytesIO(next(self._parts, b""))
            size = self._part.readinto(buffer)
        return size


def write_model(model: Bandit | bytes, add_part: Callable[[str, bytes], object]) -> tuple[str, int]:
    """Store a bandit, or its file, by calls of `add_part`. Returns its new key and its size."""
    key = secrets.token_hex(8)
    parts = _PartWriter(lambda part: add_part(key, part))
    with io.BufferedWriter(parts, PART) as file:
        if isinstance(model, bytes):
            file.write(model)
        else:
            model.save(file)
    return key, parts.size


def read_model(journal: Journal, key: str) -> Bandit:
    """Load one of a journal's models.

    Raises:
        DamagedModelError: Its file is not whole.
    """
    try:
        return Bandit.load(io.BufferedReader(_PartReader(journal.model_parts(key)), PART))
    except ValueError as error:
        raise DamagedModelError(f"{journal.name}: a stored model does not load: {error}") from None


class Replica:
    """A bandit that follows a journal. It applies what was recorded, and decides nothing again.

    Attributes:
        bandit: The copy.
        position: It has had the events up to this position.
        refused: The ids of the decisions whose context it could not read.
    """

    def __init__(self, bandit: Bandit, position: int) -> None:
        self.bandit, self.position = bandit, position
        self.refused: list[str] = []

    @classmethod
    def load(cls, journal: Journal) -> "Replica":
        """The snapshot with every later event applied. The journal must not change meanwhile."""
        snapshot = journal.snapshot()
        replica = cls(read_model(journal, snapshot.model), snapshot.position)
        for batch in journal.events_after(snapshot.position):
            replica.take(batch, may_refuse=batch.position <= snapshot.switched_at)
        return replica

    def catch_up(self, journal: Journal) -> None:
        """Offer it what has happened since to the bandit that it is going to replace."""
        for batch in journal.events_after(self.position):
            self.take(batch, may_refuse=True)

    def take(self, batch: Batch, may_refuse: bool = False) -> None:
        """Apply the next batch of events, or with `may_refuse` only offer them.

        Raises:
            EventsGoneError: It is not the next one.
        """
        if batch.position != self.position + 1:
            raise EventsGoneError(f"the journal lacks the events after position {self.position}")
        apply = self.offer if may_refuse else self.bandit.apply
        with embeddings.from_batch(self.bandit, batch):
            for event in batch.events:
                apply(event)
        self.position = batch.position

    def offer(self, event: Event) -> None:
        """Apply an event that happened to another model, unless it makes no sense for this one."""
        try:
            self.bandit.apply(event)
        except (ValueError, TypeError):
            if isinstance(event, Decided):
                self.refused.append(str(event.id))
