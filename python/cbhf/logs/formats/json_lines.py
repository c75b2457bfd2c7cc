"""JSON Lines whose records a table would take apart, such as those with a dict of candidates."""

import json
from collections.abc import Iterator
from typing import Any

from cbhf.data.source import Source
from cbhf.data.tables.records import is_json

_HEAD_CHARACTERS = 1 << 24
_HEAD_LINES = 20


def first_records(source: Source) -> list[dict[str, Any]]:
    """The objects on the first lines, if the file is JSON Lines."""
    with source.text() as text:
        if not is_json(head := text.read(1 << 12)):
            return []
        lines = (head + text.read(_HEAD_CHARACTERS)).split("\n", _HEAD_LINES)[:_HEAD_LINES]
    return [record for record in map(_parsed, lines) if record is not None]


def records(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    """The number of each line that is not blank or a comment, and its object."""
    with source.text() as text:
        for number, line in enumerate(text, 1):
            if (record := _parsed(line)) is not None:
                yield number, record
            elif line.strip()[:2] not in ("", "//"):
                raise ValueError(f"{source}, line {number}: is not one whole JSON object")


def _parsed(line: str) -> dict[str, Any] | None:
    try:
        # Each of several files, joined end to end, brings its own byte-order mark.
        value = json.loads(line.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
