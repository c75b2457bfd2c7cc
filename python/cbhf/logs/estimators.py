"""IPS, self-normalised IPS and doubly robust are one formula, with three baselines b.

With w = π(a|x) / p, a round's term is  Σₐ π(a|x) b(x, a) + w (r − b(x, a)).  IPS has b = 0
(Horvitz and Thompson); self-normalised IPS has b = Σwr / Σw; and doubly robust has b = a model of
the reward (Dudík, Langford and Li). Whatever b is, the term's expectation is the policy's reward.

What the log cannot show is given a *fill*: the least reward for a lower limit, and the greatest for
an upper one. In a *narrow* round, where some action may have had no chance, the fill is the
baseline: the term w r + (1 − w) fill is then a bound, whichever actions those were.
"""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cbhf.logs.intervals import Column, Moments, Terms
from cbhf.logs.results import Bounds, Estimate

FEW = 10
"""A log with fewer rounds of the heaviest weight, or their like, says little about their spread."""

Baseline = float | Literal["model"]


class Rewards(NamedTuple):
    paid: NDArray[np.float64]
    """0 where the reward never came."""
    missing: Column
    """1 there, and else 0."""
    received: int

    @classmethod
    def of(cls, rewards: NDArray[np.float64]) -> Self:
        if not (lost := np.count_nonzero(missing := np.isnan(rewards))):
            return cls(rewards, 0.0, len(rewards))
        return cls(np.where(missing, 0, rewards), missing.astype(float), len(rewards) - int(lost))

    def terms(self, fill: float) -> Terms:
        return [(1, self.paid), (fill, self.missing)]


def minus(terms: Terms) -> Terms:
    return [(-factor, column) for factor, column in terms]


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rounds of a log, as one policy sees them."""

    logged: NDArray[np.float64]
    """The rewards, with NaN for those that never came."""
    chances: NDArray[np.float64]
    """The policy's probability of the action played."""
    weights: NDArray[np.float64]
    heaviest: float
    """The greatest weight that a round could have had, the narrow ones aside."""
    outside: Column
    """The policy's probability of actions that the logging policy did not have."""
    narrow: NDArray[np.bool]
    direct: Column = 0.0
    """The policy's reward, by the model of the direct method."""
    expected: Column = 0.0
    """The same by the model of doubly robust."""
    modelled: Column = 0.0
    """That model's reward for the action played."""

    def __len__(self) -> int:
        return len(self.logged)

    def without(self, dropped: NDArray[np.bool]) -> Self:
        if not dropped.any():
            return self
        kept, values = np.flatnonzero(~dropped), {f.name: vars(self)[f.name] for f in fields(self)}
        return replace(self, **{name: one[kept] for name, one in values.items() if np.ndim(one)})

    @cached_property
    def narrowed(self) -> Self:
        """With nothing assumed about which actions could have been played."""
        return replace(self, narrow=np.ones(len(self), bool), heaviest=0.0)

    @cached_property
    def rewards(self) -> Rewards:
        return Rewards.of(self.logged)

    @cached_property
    def lacking(self) -> Column:
        """The share of the policy's choices that a round could not have shown."""
        if not self.narrow.any():
            return self.outside
        return np.where(self.narrow, 1 - self.weights, self.outside)

    @cached_property
    def excess(self) -> float:
        """How far the weights pass 1, beyond 1.5 standard errors. Less than nothing then lacks,
        and unless this is given back, the fills press the limits together until they meet."""
        lacking = self.moments([(1, self.lacking)])
        return max(-lacking.mean - 1.5 * math.sqrt(lacking.squares) / len(self), 0)

    @cached_property
    def unrewarded(self) -> Column:
        """The weight where the reward never came, and else 0."""
        return self.weights * self.rewards.missing if self.rewards.received < len(self) else 0.0

    @cached_property
    def rewarded(self) -> Moments:
        """Of the weights, with 0 where the reward never came."""
        return self.moments([(1, self.weights), (-1, self.unrewarded)])

    @cached_property
    def weighted_mean(self) -> float | None:
        """Σwr / Σw over the rounds with a reward."""
        return float(self._earned.mean()) / self.rewarded.mean if self.rewarded.mean else None

    @cached_property
    def _earned(self) -> NDArray[np.float64]:
        return self.weights * self.rewards.paid

    @cached_property
    def _correction(self) -> NDArray[np.float64]:
        return np.where(self.narrow, 0, self.expected - self.weights * self.modelled)

    def control(self, baseline: Baseline) -> Terms:
        """The baseline's part of the terms, whose expectation is 0. Narrow rounds have none."""
        if baseline == "model":
            return [(1, self._correction)]
        return [(baseline, 1.0), (-baseline, self.weights), (-baseline, self.lacking)]

    def terms(self, baseline: Baseline, fill: float) -> Terms:
        unseen: Terms = [(fill, self.lacking), (fill, self.unrewarded)]
        return [(1, self._earned), *self.control(baseline), *unseen]

    def moments(self, terms: Terms) -> Moments:
        return Moments.of(len(self), terms)

    def mean(self, column: Column) -> float:
        return self.moments([(1, column)]).mean


