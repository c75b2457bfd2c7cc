"""The bodies of replies, as OpenAPI describes them."""

from typing import Annotated, Any, Literal, NotRequired

from fastapi import Response
from pydantic import ConfigDict, Field, with_config
from pydantic_core import to_json
from typing_extensions import TypedDict

from cbhf.bandit.explanation import Explanation
from cbhf.journal.history import DecisionRecord, Outcome, QuestionState, from_json

Action = str | int


def unchecked(reply: object) -> Response:
    """A reply for a busy route, so that FastAPI spends no time on checking it against its type."""
    return Response(to_json(reply), media_type="application/json")


class Likely(TypedDict):
    """An action, and the bandit's present belief that it is the best."""

    action: Action
    belief: float


class Decision(TypedDict):
    """A decision as it stands."""

    id: str
    action: Annotated[Action, Field(description="The action to use.")]
    probability: Annotated[float | None, Field(description="Null where the expert chose.")]
    entropy: float
    ask: Annotated[bool, Field(description="Whether a question was put.")]
    by_expert: bool
    own_action: Annotated[Action, Field(description="The bandit's own choice.")]
    time: float
    question: QuestionState | None
    expert: str | None
    advice: list[Action] | None
    rejected: list[Action] | None
    outcome: Outcome | None
    reward: float | None
    played: Action | None
    retracted_at: Annotated[float | None, Field(description="When its answer was retracted.")]
    version: Annotated[int | None, Field(description="Of the model that made it.")]
    confidence: Annotated[float | None, Field(description="The chance that `own_action` is right.")]
    audit: Annotated[bool, Field(description="Whether its question is a random check.")]
    addressee: NotRequired[Annotated[str, Field(description="Where experts have prices.")]]
    ranking: NotRequired[Annotated[list[Action], Field(description="With `top`: what to show.")]]
    probabilities: NotRequired[
        Annotated[list[float] | None, Field(description="Of each ranked action, at its place.")]
    ]
    rewards: NotRequired[Annotated[dict[str, float], Field(description="If several earned one.")]]
    alternatives: NotRequired[Annotated[list[Likely], Field(description="If they were asked for.")]]


def decision(record: DecisionRecord) -> Decision:
    """A record as the API shows it."""
    by_expert = record.led_to is not None
    reply: Decision = {
        "id": record.id,
        "action": record.action if record.led_to is None else record.led_to,
        "probability": None if by_expert else record.probability,
        "entropy": record.entropy,
        "ask": record.question is not None,
        "by_expert": by_expert,
        "own_action": record.action,
        "time": record.time,
        "question": record.question,
        "expert": record.expert,
        "advice": from_json(record.advice),
        "rejected": from_json(record.rejected),
        "outcome": record.outcome,
        "reward": record.reward,
        "played": record.played,
        "retracted_at": record.retracted_at,
        "version": record.version,
        "confidence": record.confidence,
        "audit": bool(record.audit),
    }
    if record.addressee is not None:
        reply["addressee"] = record.addressee
    if record.ranking is not None:
        reply["ranking"] = ranking = from_json(record.ranking)
        reply["probabilities"] = None if by_expert else from_json(record.probabilities)
        if by_expert:
            others = (action for action in ranking if action != record.led_to)
            reply["ranking"] = [reply["action"], *others][: len(ranking)]
    if record.rewards is not None:
        reply["rewards"] = {str(item): value for item, value in from_json(record.rewards)}
    return reply


class Candidate(TypedDict):
    """An item that a decision could choose."""

    id: Action
    features: Any


def candidates(offered: dict[Action, Any] | None) -> list[Candidate] | None:
    """Candidates as a list, since the keys of a JSON object could not be numbers."""
    return None if offered is None else [{"id": id, "features": offered[id]} for id in offered]


class Batch(TypedDict):
    """A decision for each item of a batch, in its order."""

    decisions: list[Decision]


class Prediction(TypedDict):
    """What the bandit makes of a context."""

    action: Annotated[Action, Field(description="The best action, with no exploration.")]
    confidence: Annotated[float, Field(description="The chance that it is right.")]
    familiarity: Annotated[float, Field(description="From 0 to 1: how like past cases it is.")]
    entropy: float
    alternatives: Annotated[list[Likely], Field(description="The likeliest actions.")]
    version: int


class PastDecision(Decision):
    """A decision, with what it was about."""

    context: Any
    display: Any
    allowed: list[Action] | None
    candidates: list[Candidate] | None
    answered_at: float | None
    correct: Action | None


Next = Annotated[int | None, Field(description="Send it as `before` for the next page, if any.")]


class DecisionsPage(TypedDict):
    """Some decisions, newest first."""

    decisions: list[PastDecision]
    next: Next


class Change(TypedDict):
    """Something that an owner or an expert changed."""

    number: int
    time: float
    by: Annotated[str | None, Field(description="The token's name; null for the server itself.")]
    kind: str
    details: dict[str, Any]


class ChangesPage(TypedDict):
    """Some changes, newest first."""

    changes: list[Change]
    next: Next


class Retracted(TypedDict):
    """How many answers were unlearned, and the model's version now."""

    retracted: int
    version: int


