"""Moving a store from SQLite to PostgreSQL."""

from contextlib import ExitStack, closing

from cbhf.journal import sqlite_file, stores
from cbhf.journal.interface import StoreError
from cbhf.journal.locations import Location, is_url, shown
from cbhf.journal.postgres import PostgresJournal, with_names_as_json
from cbhf.journal.sqlite import SqliteJournal
from cbhf.journal.timeline import Timeline

_TABLES = (
    *("contexts", "candidates", "rounds", "events", "periods", "changes", "action_sets"),
    *("models", "notes", "tokens"),
)


def move(path: Location, url: Location) -> dict[str, int]:
    """Copy every bandit and token of a SQLite store into a database that has no store yet.

    The store appears there whole or not at all, and the files stay as they are.

    Returns:
        How many decisions each bandit has made, by its name.

    Raises:
        ValueError: The file is not a store, or the database has one.
        OSError: A server is using the file, or the database cannot be written.
    """
    if is_url(path) or not is_url(url):
        raise ValueError("give a SQLite store first, and then a URL that begins with postgresql://")
    with ExitStack() as stack:
        source = stack.enter_context(stores.read_file(path))
        stack.enter_context(closing(sqlite_file.lock_for_serving(source.path)))
        target = stack.enter_context(stores.connect_to_postgres(url))
        _check_is_empty(target)
        counts = {}
        # The default bandit goes last, because it is what makes a store, and lists the others.
        for name, key in source.bandits().items():
            stores.remove(url, key)  # An earlier attempt may have got this far.
            with (
                stores.read_file(stores.file_of(path, key)) as named,
                stores.connect_to_postgres(url, key) as named_target,
            ):
                counts[name] = _copy(named, named_target)
        return {stores.DEFAULT: _copy(source, target), **counts}


def _check_is_empty(target: PostgresJournal) -> None:
    if target.stored_version() and target.versions():
        raise ValueError(f"{shown(target.location)}: has a store already, which is not overwritten")


def _copy(source: SqliteJournal, target: PostgresJournal) -> int:
    """Copy one journal in one transaction. Returns how many decisions it has."""
    target.migrate()
    target.begin()
    _check_is_empty(target)
    with source.frozen():
        for table in _TABLES:
            # A store of version 2 lacks a table and some columns, which then stay empty.
            layout = source.db.execute(f"PRAGMA main.table_info({table})")
            if not (columns := [name for _, name, *_ in layout if name != "padding"]):
                continue
            rows = source.db.execute(f"SELECT {','.join(columns)} FROM main.{table}")
            statement = f"COPY {table} ({','.join(columns)}) FROM STDIN".encode()
            try:
                with target.session.cursor() as cursor, cursor.copy(statement) as copy:
                    for row in with_names_as_json(rows, columns):
                        copy.write_row(row)
            except StoreError as error:
                raise StoreError(f"{error} (in the table {table} of {source.name})") from None
        decisions = Timeline(source.periods()).decisions
    target.session.run(f"ANALYZE {','.join(_TABLES)}")
    target.commit()
    return decisions
