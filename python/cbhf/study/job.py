"""One run of a study, and what is kept of it. This is all that a worker does."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from cbhf import __version__
from cbhf._support.faults import reason
from cbhf.data.dataset import Dataset
from cbhf.neural.stack import plan_stacks, try_stack
from cbhf.simulation.problem import AnyDataset, Data, Order, mean_rewards
from cbhf.simulation.rewards import Rewards
from cbhf.simulation.run import Run, simulate
from cbhf.study.parts import RESOLVERS, StudyPart

CURVE_POINTS = 25

StudyData = AnyDataset | StudyPart
"""A data set, or an environment in the form in which it is sent to a worker."""


def unpacked(data: StudyData) -> Data:
    """The data set or the environment, as `simulate` takes it."""
    found: Data = data.spec() if isinstance(data, StudyPart) else data
    return found


@dataclass(frozen=True, eq=False)
class Job:
    """The arguments of one simulation. Jobs with the same `key` give the same result."""

    key: str
    checksum: str
    """The checksum of the data."""
    agent: StudyPart
    gate: StudyPart
    feedback: StudyPart
    expert: StudyPart
    rewards: Rewards
    order: Order
    rounds: int
    evaluations: int
    seed: int

    @property
    def parts(self) -> tuple[StudyPart, StudyPart, StudyPart, StudyPart]:
        """In the order that `simulate` takes them."""
        return self.agent, self.gate, self.feedback, self.expert

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments of `simulate`."""
        every = -(-self.rounds // self.evaluations) if self.evaluations else None
        parts = {kind: part.spec() for kind, part in zip(RESOLVERS, self.parts, strict=True)}
        plan = {"rounds": self.rounds, "rewards": self.rewards, "evaluate_every": every}
        return {**parts, **plan, "order": self.order, "seed": self.seed}


@dataclass(frozen=True)
class JobBatch:
    """What a worker is handed: one job, or several that a `device` trains as a stack."""

    jobs: Sequence[Job]
    device: str | None = None
    version: str = __version__

    @property
    def checksum(self) -> str:
        """The checksum of the data that all its jobs share."""
        return self.jobs[0].checksum

    def failed(self, error: str) -> list["JobResult"]:
        """The same error for every job."""
        return [JobResult(job.key, error=error) for job in self.jobs]


@dataclass(frozen=True)
class JobResult:
    """A run's measures, or why there are none."""

    key: str
    measures: dict[str, Any] | None = None
    error: str | None = None


def work(batch: JobBatch, sent: StudyData) -> list[JobResult]:
    """Run a batch, in as many stacks as the device's memory calls for."""
    if batch.version != __version__:
        return batch.failed(f"the worker has cbhf {__version__}, not {batch.version}")
    try:
        data = unpacked(sent)
        if batch.device is None:
            return _attempt(batch, data)
        groups = plan_stacks(data, [job.arguments() for job in batch.jobs], batch.device)
    except Exception as error:
        return batch.failed(reason(error))
    stacks = [replace(batch, jobs=[batch.jobs[place] for place in group]) for group in groups]
    return [outcome for stack in stacks for outcome in _attempt(stack, data)]


def _attempt(batch: JobBatch, data: Data) -> list[JobResult]:
    """Run a batch. A stack that fails is halved, until it fits in memory or one job is to blame."""
    started = time.perf_counter()
    try:
        given = [job.arguments() for job in batch.jobs]
        if batch.device is None:
            runs: Sequence[Run | ValueError] = [simulate(data, **given[0])]
        else:
            runs = try_stack(data, given, batch.device)
    except (Exception, SystemExit) as error:
        if len(batch.jobs) == 1:
            return batch.failed(reason(error))
    else:
        seconds = (time.perf_counter() - started) / len(runs)
        where = {"device": batch.device or "cpu", "wall_seconds": seconds}
        return [
            JobResult(job.key, error=reason(run))
            if isinstance(run, ValueError)
            else JobResult(job.key, _measures(run) | where)
            for job, run in zip(batch.jobs, runs, strict=True)
        ]
    halves = batch.jobs[: len(batch.jobs) // 2], batch.jobs[len(batch.jobs) // 2 :]
    return [outcome for half in halves for outcome in _attempt(replace(batch, jobs=half), data)]


def _measures(run: Run) -> dict[str, Any]:
    """The summary, with running totals of the questions and the pseudo-regret."""
    marks = _curve_rounds(run.summary["rounds"])
    asked, regret = run.columns["asked"], run.columns["pseudo_regret"]

    def total(values: Any, kind: type = np.float64) -> Any:
        return np.add.reduceat(values, marks[:-1], dtype=kind).cumsum().tolist()

    scored, greedy, sampled = ([point[at] for point in run._curve] for at in range(3))
    test, best = run.test, None
    if len(test):
        best = (mean_rewards(test) if isinstance(test, Dataset) else test.mean_rewards())[1]
    return run.summary | {
        "held_out_sampled": sampled[-1] if sampled else None,
        "held_out_best": best,
        "curve_round": marks[1:].tolist(),
        "curve_questions": total(asked, np.int64),
        "curve_regret_asked": total(regret * asked),
        "curve_regret_unasked": total(regret * ~asked),
        "evaluation_round": scored,
        "evaluation_greedy": greedy,
        "evaluation_sampled": sampled,
    }


@lru_cache(16)
def _curve_rounds(rounds: int) -> Any:
    """Rounds from 0 to the last, that suit both a linear and a logarithmic axis."""
    even = np.linspace(0, rounds, CURVE_POINTS + 1)
    early = np.geomspace(min(10, rounds), rounds, CURVE_POINTS)
    return np.unique(np.concatenate([even, early]).round().astype(np.int64))
