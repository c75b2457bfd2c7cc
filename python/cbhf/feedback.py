"""Feedback turns advice into the action played and the lesson learned."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from cbhf._parts.recipe import Recipe, resolve
from cbhf._support.arguments import choice, number


class Offer(NamedTuple):
    """Advice that has come in time to change the action. Actions go by number."""

    own: int
    actions: list[int]
    """The advised actions that are allowed."""
    rejected: list[int]
    proved_worse: bool
    """The expert's advice has earned less than the agent's own choices."""
    draw: float
    """This round's seeded uniform draw from [0, 1)."""


class Evidence(NamedTuple):
    """What is known of a round so far."""

    waiting: bool
    """A question is out, and may yet be answered."""
    rewarded: bool
    closed: bool
    """Nothing more will arrive."""
    followed: bool
    """The action was drawn from the advice."""
    approved: bool | None
    """Whether the advice holds the action; None without advice."""
    credence: float
    """The probability that the advice is right."""


@runtime_checkable
class Feedback(Protocol):
    """Feedback of your own. It keeps no state."""

    def play(self, offer: Offer) -> int | None:
        """One of the offer's actions, or None to keep the agent's own."""
        ...

    def teach(self, evidence: Evidence) -> tuple[float | None, float]:
        """What to add to the reward (None holds it back), and the advice's weight from 0 to 1."""
        ...


@dataclass(frozen=True)
class FeedbackRecipe(Recipe):
    """The settings of a built-in feedback."""


@dataclass(frozen=True, kw_only=True)
class Teach(FeedbackRecipe):
    """Plays from the advice, and learns the whole advised set as far as it is trusted.

    An expert who has proved worse than the agent is followed only in a `probe` share of rounds.
    With `trust=False`, every answer is taken at face value.
    """

    name = "teach"
    trust: bool = True
    probe: float = 0.05

    def __post_init__(self) -> None:
        choice("trust", self.trust, [True, False])
        number("probe", self.probe, 0, 1)


@dataclass(frozen=True)
class AR(FeedbackRecipe):
    """Action recommendation (Seraj et al., Eq. 2 to 4): plays uniformly from the advice."""

    name = "ar"


@dataclass(frozen=True, kw_only=True)
class RM(FeedbackRecipe):
    """Reward manipulation (Eq. 5 and 6): adds `penalty` where the agent's action is not advised."""

    name = "rm"
    penalty: float = -1.0

    def __post_init__(self) -> None:
        number("penalty", self.penalty, high=0)


FeedbackLike = str | FeedbackRecipe | Feedback | type[Any]
FEEDBACK = {recipe.name: f"{__name__}:{recipe.__name__}" for recipe in (Teach, AR, RM)}


def as_feedback(feedback: FeedbackLike) -> FeedbackRecipe | Feedback:
    """The recipe that a string or a class stands for."""
    found = resolve("feedback", feedback, FEEDBACK)
    if not isinstance(found, FeedbackRecipe | Feedback):
        raise TypeError(f"feedback must be a string or have play and teach methods, not {found!r}")
    return found
