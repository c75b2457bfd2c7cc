"""A report: from a results folder to its page, figures and tables."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from cbhf._support.arguments import choice
from cbhf._support.atomic import replacing
from cbhf._support.messages import counted
from cbhf._support.table_export import write_table
from cbhf.study.compare import AGENT, BEST, MAX_COMPARED, Runs
from cbhf.study.figures import MAX_AGENTS, MAX_FEEDBACKS, figures
from cbhf.study.latex import latex
from cbhf.study.page import page
from cbhf.study.report_options import ReportOptions
from cbhf.study.results_folder import ResultsFolder
from cbhf.study.series import MAX_DEFAULT_SERIES, series_of
from cbhf.study.spec import MEASURES
from cbhf.study.tables import tables


def write_report(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None,
    measure: str | None,
    width: float | None,
) -> tuple[Path, list[str]]:
    """Write report.html, figures/ and tables/. Return the page, and notes on missing runs."""
    store = ResultsFolder(folder)
    points, outdated = store.current()
    latest = points.sort("swept").row(-1, named=True)
    measure = measure or latest["measure"]
    choice("measure", measure, MEASURES)
    planned = store.measured(points)
    if not len(finished := planned.drop_nulls("questions")):
        raise ValueError(f"{store.path}: no run of its study has finished")
    if lacking := finished.filter(pl.col(measure).is_null())["data"].to_list():
        remedy = "Sweep with evaluations = 1, or choose" if "sampled" in measure else "Choose"
        raise ValueError(f"measure: runs on {lacking[0]} have no {measure}. {remedy} another")
    # A study of baselines alone has nothing to hold them against.
    finished = finished.with_columns(pl.col("baseline") & ~pl.col("baseline").all().over("data"))

    options = ReportOptions.of(
        json.loads(latest["report"]) | ({} if width is None else {"width": width})
    )
    runs = Runs.of(finished, measure, options.names)
    series = series_of(runs, options)
    drawn, tabled = (
        list(figures(runs, series, measure, options)),
        list(tables(runs, series, measure)),
    )
    gaps = list(_gaps(planned, outdated))
    facts = [*_facts(runs, series, finished, measure), *gaps]
    files = {
        "report.html": page(
            latest["title"], facts, drawn, tabled, captioned=options.captions
        ).encode()
    }
    files |= {
        f"figures/{x.name}.{form}": getattr(x, form) for x in drawn for form in ("png", "pdf")
    }
    files |= {f"tables/{table.name}.tex": latex(table).encode() for table in tabled}
    sheets = {f"tables/{table.name}.csv": table.numbers for table in tabled}

    folder = store.path if out is None else Path(out).expanduser()
    for name in ("figures", "tables"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, numbers in sheets.items():
        write_table(numbers, folder / name)
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    _remove_outdated(folder, {*files, *sheets})
    return folder / "report.html", gaps


def _facts(runs: Runs, series: pl.DataFrame, finished: pl.DataFrame, measure: str) -> Iterator[str]:
    size = counted(finished["key"].n_unique(), "distinct run")
    yield f"{size}, by cbhf {finished['version'][0]}. The measure is {MEASURES[measure]}."
    for (name,), some in finished.group_by("data", maintain_order=True):
        lengths = " or ".join(f"{rounds:,}" for rounds in some["rounds"].unique().sort())
        about = f"{some['actions'][0]:,} actions, checksum {some['checksum'][0][:12]}"
        counts = some.group_by("agent").agg(pl.col("seed").n_unique())["seed"].unique().sort()
        seeds = " or ".join([*map(str, counts[:-1]), counted(counts[-1], "seed")])
        yield f"{name} ({about}): {lengths} rounds, {seeds}."
    if BEST in runs.picked["gate"]:
        yield (
            f'"{BEST}" is, for each seed, the threshold that did best on the other seeds, among '
            "those that can ask."
        )
    if (runs.every.select(AGENT).unique()["data"].unique_counts() > MAX_AGENTS).any():
        yield f"The figures show the first {MAX_AGENTS} agents of a data set, and the tables all."
    if series["series"].n_unique() == MAX_DEFAULT_SERIES:
        yield f"The summary shows {MAX_DEFAULT_SERIES} series. Others can be chosen under [report]."
    if runs.every["feedback"].n_unique() > MAX_FEEDBACKS:
        yield f"Where each feedback has its own panel, the first {MAX_FEEDBACKS} are shown."
    if max(runs.picked[name].n_unique() for name in ("gate_kind", "feedback")) > MAX_COMPARED:
        yield f"The first {MAX_COMPARED} kinds of gate and feedbacks are compared with the rest."


def _gaps(planned: pl.DataFrame, outdated: int) -> Iterator[str]:
    if missing := planned.filter(pl.col("questions").is_null())["key"].n_unique():
        yield f"Missing: {counted(missing, 'planned run')}, unfinished or failed."
    if outdated:
        reason = "a later sweep had other data, code or rounds"
        yield f"Left out: {counted(outdated, 'earlier run')}, because {reason}."


def _remove_outdated(folder: Path, written: set[str]) -> None:
    """Remove what the last report wrote and this one did not, and nothing else."""
    listing = folder / ".report-files"
    before = listing.read_text("utf-8").splitlines() if listing.exists() else []
    for path in [*folder.glob("figures/*"), *folder.glob("tables/*")]:
        if (name := path.relative_to(folder).as_posix()) in before and name not in written:
            path.unlink()
    with replacing(listing) as draft:
        draft.write_text("\n".join(["# version 1", *sorted(written), ""]), "utf-8")
