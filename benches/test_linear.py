"""The linear agents, beside contextualbandits and Vowpal Wabbit."""

import subprocess
import sys
import time

import numpy as np
import pytest
from contextualbandits import online
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import normalize

import cbhf
from test_bandit import fastest_driver, generated, loop

# Agent, data, the ratio to reach, and the peer's rounds: a whole pass would take it 20 minutes.
RACES = [
    ("linucb", "mediamill-2000", 50, 300),
    ("linucb", "bibtex", 1000, 8),
    ("bootstrap-ts", "bibtex", 100, 200),
]
# Rows, actions, features, values a row, and the agents whose peer can run there: its LinUCB keeps
# a dense matrix for each action, and its bootstrap takes minutes to start on 10,000 actions.
SHAPES = [
    (2000, 2, 5, 5, ["linucb", "bootstrap-ts"]),
    (500, 2, 768, 768, ["linucb", "bootstrap-ts"]),
    (500, 50, 768, 768, ["linucb", "bootstrap-ts"]),
    (500, 20, 1_000_000, 30, []),
    (2000, 100, 10_000, 1, []),
    (50, 20, 100_000, 5000, []),
    (200, 10_000, 5, 5, []),
]
AGENTS = ["linucb", "diagonal-linucb", "bootstrap-ts", "tamer"]


def peer_policy(agent, actions):
    if agent == "linucb":
        return online.LinUCB(actions, alpha=1.0, lambda_=1.0, random_state=1)
    learner = SGDClassifier(loss="log_loss", random_state=1)
    settings = {"batch_train": True, "njobs_arms": 1, "random_state": 1}
    return online.BootstrappedTS(learner, actions, nsamples=10, **settings)


def peer_rounds(agent, data, rounds):
    """Times the peer a round at a time, after a first batch that shows it every action."""
    rows, labels = normalize(data.features).toarray(), data.labels.toarray()
    draws, actions = np.random.default_rng(0), len(data.actions)
    policy = peer_policy(agent, actions)
    first = draws.integers(len(rows), size=2 * actions)
    played = np.arange(len(first)) % actions
    policy.partial_fit(rows[first], played, labels[first, played])

    def job():
        started = time.perf_counter()
        for row in draws.integers(len(rows), size=rounds):
            context = rows[row : row + 1]
            action = policy.predict(context).astype(int)
            policy.partial_fit(context, action, labels[row, action])
        return time.perf_counter() - started

    return job


def simulated(data, agent, gate="budget"):
    return lambda: cbhf.simulate(data, agent, gate).summary["seconds"]


@pytest.mark.parametrize("gate", ["never", "budget"])
@pytest.mark.parametrize(("agent", "name", "target", "rounds"), RACES)
def test_one_pass_beside_the_peer(race, shared, agent, name, target, rounds, gate):
    data = cbhf.read(shared(name))
    race(
        f"simulate, {agent}, {name}, gate {gate}",
        simulated(data, agent, gate),
        peer_rounds(agent, data, rounds),
        work=len(data),
        peer_work=rounds,
        peer_name="contextualbandits",
        target=target,
        repeats=3,
        peer_repeats=2,
    )


@pytest.mark.parametrize("agent", ["diagonal-linucb", "tamer"])
def test_one_pass_of_the_agents_without_a_peer(race, shared, agent):
    data = cbhf.read(shared("bibtex"))
    race(f"simulate, {agent}, bibtex", simulated(data, agent), work=len(data), repeats=3)


@pytest.mark.parametrize("times", [1, 10])
@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize(("rows", "actions", "features", "values", "raced"), SHAPES)
def test_shapes(race, rows, actions, features, values, raced, agent, times):
    data = generated(rows * times, actions, features, values)
    race(
        f"{agent}, {len(data):,} rounds, {actions:,} actions, {values:,} of {features:,}",
        simulated(data, agent),
        peer_rounds(agent, data, 30) if agent in raced and times > 1 else None,
        work=len(data),
        peer_work=30,
        peer_name="contextualbandits",
        repeats=2,
    )


@pytest.mark.parametrize("name", ["mediamill-2000", "bibtex"])
@pytest.mark.parametrize("agent", AGENTS)
def test_fit(race, shared, agent, name):
    data = cbhf.read(shared(name))

    def job():
        cbhf.Bandit(data.actions, agent).fit(data)

    race(f"fit, {agent}, {name}", job, work=len(data), unit="rows", repeats=1)


@pytest.mark.parametrize("agent", ["linucb", "bootstrap-ts"])
def test_decide_and_reward_from_python(race, shared, agent):
    data = cbhf.read(shared("mediamill-2000"))
    rows, labels = data.features.toarray(), data.labels.toarray()

    def job():
        bandit = cbhf.Bandit(len(data.actions), agent, gate="never")
        for context, paid in zip(rows, labels, strict=True):
            decision = bandit.decide(context)
            bandit.reward(decision, paid[decision.action])

    race(f"decide + reward, {agent}, mediamill-2000", job, work=len(rows), repeats=3)


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
@pytest.mark.parametrize("name", ["bibtex", "delicious", "yahoo-arts"])
@pytest.mark.parametrize("agent", ["linucb", "bootstrap-ts"])
def test_peak_memory_of_one_pass(report, shared, agent, name):
    code = """
import cbhf, sys
run = cbhf.simulate(cbhf.read(sys.argv[1]), sys.argv[2])
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(run.summary["rounds_per_second"], peak)
"""
    printed = subprocess.check_output([sys.executable, "-c", code, shared(name), agent], text=True)
    rate, kibibytes = map(float, printed.split())
    peak, limit = kibibytes * 1024 / 1e6, 500 if (agent, name) == ("linucb", "bibtex") else 1000
    label, verdict = f"peak memory, {agent}, {name}", "met" if peak < limit else "MISSED"
    report(f"{label:<58} {peak:>13,.0f} MB at {rate:,.0f} rounds/s | target {limit} MB {verdict}")


@pytest.mark.parametrize(
    ("name", "target"),
    [("bibtex", 16), ("delicious", 40), ("yahoo-arts", 4), ("scene", 4), ("a million features", 2)],
)
def test_softmax(race, shared, tmp_path, name, target):
    is_generated = name == "a million features"
    data = generated(50_000, 20, 1_000_000, 30) if is_generated else cbhf.read(shared(name))
    peer = fastest_driver(data, tmp_path, 25_000 if is_generated else 5000)
    ours = loop(data, agent="softmax")
    race(f"simulate, softmax, {name}", ours, **peer, work=len(data), target=target, repeats=15)


def test_actions_that_have_come_and_gone_cost_little(race):
    data = generated(2000, 100, 5000, 40)
    rows = [data.features[[row]] for row in range(len(data))]

    def rounds_after(replaced):
        bandit = cbhf.Bandit([f"a{n}" for n in range(100)], "softmax", gate="never")
        for old in range(replaced):
            bandit.add_action(f"a{old + 100}")
            bandit.remove_action(f"a{old}")

        def job():
            for number, row in enumerate(rows):
                bandit.reward(bandit.decide(row), number % 2)

        return job

    work = {"work": len(rows), "peer_work": len(rows), "peer_name": "none removed"}
    race("100 actions in use, 600 removed", rounds_after(600), rounds_after(0), **work)
