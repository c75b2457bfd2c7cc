"""The journal in a SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from cbhf.journal.history import Search
from cbhf.journal.interface import Journal, StoreError
from cbhf.journal.sql import SqlJournal, Values, in_any_case
from cbhf.journal.sqlite_file import configure, connect


class SqliteJournal(SqlJournal):
    """A `Journal` on one connection to a file, which has one server at most."""

    CONDITIONS: ClassVar[dict[str, str]] = {
        **SqlJournal.CONDITIONS,
        "action": """:action IN (action || '', played || '')
            OR EXISTS (SELECT * FROM json_each(advice) WHERE value || '' = :action)""",
        "text": "context GLOB :text OR display GLOB :text OR id GLOB :text",
    }
    BLANK = "iif({column} IS NULL, NULL, printf('%*s', length(CAST({column} AS BLOB)), ''))"
    EMBEDDINGS = "NULL"
    # Deleting a row can move the rows of its own page and of the next two, and a live row must
    # never move. Three pages hold fewer rows than this.
    ERASED_ROWS_KEPT = 2000

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        super().__init__(path, str(path))
        self.db, self.path = db, path

    def begin(self) -> None:
        if not self.db.in_transaction:
            self._rows("BEGIN IMMEDIATE")

    def _rows(self, query: str, values: Values = ()) -> list[Any]:
        try:
            return self.db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise StoreError(f"{self.name}: {error}") from None

    def _write_each(self, statement: str, rows: Sequence[Sequence[object]]) -> int:
        self.begin()
        try:
            return self.db.executemany(statement, rows).rowcount
        except sqlite3.Error as error:
            raise StoreError(f"{self.name}: {error}") from None

    def _end(self, statement: str) -> None:
        if self.db.in_transaction:
            self._rows(statement)

    def _has_written(self) -> bool:
        return self.db.in_transaction

    def _search_values(self, search: Search) -> dict[str, Any]:
        matches = in_any_case(search.text or "")
        pattern = "".join(f"[{one}]" if len(one) > 1 or one in "*?[" else one for one in matches)
        return {**vars(search), "text": f"*{pattern}*"}

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self._rows("BEGIN")
        try:
            yield
        finally:
            self._end("ROLLBACK")
            # The write-ahead log has piled up behind this read. Unless it is copied into the file
            # here, the server's next commit has to do that while requests wait.
            with suppress(StoreError):
                self._rows("PRAGMA wal_checkpoint(PASSIVE)")

    @contextmanager
    def reader(self) -> Iterator[Journal]:
        with closing(connect(self.path)) as db:
            configure(db)
            yield SqliteJournal(db, self.path)

    def add_model_part(self, model: str, content: bytes) -> None:
        ((page_size,),) = self._rows("PRAGMA page_size")
        self._write("INSERT INTO models VALUES (NULL,?,zeroblob(?),?)", model, page_size, content)

    def purge(self) -> bool:
        # Emptying the write-ahead log holds up writers. So most of it is copied first, which does
        # not, and the second step gives up rather than wait for a reader.
        with closing(connect(self.path, timeout=0)) as db:
            other = SqliteJournal(db, self.path)
            other._rows("PRAGMA wal_checkpoint(PASSIVE)")
            return not other._rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
