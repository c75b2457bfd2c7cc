"""Tables and lines for the terminal, in which users' text stays text."""

import sys
from collections.abc import Iterable, Sequence
from typing import Literal

from cbhf._support.messages import shown


def print_notes(notes: Iterable[str]) -> None:
    """On standard error, a line each."""
    for note in notes:
        print(shown(f"note: {note}"), file=sys.stderr)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], counts: Sequence[int] = ()
) -> None:
    """The columns at the places in `counts` are aligned to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, name in enumerate(header):
        justify: Literal["right", "left"] = "right" if place in counts else "left"
        table.add_column(Text(shown(name)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(shown(cell)) for cell in row))
    Console().print(table)
