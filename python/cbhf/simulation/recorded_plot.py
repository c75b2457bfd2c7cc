"""The figure of accuracy against cost."""

import os
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from cbhf.simulation.plots import COLOURS, band, save

_EXPERT_COLOURS = (COLOURS[1], "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def against_cost(result: Mapping[str, Any], title: str, path: str | os.PathLike[str]) -> None:
    """Draw what `Replay.against_cost` gives, with ±1 sd over the seeds."""
    figure = Figure(figsize=(7.5, 4.6), layout="constrained")
    axes, every_row = figure.subplots(), result["every_row"]
    whom = "all the experts" if len(every_row) > 1 else next(iter(every_row))
    _curve(axes, result["curve"], color=COLOURS[0], label=f"the bandit, asking {whom}", zorder=3)
    for (expert, whole), colour in zip(every_row.items(), cycle(_EXPERT_COLOURS), strict=False):
        if curve := result["alone"].get(expert):
            label = f"the bandit, asking only {expert}"
            _curve(axes, curve, color=colour, label=label, linestyle="--", linewidth=1)
        label = f"{expert} on every row"
        axes.plot(whole["cost"], whole["accuracy"], "*", color=colour, label=label, markersize=11)
        axes.axhline(whole["accuracy"], color=colour, linewidth=0.8, linestyle=":")
    if len(every_row) > 1:  # Prices differ by orders of magnitude, and the first cost is 0.
        costs = [point["cost"] for point in (*result["curve"], *every_row.values())]
        least = min(filter(None, costs), default=1)
        axes.set_xscale("symlog", linthresh=least, linscale=0.4)
        axes.set_xlim(-least / 5, 1.5 * max(*costs, least))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.set(xlabel="total cost of the questions", ylabel="accuracy")
    columns = min(len(every_row) + 1, 3)
    legend = figure.legend(loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)
    save(figure, title, path)


def _curve(axes: Axes, points: Sequence[Mapping[str, Any]], **style: Any) -> None:
    accuracies = np.array([[run["accuracy"] for run in point["runs"]] for point in points])
    band(axes, [point["cost"] for point in points], accuracies.T, marker="o", markersize=4, **style)
