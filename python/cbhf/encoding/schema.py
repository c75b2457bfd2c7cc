"""From a table to its encoder: each column's kind and notation is settled here, once."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from cbhf import _core
from cbhf._support.messages import counted, quoted
from cbhf.encoding.cells import Notations, check_decimal_mark, dtypes_of, only, plain_numbers
from cbhf.encoding.column_names import ColumnNames, find_columns
from cbhf.encoding.frames import with_objects_parsed
from cbhf.encoding.kinds import (
    Interpretation,
    are_plain_amounts,
    interpret,
    is_mostly_empty,
    mostly_spells,
)
from cbhf.encoding.table import Table

FLOAT32_MAX = float(np.finfo(np.float32).max)
LARGE = 1000
"""A column that starts with a number of this size holds years, days or amounts, and not counts."""
UNUSED = ("label", "left out")
"""The kinds of column that give no features."""


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user has settled: the kind of some columns, and how to read ambiguous cells."""

    ignore: ColumnNames = ()
    text: ColumnNames = ()
    category: ColumnNames = ()
    number: ColumnNames = ()
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {self.decimal!r}')
        if self.dates not in (None, "dmy", "mdy"):
            raise ValueError(f'dates must be "dmy" or "mdy", not {self.dates!r}')

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """The choices from a reader's keyword arguments, any other of which is refused."""
        if unknown := [name for name in options if name not in cls.__dataclass_fields__]:
            raise TypeError(f"{unknown[0]}: is not an option for reading a table")
        return cls(**options)


@dataclass(frozen=True, slots=True)
class ColumnSummary:
    """How one column of a table was read.

    Attributes:
        name: The column's name.
        kind: number, date, category, text, list, label or left out.
        detail: Its range, its count of values or the reason that it was left out.
    """

    name: str
    kind: str
    detail: str


@dataclass(frozen=True)
class TableSchema:
    """How a table's columns are read.

    Attributes:
        core: The encoder.
        columns: The same in words.
        notes: What was left out or assumed.
        table: The table, ready to be encoded. It has a column for each field of any objects that
            its cells spell, and its columns of numbers are parsed.
    """

    core: _core.Encoder
    columns: list[ColumnSummary]
    notes: list[str]
    table: Table


def layout_of(
    table: Table, choices: Choices, labels: Mapping[str, str] | None = None
) -> TableSchema:
    """Decide how each column is read. `labels` gives a description of each column of labels."""
    labels = labels or {}
    numbers = plain_numbers(table.frame)
    table = _with_objects(table, choices, {*labels, *numbers})
    chosen = dict.fromkeys(labels, "label")
    for option in ("ignore", "text", "category", "number"):
        for name in find_columns(table.frame.columns, getattr(choices, option), option):
            earlier = chosen.setdefault(name, option)
            # `ignore` overrules a kind. `category` may name the labels, to call them classes.
            if earlier not in (option, "ignore") and (earlier, option) != ("label", "category"):
                raise ValueError(f"{option}: column {quoted(name)} is also given as {earlier}")

    def interpreted(name: str) -> Interpretation:
        if name in labels:
            return Interpretation("label", labels[name])
        if name in numbers and name not in chosen and are_plain_amounts(name, numbers[name]):
            return Interpretation("number", notations=numbers[name])
        return interpret(table.frame[name], chosen.get(name), numbers.get(name))

    read = {name: interpreted(name) for name in table.frame.columns}
    main_text = _main_text(table.frame, read, chosen)
    _settle(table, read, "number", None if choices.decimal is None else choices.decimal == ",")
    _settle(table, read, "date", None if choices.dates is None else choices.dates == "mdy")
    origins = _origins(read)
    kinds = [
        {"name": name, "kind": _core_kind(one, origins.get(name, 0.0), main_text in (None, name))}
        for name, one in read.items()
    ]
    parsed = {n: x.notations.parsed for n, x in read.items() if x.notations and x.kind == "number"}
    return TableSchema(
        _core.Encoder.of_columns(json.dumps(kinds, check_circular=False)),
        [_summary(table.frame, name, one) for name, one in read.items()],
        [note for one in read.values() for note in one.notes],
        replace(table, parsed=parsed),
    )


def used_columns(frame: pl.DataFrame, encoder: _core.Encoder) -> pl.DataFrame:
    """The columns of `frame` that give features."""
    return only(frame, [name for name in frame.columns if not encoder.ignores(name)])


def _with_objects(table: Table, choices: Choices, skipped: Collection[str]) -> Table:
    """The table with each column of text that spells objects replaced by their fields."""
    frame = table.frame
    texts = dtypes_of(only(frame, [x for x in frame.columns if x not in skipped]), {pl.String})
    objects = [name for name in texts if mostly_spells(frame[name], dict)]
    if objects:
        fields = with_objects_parsed(frame, objects).columns
        names = list(dict.fromkeys([*frame.columns, *fields]))
        whole = find_columns(names, choices.text, "text")
        whole += find_columns(names, choices.category, "category")
        frame = with_objects_parsed(frame, set(objects) - set(whole))
    return replace(table, frame=frame)


