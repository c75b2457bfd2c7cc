"""Placing a figure's title, panels, legend and caption on a page of a given width.

Everything is placed by hand, in inches, because a layout engine would draw each figure three times.
"""

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, MaxNLocator

from cbhf.study.captions import FigureText
from cbhf.study.report_options import ReportOptions

STYLE: Any = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "grid.color": "0.92",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.3,
    "lines.markersize": 2.8,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A $ in a user's name must not start a formula.
}

# Sizes in inches.
_LEFT_OF_PANEL = 0.58
_BELOW_PANEL = 0.4
_RIGHT_MARGIN = 0.16
_LINE_HEIGHT = 0.135
_NARROWEST_PANEL = 0.95
_CHARACTERS_PER_INCH = 16

_UNLABELLED = re.compile(r"_(child|container)\d+|_nolegend_")


@dataclass(frozen=True)
class Subplot:
    """One panel of a figure: its title, and the function that draws it."""

    title: str
    draw: Callable[[Axes], None]


def lay_out(
    subplots: Sequence[Subplot], text: FigureText, options: ReportOptions, group: int
) -> tuple[Figure, str]:
    """Draw a figure, with whole groups of `group` panels in a row if they fit.

    Returns:
        The figure and its full caption, which it carries unless the options say otherwise.
    """
    width = options.width
    columns = _columns(len(subplots), width, group)
    rows = -(-len(subplots) // columns)
    wide = (width - _RIGHT_MARGIN) / columns - _LEFT_OF_PANEL
    high = min(max(0.7 * wide, 1.3), 2.6)
    figure, legend = Figure(), dict[str, Any]()
    titles = [_wrapped(each.title, int(_CHARACTERS_PER_INCH * wide)) for each in subplots]
    for place, (title, subplot) in enumerate(zip(titles, subplots, strict=True)):
        subplot.draw(axes := figure.add_subplot(rows, columns, place + 1))
        # A fixed height spares Matplotlib from measuring every label to place the title.
        axes.set_title(title, y=1)
        axes.set_xlabel(text.x if place + columns >= len(subplots) else "")
        axes.set_ylabel(text.y if place % columns == 0 else "")
        axes.xaxis.set_label_coords(0.5, -0.225 / high)
        axes.yaxis.set_label_coords(-0.42 / wide, 0.5)
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_locator(), AutoLocator):
                axis.set_major_locator(MaxNLocator(5 if wide > 1.4 else 4, steps=[1, 2, 5, 10]))
        artists: list[Any] = [*axes.containers, *axes.lines]
        for artist in artists:
            if not _UNLABELLED.fullmatch(label := str(artist.get_label())):
                legend.setdefault(label, artist)

    line = int((_CHARACTERS_PER_INCH + 1) * (width - 0.2))
    notes = [note.get_text() for axes in figure.axes for note in axes.texts]
    full_caption = text.full_caption([*legend, *titles, *notes])
    heading = textwrap.fill(text.title, line * 3 // 4) if options.captions else ""
    caption = textwrap.fill(full_caption, line) if options.captions else ""
    labels = [_wrapped(label, min(50, line - 8)) for label in legend]
    longest = max((len(part) for label in labels for part in label.splitlines()), default=0)
    legend_rows = -(-len(labels) // max(1, int(width / (0.5 + longest / _CHARACTERS_PER_INCH))))

    # The heights at which the parts begin, from the bottom up.
    legend_at = _height([caption]) + 0.08 * bool(caption)
    bar_at = legend_at + legend_rows * (0.03 + _height(labels)) + 0.1 * bool(labels)
    panels_at = bar_at + 0.5 * bool(text.colour_bar) + _BELOW_PANEL
    above_panel = max(0.1 + _height(titles), 0.26)
    gap = above_panel + 0.6 * _BELOW_PANEL
    top = panels_at + rows * high + (rows - 1) * gap
    height = top + above_panel + (1.2 * _height([heading]) + 0.08) * bool(heading)

    figure.set_size_inches(width, height)
    sides = _LEFT_OF_PANEL / width, panels_at / height, 1 - _RIGHT_MARGIN / width, top / height
    figure.subplots_adjust(*sides, wspace=_LEFT_OF_PANEL / wide, hspace=gap / high)
    figure.text(0.1 / width, 1 - 0.07 / height, heading, va="top", size=9, weight="bold")
    figure.text(0.1 / width, 0.07 / height, caption, va="bottom", color="0.25", linespacing=1.25)
    if legend:
        anchor: Any = {"loc": "lower center", "bbox_to_anchor": (0.5, legend_at / height)}
        across = -(-len(labels) // legend_rows)
        figure.legend(legend.values(), labels, ncols=across, columnspacing=1.2, **anchor)
    if text.colour_bar:
        box = 0.5 - 0.9 / width, (bar_at + 0.38) / height, 1.8 / width, 0.08 / height
        _add_colour_bar(figure, text.colour_bar, box)
    return figure, full_caption


def _columns(count: int, width: float, group: int) -> int:
    fit = max(1, int((width - _RIGHT_MARGIN) / (_NARROWEST_PANEL + _LEFT_OF_PANEL)))
    if 1 < group <= fit:
        return min(count, fit // group * group)
    # Wider panels read better, unless they would make the figure taller than a page.
    fit = max(fit - 1, min(fit, 1 if count <= 3 else 2))
    rows = -(-count // fit)
    return -(-count // rows)


def _wrapped(name: str, width: int) -> str:
    """A name on several lines. It is not cut short, since names often differ only at their end."""
    return textwrap.fill(re.sub(r",(?=\S)", ", ", name), width, max_lines=6, placeholder="…")


def _height(texts: Sequence[str]) -> float:
    return _LINE_HEIGHT * max((len(text.splitlines()) for text in texts), default=0)


def _add_colour_bar(figure: Figure, label: str, box: tuple[float, float, float, float]) -> None:
    """Put the dots of all the panels on one scale of colours, and show it."""
    dots = [axes.collections[0] for axes in figure.axes]
    values = np.concatenate([np.asarray(each.get_array()) for each in dots])
    scale = Normalize(values.min(), max(values.max(), values.min() + 0.02))
    for each in dots:
        each.set_norm(scale)
    figure.colorbar(dots[0], figure.add_axes(box), orientation="horizontal", label=label)
