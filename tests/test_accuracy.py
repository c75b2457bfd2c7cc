"""Confidence, audits, the measured accuracy and the gate that aims for one."""

import numpy as np
import pytest

import cbhf
from worlds import CORE_AGENTS, Clock, clusters


class Overconfident:
    """Believes in action 0 with probability σ(3x), where x is the context, and learns nothing."""

    def set_actions(self, count):
        pass

    def scores(self, rows):
        return np.outer(rows.toarray()[:, 0], [1, 0])

    def assess(self, rows, allowed, round):
        top = 1 / (1 + np.exp(-3 * rows.toarray()[:, 0]))
        return np.column_stack([top, 1 - top]), np.tile([1.0, 0.0], (len(top), 1))

    def learn(self, lessons):
        pass

    def state(self):
        return {}

    def restore(self, state):
        pass


def known_world(rounds, seed=0):
    """Contexts x, for which action 0 is right with probability σ(x). That is 0.83 on average."""
    draws = np.random.default_rng(seed)
    x = draws.uniform(0, 4, rounds)
    return x[:, None], (draws.random(rounds) > 1 / (1 + np.exp(-x))).astype(int)


def play(bandit, contexts, labels, reward=lambda right: None):
    """Play with a perfect expert. Returns the decisions, and whether each own action was right."""
    decisions = []
    for context, label in zip(contexts, labels.tolist(), strict=True):
        decisions.append(decision := bandit.decide(context))
        if decision.ask:
            decision = bandit.advise(decision, [label])
        if (earned := reward(decision.action == label)) is not None:
            bandit.reward(decision, earned)
    return decisions, np.array([decision.action for decision in decisions]) == labels


def column(decisions, field):
    return np.array([getattr(decision, field) for decision in decisions])


def holds(estimate, truth):
    return estimate["low"] <= truth <= estimate["high"]


@pytest.mark.parametrize("agent", CORE_AGENTS)
def test_confidence_is_the_chance_of_being_right_with_every_agent(agent):
    decisions, right = play(cbhf.Bandit(5, agent, "random:0.3"), *clusters(2500, noise=1.5))
    confidence, right = column(decisions, "confidence")[1000:], right[1000:]
    for half in np.array_split(np.argsort(confidence), 2):
        assert confidence[half].mean() == pytest.approx(right[half].mean(), abs=0.07)
    assert confidence[right].mean() > confidence[~right].mean() + 0.03


def test_confidence_is_calibrated_straight_after_a_fit():
    contexts, labels = clusters(4000, noise=1.5)
    bandit = cbhf.Bandit(5).fit(cbhf.Dataset(contexts[:3000], np.eye(5)[labels[:3000]]))
    found = bandit.assess(contexts[3000:])
    # 600 checks and 1,000 rows give the difference a standard error of 0.026.
    assert found.confidence.mean() == pytest.approx(np.mean(found.best == labels[3000:]), abs=0.08)


def test_audits_measure_what_it_does_alone_though_the_gate_asks_about_the_hard_rounds():
    bandit = cbhf.Bandit(2, Overconfident, "budget:0.3")
    assert bandit.stats()["accuracy"] is bandit.stats()["automated"] is None
    decisions, right = play(bandit, *known_world(5000))
    stats, asked, audits = bandit.stats(), column(decisions, "ask"), column(decisions, "audit")
    assert asked[audits].all()
    assert 0.05 < audits.sum() / asked.sum() <= 0.1
    assert stats["audits"] == stats["accuracy"]["checks"] == audits.sum()
    assert stats["automated"] == pytest.approx(1 - asked[-1000:].mean())
    assert holds(stats["accuracy"], right[~asked].mean())
    assert not holds(stats["accuracy"], right[asked].mean())
    assert stats["by_action"][0]["accuracy"]["value"] == pytest.approx(
        right[~asked].mean(), abs=0.1
    )
    confidence = column(decisions, "confidence")
    assert confidence[~asked][1000:].mean() == pytest.approx(right[~asked].mean(), abs=0.04)


@pytest.mark.parametrize("gate", ["entropy:0.5", "periodic:5", "random:0.2"])
def test_the_papers_gates_never_audit(gate):
    play(bandit := cbhf.Bandit(2, Overconfident, gate), *known_world(500))
    assert (bandit.stats()["audits"], bandit.stats()["accuracy"]) == (0, None)


def test_rewards_of_0_and_1_replace_the_audits():
    bandit = cbhf.Bandit(2, Overconfident, "budget:0.3")
    decisions, right = play(bandit, *known_world(2000), float)
    stats, alone = bandit.stats(), ~column(decisions, "ask")[1000:]
    assert (stats["audits"], stats["accuracy_source"]) == (0, "rewards")
    assert stats["accuracy"]["value"] == pytest.approx(right[1000:][alone].mean())


@pytest.mark.parametrize(
    ("settings", "reward"),
    [
        ({"reward_after": 10, "default_reward": 1}, lambda right: None if right else 0),
        ({"reward_after": 10, "default_reward": 0}, lambda right: 1 if right else None),
        ({}, lambda right: 5 if right else 1),
    ],
)
def test_silence_and_ratings_are_no_checks(settings, reward):
    bandit = cbhf.Bandit(2, Overconfident, "never", clock=(clock := Clock()), **settings)

    def ticking(right):
        clock.now += 1
        return reward(right)

    play(bandit, *known_world(300), ticking)
    assert bandit.stats()["accuracy"] is None


