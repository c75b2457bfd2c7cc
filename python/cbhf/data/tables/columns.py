"""Which columns are numbers, dates, categories or text, and which are better left out."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf import _core
from cbhf.contexts import Contexts, Embed
from cbhf.data.dataset import Column
from cbhf.data.tables.cells import (
    Parsed,
    Reading,
    cells_of,
    dates_if,
    is_readable,
    numbers_if,
    read_numbers,
)
from cbhf.data.tables.opening import open_table
from cbhf.data.tables.table import Names, Table, find_columns
from cbhf.data.wording import counted, quoted

SAMPLE_ROWS = 200
MOSTLY = 0.8
"""A column with this share of numbers or dates is one of them, and its other cells are faults."""
FEW_VALUES = 20
"""With no more values than this, a column of numbers and words ("1", "2", "3+") is a category."""
ID_ROWS = 20
"""In fewer rows than this, only its name can show that a column is an id."""
LONG = 1e15
LARGEST = float(np.finfo(np.float32).max)
LARGE = 1000
"""A first number of this size is a year, a day or an amount, and no count."""

# "ticketID" and "ticket_id" become "ticket id".
_NAME_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NAME_WORD = re.compile(r"[^\W_]+|#")
_ID_NAME = re.compile(r"(^| )(id|uuid|guid|key|index|idx|no|nr|ref)$|^(id |unnamed|#$|row$)")
_CODE_NAME = re.compile(r"(^| )(zip|zipcode|postcode|postal|plz|code|sku|phone)( |$)")
_TEXT_NAME = re.compile(r"text|message|subject|body|descr|title|comment|query|question|summary")
_DATE_NAME = re.compile(
    r"(^| )(date|datetime|timestamp|ts|created|updated|opened|closed)( at| on)?$"
)
_UNIT = r"^[-+]?[\d.,\s]*\d\s?([\p{L}°][\p{L}/²³]{0,7})$"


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


@dataclass
class _Verdict:
    kind: str
    detail: str = ""
    reading: Reading | None = None
    unit: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Layout:
    """How a table's columns are read: as an encoder, and in words."""

    core: _core.Encoder
    columns: list[Column]
    notes: list[str]
    numbers: dict[str, NDArray[np.float64]]
    """The columns of numbers as they were parsed, which spares the encoder doing so again."""


def encoder_for(source: Any, *, embed: Embed = False, **choices: Any) -> Contexts:
    """The encoder for the rows of a table or a frame. `choices` are those of `read_table`."""
    return Contexts(embed, core=layout_of(open_table(source), Choices(**choices)).core)


def layout_of(table: Table, choices: Choices, labels: Mapping[str, str] | None = None) -> Layout:
    """`labels` describes each column that holds labels."""
    verdicts = {name: _Verdict("label", detail) for name, detail in (labels or {}).items()}
    chosen: dict[str, str] = dict.fromkeys(verdicts, "label")
    for option in ("ignore", "text", "category", "number"):
        for name in find_columns(table.frame, getattr(choices, option), option):
            if chosen.setdefault(name, option) != option:
                raise ValueError(f"{option}: column {quoted(name)} is also given as {chosen[name]}")
    verdicts = {
        column.name: verdicts.get(column.name) or _judge(column, chosen.get(column.name))
        for column in table.frame
    }
    used = [name for name, verdict in verdicts.items() if verdict.kind not in ("label", "left out")]
    only = used[0] if len(used) == 1 else None
    if only and only not in chosen and table.frame[only].dtype == pl.String:
        # So that a table of short texts takes plain text, and unseen ones still give features.
        verdicts[only] = verdicts[only] if verdicts[only].reading else _Verdict("text")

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


def _judge(column: pl.Series, chosen: str | None) -> _Verdict:
    if chosen == "ignore":
        return _Verdict("left out", "as asked")
    if not is_readable(dtype := column.dtype):
        return _left_out(column, "it holds bytes or nested lists")
    if type(dtype) is pl.List:
        return _Verdict("list")
    if chosen in ("text", "category"):
        return _Verdict(chosen)
    if chosen == "number":
        return _numbers(column) or _Verdict("number", reading=read_numbers(column))
    if not column.count():
        return _left_out(column, "it is empty")
    if type(dtype) in {pl.Categorical, pl.Enum, pl.Boolean}:
        return _Verdict("category")

    name = " ".join(_NAME_WORD.findall(_NAME_HUMP.sub(" ", column.name))).lower()
    is_date = dtype.is_temporal() and type(dtype) is not pl.Duration
    # Only its name tells a serial day or a Unix time from any other number.
    is_date = is_date or bool(_DATE_NAME.search(name) and dates_if(_sample(column), 1))
    if not is_date and (verdict := _numbers(column)):
        return _refined(column, name, verdict)
    if dates_if(sample := _sample(column), MOSTLY):
        return _Verdict("date", reading=dates_if(column, 0))
    return _words(column, name, sample.cast(pl.String))


