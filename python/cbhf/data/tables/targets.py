"""A table's labels: in one column, one or several to a cell, or in a 0/1 column each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from cbhf._support.messages import counted, quoted, some
from cbhf.data.labels import Labels, folded, named_labels
from cbhf.encoding.column_names import Names, column_key, find_column, find_columns
from cbhf.encoding.table import Table

USUAL_NAMES = ("label", "labels", "class", "category", "intent", "target", "queue", "tags", "y")
"""Without `label`, the labels are in the column that has one of these names, if just one has."""

_UNKNOWN = ("nan", "null", "n/a", "#n/a", "<na>", "?")
_DASHES = ("-", "--", "–", "—")
_FLAGS = dict.fromkeys(["1", "1.0", "true", "yes", "y", "x", "t"], 1) | dict.fromkeys(
    ["0", "0.0", "-1", "false", "no", "n", "f"], 0
)
_LIST = re.compile(r"\[(.*)\]|\{(.*)\}", re.DOTALL)
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|nbsp|#\d+);")
_ITEM = re.compile(r""""((?:[^"\\]|\\.)*)"|'([^']*)'|([^,\s][^,]*)""")


@dataclass(frozen=True)
class Targets:
    """The labels of `tables`, which have lost their unlabelled rows."""

    tables: list[Table]
    labels: list[Labels]
    actions: list[str]
    columns: dict[str, str]
    """For each column of labels, its description."""


def label_columns(table: Table, label: Names | None) -> list[str]:
    if columns := find_columns(table.frame.columns, label, "label"):
        return columns
    usual = [name for name in table.frame.columns if column_key(name) in USUAL_NAMES]
    if len(usual) != 1:
        raise ValueError(
            f"{table.name}: pass --label with the column that holds the labels: "
            f"one of {some(table.frame.columns)}"
        )
    return usual


def targets_of(tables: Sequence[Table], columns: Sequence[str], separator: str | None) -> Targets:
    """`columns` are the first table's; the others may spell them in another case."""
    own = [[find_column(t.frame.columns, name, t.name) for name in columns] for t in tables]
    if len(columns) > 1:
        flags = [_flags(table, names) for table, names in zip(tables, own, strict=True)]
        return Targets(list(tables), flags, list(columns), dict.fromkeys(columns, "0 or 1"))

    cells = [_spelled(table.frame[name]) for table, (name,) in zip(tables, own, strict=True)]
    everything = pl.concat(cells)
    distinct = everything.drop_nulls().unique(maintain_order=True)
    values = distinct.to_list()
    is_list = any(t.frame[name].dtype == pl.List for t, (name,) in zip(tables, own, strict=True))
    separator = "\x1f" if is_list else _separator(values) if separator is None else separator
    # A dash is how people type "none", unless the classes are signs.
    blanks = _DASHES if "+" not in values else ()
    sets = [[] if value in blanks else _split(value, separator) for value in values]
    several = is_list or any(len(names) > 1 for names in sets)

    # With several labels to a row, an empty cell says that none applies. With one, it says nothing.
    codes, kept = [], []
    unknown = pl.Series([not names and not several for names in [*sets, []]])
    for table, column in zip(tables, cells, strict=True):
        code = column.replace_strict(distinct, range(len(sets)), default=len(sets))
        dropped = unknown.gather(code)
        kept.append(table.without(dropped, "without a label"))
        codes.append(code.filter(~dropped).to_numpy())
    labels, actions, merged = named_labels([*sets, []], codes)

    detail = counted(len(actions), "action") + ", several to a row" * several
    if several and not is_list and separator != "[]":
        kept[0] = kept[0].noting(
            f"labels are split at {quoted(separator)}; --separator none stops that"
        )
    if merged:
        kept[0] = kept[0].noting(f"labels {some(merged)} are merged with another spelling")
    if alike := _alike(actions):
        kept[0] = kept[0].noting(
            f"labels {some(alike)} differ only in spaces, hyphens or underscores, and stay apart"
        )
    if len(actions) > 0.9 * len(codes[0]) >= 90 and not several:
        raise ValueError(
            f"label: column {quoted(columns[0])} has {len(actions):,} values in "
            f"{len(codes[0]):,} rows, so it holds no actions. Name another with --label"
        )
    return Targets(kept, labels, actions, {columns[0]: detail})


def _alike(actions: Sequence[str]) -> list[str]:
    """Names such as "top up" and "top_up", which may be one action or two; but not 1 and -1."""
    keys = list(map(column_key, actions))
    uses = Counter(key for key in keys if any(map(str.isalpha, key)))
    return [action for action, key in zip(actions, keys, strict=True) if uses[key] > 1]


def _spelled(column: pl.Series) -> pl.Series:
    if column.dtype == pl.List and not column.dtype.inner.is_nested():  # type: ignore[attr-defined]
        return column.cast(pl.List(pl.String)).list.join("\x1f")
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise TypeError(f"label: column {quoted(column.name)} holds {column.dtype}, not names")
    return column.cast(pl.String)


def _separator(values: Sequence[str]) -> str:
    together = "\0".join(values)
    if any(_LIST.fullmatch(value) and re.search(r"[,'\"]", value) for value in values):
        return "[]"
    for mark in "|;\n":
        # The semicolon of "R&amp;D" separates nothing.
        if mark in _ENTITY.sub("", together):
            return mark
    if "," not in together:
        return "none"
    # A comma may be part of a name, as in "Cards, lost". Between labels, the same one turns up
    # alone, or both first and later.
    lists = [[folded(name) for name in value.split(",")] for value in values]
    alone = {names[0] for names in lists if len(names) == 1}
    first = {names[0] for names in lists if len(names) > 1}
    later = {name for names in lists for name in names[1:]}
    return "," if alone & (first | later) or first & later else "none"


def _split(value: str, separator: str) -> list[str]:
    if separator == "[]" and (inside := _LIST.fullmatch(value)):
        names = ["".join(item) for item in _ITEM.findall(inside[1] or inside[2] or "")]
    else:
        names = [value] if separator in ("", "none", "[]") else value.split(separator)
    return [name for name in names if name.strip() and name.strip().lower() not in _UNKNOWN]


def _flags(table: Table, columns: Sequence[str]) -> Labels:
    height = table.frame.height
    cells = pl.concat([_spelled(table.frame.get_column(name)) for name in columns]).fill_null("0")
    words = cells.unique()
    meanings = pl.Series([_FLAGS.get(word.lower()) for word in words], dtype=pl.Int8)
    flags = cells.replace_strict(words, meanings)
    if flags.has_nulls():
        column, row = divmod(flags.is_null().arg_true()[0], height)
        problem = ", but each of several label columns must hold 0 or 1"
        raise table.refusal(columns[column], row, problem)
    actions, rows = np.divmod(np.flatnonzero(flags.to_numpy()), height)
    entries = np.ones(len(rows), np.float32), (rows, actions)
    return sparse.csr_array(entries, (height, len(columns)))
