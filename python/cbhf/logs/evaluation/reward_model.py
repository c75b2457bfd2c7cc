"""Cross-fitted models of the reward: no round's prediction has seen that round.

The direct method takes the usual random folds. Doubly robust cannot: a logging policy that learns
repeats what paid, so later rounds give away what an earlier one drew, and the estimate is too low.
Its folds are therefore stretches of the log, each predicted from the stretches before it.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf import _core
from cbhf.bandit import Bandit
from cbhf.encoding.contexts import Contexts
from cbhf.encoding.matrix import as_csr, lend
from cbhf.environments.candidates import CandidateData
from cbhf.logs.candidates import as_data
from cbhf.logs.contexts import Csr, LoggedContexts, Rounds
from cbhf.logs.evaluation.intervals import Range
from cbhf.logs.evaluation.policies import batches, in_columns
from cbhf.logs.log import Log

FOLDS = 3
STRETCHES = (0, 1 / 64, 1 / 16, 1 / 4, 1 / 2, 3 / 4, 1)
"""Where the stretches begin and end, as shares of the log. Early models improve fastest."""
MAX_TRAINING_WEIGHT = 10
MIN_EVENTS = 10
"""A model needs this many successes and failures to predict better than their mean does."""

Model = Callable[[Rounds], NDArray[np.float32]]
"""Gives each action's reward in these rounds, from 0 to 1."""
Learner = Callable[[Rounds], Model]
"""Fits a model to these rounds."""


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
    log: Log, order: Rounds, usable: NDArray[np.bool], span: Range, seed: int, by_features: bool
) -> Iterator[Predictions]:
    """Predict every round once. The models learn from the `usable` rounds that have a reward.

    With `by_features`, they know an action by its features as a candidate, and not by its column.
    """
    actions, shuffled = len(log.actions), _shuffled(len(log), seed)
    rewards = np.nan_to_num((log.rewards - span[0]) / (span[1] - span[0])).astype(np.float32)
    usable = usable & ~np.isnan(log.rewards)
    learn = _of_candidates(log, rewards) if by_features else _of_actions(log, rewards)

    def fitted(included: NDArray[np.bool]) -> Model:
        return learn(shuffled[(included & usable)[shuffled]])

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
                if model:
                    from_earlier = model(rounds)
                else:
                    from_earlier = np.repeat(mean_so_far[rounds, None], actions, axis=1)
                yield Predictions(rounds, from_others[fold](rounds), from_earlier)
        earlier[stretch] = True


def _of_actions(log: Log, rewards: NDArray[np.float32]) -> Learner:
    """Logistic regression, with weights for each action."""
    rows, actions = _rows(log.contexts, log.slots), len(log.actions)
    # Rare actions count for more, or the model would know only what the logging policy favours.
    rarity = np.nan_to_num(log.probabilities, nan=1.0) ** -0.5
    weights = np.minimum(rarity / np.quantile(rarity, 0.25), MAX_TRAINING_WEIGHT).astype(np.float32)
    matrix = lend(rows)

    def learn(seen: Rounds) -> Model:
        numbers = seen.astype(np.uint32)
        model = _core.RewardModel(matrix, log.played, rewards, weights, numbers, actions)
        return lambda rounds: _logistic(model.logits(lend(rows[rounds]))).reshape(-1, actions)

    return learn


def _of_candidates(log: Log, rewards: NDArray[np.float32]) -> Learner:
    """The default agent's model of candidates, whose weights they all share."""
    rows = _rows(log.shared_contexts, log.slots)
    parts = batches(np.arange(len(log)), len(log.actions))
    played = [offer for rounds in parts for offer in log.shown(rounds)]
    outcomes = as_data(rows, played, Contexts(), rewards=rewards)

    @lru_cache(1)  # Two models predict each batch in turn.
    def offered(numbers: tuple[int, ...]) -> CandidateData:
        rounds = np.array(numbers)
        return as_data(rows[rounds], log.offered(rounds), Contexts())

    def learn(seen: Rounds) -> Model:
        bandit = Bandit().fit(outcomes.take(seen)) if len(seen) else Bandit()

        def model(rounds: Rounds) -> NDArray[np.float32]:
            data = offered(tuple(rounds.tolist()))
            scores = np.clip(bandit.assess_candidates(data).scores, 0, 1)
            return in_columns(log, rounds, scores).astype(np.float32)

        return model

    return learn


def _rows(contexts: LoggedContexts, slots: Rounds | None) -> Csr:
    """The contexts' features, and for rankings one more for each place, since that sways clicks."""
    if slots is None:
        return contexts.features()
    places = sparse.eye_array(int(slots.max()) + 1, format="csr")[slots]
    return as_csr(sparse.hstack([contexts.features(), places], format="csr"), "contexts")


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
