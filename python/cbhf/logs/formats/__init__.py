"""Reading a `Log` from each of its sources."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cbhf.data.dataset import Dataset
from cbhf.data.source import Source, source_of
from cbhf.data.tables import open_table
from cbhf.data.tables.opening import open_records
from cbhf.decision import Name
from cbhf.encoding.column_names import ColumnNames
from cbhf.environments.candidates import CandidateData
from cbhf.journal.locations import is_url
from cbhf.journal.stores import is_store
from cbhf.logs.contexts import Values
from cbhf.logs.formats.dsjson import is_dsjson, read_dsjson
from cbhf.logs.formats.items import read_items
from cbhf.logs.formats.obp import (
    is_bandit_feedback,
    is_open_bandit,
    read_bandit_feedback,
    read_open_bandit,
)
from cbhf.logs.formats.store import is_export, read_export, read_store
from cbhf.logs.formats.table import USUAL_NAMES, ColumnOptions, read_table
from cbhf.logs.formats.trace import is_trace, read_trace
from cbhf.logs.formats.vw import is_vw, read_vw
from cbhf.logs.log import Log
from cbhf.simulation.run import Run

_CHOICES = ("text", "category", "number", "decimal", "dates", "embed")
_OFFERS_IN_JSON = r'"_multi"\s*:|"candidates"\s*:\s*\{'


def read(
    source: Any,
    *,
    action: str | None = None,
    reward: str | None = None,
    cost: str | None = None,
    probability: str | None = None,
    context: ColumnNames = (),
    ignore: ColumnNames = (),
    asked: str | None = None,
    allowed: str | None = None,
    position: str | None = None,
    floor: float | str | None = None,
    actions: int | Iterable[Name] | None = None,
    retired: Iterable[Name] = (),
    items: Any = None,
    name: str | None = None,
    data: Dataset | CandidateData | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    **choices: Any,
) -> Log:
    """Read a log.

    Args:
        source: The path or URL of a store; the path of a table, or of Vowpal Wabbit's text or
            dsjson; a frame; a list of dicts or of (context, action, reward, probability); a `Run`;
            or Open Bandit Pipeline's `bandit_feedback` dict.
        action: The column of the action played.
        reward: The column of the reward.
        cost: The column of a cost. The reward is minus the cost.
        probability: The column of the action's probability.
        context: The columns that were known before the action. By default, the column "context" or
            else all the others.
        ignore: Columns that are not part of the context.
        asked: The column that marks the rounds in which an expert was asked.
        allowed: The column that lists the actions that were allowed.
        position: For rankings, the column of the place at which each item was shown.
        floor: The least probability that any allowed action had, or its column.
        actions: All the actions that the logging policy chose among, or their count.
        retired: Actions in the log that a bandit may lack.
        items: A table or a frame with a row for each action: its id, and its features.
        name: Which bandit's log to read, from a store that has several.
        data: For `run.trace`, the data set that its rows point into.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file that is not Unicode.
        choices: `text`, `category`, `number`, `decimal`, `dates` and `embed`, as in `cbhf.read`.

    Returns:
        The rounds, oldest first if the source has them so.

    Raises:
        ValueError: A column is missing, or a row holds an impossible value. The message names it.

    >>> read([("card lost", "cards", 1.0, 0.5), ("wrong bill", "billing", None, 0.5)])
    <Log: 2 rounds, 2 actions>
    """
    if strange := [name for name in choices if name not in _CHOICES]:
        raise TypeError(f"{strange[0]}: is not an option for reading a log")
    named: dict[str, Any] = {"action": action, "reward": reward, "cost": cost}
    named |= {"probability": probability, "asked": asked, "allowed": allowed, "position": position}
    for argument, column in named.items():
        if not isinstance(column, str | None):
            raise TypeError(f"{argument} must be the name of a column, not {column!r:.60}")
    columns = {**named, "context": context, "ignore": ignore}
    facts: dict[str, Any] = {"floor": floor, "actions": actions, "retired": retired}
    described = None if items is None else read_items(items, action)
    options = ColumnOptions(**columns, **facts, items=described, choices=choices)

    def refuse_table_options(what: str, **more: object) -> None:
        given = columns | choices | {"sheet": sheet, "data": data, "floor": isinstance(floor, str)}
        given |= {"items": described, **more}
        if extra := [option for option, value in given.items() if value]:
            raise ValueError(f"{extra[0]}: applies to a table, and this is {what}")

    if isinstance(source, str | os.PathLike):
        location = source if is_url(source) else (source := source_of(source)).path
        if is_store(location):
            return read_store(location, name, options)
    if name is not None:
        raise ValueError("name: picks one of the bandits of a store, and this is no store")
    if isinstance(source, Log):
        refuse_table_options("a Log", **facts)
        return source
    if isinstance(source, Run):
        return read_trace(open_table(source.trace.drop("advice")), source.data, options)
    if isinstance(source, list | tuple) and source and isinstance(source[0], list | tuple):
        refuse_table_options("a list of rounds")
        return _read_tuples(source, facts)
    if is_bandit_feedback(source):
        refuse_table_options("a bandit_feedback dict")
        return read_bandit_feedback(source, **facts)
    if isinstance(source, Source):
        if is_vw(source):
            refuse_table_options("Vowpal Wabbit's text")
            return read_vw(source, **facts)
        if found := open_records(source, _OFFERS_IN_JSON, ("c", "candidates"), encoding):
            if is_dsjson(found.rows):
                refuse_table_options("Vowpal Wabbit's dsjson", embed=False)
                return read_dsjson(found, str(source), choices.get("embed", False), **facts)
            if _have_candidates(found.rows):
                return _read_records(found.rows, options, str(source), found.locate)
    source = _as_records(source)
    is_records = isinstance(source, list | tuple) and len(source) > 0
    if is_records and (_have_candidates(source) or _has_context_objects(source)):
        return _read_records(source, options)

    expected = [named[role] or names[0] for role, names in USUAL_NAMES.items() if role != "cost"]
    table = open_table(source, expected=expected, sheet=sheet, encoding=encoding)
    if not table.frame.height:
        raise ValueError(f"{table.name}: has no rounds")
    if is_trace(table):
        return read_trace(table, data, options)
    if data is not None:
        raise ValueError(f"data: applies to a simulation's trace, and {table.name} is none")
    if action is None and is_export(table):
        return read_export(table, options)
    if is_open_bandit(table, options):
        return read_open_bandit(table, options, source)
    return read_table(table, options)


def _as_records(source: Any) -> Any:
    """A dict for each row, if `source` is a pandas frame or a dict of lists with candidates."""
    if not (isinstance(source, Mapping) or hasattr(source, "iloc")) or "candidates" not in source:
        return source
    if not isinstance(next(iter(source["candidates"]), None), Mapping):
        return source
    if not isinstance(source, Mapping):
        return source.astype(object).where(source.notna(), None).to_dict("records")
    if len(set(map(len, source.values()))) > 1:
        raise ValueError("the table's columns differ in length")
    return [dict(zip(source, row, strict=True)) for row in zip(*source.values(), strict=True)]


def _have_candidates(rounds: Sequence[Any]) -> bool:
    """Whether the rounds are dicts, the first of which has a dict of candidates."""
    are_dicts = all(isinstance(one, Mapping) for one in rounds)
    return are_dicts and isinstance(rounds[0].get("candidates"), Mapping)


def _has_context_objects(rounds: Any) -> bool:
    """Whether each round is a dict with a context, and these are not all text (or JSON)."""
    if not all(isinstance(one, Mapping) and one.get("context") is not None for one in rounds):
        return False
    return not all(isinstance(one["context"], str) for one in rounds)


def _read_records(
    rounds: Sequence[Any],
    options: ColumnOptions,
    name: str = "the frame",
    locate: Callable[[int], str] = "row {}".format,
) -> Log:
    """A dict for each round. Contexts and candidates go around the table, which flattens them."""
    contexts = candidates = None
    if not options.context and _has_context_objects(rounds):
        contexts = Values([one["context"] for one in rounds], options.choices.get("embed", False))
        rounds = [{**one, "context": True} for one in rounds]
    if _have_candidates(rounds):
        candidates = [one.get("candidates") for one in rounds]
        rounds = [{key: one[key] for key in one if key != "candidates"} for one in rounds]
    table = replace(open_table(rounds), name=name, locate=locate)
    if options.action is None and is_export(table):
        return read_export(table, options)
    return read_table(table, options, contexts, candidates)


def _read_tuples(rounds: Any, facts: dict[str, Any]) -> Log:
    for number, one in enumerate(rounds):
        if not isinstance(one, list | tuple) or len(one) != 4:
            raise ValueError(
                f"the log, row {number}: expected (context, action, reward, probability)"
            )
    return Log(*zip(*rounds, strict=True), **facts)
