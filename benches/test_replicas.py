"""One and two replicas on PostgreSQL, beside one server on SQLite, under wrk."""

import csv
import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from service import postgres
from test_service import ACTIONS, CLIENTS, REPORT, ROUNDS, TOKEN, running

SECONDS = 4


def processor_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def load(servers, script, texts):
    """Requests a second at all these servers together, and each server's processor time for one."""
    options = ["-t1", f"-c{CLIENTS}", f"-d{SECONDS}s", "--timeout", "30s", "-s", script]
    processes = [process for _, process in servers]
    before = processor_seconds(processes)
    runs = [
        subprocess.Popen(
            ["wrk", *options, url, "--", texts, TOKEN, "its own"], stdout=subprocess.PIPE, text=True
        )
        for url, _ in servers
    ]
    rate = total = 0
    for run in runs:
        printed = run.communicate()[0]
        requests, micros, _, _, errors = map(int, re.search("RESULT (.*)", printed)[1].split())
        assert errors == 0, printed
        rate, total = rate + 1e6 * requests / micros, total + requests
    return rate, (processor_seconds(processes) - before) / len(servers) / total


@pytest.mark.skipif(not shutil.which("wrk"), reason="wrk is not installed")
@pytest.mark.parametrize("embed", [False, True], ids=["words", "embed"])
def test_replicas(report, shared, tmp_path, embed):
    with shared("banking77/train.csv").open(newline="", encoding="utf-8") as file:
        lines = [json.dumps(row["text"]) for row in csv.DictReader(file)]
    (texts := tmp_path / "texts").write_text("\n".join(lines))
    (script := tmp_path / "load.lua").write_text(ROUNDS + REPORT)
    new = ["--actions", ",".join(ACTIONS), *["--embed"] * embed]
    cores, results = sorted(os.sched_getaffinity(0)), {}
    report(f"decide + reward by HTTP{' with --embed' * embed}, each server held to one core")
    with postgres.running(fsync=True) as database:
        for name, replicas in ("SQLite", 0), ("1 replica", 1), ("2 replicas", 2):
            with ExitStack() as stack:
                store = stack.enter_context(database.database()) if replicas else tmp_path / "r.db"
                serve, servers = ("-m", "cbhf", "serve", store, *new, "--port"), []
                for place in range(max(replicas, 1)):
                    url, _, process = stack.enter_context(
                        running(*serve, core=cores[place % len(cores)])
                    )
                    servers.append((url, process))
                rate, seconds = results[name] = max(load(servers, script, texts) for _ in range(2))
            each = f"{1e6 * seconds:,.0f} µs of each server's processor time a request"
            report(f"  {name:<11} {rate:>7,.0f} requests/s | {each}")
    (one, one_seconds), (two, two_seconds) = results["1 replica"], results["2 replicas"]
    ratios = f"{two / one:.2f}x, and {one_seconds / two_seconds:.2f}x by processor time"
    report(f"  two against one: {ratios}" + " | target 1.6x, where each has a core" * embed)
    # The database and wrk need a core too.
    if embed and len(cores) > 2:
        assert two / one >= 1.6
