"""`BanditClassifier` keeps scikit-learn's contract, and reads what a bandit reads."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

pytest.importorskip("sklearn")
pd = pytest.importorskip("pandas")
from sklearn.datasets import make_circles  # noqa: E402
from sklearn.model_selection import GridSearchCV, cross_val_score  # noqa: E402
from sklearn.utils import estimator_checks  # noqa: E402

import cbhf  # noqa: E402
from cbhf.sklearn import BanditClassifier  # noqa: E402

TICKETS = pd.read_csv(Path(__file__).parents[1] / "examples" / "tickets.csv").head(450)


@estimator_checks.parametrize_with_checks([BanditClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_the_names_of_columns_are_checked_as_scikit_learn_does():
    estimator_checks.check_dataframe_column_names_consistency("Bandit", BanditClassifier())


@pytest.mark.parametrize(
    "rows",
    [
        TICKETS["text"],
        TICKETS["text"].to_numpy(),
        pl.Series(TICKETS["text"].tolist()),
        TICKETS[["text"]].to_dict("records"),
        TICKETS[["text"]].assign(channel=["mail", "chat", None] * 150, age=[*range(18, 93)] * 6),
    ],
    ids=["series", "array", "polars", "dicts", "mixed frame"],
)
def test_text_needs_no_vectoriser(rows):
    # The commonest queue has a quarter of the tickets.
    assert cross_val_score(BanditClassifier(), rows, TICKETS["queue"], cv=2).min() > 0.75


def test_a_grid_search_finds_that_circles_need_the_kernel():
    rows, labels = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    search = GridSearchCV(BanditClassifier(), {"agent": ["softmax", "auto"]}, cv=2)
    assert search.fit(rows, labels).best_params_ == {"agent": "auto"}
    assert search.best_score_ > 0.95


def test_partial_fit_keeps_what_came_before_and_refuses_unknown_labels():
    model = BanditClassifier()
    with pytest.raises(ValueError, match="first call"):
        model.partial_fit(["red apple"], ["x"])
    model.partial_fit(["red apple"], ["x"], classes=["y", "x"])
    model.partial_fit(["blue whale"], ["y"])
    with pytest.raises(ValueError, match='labels "z"'):
        model.partial_fit(["green frog"], ["z"])
    with pytest.raises(ValueError, match="classes differ"):
        model.partial_fit(["blue whale"], ["y"], classes=["y"])
    assert model.predict(["an apple", "a whale"]).tolist() == ["x", "y"]


@pytest.mark.parametrize("classes", [[False, True], [-1, 7], [1.0, 2.0], ["Cards", "cards"]])
def test_labels_come_back_as_they_were_given(classes):
    rows, labels = [[-1.0], [1.0]] * 10, np.array(classes * 10)
    predicted = BanditClassifier().fit(rows, labels).predict(rows)
    assert (predicted.dtype, predicted.tolist()) == (labels.dtype, labels.tolist())


def test_the_fitted_bandit_goes_live_with_its_gate(tmp_path):
    model = BanditClassifier(gate="always").fit([[0, 1], [1, 0]], ["an earlier", "fit"])
    assert model.fit(TICKETS["text"], TICKETS["queue"]).predict(["lost card"]) == ["cards"]
    model.bandit_.save(tmp_path / "router.cbhf")
    decision = cbhf.Bandit.load(tmp_path / "router.cbhf").decide("I forgot my password")
    assert (decision.action, decision.ask) == ("login", True)
