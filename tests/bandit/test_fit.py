import numpy as np
import pytest

import cbhf
from worlds import clusters

CONTEXTS, RIGHT = clusters(300, 3)


def named(names):
    return cbhf.Dataset(CONTEXTS, np.eye(3)[RIGHT], actions=names)


@pytest.mark.parametrize(
    ("ours", "theirs", "matched", "after"),
    [
        (3, ["a", "b", "c"], [0, 1, 2], [0, 1, 2]),
        (3, ["1", "2", "3"], [0, 1, 2], [0, 1, 2]),
        (3, ["2", "0", "1"], [2, 0, 1], [0, 1, 2]),
        (2, ["0", "1", "2"], [0, 1, 2], [0, 1, 2]),
        (["C", "a"], ["a", "b", "c"], ["a", "b", "C"], ["C", "a", "b"]),
        (
            ["cards", "o'clock"],
            ["Cards.", "O\u2019Clock", "c"],
            ["cards", "o'clock", "c"],
            ["cards", "o'clock", "c"],
        ),
        (["a", "A", "b"], ["A", "a", "B"], ["A", "a", "b"], ["a", "A", "b"]),
        (["a", "b"], ["a", "A", "b"], ["a", "a", "b"], ["a", "b"]),
    ],
)
def test_labels_reach_the_actions_that_they_stand_for(ours, theirs, matched, after):
    bandit = cbhf.Bandit(ours).fit(named(theirs))
    assert bandit.actions == after
    best = bandit.assess(CONTEXTS).best
    assert np.mean([a == matched[label] for a, label in zip(best, RIGHT, strict=True)]) > 0.95


def test_a_label_that_fits_two_actions_equally_is_refused():
    with pytest.raises(ValueError, match='any of the actions "ab", "AB"'):
        cbhf.Bandit(["ab", "AB"]).fit(named(["Ab", "x", "y"]))


def test_a_count_that_is_not_the_datas_is_refused_and_changes_nothing():
    bandit = cbhf.Bandit(2)
    before = bandit.to_bytes()
    with pytest.raises(ValueError, match="3 named actions"):
        bandit.fit(named(["a", "b", "c"]))
    assert bandit.to_bytes() == before
