"""The tables of a report: numbers for CSV, and the same as text for the page and LaTeX."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from cbhf.study import compare
from cbhf.study.compare import SETTING, Runs
from cbhf.study.spec import MEASURES

# The paper's Table 1 gives 197 for an agent that earns what chance does on Bibtex, 0.015 a round.
TABLE_1_ROUNDS = 200

_HEADER = SETTING[:-1]


class Bold(str):
    """A cell that stands out."""


@dataclass(frozen=True)
class Table:
    """`name` is that of its files. The first `labels` cells of a row name it."""

    name: str
    title: str
    caption: str
    numbers: pl.DataFrame
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = len(_HEADER)
    sparse: bool = False
    """The numbers' columns are alike and may be empty, so they can be set a few at a time."""


def tables(runs: Runs, measure: str) -> Iterator[Table]:
    """Those that the study has runs for."""
    what, best = MEASURES[measure], pl.col("held_out_best")
    lost = pl.col("regret") / pl.col("rounds") if measure == "reward" else best - compare.value
    spread = "Mean ± 1 sd over the seeds, and the share of rounds asked. Bold: the row's best."
    regret = f"What {TABLE_1_ROUNDS} rounds offer, less what they earn ({what}). {spread}"
    every = pl.concat([runs.picked, runs.rivals.drop("against")])
    regrets = every.with_columns(value=TABLE_1_ROUNDS * lost)
    reward = f"{what.capitalize()}. {spread}"
    yield _by_quality("table-1", "Regret by expert quality (Table 1)", regret, regrets, -1)
    yield _by_quality("table-2", "Reward by expert quality (Table 2)", reward, every, 1)

    differences = {
        "baselines": ("Against the baselines", compare.against_baselines(runs)),
        "feedback": ("One feedback against another", compare.between(runs.picked, "feedback")),
        "gates": ("One gate against another", compare.between(runs.picked, "gate")),
        "experts": ("The best expert against the worst", compare.against_worst_expert(runs.picked)),
    }
    caption = (
        f"The difference ({what}), paired by seed, with its 95% t interval and the share of "
        "rounds that each side asked. Bold: the interval excludes 0. The intervals are not "
        "corrected for the number of comparisons."
    )
    for name, (title, pairs) in differences.items():
        if len(pairs):
            yield _differences(f"against-{name}", title, caption, pairs)
    yield _settings(pl.concat([runs.every, runs.baselines.drop("against")]))


def _by_quality(name: str, title: str, caption: str, runs: pl.DataFrame, sign: int) -> Table:
    """`sign` is 1 where more is better."""
    first = [pl.col("index").min().over(SETTING[:depth]) for depth in (1, 2)]
    table = compare.means(runs, SETTING).with_row_index().sort(*first, "index").drop("index")
    qualities = table["quality"].unique().sort(nulls_last=True).to_list()
    score = sign * pl.col("mean")
    top = ((score == score.max()) & (pl.len() > 1)).over(_HEADER)
    cells: dict[tuple[str, ...], dict[float | None, str]] = {}
    for row in table.with_columns(top=top).iter_rows(named=True):
        text = f"{_spread(row['mean'], row['sd'], 2 + sign)} ({_share(row['questions'])})"
        line = cells.setdefault((*_labels(row)[:-1],), dict.fromkeys(qualities, ""))
        line[row["quality"]] = Bold(text) if row["top"] else text
    rows = [[*labels, *line.values()] for labels, line in cells.items()]
    header = [*_HEADER, *("no q" if q is None else f"q = {q:g}" for q in qualities)]
    return Table(name, title, caption, table, header, rows, sparse=True)


def _differences(name: str, title: str, caption: str, pairs: pl.DataFrame) -> Table:
    rows = []
    for row in pairs.iter_rows(named=True):
        known = row["low"] is not None
        interval = f"{_signed(row['low'])} to {_signed(row['high'])}" if known else ""
        clear = Bold if known and row["low"] * row["high"] > 0 else str
        sizes = [clear(_signed(row["difference"])), interval, _share(row["questions"])]
        rest = [_share(row["their_questions"]), str(row["seeds"])]
        rows.append([*_labels(row), row["against"], *sizes, *rest])
    header = ["q", "against", "difference", "95% interval", "asked", "they asked", "seeds"]
    return Table(name, title, caption, pairs, [*_HEADER, *header], rows, 6)


def _settings(runs: pl.DataFrame) -> Table:
    measures = [*MEASURES, "regret", "regret_asked", "regret_unasked"]
    table = runs.group_by(SETTING, maintain_order=True).agg(
        pl.col("rounds").first(),
        pl.len().alias("seeds"),
        pl.col("share").mean().alias("questions"),
        pl.col(measures).mean(),
        pl.col(measures).std().name.suffix("_sd"),
    )
    shown = [name for name in MEASURES if table[name].count()]
    rows = [
        [*_labels(row), f"{row['rounds']:,}", str(row["seeds"]), _share(row["questions"])]
        + [_spread(row[name], row[f"{name}_sd"], 3) for name in shown]
        for row in table.iter_rows(named=True)
    ]
    header = [*_HEADER, "q", "rounds", "seeds", "asked", *(MEASURES[name] for name in shown)]
    caption = "Mean ± 1 sd over the seeds, with no threshold picked."
    return Table("settings", "Every setting", caption, table, header, rows, 5)


def _labels(row: dict[str, Any]) -> list[str]:
    quality = "" if row["quality"] is None else f"{row['quality']:g}"
    return [*(row[name] or "" for name in _HEADER), quality]


def _spread(mean: float | None, sd: float | None, digits: int) -> str:
    return " ± ".join(f"{number:.{digits}f}" for number in (mean, sd) if number is not None)


def _signed(number: float) -> str:
    return f"{number:+.3f}".replace("-", "−")


def _share(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"
