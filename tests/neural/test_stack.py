import copy

import numpy as np
import pytest
import torch

import cbhf
from cbhf import _core
from cbhf.environments import Linear
from cbhf.experts import Simulated
from cbhf.neural import (
    PPO,
    PPOLSTM,
    ActorCritic,
    Reinforce,
    plan_stacks,
    simulate_stack,
    stack,
)
from cbhf.simulation.rewards import Rewards
from cbhf.simulation.run import prepare

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
MIXED = [
    {"seed": 0},
    {"seed": 1, "gate": "entropy:2.9", "feedback": "ar", "expert": 0.5},
    {"seed": 2, "gate": "periodic:2", "feedback": "rm", "expert": Simulated(0.9, delay=5)},
    {"seed": 3, "gate": "never", "rewards": Rewards(delay=70)},
    {"seed": 4, "gate": "random:0.5", "rewards": Rewards(arrive=0.3)},
]


def weights(run):
    return _core.agent_adapter(run.bandit._core).agent.state()


@pytest.fixture(scope="module")
def small(demo):
    return cbhf.Dataset(demo.features[:400], demo.labels[:400])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("recipe", [PPO, PPOLSTM, Reinforce, ActorCritic])
def test_a_run_learns_the_same_in_a_stack_as_alone(small, recipe, device):
    shared = {"agent": recipe(hidden=16, dtype="float64"), "rounds": 200, "evaluate_every": 64}
    runs = [shared | run for run in MIXED]
    for stacked, run in zip(simulate_stack(small, runs, device), runs, strict=True):
        alone = cbhf.simulate(small, **run)
        for column in ("row", "action", "asked"):
            assert np.array_equal(stacked.columns[column], alone.columns[column])
        assert np.array(stacked._curve) == pytest.approx(np.array(alone._curve), abs=1e-6)
        assert stacked.summary["held_out"] == alone.summary["held_out"]
        ours, theirs = weights(stacked), weights(alone)
        assert np.abs(theirs["first"]).max() > 0.01
        for name in theirs.keys() - {"round"}:
            same = ours[name][:, : theirs[name].shape[1]]
            np.testing.assert_allclose(same, theirs[name], rtol=1e-5, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("device", DEVICES)
def test_a_run_starts_again_in_a_stack_as_it_does_alone(demo, device, monkeypatch):
    monkeypatch.setattr("cbhf.neural.learner.MIN_LESSONS_TO_RESTART", 0)
    shared = {"agent": PPO(hidden=16, dtype="float64"), "rounds": 320, "gate": "always"}
    runs = [shared | {"expert": quality} for quality in (1.0, 0.0)]
    stacked = [weights(run) for run in simulate_stack(demo, runs, device)]
    assert stacked[1]["steps"].item() < stacked[0]["steps"].item() == 30
    for ours, run in zip(stacked, runs, strict=True):
        alone = weights(cbhf.simulate(demo, **run))
        np.testing.assert_allclose(ours["head"], alone["head"], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("device", DEVICES)
def test_over_many_updates_a_stack_earns_what_single_runs_do(demo, device):
    runs = [{"agent": PPO(hidden=32), "rounds": 1500, "seed": seed} for seed in range(10)]
    stacked = [run.summary["held_out"] for run in simulate_stack(demo, runs, device)]
    alone = [cbhf.simulate(demo, **run).summary["held_out"] for run in runs]
    assert np.mean(stacked) == pytest.approx(np.mean(alone), abs=0.02)
    assert np.mean(stacked) > 1.5 * demo.test.labels.mean(axis=0).max()


@pytest.mark.parametrize("device", DEVICES)
def test_a_stacked_runs_bandit_goes_on_alone_and_can_be_saved(small, device):
    runs = [{"agent": "ppo-lstm:hidden=8", "rounds": 50, "seed": seed} for seed in range(2)]
    bandit = simulate_stack(small, runs, device)[1].bandit
    played = []
    for one in (copy.deepcopy(bandit), bandit):
        for row in range(60):
            one.reward(decision := one.decide(small.features[[row]]), row % 2)
            played.append(decision.probability)
    assert played[:60] == played[60:]


def test_lanes_on_threads_keep_the_order_and_can_call_parts_written_in_python(small):
    shared = {"agent": "reinforce:hidden=8", "gate": "always", "feedback": "ar", "rounds": 64}
    prepared = [prepare(small, expert=lambda _, a=a: [a], **shared) for a in range(20)]
    done = []
    runs = stack._play(prepared, "cpu", 2, done.append)
    assert [set(run.columns["action"]) for run in runs] == [{a} for a in range(20)]
    assert done[-1] == 64


def test_an_interruption_stops_the_stack(small):
    def interrupt(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate_stack(small, [{"agent": "ppo", "rounds": 10**7}], progress=interrupt)


def test_stacks_are_planned_by_agent_rounds_and_memory(small, monkeypatch):
    runs = [{"agent": "ppo", "seed": seed} for seed in range(6)]
    runs += [
        {"agent": "ee-net"},
        {"agent": "ppo", "rounds": 9},
        {"agent": "ppo", "preset": "paper"},
    ]
    assert plan_stacks(small, runs) == [[0, 1, 2, 3, 4, 5], [7], [8]]
    monkeypatch.setattr(stack, "HOST_BYTES", 1)
    assert plan_stacks(small, runs[:3]) == [[0], [1], [2]]


@pytest.mark.parametrize(
    ("runs", "device", "message"),
    [
        ([{"agent": "ppo"}, {"agent": "reinforce"}], "cpu", r"runs\[1\]: its agent"),
        ([{"agent": "ppo"}, {"agent": "ppo", "rounds": 5}], "cpu", r"runs\[1\]: .* rounds"),
        ([{"agent": "linucb"}], "cpu", r"runs\[0\]: a stack's agent must be"),
        ([{"agent": "ppo"}], "gpu", "device must be"),
        ([{"agent": "ppo"}], "cuda:99", "device cuda:99: PyTorch finds"),
        ([{"agent": "ppo:rate=1e30"}] * 2, "cpu", r"ppo diverged by round \d+"),
    ],
)
def test_a_stack_that_cannot_run_says_why(small, runs, device, message):
    with pytest.raises(ValueError, match=message):
        simulate_stack(small, runs, device)


@pytest.mark.parametrize("device", DEVICES)
def test_a_run_that_diverges_leaves_the_others_of_its_stack_as_they_would_be_alone(small, device):
    agent = PPO(hidden=8, rate=1e30, dtype="float64")
    idle = {"agent": agent, "gate": "never", "rewards": Rewards(arrive=0), "rounds": 100}
    failed, kept = stack.try_stack(small, [{"agent": agent, "rounds": 100}, idle], device)
    assert "diverged by round 32" in str(failed)
    assert kept.trace.equals(cbhf.simulate(small, **idle).trace)


def test_a_stack_plays_an_environment_as_single_runs_do():
    runs = [{"agent": PPO(hidden=8, dtype="float64"), "rounds": 100, "seed": s} for s in (0, 1)]
    assert plan_stacks(Linear(), runs) == [[0, 1]]
    for stacked, run in zip(simulate_stack(Linear(), runs), runs, strict=True):
        assert (
            stacked.summary["pseudo_regret"]
            == cbhf.simulate(Linear(), **run).summary["pseudo_regret"]
        )
