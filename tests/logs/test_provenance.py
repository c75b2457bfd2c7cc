"""A policy that has learned from the log that judges it."""

import numpy as np
import pytest

import cbhf
from cbhf.logs import Log, read
from logs.worlds import ACTIONS, exploring, guesses, labelled, logged, verdict

DATA = labelled()
LOGGER = exploring(guesses(DATA, 0.3, seed=0), 0.3)
LOG, _ = logged(DATA, LOGGER, 4000, seed=0)


def saved(bandit):
    return cbhf.Bandit.from_bytes(bandit.to_bytes())


def test_its_figures_are_withheld_unless_asked_for():
    bandit = saved(cbhf.Bandit(ACTIONS).fit_log(LOG))
    found = verdict(LOG, bandit)
    assert (found.trained_on_log, found.ips, found.dr, found.bounds) == (True, None, None, None)
    anyway = verdict(LOG, bandit, in_sample=True)
    assert anyway.trained_on_log
    assert anyway.dr.value > 0.5


@pytest.mark.parametrize(
    ("taught", "judging"),
    [
        (slice(2000), slice(None)),
        (slice(None), slice(3000, None)),
        (slice(None), slice(None, None, -1)),
        (slice(None, None, 2), slice(None, None, 3)),
        (slice(5), slice(5)),
    ],
)
def test_an_overlap_is_noticed(taught, judging):
    assert verdict(LOG[judging], cbhf.Bandit(ACTIONS).fit_log(LOG[taught])).trained_on_log


def test_a_log_without_contexts_is_noticed():
    log = Log(None, LOG.played, LOG.rewards, LOG.probabilities)
    assert verdict(log[:2000], bandit := cbhf.Bandit(5).fit_log(log[:2000])).trained_on_log
    assert not verdict(log[2000:], bandit).trained_on_log


def test_other_rounds_of_the_same_logger_and_rows_are_not_mistaken_for_it():
    bandit = cbhf.Bandit(ACTIONS).fit_log(LOG)
    others = (logged(DATA, LOGGER, 4000, seed)[0] for seed in range(1, 30))
    assert not any(verdict(other, bandit).trained_on_log for other in others)


@pytest.mark.parametrize("agent", ["softmax", "linucb", "bootstrap-ts"])
def test_a_simulations_bandit_has_learned_from_its_trace(agent):
    run, other = (cbhf.simulate(DATA, agent, seed=seed) for seed in (0, 1))
    assert verdict(run, saved(run.bandit)).trained_on_log
    assert verdict(read(run.trace, data=run.data), run.bandit).trained_on_log
    assert not verdict(other, run.bandit).trained_on_log


def test_a_live_bandit_has_learned_from_its_own_log():
    bandit, rounds = cbhf.Bandit(ACTIONS, gate="never"), []
    for size in np.random.default_rng(0).integers(100, size=300).tolist():
        decision = bandit.decide({"size": size})
        bandit.reward(decision, reward := float(decision.action == ACTIONS[size // 20]))
        rounds.append(({"size": size}, decision.action, reward, decision.probability))
    assert verdict(rounds, bandit).trained_on_log
