"""Opening a store, to serve it, to read it or to manage its tokens.

A store has a default bandit, whose journal also holds the tokens and the list of the named bandits.
Each named bandit has a journal of its own, so that it shares no lock with another: a file in a
folder beside the store's, or a schema. Its *key* names that journal. A name may be deleted and used
again, but a key never is. The default bandit's key is empty.
"""

import os
import re
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cbhf._support.atomic import replacing
from cbhf._support.messages import some
from cbhf.bandit import Bandit
from cbhf.journal import migration, sqlite_file
from cbhf.journal.interface import Journal, StoreError
from cbhf.journal.locations import MALFORMED_URL, Location, is_url, shown
from cbhf.journal.models import Replica
from cbhf.journal.sqlite import SqliteJournal

if TYPE_CHECKING:
    from cbhf.journal.postgres import PostgresJournal

DEFAULT = "default"
BANDIT_NAME = r"[a-z0-9][a-z0-9_-]{0,39}"
"""What a bandit may be called. It is safe in a URL, a file's name and a schema's name."""


def new_key(name: str) -> str:
    """A key for a new bandit.

    Raises:
        ValueError: The name is not one that a bandit may have.
    """
    if not re.fullmatch(BANDIT_NAME, name):
        rule = "1 to 40 of a-z, 0-9, - and _, beginning with a letter or a digit"
        raise ValueError(f"name: a bandit's name must be {rule}, not {name!r:.60}")
    return f"{name}_{secrets.token_hex(6)}"


def file_of(path: Location, key: str = "") -> Path:
    """The file of one bandit of a SQLite store."""
    if re.match(r"\s*(host|hostaddr|dbname|user|password|port|service)\s*=", str(path)):
        raise ValueError(MALFORMED_URL)  # PostgreSQL's other notation must not become a file name.
    file = Path(path).resolve()
    return file.with_name(f"{file.name}-bandits") / f"{_checked(key)}.db" if key else file


def _checked(key: str) -> str:
    """A key comes from the store, and becomes part of a path or a statement."""
    if key and not re.fullmatch(rf"{BANDIT_NAME}_[0-9a-f]+", key):
        raise ValueError(f"the store's list of bandits is damaged: it has the key {key!r:.80}")
    return key


def connect_to_postgres(
    url: Location, key: str = "", needs_primary: bool = True
) -> "closing[PostgresJournal]":
    """Connect to a bandit's schema, whether or not it exists."""
    from cbhf.journal.postgres import PostgresJournal  # Only this needs the `postgres` extra.

    return closing(PostgresJournal(url, _checked(key), needs_primary))


def is_store(location: Location) -> bool:
    """Whether this is a database's URL, or a file that `cbhf serve` made."""
    return is_url(location) or sqlite_file.is_store(location)


def _missing(location: Location) -> FileNotFoundError:
    return FileNotFoundError(f"{shown(location)}: there is no store here")


@contextmanager
def _explaining(path: Location) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, ValueError) as error:
        raise ValueError(f"{path}: cannot be opened as a store: {error}") from None


@contextmanager
def open_to_serve(location: Location, key: str = "", may_make: bool = True) -> Iterator[Journal]:
    """Open a bandit's journal for a server. One of an earlier version is upgraded for good.

    A SQLite file admits no other server meanwhile. With `may_make`, a missing journal is made,
    which has no versions yet.
    """
    if is_url(location):
        with connect_to_postgres(location, key) as remote:
            if not (may_make or remote.stored_version()):
                raise _missing(location)
            remote.migrate()
            yield remote
        return
    file = file_of(location, key)
    if key and may_make:
        file.parent.mkdir(mode=0o700, exist_ok=True)
    if file.is_dir() or not (file.parent if may_make else file).exists():
        raise _missing(file if key else location)
    with ExitStack() as stack:
        stack.enter_context(closing(sqlite_file.lock_for_serving(file)))
        if not file.exists():
            file.touch(mode=0o600)
        db = stack.enter_context(closing(sqlite_file.connect(file)))
        journal = SqliteJournal(db, file)
        with _explaining(file if key else location):
            version = sqlite_file.stored_version(db)
            sqlite_file.configure(db)
            db.execute("PRAGMA journal_mode = WAL")
            if version is None:  # The tables last only once the caller commits.
                for statement in ("BEGIN IMMEDIATE", *sqlite_file.SCHEMA):
                    db.execute(statement)
            elif version == 1:
                migration.upgrade_version_1(journal)
            elif version == 2:
                migration.upgrade_version_2(journal)
        yield journal


