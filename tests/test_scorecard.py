import json

import numpy as np
import pytest
from scipy import sparse, stats

import cbhf
from cbhf.cli import main
from cbhf.scorecard import Predictions, Scorecard, cross_validate


def scorecard(chosen, labels, confidence):
    labels = sparse.csr_array(np.eye(3, dtype=np.float32)[labels])
    return Scorecard.of(Predictions(list("abc"), np.array(chosen), np.array(confidence), labels))


def test_the_measures_are_those_counted_by_hand():
    # The 57 most confident rows are right, the next 20 take b for a, and the last 23 are right.
    labels = [0] * 57 + [1] * 43
    card = scorecard([0] * 77 + [1] * 23, labels, np.linspace(1, 0.01, 100))
    assert (card.measure, card.accuracy) == ("accuracy", 0.8)
    assert [target.cut and target.cut.automated for target in card.targets] == [0.63, 0.6, None]
    cut, exact = card.targets[1].cut, stats.binomtest(57, 60).proportion_ci()
    assert (cut.confidence, cut.low, cut.high) == pytest.approx((0.41, *exact))
    scores = {score.action: (score.precision, score.recall) for score in card.by_action}
    assert scores == {"a": (57 / 77, 1.0), "b": (1.0, 23 / 43), "c": (None, None)}
    assert [(one.label, one.chosen, one.rows) for one in card.confusions] == [("b", "a", 20)]


def test_rows_of_equal_confidence_are_automated_together_or_not_at_all():
    card = scorecard([0] * 100, [0] * 80 + [1] * 20, [0.9] * 100)
    assert [target.cut for target in card.targets] == [None] * 3
    assert [cut.automated for cut in card.curve] == [1.0]


def test_cross_validation_never_scores_a_row_that_was_learned():
    labels = np.random.default_rng(0).choice(["a", "b"], 200)
    data = cbhf.Dataset(np.eye(200), labels)
    card = Scorecard.of(cross_validate(data, lambda: cbhf.Bandit(data.actions)))
    assert card.rows == 200
    assert card.accuracy < 0.62


def test_run_gives_the_scorecard_of_its_held_out_rows(capsys):
    assert main(["run", "--rounds", "500", "--no-baseline", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    card = result["scorecard"]
    assert (card["rows"], card["measure"]) == (1000, "reward")
    assert card["accuracy"] == card["curve"][-1]["accuracy"] == pytest.approx(result["held_out"])
