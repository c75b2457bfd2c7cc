"""Whether a bandit has learned from the very log that is to judge it.

A bandit learns from logged rounds in two ways, and keeps a record of each:

- `fit_log` writes fingerprints of some of the rounds into `bandit.provenance`.
- Live or in a simulation, it keeps a checksum of its rewards, which its own log reproduces.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf.bandit import Bandit
from cbhf.encoding.matrix import lend
from cbhf.logs.actions import places
from cbhf.logs.contexts import Csr, Rounds
from cbhf.logs.log import Log

_KEY = "fitted_logs"
_ROUNDS_KEPT, _LOGS_KEPT = 256, 32
_ENOUGH_IN_PLACE = 8
"""This many fingerprints at their own positions, with none that fails, identify a log."""
_ODDS = 1e5
"""An independent log is mistaken for one that was fitted at most once in this many times."""
_STAKES = np.array([0.01, 0.1, 0.5, 0.9])[:, None]


def record_fit(bandit: Bandit, log: Log, rows: Csr, learned: Rounds) -> None:
    """Note that `bandit` has learned these rounds of `log`, whose encoded contexts are `rows`.

    A round's fingerprint is its position, a hash of its context, its action and that action's
    probability. Improbable actions are preferred, as another log is least likely to repeat them.
    """
    chances = np.nan_to_num(log.probabilities, nan=1.0)
    ranks = chances[learned] * np.random.default_rng(0).random(len(learned))
    kept = learned[np.argsort(ranks)[:_ROUNDS_KEPT]]
    fingerprints = {
        "positions": log.positions[kept].tolist(),
        "contexts": _core.context_hashes(lend(rows[kept])).tolist(),
        "actions": [log.actions[at] for at in log.played[kept].tolist()],
        "probabilities": chances[kept].tolist(),
    }
    bandit.provenance[_KEY] = [*bandit.provenance.get(_KEY, []), fingerprints][-_LOGS_KEPT:]


def has_learned_from(bandit: Bandit, log: Log, rows: Csr) -> bool:
    """Whether `bandit` is known to have learned from `log`, whose contexts it sees as `rows`."""
    if _was_written_by(bandit, log):
        return True
    if not (fitted := bandit.provenance.get(_KEY)):
        return False
    hashes = _core.context_hashes(lend(rows))
    return any(_has_fingerprints(log, hashes, one) for one in fitted)


def _was_written_by(bandit: Bandit, log: Log) -> bool:
    """Whether the source begins with the bandit's own rounds, and the log has some of them."""
    stats = bandit.stats()
    rewards, answered = (column[: stats["decisions"]] for column in log.received[:2])
    has_own_rounds = (log.received.rounds[log.positions] < stats["decisions"]).any()
    if len(rewards) < stats["decisions"] or not has_own_rounds:
        return False
    rewarded = np.flatnonzero(~np.isnan(rewards))
    if len(rewarded) != stats["rewards"]:
        return False
    if not len(rewarded):
        return 0 < int(np.count_nonzero(answered)) == int(stats["answers"])
    # A bandit that was saved without the checksum is judged by the counts alone.
    saved, checksum = bandit._core.reward_checksum(), float((rewarded + 1) @ rewards[rewarded])
    return math.isnan(saved) or math.isclose(saved, checksum, rel_tol=1e-6)


def _has_fingerprints(log: Log, hashes: NDArray[np.uint64], fitted: dict[str, Any]) -> bool:
    """Whether the log, whose contexts have these `hashes`, holds rounds that were `fitted`."""
    contexts, chances = np.array(fitted["contexts"], np.uint64), np.array(fitted["probabilities"])
    actions = places(fitted["actions"], log.actions)
    probabilities = np.nan_to_num(log.probabilities, nan=1.0)

    def match(rounds: Rounds, which: Any) -> NDArray[np.bool]:
        """Whether these rounds have the fingerprints that `which` selects. Files round numbers."""
        alike = np.isclose(probabilities[rounds], chances[which], rtol=0.01, atol=1e-4)
        alike &= (hashes[rounds] == contexts[which]) & (log.played[rounds] == actions[which])
        return np.asarray(alike)

    # In the same source, or one that has grown since, the rounds are still at their positions.
    _, rounds, which = np.intersect1d(log.positions, fitted["positions"], return_indices=True)
    if len(which) >= min(_ENOUGH_IN_PLACE, len(contexts)) and match(rounds, which).all():
        return True

    # In a source that was cut or sorted, they are found by their contexts. Another log may meet
    # the same context m times, and then plays the same action by chance with probability ≤ m p.
    shared = np.flatnonzero(np.isin(hashes, contexts))
    shared = shared[np.argsort(hashes[shared])]
    starts, ends = (np.searchsorted(hashes[shared], contexts, side) for side in ("left", "right"))
    distinct = np.unique(contexts + actions.astype(np.uint64), return_index=True)[1]
    met = distinct[ends[distinct] > starts[distinct]]
    found = np.array([match(shared[starts[at] : ends[at]], at).any() for at in met], bool)
    return _is_beyond_chance(found, np.minimum((ends - starts)[met] * chances[met], 1))


def _is_beyond_chance(found: NDArray[np.bool], chances: NDArray[np.float64]) -> bool:
    """Whether so many events, which have these `chances`, were `found` that luck is ruled out.

    A share of one's wealth is bet on each event, at fair odds. By Markov's inequality, luck
    multiplies the wealth by k at most once in k times.
    """
    log_wealth = np.log1p(_STAKES * (found / chances - 1)).sum(axis=1)
    return bool(log_wealth.max() >= np.log(_ODDS * len(_STAKES)))
