"""The experts of a simulation. They may see the labels; the agent never does."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real
from string import digits
from typing import Any, Literal

import numpy as np
from scipy import sparse

from cbhf._parts.recipe import Recipe, resolve, to_json
from cbhf._support.arguments import choice, count, number
from cbhf.data.dataset import Dataset

Advice = str | int | Iterable[str | int]
"""One action or several, each by its name or its place in `data.actions`."""


@dataclass(frozen=True)
class Question:
    """What an expert written in Python is asked."""

    round: int
    row: int
    """The row of the data set that was passed to `simulate`."""
    data: Dataset = field(repr=False)

    @property
    def context(self) -> "sparse.csr_array[np.float32]":
        """The row's features."""
        return self.data.features[self.row : self.row + 1]

    @property
    def labels(self) -> list[str]:
        """The row's right actions."""
        labels = self.data.labels
        right = labels.indices[labels.indptr[self.row] : labels.indptr[self.row + 1]]
        return [self.data.actions[action] for action in right]


Expert = Callable[[Question], Advice | None]
"""An expert of your own: gives advice, which may be empty, or None for no answer."""


@dataclass(frozen=True)
class Simulated(Recipe):
    """Gives a row's true labels with probability `quality` (Seraj et al., section 3.4).

    Otherwise it gives as many actions drawn at random (`mistakes="random"`) or another row's
    labels ("plausible"). It answers a share `answers` of the questions, `delay` rounds late.
    """

    name = "simulated"
    quality: float = 0.9
    _: KW_ONLY
    mistakes: Literal["random", "plausible"] = "random"
    delay: int = 0
    answers: float = 1.0

    def __post_init__(self) -> None:
        number("expert quality", self.quality, 0, 1)
        choice("mistakes", self.mistakes, ["random", "plausible"])
        count("delay", self.delay, 0)
        number("answers", self.answers, 0, 1)


@dataclass(frozen=True, eq=False)
class Recorded:
    """Replays logged answers: `experts[i]` said `actions[i]` about row `rows[i]` of the data.

    A question gets one of its row's answers, drawn uniformly. A row without any gets none.
    """

    rows: Sequence[int]
    experts: Sequence[str]
    actions: Sequence[Advice]

    def __post_init__(self) -> None:
        if not len(self.rows) == len(self.experts) == len(self.actions):
            raise ValueError("rows, experts and actions must have one length")

    def for_core(self, data: Dataset, rows: Iterable[int]) -> tuple[str, str]:
        """The answers about these rows of `data`, as the core's table of parts takes them."""
        numbers = Numbers(data.actions)
        answers: list[list[object]] = [[] for _ in range(len(data))]
        for row, expert, advice in zip(self.rows, self.experts, self.actions, strict=True):
            answer = {"expert": str(expert), "actions": numbers(advice), "rejected": []}
            answers[count("rows", row, 0, len(data) - 1)].append(answer)
        return "recorded", to_json({"answers": [answers[row] for row in rows]})


class Numbers:
    """Turns `Advice` into the rising numbers of its actions."""

    def __init__(self, actions: Sequence[str]) -> None:
        self.numbers: dict[object, int] = {place: place for place in range(len(actions))}
        self.numbers.update((name, place) for place, name in enumerate(actions))

    def __call__(self, advice: Advice) -> list[int]:
        """The numbers, or an error that names an unknown action."""
        several = isinstance(advice, Iterable) and not isinstance(advice, str)
        actions: Any = advice if several else [advice]
        return sorted(set(map(self._number, actions)))

    def _number(self, action: object) -> int:
        # True and 1.0 would pass for place 1, so a mask would be misread.
        if isinstance(action, bool) or not isinstance(action, str | Integral):
            raise TypeError(f"expert: an action is a name or a place, not {action!r}")
        if action not in self.numbers:
            raise ValueError(f"expert: the data has no action {action!r}")
        return self.numbers[action]


ExpertLike = float | str | Simulated | Recorded | Expert


def as_expert(expert: ExpertLike) -> Simulated | Recorded | Expert:
    """The recipe that a quality or a string stands for."""
    if isinstance(expert, Real):
        return Simulated(expert)
    if isinstance(expert, str) and expert.startswith((*digits, ".")):
        expert = f"{Simulated.name}:{expert}"
    found = resolve("expert", expert, {Simulated.name: f"{__name__}:Simulated"})
    if not (isinstance(found, Simulated | Recorded) or callable(found)):
        raise TypeError(f"expert must be a quality, an expert or a callable, not {expert!r}")
    result: Simulated | Recorded | Expert = found
    return result
