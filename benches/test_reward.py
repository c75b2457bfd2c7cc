"""Reward for each question: the tables of docs/reward.md. A test fails if its target is missed."""

import functools
import itertools

import numpy as np
import polars as pl
import pytest

import cbhf
import vw
from cbhf.experts import Recorded, Simulated

SEEDS = range(5)
SIX_SETS = ["bibtex", "delicious", "yahoo-arts", "banking77", "scene", "mediamill-2000"]
# What the linear agent alone earned on them at 10%, online and held out. No set may fall by .01.
LINEAR_AT_TEN_PERCENT = [
    (0.625, 0.601), (0.646, 0.626), (0.652, 0.634), (0.837, 0.867), (0.758, 0.761), (0.793, 0.796),
]  # fmt: skip


@pytest.fixture(scope="module")
def data(shared):
    @functools.cache
    def read(name, **options):
        if name == "banking77":
            train, test = shared("banking77/train.csv"), shared("banking77/test.csv")
            return cbhf.read(train, test=test, label="category", **options)
        if name in SIX_SETS:
            return cbhf.read(shared(name))
        train, test = shared(f"{name}/train.csv.gz"), shared(f"{name}/test.csv.gz")
        return cbhf.read(train, test=test, label="label", **options)

    return read


def earned(data, seeds=SEEDS, **settings):
    """Mean online and held-out reward."""
    runs = [cbhf.simulate(data, seed=seed, **settings).summary for seed in seeds]
    return np.mean([(run["reward"], run["held_out"]) for run in runs], axis=0)


def row(name, *pairs):
    cells = [" / ".join(f"{value:.3f}".removeprefix("0") for value in pair) for pair in pairs]
    return f"| {name} | {' | '.join(cells)} |"


def reaches(figures, targets):
    return bool(np.all(np.round(figures, 3) >= targets))


@pytest.mark.parametrize(
    ("name", "share", "target"),
    [
        ("letter", 0.02, (0.75, 0.82)),
        ("pendigits", 0.02, (0.98, 0.99)),
        ("magic", 0.02, (0.85, 0.86)),
        ("adult", 0.02, (0.86, 0.845)),
        ("letter", 0, (0.45, 0.57)),
    ],
)
def test_tables_with_rewards(data, report, name, share, target):
    pair = earned(data(name), gate=f"budget:{share}" if share else "never")
    report(row(f"{name}, {share:.0%}", pair, target))
    assert reaches(pair, target)


def test_shuttle_as_a_plain_array(shared, report):
    frame = pl.read_csv(shared("shuttle/train.csv.gz"))
    contexts, labels, mistakes = frame.drop("label").to_numpy(), frame["label"].to_list(), 0
    for seed in SEEDS:
        bandit = cbhf.Bandit(sorted(set(labels)), gate="never", seed=seed)
        for place in np.random.default_rng(seed).permutation(len(labels)):
            decision = bandit.decide(contexts[place])
            bandit.reward(decision, float(decision.action == labels[place]))
            mistakes += decision.action != labels[place]
    report(f"| shuttle, no expert | {mistakes / len(SEEDS):.0f} mistakes | 150 |")
    assert mistakes / len(SEEDS) <= 150


@pytest.mark.parametrize(
    ("share", "target", "floors"),
    [(0.02, (0.64, 0.69), 0), (0.1, (0.725, 0.725), np.subtract(LINEAR_AT_TEN_PERCENT, 0.01))],
    ids=["2%", "10%"],
)
def test_six_sets_with_rewards(data, report, share, target, floors):
    pairs = [earned(data(name), gate=f"budget:{share}") for name in SIX_SETS]
    report(row(f"six sets and their mean, {share:.0%}", *pairs, np.mean(pairs, axis=0), target))
    assert reaches(np.mean(pairs, axis=0), target)
    assert reaches(pairs, np.round(floors, 3))


@pytest.mark.parametrize(
    ("name", "target"), [("letter", 0.94), ("pendigits", 0.99), ("magic", 0.875), ("adult", 0.85)]
)
def test_held_out_after_fit(data, report, name, target):
    train, test, scores = data(name), data(name).test, []
    for seed in SEEDS:
        best = cbhf.Bandit(train.actions, seed=seed).fit(train).assess(test.features).best
        scores.append(test.labels[range(len(test)), [*map(train.actions.index, best)]].mean())
    report(row(f"{name}, after fit", [np.mean(scores)], [target]))
    assert reaches(np.mean(scores), target)


