import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

import cbhf
from cbhf import study
from cbhf.cli import main
from cbhf.environments import Linear, Logistic
from cbhf.study import job as jobs
from cbhf.study.plan import plan_of
from cbhf.study.spec import load
from cbhf.study.stacks import batches_of

SMALL = {"data": "demo", "gate": ["entropy:2.5", "never"], "expert": [0.5, 1], "rounds": 300}
TIMES = ["seconds", "rounds_per_second", "wall_seconds"]


def stored(folder):
    files = list(Path(folder).glob("runs/[!.]*.parquet"))
    return pl.read_parquet(files) if files else pl.DataFrame()


def write_study(own, settings, seeds):
    text = f'data = "demo"\nagent = "{own}:Fixed:{settings}"\nrounds = 20\nseeds = {seeds}\n'
    Path("study.toml").write_text(text)


def test_a_sweep_gives_what_simulate_does_with_any_number_of_workers(tmp_path):
    small = SMALL | {"seeds": 2, "evaluations": 2}
    one, two = (study.sweep(small, tmp_path / f"[{n}]", jobs=n) for n in (1, 2))
    assert_frame_equal(one.drop(TIMES), two.drop(TIMES), check_exact=True)
    assert (len(one), len(study.results(tmp_path / "[1]")), one["key"].n_unique()) == (8, 8, 6)
    for row in one.iter_rows(named=True):
        settings = {key: row[key] for key in ("gate", "feedback", "expert", "rounds", "seed")}
        run = cbhf.simulate(cbhf.load("demo"), **settings, evaluate_every=150)
        for key in ("questions", "reward", "held_out", "regret_asked", "regret_unasked"):
            assert row[key] == run.summary[key]
        assert row["evaluation_sampled"] == run.curve["sampled"].to_list()
        at, trace = np.array(row["curve_round"]) - 1, run.trace
        assert row["curve_questions"] == trace["asked"].cum_sum()[at].to_list()
        regret = np.add(row["curve_regret_asked"], row["curve_regret_unasked"])
        assert regret.tolist() == trace["regret"].cum_sum()[at].to_list()


def test_a_widened_grid_runs_only_what_is_new_and_says_so(tmp_path, capsys):
    path, out = tmp_path / "study.toml", str(tmp_path / "out")
    path.write_text('data = "demo"\nrounds = 50\nseeds = 2')
    assert main(["sweep", str(path), "--out", out]) == 0
    path.write_text('data = "demo"\nrounds = 50\nseeds = 3\ngate = ["budget:0.1", "never"]')
    assert main(["sweep", str(path), "--out", out, "--dry-run"]) == 0
    assert "6 distinct runs: 2 reused, 4 to run\nEstimated time" in capsys.readouterr().out
    assert len(stored(out)) == 2
    assert main(["sweep", str(path), "--out", out, "--jobs", "1"]) == 0
    assert "4 runs done, 2 reused, 0 failed" in capsys.readouterr().out
    runs = stored(out)
    assert (len(runs), set(runs["version"]), len(runs["checksum"][0])) == (
        6,
        {cbhf.__version__},
        64,
    )


def test_changed_data_is_never_mixed_with_old_results(tmp_path):
    path, out = tmp_path / "rows.txt", tmp_path / "out"
    grid = {"data": path, "gate": "always", "feedback": "ar", "expert": 1.0}
    path.write_text("0 0:1\n1 1:1\n" * 10)
    old = study.sweep(grid | {"seeds": 3}, out, jobs=1)
    path.write_text("0 0:1\n1 1:1\n" * 15)
    study.sweep(grid | {"seeds": 2, "rounds": 16}, out, jobs=1)
    assert study.results(out)["checksum"].ne(old["checksum"][0]).to_list() == [True, True]
    path.write_text("0 0:1\n1 1:1\n" * 10)
    study.sweep(grid | {"seeds": 3}, out, jobs=1)
    assert (study.results(out)["key"].to_list(), len(stored(out))) == (old["key"].to_list(), 5)


def test_a_short_trial_leaves_the_results_once_the_full_length_is_run(tmp_path):
    study.sweep(SMALL, tmp_path, rounds=10, seeds=3, jobs=1)
    study.sweep(SMALL, tmp_path, seeds=1, jobs=1)
    assert study.results(tmp_path)["rounds"].to_list() == [300] * 4


