"""A small labelled problem that is not linear, and a loop that plays it as real traffic would."""

import functools

import numpy as np

import cbhf
from worlds import Clock

ACTIONS = 8


def blobs(rows, seed):
    """Each action is right around three centres of its own."""
    centres = np.random.default_rng(0).normal(size=(3 * ACTIONS, 6))
    draws = np.random.default_rng(seed)
    blob = draws.integers(len(centres), size=rows)
    contexts = centres[blob] + 0.4 * draws.normal(size=(rows, 6))
    return list(zip(contexts, (blob % ACTIONS).tolist(), strict=True))


PAST, LIVE, TEST = blobs(1200, 1), blobs(2000, 2), blobs(1000, 3)


def fresh(agent="auto", **settings):
    return cbhf.Bandit(ACTIONS, agent, clock=Clock(), **settings)


def fitted(agent="auto", **settings):
    contexts, labels = zip(*PAST, strict=True)
    return fresh(agent, **settings).fit(
        cbhf.Dataset(np.array(contexts), np.eye(ACTIONS)[[*labels]])
    )


def accuracy(bandit, rename=lambda label: label):
    best = bandit.assess(np.array([context for context, _ in TEST])).best
    return np.mean([action == rename(label) for action, (_, label) in zip(best, TEST, strict=True)])


def play(bandit, rows, reward=float):
    """Plays a round a second, with an expert who is right nine times in ten.

    `reward` turns whether the action was right into a reward, or None. Returns each decision with
    that outcome.
    """
    draws, outcomes = np.random.default_rng(4), []
    for context, label in rows:
        bandit.clock.now += 1
        decision = bandit.decide(context)
        if decision.ask:
            answer = label if draws.random() < 0.9 else int(draws.integers(ACTIONS))
            decision = bandit.advise(decision, [answer])
        outcomes.append((decision, decision.action == label))
        if (earned := reward(decision.action == label)) is not None:
            bandit.reward(decision, earned)
    return outcomes


def answer(bandit, rows, expert="expert"):
    """Gives each row's label as a late answer, with no reward."""
    for context, label in rows:
        bandit.advise(bandit.decide(context).id, [label], expert=expert)


def no_reward(right):
    return None


def learned(rows=LIVE, reward=float, agent="auto", **settings):
    bandit = fresh(agent, **settings)
    play(bandit, rows, reward)
    return accuracy(bandit)


@functools.cache
def in_kind_order():
    """The accuracy after shuffled rows, each with its 0/1 reward at once."""
    return learned()
