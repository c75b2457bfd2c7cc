"""The changes that a live bandit goes through.

An event names actions and decisions as you do, and holds the result of every draw. Collect them
with `Bandit.on_event`, store them, and give them to `Bandit.apply` to recover a bandit or to keep
a replica up to date.

>>> import cbhf
>>> bandit, replica, journal = cbhf.Bandit(["a", "b"]), cbhf.Bandit(["a", "b"]), []
>>> bandit.on_event = lambda event: journal.append(event.to_dict())
>>> bandit.reward(bandit.decide("card lost"), 1.0)
>>> [entry["kind"] for entry in journal]
['decided', 'rewarded']
>>> for entry in journal:
...     replica.apply(cbhf.events.from_dict(entry))
>>> replica.to_bytes() == bandit.to_bytes()
True
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from cbhf import _core
from cbhf._parts.recipe import Recipe
from cbhf.decision import Decision, Name

_CLASSES: dict[str, type["Event"]] = {}


@dataclass(frozen=True, kw_only=True)
class Event:
    """What all events have in common.

    Attributes:
        kind: The name under which the class is stored, such as "decided" or "action_added".
        time: When it happened, in seconds on the bandit's clock.
    """

    kind: ClassVar[str]
    time: float

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind:
            cls.kind, _CLASSES[kind] = kind, cls

    def to_dict(self) -> dict[str, Any]:
        """The kind and the fields. All are JSON values, provided that any context is one."""
        return {"kind": self.kind, **vars(self)}


def from_dict(fields: Mapping[str, Any]) -> Event:
    """The inverse of `Event.to_dict`.

    Raises:
        ValueError: The kind is unknown, or the fields are not those of that kind.
    """
    others = dict(fields)
    kind = others.pop("kind", None)
    if kind not in _CLASSES:
        raise ValueError(f"event: there is no kind {kind!r}")
    try:
        return _CLASSES[kind](**others)
    except TypeError as error:
        raise ValueError(f"event: {error}") from None


def from_core(fields: dict[str, Any]) -> Event:
    """`from_dict` without its checks, which is five times as fast, for the bandit's own events."""
    event = object.__new__(_CLASSES[fields.pop("kind")])
    vars(event).update(fields)
    return event


@dataclass(frozen=True, kw_only=True)
class WithCandidates(Event):
    """An event that may hold a round's candidates.

    Attributes:
        candidates: Their ids, or None if the bandit has actions of its own.
        features: What the caller gave for each of them. JSON could not keep both as one dict, since
            an id may be a number.
    """

    candidates: Sequence[Name] | None = None
    features: Sequence[Any] | None = None

    @property
    def offered(self) -> dict[Name, Any] | None:
        """The candidates as `Bandit.decide` takes them, if there were any."""
        if self.candidates is None:
            return None
        features = self.features or [None] * len(self.candidates)
        return dict(zip(self.candidates, features, strict=True))


# The steps of a round


@dataclass(frozen=True, kw_only=True)
class Decided(WithCandidates, kind="decided"):
    """A decision was made. The attributes that are not listed are those of `Decision`.

    Attributes:
        context: The object that the caller gave, not a copy of it.
        allowed: The actions that the caller allowed, or None for all.
        given_id: The caller chose the id, so the bandit remembers it and refuses it another time.
        forecast: What the confidence was computed from, and the probability of an audit. Where it
            is None, the bandit that applies the event works it out again.
        ranking: None unless the caller asked for more than one place. So is `probabilities`.
    """

    id: Name
    action: Name
    probability: float
    entropy: float
    ask: bool
    floor: float = 0.0
    round: int = 0
    context: Any = None
    allowed: Sequence[Name] | None = None
    given_id: bool = True
    confidence: float = 0.0
    audit: bool = False
    forecast: Mapping[str, Any] | None = None
    expert: str | None = None
    ranking: Sequence[Name] | None = None
    probabilities: Sequence[float] | None = None

    @classmethod
    def of(
        cls, decision: Decision, offered: Mapping[Name, Any] | None = None, **others: Any
    ) -> Self:
        """The event of a decision, given its `time`, `context`, and `allowed` or `offered`."""
        fields = {name: getattr(decision, name) for name in _DECISION_FIELDS}
        if len(decision.ranking) > 1:
            fields |= {name: list(getattr(decision, name)) for name in _RANKING_FIELDS}
        return cls(**fields, **offered_fields(offered), **others)

    @property
    def decision(self) -> Decision:
        """The decision as `Bandit.decide` returned it."""
        return Decision(
            **{name: getattr(self, name) for name in _DECISION_FIELDS},
            ranking=tuple(self.ranking or [self.action]),
            probabilities=tuple(self.probabilities or [self.probability]),
        )


def offered_fields(offered: Mapping[Name, Any] | None) -> dict[str, Any]:
    """The fields of an event that hold these candidates."""
    if offered is None:
        return {}
    ids = _core.Bandit.names(offered, "candidates")
    return {"candidates": ids, "features": list(offered.values())}


_RANKING_FIELDS = ("ranking", "probabilities")
_OTHER_FIELDS = ("by_expert", "context", "candidates", *_RANKING_FIELDS)
_DECISION_FIELDS = [name for name in Decision._fields if name not in _OTHER_FIELDS]


