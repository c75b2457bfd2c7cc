"""IPS, self-normalised IPS and doubly robust are one formula, with three baselines b.

A round has the context x, the action a that was played with probability p, and the reward r. For a
policy π, its importance weight is w = π(a|x) / p, and its term is

    Σₖ π(k|x) b(x, k) + w (r − b(x, a)).

Whatever b is, the term's expectation is the policy's reward. IPS has b = 0 (Horvitz and Thompson),
self-normalised IPS has b = Σwr / Σw, and doubly robust has a model of the reward for b (Dudík,
Langford and Li).

A reward that the log cannot show is replaced by a *fill*: the least reward for a lower limit, and
the greatest for an upper one. In a round with deficient support, where some action may have had no
chance, the fill is also the baseline. The term w r + (1 − w) fill is then a bound, whichever
actions those were.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cbhf.logs.evaluation.intervals import Terms, negated
from cbhf.logs.evaluation.results import Bounds, Estimate
from cbhf.logs.evaluation.samples import Sample

MIN_HEAVY_ROUNDS = 10
"""With fewer rounds of about the greatest weight, the terms say little about their own spread."""

Baseline = float | Literal["model"]


def baseline_terms(sample: Sample, baseline: Baseline) -> Terms:
    """The baseline's part of each term, whose expectation is 0. Deficient rounds have none."""
    if baseline == "model":
        return [(1, sample.model_correction)]
    return [(baseline, 1.0), (-baseline, sample.weights), (-baseline, sample.unsupported)]


def _terms(sample: Sample, baseline: Baseline, fill: float) -> Terms:
    unseen: Terms = [(fill, sample.unsupported), (fill, sample.unrewarded_weights)]
    return [(1, sample.weighted_rewards), *baseline_terms(sample, baseline), *unseen]


@dataclass(frozen=True, eq=False)
class Estimator:
    """Estimates and confidence limits from one policy's sample.

    Attributes:
        sample: The rounds, with the policy's weights.
        least: The least reward possible.
        most: The greatest reward possible.
        tail: The probability with which each limit may fail.
        doubts_support: Some action may have had no chance, in any round.
    """

    sample: Sample
    least: float
    most: float
    tail: float
    doubts_support: bool = False

    def estimate(self, baseline: Baseline, fill: float, *, gain: bool = False) -> Estimate:
        """The policy's mean reward, or with `gain`, that less the logged reward.

        `fill` is the guess for unseen rewards in the value. The interval does not depend on it.
        """
        sample = self.sample
        value = sample.moments(_terms(sample, baseline, fill)).mean
        # Noise can take the mean outside the range. The truth is inside, so clipping only helps.
        value = min(max(value, self.least), self.most)
        if gain:
            value -= sample.moments(sample.reward_terms(fill)).mean
        bounds = self.bounds(baseline, gain=gain)
        return Estimate(value, min(bounds.low, value), max(bounds.high, value))

    def bounds(self, baseline: Baseline, *, gain: bool = False) -> Bounds:
        """Confidence limits that hold whatever the unseen rewards were."""
        span = self.most - self.least
        least, most = (-span, span) if gain else (self.least, self.most)
        limits = (self._limit(baseline, side, gain) for side in (-1, 1))
        return Bounds(*sorted(min(max(limit, least), most) for limit in limits))

    def _limit(self, baseline: Baseline, side: int, gain: bool) -> float:
        """The lower limit if `side` is −1, and the upper if it is 1."""
        usual, is_unsteady = self._limit_from(self.sample, baseline, side, gain)
        if not (is_unsteady or self.doubts_support):
            return usual
        # A second limit assumes nothing about support. Weights average 1, so rounds that were too
        # rare to occur can hold no more than the weight that is lacking. It replaces an unsteady
        # limit if it is tighter, and a limit whose assumption is in doubt if it is wider.
        assuming_nothing, _ = self._limit_from(self.sample.all_deficient, baseline, side, gain)
        choose = min if is_unsteady else max
        return side * choose(side * usual, side * assuming_nothing)

    def _limit_from(
        self, sample: Sample, baseline: Baseline, side: int, gain: bool
    ) -> tuple[float, bool]:
        """The limit, and whether one more round of the greatest weight would sway it."""
        fill, opposite = (self.most, self.least) if side > 0 else (self.least, self.most)
        if baseline == "model":
            expected = sample.mean(sample.model_of_policy)
            worst_error = float(np.max(side * (fill - sample.model_of_played)))
        else:
            expected = baseline * (1 - sample.mean(sample.unavailable))
            worst_error = side * (fill - baseline)
        # The most extreme term has the greatest weight, and the reward furthest from its baseline.
        reach = sample.max_weight * max(worst_error, 0)
        terms, extreme = _terms(sample, baseline, fill), fill
        if sample.max_weight:
            extreme = side * max(side * expected + reach, side * fill)
        if gain:
            terms, extreme = terms + negated(sample.reward_terms(opposite)), extreme - opposite
        moments = sample.moments(terms)
        limit = moments.limit(extreme, side, self.tail)
        limit += side * sample.excess_weight * (self.most - self.least) / 2
        return limit, MIN_HEAVY_ROUNDS * reach**2 > moments.squares
