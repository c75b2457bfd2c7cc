"""How long jobs will take, judged from a short trial of each agent on each data set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Self

from cbhf._support.faults import reason
from cbhf.simulation.problem import Data
from cbhf.simulation.run import simulate
from cbhf.study.job import Job, unpacked
from cbhf.study.sweep_state import Sweep

TRIAL_SECONDS = 0.1


@dataclass(frozen=True)
class SweepEstimate:
    """What a sweep would do.

    Attributes:
        points: The number of combinations of settings and seeds.
        runs: The number of distinct runs. Points that must give the same run share one.
        reused: How many of those the results folder holds already.
        seconds: The time that one core of this machine would take for the rest.
        failures: A line for each trial that failed. Its runs are not counted in `seconds`.
    """

    points: int
    runs: int
    reused: int
    seconds: float
    failures: Sequence[str]

    def seconds_on(self, cores: int) -> float:
        """The time with the runs shared among this many cores."""
        return self.seconds / max(1, min(cores, self.runs - self.reused))

    @classmethod
    def of(cls, sweep: Sweep) -> Self:
        """Try each agent of the pending jobs on each data set."""
        groups, seconds, failures = defaultdict(list), 0.0, []
        for job in sweep.pending:
            groups[job.checksum, job.agent.identity].append(job)
        for (checksum, _), jobs in groups.items():
            try:
                a_round, a_scoring = _trial(
                    job := jobs[len(jobs) // 2], unpacked(sweep.plan.data[checksum])
                )
            except (Exception, SystemExit) as error:
                failures.append(sweep.described(job.key, reason(error)))
            else:
                seconds += sum(a_round * job.rounds + a_scoring * _scorings(job) for job in jobs)
        points, runs = len(sweep.plan.points), len(sweep.plan.jobs)
        return cls(points, runs, runs - len(sweep.pending), seconds, failures)


def _scorings(job: Job) -> int:
    """Passes over the held-out rows: two for each evaluation, and one at the end."""
    return 2 * job.evaluations + 1


def _trial(job: Job, data: Data) -> tuple[float, float]:
    """Seconds for a round, and for a pass over the held-out rows."""
    trial = replace(job, rounds=min(job.rounds, 32), evaluations=min(job.evaluations, 1))
    # The first run pays for imports, so it only sets the length of the second.
    rate = simulate(data, **replace(trial, evaluations=0).arguments()).summary["rounds_per_second"]
    trial = replace(trial, rounds=min(job.rounds, max(256, int(rate * TRIAL_SECONDS))))
    started = perf_counter()
    loop = simulate(data, **trial.arguments()).summary["seconds"]
    return loop / trial.rounds, (perf_counter() - started - loop) / _scorings(trial)
