"""Rounds of candidates, from a long table and from LIBSVM text with queries."""

import json
from dataclasses import replace

import numpy as np
import pytest

import cbhf
from cbhf.cli import main

OFFERS = """\
visit,country,item,price,click
7,DE,lamp,25.5,0
3,FR,lamp,20,1
7,DE,desk,180,1
3,FR,chair,60,0
3,FR,desk,175,0
"""


@pytest.mark.parametrize(
    "text",
    [
        OFFERS,
        OFFERS.replace("7,DE,desk", "7,de,desk"),
        "Offers\r\n\r\n" + OFFERS.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        OFFERS.replace(",0\n", ",no\n").replace(",1\n", ",YES\n").replace("visit", "Visit "),
    ],
)
def test_a_long_table_has_the_features_of_the_same_dicts_given_live(saved, text):
    data = cbhf.read(saved(text, "offers.csv"), round_column="visit")
    assert (data.sizes.tolist(), data.rewards.tolist()) == ([2, 3], [0, 1, 1, 0, 0])
    assert data.ids == ["lamp", "desk", "lamp", "chair", "desk"]
    contexts = data.encoder.encode([{"country": "DE"}, {"country": "FR"}])
    prices = data.candidate_encoder.encode([{"price": x} for x in (25.5, 180, 20, 60, 175)])
    assert (data.contexts != contexts).nnz == (data.candidates != prices).nnz == 0
    assert 'the context is "country"' in data.notes


def test_held_out_rounds_are_read_as_the_training_rounds_were(saved):
    # Alone, this file would have its price for a context.
    test = saved("Price,Item,Visit,Click,Country\n20,sofa,1,1,FR\n20,lamp,1,0,FR\n", "test.csv")
    data = cbhf.read(saved(OFFERS, "train.csv"), test, round_column="visit")
    assert (data.test.candidates[[1]] != data.candidates[[2]]).nnz == 0
    assert (data.test.contexts != data.contexts[[1]]).nnz == 0


@pytest.mark.parametrize(
    ("option", "features"), [("ignore", '"price"'), ("text", '"item", "price"')]
)
def test_a_column_that_the_user_has_named_is_not_taken_for_the_ids(saved, option, features):
    data = cbhf.read(saved(OFFERS, "offers.csv"), round_column="visit", **{option: "item"})
    assert data.ids is None
    assert f"the candidates have the features {features}" in data.notes


def test_candidates_may_be_nothing_but_ids():
    rows = {"round": [1, 1, 2, 2], "arm": ["red hat", "blue hat"] * 2, "reward": [0.5, 2, 0.5, 2]}
    bandit = cbhf.Bandit().fit(cbhf.read(rows, round_column="round"))
    assert bandit.best(None, candidates=["red cap", "blue cap"]) == "blue cap"


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("3,FR,chair", ",FR,chair", {}, 'line 5: column "visit" has no round'),
        ("60,0", "60,", {}, 'line 5: column "click" has no reward'),
        ("60,0", "60,maybe", {}, 'line 5: column "click" holds "maybe"'),
        ("chair", "lamp", {}, 'line 5: column "item" holds "lamp" twice in one round'),
        ("click", "sold", {}, "pass --label with the column that holds each candidate's reward"),
        ("", "", {"round_column": "price"}, "nothing to choose from"),
        ("", "", {"round_column": "session"}, 'round_column: no column "session"'),
        ("item", "ware", {"ignore": "ware,price"}, "no column tells the candidates"),
        ("", "", {"candidate_column": "visit"}, "each need a column of their own"),
        ("", "", {"raw": True}, "raw: does not apply to rounds of candidates"),
    ],
)
def test_a_faulty_long_table_is_refused_with_its_cause(saved, old, new, options, message):
    with pytest.raises(ValueError, match=message):
        cbhf.read(
            saved(OFFERS.replace(old, new), "offers.csv"), **{"round_column": "visit", **options}
        )


RANKS = "# by hand\n2 qid:9 1:0.5\n0 qid:4 2:1 # docid = 7\n\n1 qid:9 3:2\n4 qid:4 1:1\n3 qid:4\n"


def test_rows_with_one_qid_are_a_round(saved):
    data = cbhf.read(saved(RANKS), saved("1 qid:9 5:1\n", "test.txt"), round_column="qid")
    assert (data.sizes.tolist(), data.rewards.tolist()) == ([2, 3], [2, 1, 0, 4, 3])
    assert data.candidates.toarray()[:3].tolist() == [
        [0.5, 0, 0, 0, 0],
        [0, 0, 2, 0, 0],
        [0, 1, 0, 0, 0],
    ]
    assert len(data.test) == 1


