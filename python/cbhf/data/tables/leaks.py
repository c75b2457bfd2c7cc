"""Columns that give the label away: filled in afterwards, they are absent from live rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from cbhf._support.messages import quoted
from cbhf.data.labels import Labels
from cbhf.encoding.schema import TableSchema

SAMPLE_CELLS = 500_000
SAMPLE_ROWS = 500, 5_000
"""The sample has about `SAMPLE_CELLS` cells, but its rows stay within these bounds."""
FEWEST_ROWS = 20
MISSES = 0.05
"""A column gives the label away if it leaves less than this share of a blind guess's mistakes."""


def leaks(
    frame: pl.DataFrame, layout: TableSchema, labels: Labels, actions: Sequence[str]
) -> Iterator[str]:
    """A note for each column whose value alone tells the label, or whose text spells it out."""
    random = np.random.default_rng(0)
    size = min(frame.height, np.clip(SAMPLE_CELLS // frame.width, *SAMPLE_ROWS))
    rows = np.sort(random.choice(frame.height, size, replace=False))
    sets = labels[rows]
    # A random sum tells sets of labels apart.
    truth = np.unique(np.asarray(sets @ random.random(len(actions))), return_inverse=True)[1]
    blind = size - np.bincount(truth).max()
    if size < FEWEST_ROWS or blind < FEWEST_ROWS / 4:
        return
    first = np.pad(sets.indices, (0, 1))[sets.indptr[:-1]]
    names = pl.Series([action.lower() for action in actions])[first]
    for column in layout.columns:
        if column.kind == "text":
            tells = _spells(frame[column.name][rows], names)
        elif column.kind == "category":
            values = frame[column.name][rows].rank("dense").fill_null(0).to_numpy()
            tells = _tells(values, truth, blind)
        else:
            numbers = layout.numbers.get(column.name)
            tells = numbers is not None and _tells(numbers[rows], truth, blind)
        if tells:
            yield (
                f"column {quoted(column.name)} gives the label away. If live rows will not have "
                "it, leave it out with --ignore"
            )


def _spells(texts: pl.Series, names: pl.Series) -> bool:
    lower = pl.lit(texts).cast(pl.String).str.to_lowercase()
    spelled = lower.str.contains(pl.lit(names), literal=True) & (pl.lit(names).str.len_chars() > 2)
    return bool(pl.select(spelled.sum()).item() > (1 - MISSES) * len(texts))


def _tells(values: np.ndarray, truth: np.ndarray, blind: int) -> bool:
    ordered = np.sort(values)
    if 2 * np.count_nonzero(ordered[1:] > ordered[:-1]) >= len(values):
        return False
    # Equal values get one number: the place of the first of them.
    codes = ordered.searchsorted(values)
    # Values seen once are right by construction, so most must come several times.
    repeated = np.count_nonzero(np.bincount(codes)[codes] > 2)
    return bool(repeated > 0.8 * len(values) and _misses(codes, truth) < MISSES * blind)


def _misses(values: np.ndarray, truth: np.ndarray) -> int:
    """The mistakes of guessing, for each value, its commonest label."""
    pairs, counts = np.unique(values.astype(np.int64) * len(truth) + truth, return_counts=True)
    best = np.zeros(values.max() + 1, np.int64)
    np.maximum.at(best, pairs // len(truth), counts)
    return len(truth) - int(best.sum())
