"""A table with labels or rewards as a `Dataset`."""

import os
from typing import Any

import numpy as np

from cbhf._support.messages import quoted, some
from cbhf.data.dataset import Dataset
from cbhf.data.source import Source, source_of
from cbhf.data.tables.leaks import leaking_columns
from cbhf.data.tables.opening import open_table
from cbhf.data.tables.targets import Targets, labels_of, rewards_of, usual_label
from cbhf.encoding.cells import checked_numbers
from cbhf.encoding.column_names import ColumnNames, column_key, find_column, listed
from cbhf.encoding.contexts import Contexts, Embed
from cbhf.encoding.schema import UNUSED, Choices, TableSchema, layout_of, used_columns
from cbhf.encoding.table import Table


def read_table(
    source: Any,
    *,
    test: Any = None,
    label: ColumnNames | None = None,
    rewards: ColumnNames | None = None,
    embed: Embed = False,
    raw: bool = False,
    separator: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    **choices: Any,
) -> Dataset:
    """Read labelled rows from CSV, TSV, Parquet, JSON, xlsx, fastText lines or a frame.

    Args:
        source: A path or a frame.
        test: The held-out rows, with the same columns. They change nothing of how rows are read.
        label: The column of labels, or several columns of labels or of 0 and 1.
        rewards: Instead of `label`, a column of rewards for each action, such as "reward_*".
        embed: Add sentence embeddings of the text: `True`, or a model's name or folder.
        raw: Take a table of numbers as a plain matrix, in which column j is feature j.
        separator: The mark between several labels in a cell, or "none". By default the cells
            show it.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file that is not Unicode.
        choices: `ignore`, `text`, `category` and `number` name columns to read in that way.
            `decimal` ("." or ",") and `dates` ("dmy" or "mdy") settle ambiguous cells.

    Returns:
        The data set, with `notes` on what was left out or assumed.

    Raises:
        ValueError: The table is faulty or ambiguous. The message names the line and the fix.

    >>> rows = {"text": ["card lost", "wrong invoice"], "queue": ["Cards", "Billing"]}
    >>> read_table(rows, label="queue").actions
    ['Billing', 'Cards']
    """
    chosen = Choices.of(choices)
    labels, rewards = listed(label, "label"), listed(rewards, "rewards")
    if labels and rewards:
        raise ValueError("pass label or rewards, not both")

    def targets_of(table: Table, training: Targets | None = None) -> Targets:
        if rewards:
            return rewards_of(table, rewards, chosen.decimal)
        categories = column_key(",".join(listed(chosen.category, "category"))).split(",")
        are_classes = training is not None or column_key(labels[0]) in categories
        known = training.actions if training else ()
        return labels_of(table, labels, separator, are_classes=are_classes, known=known)

    table = open_rows(source, labels or rewards, sheet, encoding)
    if not (labels or rewards):
        labels = [usual_label(table)]
        table = table.noting(f"the labels are column {quoted(labels[0])}")
    training = targets_of(table)
    if not training.actions:
        raise ValueError(f"{table.name}: has no row with a label")
    schema = layout_of(training.table, chosen, training.columns)
    _check_kinds(schema, embed=bool(embed), raw=raw)
    encoder = (
        Contexts.of_width(len(schema.table.parsed)) if raw else Contexts(embed, core=schema.core)
    )

    def dataset(targets: Targets, table: Table, **more: Any) -> Dataset:
        features = _matrix(table, schema, chosen) if raw else encoder.encode(table, cache=True)
        more |= {"labels": targets.labels, "rewards": targets.rewards, "actions": targets.actions}
        return Dataset(features, name=name_of(source), encoder=encoder, **more)

    notes, held_out = [*training.table.notes], None
    if test is not None:
        opened = open_rows(test, labels or rewards, sheet, encoding)
        testing = targets_of(with_same_columns(opened, schema), training)
        notes += testing.table.notes
        held_out = dataset(testing, testing.table)
    leaks = leaking_columns(schema, training)
    notes += schema.notes + [
        f"column {quoted(name)} gives the label away. If live rows will not have it, leave it out "
        "with --ignore"
        for name in leaks
    ]
    contexts = used_columns(schema.table.frame, schema.core)
    more = {"notes": notes, "columns": schema.columns, "contexts": contexts, "leaks": leaks}
    return dataset(training, schema.table, test=held_out, **more)


def encoder_for(source: Any, *, embed: Embed = False, **choices: Any) -> Contexts:
    """The encoder for the rows of a table or a frame. `choices` are those of `read_table`."""
    return Contexts(embed, core=layout_of(open_table(source), Choices(**choices)).core)


def open_rows(source: Any, expected: list[str], sheet: str | None, encoding: str | None) -> Table:
    """`open_table`, for a table that must have some rows."""
    table = open_table(source, expected=expected, sheet=sheet, encoding=encoding)
    if table.frame.is_empty():
        raise ValueError(f"{table.name}: has no rows")
    return table


def name_of(source: Any) -> str:
    """What reports call the data that comes from this file or frame."""
    return source_of(source).stem if isinstance(source, str | os.PathLike | Source) else "data"


def _check_kinds(schema: TableSchema, *, embed: bool, raw: bool) -> None:
    name, used = schema.table.name, [one for one in schema.columns if one.kind not in UNUSED]
    if not used:
        raise ValueError("; ".join([f"{name}: no column to learn from", *schema.notes]))
    if embed and not any(column.kind == "text" for column in used):
        raise ValueError(f"embed: {name} has no column of text. Name one with --text")
    if raw and (others := [column.name for column in used if column.kind != "number"]):
        raise ValueError(f"raw: {some(others)} are not read as numbers. Pass --ignore or --number")


def _matrix(table: Table, schema: TableSchema, chosen: Choices) -> Any:
    """The columns of numbers as they are. A plain matrix has no way to hold a missing cell."""
    names = [find_column(table.frame.columns, name) for name in schema.table.parsed]
    matrix = np.column_stack([checked_numbers(table, name, chosen.decimal) for name in names])
    if len(missing := np.argwhere(np.isnan(matrix))):
        row, column = missing[0].tolist()
        raise ValueError(f"raw: {table.place(row)}: column {quoted(names[column])} is missing")
    return matrix


def with_same_columns(test: Table, schema: TableSchema) -> Table:
    """The held-out table, once it is known to have every column that gives features."""
    lacking, unknown = schema.core.mismatch(dict.fromkeys(test.frame.columns))
    if lacking:
        raise ValueError(f"{test.name}: lacks {some(lacking)}, which the training rows have")
    return (
        test.noting(f"only the held-out rows have {some(unknown)}: left out") if unknown else test
    )
