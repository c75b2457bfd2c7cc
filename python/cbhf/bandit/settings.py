"""A bandit's settings: checked once, turned into fresh parts, and saved as JSON."""

import inspect
from dataclasses import dataclass
from typing import Any, Literal, Self

from cbhf import _core
from cbhf._parts.adapters import agent_part, candidate_agent_part, feedback_part, gate_part
from cbhf._parts.recipe import Recipe, describe, imported, to_json
from cbhf._support.arguments import Duration, count, number, seconds
from cbhf.agents import AGENTS, Agent, AgentRecipe, as_agent
from cbhf.feedback import FEEDBACK, Feedback, FeedbackRecipe, as_feedback
from cbhf.gates import GATES, First, Gate, GateRecipe, as_gate

_KINDS = {
    "agent": (AGENTS, as_agent),
    "gate": (GATES, as_gate),
    "feedback": (FEEDBACK, as_feedback),
}


@dataclass(frozen=True)
class Limits:
    """How many decisions may be open, and for how long.

    Attributes:
        max_open: The most decisions that may be open at once.
        reward_after: Seconds for which a decision waits for its reward; None for no limit.
        default_reward: The reward that it is given when that time is up, if any.
        answer_within: Seconds for which a question waits for its answer; None for no limit.
    """

    max_open: int
    reward_after: float | None
    default_reward: float | None
    answer_within: float | None

    @classmethod
    def checked(
        cls,
        max_open: int,
        reward_after: Duration | None,
        default_reward: float | None,
        answer_within: Duration | None,
    ) -> Self:
        """The limits that `Bandit`'s arguments of these names stand for."""
        if default_reward is not None and reward_after is None:
            raise ValueError("default_reward needs reward_after, the time after which it is given")
        after = None if reward_after is None else seconds("reward_after", reward_after)
        return cls(
            count("max_open", max_open),
            after,
            None if default_reward is None else number("default_reward", default_reward),
            after if answer_within is None else seconds("answer_within", answer_within),
        )


@dataclass(frozen=True)
class Settings:
    """The parts and numbers that a bandit works with.

    Attributes:
        agent: The agent's recipe, or your own agent.
        gate: The gate's recipe, or your own gate.
        feedback: The feedback's recipe, or your own feedback.
        horizon: The number of rounds that the gate plans for, if it is known.
        seed: Determines every random draw.
        limits: The deadlines, and the most decisions that may be open.
        choices: What it chooses among: plain actions, actions with features, or candidates.
    """

    agent: AgentRecipe | Agent
    gate: GateRecipe | Gate
    feedback: FeedbackRecipe | Feedback
    horizon: int | None
    seed: int
    limits: Limits
    choices: Literal["actions", "features", "candidates"] = "actions"

    def __post_init__(self) -> None:
        count("seed", self.seed, 0, 2**64 - 1)
        if self.horizon is not None:
            count("horizon", self.horizon)
        elif isinstance(self.gate, First):
            raise ValueError(f"gate {self.gate} needs a horizon")

    def parts(self, encoder: _core.Encoder) -> tuple[object, object, object]:
        """A fresh agent, gate and feedback for the core, for rows that this encoder makes."""
        width = encoder.WIDTH if encoder.width is None and encoder.has_columns else encoder.width
        if self.choices == "actions":
            agent = agent_part(self.agent, int(self.seed), width)
        else:
            agent = candidate_agent_part(self.agent, int(self.seed)), self.choices == "features"
        return agent, gate_part(self.gate, width), feedback_part(self.feedback)

    def describe(self) -> str:
        """The parts, in their short strings."""
        return ", ".join(f"{kind} {describe(getattr(self, kind))}" for kind in _KINDS)

    def to_saved(self) -> dict[str, Any]:
        """The settings as JSON values."""
        parts: dict[str, Any] = {kind: _saved(kind, getattr(self, kind)) for kind in _KINDS}
        parts |= {} if self.choices == "actions" else {"choices": self.choices}
        return {**parts, "horizon": self.horizon, "seed": self.seed, "limits": vars(self.limits)}

    @classmethod
    def from_saved(cls, saved: dict[str, Any], **given: Any) -> Self:
        """The inverse of `to_saved`, given the user's own parts by kind."""
        agent, gate, feedback = (_restored(kind, saved[kind], given[kind]) for kind in _KINDS)
        limits, choices = Limits(**saved["limits"]), saved.get("choices", "actions")
        return cls(agent, gate, feedback, saved["horizon"], saved["seed"], limits, choices)


def _saved(kind: str, part: object) -> dict[str, Any]:
    """A part's name if it is built in, its class, and its settings if JSON can hold them."""
    maker = type(part)
    path = f"{maker.__module__}:{maker.__name__}"
    name = part.name if isinstance(part, Recipe) and path in _KINDS[kind][0].values() else None
    arguments = inspect.signature(maker).parameters
    settings = {key: getattr(part, key) for key in arguments if hasattr(part, key)}
    try:
        to_json(settings)
    except (TypeError, ValueError):
        return {"name": name, "class": maker.__name__, "settings": None}
    return {"name": name, "class": maker.__name__, "settings": settings}


def _restored(kind: str, saved: dict[str, Any], given: Any) -> Any:
    """The part that `_saved` described. A part of the user's own must be `given`.

    Only built-in parts are looked up by name, so that loading a file can never import other code.
    """
    table, as_part = _KINDS[kind]
    if given is None and saved["name"]:
        given = imported(table[saved["name"]])
    if isinstance(given, type) and saved["settings"] is not None:
        settings = saved["settings"] if given.__name__ == saved["class"] else {}
        given = given(**{k: tuple(v) if isinstance(v, list) else v for k, v in settings.items()})
    if given is None or isinstance(given, type):
        what = saved["class"] + ("(...)" if saved["settings"] is None else "")
        raise ValueError(f"its {kind} is your own: pass {kind}={what} to Bandit.load")
    part = as_part(given)
    if type(part).__name__ != saved["class"]:
        raise ValueError(f"its {kind} is a {saved['class']}, not a {type(part).__name__}")
    return part
