"""What one panel of each kind of figure draws."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator
from numpy.typing import NDArray

from cbhf.simulation.plots import band
from cbhf.study.bound import beside_bound
from cbhf.study.compare import Runs, at_best_quality, by_seed, means, percent

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999933")
_MARKERS = "os^DvPX*"
_DASHES = ((4, 2), (1, 1.5), (6, 1.5, 1, 1.5))
_CORNER: Any = {"va": "top", "size": 6.5}
MAX_LINES = 6


@dataclass
class Styles:
    """Gives a name the same look in every panel."""

    places: dict[str, list[str]] = field(default_factory=dict)

    def colour(self, name: str) -> str:
        """The colour of a feedback, or of a gate in a panel that has one feedback."""
        return _COLOURS[self._place("colour", name) % len(_COLOURS)]

    def marker(self, name: str) -> str:
        """The marker of a kind of gate."""
        return _MARKERS[self._place("marker", name) % len(_MARKERS)]

    def series(self, name: str) -> dict[str, Any]:
        """The style of a series. Markers and dashes tell lines apart in black and white too."""
        place = self._place("series", name)
        turn, colour = divmod(place, len(_COLOURS))
        dashes = (0, _DASHES[(turn - 1) % len(_DASHES)]) if turn else "-"
        marker = _MARKERS[place % len(_MARKERS)]
        return {"color": _COLOURS[colour], "marker": marker, "linestyle": dashes}

    def rival(self, name: str) -> dict[str, Any]:
        """The thin, dashed style of a baseline."""
        place = self._place("rival", name)
        grey = ("0.1", "0.35", "0.5")[place % 3] if place < 3 else _COLOURS[-place % len(_COLOURS)]
        return {"label": name, "color": grey, "linestyle": (0, _DASHES[place % 3]), "linewidth": 1}

    def _place(self, kind: str, name: str) -> int:
        if name not in (names := self.places.setdefault(kind, [])):
            names.append(name)
        return names.index(name)


def draw_series_regret(series: pl.DataFrame, styles: Styles, axes: Axes) -> None:
    """Each series' cumulative regret on one data set, against the round."""
    shares = []
    for (name,), seeds in _groups(series, ["series"]):
        rounds, style = np.insert(by_seed(seeds, "curve_round")[0], 0, 0), styles.series(name)
        total = np.insert(_total_regret(seeds), 0, 0, axis=1)
        band(axes, rounds, total, label=name, markevery=[-1], markersize=4, **style)
        shares.append((style, percent(seeds["share"].to_numpy().mean())))
    if series["asks"].any():
        _list_shares(axes, shares)
    axes.set(xlim=(0, None), ylim=(0, None))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_short_number)


