"""The runner beside a bare loop over `simulate`, two workers beside one, and a large report."""

import itertools
import subprocess
import sys
import time

import joblib
import polars as pl
import pytest

import cbhf
from cbhf import study
from cbhf.study.plan import plan_of
from cbhf.study.results_folder import ResultsFolder
from cbhf.study.spec import load

ONCE = {"repeats": 1, "peer_repeats": 1}


@pytest.fixture
def sweep(tmp_path):
    """Runs `cbhf sweep` on a study's text, start-up and all, into a fresh folder."""
    folders = itertools.count()

    def run(text, jobs):
        (tmp_path / "study.toml").write_text(text)
        command = [sys.executable, "-m", "cbhf", "sweep", "study.toml", "--jobs", str(jobs)]
        out = ["--out", str(next(folders))]
        subprocess.run(command + out, cwd=tmp_path, check=True, capture_output=True)

    return run


def seeds_for(seconds, data, rounds):
    """How many runs fill that time, so that a benchmark is as long on any machine."""
    started = time.perf_counter()
    for seed in range(3):
        cbhf.simulate(data, rounds=rounds, seed=seed)
    return 2 * round(1.5 * seconds / (time.perf_counter() - started))


@pytest.mark.parametrize(("size", "rounds"), [("short", 2000), ("long", 50_000)])
def test_the_runner_beside_a_bare_loop(race, shared, tmp_path, size, rounds):
    data = cbhf.read(shared("bibtex"))
    seeds = seeds_for(8, data, rounds)
    grid = {"data": data, "rounds": rounds, "seeds": seeds}

    def loop():
        for seed in range(seeds):
            cbhf.simulate(data, rounds=rounds, seed=seed)

    name = f"study.sweep, one worker, {seeds} {size} runs on Bibtex"
    options = {"work": seeds, "unit": "runs", "peer_name": "a loop", "target": 0.91, **ONCE}
    race(name, lambda: study.sweep(grid, tmp_path, jobs=1), loop, **options)


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="it needs two cores")
def test_two_workers_beside_one(race, sweep):
    seeds = seeds_for(20, cbhf.load("demo"), 20_000)
    text = f'data = "demo"\nrounds = 20000\nseeds = {seeds}'
    options = {"work": seeds, "unit": "runs", "peer_name": "one worker", "target": 1.8, **ONCE}
    name = f"cbhf sweep, two workers, {seeds} runs"
    race(name, lambda: sweep(text, 2), lambda: sweep(text, 1), **options)


def test_a_report_on_the_whole_paper(race, report, tmp_path):
    """Every point of `paper` gets the measures of one of a few real runs, in files of five."""
    grid = {"data": "demo", "gate": "entropy:2", "rounds": 500, "evaluations": 5, "seeds": 37}
    real = study.sweep(grid, tmp_path / "real").to_dicts()
    demo, names = cbhf.load("demo"), ["bibtex", "mediamill", "delicious", "yahoo"]
    sizes = zip(names, [159, 101, 983, 26], strict=True)
    sources = {name: cbhf.Dataset(demo.features[:k], list(map(str, range(k)))) for name, k in sizes}
    plan, store = (
        plan_of(load({"extends": "paper", "source": sources})),
        ResultsFolder(tmp_path / "paper"),
    )
    store.add_plan(plan.points, plan.study)
    points = {point["key"]: point for point in plan.points}.values()
    runs = [run | point for run, point in zip(itertools.cycle(real), points, strict=False)]
    for first in range(0, len(runs), 5):
        store.add_runs(runs[first : first + 5])

    name = f"study.report, {len(runs):,} runs"
    rate = race(name, lambda: study.report(store.path), work=len(runs), unit="runs", **ONCE)
    report(f"{name}: {len(runs) / rate:.1f} s (target: under 60 s for 5,000)")
    assert pl.read_csv(store.path / "tables" / "settings.csv")["seeds"].min() == 5
