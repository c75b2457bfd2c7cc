"""A pass over a log in batches, which keeps a few numbers a round and none for each action."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cbhf.logs.contexts import Rounds
from cbhf.logs.estimators import Sample
from cbhf.logs.intervals import Column
from cbhf.logs.log import Log
from cbhf.logs.policies import Policy
from cbhf.logs.reward_model import offsets, order_of, pieces, predictions
from cbhf.logs.support import Support

_ROUNDING = 1e-4


def plain_sample(log: Log, support: Support, policy: Policy) -> Sample:
    """The log as a policy sees it, with no reward model."""
    if isinstance(policy.chances, np.ndarray) and log.allowed is None:
        inside = policy.chances * support.had
        return _sample(log, support, policy.chances.take(log.played), inside.max(), inside.sum())
    if policy.choices is not None and log.allowed is None:
        had = support.had.astype(float).take(policy.choices)
        return _sample(log, support, (policy.choices == log.played).astype(float), had, had)
    kept = np.empty((3, len(log)))
    for rounds in pieces(np.arange(len(log)), len(log.actions)):
        _keep(log, support, policy, rounds, kept)
    return _sample(log, support, *kept)


def modelled_samples(
    log: Log, support: Support, policies: Sequence[Policy], span: tuple[float, float], seed: int
) -> Iterator[Sample]:
    """The log as each policy sees it, by one set of models. `span` is that of rewards."""
    if not policies:
        return
    order, modelled = order_of(log, seed), np.empty(len(log))
    kept = np.empty((len(policies), 5, len(log)))
    for rounds, from_others, from_earlier in predictions(log, order, ~support.expert, span, seed):
        modelled[rounds] = from_earlier[np.arange(len(rounds)), log.played[rounds]]
        for policy, own in zip(policies, kept, strict=True):
            chances = _keep(log, support, policy, rounds, own[:3])
            own[3:, rounds] = np.vecdot(chances, from_others), np.vecdot(chances, from_earlier)

    least, width = span[0], span[1] - span[0]
    modelled = least + width * modelled
    for chance, largest, inside, direct, expected in kept:
        sample = _sample(log, support, chance, largest, inside)
        inside = 1 - sample.outside
        shifts = offsets(log.rewards - modelled, sample.weights * ~support.narrow, order)
        yield replace(
            sample,
            direct=least * inside + width * direct,
            expected=(least + shifts) * inside + width * expected,
            modelled=modelled + shifts,
        )


def _keep(
    log: Log, support: Support, policy: Policy, rounds: Rounds, kept: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Gives the policy's probabilities of the actions that the logging policy had, and writes to
    `kept` that of the action played, the largest of them, and their sum."""
    given = policy.chances
    chances = given[None] if isinstance(given, np.ndarray) else given(rounds)
    kept[0, rounds] = np.take_along_axis(chances, log.played[rounds, None], axis=1)[:, 0]
    had = support.had if log.allowed is None else support.had & log.allowed[rounds].mask()
    inside = (chances if had.all() else chances * had).astype(np.float32, order="C")
    kept[1, rounds], kept[2, rounds] = inside.max(axis=1), inside.sum(axis=1)
    return inside


def _sample(
    log: Log, support: Support, chance: NDArray[np.float64], largest: Column, inside: Column
) -> Sample:
    heaviest = np.asarray(largest / support.floor)
    is_broad = ~support.narrow if heaviest.ndim else not support.narrow.all()
    return Sample(
        logged=log.rewards,
        chances=chance,
        weights=chance / support.probabilities,
        heaviest=float(np.max(heaviest * is_broad)),
        outside=np.multiply(1 - inside, inside < 1 - _ROUNDING),
        narrow=support.narrow,
    )
