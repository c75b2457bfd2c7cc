"""A table as LaTeX: booktabs blocks that each fit a page, in any class of document."""

import re
from collections.abc import Iterator, Sequence

from cbhf._support.messages import shown
from cbhf.study.tables import Bold, ReportTable

BLOCK_ROWS = 40
BLOCK_COLUMNS = 4
"""A block of a sparse table has at most this many columns of numbers."""

_MATH = {"±": r"\pm", "λ": r"\lambda", "−": "-", "<": "<", ">": ">", "|": "|"}
_NAMED = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "'": "quotesingle"}
_ESCAPES = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"${math}$" for char, math in _MATH.items()},
    **{char: rf"\text{name}{{}}" for char, name in (_NAMED | {"`": "asciigrave"}).items()},
    **{"[": "{[}", "*": "{*}", '"': r"\texttt{\char34}", "-": "-{}"},
}
# A dash needs escaping only before another. pdfLaTeX stops at any character past Latin's.
_SPECIAL = re.compile(rf"[{re.escape(''.join(_ESCAPES.keys() - {'-'}))}]|-(?=-)|[^ -ſ]")
_OPENING = (
    r"\par\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
    r"\footnotesize\setlength{\tabcolsep}{4pt}%",
)


def latex(table: ReportTable) -> str:
    """The text of a file to `\\input`."""
    lines = [f"% {table.title}. {table.caption}", r"% Needs \usepackage{booktabs,graphicx}."]
    for header, rows in _blocks(table):
        columns = "l" * table.labels + "r" * (len(header) - table.labels)
        lines += [*_OPENING, rf"\begin{{tabular}}{{{columns}}}", r"\toprule", _line(header)]
        lines += [r"\midrule", *map(_line, rows), r"\bottomrule", r"\end{tabular}}\par\bigskip"]
    return "\n".join([*lines, ""])


def _blocks(table: ReportTable) -> Iterator[tuple[Sequence[str], Sequence[Sequence[str]]]]:
    labels, width = table.labels, len(table.header)
    step = BLOCK_COLUMNS if table.sparse else width
    for left in range(labels, width, step):
        header, *rows = ([*x[:labels], *x[left : left + step]] for x in (table.header, *table.rows))
        rows = [row for row in rows if any(row[labels:])]
        for top in range(0, len(rows), BLOCK_ROWS):
            yield header, rows[top : top + BLOCK_ROWS]


def _line(cells: Sequence[str]) -> str:
    texts = ((_SPECIAL.sub(_escaped, shown(cell)), isinstance(cell, Bold)) for cell in cells)
    return " & ".join(rf"{{\boldmath\textbf{{{x}}}}}" if bold else x for x, bold in texts) + r" \\"


def _escaped(found: re.Match[str]) -> str:
    char = found[0]
    return _ESCAPES.get(char) or rf"\ifdefined\Umathchar {char}\else(U+{ord(char):04X})\fi{{}}"
