"""Writes users' values into messages, shortened and with control characters escaped."""

import json
from collections.abc import Sequence


def quoted(value: object, longest: int = 40) -> str:
    r"""A value in quotation marks, cut to `longest` characters.

    >>> print(quoted("two\nlines"))
    "two\nlines"
    """
    text = str(value)
    cut = text if len(text) <= longest else text[: longest - 1] + "…"
    return json.dumps(cut, ensure_ascii=not cut.isprintable())


def some(values: Sequence[object], most: int = 12) -> str:
    """The first `most` values, quoted, and how many more there are.

    >>> some("abcd", most=2)
    '"a", "b" and 2 more'
    """
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(quoted(value) for value in values[:most]) + more


def counted(count: int, thing: str, things: str = "") -> str:
    """A number with its noun, whose plural is `things` or else `thing` + "s".

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {thing if count == 1 else things or thing + 's'}"


def shown(value: object) -> str:
    r"""A cell or a line, whole, as text that cannot steer the terminal.

    >>> print(shown("red\x1b[31m"), shown(1200), shown(True))
    red\x1b[31m 1,200 yes
    """
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = f"{value:,}" if isinstance(value, int) else str(value)
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)
