"""The interface of an agent that is written in Python, and the lessons that it is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from cbhf.states import State

Rows: TypeAlias = "sparse.csr_array[np.float32]"
Lists = tuple[NDArray[np.int64], NDArray[np.uint32]]
"""A list of actions for each row, as in a CSR matrix: the offsets, then all lists end to end."""


def as_mask(lists: Lists, actions: int) -> NDArray[np.bool_]:
    """Return a rows × actions table that is true where a row's list holds the action."""
    starts, members = lists
    mask = np.zeros((len(starts) - 1, actions), dtype=bool)
    mask[np.repeat(np.arange(len(mask)), np.diff(starts)), members] = True
    return mask


def as_allowed(lists: Lists, actions: int) -> NDArray[np.bool_] | None:
    """Like `as_mask`, but an empty list allows every action. Return None if all are empty."""
    if not len(lists[1]):
        return None
    mask = as_mask(lists, actions)
    mask[np.diff(lists[0]) == 0] = True
    return mask


@dataclass(frozen=True, eq=False)
class Lessons:
    """A batch of things to learn. Every array has one entry for each lesson.

    A lesson is a context with an outcome (a played action and its reward), or advice, or both. One
    round can give two lessons, because its advice and its reward may arrive at different times.

    Attributes:
        rows: The contexts, one to a row.
        actions: The number of actions.
        round: The number of the round, or −1 for a row of a data set or a log.
        first: False where an earlier lesson has shown the same context.
        action: The action that was played, or −1 in a lesson without an outcome.
        reward: Its reward in the caller's units, including any `rm` penalty. NaN without an
            outcome.
        success: The reward, rescaled so that a typical failure is 0 and a typical success is 1.
        probability: The policy's probability of the action. NaN where an expert or the caller
            chose it.
        approved: 1 if the expert's answer included the action, 0 if not, and −1 without an answer.
        weight: How strongly to learn the advice now, from 0 to 1. Over one round's lessons the
            weights add up to at most 1.
        credence: The present probability that the advice is right. NaN without advice.
        complete: True for a labelled row, in which every action that is not advised is wrong.
        low: What a failure earns, in the caller's units.
        right: What a right action earns on average. Use it as the target of an advised action.
        advised_lists: The recommended actions. `advised` gives them as a table.
        rejected_lists: The actions that were ruled out. `rejected` gives them as a table.
        allowed_lists: The actions that could be played. `allowed` gives them as a table.
    """

    rows: Rows
    actions: int
    round: NDArray[np.int64]
    first: NDArray[np.bool_]
    action: NDArray[np.int64]
    reward: NDArray[np.float64]
    success: NDArray[np.float64]
    probability: NDArray[np.float64]
    approved: NDArray[np.int8]
    weight: NDArray[np.float32]
    credence: NDArray[np.float32]
    complete: NDArray[np.bool_]
    low: NDArray[np.float64]
    right: NDArray[np.float64]
    advised_lists: Lists
    rejected_lists: Lists
    allowed_lists: Lists

    def __len__(self) -> int:
        return len(self.round)

    @cached_property
    def advised(self) -> NDArray[np.bool_]:
        """A lessons × actions table of what the expert recommended."""
        return as_mask(self.advised_lists, self.actions)

    @cached_property
    def rejected(self) -> NDArray[np.bool_]:
        """A lessons × actions table of what the expert ruled out."""
        return as_mask(self.rejected_lists, self.actions)

    @cached_property
    def allowed(self) -> NDArray[np.bool_] | None:
        """A lessons × actions table of what could be played, or None if everything could."""
        return as_allowed(self.allowed_lists, self.actions)

    @classmethod
    def from_core(cls, columns: dict[str, Any], rows: Rows, actions: int) -> "Lessons":
        """Build the lessons from the arrays that the Rust core has gathered."""
        lists = {f"{name}_lists": columns.pop(name) for name in ("advised", "rejected", "allowed")}
        return cls(**{**columns, **lists, "rows": rows}, actions=actions)


@runtime_checkable
class Agent(Protocol):
    """An agent of your own. Every bandit works on its own deep copy of the object that you pass.

    Actions are numbered from 0, and keep their numbers. Contexts arrive as a SciPy CSR matrix,
    whose width may grow from one call to the next. These methods are optional:

    - `start(seed)`, which is called first. Derive all randomness from the seed.
    - `assess(rows, allowed, round)`, which returns two rows × actions tables: the belief in which
      action is best, and the policy from which the action is drawn. Both are normalised over the
      allowed actions for you. `allowed` is a mask or None. `round` is the number of the first row's
      round, or None if nothing is being decided, in which case the call must change nothing.
      Without this method, the belief is the softmax of the scores, and the policy plays the best
      action, breaking ties at random.
    - `unsettle()`, which is called when what was learned may no longer hold: rewards have fallen
      for good, or the first answers have proved to be guesses.

    Attributes:
        explore: Optional. The share of uniformly random plays mixed into the policy; 0 by default.
        features: Optional. The least width of the rows; by default that of the data, if known.
        scaling: Optional. With "running" or "unit", rows are scaled as for the linear agents, and
            features are renumbered in the order in which they are first learned, which keeps hashed
            text narrow. "none" only renumbers them. By default rows arrive as they were encoded.
        window: Optional. How many rounds a simulation decides in one call; 1 by default.
        batched: Optional. If true, lessons are held back and arrive a window of rounds at a time,
            in a live bandit too. Two lessons of one round in the same batch are joined into one.
        passes: Optional. How many times `fit` goes through its rows; 1 by default.
    """

    def set_actions(self, count: int) -> None:
        """Grow to `count` actions."""
        ...

    def scores(self, rows: Rows) -> ArrayLike:
        """Return rows × actions finite estimates, without exploration. Change nothing."""
        ...

    def learn(self, lessons: Lessons) -> None:
        """Learn from these lessons, in order."""
        ...

    def state(self) -> State:
        """Return all that has been learned, as a dict of NumPy arrays and JSON values."""
        ...

    def restore(self, state: State) -> None:
        """Load what `state` returned. This is called after `start` and before `set_actions`."""
        ...
