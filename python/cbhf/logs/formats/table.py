"""A log from a table, with a row for each round."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from cbhf import _core
from cbhf._support.messages import quoted, some
from cbhf.data.tables import Table
from cbhf.decision import Name
from cbhf.encoding.cells import (
    Floats,
    checked_numbers,
    codes_of,
    decimal_mark,
    flags_of,
    numbers_of,
    only,
    values_of,
)
from cbhf.encoding.column_names import (
    ColumnNames,
    column_key,
    columns_named,
    find_column,
    find_columns,
)
from cbhf.encoding.frames import series_of
from cbhf.encoding.kinds import mostly_spells
from cbhf.logs.action_sets import NameLists
from cbhf.logs.contexts import Columns, LoggedContexts, Values
from cbhf.logs.formats.items import features_of
from cbhf.logs.log import Log

T = TypeVar("T")

USUAL_NAMES = {
    "action": ("action", "arm"),
    "reward": ("reward",),
    "cost": ("cost", "loss"),
    "probability": ("probability", "propensity", "propensity_score", "pscore", "prob"),
}
"""For each role that a column can have, the names by which it is found."""
_FEW_STRAYS = 0.1
"""If fewer of a column's cells than this share are not true or false, those cells are faults."""


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """The arguments of `read` that say what a table's columns are."""

    action: str | None = None
    reward: str | None = None
    cost: str | None = None
    probability: str | None = None
    asked: str | None = None
    allowed: str | None = None
    position: str | None = None
    floor: float | str | None = None
    context: ColumnNames = ()
    ignore: ColumnNames = ()
    actions: int | Iterable[Name] | None = None
    retired: Iterable[Name] = ()
    items: dict[Name, dict[str, Any]] | None = None
    choices: dict[str, Any] = field(default_factory=dict)


def read_table(
    table: Table,
    options: ColumnOptions,
    contexts: LoggedContexts | None = None,
    candidates: list[Any] | None = None,
) -> Log:
    """The rounds of a user's table. `contexts` and `candidates` stand in for any that it holds."""
    reader = TableReader(table, options)
    played, fields = table.frame[reader.required("action")], reader.fields()
    fields["candidates"] = candidates or fields["candidates"]
    fields["notes"] += reader.doubts()
    if options.items and options.actions is None:
        fields["actions"] = list(options.items)
    log = Log(contexts or reader.contexts(), played, **fields)
    log.features = features_of(log.actions, options.items) if options.items else None
    return log


