"""The bodies and queries of requests. These check them, and describe them in OpenAPI."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import HTTPException
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictInt,
    StrictStr,
    WithJsonSchema,
)

from cbhf.journal.stores import BANDIT_NAME
from cbhf.pricing import MAX_EXPERTS, Profile
from cbhf.service.engine import MAX_REWARD, DecisionRequest
from cbhf.service.http.callers import Caller
from cbhf.service.origin import Origin

MAX_BATCH = 1000
MAX_WAIT = 300

Whole = Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)]
Action = StrictStr | Whole
Line = Annotated[StrictStr, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]
Features = str | dict[str, Any] | list[float]
Amount = Annotated[float, Field(ge=-MAX_REWARD, le=MAX_REWARD)]
Short = Annotated[str, Field(max_length=200)]
Wait = Annotated[
    float,
    Field(ge=0, le=MAX_WAIT, description="Seconds to wait for the answer, if there is a question."),
]


def _seconds(moment: datetime | None) -> float | None:
    return None if moment is None else moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


if TYPE_CHECKING:
    Time = float | None
else:
    Time = Annotated[
        datetime | None,
        Field(strict=False),
        AfterValidator(_seconds),
        WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "null"}]}),
    ]
    """Sent as a date, a time in ISO 8601 (UTC unless it says otherwise) or seconds since 1970."""


class Body(BaseModel):
    """A misspelt field is refused, since it would otherwise be lost without a word."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Situation(Body):
    """A context, and the actions that may be chosen for it."""

    context: Features | None = Field(
        description="Text, an object of named values, or a vector. With candidates it may be null.",
        examples=[{"text": "someone else used my card", "amount": 120.5}],
    )
    allowed: list[Action] | None = Field(None, description="Choose among these actions only.")
    candidates: dict[str, Features | None] | list[Action] | None = Field(
        None,
        description="For a bandit with no list of actions: each item's features by its id, or ids.",
    )

    def checked_context(self) -> Features | None:
        """The context, which only a choice among candidates can do without."""
        if self.context is None and self.candidates is None:
            raise ValueError("context: give text, an object or a vector")
        return self.context


class NewPrediction(Situation):
    """A context to assess, with nothing decided or stored."""

    alternatives: int = Field(3, ge=0, le=100, description="How many of the likeliest to list.")


class BatchItem(Situation):
    """A context to decide."""

    id: Line | Whole | None = Field(
        None, description="Your own id. With one, a retried request counts once."
    )
    display: Any = Field(None, description="Shown to the expert, and never to the bandit.")
    top: int = Field(1, ge=1, le=2**31, description="How many actions to rank.")

    def for_engine(self) -> DecisionRequest:
        """The arguments of the engine's call."""
        id = None if self.id is None else str(self.id)
        if id and (id in (".", "..") or id.endswith(("/advice", "/reward"))):
            raise ValueError(f"id: {id!r} would be mistaken for another path")
        context = self.checked_context()
        return DecisionRequest(context, self.allowed, id, self.display, self.candidates, self.top)


class NewDecision(BatchItem):
    """A context to decide."""

    wait: Wait = 0
    alternatives: int = Field(0, ge=0, le=100, description="How many of the likeliest to list.")


class NewBatch(Body):
    """Contexts to decide together. They are all text, all objects or all vectors."""

    decisions: list[BatchItem] = Field(max_length=MAX_BATCH)
    alternatives: int = Field(0, ge=0, le=100, description="How many of the likeliest to list.")


class Answer(Body):
    """An answer. An empty list of `actions` alone is an abstention."""

    actions: list[Action] = Field([], description="The right actions.", examples=[["fraud"]])
    rejected: list[Action] = Field([], description="Actions that are wrong.")
    expert: Line | None = Field(
        None, description="Whose answer an application passes on. By default, the token's name."
    )

    def expert_for(self, caller: Caller) -> str:
        """Check the answer, and return the name under which this caller gives it."""
        if not {"actions", "rejected"} & self.model_fields_set:
            raise ValueError("actions: give these, or the rejected ones")
        if caller.role == "expert" and self.expert not in (None, caller.name):
            raise HTTPException(403, "expert: an expert's token answers under its own name")
        return self.expert or caller.name


class Advice(Answer):
    """A first answer, on which the application may act."""

    act: bool = Field(
        True, description="False where the application will not act on this reply's action."
    )


class Retraction(Body):
    """Which answers to unlearn. Give at least one condition."""

    id: Line | Whole | None = Field(None, description="The answer to this decision.")
    expert: Line | None = Field(None, description="Those of this expert.")
    since: Time = Field(None, description="Those given at this time or later.")
    until: Time = Field(None, description="Those given before this time.")


