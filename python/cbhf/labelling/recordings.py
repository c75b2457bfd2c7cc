"""Reading a table that holds, beside each row's label, what some experts said about it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from cbhf._support.messages import counted, quoted, some
from cbhf.data.source import source_of
from cbhf.data.tables import find_column
from cbhf.data.tables.targets import cell_labels, labels_of, usual_label
from cbhf.decision import Name
from cbhf.encoding.action_names import find_actions
from cbhf.review.table import bandit_for, open_rows
from cbhf.simulation.recorded import Recording


def read_recording(
    source: str | os.PathLike[str],
    prices: Mapping[str, Any],
    start: Path | None,
    settings: Mapping[str, Any],
    options: Mapping[str, Any],
) -> Recording:
    """Read the rows, their labels and the experts' answers.

    Args:
        source: The table.
        prices: For each expert's column, the price of a question or a `Profile`. The label column
            stands for an expert who is always right.
        start: The saved bandit to start from, or None for a new one.
        settings: Arguments of `Bandit`, for a new one.
        options: The options of `read_table`.
    """
    options = dict(options)
    table = open_rows(source, options)
    columns = {name: find_column(table.frame.columns, name, "--expert-column") for name in prices}
    label = options.pop("label", None) or usual_label(table)
    separator = options.pop("separator", None)
    targets = labels_of(table, label, separator, are_classes=start is not None, known=())
    if targets.labels is None or not targets.actions:
        raise ValueError(f"{table.name}: has no row with a label")
    table, notes = targets.table, list(targets.table.notes)
    hidden = [*targets.columns, *columns.values()]
    bandit, contexts = bandit_for(table, start or targets.actions, hidden, settings, options, notes)

    actions = bandit.actions
    places = find_actions(targets.actions, actions)
    if new := [name for name, place in zip(targets.actions, places, strict=True) if place is None]:
        notes.append(f"the bandit has no actions {some(new)}, so it gets those rows wrong")
    right = [
        [actions[place] for at in row if (place := places[at]) is not None]
        for row in targets.labels.tolil().rows
    ]
    answers = {}
    for name, column in columns.items():
        answers[name] = _actions_in(table.frame[column], separator, actions)
        if not any(answers[name]):
            raise ValueError(f"--expert-column: {quoted(column)} holds none of the actions")
        if missing := answers[name].count([]):
            notes.append(f"column {quoted(column)} names no action in {counted(missing, 'row')}")
    for used in contexts.table.frame.head(200):
        said = _actions_in(used, "none", actions) if used.dtype == pl.String else []
        if 2 * sum(map(bool, said)) > len(used):
            notes.append(
                f"the bandit reads column {quoted(used.name)}, which names actions. If it holds "
                "another expert's answers, leave it out with --ignore"
            )
    rows = contexts.encode(bandit.contexts, notes)
    name = source_of(source).stem
    return Recording(name, bandit.to_bytes(), rows, right, answers, dict(prices), notes)


def _actions_in(
    column: pl.Series, separator: str | None, actions: Sequence[Name]
) -> list[list[Name]]:
    """The actions that each cell names. Anything else in a cell is no answer."""
    cells = cell_labels(column, separator)
    distinct = list({name for names in cells for name in names})
    found = dict(zip(distinct, find_actions(distinct, actions), strict=True))
    return [[actions[at] for name in names if (at := found[name]) is not None] for names in cells]
