"""`cbhf sweep`: run a study."""

import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from cbhf._support.messages import counted, shown
from cbhf.cli.printing import print_notes
from cbhf.cli.table_options import Flag

if TYPE_CHECKING:
    from cbhf.study.spec import Study

Several = Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)]


def sweep(
    study: str,
    /,
    *,
    out: Path | None = None,
    data: Several = (),
    agent: Several = (),
    grid: Several = (),
    rounds: int | None = None,
    seeds: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    dry_run: Flag = False,
) -> int:
    """Run a study: a grid of simulations. Runs that the folder holds already are reused.

    Args:
        study: A TOML file, or "paper" for every experiment of the paper.
        out: The results folder.
        data: Only these data sets. NAME=PATH reads one from a local file or folder.
        agent: Only these agents.
        grid: Only these of the study's grids.
        rounds: At most this many rounds a run.
        seeds: Only the first so many seeds.
        jobs: How many processes to use; by default, one for each core.
        scheduler: The address of a Dask scheduler, whose workers are used instead.
        device: "cuda" trains the policy agents in stacks on a GPU.
        dry_run: Count the runs and estimate their time; write nothing.
    """
    from cbhf.study.filters import filtered
    from cbhf.study.runner import run_study

    started = time.perf_counter()
    chosen = filtered(study, data=data, agent=agent, grid=grid, rounds=rounds, seeds=seeds)
    if dry_run:
        return _dry_run(chosen, out, jobs)
    if out is None:
        raise ValueError("--out is missing: name a folder for the results")
    done = run_study(chosen, out, jobs, scheduler, device, progress=True)
    failed, new = len(done.errors), len(done.pending)
    took = _duration(time.perf_counter() - started)
    reused = len(done.plan.jobs) - new
    print(f"{counted(new - failed, 'run')} done, {reused:,} reused, {failed:,} failed, in {took}.")
    if failed:
        print("The same command tries the failed runs again.")
    if failed < len(done.plan.jobs):
        print(shown(f"For the figures: cbhf report {shlex.quote(str(out))}"))
    return 1 if failed else 0


def _dry_run(study: "Study", out: Path | None, jobs: int | None) -> int:
    from cbhf.study.plan import plan_of
    from cbhf.study.runner import processes
    from cbhf.study.sweep_state import Sweep
    from cbhf.study.timing import SweepEstimate

    cores, planned = processes(jobs), Sweep.of(plan_of(study), out)
    print_notes(planned.plan.notes)
    print(planned.counts(), flush=True)
    estimate = SweepEstimate.of(planned)
    print_notes(f"a trial failed: {failure}" for failure in estimate.failures)
    shared = f"{_duration(estimate.seconds_on(cores))} on {counted(cores, 'core')}"
    alone = f" ({_duration(estimate.seconds)} on one)" * (cores > 1)
    print(f"Estimated time: about {shared}{alone}.")
    return 1 if estimate.failures else 0


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} seconds"
