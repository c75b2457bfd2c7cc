"""Columns that give the label away: filled in afterwards, they are absent from live rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from cbhf.data.dataset import Column
from cbhf.data.labels import Labels
from cbhf.data.wording import quoted

SAMPLE_ROWS = 5_000
FEWEST_ROWS = 20
MISSES = 0.05
"""A column gives the label away if it leaves less than this share of a blind guess's mistakes."""


def leaks(
    frame: pl.DataFrame, columns: Sequence[Column], labels: Labels, actions: Sequence[str]
) -> Iterator[str]:
    """A note for each column whose value alone tells the label, or whose text spells it out."""
    random = np.random.default_rng(0)
    rows = random.choice(frame.height, min(frame.height, SAMPLE_ROWS), replace=False)
    sets = labels[rows]
    # A random sum tells sets of labels apart.
    truth = np.unique(np.asarray(sets @ random.random(len(actions))), return_inverse=True)[1]
    blind = _misses(np.zeros_like(truth), truth)
    if len(rows) < FEWEST_ROWS or blind < FEWEST_ROWS / 4:
        return
    first = np.append(sets.indices, 0)[sets.indptr[:-1]]
    names = pl.Series([action.lower() for action in actions])[first]
    sample = frame[rows]
    for column in columns:
        if column.kind not in ("number", "category", "text"):
            continue
        cells = sample[column.name]
        if column.kind == "text":
            lower = pl.lit(cells).cast(pl.String).str.to_lowercase()
            spelled = pl.select(lower.str.contains(pl.lit(names), literal=True)).to_series()
            tells = (spelled & (names.str.len_chars() > 2)).sum() > (1 - MISSES) * len(rows)
        elif tells := 2 * cells.n_unique() < len(rows):
            values = cells.rank("dense").fill_null(0).to_numpy()
            # Values seen once are right by construction, so most must come several times.
            repeated = np.bincount(values)[values] > 2
            tells = repeated.mean() > 0.8 and _misses(values, truth) < MISSES * blind
        if tells:
            yield (
                f"column {quoted(column.name)} gives the label away. If live rows will not have "
                "it, leave it out with --ignore"
            )


def _misses(values: np.ndarray, truth: np.ndarray) -> int:
    """The mistakes of guessing, for each value, its commonest label."""
    pairs, counts = np.unique(values.astype(np.int64) * len(truth) + truth, return_counts=True)
    best = np.zeros(values.max() + 1, np.int64)
    np.maximum.at(best, pairs // len(truth), counts)
    return len(truth) - int(best.sum())
