"""The default agent maximises the mean reward, whatever values the rewards take."""

import numpy as np
import pytest

import cbhf
from learning.traffic import LIVE, in_kind_order, learned


def pull(bandit, reward, rounds, **options):
    for _ in range(rounds):
        decision = bandit.decide("", **options)
        bandit.reward(decision, reward(decision.action))


@pytest.mark.parametrize("agent", ["auto", "kernel"])
def test_rare_large_rewards_count_in_full(agent):
    draws, wins = np.random.default_rng(0), 0
    for seed in range(4):
        bandit = cbhf.Bandit(2, f"{agent}:landmarks=100", "never", seed=seed)
        pull(bandit, lambda a: (10, 100)[a] * float(draws.random() < (0.2, 0.05)[a]), 6000)
        wins += bandit.best("") == 1
    assert wins >= 3


@pytest.mark.parametrize("agent", ["auto", "kernel"])
def test_actions_that_are_forced_in_turn_are_scored_by_their_mean_reward(agent):
    bandit, means = cbhf.Bandit(3, agent, "never"), [0.2, 0.7, 0.4]
    for action in [0, 1, 2] * 50:
        pull(bandit, means.__getitem__, 1, allowed=[action])
    assert bandit.scores("") == pytest.approx(means, abs=0.03)


def test_clicks_of_forced_actions_show_the_best_one():
    bandit, draws = cbhf.Bandit(3, gate="never"), np.random.default_rng(0)
    for action in [0, 1, 2] * 100:
        pull(bandit, lambda a: float(draws.random() < [0.2, 0.7, 0.4][a]), 1, allowed=[action])
    assert bandit.best("") == 1


@pytest.mark.parametrize("outlier", [10_000.0, -10_000.0])
def test_an_outlier_that_comes_first(outlier):
    first = iter([outlier])
    assert learned(LIVE, lambda right: next(first, float(right))) > in_kind_order() - 0.02


def test_an_outlier_does_not_make_an_action_the_best():
    bandit, draws = cbhf.Bandit(2, gate="never"), np.random.default_rng(0)
    pull(bandit, lambda action: 10_000.0, 1, allowed=[0])
    pull(bandit, lambda action: action + draws.normal(), 1000)
    assert bandit.best("") == 1


def test_one_reward_in_ten_is_flipped():
    draws = np.random.default_rng(0)
    flipped = learned(LIVE, lambda right: float(right != (draws.random() < 0.1)))
    assert flipped > in_kind_order() - 0.08


def test_right_actions_earn_sums_of_money():
    draws = np.random.default_rng(0)
    assert learned(LIVE, lambda right: right * draws.lognormal(3, 0.5)) > in_kind_order() - 0.08


def test_a_right_action_that_seldom_pays_is_no_worse_than_no_reward():
    draws = np.random.default_rng(0)
    rare = learned(LIVE, lambda right: float(right and draws.random() < 0.05))
    assert rare > learned(LIVE, lambda right: None) - 0.03


@pytest.mark.parametrize(
    ("agent", "shape", "least"),
    [("auto", lambda x: x, 0.95), ("auto", np.abs, 0.6), ("kernel", np.abs, 0.6)],
    ids=["linear", "not linear", "not linear, kernel"],
)
def test_noisy_rewards_that_depend_on_the_context(agent, shape, least):
    draws = np.random.default_rng(0)
    contexts = draws.normal(size=(3000, 4))
    means = shape(contexts @ draws.normal(size=(4, 4)))
    bandit, earned = cbhf.Bandit(4, agent, "never"), []
    for context, mean in zip(contexts, means, strict=True):
        decision = bandit.decide(context)
        bandit.reward(decision, mean[decision.action] + 0.3 * draws.normal())
        earned.append(mean[decision.action] - mean.mean())
    assert np.mean(earned[1500:]) > least * np.mean(means.max(axis=1) - means.mean(axis=1))


def test_with_actions_that_come_and_go_most_clicks_are_won():
    draws = np.random.default_rng(0)
    rates = 0.02 + 0.2 * draws.random(60) ** 3
    bandit, earned, possible = cbhf.Bandit(20, gate="never"), 0.0, 0.0
    for first in range(40):
        live = rates[first : first + 20]
        for _ in range(400):
            decision = bandit.decide({"city": f"c{draws.integers(50)}"})
            bandit.reward(decision, float(draws.random() < rates[decision.action]))
            earned += rates[decision.action] - live.mean()
            possible += live.max() - live.mean()
        bandit.add_action(first + 20), bandit.remove_action(first)
    assert earned > 0.6 * possible
