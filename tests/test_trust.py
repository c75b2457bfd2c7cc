import numpy as np
import pytest

import cbhf
from cbhf.experts import Simulated
from worlds import Recorder, clusters, dataset

DATA = dataset(rows=5000, actions=20, features=30, noise=1.6)


def record(run):
    return run.bandit.stats()["experts"]["expert"]


def held_out(seeds=3, **settings):
    runs = (cbhf.simulate(DATA, seed=seed, **settings) for seed in range(seeds))
    return np.mean([run.summary["held_out"] for run in runs])


@pytest.mark.parametrize("delay", [0, 10])
@pytest.mark.parametrize("quality", [0.2, 0.5, 0.8, 1])
def test_after_a_thousand_checks_the_estimate_is_within_five_points(quality, delay):
    run = cbhf.simulate(DATA, gate="random:0.5", expert=Simulated(quality, delay=delay))
    assert record(run)["checked"] >= 1000
    assert record(run)["earns"] == pytest.approx(quality + (1 - quality) / 20, abs=0.05)
    late = run.trace[-600:]
    own = DATA.labels[late["row"].to_numpy(), late["own"].to_numpy()].mean()
    assert record(run)["agent_earns"] == pytest.approx(own, abs=0.07)


def test_unplayed_advice_is_judged_by_what_the_agents_own_choice_earned():
    def trust(advice, reward):
        bandit = cbhf.Bandit(5, Recorder(), "always")
        for _ in range(5):
            id = bandit.decide([1.0]).id
            bandit.advise(id, advice)
            if reward is not None:
                bandit.reward(id, reward)
        return bandit.stats()["experts"]["expert"]["trust"]

    untested = trust([1], None)
    assert trust([1], 1.0) < untested < trust([1], 0.0) < trust([0], 1.0)


def test_a_useless_expert_does_little_harm_and_is_seldom_followed():
    # With next to no advice, one run differs from another by about 0.05.
    alone = held_out(30, agent="softmax", gate="never")
    assert held_out(30, agent="softmax", expert=0.0) >= alone - 0.03
    trace = cbhf.simulate(DATA, gate="always", expert=0.0).trace
    assert 0.01 < trace["by_expert"][1000:].mean() < 0.1


def test_an_expert_who_only_corrects_failures_is_not_taken_for_guessing():
    bandit = cbhf.Bandit(20, gate="always")
    for context, label in zip(*clusters(1000, 20, 30, noise=1.6), strict=True):
        decision = bandit.decide(context)
        if decision.action != label:
            bandit.advise(decision.id, [label])
        bandit.reward(decision, float(decision.action == label))
    expert = bandit.stats()["experts"]["expert"]
    assert expert["followed"]
    assert expert["trust"] > 0.8


def test_an_expert_who_improves_is_followed_again():
    def expert(question):
        return question.labels if question.round > 2000 else question.round % 20

    by_expert = cbhf.simulate(DATA, gate="always", expert=expert).trace["by_expert"]
    assert by_expert[1500:2000].mean() < 0.1
    assert by_expert[-300:].all()


def test_a_perfect_expert_stays_trusted_where_the_right_action_seldom_pays():
    run = cbhf.simulate(DATA, gate="budget:0.2", expert=1.0, rewards=cbhf.Rewards(pays=0.05))
    assert record(run)["trust"] > 0.7
    assert run.trace.filter("asked")["by_expert"].mean() > 0.95


@pytest.mark.parametrize(("low", "high"), [(-1, 0), (0, 100), (1e9, 1e9 + 1), (-1e300, 1e300)])
def test_the_units_of_the_reward_do_not_matter(low, high):
    assert held_out(rewards=cbhf.Rewards(low=low, high=high)) == pytest.approx(held_out(), abs=0.02)


def test_where_rewards_never_come_it_learns_from_advice_alone():
    assert held_out(rewards=cbhf.Rewards(arrive=0)) > 0.85 * held_out()


def test_noisy_rewards_lead_to_the_action_with_the_best_mean():
    bandit, draws = cbhf.Bandit(4, gate="never"), np.random.default_rng(0)
    contexts, right = clusters(3000, 4)
    for context, label in zip(contexts, right, strict=True):
        decision = bandit.decide(context)
        bandit.reward(decision, 50 + (decision.action == label) + draws.normal())
    assert np.mean(bandit.assess(contexts).best == right) > 0.9
