"""Records as text: JSON Lines, a JSON document that holds the rows, and fastText's lines."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from cbhf._core import MAX_DEPTH
from cbhf._support.messages import quoted
from cbhf.encoding.frames import frame_of_records, tidied
from cbhf.encoding.table import Table, check_size

_MANY_KEYS = 1_000
# On a line that nests hundreds deep, polars takes minutes or overflows its stack.
_MAY_NEST_DEEP = r"(?:[{\[][^\n{\[]*){64}"
_COMMENT_LINES = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_FASTTEXT_LABEL = r"(?:^|\s)__label__[^\s,]+"


def is_json(text: str) -> bool:
    return bool(re.match(r'(\s*//.*\n)*+\s*(\[\s*)?\{\s*["}]', text[: 1 << 16]))


class Records(NamedTuple):
    """The rows of a JSON text as Python values, with `locate` and `notes` as in a `Table`."""

    rows: list[Any]
    locate: Callable[[int], str]
    notes: tuple[str, ...] = ()


def read_json(text: str, name: str) -> Table:
    """The rows of several objects in turn, as in JSON Lines, or those within a single value."""
    text = _without_comments(text)
    if (frame := _json_lines(text, name)) is not None and frame.height > 1:
        return tidied(Table(frame, name, locate=partial(_locate, text, name)))
    rows, locate, notes = json_records(text, name)
    return tidied(Table(frame_of_records(rows, name), name, notes, locate=locate))


def json_records(text: str, name: str, keys: Collection[str] = ()) -> Records:
    """The rows that `read_json` finds. A single object that has one of the `keys` is one row."""
    text = _without_comments(text)
    # Python's parser takes the NaN that Python writes, and names the line of a real fault.
    values = [value for _, value in _values(text, name)]
    is_row = isinstance(values[0], dict) and not values[0].keys().isdisjoint(keys)
    found = [] if is_row or values[1:] else sorted(_tables_in(values[0]), key=lambda x: -len(x[1]))
    if found:
        path, rows = found[0]
        note = f"read the rows under {quoted(path)}, the longest of several lists"
        return Records(rows, "record {}".format, (note,) * (len(found) > 1))
    if odd := [row for row, record in enumerate(values) if not isinstance(record, dict)]:
        raise ValueError(f"{name}, {_locate(text, name, odd[0])}: is not a JSON object")
    return Records(values, partial(_locate, text, name))


def _without_comments(text: str) -> str:
    """Blank lines take their place, so that line numbers stay right."""
    return _COMMENT_LINES.sub("", text) if "//" in text else text


def _locate(text: str, name: str, row: int) -> str:
    start, _ = next(islice(_values(text, name), row, None))
    return f"line {_line_of(text, start)}"


def _json_lines(text: str, name: str) -> pl.DataFrame | None:
    """The frame of plain JSON Lines, which polars reads fast; None for any other JSON."""
    # polars takes time in rows × keys to find the schema, before its size can be checked.
    keys = len(set(re.findall(r'"[^"]*"(?=\s*:)', text[: 1 << 20])))
    if keys < _MANY_KEYS and not pl.Series([text]).str.contains(_MAY_NEST_DEEP).item():
        with suppress(pl.exceptions.PolarsError):
            lazy = pl.scan_ndjson(text.encode(), infer_schema_length=None)
            check_size(name, text.count("\n"), len(lazy.collect_schema()), len(text))
            return lazy.collect()
    return None


def _values(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value in `text`, and the place at which it starts."""
    decoder, end = json.JSONDecoder(), 0
    while (gap := _BETWEEN_VALUES.match(text, end)) and (start := gap.end()) < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise ValueError(
                f"{name}, line {error.lineno}: is not valid JSON ({error.msg})"
            ) from None
        except RecursionError:
            raise ValueError(f"{name}, line {_line_of(text, start)}: nests too deep") from None
        yield start, value


def _line_of(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def _tables_in(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, list[Any]]]:
    """Each table within a JSON value, as its path and a dict for each row.

    A table is a list of objects, or one of the layouts that pandas and column stores write.
    """
    match value:
        case [first, *_] if isinstance(first, dict) or not depth:
            yield path, value
        case {"columns": [*names], "data": [*rows]} if all(isinstance(x, list) for x in rows):
            yield path, [dict(zip(map(str, names), row, strict=False)) for row in rows]
        case dict() if columns := _as_columns(value):
            yield path, [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
        case dict() if _is_numbered(value) and all(isinstance(x, dict) for x in value.values()):
            yield path, list(value.values())
        case dict() if depth < MAX_DEPTH:
            for key, inner in value.items():
                yield from _tables_in(inner, f"{path}.{key[:40]}" if path else key[:40], depth + 1)


def _as_columns(fields: dict[str, Any]) -> list[list[Any]]:
    """The fields as columns of cells, if there are several and all are equally long."""
    columns = [list(x.values()) if _is_numbered(x) else x for x in fields.values()]
    if len(columns) < 2 or not all(isinstance(column, list) and column for column in columns):
        return []
    are_tables = all(isinstance(column[0], dict) for column in columns)
    return [] if are_tables or len(set(map(len, columns))) > 1 else columns


def _is_numbered(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(map(str.isdecimal, value))


def is_fasttext(text: str) -> bool:
    """Whether the first line holds a label. In a table of such labels, it would be the header."""
    return bool(re.search(_FASTTEXT_LABEL, text[: 1 << 16].lstrip().partition("\n")[0]))


def read_fasttext(text: str, name: str) -> Table:
    """Lines such as `__label__billing I was charged`, as the columns `text` and `label`."""
    lines = pl.Series(text.split("\n"))
    words = lines.str.replace_all(_FASTTEXT_LABEL, "").str.strip_chars_start(" \t,")
    label = pl.element().str.strip_chars(" \t,").str.strip_prefix("__label__")
    labels = lines.str.extract_all(_FASTTEXT_LABEL).list.eval(label)
    if not (labels.list.len() > 1).any():
        labels = labels.list.first()
    frame = pl.DataFrame({"text": words, "label": labels})
    table = tidied(Table(frame, name, locate=lambda row: f"line {row + 1}"))
    blank = lines.str.strip_chars() == ""
    return table.without(blank if table.rows is None else blank[table.rows])
