"""Reading logs, learning from them and judging policies, beside Vowpal Wabbit's tools."""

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