@contextmanager
def open_for_tokens(location: Location) -> Iterator[Journal]:
    """Open a store beside any server. Its tokens and notes are the same in every version."""
    opened = _open_schema(location, "", True) if is_url(location) else _open_file(location)
    with opened as journal:
        yield journal


@contextmanager
def _open_schema(url: Location, key: str, needs_primary: bool) -> Iterator[Journal]:
    with connect_to_postgres(url, key, needs_primary) as journal:
        if not (journal.stored_version() and journal.versions()):
            raise _missing(url)
        yield journal


@contextmanager
def _open_file(path: Location) -> Iterator[SqliteJournal]:
    if not (file := file_of(path)).is_file():
        raise _missing(path)
    with closing(sqlite_file.connect(file)) as db:
        with _explaining(path):
            if sqlite_file.stored_version(db) is None:
                raise ValueError("cbhf serve did not make it")
            sqlite_file.configure(db)
        yield SqliteJournal(db, file)


@contextmanager
def read_file(path: Location) -> Iterator[SqliteJournal]:
    """Open a SQLite file of any version as one of the present version, and leave it unchanged."""
    with _open_file(path) as journal, ExitStack() as stack:
        if (version := sqlite_file.stored_version(journal.db)) == 1:
            # SQLite takes the empty name for a temporary database.
            copy = stack.enter_context(closing(sqlite3.connect("", isolation_level=None)))
            with _explaining(path):
                journal.db.backup(copy)
                migration.upgrade_version_1(journal := SqliteJournal(copy, journal.path))
        elif version == 2:
            migration.read_version_2(journal)
        yield journal


@contextmanager
def open_to_read(location: Location, bandit: str = DEFAULT) -> Iterator[Journal]:
    """Open a bandit's journal as it is at this moment, beside any server, and leave it unchanged.

    Raises:
        ValueError: The store has no bandit of this name.
    """

    def open_key(key: str) -> AbstractContextManager[Journal]:
        if is_url(location):
            return _open_schema(location, key, needs_primary=False)
        return read_file(file_of(location, key) if key else location)

    keys = {DEFAULT: ""}
    if bandit != DEFAULT:
        with open_key("") as journal:
            keys |= journal.bandits()
        if bandit not in keys:
            raise ValueError(
                f"{shown(location)}: has no bandit {bandit!r}, only {some(list(keys))}"
            )
    with open_key(keys[bandit]) as journal, journal.frozen():
        yield journal


def read_bandit(location: Location, bandit: str = DEFAULT) -> Bandit:
    """A store's bandit, with all that has been acknowledged. A server may be running on it."""
    with open_to_read(location, bandit) as journal:
        return Replica.load(journal).bandit


def remove(location: Location, key: str) -> None:
    """Delete all that is stored of a named bandit, if anything is."""
    if not key:
        raise ValueError("the default bandit cannot be deleted")
    if is_url(location):
        with connect_to_postgres(location, key) as journal:
            journal.drop()
    else:
        for ending in ("-wal", "-shm", "", "-lock"):
            Path(f"{file_of(location, key)}{ending}").unlink(missing_ok=True)


def back_up(location: Location, target: Location) -> None:
    """Copy a whole SQLite store, each bandit as of one moment. A server may go on meanwhile."""
    if is_url(location):
        raise ValueError(f"{shown(location)}: back a PostgreSQL store up with pg_dump")
    with replacing(target) as draft:
        _copy_file(location, draft, target)
        with _open_file(draft) as copy:
            keys = copy.bandits().values()
        for key in keys:
            (file := file_of(target, key)).parent.mkdir(mode=0o700, exist_ok=True)
            with replacing(file) as named_draft:
                _copy_file(file_of(location, key), named_draft, file)


def _copy_file(path: Location, draft: Path, target: Location) -> None:
    with _open_file(path) as journal:
        draft.chmod(0o600)
        try:
            journal.db.execute("VACUUM INTO ?", (os.fspath(draft),))
        except sqlite3.Error as error:
            raise StoreError(f"{target}: {error}") from None
