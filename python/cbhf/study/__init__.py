"""Studies: a grid of simulations, run once each and resumed, and its figures and tables.

Workers import this package, so whatever needs polars or Matplotlib is imported where it is used.
"""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from cbhf._support.messages import counted
from cbhf.study.filters import Filters, filtered
from cbhf.study.plan import plan_of
from cbhf.study.spec import StudyLike

if TYPE_CHECKING:
    import polars as pl

    from cbhf.study.timing import SweepEstimate

__all__ = ["FailedRunsWarning", "estimate", "report", "results", "sweep"]

Folder = str | os.PathLike[str]


class FailedRunsWarning(UserWarning):
    """Some runs of a sweep failed. The others were kept."""


def sweep(
    study: StudyLike,
    out: Folder,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    progress: bool = False,
    **only: Unpack[Filters],
) -> "pl.DataFrame":
    """Run what the folder `out` lacks of a study, and give a row for each of its points.

    A run that failed has null measures, and its reason under `error`.

    Args:
        study: A TOML file, "paper", or a mapping with the keys of such a file.
        out: The results folder.
        jobs: How many processes to use; by default, one for each core.
        scheduler: The address of a Dask scheduler, whose workers are used instead.
        device: "cuda" trains the policy agents in stacks on a GPU.
        progress: Show counts and a progress bar on standard error.
        only: `data`, `agent`, `grid`, `rounds` and `seeds` narrow the study.

    >>> import tempfile
    >>> study = {"data": "demo", "gate": ["never", "periodic:10"], "rounds": 200, "seeds": 2}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sweep(study, folder, jobs=1)["questions"].to_list()
    [0, 0, 20, 20]
    """
    from cbhf.study.results_folder import ResultsFolder
    from cbhf.study.runner import run_study

    done = run_study(filtered(study, **only), out, jobs, scheduler, device, progress=progress)
    if failures := done.failures():
        message = f"{counted(len(failures), 'run')} failed; the first: {failures[0]}"
        warnings.warn(message, FailedRunsWarning, stacklevel=2)
    return done.results(ResultsFolder(out))


def estimate(
    study: StudyLike, out: Folder | None = None, **only: Unpack[Filters]
) -> "SweepEstimate":
    """Count a study's runs, and time short trials of those that `out` lacks. Nothing is written.

    >>> counts = estimate({"data": "demo", "gate": "never", "expert": [0.3, 0.9], "seeds": 3})
    >>> counts.points, counts.runs
    (6, 3)
    """
    from cbhf.study.sweep_state import Sweep
    from cbhf.study.timing import SweepEstimate

    return SweepEstimate.of(Sweep.of(plan_of(filtered(study, **only)), out))


def results(folder: Folder) -> "pl.DataFrame":
    """A row for each finished point that has been swept into `folder`, and is not outdated."""
    from cbhf.study.results_folder import SETTINGS, ResultsFolder

    store = ResultsFolder(folder)
    return store.measured(store.current()[0].select(*SETTINGS)).drop_nulls("questions")


def report(
    folder: Folder,
    out: Folder | None = None,
    *,
    measure: str | None = None,
    width: float | None = None,
) -> Path:
    """Write report.html, figures/ and tables/ for the results in `folder`.

    Args:
        folder: The results folder of a sweep.
        out: Where to write. By default, into `folder`.
        measure: "held_out", "held_out_sampled" or "reward". By default, the study's own.
        width: The width of the figures in inches. By default, the study's own, or 7.

    Returns:
        The path of report.html.
    """
    from cbhf.study.reporting import write_report

    return write_report(folder, out, measure, width)[0]
