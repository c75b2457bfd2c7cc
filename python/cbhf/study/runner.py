"""A sweep: run the jobs of a plan that the results folder lacks."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import polars as pl

from cbhf._support.arguments import count
from cbhf._support.messages import counted
from cbhf.study.job import Batch, Job, Outcome
from cbhf.study.plan import Plan, plan_of
from cbhf.study.pool import Pool
from cbhf.study.progress import progress_bar
from cbhf.study.spec import Study
from cbhf.study.stacks import batches_of
from cbhf.study.store import SETTINGS, Store

if TYPE_CHECKING:
    from cbhf.study.cluster import Cluster

# Runs that finish within this many seconds of one another share a file.
WRITE_EVERY = 0.5


@dataclass
class Sweep:
    """A plan, and how far it has come."""

    plan: Plan
    pending: list[Job]
    errors: dict[str, str] = field(default_factory=dict)
    """By the key of the run that failed."""

    @classmethod
    def of(cls, plan: Plan, out: str | os.PathLike[str] | None) -> "Sweep":
        """Find what is left to do: with no folder, everything. Nothing is written."""
        done = set() if out is None else Store(out).keys()
        return cls(plan, [job for job in plan.jobs.values() if job.key not in done])

    @cached_property
    def settings(self) -> dict[str, dict[str, Any]]:
        """For each job's key, the first point that needs it."""
        return {point["key"]: point for point in reversed(self.plan.points)}

    def counts(self) -> str:
        """What there is to do, and what is spared."""
        points, runs, left = len(self.plan.points), len(self.plan.jobs), len(self.pending)
        needed = f"{counted(points, 'point')}, {counted(runs, 'distinct run')}"
        return f"{needed}: {runs - left:,} reused, {left:,} to run"

    def run(
        self,
        store: Store,
        batches: Sequence[Batch],
        workers: "Pool | Cluster",
        progress: Callable[[Sequence[Outcome]], object] | None,
    ) -> None:
        """Run what is pending. `progress` is told of outcomes once they are on disk."""
        arrived: SimpleQueue[list[Outcome]] = SimpleQueue()
        fresh: list[Outcome] = []

        def keep() -> None:
            rows = [self.settings[each.key] | each.measures for each in fresh if each.measures]
            if rows:
                store.add_runs(rows)
            self.errors |= {each.key: each.error for each in fresh if each.error}
            if progress and fresh:
                progress(fresh.copy())
            fresh.clear()

        store.add_plan(self.plan.points, self.plan.study.title, self.plan.study.measure)
        try:
            workers.start(batches, self.plan.data, arrived.put)
            left = len(self.pending)
            while left:
                for outcomes in _gathered(arrived, time.monotonic() + WRITE_EVERY):
                    fresh += outcomes
                    if not (left := left - len(outcomes)):
                        break
                keep()
        except KeyboardInterrupt:
            while not arrived.empty():
                fresh += arrived.get()
            keep()
            raise

    def results(self, store: Store) -> pl.DataFrame:
        """A row for each point of the plan."""
        error = pl.col("key").replace_strict(self.errors, default=None, return_dtype=pl.String)
        points = store.measured(pl.DataFrame(self.plan.points, SETTINGS))
        return points.with_columns(error=error)

    def failures(self) -> list[str]:
        """A line for each run that failed."""
        return [self.described(key, error) for key, error in self.errors.items()]

    def described(self, key: str, error: str) -> str:
        """A run's settings, and what went wrong."""
        names = "{data}, {agent}, {gate}, {feedback}, {expert}, seed {seed}"
        return f"{names.format_map(self.settings[key])}: {error}"


def run_study(
    study: Study,
    out: str | os.PathLike[str],
    jobs: int | None,
    scheduler: str | None,
    device: str,
    *,
    progress: bool,
) -> Sweep:
    """Check everything, then run what `out` lacks."""
    with closing(_workers(jobs, scheduler)) as workers:
        sweep = Sweep.of(plan_of(study), out)
        batches = batches_of(sweep.pending, sweep.plan.data, device, local=scheduler is None)
        with progress_bar(sweep, workers.size) if progress else nullcontext() as advance:
            sweep.run(Store(out), batches, workers, advance)
    return sweep


def _workers(jobs: int | None, scheduler: str | None) -> "Pool | Cluster":
    if scheduler is None:
        return Pool(processes(jobs))
    if jobs is not None:
        raise ValueError("jobs: with a scheduler, its workers decide how many runs go at once")
    from cbhf.study.cluster import Cluster

    return Cluster(scheduler)


def processes(jobs: int | None) -> int:
    """How many to run on this machine: by default, one for each core."""
    if jobs not in (None, -1):
        return count("jobs", jobs, 1, 1024)
    from joblib import cpu_count  # Unlike the standard library, it knows a container's share.

    return int(cpu_count())


def _gathered(arrived: SimpleQueue[Any], until: float) -> Iterator[Any]:
    while (left := until - time.monotonic()) > 0:
        try:
            yield arrived.get(timeout=left)
        except Empty:
            return
