"""What a table's rows teach: labels in one column or several, or a reward for each action."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from cbhf._support.messages import counted, quoted, some
from cbhf.data.label_cells import REWARDS_HINT, joined_actions, label_sets
from cbhf.data.label_checks import check_classes
from cbhf.data.labels import Labels, indicator_rows, named_labels
from cbhf.decision import Name
from cbhf.encoding.cells import checked_numbers, codes_of, flags_of, numbers_of
from cbhf.encoding.column_names import ColumnNames, column_key, columns_named, find_columns, listed
from cbhf.encoding.table import Table

USUAL_NAMES = ("label", "labels", "class", "category", "intent", "target", "queue", "tags", "y")
"""Without `label`, the labels are in the column that has one of these names, if just one has."""

_TICKS = ("x", "X", "✓", "✔")


@dataclass(frozen=True)
class Targets:
    """The labels or the rewards of one table.

    Attributes:
        table: The table without its unlabelled rows, and with notes on its labels.
        columns: A description of each column that they came from.
        actions: The names of the columns of `labels` or `rewards`.
    """

    table: Table
    columns: dict[str, str]
    actions: list[Name]
    labels: "Labels | None" = None
    rewards: NDArray[np.float64] | None = None


def usual_label(table: Table) -> str:
    """The column or the object that holds the labels, where the user has not named one."""
    usual = columns_named(table.frame.columns, USUAL_NAMES)
    objects = {name.partition(".")[0] for name in table.frame.columns}
    usual = usual or columns_named(objects, ("label", "labels"))
    if len(usual) != 1:
        raise ValueError(
            f"{table.name}: pass --label with the column that holds the labels: "
            f"one of {some(table.frame.columns)}. For a column of rewards for each action, pass "
            "--reward-columns; for a row for each candidate, --round-column; for a log, use "
            "cbhf fit --log or cbhf evaluate"
        )
    return usual[0]


def rewards_of(table: Table, names: ColumnNames, decimal: str | None) -> Targets:
    """The rewards in these columns. With a pattern, an action's name is what its `*` matches."""
    columns = find_columns(table.frame.columns, names, "rewards")
    rewards = np.column_stack([checked_numbers(table, name, decimal) for name in columns])
    if len(missing := np.argwhere(np.isnan(rewards))):
        row, column = missing[0].tolist()
        raise ValueError(f"{table.place(row)}: column {quoted(columns[column])} has no reward")
    before, star, after = ",".join(listed(names, "rewards")).partition("*")
    actions: list[Name] = list(columns)
    if star and not {"*", ","} & set(before + after):
        actions = [name[len(before) : len(name) - len(after)] or name for name in columns]
    return Targets(table, dict.fromkeys(columns, "reward"), actions, rewards=rewards)


def labels_of(
    table: Table,
    label: ColumnNames,
    separator: str | None,
    *,
    are_classes: bool,
    known: Sequence[Name],
) -> Targets:
    """The labels in the columns that `label` names.

    Args:
        table: The rows.
        label: One column, several, or an object whose fields are columns.
        separator: The mark between the labels of one cell, "none", or None to find it.
        are_classes: Whether the labels are known to be classes, however much they look like
            amounts or ids.
        known: Labels that are known to stand alone, which helps to find the separator.
    """
    names = find_columns(table.frame.columns, label, f"{table.name}: label" if known else "label")
    columns = _label_columns(table.frame, names, listed(label, "label"))
    if len(columns) > 1 and (flags := _flag_matrix(table, names)) is not None:
        return Targets(table, dict.fromkeys(names, "0 or 1"), list(names), flags)

    cells, codes = _distinct_cells(columns)
    uses = np.bincount(codes.ravel(), minlength=len(cells))
    subject = f"label: column {quoted(names[0])}"
    remedy = f"pass --category {quoted(names[0])}"
    if not are_classes and separator in (None, "none"):
        _check_classes([[cell] for cell in cells], uses, subject, remedy)
    sets, mark = label_sets([*cells, *map(str, known)], separator)
    sets = sets[: len(cells)]
    indicators = indicator_rows(sets) if len(columns) == 1 else None
    if not are_classes and indicators is None:
        _check_classes(sets, uses, subject, remedy)

    # Where rows have several labels, a blank says that none applies. Otherwise it says nothing.
    sizes = np.array([len(labels) for labels in sets])[codes].sum(axis=0)
    most = sizes.max() if indicators is None else indicators.sum(axis=1).max()
    several = most > 1 or (indicators is None and any(isinstance(x, list) for x in cells))
    if not several:
        table, codes = _without_unlabelled(table, sizes == 0), codes[:, sizes > 0]
    if indicators is None:
        matrices, actions, merged = named_labels(sets, list(codes))
        labels = reduce(lambda a, b: a.maximum(b), matrices)
        table = table.noting(*_notes(actions, merged, mark if several else None))
    else:
        labels, actions = indicators[codes[0]], list(range(indicators.shape[1]))
    if len(actions) > 0.9 * labels.shape[0] >= 90 and not (several or are_classes):
        raise ValueError(
            f"{subject} has {len(actions):,} values in {labels.shape[0]:,} rows, so it holds no "
            f"actions. Name another with --label. {REWARDS_HINT}. If they are classes, {remedy}"
        )
    detail = counted(len(actions), "action") + ", several to a row" * bool(several)
    return Targets(table, dict.fromkeys(names, detail), actions, labels)