@pytest.mark.parametrize(
    ("name", "embed", "share", "quality", "target"),
    [
        ("banking77", False, 0.02, 0.9, 0.53),
        ("hwu64", False, 0.02, 0.9, 0.52),
        ("banking77", True, 0.05, 0.9, 0.84),
        ("hwu64", True, 0.05, 0.9, 0.81),
        ("banking77", True, 0.077, 1.0, 0.90),
        ("letter", False, 0.1, 0.9, 0.83),
        ("it-tickets", False, 0.1, 0.9, 0.78),
    ],
)
def test_with_no_reward(data, report, name, embed, share, quality, target):
    pair = earned(data(name, embed=embed), gate=f"budget:{share}", expert=quality, rewards="none")
    report(row(f"{name}, {embed=}, {share:.1%}, q = {quality}, no reward", pair, [target]))
    assert reaches(pair[1], target)


@pytest.mark.parametrize("agent", ["auto", "softmax"])
def test_under_the_papers_gate_a_better_expert_gives_a_better_agent(data, report, agent):
    settings = {"agent": agent, "gate": "entropy:2.5", "feedback": "ar"}
    pairs = [earned(data("bibtex"), expert=quality, **settings) for quality in (0.3, 0.6, 0.9)]
    report(row(f"bibtex, {agent}, ar, q = 0.3, 0.6, 0.9", *pairs))
    assert pairs[0][1] < pairs[1][1] < pairs[2][1]


def test_rare_rewards_are_no_worse_than_none(data, report):
    def runs(rewards):
        yahoo = data("yahoo-arts")
        return [cbhf.simulate(yahoo, expert=1.0, rewards=rewards, seed=s) for s in range(20)]

    rare, none = runs(cbhf.Rewards(pays=0.05)), runs("none")
    held_out = [np.mean([run.summary["held_out"] for run in each]) for each in (rare, none)]
    report(row("yahoo-arts, held out: a right action pays 1 time in 20 / no reward", held_out))
    assert all(run.bandit.stats()["experts"]["expert"]["followed"] for run in rare)
    assert held_out[0] >= held_out[1] - 0.01


def test_with_no_expert_calibration_costs_nothing(data, report):
    # One run's held-out reward varies by .05, so it takes many seeds to see a gap of .01.
    agents = ["auto", "softmax", "softmax:calibrate=false"]
    pairs = [earned(data("bibtex"), range(200), agent=agent, gate="never") for agent in agents]
    report(row(f"bibtex, no expert: {', '.join(agents)}", *pairs))
    assert pairs[0][1] >= pairs[2][1] - 0.01


def test_a_better_expert_earns_more(data, report):
    qualities = [0.2, 0.6, 1.0]
    for mistakes in ("random", "plausible"):
        experts = [Simulated(quality, mistakes=mistakes) for quality in qualities]
        pairs = [earned(data("bibtex"), expert=expert) for expert in experts]
        report(row(f"bibtex, {mistakes} mistakes, q = {qualities}", *pairs))
        assert pairs[0][0] < pairs[1][0] < pairs[2][0]


def test_the_budget_gate_beats_asking_at_random(data, report):
    gates = ["budget:0.05", "first:0.05", "random:0.05"]
    pairs = [earned(data("banking77"), gate=gate) for gate in gates]
    report(row(f"banking77: {', '.join(gates)}", *pairs))
    assert pairs[0][0] > pairs[2][0]


def test_trust_helps_with_real_workers(shared, report):
    files = {name: shared(f"music-crowd/{name}.csv.gz") for name in ("gold", "test", "mturk")}
    songs = cbhf.read(files["gold"], test=files["test"], label="class", ignore=["id"])
    rows = pl.read_csv(files["gold"]).select("id").with_row_index()
    answers = pl.read_csv(files["mturk"]).join(rows, on="id", maintain_order="left")
    workers = Recorded(*(answers[column].to_list() for column in ("index", "annotator", "class")))
    kinds = ("teach", "teach:trust=false", "ar")
    pairs = [earned(songs, range(20), gate="budget:0.3", feedback=f, expert=workers) for f in kinds]
    report(row(f"music-crowd: {', '.join(kinds)}", *pairs))
    assert pairs[0][0] > pairs[1][0]


def test_it_beats_vowpal_wabbit_tuned_for_each_set(data, report):
    results = []
    for each in map(data, SIX_SETS):
        play = functools.partial(vw.with_expert, each, (vw.lines(each), vw.lines(each.test)))
        tried = itertools.product(["dr", "ips", "dm"], [0.1, 0.5])
        first = {(o := f"--cb_type {kind} -l {rate}"): play(o, 0) for kind, rate in tried}
        best = max(first, key=lambda options: sum(first[options]))
        first |= {(o := f"{best} --epsilon {share}"): play(o, 0) for share in (0.01, 0)}
        best = max(first, key=lambda options: sum(first[options]))
        results.append(np.mean([first[best], *(play(best, seed) for seed in SEEDS[1:])], axis=0))
    report(row("Vowpal Wabbit, 10%", *results, np.mean(results, axis=0)))
    ours = [earned(data(name)) for name in SIX_SETS]
    assert np.all(np.greater(ours, results))
