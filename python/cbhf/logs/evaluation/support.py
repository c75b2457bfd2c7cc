"""What a log could have shown: which rounds its policy chose, and which actions had a chance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cbhf.logs.evaluation.intervals import Column
from cbhf.logs.log import SMALLEST_PROBABILITY, Log

_OUTLIERS = 10
"""Without a stated floor, up to this many of the least probabilities may be untypical."""


@dataclass(frozen=True, eq=False)
class Support:
    """The support of the logging policy, as far as the log shows it.

    Attributes:
        expert: For each round, whether an expert had a say.
        probabilities: The logged probabilities, with 1 in the expert's rounds. All that is known
            there is what the action played earned.
        deficient: For each round, whether some action had no chance.
        floor: The least probability of any action, in the rounds that are not deficient.
        is_stated: Whether the floor is known, and not just the least probability seen.
        floor_ratio: The least probability seen, divided by the least after leaving out a few
            outliers. It is 1 if the floor is stated.
        available: For each action, whether the logging policy is known to have had it.
    """

    expert: NDArray[np.bool]
    probabilities: NDArray[np.float64]
    deficient: NDArray[np.bool]
    floor: Column
    is_stated: bool
    floor_ratio: float
    available: NDArray[np.bool]

    @classmethod
    def of(cls, log: Log) -> Self:
        expert, chances = np.isnan(log.probabilities), log.probabilities
        if expert.any():
            # Whether an answer overrules the agent can depend on the agent's draw. Whether a
            # question is asked cannot, so only the unasked rounds keep their probabilities.
            expert = expert | log.asked if (expert & log.asked).any() else expert
            chances = np.where(expert, 1.0, chances)
        choices = len(log.actions) if log.allowed is None else log.allowed.sizes()
        deficient, stated = expert | ((chances == 1) & (choices > 1)), log.floor
        if stated is not None:
            deficient |= stated == 0
        elif (expert | ((chances >= 0.99 / choices) & (chances <= 1.01 / choices))).all():
            stated = chances  # The logging policy was uniform.
        if stated is not None and (expert | ~np.isnan(stated)).all():
            floor = np.fmax(stated, SMALLEST_PROBABILITY)
            return cls(
                expert, chances, deficient, floor, True, 1.0, np.ones(len(log.actions), bool)
            )
        # A candidate's column is only its position in its round, so it need not have been played.
        available = (np.bincount(log.played, minlength=len(log.actions)) > 0) | log.has_candidates
        outliers = min(_OUTLIERS, len(log) // 100)
        lowest = np.partition(chances, outliers)[: outliers + 1]
        least = float(lowest.min())
        return cls(expert, chances, deficient, least, False, least / float(lowest[-1]), available)

    def stated_floor(self) -> float | None:
        """The least probability of any action in any of the policy's rounds, if it is known."""
        if not self.is_stated or self.expert.all():
            return None
        return float((self.floor * ~self.deficient)[~self.expert].min())
