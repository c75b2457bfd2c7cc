import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from cbhf import Bandit, Dataset

FEATURES = np.array([[1.0, 0], [0, 2], [3, 4]])
MATRIX = [[0, 1], [1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("labels", "actions"),
    [
        (MATRIX, [0, 1]),
        (np.array(MATRIX, bool), [0, 1]),
        (sparse.coo_matrix(MATRIX), [0, 1]),
        (pd.DataFrame(MATRIX, columns=["x", "y"]), ["x", "y"]),
        ([1, 0, 1], [0, 1]),
        (np.array([10.0, 2.0, 10.0]), [2, 10]),
        (np.array([[7], [3], [7]]), [3, 7]),
        (["b", "A", " B "], ["A", "b"]),
        (pd.Series(["b", "a", "b"], dtype="category"), ["a", "b"]),
        (pl.Series(["b", "a", "b"]), ["a", "b"]),
        (pl.Series([["b"], ["a"], ["b"]]), ["a", "b"]),
        (["1", "0", "1"], ["0", "1"]),
        (pd.Series(MATRIX), [0, 1]),
        (["[0, 1]", "[1. 0.]", "[0,1]"], [0, 1]),
        ([{"a": False, "b": True}, {"choices": ["a"]}, "['b']"], ["a", "b"]),
        ([{"b"}, ["a", "a"], ("b",)], ["a", "b"]),
    ],
)
def test_labels_come_in_any_usual_form(labels, actions):
    data = Dataset(FEATURES, labels)
    assert (data.labels.toarray().tolist(), data.actions) == (MATRIX, actions)
    assert data.features.toarray().tolist() == FEATURES.tolist()


def test_a_row_may_have_several_labels_or_none():
    data = Dataset(FEATURES, [[0, 2], [], None], actions=["a", "b", "c"])
    assert data.labels.toarray().tolist() == [[1, 0, 1], [0, 0, 0], [0, 0, 0]]


def test_given_actions_fix_the_order():
    assert Dataset(FEATURES, ["a", "B", "a"], ["b", "a"]).labels.toarray().tolist() == MATRIX


def test_misaligned_arrays_reach_the_core():
    rows = sparse.csr_array(FEATURES, dtype=np.float32)
    rows.data = np.frombuffer(b"\0" + rows.data.tobytes(), np.float32, offset=1)
    bandit = Bandit(2).fit(Dataset(rows, MATRIX))
    assert (
        bandit.scores([1, 1]).tolist()
        == Bandit(2).fit(Dataset(FEATURES, MATRIX)).scores([1, 1]).tolist()
    )


def test_stored_zeros_are_dropped():
    stored = sparse.csr_array(([0.0, 1.0], [0, 1], [0, 2]), dtype=np.float32)
    data = Dataset(stored, stored)
    assert (data.features.nnz, data.labels.nnz, stored.nnz) == (1, 1, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FEATURES, [0, 1]), "features has 3 rows, but labels 2"),
        ((FEATURES, np.array(MATRIX) * 2), "labels, row 0: holds 2"),
        ((FEATURES, MATRIX, ["a"]), "actions has 1 names"),
        ((FEATURES, MATRIX, ["a", "a"]), '"a" comes twice'),
        ((FEATURES, ["a", "b", "c"], ["a", "b"]), '"c" is not among'),
        (([[1, 2], [np.nan, 0]], [0, 1]), "features, row 1"),
        (([[1, 2], [3]], [0, 1]), "one length"),
        (([1, 2], [0, 1]), "2 dimensions"),
        (("rows.csv", [0, 1]), "features must be"),
        ((FEATURES, "abc"), "labels must be"),
        ((FEATURES, MATRIX, (), Dataset([[1]], [0])), "test has 1 features"),
    ],
)
def test_bad_arrays_are_refused_by_name(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Dataset(*arguments)


def test_a_label_of_the_held_out_rows_alone_is_no_action():
    data = Dataset(FEATURES, ["b", "c", "b"], test=Dataset(FEATURES, ["C", "a", "b"]))
    assert data.actions == data.test.actions == ["b", "c"]
    assert data.test.labels.toarray().tolist() == [[0, 1], [0, 0], [1, 0]]
    assert 'only the held-out rows have the labels "a"' in data.notes[0]


def test_held_out_rows_with_a_placeholder_for_a_label_are_not_used():
    data = Dataset(FEATURES, [0, 1, 2], test=Dataset(FEATURES, [-1] * 3))
    assert (data.actions, data.test) == ([0, 1, 2], None)
    assert "not used" in data.notes[0]
    assert type(Bandit(data.actions).fit(data).best(FEATURES[1])) is int


RANDOM = np.random.default_rng(0)
PROBABILITIES = RANDOM.dirichlet(np.ones(3), 300)


@pytest.mark.parametrize(
    "labels",
    [
        PROBABILITIES,
        PROBABILITIES.tolist(),
        [[0.9, 0.1], [0.2, 0.8]] * 150,
        PROBABILITIES.round(1).tolist(),
        RANDOM.integers(1, 6, (300, 4)).tolist(),
        [dict(zip("abc", row, strict=True)) for row in PROBABILITIES],
        RANDOM.normal(size=300).round(1),
        RANDOM.normal(5000, 200, size=300).round(),
    ],
    ids=range(8),
)
def test_scores_and_amounts_are_no_labels(labels):
    with pytest.raises(ValueError, match="rewards="):
        Dataset(np.ones((300, 1)), labels)


@pytest.mark.parametrize(
    "labels", [RANDOM.integers(159, size=100), RANDOM.integers(10, size=100) / 2]
)
def test_a_sample_of_many_classes_and_half_stars_are_labels(labels):
    assert len(Dataset(np.ones((100, 1)), labels).actions) == len(set(labels))


@pytest.mark.parametrize(
    ("labels", "doubt"),
    [
        ([f"t{row}" for row in range(30)], "nearly as many actions"),
        (["['a'", "'b']", "c"] * 10, "fragments"),
        ([["a", "b"]] * 30, "every action is right"),
        (["a"] * 30, "every action is right"),
        (["C#", '5" disk', "a) first"] * 10, None),
    ],
)
def test_labels_that_cannot_be_meant_get_a_note(labels, doubt):
    notes = Dataset(np.ones((30, 1)), labels).notes
    assert [doubt in note for note in notes] == [True] * bool(doubt)


def test_rewards_stand_in_for_labels_and_follow_their_rows():
    rewards = pd.DataFrame({"a": [0.5, 0.1, 2.0], "b": [0.2, 0.9, 2.0]})
    test = Dataset(FEATURES, rewards=rewards[["b", "a"]])
    data = Dataset(["card lost", "wrong fee", "hello"], rewards=rewards)
    assert (data.actions, data.labels.toarray().tolist()) == (["a", "b"], [[1, 0], [0, 1], [1, 1]])
    part = data.take(np.array([2, 0]))
    assert part.rewards.tolist() == [[2, 2], [0.5, 0.2]]
    assert part.contexts["text"].to_list() == ["hello", "card lost"]
    joined = Dataset(FEATURES, rewards=rewards, test=test)
    assert joined.test.rewards.tolist() == rewards.to_numpy().tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs labels or rewards"),
        ({"rewards": [1, 2, 3]}, "rows × actions"),
        ({"rewards": [[1, 2]]}, "3 rows, but rewards 1"),
        ({"rewards": [[1, 2], [np.nan, 0], [1, 1]]}, "row 1"),
        ({"rewards": MATRIX, "labels": [0, 1, 0]}, "not both"),
        ({"rewards": MATRIX, "test": Dataset(FEATURES, MATRIX)}, "test must have rewards"),
    ],
)
def test_bad_rewards_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Dataset(FEATURES, **options)


