"""What a bandit hands back."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Name = str | int
"""An action, or the id of a decision."""


class Decision(NamedTuple):
    """An action to take, and whether to ask an expert about it."""

    id: Name
    action: Any
    """One of the bandit's actions."""
    probability: float | None
    """The policy's probability of the action; None where the expert chose it."""
    entropy: float
    """Of the agent's belief, in nats."""
    ask: bool
    by_expert: bool = False
    floor: float = 0.0
    """No allowed action had a smaller probability. At 0, some could never have been played."""
    round: int = 0
    context: Any = None
    """In `Bandit.questions()`, the context if it was text or a dict."""


class Expired(NamedTuple):
    """What a decision has stopped waiting for."""

    id: Name
    question: bool
    """Its question was withdrawn, and refunded."""
    reward: bool
    """It takes no reward any more."""
    default: float | None
    """The default reward, if it was given one."""


class Assessment(NamedTuple):
    """What a bandit makes of some contexts. Columns follow `bandit.actions`."""

    scores: NDArray[np.float32]
    """The agent's estimates, with no exploration bonus or draw."""
    belief: NDArray[np.float32]
    """Each action's probability of being the best."""
    probabilities: NDArray[np.float64]
    """The policy: each action's probability of being played."""
    entropy: NDArray[np.float64]
    best: list[Any]
