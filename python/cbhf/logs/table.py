"""A log from a table with named columns: the user's own, a store's, or a simulation's trace."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf._core import MAX_ACTIONS
from cbhf._support.messages import counted, quoted, some
from cbhf.data.dataset import Dataset
from cbhf.data.tables import Table, find_column
from cbhf.decision import Name
from cbhf.encoding.cells import checked_numbers, decimal_mark
from cbhf.encoding.column_names import Names, column_key, find_columns
from cbhf.logs import cells
from cbhf.logs.actions import declared
from cbhf.logs.contexts import Columns, Features, Logged, Values, only, plain
from cbhf.logs.log import Log

USUAL = {
    "action": ("action", "arm"),
    "reward": ("reward",),
    "probability": ("probability", "propensity", "propensity_score", "pscore", "prob"),
}
_TRACE = {"round", "row", "action", "own", "probability", "floor", "asked", "by_expert", "reward"}
_STORE = {"context", "action", "played", "probability", "floor", "asked", "by_expert", "reward"}
_JSON = r'(?s)(\{|\[.*\]$|".*"$)'


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The arguments of `read` that say what a table's columns are."""

    action: str | None = None
    reward: str | None = None
    cost: str | None = None
    probability: str | None = None
    asked: str | None = None
    allowed: str | None = None
    floor: float | str | None = None
    context: Names = ()
    ignore: Names = ()
    actions: int | Iterable[Name] | None = None
    retired: Iterable[Name] = ()
    data: Dataset | None = None
    choices: dict[str, Any] = field(default_factory=dict)


def log_of(table: Table, layout: Layout, contexts: Logged | None = None) -> Log:
    """`contexts` stand in for any in the table."""
    if not table.frame.height:
        raise ValueError(f"{table.name}: has no rounds")
    columns = set(table.frame.columns)
    if columns >= _TRACE:
        return _of_trace(table, layout)
    if layout.data is not None:
        raise ValueError(f"data: applies to a simulation's trace, and {table.name} is none")
    if columns >= _STORE and layout.action is None:
        table, layout = _of_store(table), _with_actions(table, layout)
    reader = _Reader(table, layout)
    played, fields = table.frame[reader.needed("action")], reader.fields()
    return Log(contexts or reader.contexts(), played, **fields)


def _of_trace(table: Table, layout: Layout) -> Log:
    """A trace holds places in its data set, for rows and for actions."""
    data, played = layout.data, _places(table, "action", MAX_ACTIONS)
    names = data.actions if data and layout.actions is None else layout.actions
    names = declared(int(played.max()) + 1 if names is None else names)
    fields = _Reader(table, replace(layout, actions=len(names))).fields()
    rows = data and Features(data.features[_places(table, "row", len(data))], data.encoder)
    log = Log(rows, played, **fields)
    log.number_actions(names, first=0)
    return log


def _places(table: Table, name: str, limit: int) -> NDArray[np.int64]:
    values = checked_numbers(table, name, ".")
    if (odd := ~((values >= 0) & (values < limit) & (values % 1 == 0))).any():
        raise table.refusal(name, int(odd.argmax()), ", which is no place in the data")
    return values.astype(np.int64)


def _of_store(table: Table) -> Table:
    """A store keeps the agent's own action beside the one played, and its probability always.

    Where the application overruled the agent, the agent's action is one whose reward never came.
    """
    frame = table.frame
    names = [frame[name].cast(pl.String) for name in ("action", "played")]
    if table.separator:  # The export's guard against formulas.
        names = [name.str.replace(r"^'(\s*[=+\-@])", "$1") for name in names]
    own, played = names
    by_expert = pl.Series(checked_numbers(table, "by_expert", None) == 1)
    overruled = (own != played) & ~by_expert
    frame = frame.with_columns(
        action=played.zip_with(by_expert, own),
        reward=pl.when(~overruled).then("reward"),
    )
    table = replace(table, frame=frame)
    if times := int(overruled.sum()):
        rounds = counted(times, "round")
        return table.noting(f"in {rounds} another action was played, so the bandit's has no reward")
    return table


def _with_actions(table: Table, layout: Layout) -> Layout:
    """One row of a store's log lists its actions, played or not, and those that it has dropped."""
    if not {"actions", "retired"} <= set(table.frame.columns):
        return layout
    listing = table.without(table.frame["actions"].is_null())
    actions, retired = (cells.from_json(listing, name, r"\[") for name in ("actions", "retired"))
    if not (actions and retired):
        return layout
    return replace(
        layout,
        actions=actions[-1] if layout.actions is None else layout.actions,
        retired={*(retired[-1] or ()), *declared(layout.retired, "retired")},
    )


