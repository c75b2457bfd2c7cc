"""The experts of a simulation. They may see the labels; the agent never does."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real
from string import digits
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from cbhf._parts.recipe import Recipe, describe, resolve
from cbhf._support.arguments import choice, count, number
from cbhf.data.dataset import Dataset

Advice = str | int | Iterable[str | int]
"""One action or several, each by its name or its place in `data.actions`."""


@dataclass(frozen=True)
class Question:
    """What an expert written in Python is asked.

    Attributes:
        round: The round, from 0.
        row: The row of `data` that the question is about.
        data: The data set that was passed to `simulate`, or the rows drawn from the environment.
        proposal: The action that the agent would play.
        draw: A uniform draw from [0, 1), which depends only on the run's seed and the round.
    """

    round: int
    row: int
    data: Dataset = field(repr=False)
    proposal: str | int | None = None
    draw: float = 0.0

    @property
    def context(self) -> "sparse.csr_array[np.float32]":
        """The row's features."""
        return self.data.features[self.row : self.row + 1]

    @property
    def means(self) -> NDArray[np.float64]:
        """Each action's mean reward on this row, which leaves out any noise."""
        if self.data.rewards is None:
            return np.asarray(self.data.labels[[self.row]].toarray()[0], np.float64)
        return np.array(self.data.rewards[self.row])

    @property
    def labels(self) -> list[Any]:
        """The row's right actions. With real-valued rewards, those with the highest mean."""
        labels = self.data.labels
        right = labels.indices[labels.indptr[self.row] : labels.indptr[self.row + 1]]
        return [self.data.actions[action] for action in right]


Expert = Callable[[Question], Advice | None]
"""An expert of your own: gives advice, which may be empty, or None for no answer."""


@dataclass(frozen=True)
class Simulated(Recipe):
    """An expert who is right with a fixed probability (Seraj et al., section 3.4).

    With real-valued rewards, the right answer is the action with the highest mean.

    Attributes:
        quality: The probability that it gives the row's true labels.
        mistakes: What it gives otherwise: as many actions drawn at random ("random"), or another
            row's labels ("plausible").
        delay: How many rounds late it answers.
        answers: The share of questions that it answers at all.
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


@dataclass(frozen=True)
class Contextual:
    """A simulated expert whose quality depends on the context.

    Attributes:
        quality: A function from a `Dataset` to the probability of a right answer on each row.
        mistakes: As for `Simulated`.
    """

    quality: Callable[[Dataset], ArrayLike]
    mistakes: Literal["random", "plausible"] = field(default="random", kw_only=True)

    def __post_init__(self) -> None:
        if not callable(self.quality):
            raise TypeError(f"quality must be a function of the data, not {self.quality!r:.60}")
        choice("mistakes", self.mistakes, ["random", "plausible"])

    def qualities(self, data: Dataset) -> NDArray[np.float64]:
        """The quality on each row of `data`."""
        given = np.asarray(self.quality(data), np.float64)
        if given.shape != (len(data),) or not ((given >= 0) & (given <= 1)).all():
            raise ValueError(
                f"quality must give {len(data):,} numbers from 0 to 1, one for each row"
            )
        return given


@dataclass(frozen=True)
class Panel(Recipe):
    """Several experts. Each question goes to one of them, drawn uniformly.

    The bandit is told who answered, and keeps a record of each.

    Attributes:
        experts: The experts by name, or a list of them. Each is a quality, an expert or a callable.

    >>> list(as_expert("panel:[0.95, 0.6]").members())
    ['expert 1', 'expert 2']
    """

    name = "panel"
    experts: Mapping[str, Any] | Sequence[Any]

    def __post_init__(self) -> None:
        if not (isinstance(self.experts, Mapping | list | tuple) and self.experts):
            raise ValueError(f"a panel needs a list or a dict of experts, not {self.experts!r:.60}")
        if any(isinstance(member, Panel) for member in self.members().values()):
            raise ValueError("a panel's members cannot be panels")

    def members(self) -> dict[str, "AnyExpert"]:
        """Each expert, by its name."""
        if isinstance(self.experts, Mapping):
            return {str(name): as_expert(expert) for name, expert in self.experts.items()}
        return {f"expert {n}": as_expert(expert) for n, expert in enumerate(self.experts, 1)}

    def __str__(self) -> str:
        return f"{self.name}:{json.dumps(self.experts, default=describe)}"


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


class ActionNumbers:
    """Turns `Advice` into the sorted numbers of its actions. A name wins over an equal place."""

    def __init__(self, actions: Sequence[object]) -> None:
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


AnyExpert = Simulated | Contextual | Panel | Recorded | Expert
ExpertLike = float | str | Mapping[str, Any] | AnyExpert
EXPERTS = {recipe.name: f"{__name__}:{recipe.__name__}" for recipe in (Simulated, Panel)}


def as_expert(expert: ExpertLike) -> AnyExpert:
    """The expert that a quality, a string, or a dict of several experts stands for."""
    if isinstance(expert, Real):
        return Simulated(expert)
    if isinstance(expert, Mapping):
        return Panel(expert)
    if isinstance(expert, str) and expert.startswith((*digits, ".")):
        expert = f"{Simulated.name}:{expert}"
    found = resolve("expert", expert, EXPERTS)
    if not (isinstance(found, Simulated | Contextual | Panel | Recorded) or callable(found)):
        raise TypeError(f"expert must be a quality, an expert or a callable, not {expert!r}")
    result: AnyExpert = found
    return result
