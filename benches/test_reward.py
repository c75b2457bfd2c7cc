"""Reward for each question: the tables of docs/reward.md. Nothing here is timed."""

import functools
import itertools

import numpy as np
import polars as pl
import pytest

import cbhf
import vw
from cbhf.experts import Recorded, Simulated

SEEDS = range(5)
SETS = ["bibtex", "delicious", "yahoo-arts", "banking77", "scene", "mediamill-2000"]


@pytest.fixture(scope="module")
def data(shared):
    @functools.cache
    def read(name, **options):
        if name != "banking77":
            return cbhf.read(shared(name))
        train, test = shared("banking77/train.csv"), shared("banking77/test.csv")
        return cbhf.read(train, test=test, label="category", **options)

    return read


def earned(data, seeds=SEEDS, **settings):
    """Mean online and held-out reward."""
    runs = [cbhf.simulate(data, seed=seed, **settings).summary for seed in seeds]
    return np.mean([(run["reward"], run["held_out"]) for run in runs], axis=0)


def row(name, pairs, mean=True):
    pairs = [*pairs, np.mean(pairs, axis=0)] if mean else pairs
    cells = [" / ".join(f"{value:.3f}".removeprefix("0") for value in pair) for pair in pairs]
    return f"| {name} | {' | '.join(cells)} |"


@pytest.fixture
def table(data, report):
    def add(title, rows, seeds=SEEDS):
        report(f"\n| {title} | {' | '.join(SETS)} | mean |")
        for name, settings in rows.items():
            report(row(name, [earned(data(each), seeds, **settings) for each in SETS]))

    return add


def test_beside_vowpal_wabbit(table, data, report):
    table("defaults", {"cbhf, 10%": {}, "cbhf, 2%": {"gate": "budget:0.02"}})
    results = []
    for each in map(data, SETS):
        play = functools.partial(vw.with_expert, each, (vw.lines(each), vw.lines(each.test)))
        tried = itertools.product(["dr", "ips", "dm"], [0.1, 0.5])
        first = {(o := f"--cb_type {kind} -l {rate}"): play(o, 0) for kind, rate in tried}
        best = max(first, key=lambda options: sum(first[options]))
        first |= {(o := f"{best} --epsilon {share}"): play(o, 0) for share in (0.01, 0)}
        best = max(first, key=lambda options: sum(first[options]))
        results.append(np.mean([first[best], *(play(best, seed) for seed in SEEDS[1:])], axis=0))
    report(row("Vowpal Wabbit, 10%", results))


def test_embeddings(data, report):
    pair = earned(data("banking77", embed=True), gate="budget:0.02")
    report("\n" + row("banking77 with embeddings, 2%", [pair], mean=False))


def test_ingredients(table):
    agent = {"optimism": "optimism=0", "rehearsal": "memory=0", "growth": "growth=false"}
    agent["calibration"] = "calibrate=false"
    rows = {"nothing": {}, **{name: {"agent": f"softmax:{off}"} for name, off in agent.items()}}
    rows["trust"] = {"feedback": "teach:trust=false"}
    rows["the advised set (`ar`)"] = {"feedback": "ar"}
    for share, quality in [(0.1, 0.9), (0.02, 0.9), (0.1, 0.3), (0, 0.9)]:
        base = {"gate": f"budget:{share}", "expert": quality}
        table(f"without, at {share:.0%}, q = {quality}", {k: base | v for k, v in rows.items()})


def test_gates(table):
    gates = ["budget:{}", "budget:{},by=entropy", "first:{}", "random:{}"]
    specs = [gate.format(share) for share in (0.02, 0.05, 0.1, 0.3) for gate in gates]
    table("gate", {spec: {"gate": spec} for spec in specs})


def test_expert_quality(table):
    # With little advice, runs differ widely, so these take more seeds.
    table("expert", {"none": {"gate": "never"}, "useless": {"expert": 0.0}}, range(30))
    pairs = itertools.product(["random", "plausible"], [0.2, 0.4, 0.6, 0.8, 1.0])
    table("expert", {f"{m}, q = {q}": {"expert": Simulated(q, mistakes=m)} for m, q in pairs})


def test_rewards(table):
    late = {"rewards": cbhf.Rewards(delay=500), "expert": Simulated(delay=50)}
    rows = {
        "r − 1": {"rewards": cbhf.Rewards(low=-1, high=0)},
        "100 r": {"rewards": cbhf.Rewards(high=100)},
        "never come": {"rewards": cbhf.Rewards(arrive=0)},
        "pay one time in 20, q = 1": {"rewards": cbhf.Rewards(pays=0.05), "expert": 1.0},
        "500 rounds late, answers 50": late,
    }
    table("rewards", rows)


def test_real_workers(shared, report):
    files = {name: shared(f"music-crowd/{name}.csv.gz") for name in ("gold", "test", "mturk")}
    songs = cbhf.read(files["gold"], test=files["test"], label="class", ignore=["id"])
    rows = pl.read_csv(files["gold"]).select("id").with_row_index()
    answers = pl.read_csv(files["mturk"]).join(rows, on="id", maintain_order="left")
    workers = Recorded(*(answers[column].to_list() for column in ("index", "annotator", "class")))
    report("\n| music-crowd | trust | face value | ar |")
    for gate in ("budget:0.3", "always"):
        kinds = ("teach", "teach:trust=false", "ar")
        pairs = [earned(songs, range(30), gate=gate, feedback=f, expert=workers) for f in kinds]
        report(row(gate, pairs, mean=False))


def changing(data, gate, change, seed):
    """Mean reward in the second half of one pass with no horizon, and all the questions asked."""
    draws, count, half = np.random.default_rng(seed), len(data.actions), len(data) // 2
    order, rights = draws.permutation(len(data)), vw.labels(data)
    known = count if change == "labels permuted" else count // 2
    bandit, renamed, paid = cbhf.Bandit(known, gate=gate, seed=seed), np.arange(count), []
    for round, row in enumerate(order):
        if round == half:
            renamed = draws.permutation(count) if known == count else renamed
            for action in range(known, count):
                bandit.add_action(action)
            known = count
        right = [action for action in renamed[rights[row]] if action < known]
        if right:
            decision = bandit.decide(data.features[[row]])
            if decision.ask:
                guess = draws.choice(known, len(right), replace=False)
                decision = bandit.advise(decision, right if draws.random() < 0.9 else guess)
            bandit.reward(decision, float(decision.action in right))
            paid += [decision.action in right] * (round >= half)
    return np.mean(paid), bandit.stats()["questions"] / bandit.stats()["decisions"]


def test_a_changing_world(data, report):
    report(f"\n| reward after the change / share asked | {' | '.join(SETS)} | mean |")
    for change in ("labels permuted", "half the actions new"):
        for gate in ("budget:0.1,head_start=0", "random:0.1"):
            runs = [[changing(data(name), gate, change, s) for s in range(3)] for name in SETS]
            report(row(f"{change}, {gate}", np.mean(runs, axis=1)))
