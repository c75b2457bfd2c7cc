"""What the client hands back. Fields that a later server adds are ignored."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

Name = str | int


@dataclass(frozen=True, kw_only=True)
class _Reply:
    alternatives: dict[Name, float] = field(default_factory=dict)

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        """The reply that has this JSON value."""
        known = {one.name: value[one.name] for one in fields(cls) if one.name in value}
        beliefs = {one["action"]: one["belief"] for one in value.get("alternatives", ())}
        return cls(**known | {"alternatives": beliefs})


@dataclass(frozen=True, kw_only=True)
class Decision(_Reply):
    """A decision, as it stood when the server replied.

    Attributes:
        id: Names the decision in later calls.
        action: The action to use.
        confidence: The probability that the bandit's own choice is right.
        probability: The policy's probability of the action; None if the expert chose it.
        ask: Whether a question was put to the experts.
        by_expert: Whether `action` comes from an expert's answer.
        addressee: The expert for whom the question is meant, where experts have prices.
        expert: Who answered, if anyone has.
        advice: The actions that they called right.
        reward: What the decision earned, once that is known.
        ranking: With `top`, the actions to show, in order.
        probabilities: With `top`, the probability of each action at its place.
        alternatives: If they were asked for, the likeliest actions with the belief in each.
    """

    id: str
    action: Name
    confidence: float | None
    probability: float | None
    ask: bool
    by_expert: bool
    addressee: str | None = None
    expert: str | None
    advice: list[Name] | None
    reward: float | None
    ranking: list[Name] | None = None
    probabilities: list[float] | None = None


@dataclass(frozen=True, kw_only=True)
class Prediction(_Reply):
    """What the bandit makes of a context.

    Attributes:
        action: The best action, with no exploration.
        confidence: The probability that it is right.
        familiarity: How like the bandit's examples the context is, from 0 to 1.
        alternatives: The likeliest actions, with the belief in each.
    """

    action: Name
    confidence: float
    familiarity: float
