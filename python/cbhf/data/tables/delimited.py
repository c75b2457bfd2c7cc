"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

import polars as pl

from cbhf.data.tables.grid import HEAD_ROWS, header_row, under_header
from cbhf.encoding.table import Table, check_size

_SEPARATORS = "\t;,|"
_ONE_COLUMN = "\x1f"
_HEAD_CHARACTERS = 1 << 20
_HEAD_FIELDS = 10_000


def read_delimited(text: str, name: str, expected: Collection[str]) -> Table:
    """Every cell stays a string: which are numbers or dates is for the encoder to say."""
    # The default is 128 KiB a field, less than a pasted e-mail. It can only be set for the process.
    csv.field_size_limit(2**31 - 1)
    hint = re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE)
    if hint:
        text = text[hint.end() - 1 :]
    separator = hint[1] if hint else _separator(text)
    text = _without_backslashes(text, separator)
    head = list(_head(text, separator))
    header = header_row([fields for _, fields in head], expected)
    line, names = head[header]
    check_size(name, text.count("\n"), len(names), len(text))

    frame = None
    # polars takes a quote after a space for text, so it would split `a, "b, c"` in three.
    if not re.search(f'{re.escape(separator)} +"', text[:_HEAD_CHARACTERS]):
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                text.encode(),
                has_header=False,
                separator=separator,
                skip_lines=line - 1,
                infer_schema=False,
            )
    if frame is None:
        frame = _irregular(text, name, separator, header, len(names))

    def records(row: int) -> Iterator[tuple[int, list[str]]]:
        return islice(_records(text, separator), header + row, None)

    grid = Table(
        frame, name, separator=separator, locate=lambda row: f"line {next(records(row))[0]}"
    )
    # A record that is cut short gives a null in the last column, as one that ends in a gap does.
    gaps = (frame.to_series(-1).is_null() & frame.to_series(0).is_not_null()).sum()
    if gaps and names[-1].strip() and gaps > text.count(f"{separator}\n"):
        grid = grid.noting(*islice(_short(records(1), name, len(names)), 1))
    return under_header(grid, 0, expected)


def _without_backslashes(text: str, separator: str) -> str:
    """With quotes doubled, if they can only be read as escaped by backslashes, as in MySQL."""
    if '\\"' not in text or _is_well_quoted(text, separator):
        return text
    doubled = re.sub(r'\\([\\"])', lambda escape: '""' if escape[1] == '"' else "\\", text)
    return doubled if _is_well_quoted(doubled, separator) else text


def _is_well_quoted(text: str, separator: str) -> bool:
    """Whether every quote that opens a cell closes at that cell's end."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        deque(reader, maxlen=0)
    except csv.Error:
        return False
    return True


def _short(records: Iterator[tuple[int, list[str]]], name: str, width: int) -> Iterator[str]:
    for line, fields in records:
        if len(fields) < width and "".join(fields).strip():
            yield (
                f"{name}, line {line}: has {len(fields)} of the {width} fields; in such rows, the "
                "last ones count as missing. If it is a line break within a cell, quote the cell"
            )


def _records(text: str, separator: str, quotes: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line, from 1, and its fields."""
    lines = (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))
    quoting = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting)  # type: ignore[arg-type]
    start = 1
    for fields in reader:
        yield start, fields
        start = reader.line_num + 1


def _head(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The first records: fewer of them if they are very wide, but enough to outnumber a title."""
    fields = 0
    for count, record in enumerate(islice(_records(text, separator), HEAD_ROWS), 1):
        yield record
        fields += len(record[1])
        if count > HEAD_ROWS // 10 and fields > max(_HEAD_FIELDS, 0.8 * count * len(record[1])):
            return


def _separator(text: str) -> str:
    """The one that gives most of the first rows the same number of fields."""

    def evenness(separator: str) -> tuple[float, int]:
        widths = [len(fields) for _, fields in _head(start, separator) if "".join(fields).strip()]
        width, count = (Counter(w for w in widths if w > 1).most_common(1) or [(0, 0)])[0]
        share = count / max(len(widths), 1)
        # Under a first line without it, a separator must be more than the commas of prose.
        return (share, width) if share > 0.6 or widths[:1] > [1] else (0, 0)

    start = text[:_HEAD_CHARACTERS]
    scores = {mark: evenness(mark) if mark in start else (0, 0) for mark in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else _ONE_COLUMN


def _irregular(text: str, name: str, separator: str, header: int, width: int) -> pl.DataFrame:
    """What polars refuses: this reads stray quotes, and names the line of a real fault."""
    # Tab-separated text is often written with no quoting at all, and then every line is whole.
    whole = separator == "\t" and all(
        line.count("\t") == width - 1 for line in text.split("\n")[header:] if line
    )
    rows = []
    # The last line shows whether the file ended inside quotes: it is then no record of its own.
    records = list(islice(_records(text + "\n\0", separator, quotes=not whole), header, None))
    if (last := records.pop())[1] != ["\0"]:
        raise ValueError(f"{name}, line {last[0]}: a quote opens and never closes")
    lines = text.split("\n")
    for (line, fields), (end, _) in zip(records, [*records[1:], last], strict=True):
        if any(field.strip() for field in fields[width:]):
            raise ValueError(
                f"{name}, line {line}: has {len(fields)} fields, but the header has {width}. "
                f"Put quotes around a cell that holds {separator!r}"
            )
        # A record of several lines may be a stray quote that has swallowed rows up to the next.
        if end > line + 1 and not _is_well_quoted("\n".join(lines[line - 1 : end - 1]), separator):
            raise ValueError(
                f"{name}, line {line}: a quote opens and is not closed before a separator"
            )
        rows.append(fields[:width] + [None] * (width - len(fields)))
    schema = {str(at): pl.String for at in range(width)}
    return pl.DataFrame(rows, schema=schema, orient="row")
