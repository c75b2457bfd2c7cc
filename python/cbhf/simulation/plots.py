"""The figures of `cbhf run`, and the band that a report's figures share with them."""

import os
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike, NDArray

from cbhf._support.atomic import replacing
from cbhf.scorecard import Scorecard
from cbhf.scorecard.plot import draw
from cbhf.simulation.comparison import NAMES, Repeats

COLOURS = ("#0072b2", "#d55e00")


def check_path(path: str | os.PathLike[str]) -> None:
    """Refuse now, before any run, a path that no figure could be written to."""
    if Path(path).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"{path}: a plot's name must end in .png, .pdf or .svg")
    if not Path(path).resolve().parent.is_dir():
        raise FileNotFoundError(f"{path}: its folder does not exist")


def band(axes: Axes, x: ArrayLike, seeds: NDArray[np.float64], **style: Any) -> None:
    """The mean of seeds × points, with ±1 sd where there are several seeds."""
    mean = seeds.mean(axis=0)
    axes.plot(x, mean, **{"marker": "o" if len(mean) == 1 else None, **style})
    if len(seeds) > 1:
        sd = seeds.std(axis=0, ddof=1)
        axes.fill_between(x, mean - sd, mean + sd, color=style["color"], alpha=0.18, linewidth=0)


def save(figure: Figure, title: str, path: str | os.PathLike[str]) -> None:
    """Give a figure its title and the common style, and write it whole or not at all."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.25)
    figure.suptitle(textwrap.fill(title, int(10 * figure.get_figwidth())), parse_math=False)
    with replacing(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(draft, dpi=130)


def over_time(repeats: Sequence[Repeats], title: str, path: str | os.PathLike[str]) -> None:
    """Regret, questions and entropy against the round (±1 sd), above the first scorecard."""
    labels = {"regret": "total regret", "questions": "questions asked", "entropy": "entropy (nats)"}
    card = repeats[0].scorecard
    figure = Figure(figsize=(11, 6.8 if card else 3.4), layout="constrained")
    rows = figure.subplots(2 if card else 1, 3, squeeze=False)
    if card:
        draw(card, *rows[1])
    for axes, (key, label) in zip(rows[0], labels.items(), strict=True):
        for each, name, colour in zip(repeats, NAMES, COLOURS, strict=False):
            seeds = np.array([series[key] for series in each.series])
            band(axes, each.series[0]["round"], seeds, color=colour, label=name)
        axes.set(xlabel="round", ylabel=label, xlim=(0, None), ylim=(0, None))
    figure.axes[0].legend(frameon=False)
    save(figure, title, path)


def of_scorecard(card: Scorecard, title: str, path: str | os.PathLike[str]) -> None:
    """The automated share against accuracy, precision against recall, and the confusions."""
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    draw(card, *figure.subplots(1, 3))
    save(figure, title, path)


def against_budget(
    curve: Sequence[Mapping[str, Any]], title: str, path: str | os.PathLike[str]
) -> None:
    """Online and held-out reward against the share of rounds asked, with ±1 sd over the seeds."""
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    shares = [point["questions"] / point["rounds"] for point in curve]
    labels = {"reward": "online, the expert's plays included", "held_out": "held out, agent alone"}
    for (key, label), colour in zip(labels.items(), COLOURS, strict=True):
        runs = np.array([[run[key] for run in point["runs"]] for point in curve], dtype=float)
        band(axes, shares, runs.T, color=colour, label=label, marker="o", markersize=4)
    axes.set(xlabel="rounds with a question", ylabel="mean reward")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(frameon=False, loc="lower right")
    save(figure, title, path)