@dataclass(frozen=True, kw_only=True)
class Advised(Event, kind="advised"):
    """An expert answered.

    Attributes:
        id: The decision.
        actions: The actions that the expert recommends.
        rejected: The actions that the expert rules out.
        expert: The expert's name.
        led_to: The action that the caller was handed because of the answer, if any.
        passed_to: The expert who was asked next, to check this answer. The question then still
            waits, and this answer is learned only if no other comes.
    """

    id: Name
    actions: Sequence[Name] = ()
    rejected: Sequence[Name] = ()
    expert: str = "expert"
    led_to: Name | None = None
    passed_to: str | None = None


@dataclass(frozen=True, kw_only=True)
class Charged(Event, kind="charged"):
    """`Bandit.charge` set what a waiting question costs.

    Attributes:
        id: The decision.
        amount: The cost, in place of the price or any earlier charge for the same addressee.
    """

    id: Name
    amount: float


@dataclass(frozen=True, kw_only=True)
class Declined(Event, kind="declined"):
    """A question's addressee gave no answer.

    Attributes:
        id: The decision.
        passed_to: The expert who was asked next. With none, the question no longer waits.
    """

    id: Name
    passed_to: str | None = None


@dataclass(frozen=True, kw_only=True)
class Rewarded(Event, kind="rewarded"):
    """A reward came.

    Attributes:
        id: The decision.
        reward: What the action earned.
        played: The action that was taken. Of several, it is the one that was shown highest.
        correct: The right action, if the caller learned it along with the reward.
        others: Further actions that were shown, each as [action, reward].
    """

    id: Name
    reward: float
    played: Name
    correct: Name | None = None
    others: Sequence[Sequence[Any]] = ()


@dataclass(frozen=True, kw_only=True)
class Expired(Event, kind="expired"):
    """A decision stopped waiting for its answer, its reward or both.

    Attributes:
        id: The decision.
        question: Its question was withdrawn, and refunded to the budget.
        reward: It takes no reward any more.
        default: The default reward, if it was given one.
    """

    id: Name
    question: bool
    reward: bool
    default: float | None = None


@dataclass(frozen=True, kw_only=True)
class AccountsSet(Event, kind="accounts_set"):
    """`Bandit.set_accounts` was given these accounts."""

    accounts: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class FeaturesDropped(Event, kind="features_dropped"):
    """No rewards were coming, so older open decisions gave up their features to save memory.

    Attributes:
        keep: How many of the newest open decisions kept theirs.
    """

    keep: int


# Changes that an operator makes


@dataclass(frozen=True, kw_only=True)
class OperatorEvent(Event):
    """A change that somebody made on purpose.

    Attributes:
        by: Who made it, if the caller said.
    """

    by: str | None = None


@dataclass(frozen=True, kw_only=True)
class ActionAdded(OperatorEvent, kind="action_added"):
    """`Bandit.add_action` was called with these arguments."""

    action: Name
    description: str | None = None
    features: Any = None


@dataclass(frozen=True, kw_only=True)
class ActionRemoved(OperatorEvent, kind="action_removed"):
    """`Bandit.remove_action` was called with this action."""

    action: Name


@dataclass(frozen=True, kw_only=True)
class ActionRenamed(OperatorEvent, kind="action_renamed"):
    """`Bandit.rename_action` was called with these arguments."""

    action: Name
    to: Name


@dataclass(frozen=True, kw_only=True)
class ActionsMerged(OperatorEvent, kind="actions_merged"):
    """`Bandit.merge_actions` was called with these arguments."""

    actions: Sequence[Name]
    into: Name


@dataclass(frozen=True, kw_only=True)
class Retracted(OperatorEvent, kind="retracted"):
    """`Bandit.retract` was called with these conditions. Times are in seconds."""

    ids: Sequence[Name] | None = None
    expert: str | None = None
    since: float | None = None
    until: float | None = None


@dataclass(frozen=True, kw_only=True)
class AnswerChanged(OperatorEvent, WithCandidates, kind="answer_changed"):
    """`Bandit.change_answer` was called with these arguments."""

    id: Name
    actions: Sequence[Name] = ()
    rejected: Sequence[Name] = ()
    expert: str = "expert"
    context: Any = None


@dataclass(frozen=True, kw_only=True)
class Erased(OperatorEvent, kind="erased"):
    """`Bandit.erase` was called for these decisions."""

    ids: Sequence[Name]


@dataclass(frozen=True, kw_only=True)
class GateSet(OperatorEvent, kind="gate_set"):
    """`Bandit.set_gate` was called with these arguments."""

    gate: Any
    horizon: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """The kind and the fields. A built-in gate is given as its short string."""
        gate = str(self.gate) if isinstance(self.gate, Recipe) else self.gate
        return {**super().to_dict(), "gate": gate}


@dataclass(frozen=True, kw_only=True)
class ExpertsSet(OperatorEvent, kind="experts_set"):
    """`Bandit.set_experts` was called. Each expert has a `price`, and `actions` or None."""

    experts: Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class LimitsSet(OperatorEvent, kind="limits_set"):
    """`Bandit.set_limits` was called. These are all the new limits, with times in seconds."""

    max_open: int
    reward_after: float | None = None
    default_reward: float | None = None
    answer_within: float | None = None


@dataclass(frozen=True, kw_only=True)
class LearningSet(OperatorEvent, kind="learning_set"):
    """Learning was switched on or off."""

    enabled: bool


@dataclass(frozen=True, kw_only=True)
class OpenForgotten(OperatorEvent, kind="open_forgotten"):
    """`Bandit.forget_open` was called."""
