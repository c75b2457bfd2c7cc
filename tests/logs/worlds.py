"""Logs made from labelled data, where what any policy earns is known."""

import numpy as np

import cbhf
from cbhf.logs import Log
from cbhf.logs.contexts import Features

ACTIONS = ["a", "b", "c", "d", "e"]


def labelled(rows=2000, seed=0):
    """Noisy points around a centre for each action."""
    random = np.random.default_rng(seed)
    labels = random.integers(len(ACTIONS), size=rows)
    centres = np.random.default_rng(0).normal(size=(len(ACTIONS), 8))
    features = centres[labels] + random.normal(size=(rows, 8))
    return cbhf.Dataset(features, np.eye(len(ACTIONS))[labels], ACTIONS)


def guesses(data, right, seed):
    """A policy that plays a row's first label in a share `right` of rows, and else at random."""
    random, width = np.random.default_rng(seed), len(data.actions)
    first = data.labels.argmax(axis=1)
    played = np.where(
        random.random(len(data)) < right, first, random.integers(width, size=len(data))
    )
    return np.eye(width)[played]


def exploring(policy, share):
    return (1 - share) * policy + share / policy.shape[1]


def earned(data, policy):
    """The policy's expected reward in each row."""
    return (policy * data.labels.toarray()).sum(axis=1)


def drawn(data, logger, rounds, seed):
    """The rows, actions, rewards and probabilities of `logger` in rows drawn at random."""
    random = np.random.default_rng(seed)
    rows = random.integers(len(data), size=rounds)
    ends = logger[rows].cumsum(axis=1)
    played = (ends < random.random((rounds, 1)) * ends[:, -1:]).sum(axis=1)
    return rows, played, data.labels[rows, played].astype(float), logger[rows, played]


def logged(data, logger, rounds, seed, **options):
    """`drawn` as a log, and its rows."""
    rows, *columns = drawn(data, logger, rounds, seed)
    contexts = Features(data.features[rows], data.encoder)
    return Log(contexts, *columns, actions=data.actions, **options), rows


def verdict(log, policy, **options):
    return cbhf.logs.evaluate(log, {"it": policy}, **options).policies["it"]


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def rounds(log):
    names = [log.actions[at] for at in log.played]
    numbers = (np.where(np.isnan(x), None, x).tolist() for x in (log.rewards, log.probabilities))
    return list(zip(names, *numbers, strict=True))