def _sample(column: pl.Series) -> pl.Series:
    filled = column.drop_nulls() if column.has_nulls() else column
    return filled.gather_every(len(filled) // SAMPLE_ROWS + 1)


def _numbers(column: pl.Series) -> _Verdict | None:
    # Most columns of numbers have no stray cell, and any other column soon shows one.
    if reading := numbers_if(column, 1 if type(column.dtype) is pl.String else 0):
        return _Verdict("number", reading=reading)
    sample, unit = _sample(column), ""
    if not numbers_if(sample, MOSTLY):
        units = sample.str.extract(_UNIT).drop_nulls().unique()
        if len(units) != 1 or not numbers_if(sample, MOSTLY, unit := units[0]):
            return None
    return _Verdict("number", reading=numbers_if(column, 0, unit), unit=unit)


def _refined(column: pl.Series, name: str, numbers: _Verdict) -> _Verdict:
    """Not all digits are amounts: some number the rows, and some are codes."""
    assert numbers.reading is not None
    parsed = numbers.reading.parsed
    if parsed.whole and (verdict := _code(column, name, parsed)):
        return verdict
    if parsed.strays and column.dtype == pl.String:
        if _TEXT_NAME.search(name):
            return _Verdict("text")
        if column.n_unique() <= min(FEW_VALUES, column.count() // 2):
            return _Verdict("category")
    return numbers


def _code(column: pl.Series, name: str, whole: Parsed) -> _Verdict | None:
    count, has_id_name = whole.finite, _ID_NAME.search(name)
    # Nothing is counted or measured to sixteen digits, and float64 would merge such codes.
    is_long = max(-whole.low, whole.high) >= LONG and not (np.abs(whole.values) < LONG).any()
    may_count_rows = count >= ID_ROWS and count - 1 <= whole.high - whole.low < 1.25 * count
    if is_long or has_id_name or may_count_rows:
        finite = whole.values[np.isfinite(whole.values)]
        distinct = column.n_unique() if is_long else len(np.unique(finite))
        if distinct > 0.9 * count if is_long or has_id_name else distinct == count:
            return _id(column, "--number")
    padded = type(column.dtype) is pl.String and cells_of(_sample(column)).has_leading_zeros()
    is_code = padded or is_long or has_id_name or _CODE_NAME.search(name)
    return _Verdict("category") if is_code else None


def _words(column: pl.Series, name: str, sample: pl.Series) -> _Verdict:
    # Each sign of a script without spaces counts as a word.
    words = sample.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[^\s\p{Han}]+")
    counts, variety = words.to_numpy(), column.n_unique() / column.count()
    has_digits = sample.str.contains(r"\d").to_numpy().mean() >= 0.9
    if variety > 0.9 and counts.mean() < 3 and not _TEXT_NAME.search(name):
        is_code = has_digits and counts.mean() < 1.1 and column.count() >= ID_ROWS
        if is_code or _ID_NAME.search(name):
            return _id(column, "--category")
    if counts.mean() >= 3 or _TEXT_NAME.search(name):
        return _Verdict("text")
    return _Verdict("text" if variety > 0.5 and column.count() >= ID_ROWS else "category")


def _id(column: pl.Series, option: str) -> _Verdict:
    return _left_out(column, "it looks like an id", f"; {option} keeps it")


def _left_out(column: pl.Series, reason: str, remedy: str = "") -> _Verdict:
    note = f"column {quoted(column.name)} is left out: {reason}{remedy}"
    return _Verdict("left out", reason, notes=[note])


def _settle(table: Table, verdicts: Mapping[str, _Verdict], kind: str, second: bool | None) -> None:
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


def _origins(verdicts: Mapping[str, _Verdict]) -> dict[str, float]:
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


def _core_kind(verdict: _Verdict, origin: float) -> Any:
    if (reading := verdict.reading) is None:
        return "ignored" if verdict.kind in ("label", "left out") else verdict.kind
    if verdict.kind == "date":
        return {"date": {"order": "mdy" if reading.second else "dmy", "origin": origin}}
    decimal = "comma" if reading.second else "point"
    return {"number": {"decimal": decimal, "unit": verdict.unit, "origin": origin}}


def _described(column: pl.Series, verdict: _Verdict) -> Column:
    details, missing = [verdict.detail], column.null_count()
    if verdict.kind in ("label", "left out"):
        missing = 0
    elif verdict.kind == "category":
        values = column.drop_nulls().unique().cast(pl.String).str.to_lowercase()
        details.append(counted(values.n_unique(), "value"))
    elif reading := verdict.reading:
        _, missing, _, low, high, _ = reading.parsed
        if verdict.kind == "number" and missing < len(column):
            details.append(f"{low:.6g} to {high:.6g} {verdict.unit}".rstrip())
            details.append("decimal comma" * (reading.second and reading.proven))
        elif reading.proven or reading.doubtful is not None:
            details.append("month first" if reading.second else "day first")
    details.append(f"{missing:,} missing" * bool(missing))
    return Column(column.name, verdict.kind, ", ".join(filter(None, details)))
