"""`cbhf data`: list, describe, fetch and convert data sets."""

import json as jsonlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

if TYPE_CHECKING:
    from cbhf.data.dataset import Dataset

data = App(
    name="data",
    help="List, fetch, describe and convert data sets.",
    default_parameter=Parameter(negative=(), show_default=False),
)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read DATA.

    Args:
        test: A file of held-out rows, or a split file of XC data.
        label: The column or ARFF attribute of the labels; repeat it for 0/1 columns.
        ignore: A column to leave out; repeat it for more.
        text: A column to read as free text; repeat it for more.
        embed: Turn text into sentence embeddings.
        split: Which column of the XC split files to use, from 0.
        zero_based: Count LIBSVM indices from 0, although none is 0.
    """

    test: str | None = None
    label: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    embed: bool = False
    split: int | None = None
    zero_based: bool | None = None

    def open(self, name: str) -> "Dataset":
        from cbhf.data.catalogue import open_data

        label = self.label[0] if len(self.label) == 1 else self.label or None
        return open_data(name, **asdict(self) | {"label": label})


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
    _table(["name", "rows", "features", "actions", "ready", "about"], rows, counts=(1, 2, 3))
    print("\nCredits")
    for entry in sets:
        print(f"  {entry['name']}: {entry['credit']}")
    print(f"\nRows include the test rows. Downloads go to {folder} (set by CBHF_DATA).")


@data.command
def info(data: str, *, reading: Reading | None = None, json: bool = False) -> None:
    """Show the size of a data set, and how it was read.

    Args:
        data: A name from `cbhf data list`, a file, a zip archive or a folder.
        json: Print JSON.
    """
    from cbhf.data.summary import summarise

    summary = summarise((reading or Reading()).open(data))
    if json:
        print(jsonlib.dumps(summary, indent=2))
        return
    parts = {"training" if summary["test"] else "all": summary, "test": summary["test"]}
    parts = {name: part for name, part in parts.items() if part}
    keys = ("rows", "features", "actions", "values", "labels", "unlabelled_rows")
    rows = [[key.replace("_", " "), *(part[key] for part in parts.values())] for key in keys]
    _table([summary["name"], *parts], rows, counts=(1, 2))
    if summary["columns"]:
        print()
        _table(["column", "read as", ""], [list(x.values()) for x in summary["columns"]])
    commonest = ", ".join(f"{name} {share:.1%}" for name, share in summary["commonest"].items())
    print()
    for line in (f"commonest actions: {commonest}", *summary["notes"]):
        print(_shown(line))


@data.command
def fetch(*names: Annotated[str, Parameter(required=True)]) -> None:
    """Download data sets of the catalogue, and print where their files are.

    Args:
        names: Names from `cbhf data list`.
    """
    from cbhf.data import catalogue

    for name in names:
        print(*catalogue.fetch(name) or [f"{name} is generated, and needs no download"], sep="\n")


@data.command
def convert(
    data: str,
    out: Path,
    *,
    reading: Reading | None = None,
    to: Literal["xc", "libsvm", "parquet"] | None = None,
    test_out: Path | None = None,
) -> None:
    """Write a data set as XC, LIBSVM or Parquet, without loss.

    Args:
        data: A name from `cbhf data list`, a file, a zip archive or a folder.
        out: The file to write: .txt or .xc, .svm or .libsvm, or .parquet; then perhaps .gz, .bz2
            or .xz.
        to: The format, if the name does not give it.
        test_out: The file for the test rows. By default, OUT with -test in its name.
    """
    from cbhf.data.convert import write

    rows = (reading or Reading()).open(data)
    if out.exists() and Path(data).exists() and out.samefile(data):
        raise ValueError(f"{out}: is the file being read. Choose another name")
    for path in write(rows, out, test_out, to=to):
        print("wrote", path)
    if rows.columns:
        print("The files hold the table's features, not its columns.")


def _shown(cell: object) -> str:
    """A cell as text that cannot steer the terminal."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    text = f"{cell:,}" if isinstance(cell, int) else str(cell)
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)


def _table(
    header: Sequence[str], rows: Iterable[Sequence[object]], counts: Sequence[int] = ()
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, name in enumerate(header):
        justify: Literal["right", "left"] = "right" if place in counts else "left"
        table.add_column(Text(_shown(name)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(_shown(cell)) for cell in row))
    Console().print(table)
