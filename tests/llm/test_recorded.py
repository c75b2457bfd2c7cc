"""`cbhf run --expert-column`."""

import json
import random

import polars as pl
import pytest

from cbhf.cli import main

QUEUES = {"invoice": "billing", "card": "cards", "stolen": "fraud", "mortgage": "loans"}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command on 200 rows. `large` is right on 180, and `small` on 120, with 20 blanks."""
    monkeypatch.chdir(tmp_path)
    draw, rows = random.Random(0), []
    for row in range(200):
        word, label = draw.choice(list(QUEUES.items()))
        wrong = draw.choice([queue for queue in QUEUES.values() if queue != label])
        small = label if row % 10 < 6 else wrong if row % 10 < 9 else None
        text = f"about my {word} number w{draw.randrange(50)}"
        rows.append((text, label, label.upper() if row % 10 else wrong, small))
    table = pl.DataFrame(rows, ["text", "label", "large", "small"], orient="row")
    table.write_csv("stream.csv")
    table.select("text", "label").head(40).write_csv("seed.csv")

    def call(*arguments, status=0):
        capsys.readouterr()
        assert main(["run", "stream.csv", *map(str, arguments)]) == status
        return capsys.readouterr()

    return call


def test_each_question_costs_its_price_and_the_answers_are_no_features(run):
    options = "--ignore", "large", "--gate", "always", "--json"
    result = json.loads(run("--expert-column", "small=0.5", *options).out)
    assert result["every_row"] == {"small": {"accuracy": 0.6, "cost": 100}}
    never, always = result["curve"]
    assert (never["cost"], always["cost"], always["questions"]) == (0, 100, {"small": 200})
    assert never["accuracy"] < 0.4 < always["accuracy"]


def test_rows_without_an_answer_count_against_the_budget(run):
    options = "--ignore", "large", "--gate", "budget:0.5", "--json"
    assert json.loads(run("--expert-column", "small", *options).out)["curve"][1]["cost"] <= 100


def test_a_saved_bandit_starts_with_what_it_knows(run, tmp_path):
    assert main(["fit", "seed.csv", "--save", "seed.cbhf", "--no-cross-validate"]) == 0
    printed = run("--expert-column", "large", "--from", "seed.cbhf", "--json", "--plot", "c.png")
    result = json.loads(printed.out)
    assert result["every_row"]["large"]["accuracy"] == 0.9
    assert result["curve"][0]["accuracy"] > 0.9
    assert [point["gate"] for point in result["curve"][::5]] == ["never", "budget:0.2"]
    assert 0 < result["curve"][5]["cost"] <= 40
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_several_experts_share_each_total_and_stand_beside_each_alone(run, tmp_path):
    options = "--expert-column", "small=1,large=3", "--expert-column", "label=10", "--rounds", 100
    result = json.loads(run(*options, "--json").out)
    totals = [float(point["gate"].removeprefix("spend:")) for point in result["curve"][1:]]
    assert totals == [10, 30, 100, 300]
    for total, point in zip(totals, result["curve"][1:], strict=True):
        asked = point["questions"]
        assert 0 < point["cost"] == asked["small"] + 3 * asked["large"] + 10 * asked["label"]
        assert point["cost"] <= total
    assert [list(curve[0]["questions"]) for curve in result["alone"].values()] == [
        ["small"],
        ["large"],
        ["label"],
    ]
    printed = run(*options, "--seeds", 2, "--plot", "c.svg").out
    assert "Asking label about every row: accuracy 1.000 at a cost of 1,000." in printed


def test_a_column_of_answers_that_is_read_as_a_feature_is_pointed_out(run):
    printed = run("--expert-column", "large", "--gate", "never")
    assert 'reads column "small", which names actions' in printed.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--expert-column medium", "medium"),
        ("--expert-column text", "holds none of the actions"),
        ("--expert-column small,large", "takes NAME=PRICE"),
        ("--expert-column small --expert-quality 0.5", "no other expert"),
        ("--expert-column small --gate spend:5/day", "no clock"),
        ("--expert-column small --from seed.cbhf --agent linucb", "settles --agent"),
        ("--from seed.cbhf", "needs --expert-column"),
    ],
)
def test_what_cannot_be_replayed_is_refused(run, arguments, message):
    assert message in run(*arguments.split(), status=2).err
