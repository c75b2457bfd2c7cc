import json
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import cbhf
from cbhf.cli import main
from cbhf.simulation.plots import band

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
        (["--plot", "figure.pgf"], "figure.pgf"),
        (["--feedback", "rm:-2"], "penalty=…"),
        (["missing.arff", "--gate", "budget:60/day"], "no clock"),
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


@pytest.mark.parametrize(
    ("name", "code", "said"),
    [
        ("typo", "def (", "SyntaxError: invalid syntax (typo.py, line 1)"),
        ("top", "\n1 / 0", "ZeroDivisionError: division by zero (top.py, line 2)"),
        ("init", "class G:\n def __init__(s): {}[1]", "KeyError: 1 (init.py, line 2)"),
        ("asks", "class G:\n def ask(s, m):\n  m.belief.reshape(7)", "(7,) (asks.py, line 3)"),
    ],
)
def test_a_fault_in_own_code_is_one_line_with_its_place(
    run, tmp_path, monkeypatch, name, code, said
):
    (tmp_path / f"{name}.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (line,) = run("--gate", f"{name}:G", status=2).err.splitlines()
    assert line.endswith(said)


def test_the_best_fixed_action_is_the_commonest_training_label(run, tmp_path):
    (tmp_path / "train.txt").write_text("1 0:1\n1,2 0:1\n2 1:1\n1 1:1\n")
    (tmp_path / "test.txt").write_text("2 0:1\n1 1:1\n")
    printed = run(tmp_path / "train.txt", "--test", tmp_path / "test.txt", "--json").out
    fixed = json.loads(printed)["best_fixed"]
    assert [fixed[key] for key in ("action", "reward", "regret", "held_out")] == ["1", 0.75, 1, 0.5]


def test_a_band_has_the_sample_sd_as_the_tables_do():
    band(axes := Figure().subplots(), [0, 1], np.array([[1.0, 1], [3, 3], [5, 5]]), color="red")
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {1, 5}
