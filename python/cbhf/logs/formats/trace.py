"""A simulation's trace, which holds positions in its data set for rows and for actions."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cbhf._core import MAX_ACTIONS
from cbhf.data.dataset import Dataset
from cbhf.data.tables import Table
from cbhf.encoding.action_names import declared_actions
from cbhf.encoding.cells import checked_numbers
from cbhf.logs.contexts import Features
from cbhf.logs.formats.table import ColumnOptions, TableReader
from cbhf.logs.log import Log

_COLUMNS = {"round", "row", "action", "own", "probability", "floor", "asked", "by_expert", "reward"}


def is_trace(table: Table) -> bool:
    """`run.trace` is a plain frame, and has no mark but its columns.

    Read as any other table, its bookkeeping would be taken for the contexts.
    """
    return set(table.frame.columns) >= _COLUMNS


def read_trace(table: Table, data: Dataset | None, options: ColumnOptions) -> Log:
    """The rounds of a trace. Without `data` they have no contexts."""
    played = _positions(table, "action", MAX_ACTIONS)
    names = data.actions if data and options.actions is None else options.actions
    names = declared_actions(int(played.max()) + 1 if names is None else names)
    fields = TableReader(table, replace(options, actions=len(names))).fields()
    rows = data and Features(data.features[_positions(table, "row", len(data))], data.encoder)
    log = Log(rows, played, **fields)
    log.name_actions(names, first=0)
    return log


def _positions(table: Table, name: str, limit: int) -> NDArray[np.int64]:
    values = checked_numbers(table, name, ".")
    if (odd := ~((values >= 0) & (values < limit) & (values % 1 == 0))).any():
        raise table.refusal(name, int(odd.argmax()), ", which is no position in the data")
    return values.astype(np.int64)
