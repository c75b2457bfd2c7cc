"""What an agent written in Python does, and what it is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from cbhf.states import State

Rows: TypeAlias = "sparse.csr_array[np.float32]"
Lists = tuple[NDArray[np.int64], NDArray[np.uint32]]
"""A list of actions for each row: where each starts, and all of them end to end."""


def as_mask(lists: Lists, actions: int) -> NDArray[np.bool_]:
    """The lists as a rows × actions table."""
    starts, members = lists
    mask = np.zeros((len(starts) - 1, actions), dtype=bool)
    mask[np.repeat(np.arange(len(mask)), np.diff(starts)), members] = True
    return mask


def as_allowed(lists: Lists, actions: int) -> NDArray[np.bool_] | None:
    """The same where an empty list allows everything; None if all are empty."""
    if not len(lists[1]):
        return None
    mask = as_mask(lists, actions)
    mask[np.diff(lists[0]) == 0] = True
    return mask


@dataclass(frozen=True, eq=False)
class Lessons:
    """A batch of lessons, by column. Each has an outcome, or advice, or both.

    A round gives up to two, since its advice and its reward may arrive apart.
    """

    rows: Rows
    actions: int
    """How many actions there are."""
    round: NDArray[np.int64]
    """−1 for a row of a data set or a log."""
    first: NDArray[np.bool_]
    """False where an earlier lesson has shown this context."""
    action: NDArray[np.int64]
    """The action played; −1 in a lesson without an outcome."""
    reward: NDArray[np.float64]
    """In the caller's units, with any `rm` penalty; NaN without an outcome."""
    success: NDArray[np.float64]
    """The reward on a running scale that has a failure at 0 and a success at 1."""
    probability: NDArray[np.float64]
    """The policy's probability of the action; NaN where an expert or the caller chose it."""
    approved: NDArray[np.int8]
    """1 if the expert's answer held the action, 0 if not, −1 without an answer."""
    weight: NDArray[np.float32]
    """How much of the advice to learn now. One round's weights add up to at most 1."""
    credence: NDArray[np.float32]
    """The present probability that the advice is right; NaN without advice."""
    complete: NDArray[np.bool_]
    """True for a labelled row: every action that is not advised is wrong."""
    low: NDArray[np.float64]
    """What a failure earns, in the caller's units."""
    right: NDArray[np.float64]
    """What a right action earns on average: the worth of good advice."""
    advised_lists: Lists
    rejected_lists: Lists
    allowed_lists: Lists

    def __len__(self) -> int:
        return len(self.round)

    @cached_property
    def advised(self) -> NDArray[np.bool_]:
        """Lessons × actions: what the expert recommended."""
        return as_mask(self.advised_lists, self.actions)

    @cached_property
    def rejected(self) -> NDArray[np.bool_]:
        """Lessons × actions: what the expert ruled out."""
        return as_mask(self.rejected_lists, self.actions)

    @cached_property
    def allowed(self) -> NDArray[np.bool_] | None:
        """Lessons × actions: what could be played; None if everything could."""
        return as_allowed(self.allowed_lists, self.actions)

    @classmethod
    def from_core(cls, columns: dict[str, Any], rows: Rows, actions: int) -> "Lessons":
        """The lessons that the core has gathered, with their rows made a matrix."""
        lists = {f"{name}_lists": columns.pop(name) for name in ("advised", "rejected", "allowed")}
        return cls(**{**columns, **lists, "rows": rows}, actions=actions)


@runtime_checkable
class Agent(Protocol):
    """An agent of your own. The object is a recipe: every bandit works on its own deep copy.

    Actions are numbered from 0 and never renumbered. Rows are SciPy CSR, whose width may grow.
    These members are optional:

    - `start(seed)` is called first, so that all randomness can follow from the seed.
    - `assess(rows, allowed, round)` gives (belief, policy), each rows × actions and normalised
      over the allowed actions for you. `allowed` is a mask or None. `round` is that of the first
      row, or None for a look that must leave no trace. Without it, the belief is the softmax of
      the scores, and the policy plays the best, breaking ties at random.
    - `explore` (0): the share of uniform draws that is mixed into the policy.
    - `features` (the data's, where known): the least width of the rows.
    - `scaling` (None): "running" or "unit" scale the rows, and number the features in the order
      in which lessons first show them, which keeps hashed text narrow; "none" only numbers them.
    - `window` (1): how many rounds a simulation decides in one call.
    - `batched` (False): if true, lessons are kept back and come a window of rounds at a time, in a
      live bandit too, with each round's joined into one where they fall in the same batch.
    - `passes` (1): how often `fit` goes through its rows.
    - `unsettle()` is called when what was learned may no longer hold: rewards have fallen for
      good, or the first answers proved to be guesses.
    """

    def set_actions(self, count: int) -> None:
        """Grow to `count` actions."""
        ...

    def scores(self, rows: Rows) -> ArrayLike:
        """Rows × actions: the finite estimates, with no bonus or draw. It changes nothing."""
        ...

    def learn(self, lessons: Lessons) -> None:
        """Learn from these, in order."""
        ...

    def state(self) -> State:
        """All that has been learned, by name, as NumPy arrays and JSON values."""
        ...

    def restore(self, state: State) -> None:
        """Take up what `state` gave. It follows `start`, and `set_actions` follows it."""
        ...
