"""JSON Lines, and one JSON array of objects."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from cbhf.encoding.frames import frame_of_records, tidied
from cbhf.encoding.table import Table, check_size

_MANY_KEYS = 1_000
# On a line that nests hundreds deep, polars takes minutes or overflows its stack.
_MAY_NEST_DEEP = r"(?:[{\[][^\n{\[]*){64}"
_COMMENTS = r"(\s*//.*\n)*+"
_LINE = re.compile(r"^[ \t]*(?!//)\S.*", re.MULTILINE)


def is_json(text: str) -> bool:
    return bool(re.match(_COMMENTS + r'\s*(\[\s*)?\{\s*["}]', text[: 1 << 16]))


def read_records(text: str, name: str) -> Table:
    if array := re.match(_COMMENTS + r"\s*(?=\[)", text):
        records = _parsed(text[array.end() :], name, array[0].count("\n") + 1)
        return tidied(Table(frame_of_records(records, name), name, locate="record {}".format))

    def locate(row: int) -> str:
        return f"line {next(islice(_lines(text), row, None))[0]}"

    frame = None
    # polars takes time in rows × keys to find the schema, before its size can be checked.
    keys = len(set(re.findall(r'"[^"]*"(?=\s*:)', text[: 1 << 20])))
    if keys < _MANY_KEYS and not pl.Series([text]).str.contains(_MAY_NEST_DEEP).item():
        with suppress(pl.exceptions.PolarsError):
            lazy = pl.scan_ndjson(text.encode(), infer_schema_length=None)
            check_size(name, text.count("\n"), len(lazy.collect_schema()), len(text))
            frame = lazy.collect()
    if frame is None:
        # Python's parser takes the NaN that Python writes, and names the line of a real fault.
        rows = [_parsed(line.rstrip(", \t"), name, number) for number, line in _lines(text)]
        if odd := [row for row, record in enumerate(rows) if not isinstance(record, dict)]:
            raise ValueError(f"{name}, {locate(odd[0])}: is not a JSON object")
        frame = frame_of_records(rows, name)
    return tidied(Table(frame, name, locate=locate))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments, numbered from 1."""
    return ((n, line) for n, line in enumerate(text.split("\n"), 1) if _LINE.match(line))


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{name}, line {line + error.lineno - 1}"
        raise ValueError(
            f"{place}: is not valid JSON ({error.msg}). Expected one object a line, or one array"
        ) from None
    except RecursionError:
        raise ValueError(f"{name}, line {line}: nests too deep") from None
