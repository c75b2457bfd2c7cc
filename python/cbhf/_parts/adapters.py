"""Parts written in Python, as the core calls them. What they give back is checked here."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from cbhf._parts.recipe import describe
from cbhf._support.arguments import choice, count, number
from cbhf.agents import Agent, AgentRecipe, CandidateAgent, CandidateLesson, CandidateRound, Lessons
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


class _AnyAgentAdapter:
    """What is the same for an agent of fixed actions and one of candidates."""

    def __init__(self, agent: Any, name: str, seed: int) -> None:
        self.agent, self.name, self.width = agent, name, 1
        if hasattr(agent, "start"):
            agent.start(seed)
        self.explore = number("the agent's explore", getattr(agent, "explore", 0.0), 0, 1)

    def unsettle(self) -> None:
        if hasattr(self.agent, "unsettle"):
            self.agent.unsettle()

    def save(self) -> bytes:
        return self.width.to_bytes(8, "little") + pack(self.agent.state())

    def restore(self, packed: bytes) -> None:
        self.width = int.from_bytes(packed[:8], "little")
        self.agent.restore(unpack(packed[8:]))

    def _table(self, what: str, given: ArrayLike, *shape: int) -> Table:
        table = np.ascontiguousarray(given)
        if table.dtype != np.float32:
            with np.errstate(over="ignore"):
                table = table.astype(np.float32)
        if table.shape != shape:
            raise ValueError(f"agent {self.name}: {what} of shape {table.shape}, not {shape}")
        return table

    def _finite(self, what: str, given: ArrayLike, *shape: int) -> Table:
        if not np.isfinite(table := self._table(what, given, *shape)).all():
            raise ValueError(f"agent {self.name}: NaN or infinity in its {what}")
        return table


class AgentAdapter(_AnyAgentAdapter):
    """Makes matrices of the core's arrays, and beliefs and policies of an agent's output."""

    def __init__(self, agent: Agent, name: str, seed: int, width: int | None) -> None:
        super().__init__(agent, name, seed)
        self.actions = 0
        self.window = count("the agent's window", getattr(agent, "window", 1))
        self.batch = self.window if getattr(agent, "batched", False) else None
        self.passes = count("the agent's passes", getattr(agent, "passes", 1))
        self.scaling = getattr(agent, "scaling", None)
        choice("the agent's scaling", self.scaling, [None, "none", "unit", "running"])
        self.width = getattr(agent, "features", None) or (not self.scaling and width) or 1

    def set_actions(self, actions: int) -> None:
        self.agent.set_actions(actions)
        self.actions = actions

    def scores(self, arrays: Arrays) -> Table:
        rows = as_rows(arrays, self.width)
        return self._finite("scores", self.agent.scores(rows), rows.shape[0], self.actions)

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
        table = self._table("belief", belief, size, self.actions)
        return table, None if policy is belief else self._table("policy", policy, *table.shape)

    def learn(self, columns: dict[str, Any]) -> None:
        rows = as_rows(columns["rows"], self.width)
        self.width = rows.shape[1]
        self.agent.learn(Lessons.from_core(columns, rows, self.actions))


class CandidateAdapter(_AnyAgentAdapter):
    """The same for candidates. An offer is the rows, the context's first, and the ids."""

    def scores(self, offer: tuple[Arrays, list[Any]]) -> Table:
        scores = self.agent.score_candidates(given := self._offer(*offer))
        return self._finite("scores", scores, given.candidates.shape[0])

    def assess(
        self, offer: tuple[Arrays, list[Any]], round: int | None
    ) -> tuple[list[Table], float]:
        """The belief, the policy and the order of a ranking; and the share of uniform draws."""
        if not hasattr(self.agent, "assess_candidates"):
            scores = self.scores(offer)
            gaps = scores.astype(np.float64) - scores.max()
            shares = self._shares(len(scores), belief=np.exp(gaps), policy=gaps == 0)
            return [*shares, scores], self.explore
        belief, policy = self.agent.assess_candidates(given := self._offer(*offer), round)
        belief, policy = self._shares(given.candidates.shape[0], belief=belief, policy=policy)
        return [belief, policy, belief], self.explore

    def learn(self, offer: tuple[Arrays, list[Any]], fields: tuple[Any, ...]) -> None:
        given = self._offer(*offer)
        self.width = given.context.shape[1]
        self.agent.learn_candidates(given, CandidateLesson(*fields))

    def _offer(self, arrays: Arrays, ids: list[Any]) -> CandidateRound:
        rows = as_rows(arrays, self.width)
        return CandidateRound(rows[:1], rows[1:], ids)

    def _shares(self, size: int, **given: ArrayLike) -> Iterator[Table]:
        for what, values in given.items():
            weights = self._finite(what, values, size).astype(np.float64)
            if weights.min() < 0 or not weights.any():
                raise ValueError(f"agent {self.name}: its {what} is negative, or 0 throughout")
            yield (weights / weights.sum()).astype(np.float32)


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
        if not hasattr(agent, "set_actions"):
            raise ValueError(f"agent {describe(agent)} is for candidates, or actions with features")
        return AgentAdapter(copy.deepcopy(agent), describe(agent), seed, width)
    built = agent.build()
    return agent.for_core() if built is None else AgentAdapter(built, agent.name, seed, width)


def candidate_agent_part(agent: object, seed: int) -> object:
    """A fresh agent for candidates. The core refuses a built-in one that takes none."""
    if isinstance(agent, CandidateAgent):
        return CandidateAdapter(copy.deepcopy(agent), describe(agent), seed)
    if isinstance(agent, AgentRecipe):
        return agent.for_core()
    raise ValueError(
        f"agent {describe(agent)} takes neither candidates nor features of actions, since it lacks "
        "score_candidates or learn_candidates"
    )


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
