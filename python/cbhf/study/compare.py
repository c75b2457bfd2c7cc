"""The statistics of a report: means over seeds, picked thresholds and paired differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import stdtrit

AGENT = ["data", "agent"]
SETTING = [*AGENT, "gate", "feedback", "quality"]
BEST = "entropy, best λ"
ALONE = "no expert"
MAX_COMPARED = 12
"""This many gates or feedbacks are compared with all the others. Every pair would be too many."""
SAME_SPENDING = 0.05
"""Two gates have spent the same if their numbers of questions differ by at most this share."""
_KIND = r"^([^:]+(?::[A-Za-z_]\w*)?)(?::|$)"
"""Matches a name, or module:Class, without its settings."""

value = pl.col("value")


@dataclass(frozen=True)
class Runs:
    """Finished runs by their role in a comparison, with the columns that `labelled` adds.

    Attributes:
        every: All the runs but the baselines'.
        picked: Those whose gate can ask, with one entropy threshold picked for each seed.
        alone: Each agent's runs with no expert.
        baselines: The runs of the grids that are marked as baselines. These and `alone` have the
            further column `against`, which is their name in a comparison.
    """

    every: pl.DataFrame
    picked: pl.DataFrame
    alone: pl.DataFrame
    baselines: pl.DataFrame

    @classmethod
    def of(cls, results: pl.DataFrame, measure: str, names: Mapping[str, str] = {}) -> Self:
        """The runs of `results`, judged by the column `measure`, and renamed by `names`."""
        runs = labelled(results, measure, names)
        every = _without_duplicates(runs.filter(~pl.col("baseline")))
        never = every.filter(~pl.col("asks")).with_columns(gate=pl.lit(ALONE))
        alone = _without_duplicates(_without_unused_settings(never)).with_columns(against="gate")
        details = [_where_varied(name, pl.col(name), AGENT) for name in SETTING[2:]]
        name = pl.concat_str("agent", *details, separator=", ", ignore_nulls=True)
        baselines = _without_duplicates(
            _without_unused_settings(runs.filter("baseline"))
        ).with_columns(against=name)
        return cls(every, pick_thresholds(every.filter("asks")), alone, baselines)

    @property
    def rivals(self) -> pl.DataFrame:
        """The runs that the others are compared with: no expert, and the baselines."""
        return pl.concat([self.alone, self.baselines])

    def of_agent(self, data: str, agent: str) -> Self:
        """One agent's runs on one data set, and the baselines there."""
        ours = (self.every, self.picked, self.alone)
        every, picked, alone = (frame.filter(data=data, agent=agent) for frame in ours)
        return type(self)(every, picked, alone, self.baselines.filter(data=data))

    def of_feedback(self, feedback: str) -> Self:
        """The runs with one feedback, and all the rivals."""
        every, picked = (runs.filter(feedback=feedback) for runs in (self.every, self.picked))
        return replace(self, every=every, picked=picked)


