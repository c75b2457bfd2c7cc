"""A scorecard as three panels of a figure."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cbhf.scorecard.measures import Scorecard

_COLOUR = "#0072b2"
_NAMED_CONFUSIONS = 6
_LONGEST_NAME = 28


def draw(card: Scorecard, curve: Axes, actions: Axes, confusions: Axes) -> None:
    """Draw the automation curve, each action's precision and recall, and the confusions."""
    _curve(card, curve)
    _actions(card, actions)
    _confusions(card, confusions)


def _curve(card: Scorecard, axes: Axes) -> None:
    shares = [cut.automated for cut in card.curve]
    lows, highs = [cut.low for cut in card.curve], [cut.high for cut in card.curve]
    axes.fill_between(shares, lows, highs, color=_COLOUR, alpha=0.18, linewidth=0)
    axes.plot(shares, [cut.accuracy for cut in card.curve], color=_COLOUR)
    for target in card.targets:
        if cut := target.cut:
            label = f"{cut.automated:.0%} at {target.target:.0%}"
            axes.plot(cut.automated, cut.accuracy, "o", label=label)
    if any(target.cut for target in card.targets):
        axes.legend(frameon=False, loc="lower left")
    axes.set(xlabel="automated: the most confident rows", ylabel=f"their {card.measure}")
    axes.set(xlim=(0, 1.02), ylim=(max(0, min(lows[-1], 0.9) - 0.05), 1.005))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))


def _actions(card: Scorecard, axes: Axes) -> None:
    scores = [score for score in card.by_action if score.rows or score.chosen]
    recalls, precisions = [s.recall or 0 for s in scores], [s.precision or 0 for s in scores]
    axes.scatter(recalls, precisions, color=_COLOUR, alpha=0.5, linewidths=0, clip_on=False)
    axes.set(xlabel="recall of each action", ylabel="its precision", xlim=(0, 1), ylim=(0, 1))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1))


def _confusions(card: Scorecard, axes: Axes) -> None:
    def short(name: object) -> str:
        return str(name)[:_LONGEST_NAME] + "…" * (len(str(name)) > _LONGEST_NAME)

    shown = card.confusions[:_NAMED_CONFUSIONS]
    axes.barh(range(len(shown)), [one.rows for one in shown], color=_COLOUR, height=0.6)
    names = [f"{short(one.label)}\n→ {short(one.chosen)}" for one in shown]
    axes.set_yticks(range(len(shown)), names, parse_math=False, fontsize=8)
    axes.set(xlabel="mistakes: label → chosen", ylim=(_NAMED_CONFUSIONS - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
