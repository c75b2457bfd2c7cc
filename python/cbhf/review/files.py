"""The files of a review: the input table, the answers so far, and the routed table."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from cbhf._support.atomic import replacing
from cbhf._support.messages import counted
from cbhf._support.table_export import check_format, write_table
from cbhf.bandit import Bandit
from cbhf.data.tables import Table, find_column, open_table
from cbhf.data.tables.targets import cell_labels
from cbhf.decision import Name
from cbhf.encoding.action_names import find_actions
from cbhf.encoding.column_names import find_columns
from cbhf.encoding.contexts import Contexts
from cbhf.encoding.schema import Choices, layout_of, used_columns
from cbhf.logs.contexts import Columns, only
from cbhf.logs.forms import in_form_of
from cbhf.review.routing import Answer, Review
from cbhf.service.origin import fingerprint

FORMAT = {"format": "cbhf-review", "version": 1}


class ReviewFiles:
    """Starts the review of a table, or resumes it from the answers that are saved beside `out`.

    Args:
        source: The table to route.
        out: Where the routed table is written.
        start: The names of the actions, or the file of a saved bandit.
        sure: A row is not asked about once one action has this much of the belief.
        fallback: The action for rows that fit no other.
        **options: The options of `read_table`.

    Attributes:
        table: The parsed input.
        review: The review itself, which chooses the questions.
        notes: What was done to the input, a line each.
    """

    def __init__(
        self,
        source: Path,
        out: Path,
        start: list[Name] | Path,
        sure: float,
        fallback: str | None = None,
        **options: Any,
    ) -> None:
        self.out, self.answers_file = out, out.with_name(f"{out.name}.answers.json")
        check_format(out)
        saved = self._saved()
        self._written = saved["written"]
        if out.exists() and (out.samefile(source) or fingerprint(out) != self._written):
            raise FileExistsError(
                f"--out {out} exists, and is not as a review left it: move it away"
            )
        reading = {key: options.pop(key, None) for key in ("sheet", "encoding")}
        self.table = table = open_table(source, **reading)
        if table.frame.is_empty():
            raise ValueError(f"{table.name}: has no rows")
        self.notes = list(table.notes)
        label, separator = options.pop("label", None), options.pop("separator", None)
        if not isinstance(label, str | None):
            raise ValueError("--label takes one column here: that of the rows routed already")
        label = label and find_column(table.frame.columns, label, "label")
        bandit, used = self._bandit(start, fallback, label, options)
        contexts = in_form_of(bandit, Columns(replace(table, frame=only(table.frame, used))))
        rows = contexts.encode(bandit.contexts, self.notes)
        actions = [str(name) for name in bandit.actions]
        known = _known(table, label, separator, actions) if label else []
        # Answers are saved by the row's content, so they survive sorting or extending the file.
        content = table.frame.drop(label or []).select(pl.struct(pl.all()).struct.json_encode())
        self._keys = [hashlib.sha256(row.encode()).hexdigest()[:24] for row in content.to_series()]
        self._unused: dict[str, list[str]] = {}
        row_hashes, fresh = contexts.table.frame.hash_rows().to_numpy(), not isinstance(start, Path)
        answers = self._resumed(saved["answers"], actions)
        self.review = Review(bandit, rows, row_hashes, answers, known, sure, fresh)
        self.save_answers()

    def _bandit(
        self,
        start: list[Name] | Path,
        fallback: str | None,
        label: str | None,
        options: dict[str, Any],
    ) -> tuple[Bandit, list[str]]:
        """The bandit to start from, and the columns that it reads."""
        frame = self.table.frame
        if isinstance(start, Path):
            ignored = [label, *find_columns(frame.columns, options.pop("ignore", ()), "ignore")]
            if options or fallback:
                settled = next(iter(options), "fallback")
                raise ValueError(f"--from FILE settles --{settled}; leave one out")
            bandit = Bandit.load(start)
            ignores = bandit.contexts.core.ignores
            used = [name for name in frame.columns if name not in ignored and not ignores(name)]
        else:
            embed = options.pop("embed", False)
            layout = layout_of(self.table, Choices(**options), {label: ""} if label else None)
            self.notes += layout.notes
            bandit = Bandit(start, fallback=fallback, embed=Contexts(embed, core=layout.core))
            used = [name for name in used_columns(frame, layout.core).columns if name != label]
        if not used:
            raise ValueError(
                "; ".join([f"{self.table.name}: no column to learn from", *self.notes])
            )
        return bandit, used

    def _saved(self) -> dict[str, Any]:
        """The `answers` of earlier sittings, and the fingerprint of the table last `written`."""
        if not self.answers_file.exists():
            return {"answers": {}, "written": None}
        try:
            saved = json.loads(self.answers_file.read_bytes())
            if (found := {key: saved[key] for key in FORMAT}) == FORMAT:
                return {"answers": dict(saved["answers"]), "written": saved["written"]}
        except (ValueError, KeyError, TypeError):
            raise ValueError(
                f"{self.answers_file} is damaged, or holds no review's answers"
            ) from None
        raise ValueError(f"{self.answers_file} is {found}; this cbhf reads {FORMAT}")

    def _resumed(self, kept: dict[str, list[str]], actions: list[str]) -> list[Answer]:
        rows = {key: row for row, key in enumerate(self._keys)}
        numbers = {name: number for number, name in enumerate(actions)}
        answers = []
        for key, names in kept.items():
            if key in rows and all(name in numbers for name in names):
                answers.append((rows[key], [numbers[name] for name in names]))
            else:
                self._unused[key] = names
        if self._unused:
            unused = counted(len(self._unused), "earlier answer")
            self.notes.append(f"kept but not used, since the row or the action is gone: {unused}")
        return answers

    def save_answers(self) -> None:
        """Write the answers so far to their file."""
        names = self.review.actions
        given = {self._keys[row]: [names[a] for a in right] for row, right in self.review.answers}
        with replacing(self.answers_file) as draft:
            draft.write_text(
                json.dumps({**FORMAT, "written": self._written, "answers": self._unused | given})
            )

    def write(self) -> pl.DataFrame:
        """Write the input's columns followed by the review's result, and return that result."""
        result, frame = self.review.result(), self.table.original
        prefix = ""
        while {prefix + name for name in result.columns} & set(map(str.lower, frame.columns)):
            prefix += "cbhf_"
        added = result.rename(lambda name: prefix + name)
        semicolons = self.table.separator == ";"
        header = [*(self.table.header or frame.columns), *added.columns]
        write_table(frame.hstack(added), self.out, semicolons, self.table.for_excel, header)
        self._written = fingerprint(self.out)
        self.save_answers()
        return result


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
