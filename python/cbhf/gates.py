"""A gate says whether to ask. The mathematics of the built-in ones is in the core."""

import json
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf._parts.recipe import Recipe, resolve, to_json
from cbhf._support.arguments import choice, count, number, seconds


class Moment(NamedTuple):
    """What a gate is told about one round.

    Attributes:
        belief: Each action's probability of being the best; 0 where it is not allowed.
        entropy: The entropy of the belief, in nats.
        indices: The numbers of the encoded context's features. `context` is easier to use.
        values: The values of those features.
        round: How many rounds have been decided since this gate was installed.
        horizon: How many rounds the gate was told to expect, if that is known.
        spent: How many questions it has asked, less those that were refunded.
        calm: How many rounds ago the world last changed: rewards fell, or an action was added.
        now: The bandit's clock, in seconds. It is 0 in a simulation.
        draw: This round's seeded random number, uniform on [0, 1).
        width: The number of columns of `context`. It is that of the data where the bandit knows
            its data, and otherwise that of the widest context so far.
    """

    belief: NDArray[np.float32]
    entropy: float
    indices: NDArray[np.uint32]
    values: NDArray[np.float32]
    round: int
    horizon: int | None
    spent: int
    calm: int
    now: float
    draw: float
    width: int = 1

    @property
    def context(self) -> "sparse.csr_array[np.float32]":
        """The encoded context, as a matrix of one row."""
        width = max(self.width, int(self.indices.max(initial=0)) + 1)
        return sparse.csr_array((self.values, self.indices, [0, len(self.values)]), (1, width))


@runtime_checkable
class Gate(Protocol):
    """A gate of your own. Every bandit works on its own deep copy.

    These members are optional. Rounds are counted as in `Moment`, and actions are numbers.

    - `answered(round, proposal, advised)` is told the agent's action and the expert's list.
    - `rewarded(round, action, reward)` is told the action that was played, and its reward.
    - `state()` and `restore(state)` save and load its state, as an agent's do.
    """

    def ask(self, moment: Moment) -> bool:
        """Whether to ask about this round."""
        ...


@dataclass(frozen=True)
class GateRecipe(Recipe):
    """The settings of a built-in gate."""

    @property
    def needs_clock(self) -> bool:
        """Whether it has a budget that is a rate, such as "60/day"."""
        keys = "share", "budget", "amount"
        return any(isinstance(getattr(self, key, None), str) for key in keys)

    def never_asks(self, actions: int) -> bool:
        """Whether no round with this many actions can make it ask."""
        return getattr(self, "share", None) == 0


@dataclass(frozen=True)
class Budget(GateRecipe):
    """Spends a limited number of questions on the most uncertain rounds.

    With a horizon, it asks at most share × horizon questions. Without one, it earns credit every
    round or second, and each question costs one credit. A tenth of the budget goes to audits,
    unless rewards show how good the decisions are.

    Args:
        share: The share of the rounds to ask about, or a rate such as "60/day".
        head_start: The credit at the start. By default 100; for a rate, at most one period's worth.
        cap: The most credit that is saved up. By default 1,000; for a rate, one period's worth.
        by: How uncertainty is measured, where p₁ ≥ p₂ are the belief's two largest probabilities:
            "margin" is 1 − (p₁ − p₂), "doubt" is 1 − p₁, and "entropy" is the belief's entropy.

    >>> Budget("60/day").for_core()[1]
    '{"questions": 60.0, "seconds": 86400.0, "head_start": 60.0, "cap": 61.0, "by": "margin"}'
    """

    name = "budget"
    share: float | str = 0.1
    _: KW_ONLY
    head_start: float | None = None
    cap: float | None = None
    by: Literal["margin", "doubt", "entropy"] = "margin"

    def __post_init__(self) -> None:
        choice("by", self.by, ["margin", "doubt", "entropy"])
        self.for_core()

    def for_core(self) -> tuple[str, str]:
        """The name and the settings for the core, with the rate parsed and defaults filled in."""
        if isinstance(self.share, str):
            questions, period = _rate(self.share, 'share must be 0 to 1 or like "60/day"')
            head_start, cap = min(questions, 100.0), questions + 1
        else:
            questions, period = number("share", self.share, 0, 1), None
            head_start, cap = 100.0 * (questions > 0), 1000.0
        if self.head_start is not None:
            head_start = number("head_start", self.head_start, 0)
        cap = max(cap, head_start) if self.cap is None else number("cap", self.cap, 1)
        limits = {"head_start": min(head_start, cap), "cap": cap, "by": self.by}
        return self.name, to_json({"questions": questions, "seconds": period, **limits})


