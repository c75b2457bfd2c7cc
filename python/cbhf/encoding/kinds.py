"""Whether a column is numbers, dates, categories or text, or is better left out."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from cbhf._support.messages import quoted
from cbhf.encoding.cells import (
    Parsed,
    Reading,
    cells_of,
    dates_if,
    is_readable,
    numbers_if,
    read_numbers,
)

SAMPLE_ROWS = 200
MOSTLY = 0.8
"""A column with this share of numbers or dates is one of them, and its other cells are faults."""
FEW_VALUES = 20
"""With no more values than this, a column of numbers and words ("1", "2", "3+") is a category."""
ID_ROWS = 20
"""In fewer rows than this, only its name can show that a column is an id."""
LONG = 1e15
"""Nothing is counted or measured to sixteen digits, and float64 would merge such codes."""

# "ticketID" and "ticket_id" become "ticket id".
_NAME_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NAME_WORD = re.compile(r"[^\W_]+|#")
_ID_NAME = re.compile(r"(^| )(id|uuid|guid|key|index|idx|no|nr|ref)$|^(id |unnamed 0|#$|row$)")
_CODE_NAME = re.compile(r"(^| )(zip|zipcode|postcode|postal|plz|code|sku|phone)( |$)")
_TEXT_NAME = re.compile(r"text|message|subject|body|descr|title|comment|query|question|summary")
_DATE_NAME = re.compile(
    r"(^| )(date|datetime|timestamp|ts|created|updated|opened|closed)( at| on)?$"
)
_UNIT = r"^[-+]?[\d.,\s]*\d\s?([\p{L}°][\p{L}/²³]{0,7})$"


@dataclass
class Verdict:
    kind: str
    detail: str = ""
    reading: Reading | None = None
    unit: str = ""
    notes: list[str] = field(default_factory=list)


def judge(column: pl.Series, chosen: str | None) -> Verdict:
    """`chosen` is the option, if any, that names this column."""
    if chosen == "ignore":
        return Verdict("left out", "as asked")
    if not is_readable(dtype := column.dtype):
        return _left_out(column, "it holds bytes or nested lists")
    if type(dtype) is pl.List:
        return Verdict("list")
    if chosen in ("text", "category"):
        return Verdict(chosen)
    if chosen == "number":
        return _numbers(column) or Verdict("number", reading=read_numbers(column))
    if not column.count():
        return _left_out(column, "it is empty")
    if type(dtype) in {pl.Categorical, pl.Enum, pl.Boolean}:
        return Verdict("category")

    name = " ".join(_NAME_WORD.findall(_NAME_HUMP.sub(" ", column.name))).lower()
    is_date = dtype.is_temporal() and type(dtype) is not pl.Duration
    # Only its name tells a serial day or a Unix time from any other number.
    is_date = is_date or bool(_DATE_NAME.search(name) and dates_if(_sample(column), 1))
    if not is_date and (verdict := _numbers(column)):
        return _refined(column, name, verdict)
    if dates_if(sample := _sample(column), MOSTLY):
        return Verdict("date", reading=dates_if(column, 0))
    return _words(column, name, sample.cast(pl.String))


def _sample(column: pl.Series) -> pl.Series:
    filled = column.drop_nulls() if column.has_nulls() else column
    return filled.gather_every(len(filled) // SAMPLE_ROWS + 1)


def _numbers(column: pl.Series) -> Verdict | None:
    # Most columns of numbers have no stray cell, and any other column soon shows one.
    if reading := numbers_if(column, 1 if type(column.dtype) is pl.String else 0):
        return Verdict("number", reading=reading)
    sample, unit = _sample(column), ""
    if not numbers_if(sample, MOSTLY):
        units = sample.str.extract(_UNIT).drop_nulls().unique()
        if len(units) != 1 or not numbers_if(sample, MOSTLY, unit := units[0]):
            return None
    return Verdict("number", reading=numbers_if(column, 0, unit), unit=unit)


def _refined(column: pl.Series, name: str, numbers: Verdict) -> Verdict:
    """Not all digits are amounts: some number the rows, and some are codes."""
    assert numbers.reading is not None
    parsed = numbers.reading.parsed
    if parsed.whole and (verdict := _code(column, name, parsed)):
        return verdict
    if parsed.strays and column.dtype == pl.String:
        if _TEXT_NAME.search(name):
            return Verdict("text")
        if column.n_unique() <= min(FEW_VALUES, column.count() // 2):
            return Verdict("category")
    return numbers


def _code(column: pl.Series, name: str, whole: Parsed) -> Verdict | None:
    count, has_id_name = whole.finite, _ID_NAME.search(name)
    is_long = max(-whole.low, whole.high) >= LONG and not (np.abs(whole.values) < LONG).any()
    may_count_rows = count >= ID_ROWS and count - 1 <= whole.high - whole.low < 1.25 * count
    if is_long or has_id_name or may_count_rows:
        finite = whole.values[np.isfinite(whole.values)]
        distinct = column.n_unique() if is_long else len(np.unique(finite))
        if distinct > 0.9 * count if is_long or has_id_name else distinct == count:
            return _id(column, "--number")
    padded = type(column.dtype) is pl.String and cells_of(_sample(column)).has_leading_zeros()
    is_code = padded or is_long or has_id_name or _CODE_NAME.search(name)
    return Verdict("category") if is_code else None


def _words(column: pl.Series, name: str, sample: pl.Series) -> Verdict:
    # Each sign of a script without spaces counts as a word.
    words = sample.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[^\s\p{Han}]+")
    counts, variety = words.to_numpy(), column.n_unique() / column.count()
    has_digits = sample.str.contains(r"\d").to_numpy().mean() >= 0.9
    if variety > 0.9 and counts.mean() < 3 and not _TEXT_NAME.search(name):
        is_code = has_digits and counts.mean() < 1.1 and column.count() >= ID_ROWS
        if is_code or _ID_NAME.search(name):
            return _id(column, "--category")
    if counts.mean() >= 3 or _TEXT_NAME.search(name):
        return Verdict("text")
    return Verdict("text" if variety > 0.5 and column.count() >= ID_ROWS else "category")


def _id(column: pl.Series, option: str) -> Verdict:
    return _left_out(column, "it looks like an id", f"; {option} keeps it")


def _left_out(column: pl.Series, reason: str, remedy: str = "") -> Verdict:
    note = f"column {quoted(column.name)} is left out: {reason}{remedy}"
    return Verdict("left out", reason, notes=[note])