class TableReader:
    """Gives each column of a table one role. The columns that are left over are the context."""

    def __init__(self, table: Table, options: ColumnOptions) -> None:
        self._table, self._options = table, options
        self._roles: dict[str, str] = {}
        self._ignored = find_columns(table.frame.columns, options.ignore, "ignore")
        self._notes = [f"{note[0].upper()}{note[1:]}." for note in table.notes]

    def fields(self) -> dict[str, Any]:
        """The arguments of `Log`, apart from the contexts and the actions played."""
        table, options = self._table, self._options
        outcome, sign = self._outcome()
        probability = self.required("probability")
        decimal = options.choices.get("decimal") or decimal_mark(table.frame[probability])
        rewards = 0.0 + sign * checked_numbers(table, outcome, decimal)  # The sum turns −0 into 0.
        probabilities = checked_numbers(table, probability, decimal)
        asked = self._optional("asked", self._flags, "true or false")
        if (by_expert := self._optional("by_expert", self._flags, "true or false")) is not None:
            if (blank := np.isnan(probabilities) & (by_expert != 1)).any():
                place = table.place(int(blank.argmax()))
                raise ValueError(f"{place}: the probability is missing, but no expert chose")
            probabilities = np.where(by_expert == 1, np.nan, probabilities)
        return {
            "rewards": rewards,
            "probabilities": probabilities,
            "floor": self._floor(decimal),
            "asked": asked,
            "allowed": self._optional("allowed", lambda name: name_lists(table, name), "lists"),
            "candidates": self._optional("candidates", self._candidates, "objects"),
            "slots": self._slots(),
            "actions": options.actions,
            "retired": options.retired,
            "place": table.place,
            "notes": self._notes,
        }

    def doubts(self) -> Iterator[str]:
        """A note for each column that is named like a role, and was given none."""
        frame = self._table.frame
        settled = {*self._roles, *self._ignored}
        settled.update(find_columns(frame.columns, self._options.context, "context"))
        free = [name for name in frame.columns if name not in settled]
        if self._options.position is None:
            for name in columns_named(free, ("position", "rank", "slot")):
                if _holds_places(frame[name]):
                    yield (
                        f"Each row is read as a single choice. If column {quoted(name)} is an "
                        "item's place in a ranking, name it with --position."
                    )
        if columns_named((name.partition(".")[0] for name in free), ["candidates"]):
            yield (
                'The actions are read as fixed, since column "candidates" does not hold JSON text '
                "from each id to its features. If it lists ids, name it with --allowed."
            )

    def contexts(self) -> LoggedContexts:
        """The contexts. The other roles must have been given out before."""
        table, frame, choices = self._table, self._table.frame, self._options.choices
        names = find_columns(frame.columns, self._options.context, "context")
        for name in names:
            self._claim(name, "context")
        free = [name for name in frame.columns if name not in self._roles]
        names = names or [n for n in free if n.lower().partition(".")[0] == "context"] or free
        if not (names := [name for name in names if name not in self._ignored]):
            return LoggedContexts(frame.height)
        is_whole = len(names) == 1 and column_key(names[0]) == "context"
        if is_whole and frame[names[0]].dtype in (pl.String, pl.List):
            return Values(_whole_contexts(table, names[0]), choices.get("embed", False))
        frame = only(frame, names)
        if all(name.startswith("context.") for name in names):
            frame = frame.rename(lambda name: name.removeprefix("context."))
        return Columns(replace(table, frame=frame), choices)

    def required(self, role: str) -> str:
        """The column that has `role`."""
        if name := self._named(role) or self._usual(role):
            return self._claim(name, role)
        options = "--reward, or --cost if less is better" if role == "reward" else f"--{role}"
        raise ValueError(
            f"{self._table.name}: has no column {quoted(role)}. Name it with {options}; "
            f"there are {some(self._table.frame.columns)}"
        )

    def _outcome(self) -> tuple[str, int]:
        """The column of rewards and 1, or that of costs and −1."""
        if self._options.reward and self._options.cost:
            raise ValueError("cost: give either it or reward, not both")
        if cost := self._named("cost"):
            return cost, -1
        cost = self._usual("cost")
        if cost and not (self._options.reward or self._usual("reward")):
            self._notes.append(f"Less is better in column {quoted(cost)}: the reward is minus it.")
            return self._claim(cost, "cost"), -1
        if (reward := self.required("reward")) == cost:
            self._notes.append(f"More is taken to be better in {quoted(cost)}. If not, use --cost.")
        return reward, 1

    def _floor(self, decimal: str | None) -> Floats | float | None:
        if name := self._named("floor"):
            return checked_numbers(self._table, name, decimal)
        if (given := self._options.floor) is not None:
            return float(given)

        def probabilities(name: str) -> Floats | None:
            with suppress(ValueError):
                values = checked_numbers(self._table, name, decimal)
                return None if ((values < 0) | (values > 1)).any() else values
            return None

        return self._optional("floor", probabilities, "probabilities")

    def _candidates(self, name: str) -> list[Any] | None:
        """Each row's candidates, if most cells of the column spell an object."""
        column = self._table.frame[name]
        if column.dtype != pl.String or not mostly_spells(column, dict):
            return None
        # The items of one ranking repeat the same text, and then share one object.
        distinct, codes = codes_of(column)
        offers = [*map(_offer, distinct), None]
        return [offers[code] for code in codes.tolist()]

    def _slots(self) -> Floats | None:
        """Positions count from 1, unless one of them is 0."""
        if not (name := self._named("position")):
            return None
        positions = checked_numbers(self._table, name, ".")
        if (odd := ~(positions >= 0) | (positions % 1 != 0)).any():
            raise self._table.refusal(name, int(odd.argmax()), ", which is no position in a list")
        return positions - float(positions.all())

    def _flags(self, name: str) -> Floats | None:
        values = flags_of(self._table.frame[name])
        if not (strays := np.isinf(values)).any():
            return values
        if strays.sum() < _FEW_STRAYS * self._table.frame[name].count():
            raise self._table.refusal(
                name, int(strays.argmax()), ", which is neither true nor false"
            )
        return None

    def _optional(self, role: str, parse: Callable[[str], T | None], wanted: str) -> T | None:
        """The parsed column of `role`, if any. `parse` gives None for a column of another kind.

        A column that only happens to have the role's name, and holds something else, is context.
        """
        given = self._named(role)
        if not (name := given or self._usual(role)):
            return None
        if (values := parse(name)) is not None:
            self._claim(name, role)
        elif given:
            raise ValueError(f"{role}: column {quoted(name)} must hold {wanted}")
        return values

    def _named(self, role: str) -> str | None:
        """The column that the user has named for `role`."""
        if not isinstance(given := getattr(self._options, role, None), str):
            return None
        return self._claim(find_column(self._table.frame.columns, given, role), role)

    def _usual(self, role: str) -> str | None:
        """A free column that has one of the usual names for `role`."""
        taken = {*self._roles, *self._ignored}
        free = {column_key(name): name for name in self._table.frame.columns if name not in taken}
        keys = map(column_key, USUAL_NAMES.get(role, [role]))
        return next((free[key] for key in keys if key in free), None)

    def _claim(self, name: str, role: str) -> str:
        if self._roles.setdefault(name, role) != role:
            raise ValueError(f"{role}: column {quoted(name)} is the {self._roles[name]} already")
        return name


