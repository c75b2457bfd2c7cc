"""`cbhf data`: list, describe, fetch and convert data sets."""

import json as jsonlib
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from cbhf._support.messages import shown
from cbhf.cli.printing import print_notes, print_table
from cbhf.cli.table_options import NO_CANDIDATES, NO_OPTIONS, CandidateOptions, TableOptions

data = App(
    name="data",
    help="List, fetch, describe and convert data sets.",
    default_parameter=Parameter(negative=(), show_default=False),
)


@data.command(name="list")
def list_sets(*, json: bool = False) -> None:
    """List the data sets that can be used by name, with their shapes and credits.

    Args:
        json: Print JSON.
    """
    from cbhf.data.cache import cache_folder, cached
    from cbhf.data.catalogue import CATALOGUE

    folder = cache_folder()
    sets: list[dict[str, Any]] = [
        {"name": name}
        | {key: getattr(entry, key) for key in ("rows", "features", "actions", "about", "credit")}
        | {"ready": all(cached(file, folder) for file in entry.files)}
        for name, entry in CATALOGUE.items()
    ]
    if json:
        print(jsonlib.dumps(sets, indent=2))
        return
    rows = [
        [x["name"], x["rows"], x["features"] or "text", x["actions"], x["ready"], x["about"]]
        for x in sets
    ]
    print_table(["name", "rows", "features", "actions", "ready", "about"], rows, counts=(1, 2, 3))
    print("\nCredits")
    for entry in sets:
        print(f"  {entry['name']}: {entry['credit']}")
    print(f"\nRows include the test rows. Downloads go to {folder} (set by CBHF_DATA).")


@data.command
def info(
    data: str,
    *,
    test: str | None = None,
    table: TableOptions = NO_OPTIONS,
    long: CandidateOptions = NO_CANDIDATES,
    json: bool = False,
) -> None:
    """Show the size of a data set, and how it was read.

    Args:
        data: A name from `cbhf data list`, a file, a zip archive or a folder.
        test: A file of held-out rows, or a split file of XC data.
        json: Print JSON.
    """
    from cbhf.data.catalogue import open_data
    from cbhf.data.summary import summarise, summarise_rounds

    if (rounds := long.read(data, test, table)) is None:
        summary = summarise(open_data(data, test, **table.given()))
    else:
        summary = summarise_rounds(rounds)
    if json:
        print(jsonlib.dumps(summary, indent=2))
        return
    parts = {"training" if summary["test"] else "all": summary, "test": summary["test"]}
    parts = {name: part for name, part in parts.items() if part}
    keys = [key for key, value in summary.items() if isinstance(value, int | float)]
    rows = [[key.replace("_", " "), *(part[key] for part in parts.values())] for key in keys]
    print_table([summary["name"], *parts], rows, counts=(1, 2))
    if summary.get("columns"):
        print()
        print_table(["column", "read as", ""], [list(x.values()) for x in summary["columns"]])
    shares = [f"{name} ({share:.1%})" for name, share in summary.get("commonest", {}).items()]
    print()
    for line in [f"commonest actions: {', '.join(shares)}"] * bool(shares) + summary["notes"]:
        print(shown(line))


@data.command
def fetch(*names: Annotated[str, Parameter(required=True)]) -> None:
    """Download data sets of the catalogue, and print where their files are.

    Args:
        names: Names from `cbhf data list`.
    """
    from cbhf.data import catalogue

    for name in names:
        print("\n".join(map(str, catalogue.fetch(name))) or f"{name} needs no download")


@data.command
def convert(
    data: str,
    out: Path,
    *,
    test: str | None = None,
    table: TableOptions = NO_OPTIONS,
    to: Literal["xc", "libsvm", "parquet"] | None = None,
    test_out: Path | None = None,
) -> None:
    """Write a data set as XC, LIBSVM or Parquet, without loss.

    Args:
        data: A name from `cbhf data list`, a file, a zip archive or a folder.
        test: A file of held-out rows, or a split file of XC data.
        out: The file to write: .txt or .xc, .svm or .libsvm, or .parquet; then perhaps .gz, .bz2
            or .xz.
        to: The format, if the name does not give it.
        test_out: The file for the test rows. By default, OUT with -test in its name.
    """
    from cbhf.data.catalogue import open_data
    from cbhf.data.convert import write

    rows = open_data(data, test, **table.given())
    for target in filter(None, (out, test_out)):
        if target.resolve() in [Path(given).resolve() for given in (data, test) if given]:
            raise ValueError(f"{target}: is a file being read. Choose another name")
    for path in write(rows, out, test_out, to=to):
        print("wrote", path)
    print_notes(rows.notes)
    if rows.columns:
        print("The files hold the table's features, not its columns.")
