"""Parts written in Python, as the core calls them. What they give back is checked here."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from cbhf._parts.recipe import describe
from cbhf._support.arguments import choice, count, number
from cbhf.agents import Agent, AgentRecipe, Lessons
from cbhf.agents.protocol import Lists, Rows, as_allowed
from cbhf.feedback import Evidence, Feedback, FeedbackRecipe, Offer
from cbhf.gates import Gate, GateRecipe, Moment
from cbhf.states import pack, unpack

Table = NDArray[np.float32]
Arrays = tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.float32], int]
"""Rows as the core gives them: where each starts, their indices, their values and their width."""


def as_rows(arrays: Arrays, least: int) -> Rows:
    """The arrays as a matrix at least `least` wide."""
    starts, indices, values, width = arrays
    shape = len(starts) - 1, max(width, least)
    if shape[1] >= 2**31:
        return sparse.csr_array((values, indices, starts), shape)
    # scikit-learn takes 32-bit indices only.
    return sparse.csr_array((values, indices.view(np.int32), starts.astype(np.int32)), shape)


class AgentAdapter:
    """Makes matrices of the core's arrays, and beliefs and policies of an agent's output."""

    def __init__(self, agent: Agent, name: str, seed: int, width: int | None) -> None:
        self.agent, self.name, self.actions = agent, name, 0
        if hasattr(agent, "start"):
            agent.start(seed)
        self.window = count("the agent's window", getattr(agent, "window", 1))
        self.batch = self.window if getattr(agent, "batched", False) else None
        self.passes = count("the agent's passes", getattr(agent, "passes", 1))
        self.explore = number("the agent's explore", getattr(agent, "explore", 0.0), 0, 1)
        self.scaling = getattr(agent, "scaling", None)
        choice("the agent's scaling", self.scaling, [None, "none", "unit", "running"])
        self.width: int = getattr(agent, "features", None) or (not self.scaling and width) or 1

    def set_actions(self, actions: int) -> None:
        self.agent.set_actions(actions)
        self.actions = actions

    def scores(self, arrays: Arrays) -> Table:
        rows = as_rows(arrays, self.width)
        scores = self._table("scores", self.agent.scores(rows), rows.shape[0])
        if not np.isfinite(scores).all():
            raise ValueError(f"agent {self.name}: NaN or infinity in its scores")
        return scores

    def assess(self, arrays: Arrays, lists: Lists, round: int | None) -> tuple[Table, Table | None]:
        """The belief, and the policy where it is another. The core normalises and checks them."""
        allowed, size = as_allowed(lists, self.actions), len(arrays[0]) - 1
        if hasattr(self.agent, "assess"):
            belief, policy = self.agent.assess(as_rows(arrays, self.width), allowed, round)
        else:
            scores = self.scores(arrays).astype(np.float64)
            if allowed is not None:
                scores[~allowed] = -np.inf
            scores -= scores.max(axis=1, keepdims=True)
            belief, policy = np.exp(scores), scores == 0
        table = self._table("belief", belief, size)
        return table, None if policy is belief else self._table("policy", policy, size)

    def learn(self, columns: dict[str, Any]) -> None:
        rows = as_rows(columns["rows"], self.width)
        self.width = rows.shape[1]
        self.agent.learn(Lessons.from_core(columns, rows, self.actions))

    def unsettle(self) -> None:
        if hasattr(self.agent, "unsettle"):
            self.agent.unsettle()

    def save(self) -> bytes:
        return self.width.to_bytes(8, "little") + pack(self.agent.state())

    def restore(self, packed: bytes) -> None:
        self.width = int.from_bytes(packed[:8], "little")
        self.agent.restore(unpack(packed[8:]))

    def _table(self, what: str, given: ArrayLike, rows: int) -> Table:
        table = np.ascontiguousarray(given)
        if table.dtype != np.float32:
            with np.errstate(over="ignore"):
                table = table.astype(np.float32)
        if table.shape != (rows, self.actions):
            expected = (rows, self.actions)
            raise ValueError(f"agent {self.name}: {what} of shape {table.shape}, not {expected}")
        return table


class GateAdapter:
    """Gives a gate its `Moment`, tells it of answers and rewards, and saves its state."""

    def __init__(self, gate: Gate, width: int | None) -> None:
        self.gate: Any = gate
        self.width = width or 1

    def ask(self, *fields: Any) -> Any:
        moment = Moment(*fields)
        self.width = max(self.width, int(moment.indices.max(initial=0)) + 1)
        return self.gate.ask(moment._replace(width=self.width))

    def answered(self, round: int, proposal: int, advised: list[int]) -> None:
        if hasattr(self.gate, "answered"):
            self.gate.answered(round, proposal, advised)

    def rewarded(self, round: int, action: int, reward: float) -> None:
        if hasattr(self.gate, "rewarded"):
            self.gate.rewarded(round, action, reward)

    def save(self) -> bytes:
        return pack(self.gate.state()) if hasattr(self.gate, "state") else b""

    def restore(self, packed: bytes) -> None:
        if packed:
            self.gate.restore(unpack(packed))


class FeedbackAdapter:
    """Holds a feedback to the actions on offer, and to weights from 0 to 1."""

    def __init__(self, feedback: Feedback) -> None:
        self.feedback = feedback

    def play(self, *fields: Any) -> int | None:
        action = self.feedback.play(offer := Offer(*fields))
        choice("the action that feedback plays", action, [None, *offer.actions])
        return action

    def teach(self, *fields: Any) -> tuple[float | None, float]:
        penalty, weight = self.feedback.teach(Evidence(*fields))
        checked = None if penalty is None else number("feedback's penalty", penalty)
        return checked, number("feedback's weight", weight, 0, 1)


def agent_part(agent: AgentRecipe | Agent, seed: int, width: int | None) -> object:
    """A fresh agent, as the core takes it."""
    if not isinstance(agent, AgentRecipe):
        return AgentAdapter(copy.deepcopy(agent), describe(agent), seed, width)
    built = agent.build()
    return agent.for_core() if built is None else AgentAdapter(built, agent.name, seed, width)


def gate_part(gate: GateRecipe | Gate, width: int | None = None) -> object:
    """A fresh gate, as the core takes it."""
    return (
        gate.for_core() if isinstance(gate, GateRecipe) else GateAdapter(copy.deepcopy(gate), width)
    )


def feedback_part(feedback: FeedbackRecipe | Feedback) -> object:
    """A feedback, as the core takes it."""
    if isinstance(feedback, FeedbackRecipe):
        return feedback.for_core()
    return FeedbackAdapter(feedback)
