"""A store as a SQLite file: its tables, its version, and the lock that admits one server."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from cbhf.journal import tables
from cbhf.journal.interface import StoreError

APPLICATION_ID = int.from_bytes(b"cbhf")
VERSION = 3
TYPES = {"integer": "INTEGER", "real": "REAL", "name": "", "bytes": "BLOB"}

# Erasure shapes three of the tables. When SQLite moves rows between pages it leaves stale copies
# behind, which `secure_delete` does not clear, so whatever holds a user's text must never move.
# - `contexts` and `candidates` only grow at their end, and a row is erased by overwriting it at the
#   same length. So they must never gain a column, which would lengthen each row that is written.
# - `padding` pushes a model's bytes out of their row into overflow pages, which never move.
SCHEMA = [
    *tables.statements(**TYPES),
    """CREATE TABLE IF NOT EXISTS models (
        part INTEGER PRIMARY KEY, model TEXT NOT NULL, padding BLOB NOT NULL, content BLOB NOT NULL
    )""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
]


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
