"""The automated share against accuracy, precision and recall, and the commonest confusions."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from cbhf.decision import Name
from cbhf.scorecard.predictions import Predictions

TARGETS = (0.9, 0.95, 0.99)
_CURVE_POINTS = 50
_CONFUSIONS = 10


@dataclass(frozen=True)
class Cut:
    """What happens if the bandit decides the rows of highest confidence alone.

    Attributes:
        automated: The share of all rows that it decides alone.
        confidence: The least confidence among those rows.
        accuracy: The share of those rows that it gets right.
        low: The lower end of that accuracy's 95% interval (Clopper and Pearson).
        high: The upper end.
    """

    automated: float
    confidence: float
    accuracy: float
    low: float
    high: float


@dataclass(frozen=True)
class Target:
    """The largest `cut` whose accuracy reaches `target`, or None if no cut does."""

    target: float
    cut: Cut | None


@dataclass(frozen=True)
class ActionScore:
    """How well one action is chosen.

    Attributes:
        action: Its name.
        rows: For how many rows it is right.
        chosen: For how many rows it was chosen.
        precision: Of the rows for which it was chosen, the share for which it is right.
        recall: Of the rows for which it is right, the share for which it was chosen.
    """

    action: Name
    rows: int
    chosen: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class Confusion:
    """A number of `rows` that have this `label`, and for which a wrong action was `chosen`."""

    label: Name
    chosen: Name
    rows: int


@dataclass(frozen=True)
class Scorecard:
    """All the measures of some predictions.

    Attributes:
        rows: How many rows were predicted.
        measure: "accuracy" where no row has several labels, and otherwise "reward".
        accuracy: The share of all rows whose chosen action is among their labels.
        targets: How much can be automated at each of a few accuracies.
        curve: Cuts from a small automated share up to all rows.
        by_action: Each action's score, beginning with the one that is part of the most mistakes.
        confusions: The commonest mistakes.
    """

    rows: int
    measure: str
    accuracy: float
    targets: list[Target]
    curve: list[Cut]
    by_action: list[ActionScore]
    confusions: list[Confusion]

    @classmethod
    def of(cls, predictions: Predictions) -> Self:
        """Measure predictions for at least one row."""
        _, chosen, confidence, labels = predictions
        rows = len(chosen)
        right = labels[np.arange(rows), chosen] > 0
        order = np.argsort(-confidence, kind="stable")
        confidence, hits = confidence[order], np.cumsum(right[order])
        # A threshold cannot part rows of equal confidence, so a cut ends where confidence falls.
        sizes = np.flatnonzero(np.diff(confidence, append=-1)) + 1

        def cut(size: int) -> Cut:
            good, bad = int(hits[size - 1]), size - int(hits[size - 1])
            low = float(special.betaincinv(good, bad + 1, 0.025)) if good else 0.0
            high = float(special.betaincinv(good + 1, bad, 0.975)) if bad else 1.0
            return Cut(size / rows, float(confidence[size - 1]), good / size, low, high)

        def largest(target: float) -> Target:
            # Among fewer rows than allow for one mistake, the target would be met by luck.
            fits = (hits[sizes - 1] / sizes >= target) & (sizes >= round(1 / (1 - target)))
            return Target(target, cut(int(sizes[fits][-1])) if fits.any() else None)

        steps = np.linspace(0, rows, _CURVE_POINTS + 1)[1:]
        return cls(
            rows,
            "accuracy" if np.diff(labels.indptr).max() <= 1 else "reward",
            float(right.mean()),
            [largest(target) for target in TARGETS],
            [cut(size) for size in np.unique(sizes[np.searchsorted(sizes, steps)]).tolist()],
            _by_action(predictions, right),
            _confusions(predictions, right),
        )


def _by_action(predictions: Predictions, right: NDArray[np.bool_]) -> list[ActionScore]:
    actions, chosen, _, labels = predictions
    rows, choices, hits = (
        np.bincount(positions, minlength=len(actions)).tolist()
        for positions in (labels.indices, chosen, chosen[right])
    )

    def share(part: int, whole: int) -> float | None:
        return part / whole if whole else None

    return [
        ActionScore(
            actions[a], rows[a], choices[a], share(hits[a], choices[a]), share(hits[a], rows[a])
        )
        for a in sorted(range(len(actions)), key=lambda a: 2 * hits[a] - rows[a] - choices[a])
    ]


def _confusions(predictions: Predictions, right: NDArray[np.bool_]) -> list[Confusion]:
    actions, chosen, _, labels = predictions
    wrong = np.flatnonzero(~right)
    missed = labels[wrong].tocoo()
    pairs = Counter(zip(missed.col.tolist(), chosen[wrong][missed.row].tolist(), strict=True))
    return [
        Confusion(actions[label], actions[choice], rows)
        for (label, choice), rows in pairs.most_common(_CONFUSIONS)
    ]