@dataclass(frozen=True, eq=False)
class Estimator:
    """Rewards lie from `least` to `most`, and each limit fails with probability `tail`."""

    sample: Sample
    least: float
    most: float
    tail: float
    in_doubt: bool = False
    """Some action may have had no chance, in any round."""

    def estimate(self, baseline: Baseline, guess: float, *, gain: bool = False) -> Estimate:
        """`guess` is the fill for the value. With `gain`, it is all less the logged reward."""
        sample = self.sample
        logged = sample.rewards.terms(guess) if gain else []
        value = sample.moments(sample.terms(baseline, guess) + minus(logged)).mean
        bounds = self.bounds(baseline, gain=gain)
        return Estimate(value, min(bounds.low, value), max(bounds.high, value))

    def bounds(self, baseline: Baseline, *, gain: bool = False) -> Bounds:
        span = self.most - self.least
        least, most = (-span, span) if gain else (self.least, self.most)
        limits = (self._limit(baseline, side, gain) for side in (-1, 1))
        return Bounds(*sorted(min(max(limit, least), most) for limit in limits))

    def _limit(self, baseline: Baseline, side: int, gain: bool) -> float:
        own, is_unsteady = self._own_limit(self.sample, baseline, side, gain)
        if not (is_unsteady or self.in_doubt):
            return own
        # Weights average 1, so rounds too rare to be seen can hold no more than what is lacking.
        safe, _ = self._own_limit(self.sample.narrowed, baseline, side, gain)
        return side * (max if self.in_doubt and not is_unsteady else min)(side * own, side * safe)

    def _own_limit(
        self, sample: Sample, baseline: Baseline, side: int, gain: bool
    ) -> tuple[float, bool]:
        """The limit, and whether one more round of the heaviest weight would sway it."""
        fill, opposite = (self.least, self.most)[::-side]
        if baseline == "model":
            expected = sample.mean(sample.expected)
            surprise = float(np.max(side * (fill - sample.modelled)))
        else:
            expected = baseline * (1 - sample.mean(sample.outside))
            surprise = side * (fill - baseline)
        reach = sample.heaviest * max(surprise, 0)
        terms, extreme = sample.terms(baseline, fill), fill
        if sample.heaviest:
            extreme = side * max(side * expected + reach, side * fill)
        if gain:
            terms, extreme = terms + minus(sample.rewards.terms(opposite)), extreme - opposite
        moments = sample.moments(terms)
        limit = moments.limit(extreme, side, self.tail)
        limit += side * sample.excess * (self.most - self.least) / 2
        return limit, FEW * reach**2 > moments.squares
