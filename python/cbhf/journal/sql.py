"""The journal in SQL that both databases take. `interface.Journal` says what each method does."""

import json
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, ClassVar

from cbhf import events
from cbhf.journal.history import DecisionRecord, Search, from_json, to_json
from cbhf.journal.interface import Batch, Change, Peers, Snapshot, Token, Version
from cbhf.journal.locations import Location
from cbhf.journal.timeline import Period

Values = Sequence[object] | Mapping[str, Any]
"""The values of a statement's parameters, which are written as ? or as :name."""

_AT_START = (
    *("number", "id", "time", "allowed", "action", "probability", "floor", "entropy", "confidence"),
    *("audit", "version", "question", "addressee", "ranking", "probabilities"),
)
_CHANGING = (
    *("allowed", "action", "question", "expert", "advice", "rejected", "answered_at", "led_to"),
    *("outcome", "reward", "played", "correct", "rewarded_at", "retracted_at", "erased_at"),
    *("addressee", "cost", "charge", "earlier", "ranking", "rewards"),
    *("answer_position", "reward_position"),
)
_INSERT = f"INSERT INTO rounds ({','.join(_AT_START)}) VALUES ({','.join('?' * len(_AT_START))})"
_UPDATE = f"UPDATE rounds SET {'=?,'.join(_CHANGING)}=? WHERE number=?"
_SELECT = f"SELECT {','.join(DecisionRecord._fields)} FROM decisions"
_SELECT_TEXTS = "SELECT id, context, candidates FROM decisions"
_IS_OPEN = "outcome IS NULL OR question = 'open'"
_ROWS_IN_A_READ = 500
_BATCHES_IN_A_READ = 16
_MOST_FOUND = 4000
_EVENTS_IN_A_BATCH = 1000
"""At most. A batch is deleted in one step, and requests wait for that."""


try:
    import pydantic_core
except ImportError:
    _events_as_json: Callable[[Any], str] = to_json
else:
    # The `serve` extra brings this, which writes an event's many floats four times as fast.
    def _events_as_json(batch: Any) -> str:
        return pydantic_core.to_json(batch).decode()


