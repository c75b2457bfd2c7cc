"""Candidates: online reward and speed beside Vowpal Wabbit's `--cb_explore_adf`, from Python.

Both play the same rounds, with no expert. VW is given its text ready made, and plays with the
options that `python benches/test_candidates.py` finds best for each world, which takes minutes.
"""

import csv
import gzip
import itertools
import os
import re
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file
from vowpalwabbit import Workspace

import cbhf
from cbhf.environments import Bilinear

SEEDS = range(int(os.environ.get("CBHF_SEEDS", "3")))
BEST_OPTIONS = {
    "ranking": "--squarecb --gamma_scale 1000 -l 0.1",
    "bilinear": "--squarecb --gamma_scale 1000 -l 8 -q sa",
    "banking77": "--squarecb --gamma_scale 100 -l 2 -q sa",
}


class Round(NamedTuple):
    """A round as cbhf takes it, with each candidate's reward, and as VW's lines."""

    context: Any
    candidates: Any
    rewards: dict[Any, float]
    lines: list[str]


def numbers(vector):
    return " ".join(f"{at}:{value:.4g}" for at, value in enumerate(vector.tolist()) if value)


def ranking(folder, rng):
    """Five shuffled passes over 201 queries. The reward is the document's relevance over 4.

    Ids are never repeated, so a document is judged by its features alone.
    """
    features, relevance = load_svmlight_file(folder / "ranking/rank.train.gz")
    features, ids = features.toarray().astype(np.float32), itertools.count()
    sizes = np.loadtxt(folder / "ranking/rank.train.query", int)
    queries = np.split(np.arange(len(relevance)), sizes.cumsum()[:-1])
    lines = [f"|a {numbers(row)}" for row in features]
    for query in np.concatenate([rng.permutation(len(queries)) for _ in range(5)]):
        rows = {next(ids): row for row in rng.permutation(queries[query])}
        yield Round(
            None,
            {id: features[row] for id, row in rows.items()},
            {id: relevance[row] / 4 for id, row in rows.items()},
            [lines[row] for row in rows.values()],
        )


def bilinear(folder, rng):
    """2,000 rounds of `Bilinear`: 50 new candidates, 10 numbers on each side, and noise."""
    world = Bilinear(seed=int(rng.integers(1000)))
    contexts, means, vectors = world.sample(np.arange(2000), rng)
    for round, paid in enumerate(world.rewards(means, rng).tolist()):
        ids = range(50 * round, 50 * round + 50)
        yield Round(
            contexts[round],
            dict(zip(ids, vectors[round], strict=True)),
            dict(zip(ids, paid, strict=True)),
            [
                f"shared |s {numbers(contexts[round])}",
                *(f"|a {numbers(z)}" for z in vectors[round]),
            ],
        )


def banking77(folder, rng):
    """Each request with its intent and 19 others, by name.

    A third of the intents, and their requests, come only in the second half. VW gets the words of
    the request, and the id and the words of each intent.
    """
    (path,) = (folder / "banking77").glob("train.csv*")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    names = rng.permutation(sorted({label for _, label in rows})).tolist()
    late, early = set(names[:26]), names[26:]
    rows = sorted((rows[at] for at in rng.permutation(len(rows))), key=lambda row: row[1] in late)
    half = len(rows) // 2
    rows[half:] = [rows[half + at] for at in rng.permutation(len(rows) - half)]

    def words(text):
        return " ".join(re.findall(r"[a-z0-9]+", text.lower().replace("'", "")))

    lines = {name: f"|a {words(name)} |i {names.index(name)}" for name in names}
    for round, (text, label) in enumerate(rows):
        others = [name for name in (early if round < half else names) if name != label]
        offer = [label, *(others[at] for at in rng.permutation(len(others))[:19])]
        offer = [offer[at] for at in rng.permutation(20)]
        rewards = {name: float(name == label) for name in offer}
        yield Round(text, offer, rewards, [f"shared |s {words(text)}", *map(lines.get, offer)])


