"""The tables in which `cbhf run` and `cbhf fit` print a scorecard."""

from typing import TYPE_CHECKING

from cbhf.cli.printing import print_table

if TYPE_CHECKING:
    from cbhf.scorecard.measures import Cut, Scorecard

_MOST_ACTIONS = 15
_MOST_CONFUSIONS = 5
_HEADLINE_TARGET = 0.95


def print_scorecard(card: "Scorecard") -> None:
    """Print the automated share at each accuracy, each action's score and the confusions."""
    _print_targets(card)
    scores = card.by_action[:_MOST_ACTIONS]
    rows = [[s.action, f"{s.rows:,}", _percent(s.precision), _percent(s.recall)] for s in scores]
    print()
    print_table(["action", "rows", "precision", "recall"], rows, counts=range(1, 4))
    if more := len(card.by_action) - len(scores):
        print(f"These are part of the most mistakes. --json lists the other {more:,} too.")
    if confusions := card.confusions[:_MOST_CONFUSIONS]:
        print()
        rows = [[one.label, one.chosen, f"{one.rows:,}"] for one in confusions]
        print_table(["label", "mistaken for", "rows"], rows, counts=[2])


def _print_targets(card: "Scorecard") -> None:
    def cells(cut: "Cut | None") -> list[str]:
        if cut is None:
            return ["0%", "", "", ""]
        interval = f"{cut.low:.1%} to {cut.high:.1%}"
        return [f"{cut.automated:.0%}", f"{cut.accuracy:.1%}", interval, f"{cut.confidence:.2f}"]

    headline = next(target.cut for target in card.targets if target.target == _HEADLINE_TARGET)
    print(f"{cells(headline)[0]} automated at {_HEADLINE_TARGET:.0%} {card.measure}.\n")
    rows = [["none", *cells(card.curve[-1])]]
    rows += [[f"{target.target:.0%}", *cells(target.cut)] for target in card.targets]
    header = ["target", "automated", card.measure, "95% interval", "least confidence"]
    print_table(header, rows, counts=range(1, 5))


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"
