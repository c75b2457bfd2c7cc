"""A store as a SQLite file: its tables, its version, and the lock that admits one server."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from cbhf.journal.interface import StoreError

APPLICATION_ID = int.from_bytes(b"cbhf")
VERSION = 2

# Erasure shapes two of these tables. When SQLite moves rows between pages it leaves stale copies
# behind, which `secure_delete` does not clear, so whatever holds a user's text must never move.
# - `contexts` only grows at its end, and a row is erased by overwriting it at the same length.
# - `padding` pushes a model's bytes out of their row into overflow pages, which never move.
# A column that holds an action has no type, since a name is text or a whole number.
SCHEMA = f"""
CREATE TABLE contexts (number INTEGER PRIMARY KEY, context TEXT NOT NULL, display TEXT);
CREATE TABLE rounds (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time REAL NOT NULL, allowed TEXT,
    action NOT NULL, probability REAL NOT NULL, floor REAL NOT NULL, entropy REAL NOT NULL,
    confidence REAL, audit INTEGER NOT NULL DEFAULT 0, version INTEGER,
    question TEXT, expert TEXT, advice TEXT, rejected TEXT, answered_at REAL, led_to,
    outcome TEXT, reward REAL, played, correct, rewarded_at REAL, retracted_at REAL, erased_at REAL
);
CREATE INDEX answers ON rounds (answered_at) WHERE answered_at IS NOT NULL;
CREATE VIEW decisions AS SELECT context, display, rounds.* FROM rounds JOIN contexts USING (number);
CREATE TABLE events (position INTEGER PRIMARY KEY, count INTEGER NOT NULL, events TEXT NOT NULL);
CREATE TABLE periods (place INTEGER PRIMARY KEY, period TEXT NOT NULL);
CREATE TABLE changes (
    number INTEGER PRIMARY KEY, time REAL NOT NULL, by TEXT, kind TEXT NOT NULL,
    details TEXT NOT NULL
);
CREATE TABLE models (
    part INTEGER PRIMARY KEY, model TEXT NOT NULL, padding BLOB NOT NULL, content BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS action_sets (since INTEGER PRIMARY KEY, actions TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS tokens (
    hash BLOB PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL,
    created REAL NOT NULL, revoked REAL
) WITHOUT ROWID;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION}
""".split(";")


def connect(path: Path, timeout: float = 10, mode: str = "rw") -> sqlite3.Connection:
    """Open a file, with transactions left to the caller."""
    address = f"{path.as_uri()}?mode={mode}"
    try:
        return sqlite3.connect(
            address, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
        )
    except sqlite3.Error as error:
        raise StoreError(f"{path}: {error}") from None


def stored_version(db: sqlite3.Connection) -> int | None:
    """The version of a store's format, or None for an empty database.

    Raises:
        ValueError: The database is not a store, or a later cbhf has written it.
    """
    if db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0] == 0:
        return None
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise ValueError("cbhf serve did not make it")
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if not 1 <= version <= VERSION:
        raise ValueError(f"it has version {version}, and this cbhf reads versions 1 to {VERSION}")
    return version


def configure(db: sqlite3.Connection) -> None:
    """Make every commit durable, and every deletion overwrite what it frees."""
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA fullfsync = ON")  # macOS's plain fsync stops at the disk's cache.
    db.execute("PRAGMA secure_delete = ON")
    db.execute("PRAGMA cache_size = -65536")
    db.execute(f"PRAGMA journal_size_limit = {2**25}")


def is_store(path: str | os.PathLike[str]) -> bool:
    """Whether this file was made by `cbhf serve`."""
    # Through SQLite, because closing the file in any other way drops this process's locks on it.
    try:
        with closing(connect(Path(path).resolve())) as db:
            return bool(db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)
    except (OSError, sqlite3.Error):
        return False


def lock_for_serving(path: Path) -> sqlite3.Connection:
    """Lock an empty file beside the store, until the result is closed or the process ends."""
    lock = connect(path.with_name(f"{path.name}-lock"), timeout=0, mode="rwc")
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        reason = "another server is using this store" if busy else error
        raise StoreError(f"{path}: {reason}") from None
    return lock
