"""What a bandit hands back."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Name = str | int
"""An action, or the id of a decision."""


class Decision(NamedTuple):
    """An action to take, and whether to ask an expert about it.

    Attributes:
        id: The caller's id for it, or one that no other bandit, load, copy or fork gives.
        action: One of the bandit's actions, or the id of one of the round's candidates.
        probability: The policy's probability of the action; None if the expert chose it.
        entropy: How unsure the agent is: the entropy of its belief, in nats.
        ask: Whether an expert should be asked.
        by_expert: Whether the action comes from an expert's answer.
        floor: No allowed action had a smaller probability than this, in any place. If it is 0,
            some action may have had no chance of being played.
        round: How many decisions came before this one.
        context: In `Bandit.questions()`, the context if it was text or a dict; otherwise None.
        confidence: The probability that the bandit's own action is right. After `advise` it still
            refers to that action, even where the expert's has replaced it.
        audit: Whether it asks only because it was drawn at random, to measure accuracy. Do not
            show the expert the action then.
        expert: Whom to ask, where experts have prices; otherwise None. It is None once the question
            has its last answer, and names the next expert if an answer is passed on.
        ranking: The `top` actions in the order in which to show them. `action` is the first.
        probabilities: For each place, the probability that its action stands there, whatever stands
            in the others. All are None once an expert's action has been put first.
        candidates: In `Bandit.questions()`, each candidate's id with its text or dict, or None.
    """

    id: Name
    action: Any
    probability: float | None
    entropy: float
    ask: bool
    by_expert: bool = False
    floor: float = 0.0
    round: int = 0
    context: Any = None
    confidence: float = 0.0
    audit: bool = False
    expert: str | None = None
    ranking: tuple[Any, ...] = ()
    probabilities: tuple[float | None, ...] = ()
    candidates: Any = None


class Waiting(NamedTuple):
    """A question that waits for its answer.

    Attributes:
        decision: Its decision, with the `context`.
        allowed: The actions that the decision allowed, or None for all.
        charged: What `Bandit.charge` has set as its cost for the present addressee, if anything.
    """

    decision: Decision
    allowed: list[Name] | None
    charged: float | None


class Expiry(NamedTuple):
    """What `Bandit.on_expire` is told when a decision stops waiting for something.

    Attributes:
        id: The decision.
        question: Its question was withdrawn, and refunded to the budget.
        reward: It takes no reward any more.
        default: The default reward, if it was given one.
    """

    id: Name
    question: bool
    reward: bool
    default: float | None


class Assessment(NamedTuple):
    """What a bandit makes of some contexts. Rows are contexts, and columns follow `bandit.actions`.

    Attributes:
        scores: The agent's estimates, with no exploration bonus or draw.
        belief: Each action's probability of being the best.
        probabilities: The policy: each action's probability of being played.
        entropy: The entropy of each context's belief, in nats.
        best: For each context, the allowed action with the highest score, or the fallback.
        confidence: The probability that each best action is right.
        familiarity: How like the bandit's examples each context is, from 0 to 1.
    """

    scores: NDArray[np.float32]
    belief: NDArray[np.float32]
    probabilities: NDArray[np.float64]
    entropy: NDArray[np.float64]
    best: list[Any]
    confidence: NDArray[np.float64]
    familiarity: NDArray[np.float64]
