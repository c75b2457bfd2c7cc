"""The interface of an agent for candidates that is written in Python."""

from typing import NamedTuple, Protocol, runtime_checkable

from numpy.typing import ArrayLike

from cbhf.agents.protocol import Rows
from cbhf.decision import Name
from cbhf.states import State


class CandidateRound(NamedTuple):
    """A context and the candidates to choose among, as their encoders gave them.

    Attributes:
        context: One row.
        candidates: A row for each candidate. Both have one width, which may grow between calls.
        ids: The candidates' ids, or nothing if they have none. Fixed actions go by their numbers.
    """

    context: Rows
    candidates: Rows
    ids: list[Name]


class CandidateLesson(NamedTuple):
    """A reward, or advice, or both. Candidates go by their rows in the `CandidateRound`.

    Each rewarded item of a ranking is a lesson, whose offer may hold only that item.

    Attributes:
        round: The number of the round, or None for a round of a data set or a log.
        shown: The candidate that has a reward, or None.
        place: Where it stood in the ranking, from 0.
        reward: Its reward in the caller's units, or None.
        success: The reward, rescaled so that a typical failure is 0 and a typical success is 1.
        probability: The policy's probability of showing it there; None if the policy did not.
        advised: The candidates that an expert marked as good.
        rejected: The candidates that an expert ruled out.
        weight: How strongly to learn the advice now, from 0 to 1.
    """

    round: int | None
    shown: int | None
    place: int
    reward: float | None
    success: float | None
    probability: float | None
    advised: list[int]
    rejected: list[int]
    weight: float


@runtime_checkable
class CandidateAgent(Protocol):
    """An agent of your own for candidates, or for fixed actions that have features.

    Every bandit works on its own deep copy. As for `Agent`, the methods `start(seed)` and
    `unsettle()` and the attribute `explore` are optional. So is `assess_candidates(offer, round)`,
    which returns the belief and the policy, each with a weight for every candidate. Without it, the
    belief is the softmax of the scores, and candidates are ranked by their scores.
    """

    def score_candidates(self, offer: CandidateRound) -> ArrayLike:
        """Return a finite estimate for each candidate, without exploration. Change nothing."""
        ...

    def learn_candidates(self, offer: CandidateRound, lesson: CandidateLesson) -> None:
        """Learn one lesson."""
        ...

    def state(self) -> State:
        """Return all that has been learned, as a dict of NumPy arrays and JSON values."""
        ...

    def restore(self, state: State) -> None:
        """Load what `state` returned. This is called after `start`."""
        ...
