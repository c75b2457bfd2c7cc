"""A connection to one bandit's schema in PostgreSQL, and what replicas settle through it.

Replicas use three advisory locks for each bandit. The database releases them when a connection
ends, so a replica that dies leaves nothing to clean up.
"""

import json
import re
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from cbhf._support.extras import needs
from cbhf.journal.history import to_json
from cbhf.journal.interface import PATIENCE_SECONDS, Head, StoreError, UnavailableError
from cbhf.journal.locations import MALFORMED_URL, Location, checked_url, shown
from cbhf.journal.sql import Values
from cbhf.questions import Hold

with needs("postgres"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

WRITING, SLOW_WORK, SERVING = 1, 2, 3
"""The locks. One replica at a time has the first two, and all that serve share the third."""

_OLDEST_SERVER = 14
# A URL may set these otherwise. With them, a network that has gone silent is noticed in seconds.
_PARAMETERS = {
    "application_name": "cbhf",
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "1",
    "keepalives_count": "3",
    "tcp_user_timeout": f"{1000 * PATIENCE_SECONDS}",
}
# A replica that has frozen is disconnected, so that it cannot keep the others from writing.
# A plan that was made while a table was small would otherwise go on scanning all of it.
_SETTINGS = f"""
SET lock_timeout = '{PATIENCE_SECONDS}s';
SET idle_in_transaction_session_timeout = '{3 * PATIENCE_SECONDS}s';
SET enable_seqscan = off;
SET jit = off;
SET extra_float_digits = 3;
SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
_AWAY = (
    psycopg.OperationalError,
    psycopg.errors.ReadOnlySqlTransaction,  # Another server has become the primary.
    psycopg.errors.UndefinedTable,  # Another replica has deleted the bandit.
)


class Session:
    """One connection, which is made again after a failure. It implements `interface.Peers`.

    Args:
        url: The database.
        schema: The bandit's tables. The name must hold no quotation mark.
        version: The only version of those tables that may be written.
        needs_primary: Whether to pass over a server that is read-only.

    Attributes:
        has_written: Whether the present transaction has changed anything.
        has_written_notes: Whether that includes a note.
    """

    def __init__(self, url: Location, schema: str, version: int, needs_primary: bool) -> None:
        self.name, self.schema, self._version = shown(url), schema, version
        try:
            given = conninfo_to_dict(checked_url(url))
        except (psycopg.Error, UnicodeError):
            raise ValueError(MALFORMED_URL) from None  # libpq's own message repeats the password.
        role = {"target_session_attrs": "read-write"} if needs_primary else {}
        self._parameters: dict[str, Any] = _PARAMETERS | role | given | {"client_encoding": "UTF8"}
        self._locks = zlib.crc32(schema.encode()) >> 1
        self.is_locked = self.has_written = self.has_written_notes = False
        self.has_turn = self._wants_turn = self._has_joined = self._must_connect = False
        self._busy_since: float | None = None
        self._own = self._head = Head(0, 0)
        self._connect()

    def _connect(self) -> None:
        try:
            self.db = psycopg.connect(autocommit=True, **self._parameters)
        except psycopg.Error as error:
            raise UnavailableError(f"{self.name}: {_reason(error)}") from None
        self._must_connect = False
        info = self.db.info
        if (info.server_version // 10_000 < _OLDEST_SERVER) or (
            info.parameter_status("server_encoding") != "UTF8"
        ):
            self.close()
            needed = f"PostgreSQL {_OLDEST_SERVER} or later, and a database with the encoding UTF8"
            raise ValueError(f"{self.name}: cbhf needs {needed}")
        self.run(f'SET search_path = "{self.schema}"; {_SETTINGS}')
        if self._has_joined:
            self.join()

    def close(self) -> None:
        """End the connection, and with it any transaction and all locks."""
        self.db.close()
        self.is_locked = self.has_turn = False

    @contextmanager
    def cursor(self) -> Iterator["psycopg.Cursor[Any]"]:
        """A cursor whose errors become `StoreError`."""
        if self._must_connect:
            self._connect()
        self._busy_since = time.monotonic()
        try:
            yield self.db.cursor()
        except psycopg.Error as error:
            is_full = isinstance(error, psycopg.errors.DiskFull)
            if self.db.closed or (isinstance(error, _AWAY) and not is_full):
                self.close()
                raise UnavailableError(f"{self.name}: {_reason(error)}") from None
            raise StoreError(f"{self.name}: {_reason(error)}") from None
        finally:
            self._busy_since = None

    def busy_seconds(self) -> float:
        since = self._busy_since  # Read once, because the connection's own thread changes it.
        return 0.0 if since is None else time.monotonic() - since

    def run(self, statements: str) -> list[Any]:
        """Send several statements at once. Returns the rows of the last."""
        with self.cursor() as cursor:
            cursor.execute(statements.encode(), prepare=False)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.rownumber is not None else []

    def rows(self, query: str, values: Values = ()) -> list[Any]:
        """Run a query."""
        with self.cursor() as cursor:
            return cursor.execute(_for_psycopg(query), values, binary=True).fetchall()

    def write_each(self, statement: str, rows: Sequence[Sequence[object]]) -> int:
        """Run a statement for each row of values. Returns how many rows it changed."""
        self.begin()
        self.has_written = True
        with self.cursor() as cursor:
            if len(rows) == 1:
                cursor.execute(_for_psycopg(statement), rows[0])
            else:
                cursor.executemany(_for_psycopg(statement), rows)
            return cursor.rowcount

    # Transactions

    def lock(self, then: str = "") -> list[Any]:
        """Begin a transaction with the lock for writing. Returns the rows of the query `then`."""
        # At a stricter level of isolation, it would see the tables as they were before it waited.
        rows = self.run(
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f"SELECT pg_advisory_xact_lock({self._locks}, {WRITING}); {then}"
        )
        self.is_locked = True
        return rows

    def begin(self) -> None:
        """Take the lock for writing, unless this connection has it."""
        if not self.is_locked:
            self._note_head(self.lock("SELECT * FROM head"))

    def end(self, statement: str) -> None:
        """End any transaction with COMMIT or ROLLBACK. The second never fails."""
        has_written, notes = self.has_written, int(self.has_written_notes)
        self.is_locked = self.has_written = self.has_written_notes = False
        is_idle = self.db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        is_open = not (is_idle or self.db.closed)
        if statement == "ROLLBACK":
            if is_open:
                with suppress(StoreError):
                    self.run(statement)
            # Only now, so that no transaction can go on unawares in a new connection.
            self._must_connect = self.db.closed
        elif has_written:
            counts = f"commits = commits + 1, commits_with_notes = commits_with_notes + {notes}"
            self.run(f"UPDATE head SET {counts}; COMMIT")
            self._own = Head(self._own.commits + 1, self._own.commits_with_notes + notes)
        elif is_open:
            self.run(statement)

    # The other replicas

    def head(self) -> Head:
        if self.has_turn and not self._wants_turn:
            self.run(f"SELECT pg_advisory_unlock({self._locks}, {SLOW_WORK})")
            self.has_turn = False
        if not self.is_locked:
            self._note_head(self.rows("SELECT * FROM head"))
        return self._head

    def _note_head(self, rows: list[Any]) -> None:
        version, commits, with_notes = rows[0][:3]
        if version != self._version:
            raise UnavailableError(
                f"{self.name}: a later cbhf has upgraded it to version {version}"
            )
        self._head = Head(commits - self._own.commits, with_notes - self._own.commits_with_notes)

    def join(self) -> None:
        self._has_joined = True
        # A serving replica is never silent for long, unless it has frozen or lost its network.
        self.run(
            f"SELECT pg_advisory_lock_shared({self._locks}, {SERVING});"
            f"SET idle_session_timeout = '{12 * PATIENCE_SECONDS}s';"
            "DELETE FROM waits WHERE replica NOT IN (SELECT pid FROM pg_stat_activity)"
        )

    def own_number(self) -> int:
        return self.db.info.backend_pid

    def others(self) -> set[int]:
        query = f"""SELECT pid FROM pg_locks WHERE locktype = 'advisory'
            AND classid = {self._locks} AND objid = {SERVING} AND pid <> pg_backend_pid()
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
        return {pid for (pid,) in self.rows(query)}

    def take_turn(self) -> bool:
        self._wants_turn = True
        if not self.has_turn:
            ((self.has_turn,),) = self.run(
                f"SELECT pg_try_advisory_lock({self._locks}, {SLOW_WORK})"
            )
        return self.has_turn

    def end_turn(self) -> None:
        self._wants_turn = False

    def holds(self) -> dict[str, Hold]:
        rows = self.rows("SELECT id, hold FROM holds ORDER BY place")
        return {id: Hold.from_json(json.loads(hold)) for id, hold in rows}

    def set_holds(self, changed: Mapping[str, Hold | None]) -> None:
        if ended := [(id,) for id, hold in changed.items() if hold is None]:
            self.write_each("DELETE FROM holds WHERE id = ?", ended)
        if kept := [(id, to_json(hold)) for id, hold in changed.items() if hold]:
            renew = "ON CONFLICT (id) DO UPDATE SET hold = excluded.hold"
            self.write_each(f"INSERT INTO holds VALUES (?,?) {renew}", kept)

    def set_awaited(self, id: str, is_awaited: bool) -> None:
        add = "INSERT INTO waits VALUES (?, pg_backend_pid()) ON CONFLICT DO NOTHING"
        remove = "DELETE FROM waits WHERE id = ? AND replica = pg_backend_pid()"
        self.write_each(add if is_awaited else remove, [[id]])

    def is_awaited(self, id: str) -> bool:
        replicas = {one for (one,) in self.rows("SELECT replica FROM waits WHERE id = ?", [id])}
        return bool(replicas and replicas & self.others())


@lru_cache(maxsize=512)
def _for_psycopg(statement: str) -> bytes:
    """A statement with its parameters written as psycopg wants them.

    >>> _for_psycopg("SELECT ?, :name, advice::json")
    b'SELECT %s, %(name)s, advice::json'
    """
    return re.sub(r"(?<!:):(\w+)", r"%(\1)s", statement).replace("?", "%s").encode()


def _reason(error: psycopg.Error) -> str:
    """An error's first line. The others may repeat a row, and so a customer's text."""
    return error.diag.message_primary or str(error).partition("\n")[0]
