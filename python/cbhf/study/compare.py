"""The statistics of a report: means over seeds, picked thresholds and paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl
from scipy.special import stdtrit

AGENT = ["data", "agent"]
SETTING = [*AGENT, "gate", "feedback", "quality"]
BEST = "entropy, best λ"
ALONE = "no expert"
MAX_COMPARED = 12
"""So many gates or feedbacks are held against all the others; every pair would be too many."""

value = pl.col("value")


@dataclass(frozen=True)
class Runs:
    """Finished runs by their role in a comparison, with the columns that `labelled` adds."""

    every: pl.DataFrame
    """All but the baselines."""
    picked: pl.DataFrame
    """Those whose gate can ask, with one entropy threshold for each seed where it can be picked."""
    alone: pl.DataFrame
    """Each agent with no expert."""
    baselines: pl.DataFrame
    """These and `alone` also have the name that they go by as a rival, `against`."""

    @classmethod
    def of(cls, results: pl.DataFrame, measure: str) -> Self:
        """The runs of `results`, judged by the column `measure`."""
        runs = labelled(results, measure)
        every = _once(runs.filter(~pl.col("baseline")))
        never = every.filter(~pl.col("asks")).with_columns(gate=pl.lit(ALONE))
        alone = _once(_less_idle(never)).with_columns(against="gate")
        details = [_where_varied(name, pl.col(name), AGENT) for name in SETTING[2:]]
        name = pl.concat_str("agent", *details, separator=", ", ignore_nulls=True)
        baselines = _once(_less_idle(runs.filter("baseline"))).with_columns(against=name)
        return cls(every, pick_thresholds(every.filter("asks")), alone, baselines)

    @property
    def rivals(self) -> pl.DataFrame:
        """What the others are held against."""
        return pl.concat([self.alone, self.baselines])

    def of_agent(self, data: str, agent: str) -> Self:
        """One agent's runs on one data set, and the baselines there."""
        ours = (self.every, self.picked, self.alone)
        every, picked, alone = (frame.filter(data=data, agent=agent) for frame in ours)
        return type(self)(every, picked, alone, self.baselines.filter(data=data))


def labelled(results: pl.DataFrame, measure: str) -> pl.DataFrame:
    """Adds `value`, the `share` of rounds asked, and the gate that was `tried`.

    `agent` and `feedback` take on any other setting that varies among them, so that no mean is
    ever taken over anything but seeds. A threshold has one spelling, its first.
    """
    extras = {
        "preset": pl.format("{} preset", "preset"),
        "rounds": pl.format("{} rounds", "rounds"),
        "rewards": pl.col("rewards").replace("", None),
    }
    varied = [_where_varied(name, text, ["data", "agent"]) for name, text in extras.items()]
    expert = pl.col("expert").str.replace(r"^simulated:[^,]*,?", "").replace("", None)
    threshold = pl.col("threshold")
    gate = pl.when(threshold.is_null()).then("gate").otherwise(pl.first("gate").over(threshold))
    return results.with_columns(
        agent=pl.concat_str("agent", *varied, separator=", ", ignore_nulls=True),
        feedback=pl.concat_str("feedback", expert, separator=", ", ignore_nulls=True),
        gate=gate,
        tried=gate,
        value=measure,
        share=pl.col("questions") / pl.col("rounds"),
    )


def pick_thresholds(runs: pl.DataFrame) -> pl.DataFrame:
    """For each seed, keep the threshold that does best on the other seeds.

    A seed has no say in its own pick, so luck in the search does not inflate what is reported.
    With one threshold, or one seed, there is no pick, and each threshold keeps its own name.
    """
    group: list[str | pl.Expr] = [*AGENT, "feedback", "quality", pl.col("threshold").is_null()]
    others = ((value.sum() - value) / (pl.len() - 1)).over(*group, "threshold").fill_nan(None)
    can_pick = (pl.col("threshold").n_unique() > 1) & (pl.col("seed").n_unique() > 1)
    # Rounding keeps a seed's own value from breaking a tie through the last bit of the sum.
    rank = pl.col("others").round(12).rank("ordinal", descending=True).over(*group, "seed")
    index = pl.col("index")
    return (
        runs.with_row_index()
        .with_columns(others=others, can_pick=can_pick.over(*group))
        .with_columns(index=pl.when("can_pick").then(index.min().over(*group)).otherwise(index))
        .filter(~pl.col("can_pick") | (rank == 1))
        .sort("index", "seed")
        .with_columns(gate=pl.when("can_pick").then(pl.lit(BEST)).otherwise("gate"))
        .drop("index", "others", "can_pick")
    )


