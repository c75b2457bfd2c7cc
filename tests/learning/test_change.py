"""A real change of the world is followed, and a false alarm costs nothing."""

import numpy as np
import pytest

import cbhf
from learning.traffic import ACTIONS, LIVE, accuracy, answer, fitted, fresh, no_reward, play


def moved(label):
    return (label + 1) % ACTIONS


CHANGED = [(context, moved(label)) for context, label in LIVE]


@pytest.mark.parametrize("agent", ["auto", "softmax"])
@pytest.mark.parametrize("length", [50, 500])
def test_an_outage_is_a_false_alarm(agent, length):
    bandit = fitted(agent)
    play(bandit, LIVE[:600])
    before = accuracy(bandit)
    play(bandit, LIVE[600 : 600 + length], lambda right: 0.0)
    assert bandit.stats()["change_suspected"]
    assert accuracy(bandit) > before - 0.03
    play(bandit, LIVE[1200:1500])
    stats = bandit.stats()
    assert (stats["changes"], stats["change_suspected"]) == (0, False)
    assert stats["false_alarms"] >= 1
    assert stats["experts"]["expert"]["followed"]
    assert accuracy(bandit) > before - 0.03


# With no expert, either bandit may by chance never find one of the eight actions.
@pytest.mark.parametrize(("gate", "margin"), [("budget", 0.05), ("never", 0.15)])
def test_after_a_real_change_it_learns_as_a_fresh_bandit_would(gate, margin):
    bandit, twin = fitted(gate=gate), fresh(gate=gate)
    play(bandit, LIVE[:300])
    play(bandit, CHANGED), play(twin, CHANGED)
    assert bandit.stats()["changes"] == 1
    assert accuracy(bandit, moved) > accuracy(twin, moved) - margin


def test_answers_alone_show_a_change():
    bandit = fitted(gate="always")
    answer(bandit, CHANGED[:400])
    assert bandit.stats()["changes"] == 1
    assert accuracy(bandit, moved) > 0.8


def test_a_bandit_saved_during_a_contest_goes_on_as_the_original():
    bandit = fitted()
    play(bandit, LIVE[:300] + CHANGED[:20])
    assert bandit.stats()["change_suspected"]
    copy = cbhf.Bandit.from_bytes(bandit.to_bytes(), clock=bandit.clock)
    one, other = ([d[1:] for d, _ in play(each, CHANGED[20:400])] for each in (bandit, copy))
    assert one == other


def test_the_best_action_stops_paying():
    bandit, draws = cbhf.Bandit(3, gate="never"), np.random.default_rng(0)
    for rates in ([0.8, 0.5, 0.2], [0.0, 0.5, 0.2]):
        for _ in range(3000):
            decision = bandit.decide("")
            bandit.reward(decision, float(draws.random() < rates[decision.action]))
        assert bandit.best("") == np.argmax(rates)


def test_a_slow_drift_is_followed():
    bandit, draws, right = cbhf.Bandit(2, gate="never"), np.random.default_rng(0), []
    for angle in np.linspace(0, np.pi, 6000):
        context = draws.normal(size=2)
        decision = bandit.decide(context)
        right.append(decision.action == (context @ [np.cos(angle), np.sin(angle)] > 0))
        bandit.reward(decision, float(right[-1]))
    assert np.mean(right[-1000:]) > 0.8


def test_a_new_action_is_not_pushed_on_users_without_evidence():
    bandit = fitted(gate="never")
    bandit.add_action("new")
    assert np.mean([d.action == "new" for d, _ in play(bandit, LIVE[:1000], no_reward)]) < 0.01


def test_a_new_action_that_rows_need_is_found():
    bandit = cbhf.Bandit(ACTIONS - 1, clock=fresh().clock, gate="never")
    play(bandit, [row for row in LIVE[:1000] if row[1] < ACTIONS - 1])
    bandit.add_action(ACTIONS - 1)
    play(bandit, LIVE)
    needed = np.array([context for context, label in LIVE if label == ACTIONS - 1])
    assert np.mean(np.array(bandit.assess(needed).best) == ACTIONS - 1) > 0.6
