"""What each kind of figure draws for one agent on one data set."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator, PercentFormatter
from numpy.typing import NDArray

from cbhf.simulation.plots import band
from cbhf.study.compare import Runs, at_best_quality, means

Array = NDArray[np.float64]

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999933")
_MARKERS = "os^DvPX"
_DASHES = ((4, 2), (1, 1.5), (6, 1.5, 1, 1.5))
# A name, or module:Class, without its settings.
_KIND = r"^([^:]+(?::[A-Za-z_]\w*)?)(?::|$)"
MAX_LINES = 6


@dataclass
class Styles:
    """Gives a name the same look in every panel."""

    places: dict[str, list[str]] = field(default_factory=dict)

    def colour(self, name: str) -> str:
        """For a feedback, or for a gate where colour is free."""
        return _COLOURS[self._place("colour", name) % len(_COLOURS)]

    def marker(self, name: str) -> str:
        """For a kind of gate."""
        return _MARKERS[self._place("marker", name) % len(_MARKERS)]

    def rival(self, name: str) -> dict[str, Any]:
        """For a baseline."""
        place = self._place("rival", name)
        grey = ("0.1", "0.35", "0.5")[place % 3] if place < 3 else _COLOURS[-place % len(_COLOURS)]
        return {"label": name, "color": grey, "linestyle": (0, _DASHES[place % 3]), "linewidth": 1}

    def _place(self, kind: str, name: str) -> int:
        if name not in (names := self.places.setdefault(kind, [])):
            names.append(name)
        return names.index(name)


def regret(axes: Axes, runs: Runs, styles: Styles) -> None:
    """Mean regret so far, against the round."""
    for style, seeds in _lines(runs, styles):
        rounds = _stacked(seeds, "curve_round")[0]
        total = _stacked(seeds, "curve_regret_asked") + _stacked(seeds, "curve_regret_unasked")
        # The first few rounds are all noise.
        shown = rounds >= min(100, rounds[-1] / 20)
        band(axes, rounds[shown], (total / rounds)[:, shown], **style)
    axes.set_xscale("log")
    if axes.dataLim.x1 < 100 * axes.dataLim.x0:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def learning(axes: Axes, runs: Runs, styles: Styles, column: str) -> None:
    """Held-out reward, against the round."""
    for style, every in _lines(runs, styles):
        seeds = every.filter(pl.col("evaluations") == pl.col("evaluations").max())
        if len(rounds := _stacked(seeds, "evaluation_round")[0]):
            band(axes, rounds, _stacked(seeds, column), **style)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def quality(axes: Axes, runs: Runs, styles: Styles) -> None:
    """Each feedback, against the expert's quality."""
    table = means(_leading(with_qualities(runs)), ["gate", "feedback", "quality"])
    for (gate, feedback), line in _groups(table, ["gate", "feedback"]):
        look: Any = {"color": styles.colour(feedback), "label": f"{feedback} · {gate}"}
        axes.errorbar(*_along(line, "quality"), fmt="o-", **look)
    _levels(axes, runs.alone, styles)


def bubbles(axes: Axes, runs: Runs, styles: Styles) -> None:
    """Threshold by quality. Size spans the panel's own range, which its corner gives."""
    table = means(with_thresholds(runs).drop_nulls("quality"), ["threshold", "quality", "asks"])
    x, y = (table[name].rank("dense").to_numpy() - 1.0 for name in ("threshold", "quality"))
    mean = table["mean"].to_numpy()
    # Differences too small to matter are not blown up to the full range of sizes.
    level = 1 - (mean.max() - mean) / max(np.ptp(mean), 0.02)
    widest = min(100 / (x.max() + 1), 90 / (y.max() + 1), 20)
    edges = ["none" if asks else "#D55E00" for asks in table["asks"]]
    sizes = widest**2 * (0.12 + 0.88 * level)
    axes.scatter(x, y, sizes, mean, cmap="viridis_r", edgecolors=edges, zorder=2)
    for axis, name, places in ((axes.xaxis, "threshold", x), (axes.yaxis, "quality", y)):
        ticks = dict(sorted(zip(places, table[name], strict=True)))
        every = len(ticks) // 9 + 1
        axis.set_ticks([*ticks][::every], [f"{tick:g}" for tick in ticks.values()][::every])
    axes.set(xlim=(-0.6, x.max() + 0.6), ylim=(-0.6, y.max() + 1.3))
    axes.grid(False)
    span = f"from {mean.min():.3f} to {mean.max():.3f}"
    axes.text(0.98, 0.99, span, ha="right", va="top", size=6.5, transform=axes.transAxes)


