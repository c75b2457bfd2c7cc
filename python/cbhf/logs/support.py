"""What a log could have shown: which rounds the policy chose, and which actions had a chance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cbhf.logs.log import Log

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
    floor: NDArray[np.float64]
    is_stated: bool
    """Whether the floor is known, and not just the least probability seen."""
    usual_floor: float
    had: NDArray[np.bool]
    """For each action, whether the logging policy is known to have had it."""

    @classmethod
    def of(cls, log: Log) -> Self:
        expert = np.isnan(log.probabilities)
        if (expert & log.asked).any():
            # Whether an answer overrules the agent can depend on the agent's draw. Whether a
            # question is asked cannot, so only the unasked rounds keep their probabilities.
            expert = expert | log.asked
        chances = np.where(expert, 1.0, log.probabilities)
        choices = np.full(len(log), len(log.actions))
        if log.allowed is not None:
            listed = np.diff(log.allowed.indptr)
            choices = np.where(listed > 0, listed, choices)
        stated = log.floor
        if stated is None and np.allclose((chances * choices)[~expert], 1, rtol=0.01):
            stated = chances
        is_stated = stated is not None and not np.isnan(stated[~expert]).any()
        narrow = expert | ((chances == 1) & (choices > 1))
        if stated is not None:
            narrow |= stated == 0
        rank = min(RARE, len(log) // RARE**2)
        usual = float(np.partition(chances, rank)[rank])
        floor = stated if stated is not None and is_stated else np.full(len(log), chances.min())
        had = np.bincount(log.played, minlength=len(log.actions)) > 0
        floor = np.where(narrow, 1.0, np.maximum(floor, 1e-60))
        return cls(expert, chances, narrow, floor, is_stated, usual, had | is_stated)
