"""The store of `cbhf serve`, and the table that `cbhf export` writes of it."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cbhf._support.messages import counted, quoted
from cbhf.data.tables import Table
from cbhf.encoding.cells import Floats, checked_numbers, flags_of, values_of
from cbhf.journal.export import LOG_FORMAT, read_log
from cbhf.journal.locations import Location, shown
from cbhf.journal.stores import DEFAULT
from cbhf.logs.action_sets import NameLists
from cbhf.logs.actions import retired_actions
from cbhf.logs.contexts import Rounds
from cbhf.logs.formats.table import ColumnOptions, TableReader, name_lists
from cbhf.logs.log import Log, Received

_UNMARKED = {"context", "action", "played", "probability", "floor", "asked", "by_expert", "reward"}
"""cbhf 0.2 did not mark its exports, so they are known by these columns."""
_PLACE_COLUMNS = {
    "row": pl.Int64,
    "slot": pl.Int64,
    "action": pl.String,
    "played": pl.String,
    "probability": pl.Float64,
    "reward": pl.Float64,
}


def is_export(table: Table) -> bool:
    """Whether the table is a store's log.

    Raises:
        ValueError: It is one, in the format of a later version.
    """
    marks = table.frame.get_column("format", default=pl.Series([])).drop_nulls()
    if len(marks) and (mark := str(marks[0])).startswith(LOG_FORMAT.rstrip("0123456789")):
        if mark != LOG_FORMAT:
            raise ValueError(
                f"{table.name}: has the format {quoted(mark)}. Upgrade cbhf to read it"
            )
        return True
    return set(table.frame.columns) >= _UNMARKED


def read_store(location: Location, bandit: str | None, options: ColumnOptions) -> Log:
    """The decisions of one of a store's bandits."""
    if not (frame := read_log(location, bandit or DEFAULT)).height:
        raise ValueError(f"{shown(location)}: has no rounds")
    return read_export(Table(frame, shown(location)), options)


def read_export(table: Table, options: ColumnOptions) -> Log:
    """The decisions in a store's log.

    Its `action` is the bandit's own choice, to which the probability belongs, and `played` is what
    the reward belongs to. Where the application played another action of its own accord, the
    bandit's choice counts as one whose reward never came.
    """
    options = _with_listed_actions(table, options)
    answered = _names(table, "advice").is_not_null() | _names(table, "rejected").is_not_null()
    received = checked_numbers(table, "reward", options.choices.get("decimal", "."))
    table, decisions, slots = _with_a_row_for_each_place(table, received)
    own, played = _names(table, "action"), _names(table, "played")
    reader = TableReader(table, options)
    fields = reader.fields()
    fields["slots"] = slots
    by_expert = np.isnan(fields["probabilities"])
    overruled = (own != played).to_numpy() & ~by_expert
    fields["rewards"] = np.where(overruled, np.nan, fields["rewards"])
    if times := int(overruled.sum()):
        rounds = counted(times, "round")
        fields["notes"] += [
            f"In {rounds} another action was played, so the bandit's has no reward."
        ]
    actions = played.zip_with(pl.Series(by_expert), own)
    log = Log(reader.contexts(), actions, proposed=own, answers=_answers(table), **fields)
    log.received = Received(received, answered.to_numpy(), decisions)
    return log


def _with_a_row_for_each_place(table: Table, rewards: Floats) -> tuple[Table, Rounds, Rounds]:
    """The table with a row for each ranked item, and each row's decision and place.

    If no item below the first ever got a reward, the rankings count as their first items alone.
    """
    height = table.frame.height
    if not _names(table, "ranking").count():
        return table, np.arange(height), np.zeros(height, np.intp)
    decisions = zip(
        *(values_of(_names(table, name)) for name in ("ranking", "probabilities", "rewards")),
        *(_names(table, name) for name in ("action", "played")),
        checked_numbers(table, "probability", ".").tolist(),
        rewards.tolist(),
        flags_of(table.frame["by_expert"]) == 1,
        strict=True,
    )
    items = []
    for row, (ranking, chances, earned, own, played, chance, reward, led) in enumerate(decisions):
        if not _are_parallel(ranking, chances) or not isinstance(earned, dict | None):
            raise ValueError(
                f"{table.place(row)}: its ranking, probabilities or rewards are damaged"
            )
        displayed = ranking = [str(name) for name in ranking or [own]]
        # The expert's action was put first. So was one that the application played on its own.
        if led or played not in ranking:
            displayed = [played, *(name for name in ranking if name != played)][: len(ranking)]
        earned = earned or {played: reward}
        for slot, (drawn, name) in enumerate(zip(ranking, displayed, strict=True)):
            items.append((row, slot, drawn, name, (chances or [chance])[slot], earned.get(name)))
    frame = pl.DataFrame(items, _PLACE_COLUMNS, orient="row").fill_nan(None)
    if not frame.filter(pl.col("slot") > 0)["reward"].count():
        frame = frame.filter(pl.col("slot") == 0)
    rows, slots = frame["row"].to_numpy(), frame["slot"].to_numpy()
    table = table.take(rows)
    # An answer is about the decision, so it stays with the first place.
    answers = pl.when(frame["slot"] == 0).then(pl.col("advice", "correct"))
    return replace(table, frame=table.frame.with_columns(answers, *frame[:, 2:])), rows, slots


def _are_parallel(ranking: Any, chances: Any) -> bool:
    if not (isinstance(ranking, list) and isinstance(chances, list)):
        return ranking is None and chances is None
    return len(ranking) == len(chances) and all(isinstance(x, int | float | None) for x in chances)


def _names(table: Table, column: str) -> pl.Series:
    """A column as text. A text file has a ' before a name that a spreadsheet would run."""
    absent = pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    names = table.frame.get_column(column, default=absent).cast(pl.String)
    return names.str.replace(r"^'(\s*[=+\-@])", "$1") if table.separator else names


def _answers(table: Table) -> NameLists | None:
    """The right action that came with the reward, or else those that the expert advised."""
    correct, advice = _names(table, "correct"), _names(table, "advice")
    as_list = {name: json.dumps([name]) for name in correct.drop_nulls().unique()}
    answers = correct.replace(as_list).zip_with(correct.is_not_null(), advice).alias("advice")
    return name_lists(replace(table, frame=answers.to_frame()), "advice")


def _with_listed_actions(table: Table, options: ColumnOptions) -> ColumnOptions:
    """The last row lists all the store's actions, played or not, and those that were removed."""
    actions, retired = (
        values_of(_names(table, name).drop_nulls()) for name in ("actions", "retired")
    )
    if not actions or _names(table, "candidates").count():
        return options
    return replace(
        options,
        actions=actions[-1] if options.actions is None else options.actions,
        retired={*(retired[-1] if retired else ()), *retired_actions(options.retired)},
    )
