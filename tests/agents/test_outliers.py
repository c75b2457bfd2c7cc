"""A few absurd values among the features must not spoil the scaling of the rest."""

import numpy as np
import pytest

import cbhf
from worlds import CORE_AGENTS, clusters, play


@pytest.mark.parametrize("agent", CORE_AGENTS)
@pytest.mark.parametrize(
    ("rows", "value"),
    [([0], 9999), ([0, 1, 2], -1e30), ([100], 9999), (range(20, 600, 50), 9999)],
    ids=["first", "first three", "later", "one in fifty"],
)
def test_rows_of_outliers_cost_little(agent, rows, value):
    contexts, right = clusters(900)

    def held_out(training):
        bandit = cbhf.Bandit(5, agent, gate="periodic:5")
        play(bandit, training, right[:600])
        return np.mean(bandit.assess(contexts[600:]).best == right[600:])

    spoiled = contexts[:600].copy()
    spoiled[list(rows)] = value
    assert held_out(spoiled) > held_out(contexts[:600]) - 0.03
