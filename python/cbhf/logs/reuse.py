"""Whether a bandit has learned from the very log that is to judge it.

A bandit keeps a sample of the rounds that it learned from: each one's place, a hash of its context,
its action and that action's probability.
"""

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf.bandit import Bandit
from cbhf.encoding.matrix import lend
from cbhf.logs.contexts import Csr
from cbhf.logs.log import Log

EVIDENCE = 1e5
"""An independent log is mistaken for the bandit's own at most once in this many times."""

_STAKES = np.array([0.01, 0.1, 0.5, 0.9])[:, None]


def has_learned_from(bandit: Bandit, log: Log, rows: Csr, columns: NDArray[np.intp]) -> bool:
    """`rows` and `columns` are the log's contexts and actions as the bandit knows them."""
    if not (sample := bandit._core.seen()):
        return False
    places, keys, actions, chances = zip(*sample, strict=True)
    place, key = np.array(places, np.intp), np.array(keys, np.uint64)
    action, chance = np.array(actions), np.array(chances)

    ours = _core.context_keys(lend(rows))
    played = np.where(columns >= 0, bandit._columns[columns], -1)[log.played]
    probabilities = np.nan_to_num(log.probabilities, nan=1.0)

    def same(rounds: NDArray[np.intp], which: int | NDArray[np.bool]) -> NDArray[np.bool]:
        alike: NDArray[np.bool] = np.isclose(
            probabilities[rounds], chance[which], rtol=0.01, atol=1e-4
        )
        alike &= (ours[rounds] == key[which]) & (played[rounds] == action[which])
        return alike

    # The log itself, or its beginning. Learning from a log numbers only the rounds with a reward.
    for order in (np.arange(len(log)), np.flatnonzero(~np.isnan(log.rewards))):
        within = place < len(order)
        found = same(order[place[within]], within)
        if (within.all() and found.all()) or _is_beyond_chance(found, chance[within]):
            return True

    # Any part of it, in any order. A context that comes m times has m chances to match.
    shared = np.flatnonzero(np.isin(ours, key))
    shared = shared[np.argsort(ours[shared])]
    starts, ends = (np.searchsorted(ours[shared], key, side) for side in ("left", "right"))
    distinct = np.unique(key + action.astype(np.uint64), return_index=True)[1]
    met = distinct[ends[distinct] > starts[distinct]]
    found = np.array([same(shared[starts[at] : ends[at]], at).any() for at in met], bool)
    return _is_beyond_chance(found, np.minimum((ends - starts)[met] * chance[met], 1))


def _is_beyond_chance(found: NDArray[np.bool], chances: NDArray[np.float64]) -> bool:
    """Bets on each match at fair odds. By Markov's inequality, luck seldom multiplies the stake."""
    gains = np.log1p(_STAKES * (found / chances - 1)).sum(axis=1)
    return bool(gains.max() >= np.log(EVIDENCE * len(_STAKES)))
