"""How the columns of a table are read: their notations are settled, and become an encoder."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf import _core
from cbhf._support.messages import counted, quoted
from cbhf.encoding.column_names import Names, find_columns
from cbhf.encoding.kinds import Verdict, judge
from cbhf.encoding.table import Table

LARGEST = float(np.finfo(np.float32).max)
LARGE = 1000
"""A first number of this size is a year, a day or an amount, and no count."""


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user has settled: the kind of some columns, and how to read ambiguous cells."""

    ignore: Names = ()
    text: Names = ()
    category: Names = ()
    number: Names = ()
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {self.decimal!r}')
        if self.dates not in (None, "dmy", "mdy"):
            raise ValueError(f'dates must be "dmy" or "mdy", not {self.dates!r}')


@dataclass(frozen=True)
class Column:
    """How one column of a table was read."""

    name: str
    kind: str
    """number, date, category, text, list, label or left out."""
    detail: str


@dataclass(frozen=True)
class Layout:
    """How a table's columns are read: as an encoder, and in words."""

    core: _core.Encoder
    columns: list[Column]
    notes: list[str]
    numbers: dict[str, NDArray[np.float64]]
    """The columns of numbers as they were parsed, which spares the encoder doing so again."""


def layout_of(table: Table, choices: Choices, labels: Mapping[str, str] | None = None) -> Layout:
    """`labels` describes each column that holds labels."""
    verdicts = {name: Verdict("label", detail) for name, detail in (labels or {}).items()}
    chosen: dict[str, str] = dict.fromkeys(verdicts, "label")
    for option in ("ignore", "text", "category", "number"):
        for name in find_columns(table.frame.columns, getattr(choices, option), option):
            if chosen.setdefault(name, option) != option:
                raise ValueError(f"{option}: column {quoted(name)} is also given as {chosen[name]}")
    verdicts = {
        column.name: verdicts.get(column.name) or judge(column, chosen.get(column.name))
        for column in table.frame
    }
    used = [name for name, verdict in verdicts.items() if verdict.kind not in ("label", "left out")]
    only = used[0] if len(used) == 1 else None
    if only and only not in chosen and table.frame[only].dtype == pl.String:
        # So that a table of short texts takes plain text, and unseen ones still give features.
        verdicts[only] = verdicts[only] if verdicts[only].reading else Verdict("text")

    _settle(table, verdicts, "number", None if choices.decimal is None else choices.decimal == ",")
    _settle(table, verdicts, "date", None if choices.dates is None else choices.dates == "mdy")
    origins = _origins(verdicts)
    schema = [
        {"name": name, "kind": _core_kind(verdict, origins.get(name, 0.0))}
        for name, verdict in verdicts.items()
    ]
    return Layout(
        _core.Encoder.of_columns(json.dumps(schema)),
        list(map(_described, table.frame, verdicts.values())),
        [note for verdict in verdicts.values() for note in verdict.notes],
        {n: v.reading.values for n, v in verdicts.items() if v.reading and v.kind == "number"},
    )


def _settle(table: Table, verdicts: Mapping[str, Verdict], kind: str, second: bool | None) -> None:
    """Fixes the notation of each column of this kind, and refuses stray and ambiguous cells."""
    readings = {name: v.reading for name, v in verdicts.items() if v.kind == kind and v.reading}
    shown = {reading.second for reading in readings.values() if reading.proven}
    if second is None and len(shown) == 1:
        second = shown.pop()
    for name, reading in readings.items():
        if not reading.proven and second is not None:
            reading.second = second
        elif reading.doubtful is not None:
            verdicts[name].notes += _undecided(table, name, reading.doubtful, kind)
        if (parsed := reading.parsed).strays or max(-parsed.low, parsed.high) > LARGEST:
            row = int((np.abs(parsed.values) > LARGEST).argmax())
            typed = name if re.fullmatch(r"[\w.]+", name) else quoted(name, len(name))
            fix = f"Fix the cell, or pass --text {typed} or --ignore {typed}"
            raise table.refusal(name, row, f" among {kind}s. {fix}")


def _undecided(table: Table, name: str, row: int, kind: str) -> list[str]:
    if kind == "date":
        problem = ", and no date shows whether the day or the month comes first"
        raise table.refusal(name, row, f"{problem}. Pass --dates dmy or --dates mdy")
    # Spreadsheets separate with semicolons just where the comma is the decimal mark.
    if table.separator == ";":
        problem = ", and no number shows whether that mark starts a fraction or groups thousands"
        raise table.refusal(name, row, f"{problem}. Pass --decimal . or --decimal ,")
    if "," in (cell := table.frame[name][row]):
        return [
            f"column {quoted(name)}: {quoted(cell)} is read as thousands; else pass --decimal ,"
        ]
    return []


def _origins(verdicts: Mapping[str, Verdict]) -> dict[str, float]:
    """Each column's first number or date, which no later row can change."""
    firsts = {
        name: next(filter(math.isfinite, map(float, v.reading.values)), 0.0)
        for name, v in verdicts.items()
        if v.reading and len(v.reading.values)
    }
    if 2 * sum(map(bool, firsts.values())) > len(firsts):
        return firsts
    # A row that is mostly 0 holds counts, whose columns an origin would fill.
    return {name: first for name, first in firsts.items() if abs(first) >= LARGE}


def _core_kind(verdict: Verdict, origin: float) -> Any:
    if (reading := verdict.reading) is None:
        return "ignored" if verdict.kind in ("label", "left out") else verdict.kind
    if verdict.kind == "date":
        return {"date": {"order": "mdy" if reading.second else "dmy", "origin": origin}}
    decimal = "comma" if reading.second else "point"
    return {"number": {"decimal": decimal, "unit": verdict.unit, "origin": origin}}


def _described(column: pl.Series, verdict: Verdict) -> Column:
    details, missing = [verdict.detail], column.null_count()
    if verdict.kind in ("label", "left out"):
        missing = 0
    elif verdict.kind == "category":
        values = column.drop_nulls().unique().cast(pl.String).str.normalize("NFKC")
        details.append(counted(values.str.to_lowercase().n_unique(), "value"))
    elif reading := verdict.reading:
        _, missing, _, low, high, _ = reading.parsed
        if verdict.kind == "number" and missing < len(column):
            details.append(f"{low:.6g} to {high:.6g} {verdict.unit}".rstrip())
            details.append("decimal comma" * (reading.second and reading.proven))
        elif reading.proven or reading.doubtful is not None:
            details.append("month first" if reading.second else "day first")
    details.append(f"{missing:,} missing" * bool(missing))
    return Column(column.name, verdict.kind, ", ".join(filter(None, details)))
