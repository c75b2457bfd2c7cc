"""The default agent, the round and the live bandit, beside Vowpal Wabbit."""

import json
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import cbhf
import vw


def generated(rows, actions, features, values, seed=0):
    """Rows of `values` features each, a few of which tell the label."""
    draws = np.random.default_rng(seed)
    right = draws.integers(actions, size=rows)
    labels = sparse.csr_array((np.ones(rows), right, np.arange(rows + 1)), (rows, actions))
    if values == features:
        centres = draws.normal(size=(actions, features))
        matrix = centres[right] + draws.normal(size=(rows, features))
    else:
        indices = (draws.random((rows, values)) ** 3 * features).astype(np.int32)
        indices[:, 0] = right * 7919 % features
        arrays = (np.ones(rows * values), indices.ravel(), np.arange(rows + 1) * values)
        matrix = sparse.csr_array(arrays, (rows, features))
    data = cbhf.Dataset(matrix, labels)
    return cbhf.Dataset(data.features, labels, test=data.take(np.arange(10)))


def loop(data, **settings):
    return lambda: cbhf.simulate(data, **settings).summary["seconds"]


def fastest_driver(data, folder, rows):
    """VW's driver on a binary cache, in whichever of its settings is fastest here."""
    data, path = data.take(np.arange(min(rows, len(data)))), folder / "rows.vw"
    labelled = zip(vw.labels(data), vw.lines(data), strict=True)
    path.write_text(
        "".join(f"{each[0] + 1 if len(each) else 1} {line}\n" for each, line in labelled)
    )

    def seconds(options):
        started = time.perf_counter()
        vw.drive(path, len(data.actions), f"--cache_file {folder / 'cache'} {options}")
        return time.perf_counter() - started

    seconds("")
    kinds = ("ips", "dm", "ips --sgd", "dm --sgd")
    best = min((f"--cb_type {kind}" for kind in kinds), key=seconds)
    return {"peer": lambda: seconds(best), "peer_work": len(data), "peer_name": f"VW {best[10:]}"}


@pytest.mark.parametrize(
    ("name", "target"), [("bibtex", 10), ("delicious", 25), ("yahoo-arts", None), ("scene", None)]
)
def test_simulate(race, shared, tmp_path, name, target):
    data = cbhf.read(shared(name))
    peer = fastest_driver(data, tmp_path, 5000)
    race(f"simulate, {name}", loop(data), **peer, work=len(data), target=target, repeats=15)