def test_without_the_option_each_row_is_read_alone_and_a_note_says_so(saved):
    data = cbhf.read(saved(RANKS))
    assert (len(data), data.actions) == (5, ["0", "1", "2", "3", "4"])
    assert "--round-column qid" in data.notes[-1]


@pytest.mark.parametrize(
    ("text", "counts", "message"),
    [
        (RANKS.replace("1 qid:9", "1"), None, "line 5: has no qid:, but other rows have"),
        (RANKS.replace("1 qid:9", "1,2 qid:9"), None, "line 5: expected one label"),
        ("1 1:1\n0 2:1\n", None, "there is no file rows.txt.query"),
        ("1 1:1\n0 2:1\n", "1\n2\n", "counts 3 rows, but rows.txt has 2"),
        ("1 1:1\n0 2:1\n", "2\n0\n", 'line 2: "0" is no number of rows'),
    ],
)
def test_faulty_queries_are_refused_with_their_cause(saved, text, counts, message):
    if counts:
        saved(counts, "rows.txt.query")
    with pytest.raises(ValueError, match=message):
        cbhf.read(saved(text), round_column="qid")


def test_lightgbms_example_is_read_as_scikit_learn_reads_it(shared):
    datasets = pytest.importorskip("sklearn.datasets")
    data = cbhf.read(shared("ranking"), round_column="qid")
    features, grades = datasets.load_svmlight_file(str(shared("ranking/rank.train.gz")))
    assert (len(data), len(data.test)) == (201, 50)
    assert data.sizes.tolist() == np.loadtxt(shared("ranking/rank.train.query")).tolist()
    assert data.rewards.tolist() == grades.tolist()
    np.testing.assert_allclose(data.candidates.toarray(), features.toarray(), rtol=1e-6)


def test_the_commands_describe_fit_and_run_a_long_table(saved, capsys):
    path = saved(OFFERS, "offers.csv")
    assert main(["data", "info", str(path), "--round-column", "visit", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["rounds"], summary["reward_at_random"]) == (2, pytest.approx(5 / 12, abs=1e-4))
    model = str(path.with_name("offers.cbhf"))
    arguments = [str(path), "--test", str(path), "--round-column", "visit", "--save", model]
    assert main(["fit", *arguments]) == 0
    assert "Held-out reward" in capsys.readouterr().out
    decision = cbhf.Bandit.load(model).decide({"country": "DE"}, candidates={"a": {"price": "9"}})
    assert decision.action == "a"
    assert main(["run", *arguments[:-2], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rounds"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--reward-columns.*--round-column"),
        ({"candidate_column": "item"}, "needs round_column"),
    ],
)
def test_a_long_table_without_its_round_column_is_told_the_option(saved, options, message):
    with pytest.raises(ValueError, match=message):
        cbhf.read(saved(OFFERS, "offers.csv"), **options)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"ids": ["a", "b", "b"]}, "'b' comes twice in round 1"),
        ({"probabilities": [0.5, np.nan, 50]}, "at most 1, not 50"),
        ({"encoder": True}, "encoder must be a Contexts"),
    ],
)
def test_faulty_rounds_from_arrays_are_refused(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cbhf.CandidateData(np.eye(3), [1, 2], [1, 0, 1], **given)


def test_held_out_rounds_that_were_read_on_their_own_are_refused(saved):
    train, test = (
        cbhf.read(saved(text, "offers.csv"), round_column="visit")
        for text in (OFFERS, OFFERS.replace("25.5", "90"))
    )
    with pytest.raises(ValueError, match="encoded apart"):
        replace(train, test=test)


def test_data_that_does_not_suit_the_bandit_is_refused_with_the_remedy(saved):
    with pytest.raises(TypeError, match=r"Bandit\(\) makes one"):
        cbhf.Bandit(2).fit(cbhf.read(saved(OFFERS, "offers.csv"), round_column="visit"))
    with pytest.raises(TypeError, match=r"Bandit\(data.actions\) makes one"):
        cbhf.Bandit().fit(cbhf.Dataset(np.eye(2), [0, 1]))


@pytest.mark.parametrize(
    ("given", "ids"),
    [([7.0, 8.0], [7, 8]), ([7.0, 7.5], ["7.0", "7.5"]), ([7.0, 1e30], ["7.0", "1e+30"])],
)
def test_ids_that_a_frame_holds_as_floats_stay_whole_numbers(given, ids):
    rows = {"round": [1, 1], "item": given, "reward": [0, 1]}
    assert cbhf.read(rows, round_column="round").ids == ids


def test_converting_says_that_it_reads_the_rows_without_their_queries(saved, capsys):
    path = saved(RANKS)
    assert main(["data", "convert", str(path), str(path.with_name("out.svm"))]) == 0
    assert "each is read alone" in capsys.readouterr().err
