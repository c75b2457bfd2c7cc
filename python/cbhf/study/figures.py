"""The figures of a report: panels on a page as wide as a paper's text, as PNG and PDF."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, MaxNLocator

from cbhf.study import panels
from cbhf.study.compare import AGENT, Runs
from cbhf.study.spec import MEASURES

MAX_AGENTS = 12
MAX_FEEDBACKS = 4
"""So many get panels of their own. The tables hold them all."""

_STYLE: Any = {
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
    "text.parse_math": False,  # A $ in a user's name is no formula.
}
# Inches: of room to the left of a panel and below it, and of a line of text.
_LEFT, _BELOW, _LINE = 0.56, 0.4, 0.135
_UNLABELLED = re.compile(r"_(child|container)\d+|_nolegend_")


@dataclass(frozen=True)
class Kind:
    """A figure that is drawn wherever it `applies`, `by_feedback` with a panel for each."""

    name: str
    title: str
    caption: str
    labels: tuple[str, str]
    draw: Callable[[Axes, Runs, panels.Styles], None]
    applies: Callable[[Runs], object]
    by_feedback: bool = False
    colours: str | None = None
    """What a colour bar measures."""


@dataclass(frozen=True)
class Drawn:
    """A finished figure. `name` is that of its files."""

    name: str
    kind: Kind
    data: str
    png: bytes
    pdf: bytes


def kinds(measure: str) -> list[Kind]:
    """Every kind of figure, in the order of the page."""
    what = MEASURES[measure]
    scored = "sampled" if measure == "held_out_sampled" else "greedy"
    lines = (
        "The study's first gate with each feedback, or each gate if there is one feedback (up to "
        f"{panels.MAX_LINES} lines)"
    )
    return [
        Kind(
            "regret",
            "Regret against the baselines",
            f"{lines}, with the best expert. Mean ± 1 sd over the seeds. This is online regret, so "
            "it counts the actions that the expert played.",
            ("round", "mean regret so far"),
            panels.regret,
            lambda runs: True,
        ),
        Kind(
            "learning",
            "The agent alone, on held-out rows",
            f"{lines}, with the best expert. Mean ± 1 sd over the seeds.",
            ("round", f"held-out reward, {scored}"),
            partial(panels.learning, column=f"evaluation_{scored}"),
            lambda runs: (runs.every["evaluations"] > 1).any(),
        ),
        Kind(
            "quality",
            "Feedback by expert quality",
            "The first gate that was tried with several experts. Mean ± 1 sd over the seeds.",
            ("expert quality q", what),
            panels.quality,
            lambda runs: len(panels.with_qualities(runs)),
        ),
        Kind(
            "bubbles",
            "Threshold by expert quality",
            "Colour is on one scale for a whole figure, and size on the range of each panel. A "
            "ring marks a threshold that can never ask.",
            ("threshold λ", "expert quality q"),
            panels.bubbles,
            lambda runs: len(panels.with_thresholds(runs).drop_nulls("quality")),
            by_feedback=True,
            colours=what,
        ),
        Kind(
            "questions",
            "Questions by threshold",
            "With the best and the worst expert. Mean ± 1 sd over the seeds.",
            ("threshold λ", "rounds asked"),
            panels.questions,
            lambda runs: len(panels.with_thresholds(runs)),
        ),
        Kind(
            "cost",
            "Reward against questions",
            "A point for each gate, with the best expert. Mean ± 1 sd over the seeds.",
            ("rounds asked", what),
            panels.cost,
            lambda runs: len(runs.picked),
        ),
        Kind(
            "regret-split",
            "Asked and unasked regret",
            "The first gate, with the best expert. Dashed: the two terms of the paper's Eq. 10, at "
            "the share asked so far. The bound gives no constants, so each is scaled by least "
            "squares, and only its shape can be compared.",
            ("round", "regret so far"),
            panels.split,
            lambda runs: len(runs.picked),
            by_feedback=True,
        ),
    ]


def figures(runs: Runs, measure: str) -> Iterator[Drawn]:
    """Each kind of figure for each page of data sets."""
    pages, styles, names = _pages(runs), panels.Styles(), set[str]()
    for feedback in runs.picked["feedback"].unique(maintain_order=True):
        styles.colour(feedback)
    for kind in kinds(measure):
        for data, page in pages.items():
            cells = [cell for each in page for cell in _cells(kind, *each) if kind.applies(cell[1])]
            if not cells:
                continue
            name = re.sub(r"[^a-z0-9]+", "-", f"{kind.name} {data[-60:]}".lower()).strip("-")
            names.add(name := f"{name}-{len(names)}" if name in names else name)
            with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")
                figure = _figure(kind, cells, styles, len(cells) // len(page))
                png, pdf = _saved(figure, "png"), _saved(figure, "pdf")
            yield Drawn(name, kind, data, png, pdf)


def _pages(runs: Runs) -> dict[str, list[tuple[str, Runs]]]:
    """Titled panels, by the data sets of their page. Those with few agents share one."""
    pages: list[list[tuple[str, str]]] = []
    agents = runs.every.select(AGENT).unique(maintain_order=True)
    for _, group in agents.group_by("data", maintain_order=True):
        if not pages or len(pages[-1]) + len(group) > 6:
            pages.append([])
        pages[-1] += group.head(MAX_AGENTS).rows()
    return {
        ", ".join(dict.fromkeys(data for data, _ in page)): [
            (f"{agent} on {_short(data)}", runs.of_agent(data, agent)) for data, agent in page
        ]
        for page in pages
    }


def _short(name: str) -> str:
    """The end of a path tells it apart."""
    return name if len(name) <= 24 else f"…{name[-23:]}"


def _cells(kind: Kind, title: str, runs: Runs) -> list[tuple[str, Runs]]:
    if not kind.by_feedback:
        return [(title, runs)]
    return [
        (
            f"{title}: {name}",
            replace(
                runs,
                **{part: getattr(runs, part).filter(feedback=name) for part in ("every", "picked")},
            ),
        )
        for name in runs.every["feedback"].unique(maintain_order=True).head(MAX_FEEDBACKS)
    ]


def _figure(
    kind: Kind, cells: Sequence[tuple[str, Runs]], styles: panels.Styles, together: int
) -> Figure:
    """Placed by hand, since a layout engine draws everything twice more.

    A row holds whole groups of `together` panels where it can.
    """
    columns = 4 if together in (2, 4) and len(cells) > 4 else 2 if len(cells) == 4 else 3
    columns = min(columns, len(cells))
    rows = -(-len(cells) // columns)
    wide, high = (2.7, 1.9) if columns < 3 else (1.72, 1.4)
    figure, legend = Figure(), dict[str, Any]()
    titles = [_wrapped(title, int(16.3 * wide)) for title, _ in cells]
    for place, (title, (_, runs)) in enumerate(zip(titles, cells, strict=True)):
        axes = figure.add_subplot(rows, columns, place + 1)
        kind.draw(axes, runs, styles)
        # A fixed height spares Matplotlib from measuring every label to place the title.
        axes.set_title(title, y=1)
        axes.set_xlabel(kind.labels[0] * (place + columns >= len(cells)))
        axes.set_ylabel(kind.labels[1] * (place % columns == 0))
        axes.xaxis.set_label_coords(0.5, -0.225 / high)
        axes.yaxis.set_label_coords(-0.4 / wide, 0.5)
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_locator(), AutoLocator):
                axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        artists: list[Any] = [*axes.containers, *axes.lines]
        for artist in artists:
            if not _UNLABELLED.fullmatch(label := str(artist.get_label())):
                legend.setdefault(label, artist)
    labels = [_wrapped(label, 50) for label in legend]

    width = columns * (wide + _LEFT) + 0.16
    longest = max((len(line) for label in labels for line in label.splitlines()), default=0)
    across = max(1, min(len(labels), int(width / (0.45 + 0.052 * longest))))
    foot = -(-len(labels) // across) * (0.03 + _height(labels)) + 0.1 * bool(labels)
    foot += 0.5 * bool(kind.colours)
    above = max(0.1 + _height(titles), 0.32)
    gap = above + _BELOW / 2
    height = foot + _BELOW + rows * high + (rows - 1) * gap + above
    figure.set_size_inches(width, height)
    sides = _LEFT / width, (foot + _BELOW) / height, 1 - 0.16 / width, 1 - above / height
    figure.subplots_adjust(*sides, wspace=_LEFT / wide, hspace=gap / high)
    if legend:
        figure.legend(legend.values(), labels, loc="lower center", ncols=across, columnspacing=1.2)
    if kind.colours:
        _colour_bar(
            figure, kind.colours, (0.5 - 0.9 / width, 0.36 / height, 1.8 / width, 0.08 / height)
        )
    return figure


def _wrapped(name: str, width: int) -> str:
    """Whole, since names often differ only at their end, and broken after commas."""
    return textwrap.fill(re.sub(r",(?=\S)", ", ", name), width, max_lines=6, placeholder="…")


def _height(texts: Sequence[str]) -> float:
    return _LINE * max((text.count("\n") + 1 for text in texts), default=0)


def _colour_bar(figure: Figure, label: str, place: tuple[float, float, float, float]) -> None:
    dots = [axes.collections[0] for axes in figure.axes]
    values = np.concatenate([np.asarray(each.get_array()) for each in dots])
    scale = Normalize(values.min(), max(values.max(), values.min() + 0.02))
    for each in dots:
        each.set_norm(scale)
    figure.colorbar(dots[0], figure.add_axes(place), orientation="horizontal", label=label)


def _saved(figure: Figure, form: str) -> bytes:
    # Without a date, the same results give the same file.
    metadata = {"CreationDate": None} if form == "pdf" else {}
    figure.savefig(file := io.BytesIO(), format=form, dpi=200, metadata=metadata)
    return file.getvalue()
