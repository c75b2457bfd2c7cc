"""A long table, with a row for each candidate of each round, as `CandidateData`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf._support.messages import quoted, some
from cbhf.data.tables.labelled import name_of, open_rows, with_same_columns
from cbhf.data.tables.targets import rewards_of
from cbhf.encoding.action_names import action_key
from cbhf.encoding.candidates import words_of
from cbhf.encoding.cells import codes_of
from cbhf.encoding.column_names import ColumnNames, columns_named, find_column, find_columns, listed
from cbhf.encoding.contexts import Contexts, Embed
from cbhf.encoding.schema import UNUSED, Choices, TableSchema, layout_of
from cbhf.encoding.table import Table
from cbhf.environments.candidates import CandidateData

REWARD_NAMES = ("reward", "relevance", "click", "clicked", "rating", "grade", "label", "target")
"""Without `label`, the rewards are in the column that has one of these names, if just one has."""
ID_NAMES = ("candidate", "candidate_id", "item", "item_id", "doc_id", "action", "arm")
"""The same for the candidates' ids, without `candidate_column`."""


def read_long_table(
    source: Any,
    round_column: str,
    *,
    test: Any = None,
    label: ColumnNames | None = None,
    rewards: ColumnNames | None = None,
    candidate_column: str | None = None,
    embed: Embed = False,
    sheet: str | None = None,
    encoding: str | None = None,
    **choices: Any,
) -> CandidateData:
    """Read rounds of candidates from any table that `read_table` takes.

    A column that has one value within each round is context. The others describe the candidates.

    Args:
        source: A path or a frame.
        round_column: The column whose value says which round a row belongs to.
        test: The held-out rounds, with the same columns.
        label: The column of each candidate's reward: a number, or true or false.
        rewards: The same as `label`.
        candidate_column: The column of the candidates' ids, if some candidates recur.
        embed: Add sentence embeddings of the text: `True`, or a model's name or folder.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file that is not Unicode.
        choices: As for `read_table`.

    Returns:
        The rounds, in the order of their first rows.

    Raises:
        ValueError: The table is faulty or ambiguous. The message names the line and the fix.

    >>> rows = {"visit": [1, 1, 2, 2], "price": [9.5, 4.0, 7.5, 3.0], "click": [0, 1, 1, 0]}
    >>> len(read_long_table(rows, "visit"))
    2
    """
    if other := choices.keys() & {"raw", "separator"}:
        raise ValueError(f"{min(other)}: does not apply to rounds of candidates")
    chosen = Choices.of(choices)
    given = listed(label, "label") + listed(rewards, "rewards")
    if len(given) > 1:
        raise ValueError(f"label: name one column, with each candidate's reward, not {some(given)}")
    table = open_rows(source, [round_column], sheet, encoding)
    roles = _roles(table, round_column, given[0] if given else None, candidate_column, chosen)
    rounds = _rounds(table, roles, chosen)
    if rounds.sizes.max() == 1:
        raise ValueError(
            f"round_column: no two rows of {table.name} have the same {quoted(roles['round'])}, so "
            "there is nothing to choose from"
        )
    # Each side has a schema of its own, in which the other side's columns are left out.
    labels = {name: role for role, name in roles.items()}
    others = [name for name in table.frame.columns if name not in labels]
    shared = [name for name in others if rounds.is_shared(name)]
    own = sorted(set(others) - set(shared))
    ignored = listed(chosen.ignore, "ignore")
    context = layout_of(rounds.first_rows, replace(chosen, ignore=ignored + own), labels)
    candidate = layout_of(rounds.rows, replace(chosen, ignore=ignored + shared), labels)
    shared, own = _used(context), _used(candidate)
    if not own and rounds.ids is None:
        problem = f"{table.name}: no column tells the candidates of a round apart"
        remedy = "Name the column of their ids with --candidate-column"
        raise ValueError(f"{'; '.join([problem, *candidate.notes])}. {remedy}")
    if embed and own and "text" not in [x.kind for x in context.columns + candidate.columns]:
        raise ValueError(f"embed: {table.name} has no column of text. Name one with --text")
    encoder = Contexts(embed, core=context.core if shared else None)
    candidate_encoder = Contexts(embed, core=candidate.core if own else None)

    def data(rounds: _Rounds, **more: Any) -> CandidateData:
        candidates: Any = rounds.rows if own else [words_of(one) or {} for one in rounds.ids or ()]
        return CandidateData(
            candidate_encoder.encode(candidates, cache=True),
            rounds.sizes,
            rounds.rewards,
            encoder.encode(rounds.first_rows, cache=True) if shared else None,
            rounds.ids,
            name=name_of(source),
            encoder=encoder,
            candidate_encoder=candidate_encoder,
            **more,
        )

    notes, held_out = [*table.notes, *context.notes, *candidate.notes], None
    if test is not None:
        testing = open_rows(test, [round_column], sheet, encoding)
        for schema in (context, candidate):
            noted = with_same_columns(testing, schema)
        notes += noted.notes
        held_out = data(_rounds(testing, roles, chosen))
    known_by = f", and their ids are {quoted(roles['id'])}" if "id" in roles else ""
    notes += [
        f"the context is {some(shared)}" if shared else "the rounds have no context",
        f"the candidates have {f'the features {some(own)}' if own else 'no features'}{known_by}",
        f"the rewards are {quoted(roles['reward'])}",
    ]
    rounds = replace(rounds, rows=candidate.table, first_rows=context.table)
    return data(rounds, test=held_out, notes=notes)


