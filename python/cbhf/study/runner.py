"""Starting a sweep: check the study, choose its workers, and run what the results folder lacks."""

import os
from contextlib import closing, nullcontext

from cbhf._support.arguments import count
from cbhf.study.plan import plan_of
from cbhf.study.pool import LocalWorkers
from cbhf.study.progress import progress_bar
from cbhf.study.results_folder import ResultsFolder
from cbhf.study.spec import Study
from cbhf.study.stacks import batches_of
from cbhf.study.sweep_state import Sweep, Workers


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
            sweep.run(ResultsFolder(out), batches, workers, advance)
    return sweep


def _workers(jobs: int | None, scheduler: str | None) -> Workers:
    if scheduler is None:
        return LocalWorkers(processes(jobs))
    if jobs is not None:
        raise ValueError("jobs: with a scheduler, its workers decide how many runs go at once")
    from cbhf.study.cluster import DaskWorkers

    return DaskWorkers(scheduler)


def processes(jobs: int | None) -> int:
    """How many to run on this machine: by default, one for each core."""
    if jobs not in (None, -1):
        return count("jobs", jobs, 1, 1024)
    from joblib import cpu_count  # Unlike the standard library, it knows a container's share.

    return int(cpu_count())
