"""The journal in a schema of a PostgreSQL database, which any number of replicas share."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, ClassVar

from cbhf.journal import tables
from cbhf.journal.history import DecisionRecord, Search, check_storable, to_json
from cbhf.journal.interface import Journal
from cbhf.journal.locations import Location
from cbhf.journal.postgres_session import Session
from cbhf.journal.sql import SqlJournal, Values, in_any_case

MIGRATIONS = [
    [
        *tables.statements(integer="BIGINT", real="DOUBLE PRECISION", name="JSON", bytes="BYTEA"),
        "ALTER TABLE events ADD COLUMN embeddings BYTEA[]",
        "CREATE TABLE models (part BIGINT PRIMARY KEY, model TEXT, content BYTEA NOT NULL)",
        "CREATE TABLE holds (id TEXT PRIMARY KEY, hold TEXT NOT NULL, place BIGSERIAL)",
        "CREATE TABLE waits (id TEXT, replica INTEGER, PRIMARY KEY (id, replica))",
        "CREATE TABLE head (version INTEGER, commits BIGINT, commits_with_notes BIGINT)",
        "INSERT INTO head VALUES (0, 0, 0)",
        # These hardly compress, and trying would keep the lock for writing longer.
        "ALTER TABLE models ALTER content SET STORAGE EXTERNAL",
        "ALTER TABLE events ALTER embeddings SET STORAGE EXTERNAL",
        # The planner's statistics hold samples of a column, which an erasure would not reach.
        "ALTER TABLE contexts ALTER context SET STATISTICS 0, ALTER display SET STATISTICS 0",
        "ALTER TABLE candidates ALTER candidates SET STATISTICS 0",
        "ALTER TABLE models ALTER content SET STATISTICS 0",
        "ALTER TABLE events ALTER embeddings SET STATISTICS 0",
    ],
]
"""The statements that lead to each version of the schema, from the one before."""

_BATCHES_KEPT = 2000
"""So many of the latest batches outlast a snapshot, for the replicas that have yet to read them."""


class PostgresJournal(SqlJournal):
    """A `Journal` on one connection to a database.

    Args:
        url: The database.
        key: The key of a named bandit, or "" for the default one.
        needs_primary: Whether it is going to be written.

    Raises:
        ValueError: The URL is malformed, or the database is unsuitable.
        UnavailableError: No connection can be made.
    """

    CONDITIONS: ClassVar[dict[str, str]] = {
        **SqlJournal.CONDITIONS,
        "action": """action::text = ANY(:action) OR played::text = ANY(:action) OR EXISTS (
            SELECT FROM json_array_elements(advice::json) WHERE value::text = ANY(:action))""",
        "text": "context ~ :text OR display ~ :text OR id ~ :text",
    }
    BLANK = "left({column}, 0)"
    EMBEDDINGS = "embeddings"

    def __init__(self, url: Location, key: str = "", needs_primary: bool = True) -> None:
        self._key, schema = key, f"cbhf_{key}" if key else "cbhf"
        self.peers = self.session = Session(url, schema, len(MIGRATIONS), needs_primary)
        super().__init__(url, self.session.name)

    def close(self) -> None:
        """End the connection."""
        self.session.close()

    # The schema

    def stored_version(self) -> int:
        """The version of the schema, which is 0 if there is none.

        Raises:
            ValueError: A later cbhf has written it.
        """
        # Not by `to_regclass`, whose cache may not know yet of what another replica has just made.
        query = "SELECT FROM pg_tables WHERE schemaname = ? AND tablename = 'head'"
        if not self._rows(query, [self.session.schema]):
            return 0
        version: int = self._rows("SELECT version FROM head")[0][0]
        if version > len(MIGRATIONS):
            reads = f"this cbhf reads up to version {len(MIGRATIONS)}"
            raise ValueError(f"{self.name}: its schema has version {version}, and {reads}")
        return version

    def migrate(self) -> None:
        """Make the schema or bring it up to date, in one transaction and by one replica only."""
        session = self.session
        if self.stored_version() < len(MIGRATIONS):
            # Another replica may be migrating, which can take long.
            session.run("SET lock_timeout = 0")
            session.lock()
            if not self._rows("SELECT FROM pg_namespace WHERE nspname = ?", [session.schema]):
                session.run(f'CREATE SCHEMA "{session.schema}"')
            for statements in MIGRATIONS[self.stored_version() :]:
                session.run(";".join(statements))
            session.run(f"UPDATE head SET version = {len(MIGRATIONS)}; COMMIT")
            session.close()  # The next connection has the usual settings again.
            self.rollback()

    def drop(self) -> None:
        """Delete the schema with all that is in it, if it is there."""
        self.session.lock(f'DROP SCHEMA IF EXISTS "{self.session.schema}" CASCADE')
        self.session.end("COMMIT")

    # Transactions

    def begin(self) -> None:
        if not self.session.is_locked:
            self._position, self._found = None, {}  # Another replica may have changed these.
            self.session.begin()

    def _rows(self, query: str, values: Values = ()) -> list[Any]:
        return self.session.rows(query, values)

    def _write_each(self, statement: str, rows: Sequence[Sequence[object]]) -> int:
        self.begin()
        return self.session.write_each(statement, rows)

    def _end(self, statement: str) -> None:
        self.session.end(statement)

    def _has_written(self) -> bool:
        return self.session.has_written

    @contextmanager
    def frozen(self) -> Iterator[None]:
        if self.session.is_locked:
            yield
            return
        self.session.run(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
            "SET LOCAL idle_in_transaction_session_timeout = 0"
        )
        try:
            yield
        finally:
            self._end("ROLLBACK")

    @contextmanager
    def reader(self) -> Iterator[Journal]:
        with closing(PostgresJournal(self.location, self._key)) as journal:
            yield journal

    # Events and history

    def _add_batch(self, row: Sequence[object], embeddings: list[bytes | None]) -> None:
        stored = embeddings if any(embeddings) else None
        self._write("INSERT INTO events VALUES (?,?,?,%b)", *row, stored)

    def delete_events(self, up_to: int, most: int) -> int:
        return super().delete_events(min(up_to, self.position() - _BATCHES_KEPT), most)

    def _as_rows(self, records: Iterable[DecisionRecord], *columns: str) -> list[Sequence[object]]:
        return list(with_names_as_json(super()._as_rows(records, *columns), columns))

    def find(self, id: str) -> DecisionRecord | None:
        if not self.session.is_locked:
            self._found.pop(id, None)  # Another replica may have changed it.
        return super().find(id)

    def _select(self, select: str, ids: list[str]) -> list[Any]:
        storable = [id for id in ids if "\0" not in id]
        return self._rows(f"{select} WHERE id = ANY(?)", [storable])

    def _search_values(self, search: Search) -> dict[str, Any]:
        check_storable("id", search.id or "")
        check_storable("expert", search.expert or "")
        action, matches = search.action or "", in_any_case(search.text or "")
        as_number = [action] if re.fullmatch(r"-?\d+", action) else []
        pattern = "".join(f"[{one}]" if len(one) > 1 else re.escape(one) for one in matches)
        return {**vars(search), "action": [to_json(action), *as_number], "text": pattern}

    # Models and notes

    def add_model_part(self, model: str, content: bytes) -> None:
        part = "(SELECT coalesce(max(part), 0) + 1 FROM models)"
        self._write(f"INSERT INTO models VALUES ({part},?,?)", model, content)

    def purge(self) -> bool:
        # No later write touches these rows, so this need not wait for the lock.
        up_to = self.snapshot().position
        self.session.run(
            f"UPDATE events SET embeddings = NULL WHERE position <= {up_to:d}"
            " AND embeddings IS NOT NULL"
        )
        # Truncating a table's file would lock the table against the replicas.
        self.session.run(
            "VACUUM (SKIP_LOCKED, TRUNCATE false) contexts, candidates, models, events"
        )
        return True

    def set_note(self, name: str, value: object) -> None:
        super().set_note(name, value)
        self.session.has_written_notes = True


def with_names_as_json(
    rows: Iterable[Sequence[object]], columns: Sequence[str]
) -> Iterator[Sequence[object]]:
    """Rows of `rounds` with each action's name as JSON, which tells a number from a text."""
    places = [place for place, column in enumerate(columns) if column in tables.NAME_COLUMNS]
    for values in map(list, rows):
        for place in places:
            if values[place] is not None:
                values[place] = to_json(values[place])
        yield values