def _list_shares(axes: Axes, shares: list[tuple[dict[str, Any], str]]) -> None:
    """Give each series' share of rounds asked beside its marker, or once if they are all equal."""
    styles, texts = zip(*shares, strict=True)
    if len(set(texts)) == 1:
        axes.text(0.04, 0.98, f"{texts[0]} of rounds asked", transform=axes.transAxes, **_CORNER)
        return
    markers = [Line2D([], [], markersize=3.5, **style | {"linestyle": ""}) for style in styles]
    tight: Any = {"labelspacing": 0.1, "handletextpad": 0, "columnspacing": 0, "borderaxespad": 0}
    look: Any = {"loc": "upper left", "fontsize": 6.5, "title_fontsize": 6.5, "alignment": "left"}
    axes.legend(markers, texts, title="rounds asked", ncols=-(-len(texts) // 6), **look, **tight)


def draw_series_cost(runs: Runs, series: pl.DataFrame, styles: Styles, axes: Axes) -> None:
    """Each series' measure on one data set, against the share of rounds that its gates asked."""
    family = ["data", "agent", "gate_kind", "feedback", "quality", "baseline"]
    for _, members in _groups(series, family):
        first = members.row(0, named=True)
        line, label = members, first["series"]
        if first["asks"] and not first["baseline"]:
            same = (pl.col(name).eq_missing(first[name]) for name in family)
            alone = runs.alone.filter(data=first["data"], agent=first["agent"]).drop("against")
            line = pl.concat([runs.every.filter("asks", *same), alone])
            # A name that holds the gate's settings would be wrong for the line's other points.
            label = label.replace(f" · {first['gate']}", f" · {first['gate_kind']}")
        points = _error_line(means(line, ["gate"]), "questions")
        axes.errorbar(*points, label=label, markersize=4, **styles.series(first["series"]))
    axes.xaxis.set_major_formatter(_short_percent)


def draw_mean_regret(runs: Runs, styles: Styles, axes: Axes) -> None:
    """Mean regret so far, against the round."""
    for style, seeds in _lines(runs, styles):
        rounds = by_seed(seeds, "curve_round")[0]
        # The first few rounds are all noise.
        shown = rounds >= min(100, rounds[-1] / 20)
        band(axes, rounds[shown], (_total_regret(seeds) / rounds)[:, shown], **style)
    axes.set_xscale("log")
    if axes.dataLim.x1 < 100 * axes.dataLim.x0:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(_short_number)


def draw_learning(column: str, runs: Runs, styles: Styles, axes: Axes) -> None:
    """Held-out reward, against the round."""
    for style, every in _lines(runs, styles):
        seeds = every.filter(pl.col("evaluations") == pl.col("evaluations").max())
        if len(rounds := by_seed(seeds, "evaluation_round")[0]):
            band(axes, rounds, by_seed(seeds, column), **style)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(_short_number)


def draw_quality(runs: Runs, styles: Styles, axes: Axes) -> None:
    """Each feedback, against the expert's quality."""
    table = means(_first_gate(with_qualities(runs)), ["gate", "feedback", "quality"])
    for (gate, feedback), line in _groups(table, ["gate", "feedback"]):
        look: Any = {"color": styles.colour(feedback), "label": f"{feedback} · {gate}"}
        axes.errorbar(*_error_line(line, "quality"), fmt="o-", **look)
    _draw_levels(axes, runs.alone, styles)


def draw_bubbles(runs: Runs, styles: Styles, axes: Axes) -> None:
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
    axes.text(0.98, 0.99, span, ha="right", transform=axes.transAxes, **_CORNER)


def draw_questions(runs: Runs, styles: Styles, axes: Axes) -> None:
    """The share of rounds asked, against the threshold, for the best and the worst expert."""
    shares = with_thresholds(runs).with_columns(value="share")
    ceiling = math.log(shares["actions"][0])
    for (feedback,), some in _groups(shares, ["feedback"]):
        ends = dict.fromkeys(some["quality"].sort(descending=True).gather([0, -1]))
        for q, line in zip(ends, ("-", (0, _DASHES[1])), strict=False):
            table = means(some.filter(pl.col("quality").eq_missing(q)), ["threshold"])
            x, y, sd = _error_line(table, "threshold")
            label, colour = _with_quality(feedback, q), styles.colour(feedback)
            axes.errorbar(x, y, sd, fmt="o", color=colour)
            # The share is 0 from the ceiling on, so no line may cross it any higher.
            path = sorted([*zip(x, y, strict=True), *[(ceiling, 0)] * (x[-1] > ceiling > x[0])])
            axes.plot(*np.array(path).T, color=colour, linestyle=line, label=label)
    axes.axvline(ceiling, color="0.6", linewidth=0.8, label="ln(actions)")
    axes.set_ylim(-0.04, 1.04)
    axes.yaxis.set_major_formatter(_short_percent)


def draw_cost(runs: Runs, styles: Styles, axes: Axes) -> None:
    """Reward against the share of rounds asked: a line for each kind of gate and feedback."""
    kinds = runs.every.filter("asks").with_columns(gate="gate_kind")
    table = means(at_best_quality(kinds), ["gate", "feedback", "tried"])
    for (gate, feedback), line in _groups(table, ["gate", "feedback"]):
        look: Any = {"color": styles.colour(feedback), "marker": styles.marker(gate), "lw": 0.7}
        axes.errorbar(*_error_line(line, "questions"), label=f"{feedback} · {gate}", ms=3.5, **look)
    _draw_levels(axes, runs.rivals, styles)
    axes.set_xlim(np.array([-0.05, 1.05]) * max(table["questions"].to_numpy().max(), 0.05))
    axes.xaxis.set_major_formatter(_short_percent)


def draw_bound(runs: Runs, styles: Styles, axes: Axes) -> None:
    """The regret of asked and of unasked rounds, beside the two terms of the paper's bound."""
    seeds = at_best_quality(_first_gate(runs.picked))
    setting = _with_quality(seeds["gate"][0], seeds["quality"][0])
    axes.text(0.04, 0.98, setting, transform=axes.transAxes, **_CORNER)
    for term, colour in zip(beside_bound(seeds), _COLOURS[2:4], strict=True):
        dashed: Any = {"linestyle": (0, _DASHES[0]), "linewidth": 1}
        measured = term.regret.mean(axis=0)
        for values, label, style in ((measured, "measured", {}), (term.bound, "Eq. 10", dashed)):
            # A logarithmic axis has no room for 0.
            if (shown := values > 0).any():
                label = f"{term.name} rounds, {label}"
                axes.plot(term.rounds[shown], values[shown], color=colour, label=label, **style)
    if axes.lines:
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(_short_number)
            axis.set_minor_locator(NullLocator())
        axes.margins(y=0.12)


def with_thresholds(runs: Runs) -> pl.DataFrame:
    """The runs of entropy gates."""
    return runs.every.drop_nulls("threshold")


def with_qualities(runs: Runs) -> pl.DataFrame:
    """The runs of gates and feedback that were tried with several experts."""
    return runs.picked.filter(
        pl.col("quality").drop_nulls().n_unique().over("gate", "feedback") > 1
    )


def _with_quality(label: str, quality: float | None) -> str:
    return label if quality is None else f"{label} · q = {quality:g}"


def _first_gate(runs: pl.DataFrame) -> pl.DataFrame:
    return runs.filter(pl.col("gate") == pl.col("gate").first())


def _lines(runs: Runs, styles: Styles) -> Iterator[tuple[dict[str, Any], pl.DataFrame]]:
    """The first gate with each feedback or, with one feedback, each gate; then the rivals."""
    best = at_best_quality(runs.picked)
    by_feedback = best["feedback"].n_unique() > 1
    groups = _groups(_first_gate(best) if by_feedback else best, ["gate", "feedback", "quality"])
    for (gate, feedback, q), seeds in groups[:MAX_LINES]:
        label = _with_quality(f"{feedback} · {gate}", q)
        yield {"color": styles.colour(feedback if by_feedback else gate), "label": label}, seeds
    for (name,), seeds in _groups(runs.rivals, ["against"])[:MAX_LINES]:
        yield styles.rival(name), seeds


def _draw_levels(axes: Axes, rivals: pl.DataFrame, styles: Styles) -> None:
    for name, mean in means(rivals, ["against"]).select("against", "mean").rows():
        axes.axhline(mean, **styles.rival(name))


def _error_line(table: pl.DataFrame, column: str) -> tuple[pl.Series, pl.Series, pl.Series]:
    """The x, y and error of a line."""
    table = table.sort(column)
    return table[column], table["mean"], table["sd"].fill_null(0)


def _groups(runs: pl.DataFrame, by: list[str]) -> list[tuple[tuple[Any, ...], pl.DataFrame]]:
    return list(runs.group_by(by, maintain_order=True))


def _total_regret(seeds: pl.DataFrame) -> NDArray[np.float64]:
    return by_seed(seeds, "curve_regret_asked") + by_seed(seeds, "curve_regret_unasked")


def _short_percent(share: float, position: object) -> str:
    return f"{100 * share:g}%"


def _short_number(value: float, position: object) -> str:
    """A tick's label, such as 0.5, 20k or 1M."""
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
