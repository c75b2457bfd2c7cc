"""The store: one SQLite file that holds the log, the tokens and the bandit.

The bandit is a snapshot, and a journal of what has happened to it since. A journal entry names a
row of `decisions`, which holds the details. Each snapshot empties the journal.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from cbhf._support.atomic import replacing
from cbhf.decision import Name

APPLICATION = int.from_bytes(b"cbhf")
VERSION = 1
_PART = 2**24
"""Bytes of a snapshot in one row: SQLite takes no value above a gigabyte."""

# A column that holds an action has no type, since a name is text or a whole number.
_SCHEMA = """
CREATE TABLE decisions (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time REAL NOT NULL,
    context TEXT NOT NULL, display TEXT, allowed TEXT,
    action NOT NULL, probability REAL NOT NULL, floor REAL NOT NULL, entropy REAL NOT NULL,
    question TEXT, expert TEXT, advice TEXT, rejected TEXT, answered_at REAL, led_to,
    outcome TEXT, reward REAL, played, correct, rewarded_at REAL
);
CREATE TABLE action_sets (since INTEGER PRIMARY KEY, actions TEXT NOT NULL);
CREATE TABLE journal (number INTEGER PRIMARY KEY, entries TEXT NOT NULL);
CREATE TABLE snapshot (part INTEGER PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE tokens (
    hash BLOB PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL,
    created REAL NOT NULL, revoked REAL
) WITHOUT ROWID
"""

Entry = tuple[str, float, Any]
"""Of the journal: what happened, when, and to what."""
Asked = Literal["open", "answered", "expired", "dropped"]
Outcome = Literal["rewarded", "defaulted", "expired"]

as_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class Record(NamedTuple):
    """A row of `decisions`. `context`, `display`, `allowed`, `advice` and `rejected` are JSON."""

    number: int
    id: str
    time: float
    context: str
    display: str | None
    allowed: str | None
    action: Name
    """The agent's own."""
    probability: float
    floor: float
    entropy: float
    question: Asked | None
    """None if there was none."""
    expert: str | None = None
    advice: str | None = None
    rejected: str | None = None
    answered_at: float | None = None
    led_to: Name | None = None
    """The expert's action, where the application was handed it."""
    outcome: Outcome | None = None
    """None while the reward may come."""
    reward: float | None = None
    played: Name | None = None
    correct: Name | None = None
    rewarded_at: float | None = None


def from_json(text: str | None) -> Any:
    """The value of a JSON column."""
    return None if text is None else json.loads(text)


class Store:
    """An open store. Writes gather in one transaction, until `commit`.

    As a context manager it closes itself, and turns SQLite's errors into `OSError`.
    """

    def __init__(self, path: str | os.PathLike[str], *, serving: bool = False) -> None:
        """With `serving`, the file is made if it is missing, and nobody else may serve it."""
        self.path = Path(path).resolve()
        if self.path.is_dir() or not (self.path.parent if serving else self.path).exists():
            raise FileNotFoundError(f"{path}: there is no store here")
        self._lock = _exclusive(self.path) if serving else None
        if serving and not self.path.exists():
            self.path.touch(mode=0o600)
        self.db = _connect(self.path, timeout=10)
        try:
            self.is_new = self._check(serving)
        except (sqlite3.Error, ValueError) as error:
            self.close()
            raise ValueError(f"{path}: cannot be opened as a store: {error}") from None

    def _check(self, serving: bool) -> bool:
        is_new = self._value("SELECT count(*) FROM sqlite_master") == 0
        if not (is_new and serving):
            if self._value("PRAGMA application_id") != APPLICATION:
                raise ValueError("cbhf serve did not make it")
            if (version := self._value("PRAGMA user_version")) != VERSION:
                raise ValueError(f"it has version {version}, and this cbhf reads version {VERSION}")
        self.db.execute("PRAGMA synchronous = FULL")
        self.db.execute("PRAGMA fullfsync = ON")  # macOS's plain fsync stops at the disk's cache.
        if serving:
            self.db.execute("PRAGMA journal_mode = WAL")
            self.db.execute(f"PRAGMA journal_size_limit = {2**25}")
            self.db.execute("PRAGMA cache_size = -65536")
        return bool(is_new)

    def _value(self, query: str) -> Any:
        return self.db.execute(query).fetchone()[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if isinstance(error, sqlite3.Error):
            raise OSError(f"{self.path}: {error}") from None

    def close(self) -> None:
        """Drop what was not committed, and let go of the file."""
        self.db.close()
        if self._lock:
            self._lock.close()

    def write(self, statement: str, *values: object) -> int:
        """Run a statement in the open transaction, or a new one; gives the rows that it changed."""
        if not self.db.in_transaction:
            self.db.execute("BEGIN IMMEDIATE")
        return self.db.execute(statement, values).rowcount

    def commit(self) -> None:
        """Return once every write is on the disk."""
        self.db.commit()

    def rollback(self) -> None:
        """Forget every write since the last commit."""
        self.db.rollback()

    def try_room(self, size: int) -> None:
        """Write this many bytes and free them again, or raise."""
        try:
            self.set_note("probe", "." * size)
            self.commit()
            self.write("DELETE FROM notes WHERE name = 'probe'")
            self.commit()
        finally:
            self.rollback()

    @contextmanager
    def moment(self) -> Iterator[None]:
        """Let every read within see the store as it was at one moment."""
        self.db.execute("BEGIN")
        try:
            yield
        finally:
            self.db.rollback()

    def lay_out(self) -> None:
        """Make the tables of a new store."""
        marks = f"PRAGMA application_id = {APPLICATION}", f"PRAGMA user_version = {VERSION}"
        for statement in (*_SCHEMA.split(";"), *marks):
            self.write(statement)

    # The log

    def add(self, record: Record) -> None:
        """Append a fresh decision."""
        columns = "number,id,time,context,display,allowed,action,probability,floor,entropy,question"
        self.write(
            f"INSERT INTO decisions ({columns}) VALUES (?,?,?,?,?,?,?,?,?,?,?)", *record[:11]
        )

    def update(self, id: str, **columns: object) -> None:
        """Fill in columns of a decision."""
        assignments = "=?,".join(columns)
        self.write(f"UPDATE decisions SET {assignments}=? WHERE id=?", *columns.values(), id)

    def set_reward(
        self, record: Record, reward: float, played: Name, correct: Name | None, now: float
    ) -> Record:
        """Fill in a decision's reward. This is `update` for half of all requests, made quick."""
        outcome = "rewarded", reward, played, correct, now
        columns = "outcome=?,reward=?,played=?,correct=?,rewarded_at=?"
        self.write(f"UPDATE decisions SET {columns} WHERE number=?", *outcome, record.number)
        return Record._make(record[: -len(outcome)] + outcome)

    def find(self, id: str) -> Record | None:
        """The decision with this id."""
        row = self.db.execute("SELECT * FROM decisions WHERE id=?", (id,)).fetchone()
        return None if row is None else tuple.__new__(Record, row)

    def open_records(self, count: int) -> list[Record]:
        """The `count` decisions that wait for an answer or a reward, oldest first."""
        # From the newest, so that the search ends at the oldest of them, not at the log's start.
        query = "SELECT * FROM decisions WHERE outcome IS NULL OR question='open'"
        rows = self.db.execute(f"{query} ORDER BY number DESC LIMIT ?", (count,))
        return list(map(Record._make, rows))[::-1]

    def set_actions(self, since: int, actions: list[Name]) -> None:
        """Note the actions in use from the decision of this number on."""
        self.write("REPLACE INTO action_sets VALUES (?,?)", since, as_json(actions))

    # The bandit

    def note(self, name: str) -> Any:
        """The JSON value that is kept under this name, or None."""
        found = self.db.execute("SELECT value FROM notes WHERE name=?", (name,)).fetchone()
        return None if found is None else json.loads(found[0])

    def set_note(self, name: str, value: object) -> None:
        """Keep a JSON value."""
        self.write("REPLACE INTO notes VALUES (?,?)", name, as_json(value))

    def append(self, entries: list[Entry]) -> None:
        """Add to the journal."""
        self.write("INSERT INTO journal (entries) VALUES (?)", as_json(entries))

    def journal(self) -> Iterator[Entry]:
        """What has happened since the snapshot, in order."""
        for (entries,) in self.db.execute("SELECT entries FROM journal ORDER BY number").fetchall():
            yield from json.loads(entries)

    def has_journal(self) -> bool:
        """Whether anything has happened since the snapshot."""
        return bool(self._value("SELECT EXISTS (SELECT * FROM journal)"))

    def snapshot(self) -> bytes:
        """The bandit's file, as it was before the journal."""
        parts = self.db.execute("SELECT content FROM snapshot ORDER BY part")
        return b"".join(part for (part,) in parts)

    def set_snapshot(self, content: bytes) -> None:
        """Put a bandit's file in place of the snapshot and the journal."""
        self.write("DELETE FROM journal")
        self.write("DELETE FROM snapshot")
        for start in range(0, len(content), _PART):
            part = memoryview(content)[start : start + _PART]
            self.write("INSERT INTO snapshot (content) VALUES (?)", part)

    def back_up(self, path: str | os.PathLike[str]) -> None:
        """Write a whole store as of one moment. A server may go on meanwhile."""
        with replacing(path) as draft:
            draft.chmod(0o600)
            self.db.execute("VACUUM INTO ?", (str(draft),))


def is_store(path: str | os.PathLike[str]) -> bool:
    """Whether this file was made by `cbhf serve`."""
    # Through SQLite, because closing the file in any other way drops this process's locks on it.
    try:
        with closing(_connect(Path(path).resolve(), timeout=10)) as db:
            return bool(db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION)
    except (OSError, sqlite3.Error):
        return False


def _connect(path: Path, timeout: float, mode: str = "rw") -> sqlite3.Connection:
    address = f"{path.as_uri()}?mode={mode}"
    try:
        return sqlite3.connect(
            address, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
        )
    except sqlite3.Error as error:
        raise OSError(f"{path}: {error}") from None


def _exclusive(path: Path) -> sqlite3.Connection:
    """A lock on an empty file beside the store, which ends with the process however that ends."""
    lock = _connect(path.with_name(f"{path.name}-lock"), timeout=0, mode="rwc")
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        raise OSError(
            f"{path}: {'another server is using this store' if busy else error}"
        ) from None
    return lock