class Version(TypedDict):
    """A model that can be restored."""

    number: int
    time: float
    reason: str
    by: str | None
    decisions: Annotated[int, Field(description="How many the store had made by then.")]


class Versions(TypedDict):
    """The kept versions, newest first."""

    versions: list[Version]


class Learning(TypedDict):
    """Whether the model learns."""

    enabled: bool


class SimilarCase(TypedDict):
    """Something that the bandit has learned from."""

    context: Any
    actions: list[Action]
    source: str
    similarity: float


def similar_cases(explanation: Explanation) -> list[SimilarCase]:
    """The examples of an explanation, as the API shows them."""
    return [
        {
            "context": one.context,
            "actions": one.actions,
            "source": one.source,
            "similarity": one.similarity,
        }
        for one in explanation.examples
    ]


class Alternative(TypedDict):
    """An action, and the chance that it is right."""

    action: Action
    confidence: float


class Feature(TypedDict):
    """A word or a column, and how much it speaks for the action."""

    name: str | int
    weight: float


class Reasons(TypedDict):
    """What the present model makes of a decision's context, and why."""

    action: Action
    confidence: float
    familiarity: float
    alternatives: list[Alternative]
    examples: list[SimilarCase]
    features: list[Feature]


class Member(TypedDict):
    """A decision in a group."""

    id: str
    context: Any


class Unfamiliar(TypedDict):
    """Groups of similar contexts that are unlike what the bandit knows, largest first."""

    groups: list[list[Member]]


class Question(TypedDict):
    """An open question."""

    id: str
    context: Any
    display: Any
    allowed: list[Action] | None
    candidates: list[Candidate] | None
    addressee: Annotated[str | None, Field(description="Whom it is for, if experts have prices.")]
    audit: Annotated[bool, Field(description="A random check, which comes with no suggestion.")]
    action: Annotated[Action | None, Field(description="The bandit's choice; null in an audit.")]
    likeliest: list[Likely]
    similar: Annotated[list[SimilarCase], Field(description="Only for a question that you hold.")]
    entropy: Annotated[float, Field(description="The bandit's present uncertainty, in nats.")]
    age: Annotated[float, Field(description="Seconds since it was put.")]
    held_by: str | None


class Session(TypedDict):
    """Who is asking, and what a page needs to know."""

    name: str
    role: str
    store: str
    bandit: str
    waiting: Annotated[int, Field(description="Open questions that are for this token.")]
    lease: float
    fallback: Annotated[Action | None, Field(description="For contexts that fit no action.")]
    actions: list[Action]


class Bandit(TypedDict):
    """One of the server's bandits."""

    name: str
    ready: Annotated[bool, Field(description="False while it is loading, or cannot be loaded.")]
    waiting: Annotated[int, Field(description="Open questions that are for this token.")]


class Bandits(TypedDict):
    """The bandits that a token is for."""

    bandits: list[Bandit]


class Price(TypedDict):
    """What an expert charges."""

    price: float
    actions: Annotated[list[Action] | None, Field(description="Those of a specialist.")]


class Experts(TypedDict):
    """The experts who have a price, by name."""

    experts: dict[str, Price]


class Actions(TypedDict):
    """The actions in use."""

    actions: list[Action]


class Gate(TypedDict):
    """The gate in force."""

    gate: str


class Handover(Actions):
    """The new model's actions and version, and what became of the open decisions."""

    version: int
    carried: int
    closed: Annotated[int, Field(description="Those whose context the new model cannot read.")]


class Budget(TypedDict):
    """Questions against budget."""

    spent: Annotated[int, Field(description="Questions put, less those expired or dropped.")]
    credit: Annotated[float | None, Field(description="Questions that could be put now.")]
    allowance: Annotated[float | None, Field(description="The sum of the two.")]


@with_config(ConfigDict(extra="allow"))
class Standing(TypedDict):
    """An expert's record."""

    answers: int
    wait: Annotated[float, Field(description="Mean seconds from question to answer.")]
    checked: Annotated[int, Field(description="Answers that a reward has tested.")]
    trust: Annotated[float | None, Field(description="The chance that an answer is right.")]
    earns: float | None
    agent_earns: float | None
    followed: bool


@with_config(ConfigDict(extra="allow"))
class Stats(TypedDict):
    """Figures since the store was made, and all others of `Bandit.stats()`."""

    decisions: int
    questions: int
    answers: int
    rewards: int
    open: int
    waiting: int
    expired: int
    expired_questions: int
    dropped_questions: int
    mean_reward: float | None
    recent_reward: float | None
    gate: str
    version: int
    learning: bool
    budget: Budget | None
    waiting_time: dict[str, float | None]
    experts: dict[str, Standing]
    missing_columns: dict[str, int]
    timeline: list[dict[str, int | float | None]]
    days: Annotated[
        list[dict[str, Any]], Field(description="Automated share and accuracy by date.")
    ]


class Health(TypedDict):
    """The server is up, and its store can be written."""

    status: Literal["ok"]


class Problem(TypedDict):
    """Why a request was refused. It has changed nothing."""

    detail: str
