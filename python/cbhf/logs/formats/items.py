"""A table with a row for each action of a log, which gives the actions their features."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from cbhf._support.messages import quoted
from cbhf.data.tables.labelled import open_rows
from cbhf.data.tables.rounds import ID_NAMES
from cbhf.decision import Name
from cbhf.encoding.column_names import columns_named
from cbhf.encoding.schema import Choices, layout_of, used_columns
from cbhf.logs.actions import places


def read_items(source: Any, action: str | None) -> dict[Name, dict[str, Any]]:
    """Each item's features, by its id.

    The ids are in the column that is named as the log's `action` column is, or that has a name
    such as item_id, or else in the first.
    """
    table = open_rows(source, [action] if action else [], None, None)
    columns = table.frame.columns
    key = [*columns_named(columns, [action or ""]), *columns_named(columns, ID_NAMES), *columns][0]
    ids = table.frame[key]
    if (odd := ids.is_null() | ~ids.is_first_distinct()).any():
        place = table.place(odd.arg_true()[0])
        raise ValueError(f"{place}: each item needs an id of its own in column {quoted(key)}")
    # pandas writes its index into a first column with no name.
    index = [name for name in columns[:1] if name.startswith("Unnamed: ")]
    schema = layout_of(table, Choices(), dict.fromkeys([key, *index], "id"))
    # Live candidates have no schema, so each cell's type must show what it is.
    numbers = [pl.Series(n, x.values, nan_to_null=True) for n, x in schema.table.parsed.items()]
    if not (frame := used_columns(schema.table.frame.with_columns(numbers), schema.core)).width:
        raise ValueError(f"{table.name}: has no column that describes the items")
    return dict(zip(ids.to_list(), frame.to_dicts(), strict=True))


def features_of(actions: Sequence[Name], items: dict[Name, dict[str, Any]]) -> dict[Name, Any]:
    """The features of each action. One that is not among the `items` has none."""
    rows = list(items.values())
    found = places(actions, list(items)).tolist()
    return {name: rows[at] if at >= 0 else {} for name, at in zip(actions, found, strict=True)}
