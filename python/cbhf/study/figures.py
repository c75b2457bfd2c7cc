"""Which figures a report has, what each says about itself, and their files."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import matplotlib
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cbhf.study.captions import FigureText
from cbhf.study.compare import AGENT, SETTING, Runs, at_best_quality
from cbhf.study.layout import STYLE, Subplot, lay_out
from cbhf.study.panels import (
    Styles,
    draw_bound,
    draw_bubbles,
    draw_cost,
    draw_learning,
    draw_mean_regret,
    draw_quality,
    draw_questions,
    draw_series_cost,
    draw_series_regret,
    with_qualities,
    with_thresholds,
)
from cbhf.study.report_options import ReportOptions
from cbhf.study.series import shared_settings
from cbhf.study.spec import MEASURES

MAX_AGENTS = 12
MAX_FEEDBACKS = 4
"""This many agents and feedbacks get panels of their own. The tables hold them all."""
PANELS_A_PAGE = 6


@dataclass(frozen=True)
class AgentFigure:
    """A kind of figure with a panel for each agent on each data set.

    Attributes:
        name: The start of its files' names.
        draw: Draws one panel.
        applies: Whether an agent's runs give it anything to draw.
        by_feedback: Whether each feedback has a panel of its own too.
    """

    name: str
    text: FigureText
    draw: Callable[[Runs, Styles, Axes], None]
    applies: Callable[[Runs], object]
    by_feedback: bool = False


@dataclass(frozen=True)
class FigureFile:
    """A finished figure. `name` is that of its files, and `kind` that of the page's section."""

    name: str
    kind: str
    text: FigureText
    data: str
    png: bytes
    pdf: bytes


def agent_figures(runs: Runs, measure: str) -> list[AgentFigure]:
    """The figures that look into each agent, in the order of the page."""
    what, best = MEASURES[measure], at_best_quality(runs.every)
    scored = "sampled" if measure == "held_out_sampled" else "greedy"
    regret = FigureText(
        "Mean regret per round",
        "The regret so far, divided by the number of rounds. The actions that the expert played "
        "are counted. Lower is better.",
        *("round", "mean regret so far"),
    )
    learning = FigureText(
        "The agent alone, on held-out rows",
        "What the agent earns without its expert on rows that it never trains on, as it learns.",
        *("round", f"held-out reward, {scored}"),
    )
    quality = FigureText(
        "Feedback by expert quality",
        "What each feedback earns with worse and better experts. Higher is better.",
        *("expert quality q", what),
    )
    bubbles = FigureText(
        "Threshold by expert quality",
        "Colour is on one scale for the whole figure, and size on the range of each panel. A ring "
        "marks a threshold that can never ask.",
        *("threshold λ", "expert quality q", what),
    )
    questions = FigureText(
        "Questions by threshold",
        "The share of rounds in which the gate asked, with the best and the worst expert. No "
        "entropy can exceed ln(actions).",
        *("threshold λ", "rounds asked"),
    )
    cost = FigureText(
        "Each gate's reward against questions",
        "A point for each gate, at the share of rounds that it really asked, with the best expert."
        f" {shared_settings(best, ['quality'])}",
        *("rounds asked", what),
    )
    bound = FigureText(
        "Regret beside the paper's bound",
        "Dashed: the two terms of Eq. 10 of Seraj et al., with the constant 1 and nothing fitted. "
        "After T rounds with K actions and a share p asked, they are √((1−p) T K ln T) and "
        "pT(1−q)/(1−q+ln T). On these axes a constant only shifts a line, so a term fails where "
        "the regret keeps rising more steeply than it does.",
        *("round T", "cumulative regret"),
    )
    return [
        AgentFigure("regret", regret, draw_mean_regret, lambda runs: True),
        AgentFigure(
            "learning",
            learning,
            partial(draw_learning, f"evaluation_{scored}"),
            lambda runs: (runs.every["evaluations"] > 1).any(),
        ),
        AgentFigure("quality", quality, draw_quality, lambda runs: len(with_qualities(runs))),
        AgentFigure(
            "bubbles",
            bubbles,
            draw_bubbles,
            lambda runs: len(with_thresholds(runs).drop_nulls("quality")),
            by_feedback=True,
        ),
        AgentFigure(
            "questions", questions, draw_questions, lambda runs: len(with_thresholds(runs))
        ),
        AgentFigure("cost", cost, draw_cost, lambda runs: len(runs.picked)),
        AgentFigure("regret-split", bound, draw_bound, lambda runs: len(runs.picked), True),
    ]


