"""A sweep in progress: what is pending, what has failed, and writing results as they arrive."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Any, Protocol

import polars as pl

from cbhf._support.messages import counted
from cbhf.study.job import Job, JobBatch, JobResult, StudyData
from cbhf.study.plan import Plan
from cbhf.study.pool import Deliver
from cbhf.study.results_folder import SETTINGS, ResultsFolder

# Runs that finish within this many seconds of one another share a file.
WRITE_EVERY = 0.5


class Workers(Protocol):
    """The processes of this machine, or those of a Dask cluster."""

    size: int

    def start(
        self, batches: Sequence[JobBatch], data: Mapping[str, StudyData], deliver: Deliver
    ) -> None:
        """Begin. `deliver` gets the results of each batch, from another thread."""

    def close(self) -> None:
        """Stop whatever is still running."""


@dataclass
class Sweep:
    """A plan, and how much of it is done.

    Attributes:
        pending: The jobs that the results folder lacked at the start.
        errors: Why a run failed, by its key.
    """

    plan: Plan
    pending: list[Job]
    errors: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, out: str | os.PathLike[str] | None) -> "Sweep":
        """Find what is left to do: with no folder, everything. Nothing is written."""
        done = set() if out is None else ResultsFolder(out).keys()
        return cls(plan, [job for job in plan.jobs.values() if job.key not in done])

    @cached_property
    def settings(self) -> dict[str, dict[str, Any]]:
        """For each job's key, the first point that needs it."""
        return {point["key"]: point for point in reversed(self.plan.points)}

    def counts(self) -> str:
        """A line that counts the points, the runs that are reused and those still to run."""
        points, runs, left = len(self.plan.points), len(self.plan.jobs), len(self.pending)
        needed = f"{counted(points, 'point')}, {counted(runs, 'distinct run')}"
        return f"{needed}: {runs - left:,} reused, {left:,} to run"

    def run(
        self,
        store: ResultsFolder,
        batches: Sequence[JobBatch],
        workers: Workers,
        progress: Callable[[Sequence[JobResult]], object] | None,
    ) -> None:
        """Run what is pending. `progress` is told of outcomes once they are on disk."""
        arrived: SimpleQueue[list[JobResult]] = SimpleQueue()
        fresh: list[JobResult] = []

        def keep() -> None:
            rows = [self.settings[each.key] | each.measures for each in fresh if each.measures]
            if rows:
                store.add_runs(rows)
            self.errors |= {each.key: each.error for each in fresh if each.error}
            if progress and fresh:
                progress(fresh.copy())
            fresh.clear()

        store.add_plan(self.plan.points, self.plan.study)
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

    def results(self, store: ResultsFolder) -> pl.DataFrame:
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


def _gathered(arrived: SimpleQueue[Any], until: float) -> Iterator[Any]:
    while (left := until - time.monotonic()) > 0:
        try:
            yield arrived.get(timeout=left)
        except Empty:
            return
