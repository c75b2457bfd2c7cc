"""Tables that people will open in a spreadsheet."""

import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from cbhf._support.atomic import replacing

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+\-][\d.,]*\d([eE][+\-]?\d+)?%?$"


def check_format(path: str | os.PathLike[str]) -> str:
    """The ending of `path`, which must be one that `write_table` can write."""
    if (ending := Path(path).suffix.lower()) not in (*_SEPARATORS, ".parquet"):
        raise ValueError(f"{path}: a table's name must end in .csv, .tsv or .parquet")
    return ending


def write_table(
    table: pl.DataFrame,
    path: str | os.PathLike[str],
    semicolons: bool = False,
    bom: bool = False,
    header: Sequence[str] = (),
) -> None:
    """Write Parquet, or CSV in which text that would run as a formula gets a leading apostrophe.

    Excel needs the byte-order mark, `bom`, to take a file for UTF-8. A CSV file's `header` is by
    default the columns' names. Unlike those, it may have blanks and repeats.
    """
    ending = check_format(path)
    with replacing(path) as draft:
        if ending == ".parquet":
            table.write_parquet(draft)
        else:
            names = _escape_formulas(pl.Series(header or table.columns)).replace("", None)
            first_row = names.to_frame().transpose()
            cells = pl.DataFrame(
                [_escape_formulas(column).alias(str(n)) for n, column in enumerate(table)]
            )
            separator = ";" if semicolons and ending == ".csv" else _SEPARATORS[ending]
            with draft.open("wb") as file:
                first_row.write_csv(
                    file, separator=separator, include_header=False, include_bom=bom
                )
                cells.write_csv(file, separator=separator, include_header=False)


def _escape_formulas(column: pl.Series) -> pl.Series:
    """The column with an apostrophe before each cell that a spreadsheet would run as a formula."""
    if column.dtype.is_nested():
        column = pl.Series([None if cell is None else str(cell) for cell in column.to_list()])
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text)