def figures(
    runs: Runs, series: pl.DataFrame, measure: str, options: ReportOptions
) -> Iterator[FigureFile]:
    """The figures that compare the series, and then those that look into each agent."""
    styles, taken = Styles(), set[str]()
    for name in series["series"].unique(maintain_order=True):
        styles.series(name)
    for feedback in runs.picked["feedback"].unique(maintain_order=True):
        styles.colour(feedback)

    planned = [*_series_figures(runs, series, measure, styles), *_by_agent(runs, measure, styles)]
    for kind, text, data_sets, subplots, group in planned:
        data = ", ".join(data_sets)
        name = re.sub(r"[^a-z0-9]+", "-", f"{kind} {data[-60:]}".lower()).strip("-")
        taken.add(name := f"{name}-{len(taken)}" if name in taken else name)
        text = replace(text, caption=f"{text.caption} {_about_seeds(runs, data_sets)}")
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            figure, caption = lay_out(subplots, text, options, group)
            png, pdf = _saved(figure, "png"), _saved(figure, "pdf")
        yield FigureFile(name, kind, replace(text, caption=caption), data, png, pdf)


def _about_seeds(runs: Runs, data_sets: Sequence[str]) -> str:
    settings = runs.every.filter(pl.col("data").is_in(data_sets)).group_by(SETTING)
    counts = settings.agg(pl.n_unique("seed"))["seed"].to_list()
    seeds = " to ".join(map(str, sorted({min(counts), max(counts)})))
    return "One seed." if seeds == "1" else f"Means of {seeds} seeds; any band or bar is ±1 sd."


_Planned = tuple[str, FigureText, Sequence[str], list[Subplot], int]
"""A figure's kind, its words, its data sets, its panels, and how many panels belong together."""


def _series_figures(
    runs: Runs, series: pl.DataFrame, measure: str, styles: Styles
) -> Iterator[_Planned]:
    shared = shared_settings(series)
    regret = FigureText(
        "Cumulative regret",
        "The expected reward of the best action less that of the action played, summed over the "
        f"rounds. Lower is better. {shared}",
        *("round", "cumulative regret"),
    )
    cost = FigureText(
        "Reward against questions",
        "A line joins an agent's runs under the settings of one kind of gate, and with no expert, "
        "each at the share of rounds that it really asked. Higher and further left is better. "
        f"{shared_settings(series, ['gate_kind', 'feedback', 'quality'])}",
        *("rounds asked", MEASURES[measure]),
    )
    names = series["data"].unique(maintain_order=True).to_list()
    kinds: list[tuple[str, FigureText, Callable[..., None]]] = [
        ("agents-regret", regret, draw_series_regret)
    ]
    if series["asks"].any():
        kinds.append(("agents-questions", cost, partial(draw_series_cost, runs)))
    for kind, text, draw in kinds:
        for start in range(0, len(names), PANELS_A_PAGE):
            page = names[start : start + PANELS_A_PAGE]
            subplots = [Subplot(x, partial(draw, series.filter(data=x), styles)) for x in page]
            yield kind, text, page, subplots, 1


def _by_agent(runs: Runs, measure: str, styles: Styles) -> Iterator[_Planned]:
    pages = _pages(runs)
    for kind in agent_figures(runs, measure):
        for data, page in pages.items():
            cells = [cell for each in page for cell in _cells(kind, *each) if kind.applies(cell[1])]
            subplots = [Subplot(title, partial(kind.draw, own, styles)) for title, own in cells]
            if subplots:
                yield kind.name, kind.text, data, subplots, len(cells) // len(page)


def _pages(runs: Runs) -> dict[tuple[str, ...], list[tuple[str, Runs]]]:
    """Each agent's title and runs, by the data sets of its page. Small data sets share a page."""
    pages: list[list[tuple[str, str]]] = []
    agents = runs.every.select(AGENT).unique(maintain_order=True)
    for _, group in agents.group_by("data", maintain_order=True):
        if not pages or len(pages[-1]) + len(group) > PANELS_A_PAGE:
            pages.append([])
        pages[-1] += group.head(MAX_AGENTS).rows()
    return {
        tuple(dict.fromkeys(data for data, _ in page)): [
            (f"{agent} on {_shortened(data)}", runs.of_agent(data, agent)) for data, agent in page
        ]
        for page in pages
    }


def _shortened(name: str) -> str:
    """The end of a long name, since that is where paths differ."""
    return name if len(name) <= 24 else f"…{name[-23:]}"


def _cells(kind: AgentFigure, title: str, runs: Runs) -> list[tuple[str, Runs]]:
    """The title and the runs of each panel for one agent."""
    if not kind.by_feedback:
        return [(title, runs)]
    feedbacks = runs.every["feedback"].unique(maintain_order=True).head(MAX_FEEDBACKS)
    return [(f"{title}: {name}", runs.of_feedback(name)) for name in feedbacks]


def _saved(figure: Figure, form: str) -> bytes:
    # Without a date, the same results give the same file.
    metadata = {"CreationDate": None} if form == "pdf" else {}
    figure.savefig(file := io.BytesIO(), format=form, dpi=200, metadata=metadata)
    return file.getvalue()
