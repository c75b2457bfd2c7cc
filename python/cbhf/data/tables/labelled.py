"""A labelled table as a `Dataset`."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from cbhf._support.messages import quoted, some
from cbhf.data.dataset import Dataset
from cbhf.data.source import Source, source_of
from cbhf.data.tables.leaks import leaks
from cbhf.data.tables.opening import open_table
from cbhf.data.tables.targets import label_columns, targets_of
from cbhf.encoding.column_names import Names, listed
from cbhf.encoding.contexts import Contexts, Embed
from cbhf.encoding.schema import Choices, TableSchema, layout_of
from cbhf.encoding.table import Table


def read_table(
    source: Any,
    *,
    test: Any = None,
    label: Names | None = None,
    embed: Embed = False,
    separator: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    **choices: Any,
) -> Dataset:
    """Read labelled rows from CSV, TSV, Parquet, JSON Lines, xlsx or a frame.

    Args:
        source: A path or a frame.
        test: The held-out rows, with the same columns.
        label: The column of labels, or several columns of 0 and 1.
        embed: Add sentence embeddings of the text: `True`, or a model's name or folder.
        separator: Between several labels in a cell, or "none". By default the cells show it.
        sheet: The sheet of a workbook.
        encoding: Of a text file that is not Unicode.
        choices: `ignore`, `text`, `category` and `number` name columns to read so; `decimal`
            ("." or ",") and `dates` ("dmy" or "mdy") settle ambiguous cells.

    >>> rows = {"text": ["card lost", "wrong invoice"], "queue": ["Cards", "Billing"]}
    >>> read_table(rows, label="queue").actions
    ['Billing', 'Cards']
    """
    if unknown := [name for name in choices if name not in Choices.__dataclass_fields__]:
        raise TypeError(f"{unknown[0]}: is not an option for reading a table")
    options = {"expected": listed(label, "label"), "sheet": sheet, "encoding": encoding}
    tables = [open_table(one, **options) for one in ([source] if test is None else [source, test])]  # type: ignore[arg-type]
    _check_rows(tables, "has no rows")
    columns = label_columns(tables[0], label)
    if not options["expected"]:
        tables[0] = tables[0].noting(f"the labels are column {quoted(columns[0])}")
    targets = targets_of(tables, columns, separator)
    train = targets.tables[0]
    _check_rows(targets.tables, "has no row with a label")
    if not targets.actions:
        raise ValueError(f"{train.name}: has no row with a label")

    layout = layout_of(train, Choices(**choices), targets.columns)
    kinds = {column.kind for column in layout.columns}
    if kinds <= {"label", "left out"}:
        raise ValueError("; ".join([f"{train.name}: no column to learn from", *layout.notes]))
    if embed and "text" not in kinds:
        raise ValueError(f"embed: {train.name} has no column of text. Name one with --text")
    tables = [
        _with_numbers(layout.table, layout),
        *(_matched(table, layout) for table in targets.tables[1:]),
    ]
    notes = [note for table in tables for note in table.notes] + layout.notes
    notes += leaks(layout.table.frame, layout, targets.labels[0], targets.actions)

    encoder = Contexts(embed, core=layout.core)
    name = source_of(source).stem if isinstance(source, str | os.PathLike | Source) else "data"
    features = [encoder.encode(table, cache=True) for table in tables]
    rows, *held_out = zip(features, targets.labels, strict=True)
    dataset = partial(Dataset, actions=targets.actions, name=name, encoder=encoder)
    test = dataset(*held_out[0]) if held_out else None
    return dataset(*rows, test=test, notes=notes, columns=layout.columns)


def encoder_for(source: Any, *, embed: Embed = False, **choices: Any) -> Contexts:
    """The encoder for the rows of a table or a frame. `choices` are those of `read_table`."""
    return Contexts(embed, core=layout_of(open_table(source), Choices(**choices)).core)


def _with_numbers(table: Table, layout: TableSchema) -> Table:
    """With the text of each column of numbers replaced by its values."""
    columns = table.frame.get_columns()
    for at, (name, dtype) in enumerate(zip(table.frame.columns, table.frame.dtypes, strict=True)):
        if name in layout.numbers and type(dtype) is not pl.Float64:
            columns[at] = pl.Series(name, layout.numbers[name])
    return replace(table, frame=pl.DataFrame(columns))


def _check_rows(tables: list[Table], problem: str) -> None:
    for table in tables:
        if table.frame.is_empty():
            raise ValueError(f"{table.name}: {problem}")


def _matched(test: Table, layout: TableSchema) -> Table:
    """The held-out table, once it is known to have every column that gives features."""
    lacking, unknown = layout.core.mismatch(dict.fromkeys(test.frame.columns))
    if lacking:
        raise ValueError(f"{test.name}: lacks {some(lacking)}, which the training rows have")
    if unknown:
        return test.noting(f"only the held-out rows have {some(unknown)}: left out")
    return test