def name_lists(table: Table, name: str) -> NameLists | None:
    """A column of lists of actions, or None if most of its cells are something else."""
    column = table.frame[name]
    if column.dtype == pl.List or not column.count():
        return NameLists.each(column)
    if column.dtype != pl.String or 2 * column.str.starts_with("[").sum() < column.count():
        return None
    firsts = table.without(~column.is_first_distinct() | column.is_null())
    distinct = values_of(firsts.frame[name])
    for at, cell in enumerate(distinct):
        if not isinstance(cell, list):
            raise firsts.refusal(name, at, ", which is not valid JSON for a list")
    which = column.cast(pl.Enum(firsts.frame[name])).to_physical().cast(pl.Int64)
    return NameLists(series_of([*distinct, None]), which.fill_null(len(distinct)).to_numpy())


def _holds_places(column: pl.Series) -> bool:
    """Whether it has only whole numbers, which start at 0 or 1 and are not all the same."""
    if not (column.dtype.is_numeric() or column.dtype == pl.String):
        return False
    numbers = numbers_of(column)
    is_whole = np.isfinite(numbers).all() and (numbers % 1 == 0).all()
    return bool(is_whole and numbers.min() in (0, 1) and numbers.max() > numbers.min())


def _offer(cell: str) -> Any:
    """The candidates that a cell spells. JSON keeps their order, which `literal` would sort."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell, parse_constant=lambda _: None)
    return _core.literal(cell) or cell


def _whole_contexts(table: Table, name: str) -> list[Any]:
    """The cells of a column in which each is a text, a vector, or any context as JSON."""
    cells = table.frame[name].to_list()
    if table.frame[name].dtype == pl.String:
        parsed = [cell and _from_json(cell) for cell in cells]
        plain = [at for at, value in enumerate(parsed) if value is None and cells[at]]
        if not plain:
            cells = parsed
        elif 2 * len(plain) <= table.frame[name].count():
            raise table.refusal(name, plain[0], ", which is not valid JSON")
    return [{} if cell is None else cell for cell in cells]


def _from_json(cell: str) -> Any:
    """The text, list or object that a cell spells, or None."""
    if cell.startswith('"'):
        with suppress(ValueError):
            return json.loads(cell)
    return {} if cell == "null" else _core.literal(cell)
