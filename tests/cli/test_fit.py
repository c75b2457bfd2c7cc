import json
from pathlib import Path

import pytest

from cbhf import Bandit
from cbhf.cli import main

TICKETS = "ticket_id,amount,text,queue\n" + "".join(
    f"{n},{n % 7}.5,{text},{queue}\n"
    for n, (text, queue) in enumerate([("my card is lost", "Cards"), ("wrong bill", "Fees")] * 20)
)


@pytest.fixture
def fit(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TICKETS)

    def run(*arguments, status=0):
        assert main(["fit", *map(str, arguments)]) == status
        return capsys.readouterr()

    return run


@pytest.mark.parametrize("agent", ["softmax", "linucb", "bootstrap-ts"])
def test_the_saved_bandit_takes_raw_rows_and_has_a_fresh_budget(fit, agent):
    output = fit("t.csv", "--label", "queue", "--save", "b.cbhf", "--agent", agent)
    assert '"ticket_id" is left out' in output.err
    assert "40 rows, 2 actions" in output.out
    bandit = Bandit.load("b.cbhf")
    assert (bandit.stats()["decisions"], bandit.stats()["questions"]) == (0, 0)
    assert bandit.best({"ticket_id": 99, "amount": 3, "text": "lost card"}) == "Cards"
    bandit.decide("the bill is wrong")
    assert bandit.stats()["missing_columns"] == {"amount": 1}


def test_held_out_rows_are_scored_and_not_learned(fit):
    Path("u.csv").write_text("amount,text,queue\n1,lost card,cards\n2,wrong bill,cards\n")
    result = json.loads(fit("t.csv", "--test", "u.csv", "--save", "b.cbhf", "--json").out)
    assert (result["rows"], result["actions"], result["held_out"]) == (40, ["Cards", "Fees"], 0.5)


@pytest.mark.parametrize(("name", "least"), [("bibtex", 0.62), ("delicious", 0.635)])
def test_the_default_agent_reaches_its_held_out_reward(fit, shared, name, least):
    assert json.loads(fit(shared(name), "--save", "b.cbhf", "--json").out)["held_out"] >= least


def test_without_held_out_rows_it_is_scored_by_cross_validation(fit):
    output = fit("t.csv", "--label", "queue", "--save", "b.cbhf", "--plot", "score.png").out
    assert "Cross-validated accuracy: 1.000, on 40 rows" in output
    assert "100% automated at 95% accuracy" in output
    assert Path("score.png").read_bytes().startswith(b"\x89PNG")
    assert (
        "automated"
        not in fit("t.csv", "--save", "b.cbhf", "--label", "queue", "--no-cross-validate").out
    )


def test_the_fallback_is_right_for_held_out_rows_that_fit_no_action(fit):
    Path("u.csv").write_text(
        "amount,text,queue\n1,my card is lost,cards\n2,nice weather today,chat\n"
    )
    result = json.loads(
        fit("t.csv", "--test", "u.csv", "--save", "b.cbhf", "--fallback", "other", "--json").out
    )
    assert Bandit.load("b.cbhf").fallback == "other"
    assert {score["action"]: score["rows"] for score in result["scorecard"]["by_action"]}[
        "other"
    ] == 1


def test_a_log_teaches_by_its_rewards(fit):
    rounds = ["card lost,a,1,0.5", "card lost,b,0,0.5", "bad bill,a,0,0.5", "bad bill,b,1,0.5"]
    Path("log.csv").write_text("\n".join(["text,arm,reward,probability", *rounds * 25]))
    assert "100 logged rounds" in fit("log.csv", "--log", "--action", "arm", "--save", "b.cbhf").out
    assert [Bandit.load("b.cbhf").best(text) for text in ("card lost", "bad bill")] == ["a", "b"]


def test_a_log_does_not_bring_a_retired_action_back(fit):
    Path("log.csv").write_text("x,action,reward,probability\n1,a,1,0.3\n2,b,0,0.3\n3,c,1,0.3\n")
    printed = fit("log.csv", "--log", "--retired", "b", "--save", "b.cbhf", "--json").out
    assert json.loads(printed)["actions"] == Bandit.load("b.cbhf").actions == ["a", "c"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--save", "t.csv"], "is a file being read"),
        (["--save", "."], "is a folder"),
        (["--save", "absent/b.cbhf"], "does not exist"),
        (["--save", "old.cbhf", "--label", "team"], 'no column "team"'),
        (["--save", "old.cbhf", "--agent", "oracle"], "oracle"),
        (["--save", "old.cbhf", "--reward", "amount"], "Add --log"),
    ],
)
def test_a_refusal_is_one_line_and_changes_no_file(fit, arguments, message):
    Path("old.cbhf").write_text("old")
    error = fit("t.csv", *arguments, status=2).err
    assert message in error
    assert error.count("\n") == 1
    assert {p.name: p.read_text() for p in Path().iterdir()} == {
        "t.csv": TICKETS,
        "old.cbhf": "old",
    }


def test_the_figure_without_a_column_that_gives_the_label_away_is_shown_too(fit):
    rows = (f"{n % 7}.5,team {n % 2},{'ab'[n % 2]}\n" for n in range(200))
    Path("leak.csv").write_text("amount,team,queue\n" + "".join(rows))
    result = json.loads(fit("leak.csv", "--test", "leak.csv", "--save", "b.cbhf", "--json").out)
    assert (result["held_out"], result["without_leaks"]["columns"]) == (1, ["team"])
    assert result["without_leaks"]["held_out"] < 0.6
    assert 'accuracy without "team": 0.' in fit("leak.csv", "--save", "b.cbhf").out


@pytest.mark.parametrize("test", ["1 1:1\n7 2:1\n", "-1 1:1\n-1 2:1\n"])
def test_the_saved_bandit_has_no_action_from_the_test_file(fit, test):
    Path("train.svm").write_text("1 1:1\n2 2:1\n" * 5)
    Path("test.svm").write_text(test)
    output = fit("train.svm", "--test", "test.svm", "--save", "b.cbhf")
    assert Bandit.load("b.cbhf").actions == ["1", "2"]
    assert "only the held-out rows have" in output.err
    assert ("Held-out accuracy: 0.500" in output.out) == test.startswith("1")