WORLDS = {"ranking": ranking, "bilinear": bilinear, "banking77": banking77}


def play(rounds, seed):
    """The mean reward, and the processor's seconds."""
    bandit, earned, started = cbhf.Bandit(gate="never", seed=seed), 0.0, time.process_time()
    for context, candidates, rewards, _ in rounds:
        decision = bandit.decide(context, candidates=candidates)
        bandit.reward(decision, rewards[decision.action])
        earned += rewards[decision.action]
    return earned / len(rounds), time.process_time() - started


def play_vw(rounds, seed, options):
    """The same for VW, by the calls of its tutorial: `predict`, then `learn` with a label."""
    model = Workspace(f"--cb_explore_adf --quiet -b 22 {options}")
    draws, earned = np.random.default_rng(seed).random(len(rounds)), 0.0
    started = time.process_time()
    for (_, _, rewards, lines), draw in zip(rounds, draws, strict=True):
        policy = model.predict(lines)
        chosen = min(int(np.searchsorted(np.cumsum(policy), draw)), len(policy) - 1)
        reward, labelled = list(rewards.values())[chosen], list(lines)
        labelled[chosen - len(policy)] = (
            f"0:{-reward}:{policy[chosen]} {lines[chosen - len(policy)]}"
        )
        model.learn(labelled)
        earned += reward
    seconds = time.process_time() - started
    model.finish()
    return earned / len(rounds), seconds


@pytest.mark.parametrize("name", WORLDS)
def test_candidates_earn_more_than_tuned_vw_at_ten_times_its_rate(name, shared, report):
    folder, ours, theirs = shared("ranking").parent, [], []
    for seed in SEEDS:
        rounds = list(WORLDS[name](folder, np.random.default_rng(seed)))
        ours.append(play(rounds, seed))
        theirs.append(play_vw(rounds, seed, BEST_OPTIONS[name]))
    (reward, seconds), (vw_reward, vw_seconds) = np.mean(ours, 0), np.mean(theirs, 0)
    report(
        f"candidates, {name}: reward {reward:.3f} | VW {vw_reward:.3f} | "
        f"{len(rounds) / seconds:,.0f} rounds/s | VW {len(rounds) / vw_seconds:,.0f} | "
        f"{vw_seconds / seconds:.1f}x | target 10x"
    )
    assert reward > vw_reward
    assert vw_seconds / seconds >= 10


def tune(folder, name):
    """Try VW's options, one group at a time, on the very rounds that are reported."""
    seeds = SEEDS if name == "ranking" else SEEDS[:1]
    worlds = {seed: list(WORLDS[name](folder, np.random.default_rng(seed))) for seed in seeds}
    exploration = [f"--epsilon {share}" for share in (0, 0.01, 0.05)]
    exploration += [f"--squarecb --gamma_scale {gamma}" for gamma in (100, 1000, 10_000)]
    rates = [f"-l {rate}" for rate in (0.03, 0.1, 0.5, 2, 8, 32)]
    rates += [f"-l {rate} --power_t 0" for rate in (0.01, 0.1)]
    interactions = {"bilinear": ["-q sa"], "banking77": ["-q sa -q si", "-q sa", "-q si"]}
    groups = [exploration, rates, interactions.get(name, [""])]
    best, tried = [exploration[4], rates[2], groups[2][0]], {}

    def reward(options):
        text = " ".join(options).strip()
        if text not in tried:
            tried[text] = np.mean([play_vw(worlds[seed], seed, text)[0] for seed in seeds])
            print(name, f"{tried[text]:.4f}", text, flush=True)
        return tried[text]

    for at in (1, 0, 2, 1):
        best = max(([*best[:at], option, *best[at + 1 :]] for option in groups[at]), key=reward)
    return " ".join(best).strip()


if __name__ == "__main__":
    print({name: tune(Path(os.environ["CBHF_TEST_DATA"]), name) for name in sys.argv[1:] or WORLDS})
