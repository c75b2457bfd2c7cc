import json

import pytest

import cbhf
from cbhf.cli import main

COLUMNS = ["--action", "item_id", "--reward", "click", "--probability", "propensity_score"]


def test_uniform_on_the_random_open_bandit_log_earns_its_clicks(shared, capsys):
    log = str(shared("open-bandit/random.csv.gz"))
    assert main(["evaluate", log, *COLUMNS, "--policy", "uniform", "--json"]) == 0
    ips = json.loads(capsys.readouterr().out)["policies"]["uniform"]["ips"]
    assert ips["value"] == pytest.approx(46 / 10_000, rel=1e-12)
    assert (ips["low"], ips["high"]) == pytest.approx((0.00337, 0.00613), abs=1e-5)


def test_the_other_open_bandit_log_agrees_with_what_uniform_really_earned(shared, capsys):
    log = str(shared("open-bandit/bts.csv.gz"))
    assert main(["evaluate", log, *COLUMNS, "--policy", "uniform", "--json"]) == 0
    robust = json.loads(capsys.readouterr().out)["policies"]["uniform"]["dr"]
    assert robust["low"] < 46 / 10_000 < robust["high"]
    assert robust["value"] == pytest.approx(0.003, abs=0.0005)


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        f"case {n} word{n % 2},{'ab'[n // 2 % 2]},{int(n % 4 in (0, 3))},0.5" for n in range(400)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["text,action,reward,probability", *rows]))
    cbhf.Bandit(["a", "b"]).fit_log(cbhf.logs.read("log.csv")[:200]).save("router.cbhf")
    return "log.csv"


def test_several_policies_share_one_table(log, capsys):
    policies = ["--policy", "router.cbhf", "--policy", "uniform", "--policy", "always:a"]
    assert main(["evaluate", log, *policies, "--skip", "200", "--greedy"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[1] for line in lines[:3]] == ["better", "cannot", "cannot"]
    rows = [line.split() for line in lines if "robust" in line]
    assert [row[0] for row in rows] == ["router.cbhf", "uniform", "always:a"]
    assert [float(row[3]) for row in rows] == pytest.approx([1, 0.5, 0.5], abs=0.05)


def test_a_policy_trained_on_the_log_is_not_judged(log, capsys):
    assert main(["evaluate", log, "--policy", "router.cbhf"]) == 0
    printed = capsys.readouterr().out
    assert "not judged" in printed
    assert "has learned from rounds of this log" in printed


def test_options_reach_the_evaluation(log, capsys):
    options = ["--reward-range", "-1", "2", "--actions", "a,b,c", "--floor", "0", "--json"]
    assert main(["evaluate", log, "--policy", "uniform", *options]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["reward_range"], found["actions"], found["floor"]) == ([-1, 2], 3, 0)
    assert found["policies"]["uniform"]["unsupported"] == pytest.approx(1 / 3)


def test_a_name_cannot_steer_the_terminal(tmp_path, capsys):
    (tmp_path / "log.csv").write_text("action,reward,prob\n\x1b[31ma,1,0.5\nb,0,0.5\n")
    assert main(["evaluate", str(tmp_path / "log.csv"), "--policy", "always:\x1b[31ma"]) == 0
    assert "\x1b" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--policy"),
        (["--policy", "log.csv"], "not a saved bandit"),
        (["--policy", "uniform", "--skip", "400"], "leaves none"),
        (["--policy", "uniform", "--actions", "a"], 'line 4: the action "b" is unknown'),
    ],
)
def test_bad_input_is_one_line(log, capsys, arguments, message):
    assert main(["evaluate", log, *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