def _main_text(
    frame: pl.DataFrame, read: dict[str, Interpretation], chosen: Mapping[str, str]
) -> str | None:
    """The column that a context of plain text stands for: the one text that most rows have.

    A table's only column of words is read as text, however short they are, so that words that
    were never seen together still give features.
    """
    used = [name for name, one in read.items() if one.kind not in UNUSED]
    usual = [n for n in used if read[n].kind != "text" or not is_mostly_empty(frame[n])]
    if len(usual) == 1 and (only := usual[0]) not in chosen:
        is_words = read[only].kind == "category" and frame[only].dtype == pl.String
        read[only] = Interpretation("text") if is_words else read[only]
    texts = [name for name in usual if read[name].kind == "text"]
    return texts[0] if len(texts) == 1 else None


def _settle(
    table: Table, read: Mapping[str, Interpretation], kind: str, second: bool | None
) -> None:
    """Fix the notation of each column of this kind, and refuse stray and ambiguous cells.

    A column that does not show its notation takes the user's choice, `second`, or else the
    notation that the other columns agree on.
    """
    columns = {n: one.notations for n, one in read.items() if one.kind == kind and one.notations}
    proven = {notations.second for notations in columns.values() if notations.proven}
    if second is None and len(proven) == 1:
        second = proven.pop()
    for name, notations in columns.items():
        notations.prefer(second)
        if notations.doubtful is not None:
            read[name].notes += tuple(_undecided(table, name, notations, kind))
        parsed = notations.parsed
        if parsed.strays or max(-parsed.low, parsed.high) > FLOAT32_MAX:
            row = int((np.abs(parsed.values) > FLOAT32_MAX).argmax())
            typed = name if re.fullmatch(r"[\w.]+", name) else quoted(name, len(name))
            fix = f"Fix the cell, or pass --text {typed} or --ignore {typed}"
            raise table.refusal(name, row, f" among {kind}s. {fix}")


def _undecided(table: Table, name: str, notations: Notations, kind: str) -> list[str]:
    """Refuse a column whose notation nothing shows, or give a note on the one that is assumed."""
    row = notations.doubtful or 0
    if kind == "date":
        problem = ", and no date shows whether the day or the month comes first"
        raise table.refusal(name, row, f"{problem}. Pass --dates dmy or --dates mdy")
    check_decimal_mark(table, name, notations)
    if "," not in (cell := table.frame[name][row]):
        return []
    return [f"column {quoted(name)}: {quoted(cell)} is read as thousands; else pass --decimal ,"]


def _origins(read: Mapping[str, Interpretation]) -> dict[str, float]:
    """What is subtracted from each column: its first value, which no later row can change."""
    firsts = {name: one.notations.parsed.first for name, one in read.items() if one.notations}
    if 2 * sum(map(bool, firsts.values())) > len(firsts):
        return firsts
    # A row that is mostly 0 holds counts. Subtracting from those would make a sparse table dense.
    return {name: first for name, first in firsts.items() if abs(first) >= LARGE}


def _core_kind(read: Interpretation, origin: float, may_be_main_text: bool) -> Any:
    if (notations := read.notations) is None:
        is_rare = read.kind == "text" and not may_be_main_text
        return "ignored" if read.kind in UNUSED else "rare_text" if is_rare else read.kind
    if read.kind == "date":
        return {"date": {"order": "mdy" if notations.second else "dmy", "origin": origin}}
    decimal = "comma" if notations.second else "point"
    return {"number": {"decimal": decimal, "unit": read.unit, "origin": origin}}


def _summary(frame: pl.DataFrame, name: str, read: Interpretation) -> ColumnSummary:
    details = [read.detail]
    if notations := read.notations:
        parsed = notations.parsed
        missing = parsed.missing
        if read.kind == "number" and parsed.finite:
            details.append(f"{parsed.low:.6g} to {parsed.high:.6g} {read.unit}".rstrip())
            details.append("decimal comma" * (notations.second and notations.proven))
        elif read.kind == "date" and notations.matters:
            details.append("month first" if notations.second else "day first")
    else:
        missing = 0 if read.kind in UNUSED else frame[name].null_count()
    if read.kind == "category":
        values = frame[name].drop_nulls().unique().cast(pl.String)
        details.append(counted(len(set(map(_core.normalised, values.to_list()))), "value"))
    if missing:
        details.append(f"{missing:,} missing")
    return ColumnSummary(name, read.kind, ", ".join(filter(None, details)))
