"""The neural agents, each beside the plain PyTorch loop that decides a round at a time.

The loops have the same sizes, batches and epochs as ours, dense rows made beforehand, and Adam.
They have no gate and no expert, which ours pay for.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import cbhf
from cbhf.agents import as_agent
from cbhf.neural import graphs, inputs, perceptron, simulate_stack, stack, stacked_agent

torch = pytest.importorskip("torch")
nn = torch.nn
POLICY_AGENTS = ["ppo", "ppo-lstm", "reinforce", "actor-critic"]


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="module")
def bibtex(shared):
    return cbhf.read(shared("bibtex"))


class PlainPolicy(nn.Module):
    def __init__(self, recipe, features, actions):
        super().__init__()
        memory = getattr(recipe, "memory", 0)
        self.recipe, self.first = recipe, nn.Linear(features, recipe.hidden)
        self.lstm = nn.LSTM(recipe.hidden, memory) if memory else None
        self.policy = nn.Linear(recipe.hidden + memory, actions)
        self.value = nn.Linear(recipe.hidden + memory, 1)
        self.adam = torch.optim.Adam(self.parameters(), 1e-3)
        self.state = self.start = None

    def forward(self, rows, state):
        hidden = self.first(rows).relu()
        if self.lstm:
            read, state = self.lstm(hidden, state)
            hidden = torch.cat([hidden, read], 1)
        return torch.distributions.Categorical(logits=self.policy(hidden)), hidden, state

    @torch.no_grad()
    def act(self, row):
        policy, _, self.state = self(row[None], self.state)
        action = policy.sample()
        return action.item(), policy.log_prob(action)

    def update(self, rows, actions, rewards, old):
        for _ in range(self.recipe.epochs):
            policy, hidden, _ = self(rows, self.start)
            log_probability, advantage, loss = policy.log_prob(actions), rewards, 0
            if self.recipe.name != "reinforce":
                error = rewards - self.value(hidden)[:, 0]
                advantage, loss = error.detach(), error.square().mean()
            gain = advantage * log_probability
            if clip := getattr(self.recipe, "clip", None):
                ratio = (log_probability - old).exp()
                gain = torch.min(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)
            self.adam.zero_grad()
            (loss - gain.mean()).backward()
            self.adam.step()
        self.start = self.state


class PlainEENet(nn.Module):
    """It forms the gradients in closed form, for all actions at once, and not by autograd."""

    def __init__(self, recipe, features, actions):
        super().__init__()
        self.recipe, self.first = recipe, nn.Linear(features, recipe.hidden)
        self.head, units = nn.Linear(recipe.hidden, actions), recipe.explorer
        layers = nn.Linear(2 * recipe.hidden, units), nn.ReLU(), nn.Linear(units, 1)
        self.explorer = nn.Sequential(*layers)
        self.adam = torch.optim.Adam(self.parameters(), 1e-3)

    @torch.no_grad()
    def act(self, row):
        hidden = self.first(row).relu()
        parts = [self.head.weight * (hidden > 0), hidden.expand_as(self.head.weight)]
        gradients = nn.functional.normalize(torch.cat(parts, 1))
        estimates = self.head(hidden).sigmoid()
        action = (estimates + self.explorer(gradients)[:, 0]).argmax().item()
        return action, torch.cat([gradients[action], estimates[[action]]])[None]

    def update(self, rows, actions, rewards, noted):
        for _ in range(self.recipe.epochs):
            logits = self.head(self.first(rows).relu()).gather(1, actions[:, None])[:, 0]
            loss = nn.functional.binary_cross_entropy_with_logits(logits, rewards)
            error = self.explorer(noted[:, :-1])[:, 0] - (rewards - noted[:, -1])
            self.adam.zero_grad()
            (loss + error.square().mean()).backward()
            self.adam.step()


def plain_loop(data, name, rounds):
    """The seconds that `rounds` take."""
    order = np.random.default_rng(0).integers(len(data), size=rounds)
    rows, labels = torch.tensor(data.features[order].toarray()), data.labels[order].toarray()
    recipe, plain = as_agent(name), PlainEENet if name == "ee-net" else PlainPolicy
    agent, batch = plain(recipe, rows.shape[1], labels.shape[1]), []
    started = time.perf_counter()
    for row, right in zip(rows, labels, strict=True):
        action, noted = agent.act(row)
        batch.append((row, action, right[action], noted))
        if len(batch) == recipe.batch:
            seen, actions, rewards, notes = zip(*batch, strict=True)
            columns = torch.tensor(actions), torch.tensor(rewards), torch.cat(notes)
            agent.update(torch.stack(seen), *columns)
            batch = []
    return time.perf_counter() - started


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        *(("bibtex", name) for name in [*POLICY_AGENTS, "ee-net"]),
        ("delicious", "ppo"),
        ("yahoo-arts", "ppo"),
    ],
)
def test_simulate(race, shared, folder, name):
    data, peer_rounds = cbhf.read(shared(folder)), 192 if folder == "yahoo-arts" else 960
    race(
        f"simulate, {name}, {folder}",
        lambda: cbhf.simulate(data, name, rounds=10_000).summary["seconds"],
        lambda: plain_loop(data, name, peer_rounds),
        work=10_000,
        peer_work=peer_rounds,
        peer_name="plain loop",
        repeats=3,
        target=10 if (folder, name) == ("bibtex", "ppo") else None,
    )


@pytest.mark.parametrize(
    ("actions", "values", "features"), [(2, 5, 5), (50, 768, 768), (100, 1, 10_000)]
)
def test_other_shapes(race, actions, values, features):
    draws = np.random.default_rng(0)
    rows = sparse.random_array((4000, features), density=values / features, dtype="f4", rng=draws)
    right = (rows @ draws.normal(size=(features, actions))).argmax(1)
    data = cbhf.Dataset(rows, np.eye(actions, dtype="f4")[right])
    race(
        f"simulate, ppo, {actions} actions, {values} of {features:,} features",
        lambda: cbhf.simulate(data, "ppo", rounds=6400).summary["seconds"],
        lambda: plain_loop(data, "ppo", 480),
        work=6400,
        peer_work=480,
        peer_name="plain loop",
        repeats=3,
    )


def resident_megabytes():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


@pytest.mark.skipif(sys.platform != "linux", reason="reads its memory from /proc")
def test_a_long_stack_keeps_its_pace_and_its_memory(report, bibtex):
    samples = []
    runs = [{"agent": "ppo", "preset": "paper", "gate": "periodic:3", "seed": s} for s in (0, 1)]
    simulate_stack(
        bibtex,
        runs,
        progress=lambda done: samples.append((done, time.process_time(), resident_megabytes())),
    )
    rounds, seconds, megabytes = np.array([x for x in samples if x[0] < 100_000]).T
    marks = np.linspace(4000, 99_000, 6)
    pace = np.diff(np.interp(marks, rounds, seconds)) / np.diff(marks) / len(runs) * 1e6
    growth = np.diff(np.interp(marks, rounds, megabytes)) / len(runs)
    report(
        f"ppo, each fifth of 100,000 rounds: {pace.round()} µs a round, {growth.round(1)} MB more"
    )
    assert pace[-1] < 1.25 * pace[0]
    assert growth[-1] * 1e6 < 2 * stack.TRACE_BYTES * np.diff(marks)[-1], "only the trace grows"


def test_a_long_stack_needs_few_graphs(report, bibtex, monkeypatch):
    """With no room for a graph, `Graphs` runs each update as it is and counts their shapes."""
    monkeypatch.setattr(graphs, "MAX_GRAPHS", 0)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
    monkeypatch.setattr(perceptron, "as_inputs", lambda *given, **_: inputs.DenseInputs(*given))
    counter, plain = graphs.Graphs(), stacked_agent.StackedAgent

    def counting(learners, network, *rest):
        network.graphs = counter
        return plain(learners, network, *rest)

    monkeypatch.setattr(stacked_agent, "StackedAgent", counting)
    cells = [("periodic:3", "ar"), ("entropy:2.5", "rm"), ("never", "ar")]
    shared = {"agent": "ppo:hidden=8", "preset": "paper", "expert": 0.3}
    simulate_stack(bibtex, [shared | {"gate": gate, "feedback": how} for gate, how in cells])
    updates, shapes = counter.seen.total(), len(counter.seen)
    report(f"ppo, a stack of 100,000 rounds: {updates:,} updates of {shapes} shapes")
    assert updates == 100_000 / 32
    assert shapes <= 2


def test_a_stack_on_the_processor(race, bibtex):
    runs = [{"agent": "ppo", "rounds": 3200, "seed": seed} for seed in range(8)]
    race(
        "simulate_stack, 8 ppo runs, bibtex, cpu",
        lambda: sum(run.summary["seconds"] for run in simulate_stack(bibtex, runs)),
        lambda: sum(cbhf.simulate(bibtex, **run).summary["seconds"] for run in runs),
        work=8 * 3200,
        peer_name="one by one",
        repeats=3,
    )


def test_a_live_bandit(race, bibtex):
    rows, labels = list(bibtex.features[:2000].toarray()), bibtex.labels[:2000].toarray()

    def live():
        bandit = cbhf.Bandit(labels.shape[1], "ppo", "never")
        for row, right in zip(rows, labels, strict=True):
            decision = bandit.decide(row)
            bandit.reward(decision, float(right[decision.action]))

    race(
        "decide + reward, ppo, bibtex",
        live,
        lambda: plain_loop(bibtex, "ppo", 960),
        work=2000,
        peer_work=960,
        peer_name="plain loop",
        repeats=3,
    )