@dataclass(frozen=True)
class _Rounds:
    """The `rows` of one table, round after round, with the `rewards` and any `ids` of those."""

    rows: Table
    first_rows: Table
    sizes: NDArray[np.intp]
    rewards: NDArray[np.float64]
    ids: list[Any] | None

    def is_shared(self, name: str) -> bool:
        """Whether each row has the value of its round's first row here, however it is spelled."""
        firsts = self.first_rows.frame[name][np.repeat(np.arange(len(self.sizes)), self.sizes)]
        differs = (column := self.rows.frame[name]).ne_missing(firsts)
        pairs = zip(column.filter(differs), firsts.filter(differs), strict=True)
        return all(type(a) is type(b) is str and action_key(a) == action_key(b) for a, b in pairs)


def _rounds(table: Table, roles: dict[str, str], chosen: Choices) -> _Rounds:
    cells = {}
    for role, wanted in roles.items():
        cells[role] = table.frame[find_column(table.frame.columns, wanted, f"{table.name}: {role}")]
        if (column := cells[role]).dtype.is_nested():
            raise table.refusal(column.name, 0, f", which is no single {role}")
        if column.has_nulls():
            place = table.place(column.is_null().arg_true()[0])
            raise ValueError(f"{place}: column {quoted(column.name)} has no {role}")
    rewards = rewards_of(table, [cells["reward"].name], chosen.decimal).rewards
    assert rewards is not None
    numbers = codes_of(cells["round"])[1]
    order, sizes = np.argsort(numbers, kind="stable"), np.bincount(numbers)
    ids = None
    if "id" in cells:
        column = _as_ids(cells["id"])
        is_new = pl.DataFrame({"round": numbers, "id": column}).to_struct().is_first_distinct()
        if not is_new.all():
            raise table.refusal(column.name, (~is_new).arg_true()[0], " twice in one round")
        ids = column[order].to_list()
    first_rows = table.take(order[np.cumsum(sizes) - sizes])
    return _Rounds(table.take(order), first_rows, sizes, rewards[order, 0], ids)


def _as_ids(column: pl.Series) -> pl.Series:
    """Whole numbers or text. pandas makes floats of whole numbers, and 7.0 must stay the id 7."""
    if column.dtype.is_float() and (column.cast(pl.Int64, strict=False) == column).all(
        ignore_nulls=False
    ):
        return column.cast(pl.Int64)
    return column if column.dtype.is_integer() else column.cast(pl.String)


def _roles(
    table: Table, round_: str, reward: str | None, id_: str | None, chosen: Choices
) -> dict[str, str]:
    """The columns of the round, the reward and any id, as the user names them or as is usual."""
    columns = table.frame.columns
    roles = {"round": find_column(columns, round_, "round_column")}
    # A column that the user has left out, or named as a feature, gets no role from its name.
    named = [
        name
        for option in ("ignore", "text", "category", "number")
        for name in find_columns(columns, getattr(chosen, option), option)
    ]
    free = [name for name in columns if name not in named]
    if reward:
        roles["reward"] = find_column(columns, reward, "label")
    elif len(usual := columns_named(free, REWARD_NAMES)) == 1:
        roles["reward"] = usual[0]
    else:
        raise ValueError(
            f"{table.name}: pass --label with the column that holds each candidate's reward: "
            f"one of {some(columns)}"
        )
    if id_:
        roles["id"] = find_column(columns, id_, "candidate_column")
    elif len(usual := columns_named(set(free) - set(roles.values()), ID_NAMES)) == 1:
        roles["id"] = usual[0]
    if len(set(roles.values())) < len(roles):
        raise ValueError("the round, the candidate and the reward each need a column of their own")
    return roles


def _used(schema: TableSchema) -> list[str]:
    return [column.name for column in schema.columns if column.kind not in UNUSED]
