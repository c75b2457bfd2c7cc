"""A report as one HTML page, which loads nothing and runs no script."""

import base64
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

from cbhf.study.figures import FigureFile
from cbhf.study.tables import Bold, ReportTable

MAX_ROWS = 2000
FOLDED_FROM = 40

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f24; background: #fff; margin: 0 auto;
       max-width: 74rem; padding: 1.5rem 1.25rem 4rem }
h1 { font-size: 1.7rem; line-height: 1.2 }
h2 { font-size: 1.2rem; margin: 2.5rem 0 .25rem; border-top: 1px solid #d8dde3; padding-top: 1rem }
p, li { max-width: 52rem }
nav { columns: 17rem } nav a { display: block } a { color: #0a5fa5 }
.caption, figcaption { color: #555e68 } figcaption { font-size: .8rem }
figure { margin: 1rem 0 1.5rem } img { max-width: 100%; height: auto }
.wide { overflow: auto; max-height: 85vh } summary { cursor: pointer; color: #0a5fa5 }
table { border-collapse: collapse; font-size: .82rem; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; white-space: nowrap; text-align: left }
.number { text-align: right }
th { position: sticky; top: 0; background: #fff; box-shadow: 0 1px #1b1f24 }
tbody tr:nth-child(even) { background: #f4f6f8 }
"""


def page(
    title: str,
    facts: Sequence[str],
    figures: Sequence[FigureFile],
    tables: Sequence[ReportTable],
    *,
    captioned: bool,
) -> str:
    """The whole page. `facts` say what was run. `captioned` figures hold their own captions."""
    by_kind = [list(files) for _, files in groupby(figures, lambda figure: figure.kind)]
    of_figures = [
        (
            first.kind,
            first.text.title,
            "" if captioned else first.text.caption,
            "".join(map(_figure, [first, *rest])),
        )
        for first, *rest in by_kind
    ]
    of_tables = [(x.name, x.title, x.caption, "".join(_table(x))) for x in tables]
    # The comparison of the series leads: its figures, and then the summary table.
    leading = sum(kind.startswith("agents-") for kind, *_ in of_figures)
    sections = [*of_figures[:leading], of_tables[0], *of_figures[leading:], *of_tables[1:]]
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1><ul>",
        *(f"<li>{escape(fact)}</li>" for fact in facts),
        "</ul><nav>",
        *(f'<a href="#{name}">{heading}</a>' for name, heading, _, _ in sections),
        "</nav>",
        *(
            f'<h2 id="{name}">{heading}</h2><p class="caption">{escape(caption)}</p>{body}'
            for name, heading, caption, body in sections
        ),
        "</html>",
    ]
    return "\n".join(lines)


def _figure(figure: FigureFile) -> str:
    source = f"data:image/png;base64,{base64.b64encode(figure.png).decode()}"
    width = int.from_bytes(figure.png[16:20], "big") * 2 // 3
    about = escape(f"{figure.text.title}: {figure.data}. {figure.text.caption}")
    image = f'<img alt="{about}" width="{width}" src="{source}">'
    return f"<figure>{image}<figcaption>figures/{figure.name}.pdf</figcaption></figure>\n"


def _table(table: ReportTable) -> Iterator[str]:
    def row(cells: Sequence[str], tag: str) -> str:
        texts = (f"<b>{escape(x)}</b>" if isinstance(x, Bold) else escape(x) for x in cells)
        kinds = [""] * table.labels + [' class="number"'] * len(cells)
        inner = (f"<{tag}{kind}>{text}</{tag}>" for kind, text in zip(kinds, texts, strict=False))
        return f"<tr>{''.join(inner)}</tr>\n"

    size = len(table.rows)
    shown = f"{size:,} rows" if size <= MAX_ROWS else f"The first {MAX_ROWS:,} of {size:,} rows"
    yield f"<details{' open' * (size < FOLDED_FROM or table.sparse)}>"
    yield f"<summary>{shown}, from tables/{table.name}.csv</summary>"
    yield f'<div class="wide"><table><thead>{row(table.header, "th")}</thead><tbody>'
    yield from (row(cells, "td") for cells in table.rows[:MAX_ROWS])
    yield "</tbody></table></div></details>"