def test_a_change_to_a_file_that_an_own_agent_imports_is_run_afresh(own):
    shares = cbhf.load("demo").test.labels.mean(axis=0)
    grid = {"data": "demo", "gate": "never", "rounds": 20, "seeds": 1}
    study.sweep(grid | {"agent": [f"{own}:Fixed", f"{own}:Fixed:sleep=0", "softmax"]}, "out")
    Path(f"{own}_choice.py").write_text("ACTION = 1\n")
    study.sweep(grid | {"agent": f"{own}:Fixed"}, "out")
    kept = dict(study.results("out").select("agent", "held_out").rows())
    assert kept.keys() == {f"{own}:Fixed", "softmax"}
    assert kept[f"{own}:Fixed"] == pytest.approx(shares[1], rel=1e-4) != shares[0]


def test_a_part_whose_module_holds_a_lock_is_imported_by_the_worker(own):
    code = "import threading\nLOCK = threading.Lock()\ndef first(question):\n  with LOCK: return 0"
    Path(f"{own}_expert.py").write_text(code)
    grid = {"data": "demo", "expert": f"{own}_expert:first", "gate": "always", "rounds": 9}
    assert study.sweep(grid, "out", seeds=1, jobs=1)["questions"].to_list() == [9]


def test_parts_and_data_may_be_objects(tmp_path):
    class Early:
        def __init__(self, until):
            self.until = until

        def ask(self, moment):
            return moment.round < self.until

    data = cbhf.Dataset(np.eye(3).repeat(10, axis=0), np.repeat(["a", "b", "c"], 10), name="mine")
    grid = {"data": data, "gate": [Early(2), Early(5)], "expert": lambda question: "a", "seeds": 1}
    found = study.sweep(grid, tmp_path, jobs=1).select("data", "gate", "questions").rows()
    assert found == [("mine", "Early:until=2", 2), ("mine", "Early:until=5", 5)]


def test_a_failing_object_is_reported_with_its_line(tmp_path):
    def expert(question):
        return {}["none"]

    line = expert.__code__.co_firstlineno + 1
    with pytest.warns(study.FailedRunsWarning, match=rf"KeyError: 'none' \(\S+, line {line}\)"):
        study.sweep({"data": "demo", "expert": expert, "seeds": 1}, tmp_path, jobs=1)


def test_an_error_or_a_crash_costs_one_run_which_is_tried_again(own, capsys):
    write_study(own, "fail=1,crash=2", 5)
    assert main(["sweep", "study.toml", "--out", "out", "--jobs", "1"]) == 1
    said = capsys.readouterr()
    assert "3 runs done, 0 reused, 2 failed" in said.out
    assert f"seed 1: RuntimeError: no luck \\x1b[31m[bold] ({own}.py, line 23)" in said.err
    with pytest.warns(study.FailedRunsWarning, match="2 runs failed"):
        again = study.sweep("study.toml", "out")
    assert again["error"].is_null().to_list() == [True, False, False, True, True]
    assert "worker died" in again["error"][2]


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_sweep_leaves_no_worker_and_goes_on_where_it_was(own, until, name, status):
    write_study(own, "sleep=0.2,log=starts", 12)
    command = [sys.executable, "-m", "cbhf", "sweep", "study.toml", "--out", "out", "--jobs", "1"]
    # A shell's background job ignores SIGINT, and its children would inherit that.
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=restore) as sweep:
        until(lambda: len(stored("out")))
        sweep.send_signal(getattr(signal, name))
    assert sweep.returncode == status

    def ended():
        try:
            return psutil.Process(int(Path("starts").read_text().split()[0])).status() == "zombie"
        except psutil.NoSuchProcess:
            return True

    until(ended)
    kept = len(stored("out"))
    Path("starts").unlink()
    assert study.sweep("study.toml", "out", jobs=2)["held_out"].count() == len(stored("out")) == 12
    assert 0 < len(Path("starts").read_text().splitlines()) == 12 - kept


def test_a_crash_among_short_runs_that_travel_together_costs_one(own):
    write_study(own, "crash=20", 30)
    with pytest.warns(study.FailedRunsWarning, match="1 run failed.*seed 20"):
        assert study.sweep("study.toml", "out", jobs=1)["held_out"].count() == 29


def test_a_worker_that_grows_as_pytorch_makes_it_is_kept(own):
    write_study(own, "log=starts,sleep=0.4,grow=120_000_000", 4)
    study.sweep("study.toml", "out", jobs=1)
    assert len(set(Path("starts").read_text().splitlines())) == 1


