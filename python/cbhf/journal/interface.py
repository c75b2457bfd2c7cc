"""What the service needs of a database.

A bandit is stored as a snapshot of its model and the events since. Each batch of events has a
position, and positions only rise, so a copy of the bandit follows the journal by asking for the
events after the last position that it has applied.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from cbhf.events import Event
from cbhf.journal.history import DecisionRecord, Search
from cbhf.journal.timeline import Period


class StoreError(OSError):
    """The database could not be read or written."""


class Snapshot(NamedTuple):
    """The stored model from which a restart goes on.

    Attributes:
        model: The key of its file among the journal's models.
        size: The length of that file in bytes.
        position: It has had the events up to this position.
        switched_at: The events from `position` up to this one happened while it was being made
            ready to replace another model. It may refuse some, such as the reward of a decision
            that it has erased.
    """

    model: str
    size: int
    position: int
    switched_at: int = 0


class Version(NamedTuple):
    """An earlier model that can be restored.

    Attributes:
        number: Counts from 1. Each decision names the latest version at its time.
        model: The key of its file among the journal's models.
        reason: Why, such as "upload" or "hourly".
        by: The name of the token that caused it, if one did.
        time: When it was saved.
        decisions: How many decisions the store had made by then.
        change: The number of the latest change by then, or 0.
    """

    number: int
    model: str
    reason: str
    by: str | None
    time: float
    decisions: int
    change: int


class Change(NamedTuple):
    """An entry in the lasting list of what owners and experts have changed.

    Attributes:
        number: Counts from 1.
        time: When it took effect.
        by: The name of the token that made it, if one did.
        kind: The kind of its event, or of what happened to the model, such as "model_uploaded".
        details: The event's other fields. They never hold a context.
    """

    number: int
    time: float
    by: str | None
    kind: str
    details: dict[str, Any]


class Token(NamedTuple):
    """What is known of a token, which is never the token itself."""

    name: str
    role: str
    created: float
    revoked: float | None


class Journal(Protocol):
    """One connection to a bandit's storage, for one thread at a time.

    Writes gather in a transaction until `commit`, and this connection's reads see them at once.
    Every method may raise `StoreError`, after which the caller must `rollback`.
    """

    name: str
    """What messages call the store. It never holds a password."""

    # Transactions

    @property
    def has_uncommitted(self) -> bool:
        """Whether anything has been written since the last commit."""

    def commit(self) -> None:
        """Return once every write is durable."""

    def rollback(self) -> None:
        """Forget every write since the last commit."""

    def check_writable(self) -> None:
        """Raise unless there is room to write. Nothing may be uncommitted."""

    def frozen(self) -> AbstractContextManager[None]:
        """Let every read within see the store as it was at one moment."""

    def reader(self) -> AbstractContextManager["Journal"]:
        """Open another connection, which sees what is committed. Any thread may call this."""

    # Events

    def append(self, event: Event) -> None:
        """Add an event. A new decision's context is not stored here, but in its record."""

    def position(self) -> int:
        """The position of the latest events."""

    def events_after(self, start: int) -> Iterator[tuple[int, list[Event]]]:
        """Each batch of events after a position, in order, with its own position."""

    def delete_events(self, up_to: int, most: int) -> int:
        """Delete old batches `up_to` a position, until `most` events are gone. Returns how many."""

    # History

    def add_decision(self, record: DecisionRecord) -> None:
        """Add the record of a new decision."""

    def update_decision(self, record: DecisionRecord) -> None:
        """Store a changed record. If it is marked as erased, blank its context and display."""

    def find(self, id: str) -> DecisionRecord | None:
        """The decision with this id, erased or not."""

    def search(self, search: Search, newest: int | None = None) -> Iterator[DecisionRecord]:
        """The matching decisions, oldest first; or only the `newest` so many, newest first."""

    def delete_erased(self, until: float, most: int) -> int:
        """Delete at `most` so many erased decisions from before a time. Returns how many."""

    def recent_waits(self, count: int) -> list[float]:
        """The seconds from question to answer, for the latest `count` answers."""

    def action_sets(self) -> dict[int, str]:
        """JSON lists of the actions in use, by the number of the first decision that had each."""

    def set_actions(self, since: int, actions: str) -> None:
        """Set one entry of `action_sets`."""

    def periods(self) -> list[Period]:
        """The periods of the timeline, oldest first."""

    def set_periods(self, changed: Mapping[int, Period], count: int) -> None:
        """Store some periods by their place, and delete any beyond the first `count`."""

    def add_change(self, time: float, by: str | None, kind: str, details: dict[str, Any]) -> None:
        """Add to the list of changes."""

    def changes(self, before: int | None = None) -> Iterator[Change]:
        """The changes, newest first; with `before`, only those with a lower number."""

    # Models

    def add_model_part(self, model: str, content: bytes) -> None:
        """Append bytes to the file with this key, which is made if it is new."""

    def model_parts(self, model: str) -> Iterator[bytes]:
        """The parts of a file, in order."""

    def delete_model_part(self, keep: Sequence[str]) -> bool:
        """Delete one part of any file but those to `keep`. Returns whether there was one."""

    def snapshot(self) -> Snapshot:
        """The present snapshot."""

    def set_snapshot(self, snapshot: Snapshot) -> None:
        """Make this the present snapshot."""

    def versions(self) -> list[Version]:
        """The kept versions, oldest first."""

    def set_versions(self, versions: Sequence[Version]) -> None:
        """Replace the list of kept versions."""

    def purge(self) -> bool:
        """Rid the database's files of what committed writes have overwritten or deleted.

        Returns False if another connection is in the way, so that the caller should try again.
        """

    # Settings and tokens

    def note(self, name: str) -> Any:
        """The JSON value that is kept under this name, or None."""

    def set_note(self, name: str, value: object) -> None:
        """Keep a JSON value under a name."""

    def add_token(self, digest: bytes, token: Token) -> bool:
        """Add a token, unless one of that name is in force. Returns whether it was added."""

    def revoke_token(self, name: str, time: float) -> bool:
        """End the token of this name. Returns whether there was one in force."""

    def tokens(self) -> list[Token]:
        """Every token that there has been, oldest first."""

    def find_token(self, digest: bytes) -> Token | None:
        """The token in force that has this digest."""
