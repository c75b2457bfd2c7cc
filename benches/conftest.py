"""Benchmarks: each times cbhf beside its peer in one run, and the ratios are printed at the end."""

import os
import time
from pathlib import Path

import pytest

LINES = []


@pytest.fixture(scope="session")
def shared():
    """Gives the path of a file of outside data, or skips."""
    folder = Path(os.environ.get("CBHF_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

    def find(name):
        if not (folder / name).exists():
            pytest.skip(f"{folder / name} is missing: set CBHF_TEST_DATA")
        return folder / name

    return find


@pytest.fixture
def report():
    """Adds a line, such as a latency or a size, to what is printed at the end."""
    return LINES.append


def rate(job, work):
    """Work a second. A job that returns a float has timed itself, and left its set-up out."""
    started = time.perf_counter()
    seconds = job()
    return work / (seconds if isinstance(seconds, float) else time.perf_counter() - started)


@pytest.fixture
def race(benchmark, report):
    """Times `ours` and, in turn with it, `peer`; reports the best rate of each, and the ratio.

    `work` is what one call does, in `unit`s; a slow peer may do less, `peer_work`. Options:
    `target` (the ratio to reach), `peer_name`, `repeats`, `peer_repeats`. Returns our rate.
    Use it once in a test.
    """

    def run(name, ours, peer=None, *, work=1, peer_work=None, unit="rounds", **options):
        ours_rates, peer_rates = [], []

        def time_peer():
            if peer and len(peer_rates) < options.get("peer_repeats", 3):
                peer_rates.append(rate(peer, peer_work or work))

        benchmark.pedantic(
            lambda: ours_rates.append(rate(ours, work)),
            setup=time_peer,
            rounds=options.get("repeats", 5),
        )
        line = f"{name:<58} {max(ours_rates):>13,.1f} {unit}/s"
        if peer:
            ratio, target = max(ours_rates) / max(peer_rates), options.get("target")
            line += f" | {options.get('peer_name', 'peer')} {max(peer_rates):,.1f} | {ratio:,.2f}x"
            if target:
                line += f" | target {target:,}x {'met' if ratio >= target else 'MISSED'}"
        report(line)
        return max(ours_rates)

    return run


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("rates and ratios")
    for line in LINES:
        terminalreporter.write_line(line)
