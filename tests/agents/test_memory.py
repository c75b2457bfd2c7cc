"""A linear agent's memory follows the features and the actions that are in use."""

import copy

import numpy as np
import pytest
from scipy import sparse

import cbhf
from worlds import Clock, clusters, play

every_agent = pytest.mark.parametrize(
    "agent", ["softmax", "linucb", "diagonal-linucb", "bootstrap-ts", "tamer"]
)


def file_size(bandit, folder):
    bandit.save(folder / "saved.cbhf")
    return (folder / "saved.cbhf").stat().st_size


def tickets(right, rare_words, draws):
    """Rows of one word that tells the action, and some that are drawn from 700,000."""
    rare = draws.integers(1000, 700_000, size=(len(right), rare_words))
    words = np.column_stack([right, rare])
    starts = np.arange(len(right) + 1) * words.shape[1]
    return sparse.csr_array((np.ones(words.size), words.ravel(), starts), (len(right), 700_000))


def test_a_small_model_learns_from_a_word_at_first_sight():
    bandit = cbhf.Bandit(["cards", "loans"], "softmax", gate="always")
    for text, action in [("mortgage", "loans"), ("contactless", "cards")]:
        bandit.advise(bandit.decide(text), [action])
    assert (bandit.best("mortgage"), bandit.best("contactless")) == ("loans", "cards")


def test_a_large_model_ignores_words_seen_once_and_still_learns_new_ones_that_recur():
    draws, bandit = np.random.default_rng(0), cbhf.Bandit(100, "softmax")
    for actions in (range(90), range(90, 100)):
        right = draws.choice(actions, 8000)
        bandit.fit(cbhf.Dataset(tickets(right, 10, draws), np.eye(100)[right]))
    # Of the 160,000 words drawn, about 140,000 differ.
    assert bandit.stats()["features"] < 30_000
    assert not bandit.stats()["memory_full"]
    assert (bandit.assess(tickets(right[:200], 10, draws)).best == right[:200]).mean() > 0.99


@every_agent
def test_at_its_memory_limit_an_agent_goes_on_learning_and_no_expiry_fails(agent):
    draws, clock = np.random.default_rng(0), Clock()
    settings = {"gate": "never", "reward_after": 10, "default_reward": 0.0, "clock": clock}
    bandit = cbhf.Bandit(3, f"{agent}:memory_mb=0.05", **settings)
    bandit.decide(np.ones(5000))
    right = draws.integers(3, size=300)
    rows = tickets(right, 2, draws)
    for row, action in enumerate(right):
        clock.now += 11
        decision = bandit.decide(rows[[row]])
        if decision.action == action:
            bandit.reward(decision, 1.0)
    assert bandit.stats()["memory_full"]
    assert 3 <= bandit.stats()["features"] < 1000
    assert bandit.assess(tickets([0, 1, 2], 2, draws)).best == [0, 1, 2]


@every_agent
def test_the_file_follows_the_live_actions_however_many_have_come_and_gone(agent, tmp_path):
    contexts, right = clusters(100, actions=16, features=300)
    bandit = cbhf.Bandit([f"a{n}" for n in range(16)], agent, gate="never")
    play(bandit, contexts, right)
    before = file_size(bandit, tmp_path)
    for old in range(100):
        bandit.add_action(f"a{old + 16}")
        bandit.remove_action(f"a{old}")
    assert file_size(bandit, tmp_path) < 1.2 * before


@every_agent
def test_an_action_in_a_reused_column_inherits_nothing_and_is_learned(agent):
    contexts, right = clusters(600, actions=3)
    bandit = cbhf.Bandit(["a", "b", "c"], agent, gate="periodic:4")
    play(bandit, contexts, right)
    late = bandit.decide(contexts[0], allowed=["a"])
    bandit.remove_action("a")
    bandit.add_action("d")
    bandit.add_action("e")
    bandit.reward(late, 1.0)
    scores = bandit.assess(contexts).scores
    assert (scores[:, 2] == scores[:, 3]).all()

    # "d" takes the rows of "a", and "e" is never right.
    right = np.array([2, 0, 1])[right]
    twin = copy.deepcopy(bandit)  # Through its saved form.
    assert play(bandit, contexts, right) == play(twin, contexts, right)
    assert (bandit.assess(contexts).best == np.array(bandit.actions)[right]).mean() > 0.95
    assert {bandit.decide(row, allowed=["c", "d"]).action for row in contexts[:50]} == {"c", "d"}
