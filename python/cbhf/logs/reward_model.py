"""A cross-fitted model of the reward: no round's prediction has seen that round."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf.data.matrix import lend
from cbhf.logs.contexts import Rounds
from cbhf.logs.log import Log

FOLDS = 3
CELLS = 1 << 18
"""Rounds × actions held at a time."""
MAX_WEIGHT = 10


def predictions(
    log: Log, usable: NDArray[np.bool], least: float, most: float, seed: int
) -> Iterator[tuple[Rounds, NDArray[np.float32]]]:
    """Every round once, in batches, with each action's modelled reward from 0 (least) to 1 (most).

    The model learns from the `usable` rounds that have a reward.
    """
    rows, actions = log.contexts.encode(log.contexts.encoder(), []), len(log.actions)
    rewards = np.nan_to_num((log.rewards - least) / (most - least)).astype(np.float32)
    usable = usable & ~np.isnan(log.rewards)
    # Rare actions count for more, or the model would know only what the logging policy favours.
    weights = np.nan_to_num(log.probabilities, nan=1.0) ** -0.5
    weights = np.minimum(weights / np.quantile(weights, 0.25), MAX_WEIGHT).astype(np.float32)
    order = np.random.default_rng(seed).permutation(len(log))
    folds, batch = np.arange(len(log)) % FOLDS, max(CELLS // actions, 1)
    for fold in range(FOLDS):
        others = order[folds != fold]
        taught = others[usable[others]].astype(np.uint32)
        model = _core.RewardModel(lend(rows), log.played, rewards, weights, taught, actions)
        own = np.sort(order[folds == fold])
        for start in range(0, len(own), batch):
            rounds = own[start : start + batch]
            logits = model.logits(lend(rows[rounds])).reshape(-1, actions)
            yield rounds, 0.5 + 0.5 * np.tanh(0.5 * logits)