def cell_labels(column: pl.Series, separator: str | None = None) -> list[list[Any]]:
    """The labels in each cell of a column, as they are spelled there.

    >>> cell_labels(pl.Series(["a|b", None, "b"]))
    [['a', 'b'], [], ['b']]
    """
    cells, (codes,) = _distinct_cells([column])
    sets, _ = label_sets(cells, separator)
    return [sets[code] for code in codes]


def _label_columns(frame: pl.DataFrame, names: list[str], given: list[str]) -> list[pl.Series]:
    """The named columns. If they are the fields of one object that was named, that object."""
    columns = [frame.get_column(name) for name in names]
    parts = names[0].split(".")
    for depth in range(1, len(parts)):
        outer = ".".join(parts[:depth]) + "."
        is_named = [column_key(outer[:-1])] == list(map(column_key, given))
        if is_named and all(name.startswith(outer) for name in names):
            return [pl.DataFrame(columns, [name.removeprefix(outer) for name in names]).to_struct()]
    return columns


def _distinct_cells(columns: Sequence[pl.Series]) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct cells as Python values, and for each column and row which of them it holds."""
    cells: list[Any] = []
    codes = []
    for column in columns:
        if column.dtype == pl.Binary:
            raise TypeError(f"label: column {quoted(column.name)} holds bytes, not names")
        is_nested = column.dtype.is_nested()
        if is_nested:
            column = column.alias("cell").to_frame().to_struct().struct.json_encode()
        elif not (column.dtype.is_integer() or column.dtype == pl.Float64):
            column = column.cast(pl.String)
        distinct, own = codes_of(column)
        codes.append(own + len(cells))
        cells += [json.loads(cell)["cell"] if is_nested else cell for cell in distinct] + [None]
    return cells, np.array(codes, np.intp)


def _flag_matrix(table: Table, names: Sequence[str]) -> "Labels | None":
    """The labels, if each of these columns says whether one action is right; None if they name
    actions instead."""
    columns = [table.frame.get_column(name) for name in names]
    ticked = (x.replace(_TICKS, "1") if x.dtype == pl.String else x for x in columns)
    flags = np.column_stack([flags_of(column) for column in ticked])
    if not (strays := np.isinf(flags)).any():
        return sparse.csr_array(flags == 1, dtype=np.float32)
    row, at = divmod(int(strays.argmax()), len(names))
    is_number = not columns[at].dtype.is_nested() and np.isfinite(numbers_of(columns[at])[row])
    are_repeats = all(name.rpartition(".")[0] == names[0] for name in names[1:])
    if are_repeats or (strays.sum() > np.isfinite(flags).sum() and not is_number):
        return None
    problem = ", but each of several label columns must hold 0 or 1"
    raise table.refusal(names[at], row, problem + f". {REWARDS_HINT}" * bool(is_number))


def _check_classes(
    sets: Sequence[Sequence[Any]], uses: NDArray[np.intp], subject: str, remedy: str
) -> None:
    """Refuse labels that are all numbers, however they are written, and look like amounts."""
    labels = [None if label is None else str(label) for labels in sets for label in labels]
    values = numbers_of(pl.Series(labels, dtype=pl.String))
    filled = ~np.isnan(values)
    check_classes(values[filled], np.repeat(uses, list(map(len, sets)))[filled], subject, remedy)


def _without_unlabelled(table: Table, unlabelled: NDArray[np.bool_]) -> Table:
    rest = table.without(pl.Series(unlabelled), "without a label")
    if 0 < 2 * rest.frame.height < len(unlabelled):
        return rest.noting(
            f"only {rest.frame.height:,} of the {len(unlabelled):,} rows have a label. If each "
            "label was meant for the blank cells under it too, fill it down"
        )
    return rest


def _notes(actions: Sequence[Name], merged: Sequence[str], mark: str | None) -> Iterator[str]:
    if mark:
        yield f"labels are split at {quoted(mark)}; --separator none stops that"
    if merged:
        yield f"labels {some(merged)} are merged with another spelling"
    # "top up" and "top_up" may be one action or two. 1 and -1 are two.
    keys = {name: column_key(str(name)) for name in actions}
    uses = Counter(key for key in keys.values() if any(map(str.isalpha, key)))
    if alike := [name for name, key in keys.items() if uses[key] > 1]:
        yield f"labels {some(alike)} differ only in spaces, hyphens or underscores, and stay apart"
    if joined := joined_actions(actions):
        yield (
            f"labels {some(joined)} consist of other labels, and stay whole. To split them, name "
            "the mark between the parts with --separator"
        )
