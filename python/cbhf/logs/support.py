"""What a log could have shown: which rounds the policy chose, and which actions had a chance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cbhf.logs.intervals import Column
from cbhf.logs.log import SMALLEST_PROBABILITY, Log

RARE = 10
"""Without a stated floor, a probability that this many rounds reach down to is taken for one."""


@dataclass(frozen=True, eq=False)
class Support:
    expert: NDArray[np.bool]
    """The rounds in which an expert had a say."""
    probabilities: NDArray[np.float64]
    """1 in the expert's rounds: all that is known there is what the action played earned."""
    narrow: NDArray[np.bool]
    """The rounds in which some action had no chance."""
    floor: Column
    """In the other rounds."""
    is_stated: bool
    """Whether the floor is known, and not just the least probability seen."""
    usual: float
    """The least probability seen, as a share of the one that `RARE` rounds reach; 1 if stated."""
    had: NDArray[np.bool]
    """For each action, whether the logging policy is known to have had it."""

    @classmethod
    def of(cls, log: Log) -> Self:
        expert, chances = np.isnan(log.probabilities), log.probabilities
        if expert.any():
            # Whether an answer overrules the agent can depend on the agent's draw. Whether a
            # question is asked cannot, so only the unasked rounds keep their probabilities.
            expert = expert | log.asked if (expert & log.asked).any() else expert
            chances = np.where(expert, 1.0, chances)
        choices = len(log.actions) if log.allowed is None else log.allowed.sizes()
        narrow, stated = expert | ((chances == 1) & (choices > 1)), log.floor
        if stated is not None:
            narrow |= stated == 0
        elif (expert | ((chances >= 0.99 / choices) & (chances <= 1.01 / choices))).all():
            stated = chances  # The logging policy was uniform.
        had = np.zeros(len(log.actions), bool)
        if stated is not None and (expert | ~np.isnan(stated)).all():
            floor = np.fmax(stated, SMALLEST_PROBABILITY)
            return cls(expert, chances, narrow, floor, True, 1.0, ~had)
        had[log.played] = True
        rank = min(RARE, len(log) // RARE**2)
        lowest = np.partition(chances, rank)[: rank + 1]
        least = float(lowest.min())
        return cls(expert, chances, narrow, least, False, least / float(lowest[-1]), had)
