"""Whether a column holds numbers, dates, categories, text or lists, or is better left out."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from cbhf import _core
from cbhf._support.messages import quoted
from cbhf.encoding.cells import (
    Notations,
    ParsedColumn,
    cells_of,
    dates_if,
    is_readable,
    numbers_if,
    read_numbers,
)

SAMPLE_ROWS = 200
MOSTLY = 0.8
"""A column with this share of numbers or dates is of that kind, and its other cells are faults."""
FEW_VALUES = 20
"""With no more values than this, a column of numbers and words ("1", "2", "3+") is a category."""
ID_ROWS = 20
"""In fewer rows than this, only its name can show that a column is an id."""
LONG = 1e15
"""Nothing is counted or measured to sixteen digits, so numbers of this size are codes."""

# These match a name in lower case with spaces between its words: "ticketID" is "ticket id".
_ID_NAME = re.compile(r"(^| )(id|uuid|guid|key|index|idx|no|nr|ref)$|^(id |unnamed 0|#$|row$)")
_CODE_NAME = re.compile(r"(^| )(zip|zipcode|postcode|postal|plz|code|sku|phone)( |$)")
_TEXT_NAME = re.compile(r"text|message|subject|body|descr|title|comment|query|question|summary")
_DATE_NAME = re.compile(
    r"(^| )(date|datetime|timestamp|ts|created|updated|opened|closed)( at| on)?$"
)
_NAME_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NAME_WORD = re.compile(r"[^\W_]+|#")
_UNIT = r"^[-+]?[\d.,\s]*\d\s?([\p{L}°][\p{L}/²³]{0,7})$"


@dataclass(slots=True)
class Interpretation:
    """How one column will be read.

    Attributes:
        kind: number, date, category, text, list, label or left out.
        detail: What `cbhf data info` says of it.
        notations: The parsed cells, if it holds numbers or dates.
        unit: What its numbers end in, such as "kg".
        notes: What the user should be told.
    """

    kind: str
    detail: str = ""
    notations: Notations | None = None
    unit: str = ""
    notes: tuple[str, ...] = ()


def are_plain_amounts(name: str, numbers: Notations) -> bool:
    """Whether a column of numbers is certain to be read as such, without a look at its cells."""
    parsed = numbers.parsed
    is_odd = parsed.whole or parsed.strays or name.startswith("Unnamed: ")
    return not (is_odd or _DATE_NAME.search(_words_of(name)))


def interpret(column: pl.Series, chosen: str | None, numbers: Notations | None) -> Interpretation:
    """Decide what a column holds.

    Args:
        column: The cells.
        chosen: The option, if any, in which the user named this column.
        numbers: The column's numbers, if it is known to hold nothing else.
    """
    if chosen == "ignore":
        return Interpretation("left out", "as asked")
    if not is_readable(dtype := column.dtype):
        return _left_out(column, "it holds bytes or nested lists")
    if type(dtype) is pl.List:
        return Interpretation("list")
    if chosen in ("text", "category"):
        return Interpretation(chosen)
    if chosen == "number":
        return _as_numbers(column) or Interpretation("number", notations=read_numbers(column))
    if not column.count():
        return _left_out(column, "it is empty")
    if column.name.startswith("Unnamed: ") and is_mostly_empty(column):
        return _left_out(column, "it has no name and is mostly empty", "--text or --number")
    if type(dtype) in {pl.Categorical, pl.Enum, pl.Boolean}:
        return Interpretation("category")

    name = _words_of(column.name)
    is_date = dtype.is_temporal() and type(dtype) is not pl.Duration
    # Only its name tells a spreadsheet's serial day or a Unix time from any other number.
    is_date = is_date or bool(_DATE_NAME.search(name) and dates_if(sample_of(column), 1))
    if not is_date:
        read = Interpretation("number", notations=numbers) if numbers else _as_numbers(column)
        if read:
            return _unless_codes(column, name, read)
    if dates_if(sample := sample_of(column), MOSTLY):
        return Interpretation("date", notations=dates_if(column, 0))
    if mostly_spells(sample := sample.cast(pl.String), list):
        return Interpretation("list")
    return _as_words(column, name, sample)


def _words_of(name: str) -> str:
    spaced = name if name.islower() else _NAME_HUMP.sub(" ", name).lower()
    return " ".join(_NAME_WORD.findall(spaced))


def is_mostly_empty(column: pl.Series) -> bool:
    return 2 * column.count() < len(column)


def sample_of(column: pl.Series, size: int = SAMPLE_ROWS) -> pl.Series:
    """At most `size` of the filled cells, evenly spread."""
    filled = column.drop_nulls() if column.has_nulls() else column
    return filled.gather_every(len(filled) // size + 1)


def mostly_spells(column: pl.Series, kind: type) -> bool:
    """Whether most cells of a column of text spell a dict, or a list of plain values."""

    def is_kind(value: object) -> bool:
        is_nested = isinstance(value, list) and any(isinstance(x, list | dict) for x in value)
        return isinstance(value, kind) and not is_nested

    cells = [cell for cell in sample_of(column, 20) if not _core.is_missing_name(cell)]
    return 2 * sum(is_kind(_core.literal(cell, bare=True)) for cell in cells) > len(cells)


def _as_numbers(column: pl.Series) -> Interpretation | None:
    # Most columns of numbers have no stray cell, and any other column soon shows one.
    if notations := numbers_if(column, 1 if type(column.dtype) is pl.String else 0):
        return Interpretation("number", notations=notations)
    sample, unit = sample_of(column), ""
    if not numbers_if(sample, MOSTLY):
        units = sample.str.extract(_UNIT).drop_nulls().unique()
        if len(units) != 1 or not numbers_if(sample, MOSTLY, unit := units[0]):
            return None
    return Interpretation("number", notations=numbers_if(column, 0, unit), unit=unit)


def _unless_codes(column: pl.Series, name: str, numbers: Interpretation) -> Interpretation:
    """Keep a column as `numbers`, unless its digits are ids, codes or parts of words."""
    assert numbers.notations is not None
    parsed = numbers.notations.parsed
    if parsed.whole and (codes := _as_codes(column, name, parsed)):
        return codes
    if parsed.strays and column.dtype == pl.String:
        if _TEXT_NAME.search(name):
            return Interpretation("text")
        if column.n_unique() <= min(FEW_VALUES, column.count() // 2):
            return Interpretation("category")
    return numbers


def _as_codes(column: pl.Series, name: str, whole: ParsedColumn) -> Interpretation | None:
    """Whole numbers that are no amounts: ids if nearly all differ, and otherwise categories."""
    count, has_id_name = whole.finite, _ID_NAME.search(name)
    is_long = max(-whole.low, whole.high) >= LONG and not (np.abs(whole.values) < LONG).any()
    may_count_rows = count >= ID_ROWS and count - 1 <= whole.high - whole.low < 1.25 * count
    if is_long or has_id_name or may_count_rows:
        finite = (values := whole.values)[np.isfinite(values)]
        distinct = column.n_unique() if is_long else len(np.unique(finite))
        if distinct > 0.9 * count if is_long or has_id_name else distinct == count:
            return _left_out(column, "it looks like an id", "--number")
    padded = type(column.dtype) is pl.String and cells_of(sample_of(column)).has_leading_zeros()
    is_code = padded or is_long or has_id_name or _CODE_NAME.search(name)
    return Interpretation("category") if is_code else None


def _as_words(column: pl.Series, name: str, sample: pl.Series) -> Interpretation:
    """Tell free text from categories and ids, by how long and how varied the cells are."""
    # In scripts that are written without spaces, each character counts as a word.
    words = sample.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[^\s\p{Han}]+")
    length, variety = words.to_numpy().mean(), column.n_unique() / column.count()
    if length >= 3 or _TEXT_NAME.search(name):
        return Interpretation("text")
    has_digits = sample.str.contains(r"\d").to_numpy().mean() >= 0.9
    is_code = has_digits and length < 1.1 and column.count() >= ID_ROWS
    if variety > 0.9 and (is_code or _ID_NAME.search(name)):
        return _left_out(column, "it looks like an id", "--category")
    return Interpretation("text" if variety > 0.5 and column.count() >= ID_ROWS else "category")


def _left_out(column: pl.Series, reason: str, option: str = "") -> Interpretation:
    remedy = f"; {option} keeps it" if option else ""
    note = f"column {quoted(column.name)} is left out: {reason}{remedy}"
    return Interpretation("left out", reason, notes=(note,))
