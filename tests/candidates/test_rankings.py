"""Rankings: their probabilities, and what is learned from their places."""

import numpy as np
import pytest

import cbhf

NAMES = ["a", "b", "c", "d", "e"]
BANDITS = {
    "candidates": lambda: (cbhf.Bandit(agent="auto:explore=0.3"), {"candidates": NAMES}),
    "bootstrap": lambda: (cbhf.Bandit(agent="bootstrap-ts"), {"candidates": NAMES}),
    "actions": lambda: (cbhf.Bandit(NAMES, "squarecb"), {}),
    "features": lambda: (cbhf.Bandit(NAMES, features={"a": "first"}), {"allowed": NAMES[1:]}),
}


@pytest.mark.parametrize("kind", BANDITS)
def test_each_item_takes_each_place_as_often_as_its_probability_says(kind):
    bandit, offer = BANDITS[kind]()
    for reward in (1, 0, 1):
        bandit.reward(bandit.decide([1.0], **offer), reward)
    stated, counts = bandit.probabilities([1.0], top=3, **offer), np.zeros((3, 5))
    for _ in range(4000):
        decision = bandit.decide([1.0], top=3, **offer)
        cells = range(3), [NAMES.index(name) for name in decision.ranking]
        assert len(set(decision.ranking)) == 3
        assert np.allclose(decision.probabilities, stated[cells], rtol=0, atol=1e-12)
        counts[cells] += 1
    assert counts / 4000 == pytest.approx(stated, abs=0.03)
    assert stated.sum(axis=1) == pytest.approx(1)
    assert stated[:, 1:].min() >= decision.floor


def test_the_first_place_is_the_decision_that_no_ranking_would_give():
    one, other = cbhf.Bandit(NAMES), cbhf.Bandit(NAMES)
    for _ in range(30):
        alone, ranked = one.decide("x"), other.decide("x", top=9)
        assert alone.ranking == ranked.ranking[:1] == (alone.action,)
        assert alone.probabilities == ranked.probabilities[:1] == (alone.probability,)
        assert sorted(ranked.ranking) == NAMES


@pytest.mark.parametrize("offer", [{"candidates": NAMES}, {}])
def test_rewards_in_every_place_teach_the_order(offer):
    bandit, rng = cbhf.Bandit(None if offer else NAMES, gate="never"), np.random.default_rng(0)
    worth = dict(zip(NAMES, [1, 5, 2, 4, 3], strict=True))
    for _ in range(300):
        decision = bandit.decide([1.0], top=3, **offer)
        bandit.reward(decision, {id: rng.normal(worth[id], 0.5) for id in decision.ranking})
    assert bandit.probabilities([1.0], top=3, **offer).argmax(axis=1).tolist() == [1, 3, 4]


def test_a_low_place_is_not_held_against_an_item():
    """The log shows "low" mostly in the second place, where every item earns 2 less."""
    rng = np.random.default_rng(0)
    is_swapped = np.repeat(rng.random(300) < 0.2, 2)
    places, merits = np.tile([0, 1], 300) ^ is_swapped, np.tile([3.0, 4.0], 300)
    rewards = rng.normal(merits - 2 * places, 0.3)
    log = cbhf.CandidateData(
        [{}] * 600, [2] * 300, rewards, ids=["high", "low"] * 300, places=places
    )
    scores = cbhf.Bandit().fit(log).scores(None, candidates={"high": None, "low": None})
    assert scores == pytest.approx([3, 4], abs=0.15)


def test_the_default_reward_goes_to_every_place():
    now = [0.0]
    bandit = cbhf.Bandit(gate="never", reward_after=10, default_reward=0, clock=lambda: now[0])
    decision = bandit.decide(candidates=[1, 2, 3], top=2)
    now[0] = 11
    bandit.expire()
    assert bandit.stats()["examples"] == 2
    assert bandit.best(None, candidates=[1, 2, 3]) not in decision.ranking
