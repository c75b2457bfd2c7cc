"""Judging a policy by the experts' answers.

An answer tells for every action whether it is right, so it needs neither a reward nor a weight.
But the gate asks where the logging policy is unsure, so the answered rounds are not typical.
"""

import numpy as np
from numpy.typing import NDArray

from cbhf.logs.contexts import Rounds
from cbhf.logs.evaluation.intervals import Moments, mean_estimate
from cbhf.logs.evaluation.policies import Policy, batches
from cbhf.logs.evaluation.results import Bounds, Estimate, Verdict, conclusion_of
from cbhf.logs.log import Log


def agreement(log: Log, policy: Policy, tail: float) -> Estimate | None:
    """The share of the answered rounds in which the policy plays what the expert named."""
    return mean_estimate(_chances_of_answer(log, policy), (0, 1), tail)


def logged_agreement(log: Log, tail: float) -> Estimate | None:
    """The same share for the logging policy's own choice."""
    return mean_estimate(_logger_was_right(log), (0, 1), tail)


def judge_by_answers(log: Log, policy: Policy, tail: float) -> Verdict:
    """Bounds for all the rounds of a log that has answers and no rewards.

    Where there is no answer, the policy could be right or wrong. Its gain there is still 0 if it
    plays what the logging policy did, and else between −1 and 1.
    """
    right = np.full(len(log), np.nan)
    right[log.answered] = _chances_of_answer(log, policy)
    estimate = mean_estimate(right, (0, 1), tail)
    assert estimate is not None

    gain, unknown = np.zeros(len(log)), np.zeros(len(log))
    gain[log.answered] = right[log.answered] - _logger_was_right(log)
    for rounds in batches(np.flatnonzero(np.isnan(right)), len(log.actions)):
        unknown[rounds] = 1 - _of_proposed(log, policy, rounds)
    low, high = (
        Moments.of(len(log), [(1, gain), (side, unknown)]).limit(side, side, tail)
        for side in (-1, 1)
    )
    gain_bounds = Bounds(max(low, -1), min(high, 1))
    return Verdict(
        conclusion=conclusion_of(gain_bounds),
        bounds=Bounds(estimate.low, estimate.high),
        gain_bounds=gain_bounds,
        unsupported=1 - len(log.answered) / len(log),
    )


def _chances_of_answer(log: Log, policy: Policy) -> NDArray[np.float64]:
    """For each answered round, the policy's probability of playing an action that was named."""
    if log.answers is None:
        return np.zeros(0)
    parts = [
        (policy.chances_in(rounds) * log.answers[rounds].mask()).sum(axis=1)
        for rounds in batches(log.answered, len(log.actions))
    ]
    return np.concatenate([np.zeros(0), *parts])


def _logger_was_right(log: Log) -> NDArray[np.float64]:
    if log.answers is None or not len(log.answered):
        return np.zeros(0)
    return log.answers[log.answered].contains(log.proposed[log.answered]).astype(float)


def _of_proposed(log: Log, policy: Policy, rounds: Rounds) -> NDArray[np.float64]:
    """The policy's probability of the action that the logging policy chose."""
    chances = np.take_along_axis(policy.chances_in(rounds), log.proposed[rounds, None], axis=1)
    return chances[:, 0]
