"""The kernels and the LSTM, each beside a plain twin."""

import numpy as np
import pytest
import torch
from scipy import sparse

from cbhf.neural import PPO, PPOLSTM
from cbhf.neural.inputs import FIRST_LAYER_GAIN as GAIN
from cbhf.neural.inputs import DenseInputs, SparseInputs
from cbhf.neural.recurrent import unroll
from cbhf.neural.steps import descend, step_size
from cbhf.states import pack, unpack


@pytest.mark.parametrize("kernel", [SparseInputs, DenseInputs])
@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("hidden", [4, 256, 600])
def test_a_kernel_agrees_with_a_loop_over_features(kernel, runs, hidden):
    draws = np.random.default_rng(runs)
    rows = (draws.normal(size=(runs, 5, 7)) * (draws.random((runs, 5, 7)) < 0.4)).astype("f4")
    rows[:, 2] = 0
    weights, squares = draws.normal(size=(runs, 9, hidden)), draws.random((runs, 9))
    gradient, size = draws.normal(size=(runs, 5, hidden)), draws.random((runs, 1, 1))
    ours, our_squares = torch.tensor(weights), torch.tensor(squares)

    inputs = kernel(sparse.csr_array(rows.reshape(-1, 7)), ours)
    assert inputs.times(ours).numpy() == pytest.approx(rows @ weights[:, :7])
    inputs.descend(ours, our_squares, -torch.tensor(gradient), torch.tensor(size))
    for run, feature in np.ndindex(runs, 7):
        x = rows[run, :, feature].astype(float)
        squares[run, feature] += x**2 @ (gradient[run] ** 2).mean(1)
        step = GAIN * size[run, 0] / squares[run, feature] ** 0.5
        weights[run, feature] += step * (x @ gradient[run])
    assert our_squares.numpy() == pytest.approx(squares)
    assert ours.numpy() == pytest.approx(weights)


@pytest.mark.parametrize("sizes", [[0.5], [0.5, 0.25]])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_step_is_the_gradient_over_the_root_of_its_squares(sizes, transposed):
    weights, squares, gradient = np.random.default_rng(0).random((3, len(sizes), 5, 7))
    size = np.reshape(sizes, (-1, 1, 1))
    ours, our_squares, given = map(torch.tensor, (weights, squares, gradient))
    given = given.mT.contiguous().mT if transposed else given
    descend([ours], [our_squares], [given], torch.tensor(size))
    assert our_squares.numpy() == pytest.approx(squares + gradient**2)
    assert ours.numpy() == pytest.approx(weights - size * gradient / (squares + gradient**2) ** 0.5)


def test_a_steady_gradient_moves_a_weight_by_the_rate_until_that_anneals():
    steps = np.array([1.0, 30.0])
    assert (step_size(0.1, None, steps) / steps**0.5).tolist() == pytest.approx([0.1, 0.1])
    assert (step_size(0.1, 10, steps) / steps**0.5)[1].item() == pytest.approx(0.05)


def plain_lstm(weights, inputs, h, c):
    """The textbook equations, a step at a time."""
    entry, own, bias = (weights[f"lstm_{name}"][0].numpy() for name in ("input", "own", "bias"))
    outputs = []
    for x in inputs:
        i, f, g, o = np.split(entry @ x + own @ h + bias[0], 4)
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        h = np.tanh(c) / (1 + np.exp(-o))
        outputs.append(h)
    return np.array(outputs), h, c


@pytest.mark.parametrize("runs", [1, 2])
def test_the_fused_and_the_stacked_lstm_follow_the_equations(runs):
    draws = np.random.default_rng(0)
    shapes = {"lstm_input": (12, 5), "lstm_own": (12, 3), "lstm_bias": (1, 12)}
    weights = {k: torch.tensor(draws.normal(size=(runs, *shape))) for k, shape in shapes.items()}
    inputs, memory = draws.normal(size=(runs, 6, 5)), draws.normal(size=(runs, 2, 3))
    outputs, after = unroll(torch.tensor(inputs), torch.tensor(memory), weights)
    expected, h, c = plain_lstm(weights, inputs[0], *memory[0])
    assert outputs[0].numpy() == pytest.approx(expected)
    assert after[0].numpy() == pytest.approx(np.array([h, c]))


RECIPE = PPOLSTM(hidden=6, memory=3, batch=4, rate=0.1, dtype="float64")
ROWS = np.random.default_rng(1).normal(size=(12, 5)).astype(np.float32)


@pytest.fixture
def trained(learner, lessons):
    agent = learner(RECIPE, 3)
    agent.learn(lessons(ROWS[:4], 3, *[{"advised": [row % 3]} for row in range(4)]))
    return agent


def decide(agent, start, stop):
    return agent.assess(sparse.csr_array(ROWS[start:stop]), None, start)[0]


