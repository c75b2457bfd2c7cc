"""A log as one policy sees it: a few numbers for each round, and none for each action."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cbhf.logs.contexts import Rounds
from cbhf.logs.evaluation.intervals import Column, Moments, Range, Rankings, Terms
from cbhf.logs.evaluation.policies import Policy, batches
from cbhf.logs.evaluation.reward_model import offsets, predictions, time_order
from cbhf.logs.evaluation.support import Support
from cbhf.logs.log import Log

_ROUNDING = 1e-4
"""A policy's probabilities may miss a sum of 1 by this much."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Rounds of a log, weighted for one policy. The arrays have an entry for each round.

    Attributes:
        rewards: The logged rewards, with NaN for those that never came.
        chances: The policy's probability of the action played.
        weights: That probability divided by the logged one.
        max_weight: The greatest weight that a round with full support could have had.
        unavailable: The policy's probability of actions that the logging policy did not have.
        deficient: Whether some action had no chance in the round.
        rankings: The ranking that the round is a place of, if the log has rankings.
        direct: The policy's reward according to the direct method's model.
        model_of_policy: The policy's reward according to doubly robust's model.
        model_of_played: That model's reward for the action played.
    """

    rewards: NDArray[np.float64]
    chances: NDArray[np.float64]
    weights: NDArray[np.float64]
    max_weight: float
    unavailable: Column
    deficient: NDArray[np.bool]
    rankings: Rankings
    direct: Column = 0.0
    model_of_policy: Column = 0.0
    model_of_played: Column = 0.0

    def __len__(self) -> int:
        return len(self.rewards)

    def without(self, dropped: NDArray[np.bool]) -> Self:
        if not dropped.any():
            return self
        kept, values = np.flatnonzero(~dropped), {f.name: vars(self)[f.name] for f in fields(self)}
        return replace(self, **{name: one[kept] for name, one in values.items() if np.ndim(one)})

    def moments(self, terms: Terms) -> Moments:
        return Moments.of(len(self), terms, self.rankings)

    def mean(self, column: Column) -> float:
        return self.moments([(1, column)]).mean

    def reward_terms(self, fill: float) -> Terms:
        """The logged rewards, with `fill` for those that never came."""
        return [(1, self._received), (fill, self._missing)]

    @cached_property
    def all_deficient(self) -> Self:
        """The sample with nothing assumed about which actions could have been played."""
        return replace(self, deficient=np.ones(len(self), bool), max_weight=0.0)

    @cached_property
    def unsupported(self) -> Column:
        """An unbiased estimate of the share of the policy's choices that a round cannot show."""
        if not self.deficient.any():
            return self.unavailable
        return np.where(self.deficient, 1 - self.weights, self.unavailable)

    @cached_property
    def excess_weight(self) -> float:
        """How far the mean weight passes 1, beyond 1.5 standard errors.

        The unsupported share is then negative, so the fills push the two limits towards each
        other. The limits are widened by this much to undo that.
        """
        unsupported = self.moments([(1, self.unsupported)])
        return max(-unsupported.mean - 1.5 * unsupported.standard_error, 0)

    @cached_property
    def weighted_rewards(self) -> NDArray[np.float64]:
        return self.weights * self._received

    @cached_property
    def unrewarded_weights(self) -> Column:
        """The weight where the reward never came, and else 0."""
        return self.weights * self._missing if np.ndim(self._missing) else 0.0

    @cached_property
    def effective_size(self) -> float:
        """(Σw)² / Σw² over the rounds with a reward."""
        weights = self._rewarded_weights
        total = weights.size * weights.mean
        return total**2 / (weights.squares + total * weights.mean) if total else 0.0

    @cached_property
    def weighted_mean(self) -> float | None:
        """Σwr / Σw over the rounds with a reward, if one of them has a weight."""
        mean_weight = self._rewarded_weights.mean
        return float(self.weighted_rewards.mean()) / mean_weight if mean_weight else None

    @cached_property
    def model_correction(self) -> NDArray[np.float64]:
        """What the model adds to the term of IPS."""
        correction = self.model_of_policy - self.weights * self.model_of_played
        return np.where(self.deficient, 0, correction)

    @cached_property
    def _missing(self) -> Column:
        return missing.astype(float) if (missing := np.isnan(self.rewards)).any() else 0.0

    @cached_property
    def _received(self) -> NDArray[np.float64]:
        return np.nan_to_num(self.rewards) if np.ndim(self._missing) else self.rewards

    @cached_property
    def _rewarded_weights(self) -> Moments:
        return Moments.of(len(self), [(1, self.weights), (-1, self.unrewarded_weights)])


