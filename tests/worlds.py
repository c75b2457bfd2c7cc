"""Small generated problems, and a loop that plays them."""

import numpy as np

import cbhf
from cbhf.agents import AGENTS

ALL_AGENTS = list(AGENTS)
CORE_AGENTS = [name for name, path in AGENTS.items() if "neural" not in path]


def clusters(rows=600, actions=5, features=8, noise=0.4, seed=0):
    """Contexts around one centre for each action, and each row's action."""
    draws = np.random.default_rng(seed)
    centres = draws.normal(size=(actions, features))
    right = draws.integers(actions, size=rows)
    return centres[right] + noise * draws.normal(size=(rows, features)), right


def dataset(rows=600, actions=5, **shape):
    contexts, right = clusters(rows, actions, **shape)
    return cbhf.Dataset(contexts, np.eye(actions)[right])


def play(bandit, contexts, right):
    """Plays with a perfect expert; gives every decision but for its id."""
    decisions = []
    for context, label in zip(contexts, right, strict=True):
        decision = bandit.decide(context)
        decisions.append(decision[1:])
        if decision.ask:
            decision = bandit.advise(decision, [bandit.actions[label]])
        bandit.reward(decision, float(decision.action == bandit.actions[label]))
    return decisions


class Clock:
    def __init__(self):
        self.now = 1_000_000.0

    def __call__(self):
        return self.now


class Recorder:
    """An agent that always prefers action 0, and writes down its lessons, to one decimal."""

    def __init__(self):
        self.lessons = []

    def __deepcopy__(self, memo):
        return self

    def set_actions(self, count):
        self.count = count

    def scores(self, rows):
        return np.tile(-np.arange(self.count), (rows.shape[0], 1))

    def learn(self, lessons):
        for place in range(len(lessons)):
            if weight := round(float(lessons.weight[place]), 1):
                advised = np.flatnonzero(lessons.advised[place]).tolist()
                self.lessons.append(("advice", advised, weight))
            if lessons.action[place] >= 0:
                self.lessons.append(("outcome", lessons.action[place], lessons.reward[place]))

    def state(self):
        return {}

    def restore(self, state):
        pass
