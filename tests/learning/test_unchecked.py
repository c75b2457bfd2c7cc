"""Beside an embedding, the default agent also learns from the decisions that nobody checks."""

import numpy as np
import pytest
from scipy import sparse

import cbhf

ACTIONS, DIMENSIONS, FIRST_EMBEDDING_INDEX = 10, 64, 2**20


def embedded(rows, seed, only=None):
    """Rows that hold only an embedding, from a wide cluster for each action, and their labels."""
    centres = np.random.default_rng(0).normal(size=(ACTIONS, DIMENSIONS))
    draws = np.random.default_rng(seed)
    labels = draws.permutation(rows) % ACTIONS if only is None else np.full(rows, only)
    vectors = centres[labels] + 1.8 * draws.normal(size=(rows, DIMENSIONS))
    words = sparse.csr_array((rows, FIRST_EMBEDDING_INDEX))
    return sparse.hstack([words, sparse.csr_array(vectors)], format="csr"), labels


FEW, LIVE, TEST = embedded(2 * ACTIONS, 1), embedded(600, 2), embedded(1000, 3)


def fitted(**settings):
    rows, labels = FEW
    bandit = cbhf.Bandit(ACTIONS, gate="never", **settings)
    return bandit.fit(cbhf.Dataset(rows, np.eye(ACTIONS)[labels]))


def decide(bandit, rows):
    return [bandit.decide(rows[[row]]) for row in range(rows.shape[0])]


def accuracy(bandit):
    return np.mean(bandit.assess(TEST[0]).best == TEST[1])


def test_two_examples_of_each_action_and_unchecked_traffic_find_the_clusters():
    bandit = fitted()
    before = accuracy(bandit)
    decide(bandit, LIVE[0])
    assert before < 0.9
    assert accuracy(bandit) > before + 0.07


def test_a_frozen_bandit_learns_nothing_from_its_decisions():
    bandit = fitted()
    bandit.learning = False
    decide(bandit, LIVE[0])
    assert np.array_equal(bandit.assess(TEST[0]).belief, fitted().assess(TEST[0]).belief)


@pytest.mark.parametrize("burst", ["one topic", "one text"])
def test_a_burst_does_no_harm(burst):
    rows = embedded(500, 4, only=3)[0]
    bandit = fitted()
    decide(bandit, rows if burst == "one topic" else rows[[0] * 500])
    assert accuracy(bandit) > accuracy(fitted()) - 0.03


def test_after_a_retraction_it_chooses_afresh_in_the_unchecked_contexts():
    twin, misled = fitted(), fitted()
    rows, labels = embedded(60, 5)
    for row, label in enumerate(labels):
        wrong = [int(label + 1) % ACTIONS]
        misled.advise(misled.decide(rows[[row]]).id, wrong, expert=f"expert {row % 3}")
    for bandit in (twin, misled):
        decide(bandit, LIVE[0])
    assert accuracy(misled) < accuracy(twin) - 0.1
    misled.retract(since=0)
    assert accuracy(misled) > accuracy(twin) - 0.01


def test_erased_decisions_leave_no_embedding_in_the_file_and_no_longer_count():
    bandit = fitted()
    ids = [decision.id for decision in decide(bandit, LIVE[0])]
    stored = LIVE[0][[0]].data.astype("<f4").tobytes()
    assert stored in bandit.to_bytes()
    bandit.erase(ids)
    assert stored not in bandit.to_bytes()
    assert accuracy(bandit) == pytest.approx(accuracy(fitted()), abs=0.02)


def test_a_loaded_bandit_goes_on_as_the_saved_one_does():
    bandit = fitted()
    decide(bandit, LIVE[0][:300])
    loaded = cbhf.Bandit.from_bytes(bandit.to_bytes())
    beliefs = []
    for each in (bandit, loaded):
        decide(each, LIVE[0][300:])
        beliefs.append(each.assess(TEST[0]).belief)
    assert np.array_equal(*beliefs)