def test_held_out_rows_of_another_encoder_are_refused():
    rows, others = [{"n": 1.5}, {"n": 2.5}], [{"n": 8.5}, {"n": 9.5}]
    with pytest.raises(ValueError, match="encoded apart"):
        Dataset(rows, [0, 1], test=Dataset(others, [0, 1]))
    encoder = Dataset(rows, [0, 1]).encoder
    assert Dataset(rows, [0, 1], test=Dataset(others, [0, 1], encoder=encoder)).test


TEXTS = ["my card is lost", "the invoice is wrong"] * 5


@pytest.mark.parametrize(
    "features",
    [
        TEXTS,
        np.array(TEXTS),
        pd.Series(TEXTS),
        pd.DataFrame({"t": TEXTS}),
        [{"t": t} for t in TEXTS],
    ],
)
def test_a_bandit_fitted_to_raw_rows_takes_raw_text(features):
    data = Dataset(features, ["cards", "billing"] * 5)
    bandit = Bandit(data.actions).fit(data)
    assert [bandit.best("lost card"), bandit.best("wrong invoice")] == ["cards", "billing"]
    with pytest.raises(TypeError, match="expected text"):
        bandit.best([1.0, 2.0])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("shape", "share"), [((5, 7), 1), ((5, 7), 0.4), ((5, 7), 0), ((5, 0), 1)])
def test_a_dense_matrix_is_stored_as_scipy_would_and_is_not_shared(shape, share, order):
    random = np.random.default_rng(0)
    dense = np.array(random.random(shape) * (random.random(shape) < share), np.float32, order=order)
    rows, expected = Dataset(dense, np.arange(5)).features, sparse.csr_array(dense)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(rows, part), getattr(expected, part), strict=True)
    assert not np.shares_memory(rows.data, dense)