class SqlJournal(ABC):
    """A `Journal` on one connection, but for what a database does in its own way.

    Events and records are held back until a commit or a query needs them, so that a group of
    requests costs a few statements rather than a few each.
    """

    CONDITIONS: ClassVar[dict[str, str]] = {
        "id": "id = :id",
        "since": "time >= :since",
        "until": "time < :until",
        "before": "number < :before",
        "expert": "expert = :expert",
        "answered_since": "answered_at >= :answered_since",
        "answered_until": "answered_at < :answered_until",
        "active_since": f"{_IS_OPEN} OR answered_at > :active_since OR rewarded_at > :active_since",
        "active_after": f"""{_IS_OPEN}
            OR answer_position > :active_after OR reward_position > :active_after""",
    }
    """The SQL for each field of a `Search`. A subclass adds those for `action` and `text`."""
    BLANK: ClassVar[str]
    """The SQL for what replaces the text in a {column} of an erased decision."""
    EMBEDDINGS: ClassVar[str]
    """The SQL for the embeddings in a row of `events`."""
    ERASED_ROWS_KEPT: ClassVar[int] = 0
    """How many of the erased decisions that precede the first live one must not be deleted."""

    peers: Peers | None = None

    def __init__(self, location: Location, name: str) -> None:
        self.location, self.name, self.written = location, name, 0
        self._position: int | None = None
        self._forget_held()

    def _forget_held(self) -> None:
        self._events: list[dict[str, Any]] = []
        self._embeddings: list[bytes | None] = []
        self._has_batch = False
        self._added: dict[str, DecisionRecord] = {}
        self._updated: dict[str, DecisionRecord] = {}
        self._found: dict[str, DecisionRecord | None] = {}

    # What each database does in its own way

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def _rows(self, query: str, values: Values = ()) -> list[Any]:
        """Run a query."""

    @abstractmethod
    def _write_each(self, statement: str, rows: Sequence[Sequence[object]]) -> int:
        """Run a statement for each row of values, in a transaction. Returns the rows it changed."""

    @abstractmethod
    def _end(self, statement: str) -> None:
        """End any transaction with COMMIT or ROLLBACK."""

    @abstractmethod
    def _has_written(self) -> bool:
        """Whether the present transaction has changed anything."""

    @abstractmethod
    def _search_values(self, search: Search) -> dict[str, Any]:
        """The values that `CONDITIONS` refer to."""

    def _as_rows(self, records: Iterable[DecisionRecord], *columns: str) -> list[Sequence[object]]:
        """The values of some columns, as the database takes them."""
        return list(map(attrgetter(*columns), records))

    def _add_batch(self, row: Sequence[object], embeddings: list[bytes | None]) -> None:
        self._write("INSERT INTO events VALUES (?,?,?)", *row)

    # Transactions

    def _write(self, statement: str, *values: object) -> int:
        return self._write_each(statement, [values])

    def _flush(self) -> None:
        if added := self._added.values():
            rows = self._as_rows(added, "number", "context", "display")
            self._write_each("INSERT INTO contexts VALUES (?,?,?)", rows)
            self._write_each(_INSERT, self._as_rows(added, *_AT_START))
            if rows := [(one.number, one.candidates) for one in added if one.candidates]:
                self._write_each("INSERT INTO candidates VALUES (?,?)", rows)
        if updated := self._updated.values():
            self._write_each(_UPDATE, self._as_rows(updated, *_CHANGING, "number"))
            if erased := [(record.number,) for record in updated if record.erased_at is not None]:
                self._blank("contexts", ("context", "display"), erased)
                self._blank("candidates", ("candidates",), erased)
        if self._has_batch:
            for start in range(0, len(self._events) or 1, _EVENTS_IN_A_BATCH):
                part, position = slice(start, start + _EVENTS_IN_A_BATCH), self.next_position()
                text = _events_as_json(some := self._events[part])
                self._add_batch([position, len(some), text], self._embeddings[part])
                self._position = self.written = position
        self._forget_held()

    def _blank(self, table: str, columns: Sequence[str], numbers: Sequence[tuple[int]]) -> None:
        blanks = ", ".join(f"{one} = {self.BLANK.format(column=one)}" for one in columns)
        self._write_each(f"UPDATE {table} SET {blanks} WHERE number = ?", numbers)

    @property
    def has_uncommitted(self) -> bool:
        return bool(self._has_batch or self._added or self._updated or self._has_written())

    def commit(self) -> None:
        self._flush()
        self._end("COMMIT")

    def rollback(self) -> None:
        self._forget_held()
        self._position, self.written = None, 0
        self._end("ROLLBACK")

    def check_writable(self) -> None:
        try:
            self.set_note("probe", secrets.token_hex(2**17))  # It must not compress.
            self.commit()
            self._write("DELETE FROM notes WHERE name = 'probe'")
            self.commit()
        finally:
            self._end("ROLLBACK")

    # Events

    def append(self, event: events.Event, embedding: bytes | None = None) -> None:
        self._events.append(fields := event.to_dict())
        self._embeddings.append(embedding)
        self._has_batch = True
        fields.pop("context", None)
        if isinstance(event, events.Decided) and event.candidates is not None:
            del fields["candidates"], fields["features"]

    def next_position(self) -> int:
        self._has_batch = True
        if self._position is None:
            self.begin()
            self._position = self._stored_position()
        return self._position + 1

    def position(self) -> int:
        self._flush()
        return self._stored_position()

    def _stored_position(self) -> int:
        return int(self._rows("SELECT coalesce(max(position), 0) FROM events")[0][0])

    def events_after(self, start: int) -> Iterator[Batch]:
        self._flush()
        query = f"""SELECT position, events, {self.EMBEDDINGS} FROM events WHERE position > ?
            ORDER BY position LIMIT {_BATCHES_IN_A_READ}"""
        while True:
            rows = self._rows(query, [start])
            for start, text, embeddings in rows:
                yield Batch(start, self._with_contexts(json.loads(text)), embeddings or ())
            if len(rows) < _BATCHES_IN_A_READ:
                return

    def _with_contexts(self, batch: list[dict[str, Any]]) -> list[events.Event]:
        decided = [fields for fields in batch if fields["kind"] == events.Decided.kind]
        rows = self._select_all(_SELECT_TEXTS, [fields["id"] for fields in decided])
        texts = {id: (context, candidates) for id, context, candidates in rows}
        for fields in decided:
            if fields["id"] not in texts:
                raise ValueError(f"{self.name}: an event names a decision that the history lacks")
            context, candidates = texts[fields["id"]]
            fields["context"] = json.loads(context)
            if candidates is not None:
                fields |= events.offered_fields(dict(json.loads(candidates)))
        return list(map(events.from_dict, batch))

    def delete_events(self, up_to: int, most: int) -> int:
        # The row at `up_to` itself stays, so that its position is not given out again.
        query = "SELECT position, count FROM events WHERE position < ? ORDER BY position LIMIT ?"
        last, deleted = 0, 0
        for position, count in self._rows(query, [up_to, most]):
            if deleted < most:
                last, deleted = position, deleted + max(count, 1)
        if deleted:
            self._write("DELETE FROM events WHERE position <= ?", last)
        return deleted

    # History

    def add_decision(self, record: DecisionRecord) -> None:
        self._added[record.id] = record

    def update_decision(self, record: DecisionRecord) -> None:
        self._updated[record.id] = record

    def find(self, id: str) -> DecisionRecord | None:
        if held := self._updated.get(id) or self._added.get(id):
            return held
        # A request looks its decision up once to check for a retry, and again to record its event.
        if id not in self._found:
            self._read([id])
        return self._found[id]

    def find_all(self, ids: Iterable[str]) -> dict[str, DecisionRecord]:
        wanted = list(ids)
        found = self._read(wanted)
        latest = (self._updated.get(id) or self._added.get(id) or found[id] for id in wanted)
        return {record.id: record for record in latest if record}

    def _read(self, ids: list[str]) -> dict[str, DecisionRecord | None]:
        """The stored record of each id, or None. `find` then needs no query for them."""
        found: dict[str, DecisionRecord | None] = dict.fromkeys(ids)
        for record in map(DecisionRecord._make, self._select_all(_SELECT, ids)):
            found[record.id] = record
        if len(self._found) > _MOST_FOUND:
            self._found = {}
        self._found |= found
        return found

    def _select_all(self, select: str, ids: list[str]) -> Iterator[Any]:
        for start in range(0, len(ids), _ROWS_IN_A_READ):
            yield from self._select(select, ids[start : start + _ROWS_IN_A_READ])

    def _select(self, select: str, ids: list[str]) -> list[Any]:
        return self._rows(f"{select} WHERE id IN ({','.join('?' * len(ids))})", ids)

    def search(self, search: Search, newest: int | None = None) -> Iterator[DecisionRecord]:
        self._flush()
        given = [name for name, value in vars(search).items() if value is not None]
        where = " AND ".join(["erased_at IS NULL", *(f"({self.CONDITIONS[n]})" for n in given)])
        values = self._search_values(search)
        if newest is not None:
            query = f"{_SELECT} WHERE {where} ORDER BY number DESC LIMIT {newest:d}"
            yield from map(DecisionRecord._make, self._rows(query, values))
            return
        query = f"{_SELECT} WHERE {where} AND number > :last ORDER BY number"
        last = -(2**62)
        while rows := self._rows(f"{query} LIMIT {_ROWS_IN_A_READ}", {**values, "last": last}):
            yield from map(DecisionRecord._make, rows)
            last = DecisionRecord._make(rows[-1]).number

    def delete_erased(self, until: float, most: int) -> int:
        self._flush()
        query = "SELECT number, erased_at IS NOT NULL AND time < ? FROM rounds ORDER BY number"
        oldest = self._rows(f"{query} LIMIT ?", [until, most + self.ERASED_ROWS_KEPT])
        count = next((place for place, row in enumerate(oldest) if not row[1]), len(oldest))
        if (count := count - self.ERASED_ROWS_KEPT) <= 0:
            return 0
        for table in ("contexts", "candidates", "rounds"):
            self._write(f"DELETE FROM {table} WHERE number <= ?", oldest[count - 1][0])
        return count

    def recent_waits(self, count: int) -> list[float]:
        self._flush()
        query = """SELECT answered_at - time FROM rounds
            WHERE answered_at IS NOT NULL AND question IS NOT NULL
            ORDER BY answered_at DESC LIMIT ?"""
        return [seconds for (seconds,) in self._rows(query, [count])]

    def action_sets(self) -> dict[int, str]:
        return dict(self._rows("SELECT since, actions FROM action_sets ORDER BY since"))

    def set_actions(self, since: int, actions: str) -> None:
        self._replace("action_sets", ("since", "actions"), [(since, actions)])

    def _replace(
        self, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> None:
        """Insert rows, each in place of any that has the same value in the first column."""
        insert = (
            f"INSERT INTO {table} ({','.join(columns)}) VALUES ({','.join('?' * len(columns))})"
        )
        update = ", ".join(f"{column} = excluded.{column}" for column in columns[1:])
        self._write_each(f"{insert} ON CONFLICT ({columns[0]}) DO UPDATE SET {update}", rows)

    def periods(self, known: Sequence[Period] = (), position: int = 0) -> list[Period]:
        query = """SELECT CASE WHEN place >= ? OR position >= ? THEN period END
            FROM periods ORDER BY place"""
        return [
            known[place] if text is None else Period.from_dict(json.loads(text))
            for place, (text,) in enumerate(self._rows(query, [len(known), position]))
        ]

    def set_periods(self, changed: Mapping[int, Period], count: int) -> None:
        self._flush()
        position = self._position or self._stored_position()
        rows = [(place, to_json(vars(period)), position) for place, period in changed.items()]
        self._replace("periods", ("place", "period", "position"), rows)
        if 0 in changed:  # Periods only get fewer by being joined, which changes all of them.
            self._write("DELETE FROM periods WHERE place >= ?", count)

    def add_change(self, time: float, by: str | None, kind: str, details: dict[str, Any]) -> None:
        number = "(SELECT coalesce(max(number), 0) + 1 FROM changes)"
        self._write(
            f"INSERT INTO changes VALUES ({number},?,?,?,?)", time, by, kind, to_json(details)
        )

    def changes(self, before: int | None = None) -> Iterator[Change]:
        # The list is read a little at a time, since one change may name many thousands of ids.
        query = "SELECT * FROM changes WHERE number < ? ORDER BY number DESC LIMIT 16"
        last = 2**62 if before is None else before
        while rows := self._rows(query, [last]):
            for last, *fields, details in rows:
                yield Change._make([last, *fields, json.loads(details)])

    # Models

    def model_parts(self, model: str) -> Iterator[bytes]:
        for (part,) in self._rows("SELECT part FROM models WHERE model = ? ORDER BY part", [model]):
            yield self._rows("SELECT content FROM models WHERE part = ?", [part])[0][0]

    def delete_model_part(self, keep: Sequence[str]) -> bool:
        query = f"SELECT part FROM models WHERE model NOT IN ({','.join('?' * len(keep))}) LIMIT 1"
        unused = self._rows(query, keep)
        return bool(unused and self._write_each("DELETE FROM models WHERE part = ?", unused))

    def snapshot(self) -> Snapshot:
        return Snapshot(**self.note("snapshot"))

    def set_snapshot(self, snapshot: Snapshot) -> None:
        self.set_note("snapshot", snapshot._asdict())

    def versions(self) -> list[Version]:
        return [Version(**fields) for fields in self.note("versions") or []]

    def set_versions(self, versions: Sequence[Version]) -> None:
        self.set_note("versions", [version._asdict() for version in versions])

    # Settings, tokens and named bandits

    def note(self, name: str) -> Any:
        return from_json(self._rows("SELECT max(value) FROM notes WHERE name = ?", [name])[0][0])

    def set_note(self, name: str, value: object) -> None:
        self._replace("notes", ("name", "value"), [(name, to_json(value))])

    def add_token(self, digest: bytes, token: Token) -> bool:
        self.begin()
        if any(other.name == token.name for other in self.tokens_in_force().values()):
            return False
        self._write("INSERT INTO tokens VALUES (?,?,?,?,?)", digest, *token[:4])
        if token.bandits is not None:
            # In a note, so that a store of any version can be given a token without an upgrade.
            limits = self.note("token_bandits") or {}
            self.set_note("token_bandits", {**limits, digest.hex(): token.bandits})
        self._stamp_directory()
        return True

    def revoke_token(self, name: str, time: float) -> bool:
        self._stamp_directory()
        statement = "UPDATE tokens SET revoked = ? WHERE name = ? AND revoked IS NULL"
        return bool(self._write(statement, time, name))

    def _tokens(self) -> dict[bytes, Token]:
        # The tokens are read first, so that none is ever seen without its limits.
        rows = self._rows("SELECT hash, name, role, created, revoked FROM tokens ORDER BY created")
        limits = {key: tuple(names) for key, names in (self.note("token_bandits") or {}).items()}
        return {digest: Token._make([*row, limits.get(digest.hex())]) for digest, *row in rows}

    def tokens(self) -> list[Token]:
        return list(self._tokens().values())

    def tokens_in_force(self) -> dict[bytes, Token]:
        return {digest: one for digest, one in self._tokens().items() if one.revoked is None}

    def bandits(self) -> dict[str, str]:
        return dict(self.note("bandits") or {})

    def set_bandits(self, bandits: Mapping[str, str]) -> None:
        self.set_note("bandits", bandits)
        self._stamp_directory()

    def directory_stamp(self) -> str | None:
        stamp: str | None = self._rows("SELECT max(value) FROM notes WHERE name = 'stamp'")[0][0]
        return stamp

    def _stamp_directory(self) -> None:
        self.set_note("stamp", secrets.token_hex(8))


def in_any_case(text: str) -> list[str]:
    """For each character of a text as JSON writes it, the characters that match it.

    The databases' own ways to ignore case know only ASCII, or depend on a locale.

    >>> in_any_case('é 5"')
    ['éÉ', ' ', '5', '\\\\', '"']
    """
    spellings = ((character, character.swapcase()) for character in to_json(text)[1:-1])
    return ["".join(dict.fromkeys(one for one in cases if len(one) == 1)) for cases in spellings]