def test_a_data_set_is_read_once(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr("cbhf.study.sources.open_data", lambda x: opened.append(x) or cbhf.load(x))
    study.sweep(SMALL | {"grid": {"a": {}, "b": {"gate": "always"}}}, tmp_path, rounds=5, jobs=1)
    assert opened == ["demo"]


@pytest.mark.parametrize("content", [b"", b"PAR1 cut short", None])
def test_a_damaged_or_newer_file_is_named(tmp_path, content):
    (tmp_path / "runs").mkdir()
    path = tmp_path / "runs" / "odd.parquet"
    pl.DataFrame({"key": ["k"], "format": [3]}).write_parquet(path)
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ValueError, match=r"odd\.parquet: (is damaged|has format 3)"):
        study.sweep(SMALL, tmp_path)


def test_only_the_policy_agents_are_stacked_each_with_its_like():
    plan = plan_of(load(SMALL | {"agent": ["ppo", "softmax", "reinforce"], "seeds": 100}))
    batches = batches_of(list(plan.jobs.values()), plan.data, "cuda", local=False)
    sizes = [(x.device, len(x.jobs), {job.agent.label for job in x.jobs}) for x in batches]
    stacks = [("cuda", 150, {agent}) for agent in ("ppo", "ppo", "reinforce", "reinforce")]
    assert sizes == stacks + [(None, 1, {"softmax"})] * 300


def test_a_stack_that_runs_out_of_memory_is_halved_and_each_job_gets_its_own_run(monkeypatch):
    pytest.importorskip("torch")
    gates = [f"periodic:{every}" for every in (1, 2, 4, 8, 16)]
    grid = {"data": "demo", "agent": "ppo:hidden=8", "gate": gates, "rounds": 64, "seeds": 1}
    plan, whole = plan_of(load(grid)), jobs.try_stack

    def cramped(data, runs, device):
        if len(runs) > 2:
            raise MemoryError
        return whole(data, runs, device)

    monkeypatch.setattr(jobs, "try_stack", cramped)
    (batch,) = batches_of(list(plan.jobs.values()), plan.data, "cuda", local=False)
    outcomes = jobs.work(replace(batch, device="cpu"), cbhf.load("demo"))
    asked = {outcome.key: outcome.measures["questions"] for outcome in outcomes}
    assert [asked[point["key"]] for point in plan.points] == [64, 32, 16, 8, 4]


def test_stacks_and_single_runs_share_the_workers_and_the_folder(tmp_path, monkeypatch):
    pytest.importorskip("torch")

    def stacked_on_the_processor(pending, data, device, local):
        batches = batches_of(pending, data, device, local=False)
        return [replace(batch, device=batch.device and "cpu") for batch in batches]

    monkeypatch.setattr("cbhf.study.runner.batches_of", stacked_on_the_processor)
    grid = {
        "data": "demo",
        "agent": ["softmax", "ppo:hidden=8,dtype=float64"],
        "gate": "periodic:4",
    }
    grid |= {"rounds": 96, "seeds": 2, "evaluations": 2}
    found = study.sweep(grid, tmp_path, device="cuda", jobs=2)
    for row in found.iter_rows(named=True):
        settings = {key: row[key] for key in ("agent", "gate", "rounds", "seed")}
        run = cbhf.simulate(cbhf.load("demo"), **settings, evaluate_every=48)
        assert (row["questions"], row["reward"]) == (24, run.summary["reward"])
        assert row["evaluation_sampled"] == pytest.approx(run.curve["sampled"].to_list(), rel=1e-4)
    assert study.estimate(grid, tmp_path).reused == 4


def test_an_absent_device_is_refused_before_anything_runs(tmp_path):
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match="cuda:99"):
        study.sweep(SMALL, tmp_path / "out", device="cuda:99")
    assert not (tmp_path / "out").exists()


def test_a_study_runs_in_built_in_environments_and_in_ones_own(own):
    code = "class Coin:\n def sample(self, rounds, rng): return [rng.random((len(rounds), 2))] * 2"
    Path(f"{own}_world.py").write_text(code)
    data = [{"name": "linear", "noise": [0.1, 2]}, f"{own}_world:Coin", Logistic(actions=3)]
    found = study.sweep({"data": data, "rewards": "none", "rounds": 150, "seeds": 1}, "out", jobs=1)
    assert found["actions"].to_list() == [5, 5, 2, 3]
    run = cbhf.simulate(Linear(noise=2), rewards="none", rounds=150)
    row = found.row(1, named=True)
    assert (row["pseudo_regret"], row["regret"]) == (
        run.summary["pseudo_regret"],
        run.summary["regret"],
    )
    curve = np.add(row["curve_regret_asked"], row["curve_regret_unasked"])
    assert curve[-1] == pytest.approx(row["pseudo_regret"])
