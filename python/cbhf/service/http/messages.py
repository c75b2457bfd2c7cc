"""What goes over HTTP. These check the requests, and describe the replies in OpenAPI."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt, StrictStr
from typing_extensions import TypedDict

from cbhf.service.engine import MAX_REWARD
from cbhf.service.store import Asked, Outcome

MAX_WAIT = 300

Whole = Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)]
Action = StrictStr | Whole
Line = Annotated[StrictStr, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]
Wait = Annotated[
    float,
    Field(ge=0, le=MAX_WAIT, description="Seconds to wait for the answer, if there is a question."),
]


class Body(BaseModel):
    """A misspelt field is refused, since it would otherwise be lost without a word."""

    model_config = ConfigDict(extra="forbid", strict=True)


class NewDecision(Body):
    """A context to decide."""

    context: str | dict[str, Any] | list[float] = Field(
        description="Text, an object of named values, or a vector.",
        examples=[{"text": "someone else used my card", "amount": 120.5}],
    )
    allowed: list[Action] | None = Field(None, description="Choose among these actions only.")
    id: Line | Whole | None = Field(
        None, description="Your own id. With one, a retried request counts once."
    )
    display: Any = Field(None, description="Shown to the expert, and never to the bandit.")
    wait: Wait = 0


class Advice(Body):
    """An answer. An empty list of `actions` alone is an abstention."""

    actions: list[Action] = Field([], description="The right actions.", examples=[["fraud"]])
    rejected: list[Action] = Field([], description="Actions that are wrong.")
    expert: Line | None = Field(
        None, description="Whose answer an application passes on. By default, the token's name."
    )
    act: bool = Field(
        True, description="False where the application will not act on this reply's action."
    )


class Reward(Body):
    """What a decision earned."""

    reward: float = Field(ge=-MAX_REWARD, le=MAX_REWARD, description="More is better.")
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


class NewGate(Body):
    """A gate, whose budget counts from now."""

    gate: str = Field(max_length=200, examples=["budget:60/day"])
    horizon: int | None = Field(None, ge=1, le=2**53, description="Rounds to come, if known.")


class Waiting(BaseModel):
    """The query of a look at a decision."""

    wait: Wait = 0


class Seated(BaseModel):
    """The query that tells apart those who share a token."""

    seat: str = Field("", max_length=64, description="Tells apart those who share a token.")


class Asking(Seated):
    """The query of a request for questions."""

    limit: int = Field(
        0, ge=0, le=100_000, description="How many. By default one to hold, or all to look at."
    )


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
    question: Asked | None
    expert: str | None
    advice: list[Action] | None
    rejected: list[Action] | None
    outcome: Outcome | None
    reward: float | None
    played: Action | None


class Likely(TypedDict):
    """An action, and the bandit's present belief that it is the best."""

    action: Action
    belief: float


class Question(TypedDict):
    """An open question."""

    id: str
    context: Any
    display: Any
    allowed: list[Action] | None
    action: Annotated[Action, Field(description="The bandit's choice.")]
    likeliest: list[Likely]
    entropy: Annotated[float, Field(description="The bandit's present uncertainty, in nats.")]
    age: Annotated[float, Field(description="Seconds since it was put.")]
    held_by: str | None


class Session(TypedDict):
    """Who is asking, and what a page needs to know."""

    name: str
    role: str
    store: str
    waiting: int
    lease: float
    actions: list[Action]


class Actions(TypedDict):
    """The actions in use."""

    actions: list[Action]


class Gate(TypedDict):
    """The gate in force."""

    gate: str


class Swapped(Actions):
    """What became of the open decisions."""

    carried: int
    closed: Annotated[int, Field(description="Those whose context the new model cannot read.")]


class Budget(TypedDict):
    """Questions against budget."""

    spent: Annotated[int, Field(description="Questions put, less those expired or dropped.")]
    credit: Annotated[float | None, Field(description="Questions that could be put now.")]
    allowance: Annotated[float | None, Field(description="The sum of the two.")]


class Standing(TypedDict):
    """An expert's record."""

    answers: int
    wait: Annotated[float, Field(description="Mean seconds from question to answer.")]
    checked: Annotated[int, Field(description="Answers that a reward has tested.")]
    trust: Annotated[float | None, Field(description="The chance that an answer is right.")]
    earns: float | None
    agent_earns: float | None
    followed: bool


class Stats(TypedDict):
    """Figures since the store was made."""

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
    budget: Budget | None
    waiting_time: dict[str, float | None]
    experts: dict[str, Standing]
    missing_columns: dict[str, int]
    timeline: list[dict[str, float | None]]


class Health(TypedDict):
    """The server is up, and its store can be written."""

    status: Literal["ok"]


class Problem(TypedDict):
    """Why a request was refused. It has changed nothing."""

    detail: str