@pytest.mark.parametrize(
    ("rows", "actions", "features", "values"),
    [
        (50_000, 2, 5, 5),
        (5000, 50, 768, 768),
        (50_000, 20, 1_000_000, 30),
        (50_000, 100, 10_000, 1),
        (1000, 20, 100_000, 5000),
        (1000, 10_000, 5000, 30),
    ],
)
def test_simulate_shapes(race, tmp_path, rows, actions, features, values):
    data = generated(rows, actions, features, values)
    name = f"simulate, {actions:,} actions, {values:,} of {features:,} features"
    race(name, loop(data), **fastest_driver(data, tmp_path, rows // 2), work=rows)


@pytest.mark.parametrize(
    ("rows", "values"), [(200, 40), (20_000, 40), (200_000, 40), (20_000, 400)]
)
def test_time_grows_with_the_work(race, rows, values):
    data = generated(rows, 100, 5000, values)
    name = f"whole simulate call, {rows:,} rows of {values}"
    race(name, lambda: cbhf.simulate(data), work=data.features.nnz, unit="values", repeats=3)


@pytest.mark.parametrize(
    "settings",
    [
        {"gate": gate}
        for gate in ("entropy:2.5", "periodic:10", "random:0.1", "first:0.1", "always", "never")
    ]
    + [{"feedback": "ar"}, {"feedback": "rm"}, {"rewards": cbhf.Rewards(delay=500)}],
    ids=str,
)
def test_gates_and_feedback(race, shared, settings):
    data = cbhf.read(shared("bibtex"))
    (value,) = settings.values()
    name = "rewards 500 rounds late" if "rewards" in settings else value
    race(f"simulate, bibtex, {name}", loop(data, **settings), work=len(data))


def test_the_command(race, shared):
    command = [sys.executable, "-m", "cbhf", "run", shared("bibtex"), "--json"]
    run = lambda: json.loads(subprocess.run(command, capture_output=True, check=True).stdout)  # noqa: E731
    race("cbhf run bibtex, start to end", run, unit="commands", repeats=3)


def letter(shared):
    frame = pl.read_csv(shared("letter/train.csv.gz"))
    return cbhf.Dataset(frame.drop("label").to_numpy(), frame["label"].to_list())


@pytest.mark.parametrize(("name", "target"), [("bibtex", 20), ("letter", 5)])
def test_decide_and_reward(race, shared, name, target):
    data = letter(shared) if name == "letter" else cbhf.read(shared(name))
    rows = [data.features[[row]] for row in range(len(data))]
    right, text = [set(each.tolist()) for each in vw.labels(data)], vw.lines(data)[:2000]

    def ours():
        bandit = cbhf.Bandit(len(data.actions))
        for row, labels in zip(rows, right, strict=True):
            decision = bandit.decide(row)
            bandit.reward(decision, float(decision.action in labels))

    def peer():
        model = vw.workspace(len(data.actions), "--cb_type ips")
        for line, labels in zip(text, right, strict=False):
            policy = model.predict(line)
            action = policy.index(probability := max(policy))
            model.learn(f"{action + 1}:{-int(action in labels)}:{probability} {line}")
        model.finish()

    race(
        f"decide + reward, {name}",
        ours,
        peer,
        work=len(rows),
        peer_work=2000,
        peer_name="VW",
        target=target,
        repeats=10,
    )


def test_batches(race, shared):
    data = cbhf.read(shared("bibtex"))
    batches = [data.features[row : row + 244] for row in range(0, len(data), 244)]

    def ours():
        bandit = cbhf.Bandit(len(data.actions))
        for batch in batches:
            bandit.reward_batch(bandit.decide_batch(batch), np.arange(244) % 2)

    race("decide_batch + reward_batch, bibtex", ours, work=len(data))


@pytest.mark.parametrize("name", ["scene", "bibtex", "delicious"])
@pytest.mark.parametrize("job", ["save", "load"])
def test_save_and_load(race, shared, tmp_path, name, job):
    bandit, path = cbhf.simulate(cbhf.read(shared(name))).bandit, tmp_path / "saved"
    bandit.save(path)
    size = path.stat().st_size / 1e6
    work = bandit.save if job == "save" else cbhf.Bandit.load
    race(f"{job}, {name}, {size:.1f} MB", lambda: work(path), work=size, unit="MB")


@pytest.mark.parametrize("start", [["-c", "import cbhf"], ["-m", "cbhf", "--help"]], ids=" ".join)
def test_start_up(race, start):
    def python(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments], capture_output=True, check=True)

    peer = python("-c", "import scipy.sparse")
    options = {"unit": "starts", "peer_name": "import scipy.sparse", "peer_repeats": 5}
    race(" ".join(start[1:]), python(*start), peer, target=0.67, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_stays_flat(report):
    code = """
import cbhf, numpy as np
bandit, rows = cbhf.Bandit(10), list(np.random.default_rng(0).normal(size=(1000, 8)))
for round in range(10_000_000):
    decision = bandit.decide(rows[round % 1000], id=round)
    if round % 4:  # A quarter are never rewarded, and no question is answered.
        bandit.reward(decision, float(decision.action == round % 10))
    if round + 1 in (1_000_000, 10_000_000):
        print(int(open("/proc/self/statm").read().split()[1]) * 4096 // 10**6)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, text=True)
    report("memory after 1 and 10 million live rounds: {} and {} MB".format(*done.stdout.split()))
