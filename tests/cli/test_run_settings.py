"""`cbhf run` with other rewards, orders, experts and environments."""

import json
import sys

import pytest

import cbhf
from cbhf.cli import main
from cbhf.environments import Logistic


def test_it_says_which_rewards_it_assumed_and_learns_nothing_from_none(capsys):
    assert main(["run", "--rounds", "50"]) == 0
    assert "Assumed: a reward for every round, at once." in capsys.readouterr().out
    assert main(["run", "--rounds", "50", "--rewards", "none", "--order", "file"]) == 0
    assert "file's order, 20 actions\nAssumed: no rewards." in capsys.readouterr().out
    assert main(["run", "--rounds", "1000", "--rewards", "none", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["rewards"]["arrive"] == 0
    assert result["no_expert"]["held_out"] <= result["best_fixed"]["held_out"] < result["held_out"]


def test_an_environment_is_named_in_place_of_the_data(capsys):
    arguments = ["logistic:actions=3", "--rounds", "300", "--expert", "panel:[1, 0.5]"]
    assert main(["run", *arguments, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    run = cbhf.simulate(Logistic(actions=3), rounds=300, expert="panel:[1, 0.5]")
    assert result["pseudo_regret"] == run.summary["pseudo_regret"]
    fixed = (run.data.rewards.max(axis=1)[:, None] - run.data.rewards).sum(axis=0).min()
    assert result["best_fixed"]["pseudo_regret"] == pytest.approx(fixed)
    assert main(["run", *arguments]) == 0
    assert "pseudo-regret" in capsys.readouterr().out


def test_the_plot_is_written_even_if_nobody_reads_the_table(tmp_path, monkeypatch):
    class ClosedPipe:
        def write(self, text):
            raise BrokenPipeError

        def flush(self): ...

        def fileno(self):
            return spare.fileno()

    with (tmp_path / "spare").open("w") as spare:
        monkeypatch.setattr(sys, "stdout", ClosedPipe())
        assert main(["run", "--rounds", "50", "--plot", str(tmp_path / "run.png")]) == 141
    assert (tmp_path / "run.png").exists()


def test_a_column_that_gives_the_label_away_is_also_left_out(tmp_path, capsys):
    rows = [f"{row * 7 % 11},team-{'ab'[row % 2]},{'ab'[row % 2]}" for row in range(400)]
    (path := tmp_path / "tickets.csv").write_text("\n".join(["size,closed_by,queue", *rows]))
    assert main(["run", str(path), "--label", "queue", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["without_leaks"]["columns"] == ["closed_by"]
    assert result["without_leaks"]["held_out"] < 0.7 < 0.95 < result["held_out"]
    assert main(["run", str(path), "--label", "queue"]) == 0
    assert "Without" in capsys.readouterr().out
