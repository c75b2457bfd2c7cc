"""A table that is routed with few questions: reading it for a bandit, and writing the result."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from cbhf._support.messages import counted
from cbhf._support.table_export import check_format, write_table
from cbhf.bandit import Bandit
from cbhf.data.tables import Table, find_column, open_table
from cbhf.data.tables.targets import cell_labels
from cbhf.decision import Name
from cbhf.encoding.action_names import find_actions
from cbhf.encoding.cells import only
from cbhf.encoding.column_names import find_columns
from cbhf.encoding.contexts import Contexts
from cbhf.encoding.schema import Choices, layout_of, used_columns
from cbhf.logs.contexts import Columns
from cbhf.logs.forms import in_form_of
from cbhf.review.routing import Answer, Review
from cbhf.service.origin import fingerprint

SavedAnswers = dict[str, list[str]]
"""The names of each answer's actions, by the key of its row."""


class TableToRoute:
    """The input of `cbhf review` or `cbhf label`, and the table that they write.

    Args:
        source: The table to route.
        out: Where the routed table is written.
        start: The names of the actions, or the file of a saved bandit.
        fallback: The action for rows that fit no other.
        options: The options of `read_table`.

    Attributes:
        table: The parsed input.
        keys: A hash of each row's cells. Answers are saved under it, so they survive sorting or
            extending the file.
        notes: What was done to the input, a line each.
    """

    def __init__(
        self,
        source: Path,
        out: Path,
        start: list[Name] | Path,
        fallback: str | None,
        options: Mapping[str, Any],
    ) -> None:
        self.out, self._is_fresh = out, not isinstance(start, Path)
        options = dict(options)
        self.table = table = open_rows(source, options)
        self.notes = list(table.notes)
        label, separator = options.pop("label", None), options.pop("separator", None)
        if not isinstance(label, str | None):
            raise ValueError("--label takes one column here: that of the rows routed already")
        label = label and find_column(table.frame.columns, label, "label")
        hidden, settings = [label] if label else [], {"fallback": fallback} if fallback else {}
        self._bandit, self._contexts = bandit_for(
            table, start, hidden, settings, options, self.notes
        )
        self._rows = self._contexts.encode(self._bandit.contexts, self.notes)
        self._actions = [str(name) for name in self._bandit.actions]
        self._known = _known(table, label, separator, self._actions) if label else []
        content = table.frame.drop(hidden).select(pl.struct(pl.all()).struct.json_encode())
        self.keys = [hashlib.sha256(row.encode()).hexdigest()[:24] for row in content.to_series()]

    def context(self, row: int) -> dict[str, Any]:
        """The cells of a row that the bandit reads."""
        return self._contexts.table.frame.row(row, named=True)

    def resume(self, saved: SavedAnswers, sure: float) -> tuple[Review, SavedAnswers]:
        """The review after some earlier answers, and those of them that no longer apply."""
        rows = {key: row for row, key in enumerate(self.keys)}
        numbers = {name: number for number, name in enumerate(self._actions)}
        answers, unused = [], {}
        for key, names in saved.items():
            if key in rows and all(name in numbers for name in names):
                answers.append((rows[key], [numbers[name] for name in names]))
            else:
                unused[key] = names
        if unused:
            gone = counted(len(unused), "earlier answer")
            self.notes.append(f"kept but not used, since the row or the action is gone: {gone}")
        cells, known = self._contexts.table.frame, self._known
        return Review(self._bandit, self._rows, cells, answers, known, sure, self._is_fresh), unused

    def write(self, result: pl.DataFrame) -> None:
        """Write the input's columns, followed by those of `result`."""
        frame, prefix = self.table.original, ""
        while {prefix + name for name in result.columns} & set(map(str.lower, frame.columns)):
            prefix += "cbhf_"
        added = result.rename(lambda name: prefix + name)
        semicolons = self.table.separator == ";"
        header = [*(self.table.header or frame.columns), *added.columns]
        write_table(frame.hstack(added), self.out, semicolons, self.table.for_excel, header)


def check_out(source: Path, out: Path, written: Collection[str | None]) -> None:
    """Refuse an `out` that is no table's name, or that exists and was not `written` by cbhf."""
    check_format(out)
    if out.exists() and (out.samefile(source) or fingerprint(out) not in written):
        raise FileExistsError(f"--out {out} exists, and is not as cbhf left it: move it away")


def open_rows(source: Any, options: dict[str, Any]) -> Table:
    """Parse a table that must have rows. The options that this uses are taken out of `options`."""
    table = open_table(source, **{key: options.pop(key, None) for key in ("sheet", "encoding")})
    if table.frame.is_empty():
        raise ValueError(f"{table.name}: has no rows")
    return table


def bandit_for(
    table: Table,
    start: Sequence[Name] | Path,
    hidden: Sequence[str],
    settings: Mapping[str, Any],
    options: Mapping[str, Any],
    notes: list[str],
) -> tuple[Bandit, Columns]:
    """The bandit to start from, and the columns of the table that it reads.

    Args:
        table: The rows.
        start: The actions of a new bandit, or the file of a saved one.
        hidden: The columns that hold answers, which it must not read.
        settings: More arguments for a new `Bandit`.
        options: Those of `read_table` that say how columns are read.
        notes: What had to be assumed is added to these.
    """
    frame, options = table.frame, dict(options)
    if isinstance(start, Path):
        hidden = [*hidden, *find_columns(frame.columns, options.pop("ignore", ()), "ignore")]
        if settled := [*options, *settings]:
            raise ValueError(f"--from FILE settles --{settled[0]}; leave one out")
        bandit = Bandit.load(start)
        if bandit.takes_candidates:
            raise ValueError(f"--from: {start} takes candidates, so it has no actions for a table")
        used = [name for name in frame.columns if not bandit.contexts.core.ignores(name)]
    else:
        embed = options.pop("embed", False)
        layout = layout_of(table, Choices(**options), dict.fromkeys(hidden, "") or None)
        notes += layout.notes
        bandit = Bandit(start, embed=Contexts(embed, core=layout.core), **settings)
        used = used_columns(frame, layout.core).columns
    if not (used := [name for name in used if name not in hidden]):
        raise ValueError("; ".join([f"{table.name}: no column to learn from", *notes]))
    return bandit, in_form_of(bandit, Columns(replace(table, frame=only(frame, used))))


def _known(table: Table, label: str, separator: str | None, actions: list[str]) -> list[Answer]:
    """The answers that the table already holds in its column `label`."""
    column = table.frame[label]
    # A cell that spells an action is never split, whatever marks the action's name holds.
    cells = (
        column.cast(pl.String).to_list() if not column.dtype.is_nested() else [None] * len(column)
    )
    lists = [
        [cell] if cell in actions else names
        for cell, names in zip(cells, cell_labels(column, separator), strict=True)
    ]
    distinct = list({name for names in lists for name in names})
    found = dict(zip(distinct, find_actions(distinct, actions), strict=True))
    known = []
    for row, names in enumerate(lists):
        right = [place for name in names if (place := found[name]) is not None]
        if len(right) < len(names):
            raise table.refusal(label, row, ", which is not one of the actions")
        if right:
            known.append((row, list(dict.fromkeys(right))))
    return known
