import json

import numpy as np
import pytest

import cbhf
from cbhf.cli import main

KEYS = ["rounds", "questions", "reward", "regret", "regret_asked", "regret_unasked", "held_out"]


@pytest.fixture
def run(capsys):
    def call(*arguments, status=0):
        assert main(["run", *map(str, arguments)]) == status
        return capsys.readouterr()

    return call


def test_json_gives_the_means_each_seed_and_the_baselines(run):
    result = json.loads(run("--seeds", 3, "--rounds", 1500, "--json").out)
    for key in [*KEYS, "seconds", "rounds_per_second"]:
        assert result[key] == pytest.approx(sum(one[key] for one in result["runs"]) / 3)
    assert result["reward"] > result["no_expert"]["reward"] > result["best_fixed"]["reward"]


def test_the_table_shows_the_spread_the_baselines_and_the_trust(run, tmp_path):
    printed = run("--seeds", 2, "--rounds", 500, "--plot", tmp_path / "run.png").out
    for words in ("±", "no expert", "best fixed action", "held-out", "Trust 0."):
        assert words in printed
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


def test_the_curve_shows_reward_against_budget(run, tmp_path):
    curve = json.loads(run("--curve", "--rounds", 1000, "--json", "--plot", tmp_path / "c.svg").out)
    none, *_, tenth = curve["curve"][:5]
    assert (none["questions"], tenth["questions"]) == (0, pytest.approx(100, abs=1))
    assert tenth["reward"] > none["reward"]
    assert "gain a question" in run("--curve", "--rounds", 100).out


def test_a_threshold_that_never_asks_is_pointed_out_once(run):
    assert run("--gate", "entropy:9", "--rounds", 10, "--seeds", 2).err.count("never asks") == 1


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--expert-quality", 1.5], "quality"),
        (["--agent", "oracle"], "softmax, linucb"),
        (["--seeds", 0], "--seeds"),
        (["--rounds", "many"], "--rounds"),
        (["--plot", "figure.docx"], "figure.docx"),
        (["missing.arff"], "missing.arff"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(run, arguments, named):
    printed = run(*arguments, status=2)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert named in printed.err


def test_linucb_on_bibtex_asks_on_some_rounds_and_ever_more_rarely(shared):
    data = cbhf.read(shared("bibtex/bibtex-train.arff"), test=shared("bibtex/bibtex-test.arff"))
    runs = (cbhf.simulate(data, "linucb", "entropy:2.5", "ar", 0.9, seed=s) for s in range(5))
    asked = np.mean([run.columns["asked"] for run in runs], axis=0)
    first, second, third, last = asked.reshape(4, -1).mean(axis=1)
    assert first >= second > third > last > 0


def test_an_escape_code_in_an_error_stays_text(run):
    printed = run("\x1b[2Jmissing.csv", status=2).err
    assert "missing.csv" in printed
    assert "\x1b" not in printed