def at_best_quality(runs: pl.DataFrame) -> pl.DataFrame:
    """The runs with the best expert that each gate and feedback had."""
    quality = pl.col("quality")
    return runs.filter(quality.eq_missing(quality.max().over(SETTING[:-1])))


def means(runs: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The `mean` and `sd` of the value over the seeds, and the mean share of `questions`."""
    return runs.group_by(by, maintain_order=True).agg(
        mean=value.mean(),
        sd=value.std(),
        questions=pl.col("share").mean(),
        seeds=pl.len(),
        gates=pl.col("tried").unique().sort().str.join(" "),
    )


def paired(ours: pl.DataFrame, theirs: pl.DataFrame, on: Sequence[str]) -> pl.DataFrame:
    """Each setting of `ours` less each of `theirs` that shares `on`, seed by seed.

    `low` and `high` bound the 95% Student's t interval of the mean `difference`; one seed gives
    none. `theirs` is named by its column `against`.
    """
    other = theirs.select(*on, "seed", "against", their_value=value, their_share="share")
    pairs = ours.join(other, on=[*on, "seed"], nulls_equal=True, maintain_order="left_right")
    difference = value - pl.col("their_value")
    table = pairs.group_by(*SETTING, "against", maintain_order=True).agg(
        difference=difference.mean(),
        error=difference.std() / pl.len().sqrt(),
        questions=pl.col("share").mean(),
        their_questions=pl.col("their_share").mean(),
        seeds=pl.len(),
    )
    t = pl.Series(stdtrit(table["seeds"].to_numpy() - 1.0, 0.975), nan_to_null=True)
    middle, reach = pl.col("difference"), t * table["error"]
    table = table.with_columns(low=middle - reach, high=middle + reach)
    sizes = ["difference", "low", "high", "questions", "their_questions", "seeds"]
    return table.select(*SETTING, "against", *sizes)


def against_baselines(runs: Runs) -> pl.DataFrame:
    """Each setting against its own agent with no expert, and against each baseline."""
    tables = [paired(runs.picked, runs.alone, AGENT), paired(runs.picked, runs.baselines, ["data"])]
    return _in_order(pl.concat(tables), runs.picked)


def between(runs: pl.DataFrame, column: str) -> pl.DataFrame:
    """Settings that differ in `column` alone: each of the first few against all after it."""
    same = [name for name in SETTING if name != column]
    order = pl.Enum(runs[column].unique(maintain_order=True))
    place = pl.col(column).cast(order).to_physical().rank("dense").over(same)
    pairs = paired(runs.filter(place <= MAX_COMPARED), runs.with_columns(against=column), same)
    return pairs.filter(pl.col(column).cast(order) < pl.col("against").cast(order))


def against_worst_expert(runs: pl.DataFrame) -> pl.DataFrame:
    """The best expert of each gate and feedback against its worst."""
    quality, group = pl.col("quality"), SETTING[:-1]
    several = runs.filter(quality.drop_nulls().n_unique().over(group) > 1)
    worst = several.filter(quality == quality.min().over(group))
    named = worst.with_columns(against=pl.format("q = {}", quality))
    return paired(at_best_quality(several), named, group)


def _once(runs: pl.DataFrame) -> pl.DataFrame:
    """Points that share a run, such as those of `expert = 1` and `1.0`, count as one seed."""
    return runs.unique([*SETTING, "seed"], keep="first", maintain_order=True)


def _less_idle(runs: pl.DataFrame) -> pl.DataFrame:
    """Where nothing is asked, neither the feedback nor the expert counts."""
    return runs.with_columns(pl.when("asks").then(name).alias(name) for name in SETTING[3:])


def _in_order(table: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    settings = runs.select(SETTING).unique(maintain_order=True)
    return settings.join(table, on=SETTING, nulls_equal=True, maintain_order="left_right")


def _where_varied(column: str, text: pl.Expr, among: Sequence[str]) -> pl.Expr:
    return pl.when(pl.col(column).n_unique().over(among) > 1).then(text.cast(pl.String))
