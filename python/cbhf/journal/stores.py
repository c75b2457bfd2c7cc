"""Opening a store, to serve it, to read it or to manage its tokens."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from cbhf._support.atomic import replacing
from cbhf.bandit import Bandit
from cbhf.journal import sqlite_file
from cbhf.journal.interface import Journal, StoreError
from cbhf.journal.migration import upgrade_version_1
from cbhf.journal.models import Replica
from cbhf.journal.sqlite import SqliteJournal

Location = str | os.PathLike[str]


@contextmanager
def _explaining(path: Location) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, ValueError) as error:
        raise ValueError(f"{path}: cannot be opened as a store: {error}") from None


@contextmanager
def open_to_serve(path: Location) -> Iterator[Journal]:
    """Open a store as its only server. One of an earlier version is upgraded for good.

    A missing store is made. It has no versions yet, and lasts only once the caller commits.
    """
    file = Path(path).resolve()
    if file.is_dir() or not file.parent.exists():
        raise FileNotFoundError(f"{path}: there is no store here")
    with ExitStack() as stack:
        stack.enter_context(closing(sqlite_file.lock_for_serving(file)))
        if not file.exists():
            file.touch(mode=0o600)
        db = stack.enter_context(closing(sqlite_file.connect(file)))
        journal = SqliteJournal(db, file)
        with _explaining(path):
            version = sqlite_file.stored_version(db)
            sqlite_file.configure(db)
            db.execute("PRAGMA journal_mode = WAL")
            if version is None:
                for statement in ("BEGIN IMMEDIATE", *sqlite_file.SCHEMA):
                    db.execute(statement)
            elif version == 1:
                upgrade_version_1(journal)
        yield journal


@contextmanager
def open_for_tokens(path: Location) -> Iterator[SqliteJournal]:
    """Open a store beside any server. Its tokens and notes are the same in every version."""
    file = Path(path).resolve()
    if not file.is_file():
        raise FileNotFoundError(f"{path}: there is no store here")
    with closing(sqlite_file.connect(file)) as db:
        with _explaining(path):
            if sqlite_file.stored_version(db) is None:
                raise ValueError("cbhf serve did not make it")
            sqlite_file.configure(db)
        yield SqliteJournal(db, file)


@contextmanager
def open_to_read(path: Location) -> Iterator[Journal]:
    """Open a store as it is at this moment, beside any server, and leave it unchanged."""
    with open_for_tokens(path) as journal, ExitStack() as stack:
        if sqlite_file.stored_version(journal.db) == 1:
            # SQLite takes the empty name for a temporary database.
            copy = stack.enter_context(closing(sqlite3.connect("", isolation_level=None)))
            with _explaining(path):
                journal.db.backup(copy)
                upgrade_version_1(journal := SqliteJournal(copy, journal.path))
        with journal.frozen():
            yield journal


def read_bandit(path: Location) -> Bandit:
    """A store's bandit, with all that has been acknowledged. A server may be running on it."""
    with open_to_read(path) as journal:
        return Replica.load(journal).bandit


def back_up(path: Location, target: Location) -> None:
    """Copy a whole store as of one moment. A server may go on meanwhile."""
    with open_for_tokens(path) as journal, replacing(target) as draft:
        draft.chmod(0o600)
        try:
            journal.db.execute("VACUUM INTO ?", (str(draft),))
        except sqlite3.Error as error:
            raise StoreError(f"{target}: {error}") from None
