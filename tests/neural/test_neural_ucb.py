"""NeuralUCB and NeuralTS, against gradients that autograd takes over all the weights."""

import numpy as np
import pytest
import torch
from scipy import sparse, stats

from cbhf.neural import NeuralTS, NeuralUCB, neural_ucb

ROWS = np.random.default_rng(3).normal(size=(8, 5)).astype(np.float32)
SETTINGS = {"hidden": 6, "rate": 0.1, "ridge": 0.5, "nu": 2.0, "dtype": "float64"}


def prediction(agent, row, action):
    """f(x, a), and its gradient over every weight."""
    agent.network.reserve(5)
    names = ("first", "bias", "head", "head_bias")
    first, bias, head, head_bias = weights = [
        agent.network.tensors[name][0].clone().requires_grad_() for name in names
    ]
    hidden = (torch.tensor(ROWS[row]).double() @ first + bias[0]).relu()
    mean = hidden @ head[:, action + 1] + head_bias[0, action + 1]
    return mean.item(), torch.cat([g.flatten() for g in torch.autograd.grad(mean, weights)]).numpy()


def trained(agent, lessons, actions):
    """Trains the agent, and gives the means and deviations that the papers' formulas give."""
    precision = SETTINGS["ridge"]
    for rows in ([0, 1, 2], [3, 4, 5], [6, 7, 0]):
        precision = precision + sum(prediction(agent, row, row % actions)[1] ** 2 for row in rows)
        plays = [{"action": row % actions, "reward": row % 3 == 0} for row in rows]
        agent.learn(lessons(ROWS[rows], actions, *plays))
    pairs = [[prediction(agent, row, action) for action in range(actions)] for row in range(8)]
    means = np.array([[mean for mean, _ in row] for row in pairs])
    variances = np.array([[(g**2 / precision).sum() for _, g in row] for row in pairs])
    return means, SETTINGS["nu"] * np.sqrt(variances)


def test_neural_ucb_plays_the_highest_upper_bound(learner, lessons):
    agent, rows = learner(NeuralUCB(**SETTINGS), 3), sparse.csr_array(ROWS)
    means, deviations = trained(agent, lessons, 3)
    variances = agent.variances(rows, agent.network.hidden(rows)[0]).numpy()
    assert SETTINGS["nu"] * np.sqrt(variances) == pytest.approx(deviations)
    played = agent.assess(rows, None, None)[1].argmax(1).tolist()
    assert played == (means + deviations).argmax(1).tolist() != means.argmax(1).tolist()


def test_neural_ts_plays_an_action_as_often_as_its_draw_is_the_higher(
    learner, lessons, monkeypatch
):
    monkeypatch.setattr(neural_ucb, "THOMPSON_SAMPLES", 4000)
    agent = learner(NeuralTS(**SETTINGS), 2)
    means, deviations = trained(agent, lessons, 2)
    expected = stats.norm.cdf((means[:, 0] - means[:, 1]) / np.hypot(*deviations.T))
    votes = agent.assess(sparse.csr_array(ROWS), None, None)[1]
    assert votes[:, 0] / 4000 == pytest.approx(expected, abs=0.025)


def test_advice_pulls_other_actions_down_to_a_failure_and_never_up_to_one(learner, lessons):
    lesson = lessons(ROWS[:1], 4, {"advised": [0], "action": 3, "reward": 0})
    gradient = learner(NeuralUCB(**SETTINGS), 4).loss_gradient(lesson)
    outputs = torch.tensor([[[0, 0.25, 0.5, -0.5, -0.5]]], dtype=torch.float64)
    # The last action was played, so it has the advice's weight and that of its own reward.
    assert gradient(outputs).flatten().tolist() == [0, -0.75, 0.5, 0, -1]
