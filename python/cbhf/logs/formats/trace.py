"""A simulation's trace, which holds positions in its data set for rows and for actions."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cbhf._core import MAX_ACTIONS
from cbhf.data.dataset import Dataset
from cbhf.data.tables import Table
from cbhf.encoding.action_names import declared_actions
from cbhf.encoding.cells import checked_numbers
from cbhf.environments.candidates import CandidateData
from cbhf.logs.candidates import DataRow
from cbhf.logs.contexts import Features
from cbhf.logs.formats.table import ColumnOptions, TableReader
from cbhf.logs.log import Log

_COLUMNS = {"round", "row", "action", "own", "probability", "floor", "asked", "by_expert", "reward"}


def is_trace(table: Table) -> bool:
    """`run.trace` is a plain frame, and has no mark but its columns.

    Read as any other table, its bookkeeping would be taken for the contexts.
    """
    return set(table.frame.columns) >= _COLUMNS


def read_trace(table: Table, data: Dataset | CandidateData | None, options: ColumnOptions) -> Log:
    """The rounds of a trace. Without `data` they have no contexts."""
    played = _positions(table, "action", MAX_ACTIONS)
    if isinstance(data, CandidateData):
        return _with_candidates(table, data, options, played)
    names = data.actions if data and options.actions is None else options.actions
    names = declared_actions(int(played.max()) + 1 if names is None else names)
    fields = TableReader(table, replace(options, actions=len(names))).fields()
    rows = data and Features(data.features[_positions(table, "row", len(data))], data.encoder)
    log = Log(rows, played, **fields)
    log.name_actions(names, first=0)
    return log


def _with_candidates(
    table: Table, data: CandidateData, options: ColumnOptions, played: NDArray[np.int64]
) -> Log:
    """Here an action is a candidate's position in its round."""
    rows = _positions(table, "row", len(data))
    ids, starts = data.ids or range(len(data.rewards)), data.starts.tolist()
    offers = [
        {ids[at]: DataRow(data, at) for at in range(starts[row], starts[row + 1])}
        for row in rows.tolist()
    ]
    if (odd := played >= data.sizes[rows]).any():
        raise table.refusal("action", int(odd.argmax()), ", which is no candidate of that round")
    shown = [list(offer)[at] for offer, at in zip(offers, played.tolist(), strict=True)]
    fields = TableReader(table, options).fields()
    fields["candidates"] = offers
    return Log(Features(data.contexts[rows], data.encoder), shown, **fields)


def _positions(table: Table, name: str, limit: int) -> NDArray[np.int64]:
    values = checked_numbers(table, name, ".")
    if (odd := ~((values >= 0) & (values < limit) & (values % 1 == 0))).any():
        raise table.refusal(name, int(odd.argmax()), ", which is no position in the data")
    return values.astype(np.int64)