class _Reader:
    """Finds each column once, so that those left over are the context."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.table, self.layout = table, layout
        self.roles: dict[str, str] = {}
        self.ignored = find_columns(table.frame.columns, layout.ignore, "ignore")

    def named(self, role: str) -> str | None:
        """The column that the user has named for `role`."""
        if not isinstance(given := getattr(self.layout, role, None), str):
            return None
        return self.claim(find_column(self.table.frame.columns, given, role), role)

    def usual(self, role: str) -> str | None:
        free = (
            n for n in self.table.frame.columns if n not in self.roles and n not in self.ignored
        )
        known = {column_key(name): name for name in free}
        return next(
            (known[n] for n in map(column_key, USUAL.get(role, [role])) if n in known), None
        )

    def claim(self, name: str, role: str) -> str:
        if self.roles.setdefault(name, role) != role:
            raise ValueError(f"{role}: column {quoted(name)} is the {self.roles[name]} already")
        return name

    def needed(self, role: str) -> str:
        if name := self.named(role) or self.usual(role):
            return self.claim(name, role)
        raise ValueError(
            f"{self.table.name}: has no column {quoted(role)}. Name it with --{role}; "
            f"there are {some(self.table.frame.columns)}"
        )

    def fields(self) -> dict[str, Any]:
        """The arguments of `Log`, but for the contexts and the actions played."""
        table, layout = self.table, self.layout
        if layout.reward and layout.cost:
            raise ValueError("cost: give either it or reward, not both")
        cost = self.named("cost")
        reward = cost or self.needed("reward")
        probability = self.needed("probability")
        decimal = layout.choices.get("decimal") or decimal_mark(table.frame[probability])
        rewards = checked_numbers(table, reward, decimal)
        probabilities = checked_numbers(table, probability, decimal)
        asked, by_expert = self.flags("asked"), self.flags("by_expert")
        if by_expert is not None:
            if (blank := np.isnan(probabilities) & (by_expert != 1)).any():
                place = table.place(int(blank.argmax()))
                raise ValueError(f"{place}: the probability is missing, but no expert chose")
            probabilities = np.where(by_expert == 1, np.nan, probabilities)
        return {
            "rewards": 0.0 - rewards if cost else rewards,
            "probabilities": probabilities,
            "floor": self.floor(probabilities, decimal),
            "asked": asked,
            "allowed": self.optional("allowed", lambda name: cells.lists(table, name), "lists"),
            "actions": layout.actions,
            "retired": layout.retired,
            "place": table.place,
            "notes": [f"{note[0].upper()}{note[1:]}." for note in table.notes],
        }

    def optional(self, role: str, parse: Any, wanted: str) -> Any:
        """A column that only happens to have this name, and holds something else, is context."""
        given = self.named(role)
        if not (name := given or self.usual(role)):
            return None
        if (values := parse(name)) is not None:
            self.claim(name, role)
        elif given:
            raise ValueError(f"{role}: column {quoted(name)} must hold {wanted}")
        return values

    def flags(self, role: str) -> Any:
        return self.optional(role, lambda name: cells.flags(self.table, name), "true or false")

    def floor(self, probabilities: NDArray[np.float64], decimal: str | None) -> Any:
        if self.layout.floor is not None:
            name = self.named("floor")
            return checked_numbers(self.table, name, decimal) if name else self.layout.floor

        def chances(name: str) -> NDArray[np.float64] | None:
            try:
                values = checked_numbers(self.table, name, decimal)
            except ValueError:
                return None
            return None if ((values < 0) | (values > 1)).any() else values

        return self.optional("floor", chances, "probabilities")

    def contexts(self) -> Logged:
        table, layout = self.table, self.layout
        frame, embed = table.frame, layout.choices.get("embed", False)
        names = find_columns(frame.columns, layout.context, "context")
        for name in names:
            self.claim(name, "context")
        free = [name for name in frame.columns if name not in self.roles]
        names = names or [n for n in free if n.lower().partition(".")[0] == "context"] or free
        if not (names := [name for name in names if name not in self.ignored]):
            return Logged(frame.height)
        if len(names) == 1 and column_key(names[0]) == "context":
            if (values := cells.from_json(table, names[0], _JSON)) is not None:
                return Values([{} if value is None else value for value in values], embed)
            if frame[names[0]].dtype in (pl.String, pl.List):
                return plain(frame[names[0]], embed)
        frame = only(frame, names)
        if all(name.startswith("context.") for name in names):
            frame = frame.rename(lambda name: name.removeprefix("context."))
        return Columns(replace(table, frame=frame), layout.choices)
