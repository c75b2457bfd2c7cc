"""Cross-fitted models of the reward: no round's prediction has seen that round.

The direct method takes the usual random folds. Doubly robust cannot: a logging policy that learns
repeats what paid, so later rounds give away what an earlier one drew, and the estimate falls short.
Its folds are therefore stretches of the log, each predicted from the stretches before it.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf.encoding.matrix import lend
from cbhf.logs.contexts import Rounds
from cbhf.logs.log import Log

FOLDS = 3
STRETCHES = (0, 1 / 64, 1 / 16, 1 / 4, 1 / 2, 3 / 4, 1)
CELLS = 1 << 18
"""Rounds × actions held at a time."""
MAX_WEIGHT = 10


class Batch(NamedTuple):
    """Some rounds, and each action's modelled reward, from 0 (the least) to 1 (the most)."""

    rounds: Rounds
    from_others: NDArray[np.float32]
    from_earlier: NDArray[np.float32]


def order_of(log: Log, seed: int) -> Rounds:
    """The rounds as they happened; shuffled if they were sorted by something that came after the
    context, since a round's place would then give that away."""
    changes = np.count_nonzero(np.diff(log.played.astype(np.int64)))
    is_grouped = 0 < changes < np.count_nonzero(np.bincount(log.played))
    steps = (np.diff(column[~np.isnan(column)]) for column in (log.rewards, log.probabilities))
    if is_grouped or any((step > 0).any() != (step < 0).any() for step in steps):
        return np.random.default_rng([seed, 1]).permutation(len(log))
    return np.arange(len(log))


def predictions(
    log: Log, order: Rounds, usable: NDArray[np.bool], span: tuple[float, float], seed: int
) -> Iterator[Batch]:
    """Every round once. The models learn from the `usable` rounds that have a reward."""
    rows, actions = log.contexts.features(), len(log.actions)
    rewards = np.nan_to_num((log.rewards - span[0]) / (span[1] - span[0])).astype(np.float32)
    usable = usable & ~np.isnan(log.rewards)
    # Rare actions count for more, or the model would know only what the logging policy favours.
    rarity = np.nan_to_num(log.probabilities, nan=1.0) ** -0.5
    weights = np.minimum(rarity / np.quantile(rarity, 0.25), MAX_WEIGHT).astype(np.float32)
    shuffled, matrix = _shuffled(len(log), seed), lend(rows)

    def fitted(taught: NDArray[np.bool]) -> _core.RewardModel:
        rounds = shuffled[(taught & usable)[shuffled]].astype(np.uint32)
        return _core.RewardModel(matrix, log.played, rewards, weights, rounds, actions)

    folds = np.empty(len(log), np.int8)
    folds[shuffled] = np.arange(len(log)) % FOLDS
    from_others = [fitted(folds != fold) for fold in range(FOLDS)]
    earlier = np.zeros(len(log), bool)
    for start, end in pairwise(round(share * len(log)) for share in STRETCHES):
        stretch, from_earlier = order[start:end], fitted(earlier)
        for fold in range(FOLDS):
            for rounds in pieces(stretch[folds[stretch] == fold], actions):
                batch = lend(rows[rounds])
                logits = (model.logits(batch) for model in (from_others[fold], from_earlier))
                yield Batch(rounds, *(_logistic(one).reshape(-1, actions) for one in logits))
        earlier[stretch] = True


def pieces(rounds: Rounds, actions: int) -> Iterator[Rounds]:
    size = max(CELLS // actions, 1)
    return (rounds[at : at + size] for at in range(0, len(rounds), size))


def _shuffled(size: int, seed: int) -> Rounds:
    """In a long log, neighbours stay together in short runs, which memory serves much faster."""
    run = min(max(size // 20_000, 1), 32)
    starts = np.random.default_rng(seed).permutation(np.arange(0, size, run))
    rounds: Rounds = (starts[:, None] + np.arange(run)).ravel()
    return rounds[rounds < size]


def _logistic(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """In place, through tanh, which NumPy vectorises."""
    logits *= 0.5
    np.tanh(logits, out=logits)
    logits += 1
    logits *= 0.5
    return logits


def offsets(
    residuals: NDArray[np.float64], weights: NDArray[np.float64], order: Rounds
) -> NDArray[np.float64]:
    """For each round, the constant that would have best corrected the model in the rounds before.

    One model serves all policies, and is often too low on just the actions that a good one picks.
    The mean residual under squared weights is the correction that leaves least variance.
    """
    squares = np.where(np.isnan(residuals), 0, weights**2)[order]
    sums, totals = np.cumsum(squares * np.nan_to_num(residuals[order])), np.cumsum(squares)
    shifts = np.zeros(len(order))
    shifts[order[1:]] = (sums / (totals + 1))[:-1]
    return shifts
