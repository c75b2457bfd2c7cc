"""A results folder. `runs/` holds what was measured, and `plans/` what each sweep asked for.

Each file is written whole or not at all, and a file of runs never changes. So sweeps can share a
folder, and folders can be copied into one another.
"""

import os
import secrets
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from cbhf._support.atomic import replacing
from cbhf.study.modules import digest
from cbhf.study.spec import Study

FORMAT = 2
"""Format 1 had whole numbers in its curves of regret, and no pseudo-regret, order or report."""

SETTINGS = pl.Schema(
    {
        **dict.fromkeys(["data", "agent", "gate", "feedback", "expert"], pl.String()),
        **dict.fromkeys(["threshold", "quality"], pl.Float64()),
        **dict.fromkeys(["seed", "rounds", "evaluations", "actions"], pl.Int64()),
        **dict.fromkeys(["asks", "baseline"], pl.Boolean()),
        **dict.fromkeys(["preset", "rewards", "order", "checksum", "version", "key"], pl.String()),
        "sources": pl.List(pl.String),
    }
)
_REWARDS = ("reward", "held_out", "held_out_sampled", "held_out_best")
_REGRETS = ("regret", "regret_asked", "regret_unasked")
_TIMES = ("seconds", "rounds_per_second", "wall_seconds")
RESULTS = pl.Schema(
    {
        "questions": pl.Int64(),
        **dict.fromkeys([*_REWARDS, *_REGRETS], pl.Float64()),
        **{f"pseudo_{name}": pl.Float64() for name in _REGRETS},
        **dict.fromkeys(_TIMES, pl.Float64()),
        "window": pl.Int64(),
        "device": pl.String(),
        **dict.fromkeys(["curve_round", "curve_questions"], pl.List(pl.Int64)),
        **dict.fromkeys(["curve_regret_asked", "curve_regret_unasked"], pl.List(pl.Float64)),
        "evaluation_round": pl.List(pl.Int64),
        **dict.fromkeys(["evaluation_greedy", "evaluation_sampled"], pl.List(pl.Float64)),
    }
)
_ABOUT_THE_SWEEP = ("title", "measure", "report", "swept")
_AGENT = ["data", "agent", "preset"]
_POINT = [*_AGENT, "rewards", "order", "rounds", "gate", "feedback", "expert", "seed"]


class ResultsFolder:
    """The results folder at `path`, which need not exist yet."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        if self.path.exists() and not self.path.is_dir():
            raise NotADirectoryError(f"{path}: is a file, not a folder of results")

    def keys(self) -> set[str]:
        """The keys of the finished runs."""
        return {key for frame in self._read("runs", ["key"]) for key in frame["key"]}

    def add_plan(self, points: Sequence[Mapping[str, Any]], study: Study) -> None:
        """Note that a sweep of these points begins."""
        name = digest(repr([tuple(point[key] for key in _POINT) for point in points]).encode())
        about = {
            "title": pl.lit(study.title),
            "measure": pl.lit(study.measure),
            "report": pl.lit(study.report.to_json()),
            "swept": pl.lit(time.time_ns()),
        }
        self._write("plans", name, pl.DataFrame(points, SETTINGS).with_columns(**about))

    def add_runs(self, runs: Sequence[Mapping[str, Any]]) -> None:
        """Keep these runs, each with its settings and measures."""
        frame = pl.DataFrame(runs, pl.Schema(SETTINGS | RESULTS))
        self._write("runs", secrets.token_hex(8), frame)

    def measured(self, points: pl.DataFrame) -> pl.DataFrame:
        """The points with the measures of their runs, which are null where there is none."""
        empty = pl.DataFrame(schema={"key": pl.String, **RESULTS})
        runs = pl.concat([empty, *self._read("runs", empty.columns)]).unique("key")
        return points.join(runs, on="key", how="left", maintain_order="left")

    def current(self) -> tuple[pl.DataFrame, int]:
        """The points of every sweep but those that a later one outdates, and how many those are.

        The latest sweep to name a data set or a source file says which version of it counts, and
        the latest to run an agent on a data set says for how many rounds.
        """
        if not (plans := self._read("plans", [*SETTINGS, *_ABOUT_THE_SWEEP])):
            raise FileNotFoundError(f"{self.path}: holds no study; make one with cbhf sweep")
        points = pl.concat(plans).sort("swept", maintain_order=True).with_row_index()
        swept = pl.col("swept")

        def latest(what: list[str], of: list[str]) -> pl.Expr:
            return swept.max().over([*of, *what]) == swept.max().over(of or pl.lit(0))

        outdated = (
            points.select("index", "swept", source="sources")
            .explode("source")
            .drop_nulls()
            .with_columns(file=pl.col("source").str.split("=").list.first())
            .filter(~latest(["source"], ["file"]))
        )
        kept = points.filter(
            latest(["version"], []),
            latest(["checksum"], ["data"]),
            latest(["rounds", "evaluations"], _AGENT),
            ~pl.col("index").is_in(outdated["index"].implode()),
        )
        left_out = points.join(kept, on="key", how="anti")["key"].n_unique()
        # A point keeps the place at which it was first asked for.
        kept = kept.group_by(_POINT, maintain_order=True).last()
        return kept.select(*SETTINGS, *_ABOUT_THE_SWEEP), left_out

    def _read(self, kind: str, columns: list[str]) -> list[pl.DataFrame]:
        frames = []
        for path in sorted((self.path / kind).glob("[!.]*.parquet")):
            try:
                file = pl.scan_parquet(path, glob=False)
                formats = set(file.select("format").collect()["format"])
                if formats == {1}:
                    file = _from_format_1(file, kind)
                elif formats != {FORMAT}:
                    readable = f"this cbhf reads up to {FORMAT}"
                    raise ValueError(f"{path}: has format {formats.pop()}; {readable}")
                frames.append(file.select(columns).collect())
            except pl.exceptions.PolarsError:
                remedy = "delete it, and sweep again"
                raise ValueError(f"{path}: is damaged, or no study's; {remedy}") from None
        return frames

    def _write(self, kind: str, name: str, frame: pl.DataFrame) -> None:
        (self.path / kind).mkdir(parents=True, exist_ok=True)
        with replacing(self.path / kind / f"{name}.parquet") as draft:
            frame.with_columns(format=FORMAT).write_parquet(draft)


def _from_format_1(file: pl.LazyFrame, kind: str) -> pl.LazyFrame:
    if kind == "plans":
        return file.with_columns(report=pl.lit("{}"), order=pl.lit("shuffled"))
    # Rewards had no noise then, so the pseudo-regret is the regret.
    curves = pl.col("curve_regret_asked", "curve_regret_unasked").cast(pl.List(pl.Float64))
    return file.with_columns(curves, pl.col(_REGRETS).name.prefix("pseudo_"))
