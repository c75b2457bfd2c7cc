"""The files of a review: the input table, the answers so far, and the routed table."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from cbhf._support.atomic import replacing
from cbhf.decision import Name
from cbhf.review.table import TableToRoute, check_out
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
        self.answers_file = out.with_name(f"{out.name}.answers.json")
        saved = self._saved()
        self._written = saved["written"]
        check_out(source, out, [self._written])
        self._source = TableToRoute(source, out, start, fallback, options)
        self.table, self.notes = self._source.table, self._source.notes
        self.review, self._unused = self._source.resume(saved["answers"], sure)
        self.save_answers()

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

    def save_answers(self) -> None:
        """Write the answers so far to their file."""
        names, keys = self.review.actions, self._source.keys
        given = {keys[row]: [names[a] for a in right] for row, right in self.review.answers}
        with replacing(self.answers_file) as draft:
            draft.write_text(
                json.dumps({**FORMAT, "written": self._written, "answers": self._unused | given})
            )

    def write(self) -> pl.DataFrame:
        """Write the input's columns followed by the review's result, and return that result."""
        self._source.write(result := self.review.result())
        self._written = fingerprint(self._source.out)
        self.save_answers()
        return result
