"""The journal in a SQLite file. `interface.Journal` says what each method does."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from cbhf import events
from cbhf.journal.history import DecisionRecord, Search, from_json, to_json
from cbhf.journal.interface import Change, Journal, Snapshot, StoreError, Token, Version
from cbhf.journal.sqlite_file import configure, connect
from cbhf.journal.timeline import Period

# A record's fields are the two of `contexts`, then those that a decision has from its start.
_ROUND = DecisionRecord._fields[2:]
_AT_START = _ROUND[: _ROUND.index("question") + 1]
_INSERT = f"INSERT INTO rounds ({','.join(_AT_START)}) VALUES ({','.join('?' * len(_AT_START))})"
_CHANGING = ("allowed", "action", *_ROUND[_ROUND.index("question") :])
_BLANK = """UPDATE contexts SET
    context = printf('%*s', length(CAST(context AS BLOB)), ''),
    display = iif(display IS NULL, NULL, printf('%*s', length(CAST(display AS BLOB)), ''))
    WHERE number = ?"""
_CONDITIONS = {
    "id": "id = :id",
    "since": "time >= :since",
    "until": "time < :until",
    "before": "number < :before",
    "action": """(:action IN (action || '', played || '')
        OR EXISTS (SELECT * FROM json_each(advice) WHERE value || '' = :action))""",
    "expert": "expert = :expert",
    "text": "(context GLOB :text OR display GLOB :text OR id GLOB :text)",
    "answered_since": "answered_at >= :answered_since",
    "answered_until": "answered_at < :answered_until",
    "active_since": """(outcome IS NULL OR question = 'open'
        OR answered_at > :active_since OR rewarded_at > :active_since)""",
}
_ROWS_IN_THREE_PAGES = 2000
"""An upper bound. Deleting a row can move the rows of its own page and of the next two."""


class SqliteJournal:
    """A `Journal` on one connection.

    Events and records are held back until a commit or a query needs them, so that a group of
    requests costs a few statements rather than a few each.
    """

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self.db, self.path, self.name = db, path, str(path)
        self._events: list[dict[str, Any]] = []
        self._added: dict[str, DecisionRecord] = {}
        self._updated: dict[str, DecisionRecord] = {}
        self._last_found: DecisionRecord | None = None

    def _rows(self, query: str, values: Sequence[object] | Mapping[str, Any] = ()) -> Iterator[Any]:
        try:
            with closing(self.db.execute(query, values)) as cursor:
                while rows := cursor.fetchmany(64):
                    yield from rows
        except sqlite3.Error as error:
            raise StoreError(f"{self.name}: {error}") from None

    def _row(self, query: str, *values: object) -> Any:
        try:
            return self.db.execute(query, values).fetchone()
        except sqlite3.Error as error:
            raise StoreError(f"{self.name}: {error}") from None

    def _write_each(self, statement: str, rows: Iterable[Sequence[object]]) -> int:
        try:
            if not self.db.in_transaction:
                self.db.execute("BEGIN IMMEDIATE")
            return self.db.executemany(statement, rows).rowcount
        except sqlite3.Error as error:
            raise StoreError(f"{self.name}: {error}") from None

    def _write(self, statement: str, *values: object) -> int:
        return self._write_each(statement, [values])

    def _flush(self) -> None:
        if added := self._added.values():
            insert = "INSERT INTO contexts (context, display, number) VALUES (?,?,?)"
            self._write_each(insert, [record[:3] for record in added])
            self._write_each(_INSERT, [record[2 : 2 + len(_AT_START)] for record in added])
        if updated := self._updated.values():
            update = f"UPDATE rounds SET {'=?,'.join(_CHANGING)}=? WHERE number=?"
            later = 2 - len(_CHANGING)
            self._write_each(update, [(r.allowed, r.action, *r[later:], r.number) for r in updated])
            if erased := [(record.number,) for record in updated if record.erased_at is not None]:
                self._write_each(_BLANK, erased)
        if self._events:
            self._write(
                "INSERT INTO events VALUES (NULL,?,?)", len(self._events), to_json(self._events)
            )
        self._events, self._added, self._updated, self._last_found = [], {}, {}, None

    # Transactions

    @property
    def has_uncommitted(self) -> bool:
        return bool(self._events or self._added or self._updated or self.db.in_transaction)

    def commit(self) -> None:
        self._flush()
        if self.db.in_transaction:
            self._row("COMMIT")

    def rollback(self) -> None:
        self._events, self._added, self._updated, self._last_found = [], {}, {}, None
        if self.db.in_transaction:
            self._row("ROLLBACK")

    def check_writable(self) -> None:
        try:
            self.set_note("probe", "." * 2**18)
            self.commit()
            self._write("DELETE FROM notes WHERE name = 'probe'")
            self.commit()
        finally:
            self.rollback()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self._row("BEGIN")
        try:
            yield
        finally:
            self.rollback()
            # The write-ahead log has piled up behind this read. Unless it is copied into the file
            # here, the server's next commit has to do that while requests wait.
            with suppress(StoreError):
                self._row("PRAGMA wal_checkpoint(PASSIVE)")

    @contextmanager
    def reader(self) -> Iterator[Journal]:
        with closing(connect(self.path)) as db:
            configure(db)
            yield SqliteJournal(db, self.path)

    # Events

    def append(self, event: events.Event) -> None:
        self._events.append(fields := event.to_dict())
        fields.pop("context", None)

    def position(self) -> int:
        self._flush()
        return int(self._row("SELECT coalesce(max(position), 0) FROM events")[0])

    def events_after(self, start: int) -> Iterator[tuple[int, list[events.Event]]]:
        self._flush()
        query = "SELECT position, events FROM events WHERE position > ? ORDER BY position"
        for position, batch in self._rows(query, [start]):
            yield position, [self._event(fields) for fields in json.loads(batch)]

    def _event(self, fields: dict[str, Any]) -> events.Event:
        if fields["kind"] == events.Decided.kind:
            if (record := self.find(fields["id"])) is None:
                raise ValueError(f"{self.name}: an event names a decision that the history lacks")
            fields["context"] = json.loads(record.context)
        return events.from_dict(fields)

    def delete_events(self, up_to: int, most: int) -> int:
        # The row at `up_to` itself stays, or SQLite might give its position out again.
        query = "SELECT position, count FROM events WHERE position < ? ORDER BY position LIMIT ?"
        last, deleted = 0, 0
        for position, count in list(self._rows(query, [up_to, most])):
            if deleted < most:
                last, deleted = position, deleted + count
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
        if self._last_found is None or self._last_found.id != id:
            row = self._row("SELECT * FROM decisions WHERE id = ?", id)
            self._last_found = None if row is None else DecisionRecord._make(row)
        return self._last_found

    def search(self, search: Search, newest: int | None = None) -> Iterator[DecisionRecord]:
        self._flush()
        values = {**vars(search), "text": search.text and _containing(search.text)}
        conditions = [sql for name, sql in _CONDITIONS.items() if values[name] is not None]
        where = " AND ".join(["erased_at IS NULL", *conditions])
        order = "" if newest is None else f"DESC LIMIT {newest:d}"
        query = f"SELECT * FROM decisions WHERE {where} ORDER BY number {order}"
        return map(DecisionRecord._make, self._rows(query, values))

    def delete_erased(self, until: float, most: int) -> int:
        # A row goes only if it is far enough from any live one, which would otherwise be moved.
        self._flush()
        query = "SELECT number, erased_at IS NOT NULL AND time < ? FROM rounds ORDER BY number"
        oldest = list(self._rows(f"{query} LIMIT ?", [until, most + _ROWS_IN_THREE_PAGES]))
        count = next((place for place, row in enumerate(oldest) if not row[1]), len(oldest))
        numbers = [row[:1] for row in oldest[: max(count - _ROWS_IN_THREE_PAGES, 0)]]
        self._write_each("DELETE FROM contexts WHERE number = ?", numbers)
        self._write_each("DELETE FROM rounds WHERE number = ?", numbers)
        return len(numbers)

    def recent_waits(self, count: int) -> list[float]:
        self._flush()
        query = """SELECT answered_at - time FROM rounds
            WHERE answered_at IS NOT NULL AND question IS NOT NULL
            ORDER BY answered_at DESC LIMIT ?"""
        return [seconds for (seconds,) in self._rows(query, [count])]

    def action_sets(self) -> dict[int, str]:
        return dict(self._rows("SELECT since, actions FROM action_sets ORDER BY since"))

    def set_actions(self, since: int, actions: str) -> None:
        self._write("REPLACE INTO action_sets VALUES (?,?)", since, actions)

    def periods(self) -> list[Period]:
        rows = self._rows("SELECT period FROM periods ORDER BY place")
        return [Period.from_dict(json.loads(text)) for (text,) in rows]

    def set_periods(self, changed: Mapping[int, Period], count: int) -> None:
        rows = [(place, to_json(vars(period))) for place, period in changed.items()]
        self._write_each("REPLACE INTO periods VALUES (?,?)", rows)
        self._write("DELETE FROM periods WHERE place >= ?", count)

    def add_change(self, time: float, by: str | None, kind: str, details: dict[str, Any]) -> None:
        self._write("INSERT INTO changes VALUES (NULL,?,?,?,?)", time, by, kind, to_json(details))

    def changes(self, before: int | None = None) -> Iterator[Change]:
        query = "SELECT * FROM changes WHERE :before IS NULL OR number < :before"
        for *fields, details in self._rows(f"{query} ORDER BY number DESC", {"before": before}):
            yield Change._make([*fields, json.loads(details)])

    # Models

    def add_model_part(self, model: str, content: bytes) -> None:
        page_size = self._row("PRAGMA page_size")[0]
        self._write("INSERT INTO models VALUES (NULL,?,zeroblob(?),?)", model, page_size, content)

    def model_parts(self, model: str) -> Iterator[bytes]:
        for (part,) in self._rows("SELECT part FROM models WHERE model = ? ORDER BY part", [model]):
            yield self._row("SELECT content FROM models WHERE part = ?", part)[0]

    def delete_model_part(self, keep: Sequence[str]) -> bool:
        unused = "SELECT part FROM models WHERE model NOT IN (SELECT value FROM json_each(?))"
        return bool(self._write(f"DELETE FROM models WHERE part = ({unused})", to_json(keep)))

    def snapshot(self) -> Snapshot:
        return Snapshot(**self.note("snapshot"))

    def set_snapshot(self, snapshot: Snapshot) -> None:
        self.set_note("snapshot", snapshot._asdict())

    def versions(self) -> list[Version]:
        return [Version(**fields) for fields in self.note("versions") or []]

    def set_versions(self, versions: Sequence[Version]) -> None:
        self.set_note("versions", [version._asdict() for version in versions])

    def purge(self) -> bool:
        # Emptying the write-ahead log holds up writers. So most of it is copied first, which does
        # not, and the second step gives up rather than wait for a reader.
        with closing(connect(self.path, timeout=0)) as db:
            other = SqliteJournal(db, self.path)
            other._row("PRAGMA wal_checkpoint(PASSIVE)")
            return not other._row("PRAGMA wal_checkpoint(TRUNCATE)")[0]

    # Settings and tokens

    def note(self, name: str) -> Any:
        return from_json(self._row("SELECT max(value) FROM notes WHERE name = ?", name)[0])

    def set_note(self, name: str, value: object) -> None:
        self._write("REPLACE INTO notes VALUES (?,?)", name, to_json(value))

    def add_token(self, digest: bytes, token: Token) -> bool:
        in_force = "SELECT * FROM tokens WHERE name = ? AND revoked IS NULL"
        statement = f"INSERT INTO tokens SELECT ?,?,?,?,? WHERE NOT EXISTS ({in_force})"
        return bool(self._write(statement, digest, *token, token.name))

    def revoke_token(self, name: str, time: float) -> bool:
        statement = "UPDATE tokens SET revoked = ? WHERE name = ? AND revoked IS NULL"
        return bool(self._write(statement, time, name))

    def tokens(self) -> list[Token]:
        query = "SELECT name, role, created, revoked FROM tokens ORDER BY created"
        return list(map(Token._make, self._rows(query)))

    def find_token(self, digest: bytes) -> Token | None:
        query = "SELECT name, role, created, revoked FROM tokens WHERE hash = ? AND revoked IS NULL"
        return None if (row := self._row(query, digest)) is None else Token._make(row)


def _containing(text: str) -> str:
    """A GLOB pattern for JSON that holds this text. LIKE ignores the case of ASCII letters only.

    >>> _containing("é 5*")
    '*[éÉ] 5[*]*'
    """
    pattern = ""
    for character in to_json(text)[1:-1]:
        cases = dict.fromkeys(c for c in (character, character.swapcase()) if len(c) == 1)
        pattern += f"[{''.join(cases)}]" if len(cases) > 1 or character in "*?[" else character
    return f"*{pattern}*"
