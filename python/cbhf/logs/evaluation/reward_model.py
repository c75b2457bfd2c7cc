"""Cross-fitted models of the reward: no round's prediction has seen that round.

The direct method takes the usual random folds. Doubly robust cannot: a logging policy that learns
repeats what paid, so later rounds give away what an earlier one drew, and the estimate is too low.
Its folds are therefore stretches of the log, each predicted from the stretches before it.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf.encoding.matrix import lend
from cbhf.logs.contexts import Rounds
from cbhf.logs.evaluation.intervals import Range
from cbhf.logs.evaluation.policies import batches
from cbhf.logs.log import Log

FOLDS = 3
STRETCHES = (0, 1 / 64, 1 / 16, 1 / 4, 1 / 2, 3 / 4, 1)
"""Where the stretches begin and end, as shares of the log. Early models improve fastest."""
MAX_TRAINING_WEIGHT = 10
MIN_EVENTS = 10
"""A model needs this many successes and failures to predict better than their mean does."""


class Predictions(NamedTuple):
    """Each action's modelled reward in some rounds, from 0 (the least) to 1 (the greatest)."""

    rounds: Rounds
    from_others: NDArray[np.float32]
    from_earlier: NDArray[np.float32]


def time_order(log: Log, seed: int) -> Rounds:
    """The rounds in the order in which they happened, or else in a random one.

    In a log that was sorted by action, reward or probability, a round's position gives that away.
    """
    changes = np.count_nonzero(np.diff(log.played.astype(np.int64)))
    is_grouped = 0 < changes < np.count_nonzero(np.bincount(log.played))
    steps = (np.diff(column[~np.isnan(column)]) for column in (log.rewards, log.probabilities))
    if is_grouped or any((step > 0).any() != (step < 0).any() for step in steps):
        return np.random.default_rng([seed, 1]).permutation(len(log))
    return np.arange(len(log))


def predictions(
    log: Log, order: Rounds, usable: NDArray[np.bool], span: Range, seed: int
) -> Iterator[Predictions]:
    """Predict every round once. The models learn from the `usable` rounds that have a reward."""
    rows, actions = log.contexts.features(), len(log.actions)
    rewards = np.nan_to_num((log.rewards - span[0]) / (span[1] - span[0])).astype(np.float32)
    usable = usable & ~np.isnan(log.rewards)
    # Rare actions count for more, or the model would know only what the logging policy favours.
    rarity = np.nan_to_num(log.probabilities, nan=1.0) ** -0.5
    weights = np.minimum(rarity / np.quantile(rarity, 0.25), MAX_TRAINING_WEIGHT).astype(np.float32)
    shuffled, matrix = _shuffled(len(log), seed), lend(rows)

    def fitted(included: NDArray[np.bool]) -> _core.RewardModel:
        rounds = shuffled[(included & usable)[shuffled]].astype(np.uint32)
        return _core.RewardModel(matrix, log.played, rewards, weights, rounds, actions)

    def predicted(model: _core.RewardModel, rounds: _core.Matrix) -> NDArray[np.float32]:
        return _logistic(model.logits(rounds)).reshape(-1, actions)

    mean_so_far = np.empty(len(log), np.float32)
    mean_so_far[order] = _sums_before((rewards * usable)[order]) / np.maximum(
        _sums_before(usable[order]), 1
    )
    folds = np.empty(len(log), np.int8)
    folds[shuffled] = np.arange(len(log)) % FOLDS
    from_others = [fitted(folds != fold) for fold in range(FOLDS)]
    earlier = np.zeros(len(log), bool)
    for start, end in pairwise(round(share * len(log)) for share in STRETCHES):
        seen = rewards[earlier & usable]
        has_learned = min(seen.sum(), len(seen) - seen.sum()) >= MIN_EVENTS
        stretch, model = order[start:end], fitted(earlier) if has_learned else None
        for fold in range(FOLDS):
            for rounds in batches(stretch[folds[stretch] == fold], actions):
                batch = lend(rows[rounds])
                if model:
                    from_earlier = predicted(model, batch)
                else:
                    from_earlier = np.repeat(mean_so_far[rounds, None], actions, axis=1)
                yield Predictions(rounds, predicted(from_others[fold], batch), from_earlier)
        earlier[stretch] = True


def offsets(
    residuals: NDArray[np.float64], weights: NDArray[np.float64], order: Rounds
) -> NDArray[np.float64]:
    """For each round, the constant that would have best corrected the model in the rounds before.

    One model serves all policies, and is often too low on just the actions that a good one picks.
    The correction that leaves least variance is the mean residual under squared weights. It is
    shrunk towards 0 by two standard errors, so that one heavy round does not set it.
    """
    squares = np.where(np.isnan(residuals), 0, weights**2)[order]
    terms = squares * np.nan_to_num(residuals[order])
    sums, noise = (
        _sums_before(terms),
        2 * np.sqrt(_sums_before(np.minimum(np.abs(terms), 1e150) ** 2)),
    )
    shrunk = np.sign(sums) * np.maximum(np.abs(sums) - noise, 0)
    corrections = np.empty(len(order))
    corrections[order] = shrunk / (_sums_before(squares) + 1)
    return corrections


def _sums_before(values: NDArray[Any]) -> NDArray[np.float64]:
    """For each entry, the sum of the entries before it."""
    return np.concatenate([[0], np.cumsum(values[:-1], dtype=np.float64)])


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
