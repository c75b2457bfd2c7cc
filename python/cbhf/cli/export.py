"""`cbhf export`"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cbhf._support.atomic import replacing


def export(
    store: str,
    out: Path | None = None,
    /,
    *,
    log: Path | None = None,
    bandit: Path | None = None,
    backup: Path | None = None,
    name: str = "default",
) -> None:
    """Write a store's log, its bandit or a backup. A server may be running.

    Parameters
    ----------
    store
        The file of `cbhf serve`, or the URL of its PostgreSQL database.
    out
        Any one of the three, told by its ending: .parquet, .csv or .tsv; .cbhf; .db.
    log
        A table with a row for each decision: .parquet, .csv or .tsv.
    bandit
        The bandit as it is now, for `Bandit.load` or `cbhf serve --from`.
    backup
        A whole SQLite store, with its tokens and all its bandits. The file must be new.
    name
        The bandit whose log or model is written, if the store has several.
    """
    from cbhf._support.table_export import check_format, write_table
    from cbhf.journal.export import read_log
    from cbhf.journal.stores import back_up, is_store, read_bandit

    given = {"log": log, "bandit": bandit, "backup": backup}
    if out:
        kind = {".cbhf": "bandit", ".db": "backup"}.get(out.suffix.lower(), "log")
        if given[kind]:
            raise ValueError(f"give {out} or --{kind}, not both")
        given[kind] = out
    paths = {kind: path for kind, path in given.items() if path}
    if not paths:
        raise ValueError("say what to write: --log FILE, --bandit FILE or --backup FILE")
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise ValueError("--log, --bandit and --backup need a file each")
    for kind, path in paths.items():
        # A store may have a server on it, or a write-ahead log that would spoil a new file there.
        if is_store(path) or (kind == "backup" and path.exists()):
            raise FileExistsError(f"{path} exists, and is not overwritten: give another name")
        if kind == "log":
            check_format(path)
    if target := paths.get("log"):
        with _private(target) as draft:
            write_table(table := read_log(store, name), draft)
        print(f"Wrote {len(table):,} decisions to {target}")
    if target := paths.get("bandit"):
        with _private(target) as draft:
            read_bandit(store, name).save(draft)
        print(f"Wrote the bandit to {target}")
    if target := paths.get("backup"):
        back_up(store, target)
        print(f"Wrote a backup to {target}")


@contextmanager
def _private(path: Path) -> Iterator[Path]:
    """Write a file that only its owner can read, as the store itself is."""
    with replacing(path) as draft:
        draft.chmod(0o600)
        yield draft
    path.chmod(0o600)
