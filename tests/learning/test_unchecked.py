"""On text, the default agent also learns from the decisions that nobody checks."""

import numpy as np
import pytest
from scipy import sparse

import cbhf

ACTIONS, DIMENSIONS, WORDS, FIRST_EMBEDDING_INDEX = 10, 64, 2000, 2**20


def embeddings(labels, draws):
    """Rows that hold only an embedding, from a wide cluster for each action."""
    centres = np.random.default_rng(0).normal(size=(ACTIONS, DIMENSIONS))
    vectors = centres[labels] + 1.8 * draws.normal(size=(len(labels), DIMENSIONS))
    words = sparse.csr_array((len(labels), FIRST_EMBEDDING_INDEX))
    return sparse.hstack([words, sparse.csr_array(vectors)], format="csr")


def words(labels, draws):
    """Counts of five words from the action's own 40, and five from all."""
    own = 40 * labels[:, None] + draws.integers(40, size=(len(labels), 5))
    drawn = 100 + np.hstack([own, draws.integers(WORDS - 100, size=(len(labels), 5))])
    return sparse.csr_array([np.bincount(text, minlength=WORDS) for text in drawn], dtype=float)


class World:
    def __init__(self, features):
        self.features = features
        self.few, self.live, self.test = map(self.draw, (2 * ACTIONS, 600, 1000), (1, 2, 3))

    def draw(self, rows, seed, only=None):
        draws = np.random.default_rng(seed)
        labels = draws.permutation(rows) % ACTIONS if only is None else np.full(rows, only)
        return self.features(labels, draws), labels

    def fitted(self):
        rows, labels = self.few
        return cbhf.Bandit(ACTIONS, gate="never").fit(cbhf.Dataset(rows, np.eye(ACTIONS)[labels]))

    def beliefs(self, bandit):
        return bandit.assess(self.test[0]).belief

    def accuracy(self, bandit):
        return np.mean(bandit.assess(self.test[0]).best == self.test[1])


@pytest.fixture(scope="module", params=[embeddings, words])
def world(request):
    return World(request.param)


def decide(bandit, rows):
    return [bandit.decide(rows[[row]]) for row in range(rows.shape[0])]


def test_two_examples_of_each_action_and_unchecked_traffic_find_the_clusters(world):
    bandit = world.fitted()
    before = world.accuracy(bandit)
    decide(bandit, world.live[0])
    assert before < 0.9
    assert world.accuracy(bandit) > before + 0.07


def test_a_frozen_bandit_learns_nothing_from_its_decisions(world):
    bandit = world.fitted()
    bandit.learning = False
    decide(bandit, world.live[0])
    assert np.array_equal(world.beliefs(bandit), world.beliefs(world.fitted()))


@pytest.mark.parametrize("burst", ["one topic", "one text"])
def test_a_burst_does_no_harm(world, burst):
    rows = world.draw(500, 4, only=3)[0]
    bandit = world.fitted()
    decide(bandit, rows if burst == "one topic" else rows[[0] * 500])
    assert world.accuracy(bandit) > world.accuracy(world.fitted()) - 0.03


def test_an_action_whose_only_example_is_untypical_is_not_starved_of_guesses():
    world, least_chosen = World(embeddings), []
    for seed in range(8):
        rows, labels = world.draw(ACTIONS, 50 + seed)
        data = cbhf.Dataset(rows, np.eye(ACTIONS)[labels])
        bandit = cbhf.Bandit(ACTIONS, gate="never").fit(data)
        decide(bandit, world.live[0])
        least_chosen.append(np.bincount(bandit.assess(world.test[0]).best).min())
    # Each action is right in 100 of the rows.
    assert np.mean(least_chosen) > 87


def test_after_a_retraction_it_chooses_afresh_in_the_unchecked_contexts(world):
    twin, misled = world.fitted(), world.fitted()
    rows, labels = world.draw(60, 5)
    for row, label in enumerate(labels):
        wrong = [int(label + 1) % ACTIONS]
        misled.advise(misled.decide(rows[[row]]).id, wrong, expert=f"expert {row % 3}")
    for bandit in (twin, misled):
        decide(bandit, world.live[0])
    assert world.accuracy(misled) < world.accuracy(twin) - 0.1
    misled.retract(since=0)
    assert world.accuracy(misled) > world.accuracy(twin) - 0.01


def test_erased_decisions_leave_no_features_in_the_file_and_no_longer_count(world):
    bandit, rows = world.fitted(), world.live[0]
    ids = [decision.id for decision in decide(bandit, rows)]
    first = rows[[0]]
    stored = first.indices.astype("<u4") if world.features is words else first.data.astype("<f4")
    assert stored.tobytes() in bandit.to_bytes()
    bandit.erase(ids)
    assert stored.tobytes() not in bandit.to_bytes()
    assert world.accuracy(bandit) == pytest.approx(world.accuracy(world.fitted()), abs=0.02)


def test_a_loaded_bandit_goes_on_as_the_saved_one_does(world):
    bandit = world.fitted()
    decide(bandit, world.live[0][:300])
    loaded = cbhf.Bandit.from_bytes(bandit.to_bytes())
    for each in (bandit, loaded):
        decide(each, world.live[0][300:])
    assert np.array_equal(world.beliefs(bandit), world.beliefs(loaded))
