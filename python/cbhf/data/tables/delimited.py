"""Delimited text: CSV, TSV, and fields between semicolons or bars."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, pairwise

import numpy as np
import polars as pl

from cbhf._support.messages import counted
from cbhf.data.tables.grid import HEAD_ROWS, header_row, under_header
from cbhf.encoding.table import Table, check_size

_SEPARATORS = "\t;,|"
_ONE_COLUMN = "\x1f"
_HEAD_CHARACTERS = 1 << 20
_HEAD_FIELDS = 10_000


def read_delimited(text: str, name: str, expected: Collection[str]) -> Table:
    """Every cell stays a string. The encoder decides later which are numbers or dates."""
    # The default limit of 128 KiB a field is less than a pasted e-mail. This setting is global.
    csv.field_size_limit(2**31 - 1)
    hint = re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE)
    if hint:
        text = text[hint.end() - 1 :]
    separator = hint[1] if hint else _separator(text)
    text = _without_backslashes(text, separator)
    head = list(_head(text, separator))
    header = header_row([fields for _, fields in head], expected)
    line, names = head[header]
    content = text.encode()
    lines = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
    lines += text[-1] != "\n"
    check_size(name, lines, len(names), len(text))

    frame = None
    # polars takes a quote after a space for text, so it would split `a, "b, c"` in three.
    if '"' not in text or not re.search(f'{re.escape(separator)} +"', text[:_HEAD_CHARACTERS]):
        with suppress(pl.exceptions.PolarsError):
            options = {"separator": separator, "skip_lines": line - 1, "infer_schema": False}
            frame = pl.read_csv(content, has_header=False, **options)  # type: ignore[arg-type]
    del content
    # Many programs write tab-separated text with no quoting at all. A quote is then plain text.
    is_whole = partial(_has_whole_lines, text, separator, line, len(names))
    quotes = not (frame is None and separator == "\t" and is_whole())
    if frame is None:
        frame = _irregular(text, name, separator, header, len(names), quotes)

    def records(row: int) -> Iterator[tuple[int, list[str]]]:
        return islice(_records(text, separator, quotes), header + row, None)

    suspects = dict(_swallowed_rows(frame, separator)) if frame.height <= lines - line else {}
    if suspects:
        proven = [row for row, is_proven in suspects.items() if is_proven]
        # Prose has commas in the right places by chance, but hardly tabs, unless it is tiny.
        if (proven or (separator == "\t" and lines > 5)) and is_whole():
            frame = _irregular(text, name, separator, header, len(names), quotes := False)
        elif proven:
            raise ValueError(
                f"{name}, line {next(records(proven[0]))[0]}: a quote opens, and the rows up to "
                "the next quote would be one cell. Quote the whole cell, and double its own quote"
            )

    grid = Table(
        frame, name, separator=separator, locate=lambda row: f"line {next(records(row))[0]}"
    )
    # Cells of many lines are common. They get a note only if those lines could be rows.
    if 0 < 2 * (frame.height - 1) <= lines - line and (suspects or is_whole()):
        grid = grid.noting(
            f"{name}: its {lines:,} lines hold only {counted(frame.height - 1, 'row')}, since "
            "quoted cells span several lines. If they should not, look for a stray quote"
        )
    # A record that is cut short gives a null in the last column, as one that ends in a gap does.
    gaps = (frame.to_series(-1).is_null() & frame.to_series(0).is_not_null()).sum()
    if gaps and names[-1].strip() and gaps > text.count(f"{separator}\n"):
        grid = grid.noting(*islice(_short(records(1), name, len(names)), 1))
    return under_header(grid, 0, expected)


def _has_whole_lines(text: str, separator: str, first: int, width: int) -> bool:
    """Whether each line from the `first` on has `width` fields, if quotes are plain text."""
    lines = text.split("\n")[first - 1 :]
    return all(line.count(separator) == width - 1 for line in lines if line.strip())


def _swallowed_rows(frame: pl.DataFrame, separator: str) -> Iterator[tuple[int, bool]]:
    """Each row in which a stray quote may have made one cell of several of the file's rows.

    Every line break in such a cell has a row's worth of fields around it. The second result says
    whether that is proven: at most breaks, one of those fields is a value of its column, such as a
    label.
    """
    width = frame.width
    for at, column in enumerate(frame):
        spans = column.str.contains("\n", literal=True) & column.str.contains(
            separator, literal=True
        )
        for row in spans.arg_true():
            lines = (separator * at + column[row]).split("\n")
            fields = [line.split(separator) for line in lines if line]
            if any(len(own) != width for own in fields[:-1]) or len(fields[-1]) > width:
                continue
            # The other columns' cells around each break: the end of a row, and the start of one.
            breaks = [
                [*enumerate(before)][at + 1 :] + [*enumerate(after)][:at]
                for before, after in pairwise(fields)
            ]
            if breaks and all(any(cell for _, cell in cells) for cells in breaks):
                known = (any(x in frame[:1000, c] for c, x in cells if x) for cells in breaks)
                yield row, 2 * sum(known) > len(breaks)


def _without_backslashes(text: str, separator: str) -> str:
    """The text with its quotes doubled, if it escapes them with backslashes, as MySQL does."""
    if "\\" not in text or '\\"' not in text or _is_well_quoted(text, separator):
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
    """A note for each record that has too few fields."""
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
    """The separator that gives most of the first rows the same number of fields."""

    def evenness(separator: str) -> tuple[float, int]:
        widths = [len(fields) for _, fields in _head(start, separator) if "".join(fields).strip()]
        width, count = (Counter(w for w in widths if w > 1).most_common(1) or [(0, 0)])[0]
        share = count / max(len(widths), 1)
        # If the first line lacks the mark, most rows must agree, or it is just the commas of prose.
        return (share, width) if share > 0.6 or widths[:1] > [1] else (0, 0)

    start = text[:_HEAD_CHARACTERS]
    scores = {mark: evenness(mark) if mark in start else (0, 0) for mark in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else _ONE_COLUMN


def _irregular(
    text: str, name: str, separator: str, header: int, width: int, quotes: bool
) -> pl.DataFrame:
    """Read what polars refuses, such as a quote within a cell, or name the line of a real fault."""
    rows = []
    # A line is added at the end. If it is no record of its own, the file ended inside quotes.
    records = list(islice(_records(text + "\n\0", separator, quotes), header, None))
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