def _rate(text: str, rule: str) -> tuple[float, float]:
    """The amount and the period in seconds of a rate such as "60/day"."""
    amount, _, unit = text.partition("/")
    if not (unit and amount.strip().replace(".", "", 1).isdecimal()):
        raise ValueError(f"{rule}, not {text!r}")
    return float(amount), seconds("the period of the rate", unit)


@dataclass(frozen=True)
class Spend(GateRecipe):
    """Gets the most right decisions for an amount of money, from experts who have prices.

    Args:
        amount: A total, or a rate such as "20/day", in the unit of the prices. No calendar period
            (in UTC) ever costs more. A total is spread over the bandit's `horizon`; without
            one it lasts some thousands of rounds.

    >>> Spend("20/day").for_core()[1]
    '{"amount": 20.0, "seconds": 86400.0}'
    """

    name = "spend"
    amount: float | str

    def __post_init__(self) -> None:
        self.for_core()

    def for_core(self) -> tuple[str, str]:
        """The name and the settings for the core, with any rate parsed."""
        amount, period = (
            _rate(self.amount, 'amount must be a number or like "20/day"')
            if isinstance(self.amount, str)
            else (number("amount", self.amount, 0), None)
        )
        return self.name, to_json({"amount": amount, "seconds": period})


@dataclass(frozen=True)
class Accuracy(GateRecipe):
    """Asks as little as keeps the decisions that it makes alone right often enough.

    It also audits a small random share of those decisions, unless rewards show how good they are.
    Under this gate the bandit never explores: it always plays the action that it believes in most.

    Args:
        target: The share of the decisions made alone that must be right.
        budget: A limit on the questions, as a share of the rounds or a rate such as "60/day".
            Where it is too small for the target, the budget wins and `stats()["target"]` says so.

    >>> str(as_gate("accuracy:95%,budget=60/day"))
    'accuracy:0.95,budget=60/day'
    """

    name = "accuracy"
    target: float = 0.95
    _: KW_ONLY
    budget: float | str | None = None

    def __post_init__(self) -> None:
        if number("target", self.target, 0, 1) in (0, 1):
            raise ValueError(f"target must lie between 0 and 1, such as 0.95, not {self.target}")
        self.for_core()

    def for_core(self) -> tuple[str, str]:
        """The name and the settings for the core, with those of the budget inside."""
        budget = None if self.budget is None else json.loads(Budget(self.budget).for_core()[1])
        return self.name, to_json({"target": self.target, "budget": budget})


@dataclass(frozen=True)
class Entropy(GateRecipe):
    """Asks when the belief's entropy is high (Seraj et al., Algorithm 1).

    Args:
        threshold: The entropy above which it asks, in nats.

    >>> Entropy(6.5).never_asks(159)  # ln 159 is 5.07
    True
    """

    name = "entropy"
    threshold: float

    def __post_init__(self) -> None:
        number("threshold", self.threshold, 0)

    def never_asks(self, actions: int) -> bool:
        """Entropy never exceeds ln(actions)."""
        return self.threshold >= math.log(actions)

    @staticmethod
    def ceiling(actions: int) -> str:
        """The reason why a threshold never asks, for a message."""
        return f"with {actions} actions, entropy is at most ln {actions} = {math.log(actions):.2f}"


@dataclass(frozen=True)
class Periodic(GateRecipe):
    """Asks in the first round, and then at regular intervals.

    Args:
        every: The number of rounds from one question to the next.
    """

    name = "periodic"
    every: int

    def __post_init__(self) -> None:
        count("every", self.every)


@dataclass(frozen=True)
class _Share(GateRecipe):
    share: float

    def __post_init__(self) -> None:
        number("share", self.share, 0, 1)


@dataclass(frozen=True)
class Random(_Share):
    """Asks at random.

    Args:
        share: The probability of a question in each round.
    """

    name = "random"


@dataclass(frozen=True)
class First(_Share):
    """Asks in the first rounds, and never after them.

    Args:
        share: The part of the horizon in which it asks.
    """

    name = "first"


@dataclass(frozen=True)
class Always(GateRecipe):
    """Asks in every round."""

    name = "always"


@dataclass(frozen=True)
class Never(GateRecipe):
    """Asks in no round."""

    name = "never"

    def never_asks(self, actions: int) -> bool:
        """It never does, whatever the number of actions."""
        return True


GateLike = str | GateRecipe | Gate | type[Any]
GATES = {
    recipe.name: f"{__name__}:{recipe.__name__}"
    for recipe in (Budget, Spend, Accuracy, Entropy, Periodic, Random, First, Always, Never)
}


def as_gate(gate: GateLike) -> GateRecipe | Gate:
    """The gate that a string or a class stands for. A gate stands for itself."""
    found = resolve("gate", gate, GATES)
    if not isinstance(found, GateRecipe | Gate):
        raise TypeError(f"gate must be a string, a gate or have an ask method, not {gate!r}")
    return found
