"""What the service needs of a database.

A bandit is stored as a snapshot of its model and the events since. Each batch of events has a
position, and positions only rise, so a copy of the bandit follows the journal by asking for the
events after the last position that it has applied.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from cbhf.events import Event
from cbhf.journal.history import DecisionRecord, Search
from cbhf.journal.locations import Location
from cbhf.journal.timeline import Period
from cbhf.questions import Hold

PATIENCE_SECONDS = 5
"""How long a replica waits for the database, or for its turn to write, before it gives up."""


class StoreError(OSError):
    """The database could not be read or written."""


class UnavailableError(StoreError):
    """The database is away for now. A commit that was under way may or may not have happened."""


class Batch(NamedTuple):
    """Events that were stored together.

    Attributes:
        position: One more than that of the batch before.
        events: In the order in which they happened.
        embeddings: For each event, what `Journal.append` was given. It may be empty instead.
    """

    position: int
    events: list[Event]
    embeddings: Sequence[bytes | None]


class Snapshot(NamedTuple):
    """The stored model from which a restart goes on.

    Attributes:
        model: The key of its file among the journal's models.
        size: The length of that file in bytes.
        position: It has had the events up to this position.
        switched_at: The events from `position` up to this one happened while it was being made
            ready to replace another model. It may refuse some, such as the reward of a decision
            that it has erased.
        lineage: The key of the latest model that replaced another. When this changes, a replica
            can no longer get to the present model by applying events to its own.
    """

    model: str
    size: int
    position: int
    switched_at: int = 0
    lineage: str = ""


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
        position: It has had the events up to this position. None if a store of version 2 kept it.
    """

    number: int
    model: str
    reason: str
    by: str | None
    time: float
    decisions: int
    change: int
    position: int | None = None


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
    """What is known of a token, which is never the token itself.

    Attributes:
        name: Whose it is.
        role: What it may do.
        created: When it was made.
        revoked: When it was ended, if it was.
        bandits: The names of the only bandits that it admits to, or None for all.
    """

    name: str
    role: str
    created: float
    revoked: float | None
    bandits: tuple[str, ...] | None = None


class Head(NamedTuple):
    """How much other connections have written. Only a change in these counts means anything."""

    commits: int
    commits_with_notes: int


class Peers(Protocol):
    """What the replicas that share a journal settle among themselves, through the database.

    Attributes:
        is_locked: Whether this connection has the lock for writing, from `Journal.begin`.
        has_turn: Whether this replica is the one that may do slow work.
    """

    is_locked: bool
    has_turn: bool

    def busy_seconds(self) -> float:
        """For how long a statement has been running, or 0. Any thread may call this."""

    def head(self) -> Head:
        """How much the others have written by now."""

    def join(self) -> None:
        """Count among the serving replicas, for as long as this journal is open."""

    def own_number(self) -> int:
        """The number by which the others know this replica, until it has to connect again."""

    def others(self) -> set[int]:
        """The numbers of the other serving replicas."""

    def take_turn(self) -> bool:
        """Try to become the one that may do slow work. A turn ends with the connection."""

    def end_turn(self) -> None:
        """Give the turn up, at the next call of `head`. Any thread may call this."""

    def holds(self) -> dict[str, Hold]:
        """Who holds or has skipped each question, by its id, in the order of first claims."""

    def set_holds(self, changed: Mapping[str, Hold | None]) -> None:
        """Store some entries of `holds`, and delete those that are None."""

    def set_awaited(self, id: str, is_awaited: bool) -> None:
        """Say whether an application is waiting at this replica for a decision's answer."""

    def is_awaited(self, id: str) -> bool:
        """Whether one is waiting at another replica that is still there."""


class Journal(Protocol):
    """One connection to a bandit's storage, for one thread at a time.

    Writes gather in a transaction until `commit`, and this connection's reads see them at once.
    Every method may raise `StoreError`, after which the caller must `rollback`.

    Attributes:
        location: The path or the URL that was opened. Never show it, since it may hold a password.
        name: What messages call the store.
        peers: The other replicas, or None where the database admits only one server.
        written: The position of the latest events that this connection stored, or 0.
    """

    location: Location
    name: str
    peers: Peers | None
    written: int

    # Transactions

    def begin(self) -> None:
        """Wait until no other connection writes, and keep it so. A write also does this."""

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

    def append(self, event: Event, embedding: bytes | None = None) -> None:
        """Add an event. A new decision's context and candidates are stored only in its record.

        The `embedding` of that context is handed on to any other replicas.
        """

    def next_position(self) -> int:
        """The position of the batch that is being gathered, which is then stored even if empty."""

    def position(self) -> int:
        """The position of the latest events."""

    def events_after(self, start: int) -> Iterator[Batch]:
        """Each batch of events after a position, in order."""

    def delete_events(self, up_to: int, most: int) -> int:
        """Delete old batches `up_to` a position, until `most` events are gone. Returns how many."""

    # History

    def add_decision(self, record: DecisionRecord) -> None:
        """Add the record of a new decision."""

    def update_decision(self, record: DecisionRecord) -> None:
        """Store a changed record. If it is marked as erased, blank its context and display."""

    def find(self, id: str) -> DecisionRecord | None:
        """The decision with this id, erased or not."""

    def find_all(self, ids: Iterable[str]) -> dict[str, DecisionRecord]:
        """Those of these decisions that exist. Under the lock, a `find` of one is then free."""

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

    def periods(self, known: Sequence[Period] = (), position: int = 0) -> list[Period]:
        """The periods of the timeline, oldest first.

        Those that are `known` as of a `position`, and have not changed since, are not read again.
        """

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

    def tokens_in_force(self) -> dict[bytes, Token]:
        """The tokens that have not been revoked, by their digests."""

    def bandits(self) -> dict[str, str]:
        """The key of each named bandit of the store. The default bandit's journal has these."""

    def set_bandits(self, bandits: Mapping[str, str]) -> None:
        """Replace the list of named bandits."""

    def directory_stamp(self) -> str | None:
        """A value that changes whenever the tokens or the named bandits do."""
