"""The `[report]` table of a study, which says how its figures and tables look."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from cbhf._support.arguments import choice, number
from cbhf.study.typos import refuse_unknown

SERIES_KEYS = ("agent", "gate", "feedback", "quality")


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """How a report looks. None of this changes a run.

    Attributes:
        width: The width of every figure, in inches.
        captions: Whether each figure carries its own title and caption.
        names: The name to show in place of a data set's, an agent's, a gate's or a feedback's.
        series: The lines of the leading figures and the rows of the summary. Each has a name, and
            the `agent`, `gate`, `feedback` and `quality` that select its runs.
    """

    width: float = 7.0
    captions: bool = True
    names: Mapping[str, str] = field(default_factory=dict)
    series: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        number("report.width", self.width, 2.5, 20)
        choice("report.captions", self.captions, [True, False])
        if not _is_table_of(self.names, str):
            raise TypeError('report.names must be a table of texts, such as {linucb = "LinUCB"}')
        if not _is_table_of(self.series, Mapping):
            raise TypeError(
                'report.series must be a table of tables, such as {A = {agent = "ppo"}}'
            )
        for name, selection in self.series.items():
            refuse_unknown(selection, SERIES_KEYS, f"report.series.{name}")
            number(f"report.series.{name}.quality", selection.get("quality", 0), 0, 1)

    @classmethod
    def of(cls, table: object) -> Self:
        """The options that a study's table gives. A wrong key is refused by name."""
        if not isinstance(table, Mapping):
            raise TypeError(f"report must be a table, not {table!r:.60}")
        refuse_unknown(table, [each.name for each in fields(cls)], "report")
        return cls(**table)

    def to_json(self) -> str:
        """The options as a results folder stores them."""
        return json.dumps(vars(self), default=dict)


def _is_table_of(table: object, kind: type) -> bool:
    return isinstance(table, Mapping) and all(isinstance(x, kind) for x in table.values())
