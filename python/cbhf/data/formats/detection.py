"""Which format a file is in, from its content."""

import re
from typing import Literal

from cbhf.data.source import Source

Format = Literal["XC", "LIBSVM", "ARFF", "Parquet", "split", "table"]

# The format that each suffix stands for. A reader uses it only if the content shows no format.
SUFFIXES: dict[str, Format] = {
    ".xc": "XC",
    ".svm": "LIBSVM",
    ".libsvm": "LIBSVM",
    ".svmlight": "LIBSVM",
    ".arff": "ARFF",
}

_HEAD = 1 << 20
_LINES = 50
_LABELS = r"[-+]?\d[\d.eE+-]*+(?:[ \t]*+,[ \t]*+[-+]?\d[\d.eE+-]*+)*+,?"
_ONLY_LABELS = re.compile(_LABELS)
_PAIR = r"(?:qid|-?\d+):"
_SPARSE_ROW = re.compile(rf"{_LABELS}\s+{_PAIR}|{_PAIR}[^\s,;:]*(?:\s|$)")
_NAMED_ROW = re.compile(r"[^\s;:]++(?: \d++:[^\s,;:]++){2,}+")
_THREE_COUNTS = re.compile(r"\d+\s+\d+\s+\d+")
_ARFF_KEYWORD = re.compile(r"@(relation|attribute)(\s|$)", re.IGNORECASE)


def format_of(source: Source) -> Format:
    """The format of a file.

    "Parquet" is only the sparse Parquet that `convert` writes, and a "split" lists the row numbers
    of XC data. A "table" is anything else.
    """
    with source.open() as stream:
        start = stream.read(263)
    if start[257:] in (b"ustar\0", b"ustar "):
        raise ValueError(f"{source}: is a tar archive. Unpack it, and name the file or its folder")
    if start.startswith(b"PAR1"):
        from cbhf.data.formats.parquet import is_sparse

        return "Parquet" if is_sparse(source) else "table"
    with source.text() as text:
        head = text.read(1 << 14)
        while not (lines := _content(head))[2:] and (
            more := text.read(min(len(head), _HEAD - len(head)))
        ):
            head += more
        if lines[1:] and text.read(1):
            lines.pop()  # It may have been cut short.
    if not head.strip() and len(head) < _HEAD:
        raise ValueError(f"{source}: is empty")
    if any(map(_ARFF_KEYWORD.match, lines[:3])):
        return "ARFF"
    if lines and "split" in source.stem.lower() and re.fullmatch(r"[\d\s]+", head):
        return "split"
    return (lines and _numbered_format(lines)) or SUFFIXES.get(source.suffix, "table")


def _content(head: str) -> list[str]:
    """The first lines that are neither blank nor comments."""
    lines = (line.strip() for line in head.split("\n"))
    return [line.partition("#")[0].rstrip() for line in lines if line[:1] not in "#%"][:_LINES]


def _numbered_format(lines: list[str]) -> Format | None:
    """XC, LIBSVM or neither. It is lenient, so that a faulty file still reaches its reader."""
    first, *rest = lines
    sparse = sum(bool(_SPARSE_ROW.match(line)) for line in rest)
    others = len(rest) - sparse - sum(bool(_ONLY_LABELS.fullmatch(line)) for line in rest)
    if _THREE_COUNTS.fullmatch(first):
        return "XC" if sparse or not others else None
    if _SPARSE_ROW.match(first):
        return "LIBSVM" if sparse or others < 2 else None
    if all(map(_NAMED_ROW.fullmatch, lines)):
        return "LIBSVM"
    if not sparse or others:
        return None
    if _ONLY_LABELS.fullmatch(first):
        return "LIBSVM"
    # The first line is faulty, or the header of a table that holds clock times.
    if re.search(r"[\t,;|]", first) or not any(len(re.findall(_PAIR, x)) > 1 for x in rest):
        return None
    return "XC" if first[0].isdigit() and ":" not in first else "LIBSVM"
