"""`cbhf export`"""

from pathlib import Path


def export(
    store: Path,
    out: Path | None = None,
    /,
    *,
    log: Path | None = None,
    bandit: Path | None = None,
    backup: Path | None = None,
) -> None:
    """Write a store's log, its bandit or a backup. A server may be running.

    Parameters
    ----------
    store
        The file of `cbhf serve`.
    out
        Any one of the three, told by its ending: .parquet, .csv or .tsv; .cbhf; .db.
    log
        A table with a row for each decision: .parquet, .csv or .tsv.
    bandit
        The bandit as it is now, for `Bandit.load` or `cbhf serve --from`.
    backup
        A whole store, with its tokens. The file must be new.
    """
    from cbhf._support.table_export import check_format, write_table
    from cbhf.service.ledger import read_bandit
    from cbhf.service.log import read_log
    from cbhf.service.store import Store, is_store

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
        # A store may have a server on it, or a write-ahead log that would be applied to its heir.
        if is_store(path) or (kind == "backup" and path.exists()):
            raise FileExistsError(f"{path} exists, and is not overwritten: give another name")
        if kind == "log":
            check_format(path)
    if target := paths.get("log"):
        write_table(table := read_log(store), target)
        print(f"Wrote {len(table):,} decisions to {target}")
    if target := paths.get("bandit"):
        read_bandit(store).save(target)
        print(f"Wrote the bandit to {target}")
    if target := paths.get("backup"):
        with Store(store) as opened:
            opened.back_up(target)
        print(f"Wrote a backup to {target}")
