"""A bandit's choices on labelled rows that it has not learned from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf.bandit import Bandit
from cbhf.data.dataset import Dataset
from cbhf.decision import Name

FOLDS = 5
ENOUGH_ROWS = 10_000
"""Cross-validation skips the remaining folds once it has scored this many rows."""
_CELLS = 1 << 22
"""The most rows × actions that are assessed in one call, which bounds the memory."""


class Predictions(NamedTuple):
    """The action that a bandit would choose for each of some labelled rows.

    Attributes:
        actions: The bandit's actions.
        chosen: For each row, the position of the chosen action in `actions`.
        confidence: For each row, the bandit's confidence in that action.
        labels: A matrix of rows × actions, with 1 for each right action.
    """

    actions: list[Name]
    chosen: NDArray[np.intp]
    confidence: NDArray[np.float64]
    labels: "sparse.csr_array[np.float32]"


def predict(bandit: Bandit, test: Dataset) -> Predictions:
    """Let a bandit choose for each row of `test`, without learning.

    Args:
        bandit: A bandit whose first actions are those of `test`, in the same order. If it has a
            fallback, that is the right action for a row with no label.
        test: The labelled rows.
    """
    actions = bandit.actions
    positions, step = {name: at for at, name in enumerate(actions)}, max(1, _CELLS // len(actions))
    chosen, confidence = np.empty(len(test), np.intp), np.empty(len(test))
    for start in range(0, len(test), step):
        part = slice(start, start + step)
        assessment = bandit.assess(test.features[part])
        chosen[part] = [positions[name] for name in assessment.best]
        confidence[part] = assessment.confidence
    given = test.labels
    shape = len(test), len(actions)
    labels: Any = sparse.csr_array((given.data, given.indices, given.indptr), shape)
    if bandit.fallback is not None:
        rows = np.flatnonzero(np.diff(labels.indptr) == 0)
        cells = rows, np.full(len(rows), positions[bandit.fallback])
        labels = labels + sparse.csr_array((np.ones(len(rows), np.float32), cells), labels.shape)
    return Predictions(actions, chosen, confidence, labels)


def cross_validate(data: Dataset, new_bandit: Callable[[], Bandit], seed: int = 0) -> Predictions:
    """Predict each fifth of the rows with a bandit that was fitted to the other four.

    Args:
        data: At least two labelled rows.
        new_bandit: Makes a bandit over the actions of `data` that has learned nothing.
        seed: The seed of the split into folds.
    """
    order = np.random.default_rng(seed).permutation(len(data))
    folds: list[Predictions] = []
    for held_out in np.array_split(order, min(FOLDS, len(data))):
        bandit = new_bandit().fit(data.take(np.setdiff1d(order, held_out)))
        folds.append(predict(bandit, data.take(held_out)))
        if len(folds) * len(held_out) >= ENOUGH_ROWS:
            break
    return Predictions(
        folds[0].actions,
        np.concatenate([fold.chosen for fold in folds]),
        np.concatenate([fold.confidence for fold in folds]),
        sparse.vstack([fold.labels for fold in folds], format="csr"),
    )
