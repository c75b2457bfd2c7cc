"""The file in which `cbhf label` keeps its calls, so that none is paid for twice."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from cbhf.experts.llm import Reply

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"cbhl")
_SCHEMA = f"""
BEGIN;
CREATE TABLE calls (
    row TEXT NOT NULL,    -- A hash of the row's cells.
    model TEXT NOT NULL,
    outcome TEXT,         -- NULL until the call has ended.
    action TEXT,
    cost REAL             -- Until the call has ended, the most that it can cost.
);
CREATE TABLE written (fingerprint TEXT NOT NULL);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""
_REPLIED = ("answered", "none", "refused", "nonsense")
"""The outcomes after which a row is never sent again."""


def was_turned_away(reply: Reply) -> bool:
    """Whether a call brought no reply and cost nothing, so that it does not count."""
    return reply.cost == 0 and reply.outcome not in _REPLIED


class PastReply(NamedTuple):
    """What a model said about a row, which is known by the hash of its cells."""

    row: str
    model: str
    outcome: str
    action: str | None


class Calls:
    """A SQLite file with a line for each call that may have been billed. Use it through `open`."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator[Self]:
        """Hold the file, which is made if it is missing, for the length of a block.

        Raises:
            ValueError: It is another kind of file, or is of a later version.
            OSError: Another process holds it, or it cannot be written.
        """
        try:
            with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
                connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
                if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                    connection.executescript(_SCHEMA)
                (kind,) = connection.execute("PRAGMA application_id").fetchone()
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if kind != _APPLICATION_ID:
                    raise ValueError(f"{path} does not hold the calls of cbhf label")
                if version != VERSION:
                    raise ValueError(f"{path} has version {version}; this cbhf reads {VERSION}")
                yield cls(connection)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise OSError(f"{path}: another cbhf label is using it") from None
            raise OSError(f"{path}: {error}") from None

    def begin(self, row: str, model: str, most_cost: float | None) -> int:
        """Record a call before it is made, and give its number."""
        sql = "INSERT INTO calls (row, model, cost) VALUES (?, ?, ?)"
        return self._run(sql, (row, model, most_cost)).lastrowid or 0

    def end(self, number: int, reply: Reply) -> None:
        """Record how a call ended. One that the server turned away leaves no line."""
        if was_turned_away(reply):
            self._run("DELETE FROM calls WHERE rowid = ?", (number,))
        else:
            sql = "UPDATE calls SET outcome = ?, action = ?, cost = ? WHERE rowid = ?"
            self._run(sql, (reply.outcome, reply.action, reply.cost, number))

    def replies(self) -> list[PastReply]:
        """The calls to which a model replied, in the order in which they were made."""
        found = self._run("SELECT row, model, outcome, action FROM calls ORDER BY rowid")
        return [reply for reply in map(PastReply._make, found) if reply.outcome in _REPLIED]

    def totals(self) -> tuple[int, float]:
        """How many calls there have been, and the cost of those whose prices were known."""
        calls, cost = self._run("SELECT count(*), total(cost) FROM calls").fetchone()
        return calls, cost

    def written(self) -> list[str]:
        """The fingerprints of the labelled tables that have been written."""
        return [line[0] for line in self._run("SELECT fingerprint FROM written")]

    def add_written(self, fingerprint: str | None) -> None:
        """Record a table that has been written, which a later run may then replace."""
        self._run("INSERT INTO written VALUES (?)", (fingerprint,))
