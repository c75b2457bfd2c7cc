"""Any source of logged rounds as a `Log`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from cbhf.data.dataset import Dataset
from cbhf.data.source import source_of
from cbhf.data.tables import Table, open_table
from cbhf.decision import Name
from cbhf.encoding.column_names import Names
from cbhf.journal.export import read_log
from cbhf.journal.sqlite_file import is_store
from cbhf.logs.contexts import Values
from cbhf.logs.log import Log
from cbhf.logs.table import USUAL, Layout, log_of
from cbhf.logs.vw import is_vw, read_vw
from cbhf.simulation.run import Run

_CHOICES = ("text", "category", "number", "decimal", "dates", "embed")


def read(
    source: Any,
    *,
    action: str | None = None,
    reward: str | None = None,
    cost: str | None = None,
    probability: str | None = None,
    context: Names = (),
    ignore: Names = (),
    asked: str | None = None,
    allowed: str | None = None,
    floor: float | str | None = None,
    actions: int | Iterable[Name] | None = None,
    retired: Iterable[Name] = (),
    data: Dataset | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    **choices: Any,
) -> Log:
    """Read a log.

    Args:
        source: The path of a store, a table or Vowpal Wabbit's text; a frame; a list of dicts or of
            (context, action, reward, probability); or a `Run`.
        action: The column of the action played. So `reward`, or `cost`, and `probability`.
        context: The columns that were known before the action. By default, the column "context" or
            all the others, less those in `ignore`.
        asked: The column that marks the rounds in which an expert was asked.
        allowed: The column that lists the actions that were open.
        floor: The least probability that any allowed action had, or its column.
        actions: All that the logging policy chose among, or their count.
        retired: Actions in the log that a bandit may lack.
        data: For `run.trace`, the data set that its rows point into.
        choices: `text`, `category`, `number`, `decimal`, `dates` and `embed`, as in `cbhf.read`.

    >>> read([("card lost", "cards", 1.0, 0.5), ("wrong bill", "billing", None, 0.5)])
    <Log: 2 rounds, 2 actions>
    """
    if strange := [name for name in choices if name not in _CHOICES]:
        raise TypeError(f"{strange[0]}: is not an option for reading a log")
    named: dict[str, Any] = {"action": action, "reward": reward, "cost": cost}
    named |= {"probability": probability, "asked": asked, "allowed": allowed}
    for argument, name in named.items():
        if not isinstance(name, str | None):
            raise TypeError(f"{argument} must be the name of a column, not {name!r:.60}")
    columns = {**named, "context": context, "ignore": ignore, "data": data}
    facts: dict[str, Any] = {"floor": floor, "actions": actions, "retired": retired}

    def no_columns(what: str, *others: tuple[str, object]) -> None:
        given = [*columns.items(), *choices.items(), ("sheet", sheet), *others]
        if extra := [name for name, value in given if value]:
            raise ValueError(f"{extra[0]}: applies to a table, and this is {what}")

    if isinstance(source, Log):
        no_columns("a Log", *facts.items())
        return source
    if isinstance(source, list | tuple) and source and isinstance(source[0], list | tuple):
        no_columns("a list of rounds")
        return _of_tuples(source, facts)
    if isinstance(source, Run):
        source, columns["data"] = source.trace.drop("advice"), source.data
    elif isinstance(source, str | os.PathLike):
        source = source_of(source)
        if is_store(source.path):
            source = Table(read_log(source.path), str(source))
        elif is_vw(source):
            no_columns("Vowpal Wabbit's text", ("floor", isinstance(floor, str)))
            return read_vw(source, **facts)
    contexts = None
    if isinstance(source, list | tuple) and not context and _has_own_contexts(source):
        contexts = Values([one["context"] for one in source], choices.get("embed", False))
        source = [{**one, "context": True} for one in source]
    expected = [named[role] or usual[0] for role, usual in USUAL.items()]
    table = open_table(source, expected=expected, sheet=sheet, encoding=encoding)
    return log_of(table, Layout(**columns, **facts, choices=choices), contexts)


def _has_own_contexts(rounds: Any) -> bool:
    """Whether each round holds its context as the object that was decided on. Text may be JSON."""
    if not all(isinstance(one, Mapping) and one.get("context") is not None for one in rounds):
        return False
    return not all(isinstance(one["context"], str) for one in rounds)


def _of_tuples(rounds: Any, facts: dict[str, Any]) -> Log:
    for number, one in enumerate(rounds):
        if not isinstance(one, list | tuple) or len(one) != 4:
            raise ValueError(
                f"the log, row {number}: expected (context, action, reward, probability)"
            )
    return Log(*zip(*rounds, strict=True), **facts)
