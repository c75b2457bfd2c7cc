"""The tables of a report: numbers for CSV, and the same as text for the page and LaTeX."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cbhf.study.bound import beside_bound
from cbhf.study.compare import (
    SETTING,
    Runs,
    against_baselines,
    against_worst_expert,
    at_best_quality,
    between,
    between_gates,
    half_interval,
    means,
    percent,
    value,
)
from cbhf.study.spec import MEASURES

# The paper's Table 1 gives 197 for an agent that earns what chance does on Bibtex, 0.015 a round.
TABLE_1_ROUNDS = 200

_HEADER = SETTING[:-1]
_EQUAL_QUESTIONS = (
    "Each gate against another kind of gate that asks as many questions. That kind's value is "
    "interpolated between its settings, and a gate outside their range is left out."
)


class Bold(str):
    """A cell that stands out."""


@dataclass(frozen=True)
class ReportTable:
    """A table of a report.

    Attributes:
        name: The name of its files.
        numbers: What its CSV file holds.
        header, rows: The same as text, for the page and LaTeX.
        labels: How many cells at the start of a row name that row.
        sparse: Whether the other columns are alike and may be empty, so that LaTeX can set them a
            few at a time.
    """

    name: str
    title: str
    caption: str
    numbers: pl.DataFrame
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = len(_HEADER)
    sparse: bool = False


def tables(runs: Runs, series: pl.DataFrame, measure: str) -> Iterator[ReportTable]:
    """The tables that the study has runs for, in the order of the page."""
    yield _summary(series, measure)
    what, best = MEASURES[measure], pl.col("held_out_best")
    lost = pl.col("pseudo_regret") / pl.col("rounds") if measure == "reward" else best - value
    spread = "Mean ± 1 sd over the seeds, and the share of rounds asked. Bold: the row's best."
    regret = f"What {TABLE_1_ROUNDS} rounds offer, less what they earn ({what}). {spread}"
    every = pl.concat([runs.picked, runs.rivals.drop("against")])
    regrets = every.with_columns(value=TABLE_1_ROUNDS * lost)
    reward = f"{what.capitalize()}. {spread}"
    yield _by_quality("table-1", "Regret by expert quality (Table 1)", regret, regrets, -1)
    yield _by_quality("table-2", "Reward by expert quality (Table 2)", reward, every, 1)

    differences = {
        "baselines": ("Against the baselines", against_baselines(runs)),
        "feedback": ("One feedback against another", between(runs.picked, "feedback")),
        "gates": ("Gates at equal questions", between_gates(runs)),
        "experts": ("The best expert against the worst", against_worst_expert(runs.picked)),
    }
    caption = (
        f"The difference ({what}), paired by seed, with its 95% t interval and the share of "
        "rounds that each side asked. Bold: the interval excludes 0. The intervals are not "
        "corrected for the number of comparisons."
    )
    for name, (title, pairs) in differences.items():
        if len(pairs):
            text = f"{_EQUAL_QUESTIONS} {caption}" if name == "gates" else caption
            yield _differences(f"against-{name}", title, text, pairs)
    if len(runs.picked):
        yield _bound(at_best_quality(runs.picked))
    yield _settings(pl.concat([runs.every, runs.baselines.drop("against")]))


def _summary(series: pl.DataFrame, measure: str) -> ReportTable:
    """Series × data sets, for the regret and for the study's measure."""
    data_sets = series["data"].unique(maintain_order=True).to_list()
    blocks, rows = [], []
    for title, column, descending in (
        ("cumulative regret", "pseudo_regret", False),
        (MEASURES[measure], measure, True),
    ):
        table = means(series.with_columns(value=column), ["series", "data"]).drop("gates")
        reach, rank = half_interval(table["sd"], table["seeds"]), pl.col("rank")
        table = table.with_columns(
            low=pl.col("mean") - reach,
            high=pl.col("mean") + reach,
            rank=pl.col("mean").rank(descending=descending).over("data"),
        )
        # A mean over only some of the data sets could not be compared with the others.
        mean_rank = pl.when(pl.len() == len(data_sets)).then(rank.mean()).over("series")
        table = table.with_columns(mean_rank=mean_rank)
        table = table.sort("mean_rank", nulls_last=True, maintain_order=True)
        blocks.append(table.select(pl.lit(title).alias("measure"), pl.all()))
        for (name,), line in table.group_by("series", maintain_order=True):
            cells = {row["data"]: _ranked(row, 3 if descending else 1) for row in line.to_dicts()}
            last = [
                percent(line.select(pl.mean("questions")).item()),
                _spread(line["mean_rank"][0], None, 1),
            ]
            rows.append([title, name, *(cells.get(data, "") for data in data_sets), *last])
    caption = (
        "The mean over the seeds ± half its 95% t interval, with the rank on that data set in "
        "brackets. Bold: the best. Ranks are of the means, whether or not intervals overlap."
    )
    if series.select(pl.n_unique("rounds").over("data").max()).item() > 1:
        caption += " The series differ in length, so do not compare their totals of regret."
    header = ["measure", "series", *data_sets, "asked", "mean rank"]
    return ReportTable("summary", "Summary", caption, pl.concat(blocks), header, rows, 2)


