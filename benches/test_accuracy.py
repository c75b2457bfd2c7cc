"""Knowing how good it is: the table of docs/accuracy.md. Nothing here is timed.

There are no rewards, and the expert is always right. Each test fails if its target is missed.
"""

import functools

import numpy as np
import polars as pl
import pytest
from scipy import stats

import cbhf

SEEDS = range(20)
OUT_OF_SCOPE = "NO_NODES_DETECTED"
TABLES = ["banking77", "hwu64", "it-tickets", "letter", "pendigits", "magic", "adult", "shuttle"]


@pytest.fixture(scope="module")
def data(shared):
    @functools.cache
    def read(name, embed=False):
        (train,) = shared(name).glob("train.csv*")
        return cbhf.read(train, label="category" if name == "banking77" else "label", embed=embed)

    return read


@pytest.fixture(scope="module")
def chatbot(shared, data):
    """Curekart's training rows, and the encoded live messages with their labels."""
    train, live = data("curekart", embed=True), pl.read_csv(shared("curekart/test.csv"))
    return train, train.encoder.encode(live.drop("label"), cache=True), live["label"].to_numpy()


def play(bandit, rows, labels, order):
    """For each round: whether it asked, whether its own action was right, and its confidence."""
    rounds = []
    for row in order:
        (decision,) = bandit.decide_batch(rows[row : row + 1])
        if decision.ask:
            bandit.advise(decision.id, [labels[row]])
        rounds.append((decision.ask, decision.action == labels[row], decision.confidence))
    return pl.DataFrame(rounds, ["asked", "right", "confidence"], orient="row")


def live(data, seed, gate="budget", fitted=0, rounds=None):
    """Fit a bandit to `fitted` random rows and play the others. Returns it and its rounds."""
    order = np.random.default_rng(seed).permutation(len(data))
    bandit = cbhf.Bandit(data.actions, gate=gate, seed=seed, embed=data.encoder)
    if fitted:
        bandit.fit(data.take(order[:fitted]))
    labels = [data.actions[position] for position in data.labels.indices]
    return bandit, play(bandit, data.features, labels, order[fitted:][:rounds])


def calibration_error(rounds):
    """The mean gap between confidence and accuracy, over ten equal bins of confidence."""
    gap = (pl.col("right") - pl.col("confidence")).sum().abs()
    bins = rounds.group_by((pl.col("confidence") * 10).floor().clip(0, 9)).agg(gap=gap)
    return bins["gap"].sum() / len(rounds)


@pytest.mark.parametrize(
    ("name", "embed", "fitted", "most_asked"),
    [("banking77", True, 0, 0.20), ("it-tickets", False, 5000, 0.42)],
)
def test_the_accuracy_gate_keeps_its_target(data, report, name, embed, fitted, most_asked):
    runs = [live(data(name, embed), seed, "accuracy:0.95", fitted)[1] for seed in SEEDS]
    asked = np.mean([rounds["asked"].mean() for rounds in runs])
    accuracy = np.array([rounds.filter(asked=False)["right"].mean() for rounds in runs])
    report(
        f"accuracy:0.95 on {name}: asks {asked:.1%} (target {most_asked:.0%}); own decisions "
        f"{accuracy.mean():.3f} right (target .95), at worst {accuracy.min():.3f} (target .94)"
    )
    assert accuracy.mean() >= 0.95
    assert accuracy.min() >= 0.94
    assert asked <= most_asked


@pytest.mark.parametrize(("name", "gate"), [("adult", "budget"), ("letter", "accuracy:0.95")])
def test_the_interval_holds_the_truth(data, report, name, gate):
    held = 0
    for seed in range(100):
        bandit, rounds = live(data(name), seed, gate, rounds=3000)
        found = bandit.stats()
        truth = rounds[found["accuracy_since"] :].filter(asked=False)["right"].mean()
        held += found["accuracy"]["low"] <= truth <= found["accuracy"]["high"]
    report(f"the interval under {gate} on {name} holds the truth in {held} of 100 (target 93)")
    assert held >= 93


@pytest.mark.parametrize("name", TABLES)
def test_confidence_is_calibrated_after_1000_rounds(data, report, name):
    error = np.mean([calibration_error(live(data(name), seed)[1][1000:]) for seed in range(5)])
    report(f"calibration error on {name}: {error:.3f} (target .03)")
    assert error <= 0.03


def test_familiarity_is_low_for_messages_that_fit_no_action(chatbot, report):
    train, rows, labels = chatbot
    familiarity = cbhf.Bandit(train.actions).fit(train).assess(rows).familiarity
    inside, outside = familiarity[labels != OUT_OF_SCOPE], familiarity[labels == OUT_OF_SCOPE]
    auroc = stats.mannwhitneyu(inside, outside).statistic / (len(inside) * len(outside))
    report(f"AUROC of familiarity on curekart: {auroc:.3f} (target .88)")
    assert auroc >= 0.88


def test_a_fallback_takes_messages_that_fit_no_action(chatbot, report):
    (train, rows, labels), runs = chatbot, []
    for seed in range(5):
        settings = {"fallback": OUT_OF_SCOPE, "horizon": len(labels), "seed": seed}
        bandit = cbhf.Bandit(train.actions, **settings).fit(train)
        runs.append(
            play(bandit, rows, labels, np.random.default_rng(seed).permutation(len(labels)))
        )
    rounds = pl.concat(runs)
    accuracy, asked = rounds.filter(asked=False)["right"].mean(), rounds["asked"].mean()
    report(
        f"fallback on curekart: own decisions {accuracy:.3f} right (target .80), asks {asked:.1%}"
    )
    assert accuracy >= 0.80
