"""Reading logs, learning from them and judging policies, beside Vowpal Wabbit's tools."""

import json
import re
import subprocess
import sys
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import cbhf
from cbhf.logs import Log, evaluate, read

ACTIONS, WORDS, PER_ROW, EXPLORE = 100, 2000, 10, 0.3
SIZES = [10_000, 1_000_000]
PEER_ROUNDS = 20_000
VW = "--cb", str(ACTIONS), "--cb_force_legacy", "--quiet"


@cache
def rounds(size, seed=0):
    """Ten words a context, and the first settles the right action. The logger may know it."""
    random = np.random.default_rng(seed)
    stride = WORDS // PER_ROW
    words = random.integers(stride, size=(size, PER_ROW)) + np.arange(PER_ROW) * stride
    right = words[:, 0] % ACTIONS
    favourite = np.where(words[:, 1] % 2, right, words[:, 2] % ACTIONS)
    played = np.where(random.random(size) < EXPLORE, random.integers(ACTIONS, size=size), favourite)
    chances = EXPLORE / ACTIONS + (1 - EXPLORE) * (played == favourite)
    return words, played, (played == right).astype(float), chances


def log_of(size, seed=0):
    words, *columns = rounds(size, seed)
    entries = np.ones(words.size, np.float32), words.ravel(), np.arange(size + 1) * PER_ROW
    return Log(sparse.csr_array(entries, (size, WORDS)), *columns, actions=ACTIONS)


@pytest.fixture(scope="module")
def policy():
    return cbhf.Bandit(ACTIONS).fit_log(log_of(20_000, seed=1))


@pytest.fixture(scope="module")
def vw_file(tmp_path_factory):
    @cache
    def write(size):
        words, played, rewards, chances = rounds(size)
        label = pl.format(
            "{}:{}:{} |", pl.Series(played + 1), pl.Series(-rewards), pl.Series(chances)
        )
        lines = pl.select(pl.concat_str(label, *map(pl.Series, words.T), separator=" "))
        lines.write_csv(path := tmp_path_factory.mktemp("logs") / "log.vw", include_header=False)
        return path

    return write


@pytest.mark.parametrize("size", SIZES)
def test_evaluate_uniform(race, size):
    """The peer gives IPS, its normalised form and one interval; ours, all four intervals."""
    pytest.importorskip("estimators.bandits")
    from estimators.bandits import gaussian, ips, snips

    log, (_, _, rewards, chances) = log_of(size), rounds(PEER_ROUNDS)

    def theirs():
        parts = [ips.Estimator(), snips.Estimator(), gaussian.Interval()]
        for chance, reward in zip(chances.tolist(), rewards.tolist(), strict=True):
            for part in parts:
                part.add_example(chance, reward, 1 / ACTIONS)
        return [part.get() for part in parts]

    options = {"peer_work": PEER_ROUNDS, "peer_name": "vw-estimators"}
    name = f"evaluate uniform, no reward model, {size:,} rounds"
    race(name, lambda: evaluate(log, "uniform", reward_model=False), theirs, work=size, **options)


@pytest.mark.parametrize("size", SIZES)
def test_evaluate_a_bandit(race, policy, size):
    log = log_of(size)
    name = f"evaluate a bandit, {size:,} rounds, 100 actions"
    race(name, lambda: evaluate(log, policy), work=size, repeats=2)


@pytest.mark.parametrize("size", SIZES)
def test_read_vw(race, vw_file, size):
    vowpalwabbit, path = pytest.importorskip("vowpalwabbit"), vw_file(size)
    fewer = min(size, 100_000)
    arguments = ["-d", str(vw_file(fewer)), *VW, "--noop"]
    race(
        f"read VW text, {size:,} rounds",
        lambda: read(path),
        lambda: vowpalwabbit.Workspace(arg_list=arguments).finish(),
        work=size,
        peer_work=fewer,
        peer_name="VW --noop",
        repeats=2,
    )