def questions(axes: Axes, runs: Runs, styles: Styles) -> None:
    """The share of rounds asked, against the threshold, for the best and the worst expert."""
    shares = with_thresholds(runs).with_columns(value="share")
    ceiling = math.log(shares["actions"][0])
    for (feedback,), some in _groups(shares, ["feedback"]):
        ends = dict.fromkeys(some["quality"].sort(descending=True).gather([0, -1]))
        for q, line in zip(ends, ("-", (0, _DASHES[1])), strict=False):
            table = means(some.filter(pl.col("quality").eq_missing(q)), ["threshold"])
            x, y, sd = _along(table, "threshold")
            label = feedback if q is None else f"{feedback}, q = {q:g}"
            colour = styles.colour(feedback)
            axes.errorbar(x, y, sd, fmt="o", color=colour)
            # The share is 0 from the ceiling on, so no line may cross it any higher.
            path = sorted([*zip(x, y, strict=True), *[(ceiling, 0)] * (x[-1] > ceiling > x[0])])
            axes.plot(*np.array(path).T, color=colour, linestyle=line, label=label)
    axes.axvline(ceiling, color="0.6", linewidth=0.8, label="ln(actions)")
    axes.set_ylim(-0.04, 1.04)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def cost(axes: Axes, runs: Runs, styles: Styles) -> None:
    """Reward against the share of rounds asked: a line for each kind of gate and feedback."""
    kinds = runs.every.filter("asks").with_columns(gate=pl.col("tried").str.extract(_KIND))
    table = means(at_best_quality(kinds), ["gate", "feedback", "tried"])
    for (gate, feedback), line in _groups(table, ["gate", "feedback"]):
        look: Any = {"color": styles.colour(feedback), "marker": styles.marker(gate), "lw": 0.7}
        axes.errorbar(*_along(line, "questions"), label=f"{feedback} · {gate}", ms=3.5, **look)
    _levels(axes, runs.rivals, styles)
    axes.set_xlim(np.array([-0.05, 1.05]) * max(table["questions"].to_numpy().max(), 0.05))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def split(axes: Axes, runs: Runs, styles: Styles) -> None:
    """Regret in asked and in unasked rounds, beside the two terms of Eq. 10."""
    seeds = at_best_quality(_leading(runs.picked))
    t = _stacked(seeds, "curve_round")[0]
    share = _stacked(seeds, "curve_questions").mean(axis=0) / t
    shapes = bound_shapes(t, share, seeds["quality"][0], seeds["actions"][0])
    for name, shape, colour in zip(("unasked", "asked"), shapes, _COLOURS[2:4], strict=True):
        totals = _stacked(seeds, f"curve_regret_{name}")
        band(axes, t, totals, color=colour, label=f"{name} rounds")
        if shape.any():
            scale = shape @ totals.mean(axis=0) / (shape @ shape)
            look: Any = {"linestyle": (0, _DASHES[0]), "linewidth": 1, "label": f"Eq. 10, {name}"}
            axes.plot(t, scale * shape, color=colour, **look)
    axes.set(xlim=(0, None), ylim=(0, max(axes.get_ylim()[1], 5)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(EngFormatter(sep=""))


def bound_shapes(t: Array, p: Array, q: float | None, actions: int) -> tuple[Array, Array]:
    """The terms of Eq. 10 after `t` rounds with a share `p` asked, up to their constants.

    They are √((1 − p) t |A| ln t) and p t (1 − q) / (1 − q + ln t).
    """
    wrong = 0.0 if q is None else 1 - q
    asked = p * t * wrong / (wrong + np.log(t)) if wrong else np.zeros_like(t)
    return np.sqrt((1 - p) * t * actions * np.log(t)), asked


def with_thresholds(runs: Runs) -> pl.DataFrame:
    """The runs of entropy gates."""
    return runs.every.drop_nulls("threshold")


def with_qualities(runs: Runs) -> pl.DataFrame:
    """The runs of gates and feedback that were tried with several experts."""
    return runs.picked.filter(
        pl.col("quality").drop_nulls().n_unique().over("gate", "feedback") > 1
    )


def _leading(runs: pl.DataFrame) -> pl.DataFrame:
    return runs.filter(pl.col("gate") == pl.col("gate").first())


def _lines(runs: Runs, styles: Styles) -> Iterator[tuple[dict[str, Any], pl.DataFrame]]:
    """The first gate with each feedback or, with one feedback, each gate; then the rivals."""
    best = at_best_quality(runs.picked)
    by_feedback = best["feedback"].n_unique() > 1
    groups = _groups(_leading(best) if by_feedback else best, ["gate", "feedback", "quality"])
    for (gate, feedback, q), seeds in groups[:MAX_LINES]:
        label = f"{feedback} · {gate}" + ("" if q is None else f" · q = {q:g}")
        yield {"color": styles.colour(feedback if by_feedback else gate), "label": label}, seeds
    for (name,), seeds in _groups(runs.rivals, ["against"])[:MAX_LINES]:
        yield styles.rival(name), seeds


def _levels(axes: Axes, rivals: pl.DataFrame, styles: Styles) -> None:
    for name, mean in means(rivals, ["against"]).select("against", "mean").rows():
        axes.axhline(mean, **styles.rival(name))


def _along(table: pl.DataFrame, column: str) -> tuple[pl.Series, pl.Series, pl.Series]:
    """The x, y and error of a line."""
    table = table.sort(column)
    return table[column], table["mean"], table["sd"].fill_null(0)


def _groups(runs: pl.DataFrame, by: list[str]) -> list[tuple[tuple[Any, ...], pl.DataFrame]]:
    return list(runs.group_by(by, maintain_order=True))


def _stacked(seeds: pl.DataFrame, column: str) -> Array:
    """Seeds × points."""
    return np.array(seeds[column].to_list(), dtype=np.float64)
