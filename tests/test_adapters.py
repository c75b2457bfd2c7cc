"""What the core makes of the beliefs and policies of an agent written in Python."""

import numpy as np
import pytest
from scipy import sparse

import cbhf
from cbhf._parts.adapters import as_rows


class Fixed:
    def __init__(self, belief, policy):
        self.belief, self.policy = belief, policy

    def assess(self, rows, allowed, round):
        return [self.belief], [self.policy]

    def scores(self, rows):
        return [self.belief]

    def set_actions(self, count): ...
    def learn(self, lessons): ...
    def state(self): ...
    def restore(self, state): ...


@pytest.mark.parametrize("unit", [1, 1e38, 1e-42])
def test_weights_of_any_size_are_normalised_over_the_allowed_actions(unit):
    bandit = cbhf.Bandit(3, Fixed(np.array([3, 2, 2]) * unit, np.array([2, 1, 3]) * unit))
    assert bandit.probabilities([1.0]) == pytest.approx([2 / 6, 1 / 6, 3 / 6], abs=1e-3)
    decision = bandit.decide([1.0], allowed=[1, 2])
    assert decision.entropy == pytest.approx(np.log(2))
    assert decision.probability == pytest.approx({1: 0.25, 2: 0.75}[decision.action], abs=1e-3)


@pytest.mark.parametrize(
    ("belief", "policy", "message"),
    [
        ([1, np.nan, 1], [1, 1, 1], "belief holds NaN or infinity"),
        ([1, 1, 1], [1, 1e300, 1], "policy holds NaN or infinity"),
        ([1, 3, -1], [1, 1, 1], "belief is negative"),
        ([1, 1, 1], [1, 0, 0], "policy is negative, or 0 on all allowed"),
        ([1, 1, 1], [1, 1], r"policy of shape \(1, 2\), not \(1, 3\)"),
    ],
)
def test_what_is_no_distribution_is_refused_by_name(belief, policy, message):
    with pytest.raises(ValueError, match=f"agent .*Fixed.*{message}"):
        cbhf.Bandit(3, Fixed(belief, policy)).decide([1.0], allowed=[1, 2])


@pytest.mark.parametrize(("width", "least"), [(4, 1), (4, 9), (2**32, 1)])
def test_rows_are_the_matrix_that_scipy_would_build(width, least):
    starts, indices = np.array([0, 2, 2, 3]), np.array([width - 1, 0, 1], np.uint32)
    values = np.array([1, 2, 3], np.float32)
    expected = sparse.csr_array((values, indices, starts), (3, max(width, least)), copy=True)
    rows = as_rows((starts, indices, values, width), least)
    rows.check_format()
    assert rows.shape == expected.shape
    assert not rows.has_sorted_indices
    assert (rows.tocoo().col == expected.tocoo().col).all()