def _ranked(row: dict[str, Any], digits: int) -> str:
    reach = None if row["high"] is None else row["high"] - row["mean"]
    text = f"{_spread(row['mean'], reach, digits)} ({row['rank']:g})"
    return Bold(text) if row["rank"] == 1 else text


def _bound(runs: pl.DataFrame) -> ReportTable:
    """The measured regret over each term of the paper's bound, at three times in each run."""
    times = {"T/100": 0.01, "T/10": 0.1, "T": 1.0}
    numbers: list[dict[str, Any]] = []
    for setting, seeds in runs.group_by(SETTING, maintain_order=True):
        for term in beside_bound(seeds):
            row = dict(zip(SETTING, setting, strict=True)) | {"rounds": term.name}
            for name, share in times.items():
                at = share * term.rounds[-1]
                regret, bound = (
                    float(np.interp(at, term.rounds, curve))
                    for curve in (term.regret.mean(axis=0), term.bound)
                )
                row[name] = regret / bound if bound and at >= term.rounds[0] else None
            numbers.append(row)
    rows = [[*_labels(x), x["rounds"], *(_spread(x[t], None, 2) for t in times)] for x in numbers]
    caption = (
        "The mean regret of the unasked or the asked rounds, divided by its term of Eq. 10 with "
        "the constant 1, after a hundredth, a tenth and all of the run. A term holds only if this "
        "ratio stays bounded. An empty cell means that the term is 0, or the run too short."
    )
    table, header = (
        pl.DataFrame(numbers, infer_schema_length=None),
        [*_HEADER, "q", "rounds", *times],
    )
    return ReportTable("bound", "Regret over the paper's bound", caption, table, header, rows, 6)


def _by_quality(name: str, title: str, caption: str, runs: pl.DataFrame, sign: int) -> ReportTable:
    """`sign` is 1 where more is better."""
    first = [pl.col("index").min().over(SETTING[:depth]) for depth in (1, 2)]
    table = means(runs, SETTING).with_row_index().sort(*first, "index").drop("index")
    qualities = table["quality"].unique().sort(nulls_last=True).to_list()
    score = sign * pl.col("mean")
    top = ((score == score.max()) & (pl.len() > 1)).over(_HEADER)
    cells: dict[tuple[str, ...], dict[float | None, str]] = {}
    for row in table.with_columns(top=top).iter_rows(named=True):
        text = f"{_spread(row['mean'], row['sd'], 2 + sign)} ({percent(row['questions'])})"
        line = cells.setdefault((*_labels(row)[:-1],), dict.fromkeys(qualities, ""))
        line[row["quality"]] = Bold(text) if row["top"] else text
    rows = [[*labels, *line.values()] for labels, line in cells.items()]
    header = [*_HEADER, *("no q" if q is None else f"q = {q:g}" for q in qualities)]
    return ReportTable(name, title, caption, table, header, rows, sparse=True)


def _differences(name: str, title: str, caption: str, pairs: pl.DataFrame) -> ReportTable:
    rows = []
    for row in pairs.iter_rows(named=True):
        known = row["low"] is not None
        interval = f"{_signed(row['low'])} to {_signed(row['high'])}" if known else ""
        clear = Bold if known and row["low"] * row["high"] > 0 else str
        sizes = [clear(_signed(row["difference"])), interval, percent(row["questions"])]
        rest = [percent(row["their_questions"]), str(row["seeds"])]
        rows.append([*_labels(row), row["against"], *sizes, *rest])
    header = ["q", "against", "difference", "95% interval", "asked", "they asked", "seeds"]
    return ReportTable(name, title, caption, pairs, [*_HEADER, *header], rows, 6)


def _settings(runs: pl.DataFrame) -> ReportTable:
    measures = [*MEASURES, "regret", "regret_asked", "regret_unasked", "pseudo_regret"]
    table = runs.group_by(SETTING, maintain_order=True).agg(
        pl.col("rounds").first(),
        pl.len().alias("seeds"),
        pl.col("share").mean().alias("questions"),
        pl.col(measures).mean(),
        pl.col(measures).std().name.suffix("_sd"),
    )
    shown = [name for name in MEASURES if table[name].count()]
    rows = [
        [*_labels(row), f"{row['rounds']:,}", str(row["seeds"]), percent(row["questions"])]
        + [_spread(row[name], row[f"{name}_sd"], 3) for name in shown]
        for row in table.iter_rows(named=True)
    ]
    header = [*_HEADER, "q", "rounds", "seeds", "asked", *(MEASURES[name] for name in shown)]
    caption = "Mean ± 1 sd over the seeds, with no threshold picked."
    return ReportTable("settings", "Every setting", caption, table, header, rows, 5)


def _labels(row: dict[str, Any]) -> list[str]:
    quality = "" if row["quality"] is None else f"{row['quality']:g}"
    return [*(row[name] or "" for name in _HEADER), quality]


def _spread(mean: float | None, sd: float | None, digits: int) -> str:
    return " ± ".join(f"{number:.{digits}f}" for number in (mean, sd) if number is not None)


def _signed(number: float) -> str:
    return f"{number:+.3f}".replace("-", "−")
