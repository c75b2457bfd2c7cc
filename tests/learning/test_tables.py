"""The kernel learner on tables with columns that do not matter, and with labels that are noisy."""

import numpy as np

import cbhf


def accuracy(rule, columns, flipped=0.0):
    """How often a kernel agent follows a rule, after 2,000 rows of which a share contradict it."""
    draws = np.random.default_rng(0)
    train, test = draws.normal(size=(2, 2000, columns))
    labels = rule(train) ^ (draws.random(len(train)) < flipped)
    bandit = cbhf.Bandit(2, "kernel").fit(cbhf.Dataset(train, np.eye(2)[labels.astype(int)]))
    return np.mean(bandit.assess(test).best == rule(test))


def test_it_finds_the_two_columns_that_matter_among_twenty():
    assert accuracy(lambda rows: rows[:, 0] * rows[:, 1] > 0, columns=20) > 0.9


def test_it_smooths_over_labels_of_which_a_quarter_are_wrong():
    assert accuracy(lambda rows: np.hypot(rows[:, 0], rows[:, 1]) > 1.2, 4, flipped=0.25) > 0.88
