"""A sweep as it is shown on standard error."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from cbhf._support.messages import counted, shown
from cbhf.study.job import JobResult
from cbhf.study.sweep_state import Sweep

MAX_FAILURES = 20


@contextmanager
def progress_bar(sweep: Sweep, workers: int) -> Iterator[Callable[[Sequence[JobResult]], None]]:
    """Print the counts. Yields a function that advances a bar and prints any failures."""
    for note in sweep.plan.notes:
        _say(f"note: {note}")
    _say(sweep.counts() + f" on {counted(workers, 'worker')}" * bool(sweep.pending))
    if not workers:
        _say("Waiting for a worker to join the scheduler.")
    remaining = TimeRemainingColumn(elapsed_when_finished=True)
    bar = Progress(
        *(BarColumn(), MofNCompleteColumn(), "runs", remaining),
        console=Console(stderr=True),
        disable=not sweep.pending,
        speed_estimate_period=600,
    )
    task, failed = bar.add_task("", total=len(sweep.pending)), 0

    def advance(outcomes: Sequence[JobResult]) -> None:
        nonlocal failed
        bar.advance(task, len(outcomes))
        for outcome in outcomes:
            if outcome.error and (failed := failed + 1) <= MAX_FAILURES:
                _say(f"failed: {sweep.described(outcome.key, outcome.error)}")

    try:
        with bar:
            yield advance
    except KeyboardInterrupt:
        _say("Stopped. The finished runs are kept, and the same command goes on from here.")
        raise


def _say(line: str) -> None:
    print(shown(line), file=sys.stderr)
