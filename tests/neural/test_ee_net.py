import numpy as np
import pytest
import torch
from scipy import sparse

import cbhf
from cbhf.neural import EENet
from cbhf.neural.ee_net import exploration

ROWS = np.random.default_rng(2).normal(size=(6, 5)).astype(np.float32)
OUTCOMES = [{"action": row % 3, "reward": row % 2, "probability": 1} for row in range(6)]


@pytest.fixture
def agent(learner, lessons):
    agent = learner(EENet(hidden=8, explorer=4, rate=0.1, smoothing=0, dtype="float64"), 3)
    for _ in range(2):
        agent.learn(lessons(ROWS, 3, *OUTCOMES))
    return agent


def exploit(agent, row, action):
    """f₁ and its unit gradient at the hidden biases and the action's weights, by autograd."""
    weights = agent.network.tensors
    bias = weights["bias"][0, 0].clone().requires_grad_()
    head = weights["head"][0, :, action + 1].clone().requires_grad_()
    hidden = (torch.tensor(ROWS[row]).double() @ weights["first"][0, :5] + bias).relu()
    estimate = (hidden @ head + weights["head_bias"][0, 0, action + 1]).sigmoid()
    gradient = torch.cat(torch.autograd.grad(estimate, [bias, head]))
    return estimate.item(), gradient / gradient.norm().clamp_min(1e-30)


def explore(features, weights):
    """f₂, as a plain perceptron."""
    return (features @ weights["explorer_in"][0].T).relu() @ weights["explorer_out"][0, 0]


def test_the_exploiter_is_drawn_to_outcomes_and_to_advice_by_its_weight(agent, lessons):
    each = [
        {"action": 2, "reward": 1},
        {"advised": [0], "weight": 0.5, "allowed": [0, 1]},
        {"rejected": [1], "action": 1, "reward": 0},
    ]
    outputs = torch.zeros(1, 3, 4, dtype=torch.float64)
    gradient = -agent.loss_gradient(lessons(ROWS[:3], 3, *each))(outputs)
    assert gradient[0].tolist() == [[0, 0, 0, 0.5], [0, 0.25, -0.25, 0], [0, 0, -1, 0]]


def test_the_explorer_learns_the_residual_from_the_exploiters_gradient(agent, lessons):
    each = [{"action": 2, "reward": 1}, {"advised": [0]}, {"action": 0, "reward": 0}]
    features, residual = agent.residuals(lessons(ROWS[:3], 3, *each))
    (first, first_gradient), (last, last_gradient) = exploit(agent, 0, 2), exploit(agent, 2, 0)
    assert residual.flatten().tolist() == pytest.approx([1 - first, 0 - last])
    assert features[0].numpy() == pytest.approx(
        torch.stack([first_gradient, last_gradient]).numpy()
    )


def test_the_residual_is_the_one_before_the_exploiter_has_learned(agent, lessons):
    batch, weights = lessons(ROWS, 3, *OUTCOMES), agent.network.tensors
    features, residual = (part.squeeze() for part in agent.residuals(batch))
    units = (features @ weights["explorer_in"][0].T).relu()
    slope = 2 * (units @ weights["explorer_out"][0, 0] - residual) @ units
    before = weights["explorer_out.squares"].clone()
    agent.train(batch, torch.full((1, 1, 1, 1), 0.1, dtype=torch.float64))
    assert (weights["explorer_out.squares"] - before)[0, 0].numpy() == pytest.approx(slope**2)


def test_it_plays_the_highest_sum_of_both_networks_over_all_actions(agent):
    weights = agent.network.tensors
    weights["explorer_out"].copy_(torch.tensor([3.0, -2, 4, -5]))
    pairs = [[exploit(agent, row, action) for action in range(3)] for row in range(6)]
    first = np.array([[estimate for estimate, _ in row] for row in pairs])
    second = np.array([[explore(phi, weights).item() for _, phi in row] for row in pairs])

    hidden = agent.network.hidden(sparse.csr_array(ROWS))
    assert exploration(hidden, weights)[0, :, 1:].numpy() == pytest.approx(second)
    policy = agent.assess(sparse.csr_array(ROWS), None, None)[1]
    assert policy.argmax(1).tolist() == (first + second).argmax(1).tolist()
    assert policy.argmax(1).tolist() != first.argmax(1).tolist()
    assert agent.scores(sparse.csr_array(ROWS)).argmax(1).tolist() == first.argmax(1).tolist()


@pytest.mark.parametrize(("name", "gate"), [("bibtex", "budget"), ("scene", "never")])
def test_it_clearly_beats_the_best_fixed_action(shared, name, gate):
    data = cbhf.read(shared(name))
    fixed = data.test.labels.mean(axis=0).max()
    assert cbhf.simulate(data, "ee-net", gate).summary["held_out"] > 2 * fixed