class Reward(Body):
    """What a decision earned."""

    reward: Amount | dict[str, Amount] = Field(
        description="More is better. For a ranking, an object with the reward of any of its items."
    )
    played: Action | None = Field(
        None, description="By default the first action given. Needed once you were given two."
    )
    correct: Action | None = Field(None, description="The right action, if it has become known.")


class NewAction(Body):
    """An action to add."""

    action: Line | Whole = Field(examples=["loans"])
    description: str | None = Field(
        None, description="Where text is embedded, it starts from this."
    )
    features: Features | None = Field(None, description="For a bandit whose actions have features.")


class NewGate(Body):
    """A gate, whose budget counts from now."""

    gate: Short = Field(examples=["budget:60/day"])
    horizon: int | None = Field(None, ge=1, le=2**53, description="Rounds to come, if known.")


class Specialist(Body):
    """An expert who is asked only where the bandit's best action is one of theirs."""

    price: float
    actions: list[Action] | None = None


Prices = Annotated[
    dict[Line, float | Specialist],
    Field(
        max_length=MAX_EXPERTS,
        description="Each expert's price by name; for a specialist, `{price, actions}`.",
        examples=[{"llm": 0.002, "team": 1.5}],
    ),
]


def profiles(prices: Prices) -> dict[str, Profile]:
    """The `experts` of a bandit."""
    return {
        name: Profile(one.price, one.actions) if isinstance(one, Specialist) else Profile(one)
        for name, one in prices.items()
    }


class NewExperts(Body):
    """Names and prices alone. Only the server's command line can say where a model is."""

    experts: Prices


class NewBandit(Body):
    """A bandit's name, and the settings that `cbhf serve` takes for a new store."""

    name: str = Field(
        pattern=f"^{BANDIT_NAME}$",
        description="Up to 40 small letters, digits, hyphens and underscores.",
        examples=["tickets"],
    )
    actions: list[Line | Whole] | None = Field(None, examples=[["billing", "cards", "fraud"]])
    candidates: bool = Field(False, description="Each decision brings its own, and not `actions`.")
    gate: Short | None = Field(None, examples=["budget:60/day"])
    agent: Short | None = None
    feedback: Short | None = None
    fallback: Line | Whole | None = None
    experts: Prices | None = None
    horizon: int | None = Field(None, ge=1, le=2**53)
    seed: Whole | None = None
    embed: bool | None = Field(None, description="Embed text, with the default model.")
    reward_after: Short | None = Field(None, examples=["7d"])
    default_reward: Amount | None = None
    answer_within: Short | None = None

    def origin(self) -> Origin:
        """What the bandit is made from."""
        if self.candidates == (self.actions is not None):
            raise ValueError('actions: give either these, or "candidates": true')
        settings = {key: value for key, value in self if key != "name"}
        settings["experts"] = profiles(self.experts) if self.experts else None
        settings["candidates"] = self.candidates or None
        return Origin(**settings)


class NewName(Body):
    """An action's new name."""

    name: Line | Whole = Field(examples=["payments"])


class Merge(Body):
    """Actions that become one."""

    actions: list[Action] = Field(min_length=1, examples=[["cards", "billing"]])
    into: Line | Whole = Field(description="One of them, another action, or a new name.")


class Switch(Body):
    """On or off."""

    enabled: bool


class RelearnQuery(BaseModel):
    """The query of a change of model."""

    relearn: bool = Field(
        False, description="Let it learn the store's answers and rewards that it has not had."
    )


class PageQuery(BaseModel):
    """The query of a list that comes in pages."""

    model_config = ConfigDict(extra="forbid")

    limit: int = Field(50, ge=1, le=500, description="How many to a page.")
    before: int | None = Field(None, ge=0, lt=2**63, description="The `next` of the last page.")


class DecisionsQuery(PageQuery):
    """The conditions of a search for decisions."""

    id: str | None = Field(None, description="It has this id.")
    since: Time = Field(None, description="It was made at this time or later.")
    until: Time = Field(None, description="It was made before this time.")
    action: str | None = Field(None, description="This action was chosen, advised or played.")
    expert: str | None = Field(None, description="This expert answered.")
    text: str | None = Field(
        None, max_length=200, description="Its id, context or display holds this, in any case."
    )


class WaitQuery(BaseModel):
    """The query of a look at a decision."""

    wait: Wait = 0


class SeatQuery(BaseModel):
    """The query that tells apart those who share a token."""

    seat: str = Field("", max_length=64, description="Tells apart those who share a token.")


class QuestionsQuery(SeatQuery):
    """The query of a request for questions."""

    limit: int = Field(
        0, ge=0, le=100_000, description="How many. By default one to hold, or all to look at."
    )
