"""The one rule for matching column names."""

import fnmatch
import unicodedata
from collections.abc import Collection, Sequence

from cbhf._support.messages import quoted, some

Names = str | Sequence[str]
"""Columns: a list, or one string with commas between them. `tag_*` stands for several."""


def column_key(name: str) -> str:
    """A name without its case, spaces, hyphens and underscores. Names with one key match.

    >>> column_key("Ticket ID") == column_key("ticket_id")
    True
    """
    lower = unicodedata.normalize("NFKC", name).lower()
    return "".join(lower.split()).replace("_", "").replace("-", "")


def find_column(columns: Sequence[str], name: str, argument: str = "column") -> str:
    """The one of `columns` that `name` matches. An error names `argument` as the culprit."""
    if name in columns:
        return name
    key = column_key(name)
    if found := [column for column in columns if column_key(column) == key]:
        return found[0]
    hint = ". Fields must be separated by , ; | or a tab" * (len(columns) == 1)
    raise ValueError(f"{argument}: no column {quoted(name)}; there are {some(columns)}{hint}")


def find_columns(columns: Sequence[str], names: Names | None, argument: str) -> list[str]:
    """All of `columns` that `names` stand for. A name that matches nothing is refused."""
    exact = set(columns)
    if exact.issuperset(wanted := listed(names, argument)):
        return list(dict.fromkeys(wanted))
    keys = set(map(column_key, columns))
    found: list[str] = []
    for given in wanted:
        # A column's own name may hold a comma or a star, so the whole name is tried first.
        for name in [given] if column_key(given) in keys else filter(None, given.split(",")):
            matches = [] if column_key(name) in keys else _matching(columns, name)
            found += matches or [name if name in exact else find_column(columns, name, argument)]
    return list(dict.fromkeys(found))


def _matching(columns: Collection[str], pattern: str) -> list[str]:
    pattern = pattern.strip().lower()
    return [column for column in columns if fnmatch.fnmatchcase(column.lower(), pattern)]


def listed(names: Names | None, argument: str) -> list[str]:
    """An option that takes one name or several, as a list."""
    if names is None or isinstance(names, str | int):
        return [] if names in (None, "") else [str(names)]
    if not hasattr(names, "__iter__"):
        raise TypeError(f"{argument} must be the name of a column, or a list, not {names!r}")
    return [str(name) for name in names]


def distinct_names(given: Sequence[str]) -> list[str]:
    """Names that a frame can take, chosen as pandas would.

    >>> distinct_names(["a", "", "a"])
    ['a', 'Unnamed: 1', 'a.1']
    """
    repeats: dict[str, int] = {}
    for at, name in enumerate(given):
        # polars would take these for patterns. The added space does not change the name's key.
        is_pattern = name == "*" or (name[:1] == "^" and name[-1] == "$")
        unique = name = name + " " * is_pattern or f"Unnamed: {at}"
        while unique in repeats:
            repeats[name] += 1
            unique = f"{name}.{repeats[name]}"
        repeats[unique] = 0
    return list(repeats)
