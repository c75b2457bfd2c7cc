"""Finding the columns that a user names.

Two names match if they have the same `column_key`, which drops case, spaces, hyphens and
underscores. The core matches the fields of live contexts by the same key.
"""

import fnmatch
from collections.abc import Iterable, Sequence
from itertools import count, takewhile

from cbhf._core import column_key as column_key
from cbhf._core import well_formed
from cbhf._support.messages import quoted, some

ColumnNames = str | Sequence[str]
"""Columns: a list, or one string with commas between them. `tag_*` stands for several."""


def find_column(columns: Sequence[str], name: str, argument: str = "column") -> str:
    """The one of `columns` that `name` matches. An error names `argument` as the culprit."""
    if name in columns:
        return name
    key = column_key(name)
    if found := [column for column in columns if column_key(column) == key]:
        return found[0]
    hint = ". Fields must be separated by , ; | or a tab" * (len(columns) == 1)
    raise ValueError(f"{argument}: no column {quoted(name)}; there are {some(columns)}{hint}")


def find_columns(columns: Sequence[str], names: ColumnNames | None, argument: str) -> list[str]:
    """All of `columns` that `names` stand for. A name that matches nothing is refused.

    A name also stands for its repeats in the header, and an object's name for its fields.

    >>> find_columns(["Tags", "Tags.1", "user.age", "x1", "x2"], "tags,user,x*", "ignore")
    ['Tags', 'Tags.1', 'user.age', 'x1', 'x2']
    """
    if not (wanted := listed(names, argument)):
        return []
    exact = set(columns)
    # Of several columns with one key, the first is kept.
    by_key = {} if exact.issuperset(wanted) else {column_key(x): x for x in reversed(columns)}

    def named(name: str) -> list[str]:
        if (own := name if name in exact else by_key.get(column_key(name))) is None:
            return []
        return [own, *takewhile(exact.__contains__, (f"{own}.{n}" for n in count(1)))]

    def matching(name: str) -> list[str]:
        pattern, prefix = name.strip().lower(), column_key(name) + "."
        return (
            named(name)
            or [column for column in columns if fnmatch.fnmatchcase(column.lower(), pattern)]
            or [column for column in columns if column_key(column).startswith(prefix)]
            or [find_column(columns, name, argument)]
        )

    found: list[str] = []
    for given in wanted:
        # A column's own name may hold a comma, so the whole name is tried first.
        found += named(given) or [x for name in given.split(",") if name for x in matching(name)]
    return list(dict.fromkeys(found))


def columns_named(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    """Those of `columns` that match one of `names`, of which there may be none."""
    keys = set(map(column_key, names))
    return [column for column in columns if column_key(column) in keys]


def listed(names: ColumnNames | None, argument: str) -> list[str]:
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
    if len(set(given)) == len(given) and all(map(str.isidentifier, given)):
        return list(given)
    repeats: dict[str, int] = {}
    for at, name in enumerate(given):
        name = well_formed(name).replace("\0", " ")  # Arrow ends a name at a NUL.
        # polars would take these for patterns. The added space does not change the name's key.
        is_pattern = name == "*" or (name[:1] == "^" and name[-1] == "$")
        unique = name = name + " " * is_pattern or f"Unnamed: {at}"
        while unique in repeats:
            repeats[name] += 1
            unique = f"{name}.{repeats[name]}"
        repeats[unique] = 0
    return list(repeats)