def test_rewards_that_come_at_night_with_the_successes_first_mislead_nothing():
    bandit, (contexts, labels) = cbhf.Bandit(2, Overconfident, "never"), known_world(2000)
    for day in np.split(np.arange(2000), 4):
        decisions, right = play(bandit, contexts[day], labels[day])
        for paid in True, False:
            for place in np.flatnonzero(right == paid):
                bandit.reward(decisions[place], float(paid))
            if day[0]:
                assert bandit.stats()["accuracy"]["value"] == pytest.approx(0.83, abs=0.04)
                assert bandit.stats()["alarm"] is None
    assert bandit.assess([[2.0]]).confidence[0] == pytest.approx(0.88, abs=0.04)


def test_corrections_that_nobody_asked_for_are_no_checks():
    bandit, (contexts, labels) = cbhf.Bandit(2, Overconfident, "never"), known_world(300)
    before = bandit.assess([[2.0]]).confidence
    for decision, right in zip(*play(bandit, contexts, labels), strict=True):
        if not right:
            bandit.advise(decision.id, [1 - decision.action])
    assert bandit.assess([[2.0]]).confidence == before


def test_decisions_that_could_not_be_audited_widen_the_interval():
    play(bandit := cbhf.Bandit(2, Overconfident, "budget:0.5"), *known_world(2000))
    before = bandit.stats()["accuracy"]
    bandit.decide_batch(np.zeros((500, 1)), ask=False)
    assert bandit.stats()["accuracy"]["low"] < before["low"] / 2
    bandit.decide_batch(np.zeros((500, 1)), ask=False)
    assert bandit.stats()["accuracy"] is None


@pytest.mark.parametrize("reward", [lambda right: None, float])
def test_the_accuracy_gate_keeps_its_target_and_decides_most_rounds_alone(reward):
    shares, accuracies = [], []
    for seed in range(6):  # The share that one run decides alone varies by 0.08.
        bandit = cbhf.Bandit(2, Overconfident, "accuracy:0.9", seed=seed)
        decisions, right = play(bandit, *known_world(6000, seed), reward)
        alone = ~column(decisions, "ask")
        shares.append(alone.mean())
        accuracies.append(right[alone].mean())
        assert bandit.stats()["target"]["missed"] is False
        assert set(column(decisions, "probability")) == {1.0}
    assert 0.89 < np.mean(accuracies) < 0.93
    # With no margin and no audits it could be 0.78: the mean of σ(x) over x > 0.88 is 0.9.
    assert np.mean(shares) > 0.5


def test_after_a_change_of_the_world_it_asks_again_and_raises_the_alarm():
    bandit, (contexts, labels) = cbhf.Bandit(2, Overconfident, "accuracy:0.9"), known_world(4000)
    play(bandit, contexts[:3000], labels[:3000])
    assert bandit.stats()["alarm"] is None
    decisions, _ = play(bandit, contexts[3000:], 1 - labels[3000:])
    assert column(decisions, "ask")[300:].all()

    bandit = cbhf.Bandit(2, Overconfident, "budget:0.3")
    play(bandit, contexts[:3000], labels[:3000])
    play(bandit, contexts[3000:], 1 - labels[3000:])
    alarm = bandit.stats()["alarm"]
    assert abs(alarm["since"] - 3000) < 200
    assert alarm["before"] > 0.8 > 0.3 > alarm["now"] == bandit.stats()["accuracy"]["value"]


@pytest.mark.parametrize(("budget", "missed"), [(0.05, True), (0.6, False)])
def test_a_budget_wins_over_the_target_and_the_stats_say_so(budget, missed):
    bandit = cbhf.Bandit(2, Overconfident, f"accuracy:0.92,budget={budget}", horizon=3000)
    play(bandit, *known_world(3000))
    assert bandit.stats()["questions"] <= budget * 3000
    assert bandit.stats()["target"]["missed"] is missed


@pytest.mark.parametrize("gate", ["budget:0.3", "accuracy:0.9", "accuracy:0.9,budget=0.2"])
def test_a_saved_bandit_goes_on_with_the_same_confidence_and_audits(gate):
    bandit, (contexts, labels) = cbhf.Bandit(5, gate=gate), clusters(800, noise=1.0)
    play(bandit, contexts[:500], labels[:500])
    both = bandit, cbhf.Bandit.from_bytes(bandit.to_bytes())
    ours, theirs = (play(each, contexts[500:], labels[500:])[0] for each in both)
    assert [decision[1:] for decision in ours] == [decision[1:] for decision in theirs]
    assert both[0].stats() == both[1].stats()


def test_a_fitted_bandit_does_not_spend_its_head_start_on_rows_that_it_is_sure_of():
    contexts, labels = clusters(2060, noise=0.3)
    bandit = cbhf.Bandit(5).fit(cbhf.Dataset(contexts[:2000], np.eye(5)[labels[:2000]]))
    assert sum(decision.ask for decision in bandit.decide_batch(contexts[2000:])) <= 5


def test_experts_are_compared_where_two_answer_about_the_same_context():
    bandit = cbhf.Bandit(["a", "b"], gate="always")
    for number in range(20):
        bandit.advise(bandit.decide(f"ticket x{number}"), ["a"], expert="ann")
        bandit.advise(bandit.decide(f"ticket x{number}"), ["a"], expert="ann")
    assert bandit.stats()["agreement"] is None
    for number in range(20):
        bandit.advise(bandit.decide(f"ticket x{number}"), ["ab"[number < 5]], expert="ben")
    agreement = bandit.stats()["agreement"]
    assert (agreement["value"], agreement["checks"]) == (0.75, 20)
