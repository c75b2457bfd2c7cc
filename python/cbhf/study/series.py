"""The series of a report: the settings that its leading figures and its summary table compare."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from cbhf._support.messages import quoted, some
from cbhf.study.compare import AGENT, SETTING, Runs, at_best_quality
from cbhf.study.report_options import ReportOptions

MAX_DEFAULT_SERIES = 12

_DESCRIPTIONS = {
    "gate": pl.col("gate"),
    "feedback": pl.col("feedback"),
    "quality": pl.format("q = {}", "quality"),
}


def series_of(runs: Runs, options: ReportOptions) -> pl.DataFrame:
    """The runs of each series, with its name in the column `series`.

    On each data set, a series is a single setting, so its runs differ only in their seeds.
    """
    rivals = runs.rivals.drop("against")
    if not options.series:
        return _default_series(runs, rivals)
    candidates = pl.concat([runs.picked, runs.every, rivals])
    selected = (
        _selected(candidates, name, selection, options.names).with_columns(series=pl.lit(name))
        for name, selection in options.series.items()
    )
    return pl.concat(selected)


def shared_settings(runs: pl.DataFrame, among: Iterable[str] = tuple(_DESCRIPTIONS)) -> str:
    """A sentence on those settings that all the runs share, but for baselines and no expert."""
    ours, titles = runs.filter("asks", ~pl.col("baseline")), {"gate_kind": "gate", "quality": "q ="}
    among = [
        "gate_kind" if name == "gate" and ours[name].n_unique() > 1 else name for name in among
    ]
    shared = [
        f"{titles.get(name, name)} {ours[name][0]}"
        for name in among
        if ours[name].n_unique() == 1 and ours[name][0] is not None
    ]
    return f"Unless the legend says otherwise: {'; '.join(shared)}." if shared else ""


def _default_series(runs: Runs, rivals: pl.DataFrame) -> pl.DataFrame:
    """Each agent's first setting with its best expert. A single agent has all its settings."""
    picked, descriptions = at_best_quality(runs.picked), _DESCRIPTIONS
    chosen = pl.concat([picked, rivals])
    if runs.every["agent"].n_unique() > 1:
        quality = pl.col("quality")
        best = picked.filter(quality.eq_missing(quality.max().over(AGENT)))
        chosen = _first_setting(pl.concat([best, rivals]), [*AGENT, "baseline"])
        # An agent stays one series though its gate has another setting on each data set.
        settings = pl.col("gate").n_unique().over("agent", "gate_kind", "baseline")
        gate = pl.when(settings > 1).then("gate_kind").otherwise("gate")
        descriptions = descriptions | {"gate": gate}
    ours = chosen.filter(~pl.col("baseline"))
    varied = [
        text
        for name, text in descriptions.items()
        if (ours if name == "gate" else ours.filter("asks")).select(text).n_unique() > 1
    ]
    own_name = pl.concat_str("agent", *varied, separator=" · ", ignore_nulls=True)
    baseline_names = runs.baselines.select(*SETTING, "against").unique()
    chosen = chosen.join(
        baseline_names, on=SETTING, how="left", nulls_equal=True, maintain_order="left"
    )
    name = pl.when("baseline").then(pl.format("{} (baseline)", "against")).otherwise(own_name)
    chosen = chosen.with_columns(series=name).drop("against")
    first = chosen["series"].unique(maintain_order=True).head(MAX_DEFAULT_SERIES)
    return chosen.filter(pl.col("series").is_in(first.implode()))


def _selected(
    runs: pl.DataFrame, name: str, selection: Mapping[str, Any], names: Mapping[str, str]
) -> pl.DataFrame:
    """The first setting that fits `selection` on each data set, with its best expert."""
    for key, wanted in selection.items():
        column = pl.col(key)
        if key == "quality":
            found = runs.filter(column == wanted)
        else:
            text = names.get(wanted, str(wanted))
            found = runs.filter(column == text)
            if not len(found):  # A name without settings, such as "budget", fits any settings.
                with_settings = column.str.starts_with(f"{text}:") | column.str.starts_with(
                    f"{text},"
                )
                found = runs.filter(with_settings)
        if not len(found):
            known = some([str(x) for x in runs[key].drop_nulls().unique(maintain_order=True)])
            problem = f"no run has the {key} {quoted(wanted)}; there are {known}"
            raise ValueError(f"report.series.{name}: {problem}")
        runs = found
    first = _first_setting(at_best_quality(runs), ["data"])
    return first.unique(["data", "seed"], keep="first", maintain_order=True)


def _first_setting(runs: pl.DataFrame, among: list[str]) -> pl.DataFrame:
    return runs.filter(pl.col(x).eq_missing(pl.col(x).first().over(among)) for x in SETTING)