def test_the_memory_runs_on_across_batches_looks_and_a_resume(trained, learner):
    weights = trained.network.tensors
    below = np.maximum(ROWS @ weights["first"][0, :5].numpy() + weights["bias"][0].numpy(), 0)
    read = np.hstack([below, plain_lstm(weights, below, np.zeros(3), np.zeros(3))[0]])
    logits = torch.tensor(read) @ weights["head"][0] + weights["head_bias"][0]
    expected = logits[:, 1:].softmax(1).numpy()

    assert decide(trained, 0, 4) == pytest.approx(expected[:4], abs=1e-6)
    looked = trained.assess(sparse.csr_array(ROWS[[9, 4]]), None, None)[0]
    assert looked[1] == pytest.approx(expected[4], abs=1e-6), "each row is seen as the next round"
    assert decide(trained, 4, 5) == pytest.approx(expected[4:5], abs=1e-6)
    resumed = learner(RECIPE, 3, seed=9)
    resumed.restore(unpack(pack(trained.state())))
    assert decide(resumed, 5, 12) == pytest.approx(expected[5:], abs=1e-6)


def test_a_batch_is_replayed_in_the_states_in_which_it_was_decided(trained):
    decide(trained, 0, 4)
    decided = np.vstack([decide(trained, 4, 6), decide(trained, 6, 8)])
    seen = []
    size = torch.zeros(1, 1, 1, 1, dtype=torch.float64)
    trained.network.train(sparse.csr_array(ROWS[4:8]), lambda o: seen.append(o) or o, size)
    assert seen[0][0, :, 1:].softmax(1).numpy() == pytest.approx(decided, abs=1e-6)


@pytest.mark.parametrize("recipe", [PPO, PPOLSTM])
def test_an_update_follows_autograd_on_the_written_objective(learner, lessons, recipe):
    settings = {"hidden": 6, "epochs": 1, "rate": 0.1, "anneal": None, "barrier": 0}
    agent = learner(recipe(**settings, dtype="float64"), 3)
    agent.learn(lessons(ROWS[:4], 3, *[{"advised": [row % 3]} for row in range(4)]))
    tensors = agent.network.tensors
    before = {name: tensor.clone() for name, tensor in tensors.items()}
    w = {n: t.clone().requires_grad_() for n, t in tensors.items() if f"{n}.squares" in tensors}
    rows, action, reward, old = torch.tensor(ROWS[4:8]).double(), [0, 1, 2, 0], [1, 0, 1, 0], 0.3

    sums = rows @ w["first"][0, :5] + w["bias"][0]
    sums.retain_grad()
    read = sums.relu()
    if recipe is PPOLSTM:
        read = torch.cat([read, unroll(read[None], tensors["memory"], w)[0][0]], 1)
    outputs = read @ w["head"][0] + w["head_bias"][0]
    error, ratio = (
        torch.tensor(reward) - outputs[:, 0],
        outputs[:, 1:].softmax(1)[range(4), action] / old,
    )
    surrogate = torch.minimum(ratio * error.detach(), ratio.clamp(0.8, 1.2) * error.detach())
    (surrogate - error**2 / 2).sum().backward()

    each = [
        {"action": a, "reward": r, "probability": old} for a, r in zip(action, reward, strict=True)
    ]
    agent.learn(lessons(ROWS[4:8], 3, *each))
    for name, weights in w.items():
        size, squares = 0.1 * 2**0.5, before[f"{name}.squares"]
        if name == "first":
            size, squares = size * GAIN, (squares + sums.grad.square().mean(1) @ rows**2)[..., None]
        else:
            squares = squares + weights.grad**2
        expected = before[name] + size * weights.grad / squares.sqrt()
        assert tensors[name].numpy() == pytest.approx(expected.numpy(), abs=1e-4), name


def test_a_feature_that_was_never_learned_adds_nothing(learner, lessons):
    agent = learner(PPO(), 3)
    agent.learn(lessons(ROWS[:2], 3, {"advised": [0]}, {"advised": [1]}))
    wider = sparse.csr_array(np.hstack([ROWS, np.ones((12, 40), np.float32)]))
    assert agent.scores(wider) == pytest.approx(agent.scores(sparse.csr_array(ROWS)), abs=1e-5)


def test_a_sure_policy_makes_no_denormal_numbers(learner, lessons):
    agent = learner(PPO(), 3)
    agent.network.tensors["head_bias"][0, 0, 1:] = torch.tensor([0, -45, -95])
    sure = lessons(ROWS[:1], 3, {"action": 0, "reward": 1, "probability": 1})
    agent.learn(sure)
    for tensor in [*agent.network.tensors.values(), torch.tensor(decide(agent, 0, 4))]:
        assert not ((tensor != 0) & (tensor.abs() < torch.finfo().tiny)).any()
