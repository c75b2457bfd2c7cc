"""Columns that give the label away. Such a column is often filled in after the decision, so live
rows will not have it, and every figure measured with it is too good."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf.data.tables.targets import Targets
from cbhf.encoding.schema import TableSchema

SAMPLE_CELLS = 500_000
SAMPLE_ROWS = 500, 5_000
"""The sample has about `SAMPLE_CELLS` cells, but its rows stay within these bounds."""
FEWEST_ROWS = 20
LEAK = 0.8
"""A column leaks if it removes this share of the mistakes of guessing the commonest label, or if
it spells the label in this share of rows."""


def leaking_columns(schema: TableSchema, targets: Targets) -> list[str]:
    """The columns whose value alone predicts the label, or whose text spells it out."""
    frame, random = schema.table.frame, np.random.default_rng(0)
    if targets.labels is None:
        return []
    size = min(frame.height, np.clip(SAMPLE_CELLS // frame.width, *SAMPLE_ROWS))
    rows = np.sort(random.choice(frame.height, size, replace=False))
    sets = targets.labels[rows]
    # A random sum over a row's labels gives each distinct set of labels a number of its own.
    sums = np.asarray(sets @ random.random(len(targets.actions)))
    truth = np.unique(sums, return_inverse=True)[1]
    blind_mistakes = size - np.bincount(truth).max()
    if size < FEWEST_ROWS or blind_mistakes < FEWEST_ROWS / 4:
        return []
    first_labels = np.pad(sets.indices, (0, 1))[sets.indptr[:-1]]
    names = pl.Series([str(action).lower() for action in targets.actions])[first_labels]
    # Where one label is on most rows, a cell that always holds that word would spell it too.
    is_telling = pl.Series(truth != np.bincount(truth).argmax())

    def predicts(values: NDArray[np.generic]) -> bool:
        mistakes = _mistakes(values, truth)
        return mistakes is not None and mistakes < (1 - LEAK) * blind_mistakes

    def leaks(name: str, kind: str) -> bool:
        if kind == "number":
            # Measurements, whose values hardly repeat, are ruled out quickly.
            numbers = schema.table.parsed[name]
            return numbers.variety(100) < 0.95 and predicts(numbers.values[rows])
        if kind not in ("category", "text", "list"):
            return False
        cells = frame[name][rows]
        if cells.dtype == pl.List:
            cells = cells.cast(pl.List(pl.String)).list.join(" ")
        spelled = _spells(cells, names)
        if min(spelled.to_numpy().mean(), spelled.filter(is_telling).to_numpy().mean()) > LEAK:
            return True
        return kind == "category" and predicts(cells.rank("dense").fill_null(0).to_numpy())

    return [column.name for column in schema.columns if leaks(column.name, column.kind)]


def _spells(cells: pl.Series, names: pl.Series) -> pl.Series:
    """Whether each cell is its row's label, or contains it. Very short labels occur by chance."""
    cell, name = pl.lit(cells).cast(pl.String).str.to_lowercase(), pl.lit(names)
    contains = cell.str.contains(name, literal=True) & (name.str.len_chars() > 2)
    return pl.select((contains | (cell == name)).fill_null(False)).to_series()


def _mistakes(values: NDArray[np.generic], truth: NDArray[np.intp]) -> int | None:
    """The mistakes of guessing, for each value, its commonest label. None if most values are too
    rare to judge, since one that is seen once is always guessed right."""
    ordered = np.sort(values)
    if 2 * np.count_nonzero(ordered[1:] > ordered[:-1]) >= len(values):
        return None
    codes = ordered.searchsorted(values)  # Equal values get one code: the place of the first.
    if np.count_nonzero(np.bincount(codes)[codes] > 2) <= 0.8 * len(values):
        return None
    pairs, counts = np.unique(codes * len(truth) + truth, return_counts=True)
    best = np.zeros(len(values), np.int64)
    np.maximum.at(best, pairs // len(truth), counts)
    return len(truth) - int(best.sum())