@pytest.mark.parametrize("size", [10_000, 100_000])
def test_fit_log(race, vw_file, size):
    """From the same file. VW makes one pass, and ours as many as its agent asks for."""
    vowpalwabbit, path = pytest.importorskip("vowpalwabbit"), vw_file(size)
    arguments = ["-d", str(path), *VW]
    race(
        f"fit_log from VW text, {size:,} rounds, 100 actions",
        lambda: cbhf.Bandit(ACTIONS).fit_log(path),
        lambda: vowpalwabbit.Workspace(arg_list=arguments).finish(),
        work=size,
        peer_name="VW --cb",
        repeats=2,
    )


@pytest.fixture(scope="module")
def candidate_files(tmp_path_factory):
    """10,000 rounds of 10 candidates with 5 features each, as `--cb_adf` text and as dsjson."""
    random, blocks, events = np.random.default_rng(0), [], []
    for rows in random.normal(size=(10_000, 11, 5)).round(3).tolist():
        user, *items = (dict(zip("abcde", row, strict=True)) for row in rows)
        played = int(random.integers(10))
        cost = -int(user["a"] * items[played]["a"] > 0)
        shared, *lines = (" ".join(f"{k}:{x}" for k, x in one.items()) for one in (user, *items))
        lines = [f"0:{cost}:0.1 " * (at == played) + f"|i {one}" for at, one in enumerate(lines)]
        blocks.append("\n".join([f"shared |u {shared}", *lines, "\n"]))
        label = {"_label_cost": cost, "_label_probability": 0.1, "_labelIndex": played}
        label |= {"a": [(played + at) % 10 + 1 for at in range(10)], "p": [0.1] * 10}
        context = {"u": user, "_multi": [{"i": item} for item in items]}
        events.append(json.dumps({**label, "_label_Action": played + 1, "c": context}) + "\n")
    folder = tmp_path_factory.mktemp("candidates")
    (folder / "log.vw").write_text("".join(blocks))
    (folder / "log.json").write_text("".join(events))
    return folder


@pytest.mark.parametrize("job", ["fit_log", "evaluate"])
@pytest.mark.parametrize("name", ["log.vw", "log.json"])
def test_candidates(race, candidate_files, name, job):
    """VW makes one pass, in which it learns and also estimates its own reward by IPS."""
    vowpalwabbit, path = pytest.importorskip("vowpalwabbit"), candidate_files / name
    arguments = ["-d", str(path), "--cb_adf", "-q", "ui", "--quiet"]
    arguments += ["--dsjson"] * (name == "log.json")
    bandit = cbhf.Bandit().fit_log(read(path)[:500])
    jobs = {
        "fit_log": lambda: cbhf.Bandit().fit_log(path),
        "evaluate": lambda: evaluate(path, bandit, in_sample=True),
    }
    race(
        f"{job}, 10,000 rounds of 10 candidates, {name}",
        jobs[job],
        lambda: vowpalwabbit.Workspace(arg_list=arguments).finish(),
        work=10_000,
        peer_name="VW --cb_adf",
        repeats=2,
    )


@pytest.mark.parametrize("size", SIZES)
def test_the_command(race, report, vw_file, policy, tmp_path, size):
    policy.save(tmp_path / "policy.cbhf")
    # Linux's own figure: getrusage would give the peak of the process that started this one.
    script = (
        "import pathlib, sys; from cbhf.cli import main; code = main(sys.argv[1:]);"
        "status = pathlib.Path('/proc/self/status');"
        "print(status.exists() and status.read_text()); sys.exit(code)"
    )
    arguments = ["evaluate", vw_file(size), "--policy", tmp_path / "policy.cbhf"]
    printed = []

    def command():
        printed.append(subprocess.check_output([sys.executable, "-c", script, *arguments]))

    race(f"cbhf evaluate, a bandit on VW text, {size:,} rounds", command, work=size, repeats=1)
    if peak := re.search(rb"VmHWM:\s*(\d+)", printed[-1]):
        report(f"  its peak memory: {int(peak[1]) / 1024:,.0f} MiB")