def labelled(results: pl.DataFrame, measure: str, names: Mapping[str, str]) -> pl.DataFrame:
    """Add the columns `value`, `share` (of rounds asked), `tried` (the gate) and `gate_kind`.

    `agent` and `feedback` take on any other setting that varies among them, so that no mean is
    ever taken over anything but seeds. A threshold has one spelling, its first.
    """
    extras = {
        "preset": pl.format("{} preset", "preset"),
        "rounds": pl.format("{} rounds", "rounds"),
        "rewards": pl.col("rewards").replace("", None),
        "order": pl.format("{} order", "order"),
    }
    varied = [_where_varied(name, text, ["data", "agent"]) for name, text in extras.items()]
    expert = pl.col("expert").str.replace(r"^simulated:[^,]*,?", "").replace("", None)
    threshold = pl.col("threshold")
    gate = pl.when(threshold.is_null()).then("gate").otherwise(pl.first("gate").over(threshold))
    results = results.with_columns(gate=gate, gate_kind=pl.col("gate").str.extract(_KIND))
    for column in ("data", "agent", "gate", "feedback"):
        renamed = results[column].replace(dict(names))
        if renamed.n_unique() < results[column].n_unique():
            raise ValueError(f"report.names: two of the study's {column} entries get the same name")
        results = results.with_columns(renamed)
    return results.with_columns(
        agent=pl.concat_str("agent", *varied, separator=", ", ignore_nulls=True),
        feedback=pl.concat_str("feedback", expert, separator=", ", ignore_nulls=True),
        tried="gate",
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


def by_seed(runs: pl.DataFrame, column: str) -> NDArray[np.float64]:
    """A column of lists as a matrix, with a row for each run."""
    return np.array(runs[column].to_list(), dtype=np.float64)


def percent(share: float) -> str:
    """A share of the rounds as text, with a decimal if it is small."""
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def half_interval(sd: pl.Series, seeds: pl.Series) -> pl.Series:
    """Half the width of a mean's 95% Student's t interval. It is null for a single seed."""
    return pl.Series(stdtrit(seeds.to_numpy() - 1.0, 0.975), nan_to_null=True) * sd / seeds.sqrt()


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
    return _differences(pairs)


def _differences(pairs: pl.DataFrame) -> pl.DataFrame:
    difference = value - pl.col("their_value")
    table = pairs.group_by(*SETTING, "against", maintain_order=True).agg(
        difference=difference.mean(),
        sd=difference.std(),
        questions=pl.col("share").mean(),
        their_questions=pl.col("their_share").mean(),
        seeds=pl.len(),
    )
    middle, reach = pl.col("difference"), half_interval(table["sd"], table["seeds"])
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


def between_gates(runs: Runs) -> pl.DataFrame:
    """Each gate against each other kind of gate, at the questions that it really spent.

    On each seed, the other kind's value is interpolated between its two settings that asked just
    less and just more. Nothing is extrapolated, so a gate that spent less or more than all of that
    kind's settings is not compared with it.
    """
    same = [*AGENT, "feedback", "quality", "seed"]
    kinds = runs.picked["gate_kind"].unique(maintain_order=True).head(MAX_COMPARED)
    theirs = (
        runs.every.filter("asks", pl.col("gate_kind").is_in(kinds.implode()))
        .group_by(*same, "share", against="gate_kind", maintain_order=True)
        .agg(value.mean())
        .select(*same, "against", their_share="share", their_value=value)
        .sort("their_share", maintain_order=True)
    )
    others = theirs.select(*same, "against").unique(maintain_order=True)
    ours = (
        runs.picked.select(*SETTING, "seed", "gate_kind", "share", "value")
        .join(others, on=same, nulls_equal=True, maintain_order="left_right")
        .filter(pl.col("gate_kind") != pl.col("against"))
    )
    curves = {
        key: curve.select("their_share", "their_value").to_numpy().T
        for key, curve in theirs.group_by(*same, "against")
    }
    found: list[float | None] = []
    for *key, share in ours.select(*same, "against", "share").rows():
        shares, values = curves[*key,]
        covered = shares[0] * (1 - SAME_SPENDING) <= share <= shares[-1] * (1 + SAME_SPENDING)
        found.append(float(np.interp(share, shares, values)) if covered else None)
    pairs = ours.with_columns(their_value=pl.Series(found, dtype=pl.Float64), their_share="share")
    return _differences(pairs.drop_nulls("their_value"))


def against_worst_expert(runs: pl.DataFrame) -> pl.DataFrame:
    """The best expert of each gate and feedback against its worst."""
    quality, group = pl.col("quality"), SETTING[:-1]
    several = runs.filter(quality.drop_nulls().n_unique().over(group) > 1)
    worst = several.filter(quality == quality.min().over(group))
    named = worst.with_columns(against=pl.format("q = {}", quality))
    return paired(at_best_quality(several), named, group)


def _without_duplicates(runs: pl.DataFrame) -> pl.DataFrame:
    """Points that share a run, such as those of `expert = 1` and `1.0`, count as one seed."""
    return runs.unique([*SETTING, "seed"], keep="first", maintain_order=True)


def _without_unused_settings(runs: pl.DataFrame) -> pl.DataFrame:
    """Where nothing is asked, neither the feedback nor the expert counts."""
    return runs.with_columns(pl.when("asks").then(name).alias(name) for name in SETTING[3:])


def _in_order(table: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    settings = runs.select(SETTING).unique(maintain_order=True)
    return settings.join(table, on=SETTING, nulls_equal=True, maintain_order="left_right")


def _where_varied(column: str, text: pl.Expr, among: Sequence[str]) -> pl.Expr:
    return pl.when(pl.col(column).n_unique().over(among) > 1).then(text.cast(pl.String))