def sample_without_model(log: Log, support: Support, policy: Policy) -> Sample:
    """The policy's sample for the estimators that need no reward model."""
    # Two common kinds of policy need no table of rounds × actions at all.
    if isinstance(policy.chances, np.ndarray) and log.allowed is None:
        available = policy.chances * support.available
        played = policy.chances.take(log.played)
        return _sample(log, support, played, available.max(), available.sum())
    if policy.choices is not None and log.allowed is None:
        available = support.available.astype(float).take(policy.choices)
        played = (policy.choices == log.played).astype(float)
        return _sample(log, support, played, available, available)
    summary = np.empty((3, len(log)))
    for rounds in batches(np.arange(len(log)), len(log.actions)):
        _summarise(log, support, policy, rounds, summary)
    return _sample(log, support, *summary)


def samples_with_model(
    log: Log, support: Support, policies: Sequence[Policy], span: Range, seed: int
) -> Iterator[Sample]:
    """Each policy's sample, from one set of reward models. `span` is the range of the rewards."""
    order, of_played = time_order(log, seed), np.empty(len(log))
    summaries = np.empty((len(policies), 5, len(log)))
    by_features = log.has_candidates or any(policy.takes_candidates for policy in policies)
    predicted = predictions(log, order, ~support.expert, span, seed, by_features)
    for rounds, from_others, from_earlier in predicted:
        of_played[rounds] = from_earlier[np.arange(len(rounds)), log.played[rounds]]
        for policy, summary in zip(policies, summaries, strict=True):
            chances = _summarise(log, support, policy, rounds, summary[:3])
            summary[3:, rounds] = np.vecdot(chances, from_others), np.vecdot(chances, from_earlier)

    # The models predict from 0 to 1, which is mapped back to the range of the rewards.
    least, width = span[0], span[1] - span[0]
    of_played = least + width * of_played
    for chance, largest, total, direct, of_policy in summaries:
        sample = _sample(log, support, chance, largest, total)
        available = 1 - sample.unavailable
        offset = offsets(log.rewards - of_played, sample.weights * ~support.deficient, order)
        yield replace(
            sample,
            direct=least * available + width * direct,
            model_of_policy=(least + offset) * available + width * of_policy,
            model_of_played=of_played + offset,
        )


def _summarise(
    log: Log, support: Support, policy: Policy, rounds: Rounds, summary: NDArray[np.float64]
) -> NDArray[np.float32]:
    """The policy's probabilities of the actions that the logging policy had in these rounds.

    The three rows of `summary` get the probability of the action played, the largest of the
    probabilities, and their sum.
    """
    chances = policy.chances_in(rounds)
    summary[0, rounds] = np.take_along_axis(chances, log.played[rounds, None], axis=1)[:, 0]
    had = support.available
    if log.allowed is not None:
        had = had & log.allowed[rounds].mask()
    available = (chances if had.all() else chances * had).astype(np.float32, order="C")
    summary[1, rounds], summary[2, rounds] = available.max(axis=1), available.sum(axis=1)
    return available


def _sample(
    log: Log, support: Support, chance: NDArray[np.float64], largest: Column, total: Column
) -> Sample:
    max_weights = np.asarray(largest / support.floor)
    has_full_support = ~support.deficient if max_weights.ndim else not support.deficient.all()
    return Sample(
        rewards=log.rewards,
        chances=chance,
        weights=chance / support.probabilities,
        max_weight=float(np.max(max_weights * has_full_support)),
        unavailable=np.multiply(1 - total, total < 1 - _ROUNDING),
        deficient=support.deficient,
        rankings=log.rankings,
    )
