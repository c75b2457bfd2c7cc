"""Any file of a table, or a frame, as a `Table`. The content tells the format."""

import codecs
import json
import os
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from cbhf.data.source import Source, source_of
from cbhf.data.tables.delimited import read_delimited
from cbhf.data.tables.records import (
    Records,
    is_fasttext,
    is_json,
    json_records,
    read_fasttext,
    read_json,
)
from cbhf.data.tables.workbook import read_workbook
from cbhf.encoding.frames import as_frame, tidied
from cbhf.encoding.table import Table

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEAD_CHARACTERS = 1 << 18


def open_table(
    source: Any,
    *,
    expected: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Parse a file, or take a frame.

    Titles, totals and empty rows are dropped. Names and cells are trimmed, and empty cells become
    null. The cells of delimited text and of workbooks are all strings.

    Args:
        source: A path, a frame of pandas, polars or Arrow, a list of dicts or a dict of lists.
        expected: Names of columns known to be there, which help to find the header and the sheet.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file that is not Unicode, such as "cp1252".

    Raises:
        ValueError: The file is damaged or faulty. The message names the line, if it has one.
    """
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike | Source):
        return tidied(Table(as_frame(source)), is_flat=True)
    file = source_of(source)
    name, content = str(file), file.read_bytes()
    if content.startswith(_WORKBOOK_STARTS):
        return replace(read_workbook(content, name, expected, sheet), for_excel=True)
    if sheet is not None:
        raise ValueError(f"sheet: applies to workbooks, and {name} is none")
    if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or b"\0" in content[:4096]):
        try:
            return tidied(Table(pl.read_parquet(content), name))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise ValueError(f"{name}: is damaged or cut short ({error})") from None
    encoding = encoding or json.detect_encoding(content)
    text = _decoded(content, name, encoding)
    del content
    if not re.search(r"[^\s,;|]", text):
        raise ValueError(f"{name}: is empty")
    if is_json(text):
        table = read_json(text, name)
    elif is_fasttext(text):
        table = read_fasttext(text, name)
    else:
        table = read_delimited(text, name, expected)
    return replace(table, for_excel=codecs.lookup(encoding).name != "utf-8")


def read_frame(source: Any, **options: Any) -> pl.DataFrame:
    """The frame of `open_table`, which takes the same arguments."""
    return open_table(source, **options).frame


def open_records(
    source: Source, pattern: str, keys: Collection[str], encoding: str | None
) -> Records | None:
    """The rows of a JSON file as they are, which a table would take apart into columns.

    It is None unless the file is JSON, and `pattern` occurs near its start. For `keys`, see
    `json_records`.
    """
    with replace(source, encoding=encoding).text() as head:
        if not re.search(pattern, head.read(_HEAD_CHARACTERS)):
            return None
    content = source.read_bytes()
    text = _decoded(content, str(source), encoding or json.detect_encoding(content))
    return json_records(text, str(source), keys) if is_json(text) else None


def _decoded(content: bytes, name: str, encoding: str) -> str:
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"encoding: {encoding!r} is unknown") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{name}, line {line}: is not {encoding} text. Save it as UTF-8, or name its "
            "encoding: Excel's plain CSV in western Europe and America is --encoding cp1252"
        ) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\ufeff" in text:  # Each of several files, joined end to end, brings its own mark.
        text = text.replace("\n\ufeff", "\n")
    if text.startswith("```"):  # Copied with its code fence. Blank lines keep the line numbers.
        text = re.sub(r"\A```.*|```\s*\Z", "", text)
    return text
