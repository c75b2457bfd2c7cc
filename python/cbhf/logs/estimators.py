"""IPS, self-normalised IPS and doubly robust are one formula, with three baselines b.

With w = π(a|x) / p, a round's term is  Σₐ π(a|x) b(x, a) + w (r − b(x, a)).  IPS has b = 0
(Horvitz and Thompson); self-normalised IPS has b = Σwr / Σw; and doubly robust has b = a model of
the reward (Dudík, Langford and Li). Whatever b is, the term's expectation is the policy's reward.

What the log cannot show is given a *fill*: the least reward for a lower limit, and the greatest for
an upper one. In a *narrow* round, where some action may have had no chance, the fill is the
baseline: the term w r + (1 − w) fill is then a bound, whichever actions those were.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cbhf.logs.intervals import Terms, limit
from cbhf.logs.results import Bounds, Estimate

FEW = 10
"""A log with fewer rounds of the heaviest weight, or their like, says little about their spread."""


class Baseline(NamedTuple):
    expected: Terms | float
    """Σₐ π(a|x) b(x, a), over the actions that the logging policy had."""
    played: Terms | float


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rounds of a log, as one policy sees them."""

    rewards: Terms
    chances: Terms
    """The policy's probability of the action played."""
    weights: Terms
    heaviest: Terms
    """The greatest weight that each round could have had."""
    outside: Terms
    """The policy's probability of actions that the logging policy did not have."""
    narrow: NDArray[np.bool]
    direct: Terms
    """The policy's reward, by the model of the direct method."""
    expected: Terms
    """The same by the model of doubly robust."""
    modelled: Terms
    """That model's reward for the action played."""

    def __len__(self) -> int:
        return len(self.rewards)

    def take(self, chosen: NDArray[np.bool]) -> Self:
        if chosen.all():
            return self
        return replace(self, **{f.name: getattr(self, f.name)[chosen] for f in fields(self)})

    def narrowed(self) -> Self:
        """With nothing assumed about which actions could have been played."""
        return replace(self, narrow=np.ones(len(self), bool))

    @cached_property
    def missing(self) -> NDArray[np.bool]:
        return np.isnan(self.rewards)

    @cached_property
    def weighted_mean(self) -> float | None:
        """Σwr / Σw over the rounds with a reward."""
        weights, rewards = self.weights[~self.missing], self.rewards[~self.missing]
        return float(weights @ rewards / weights.sum()) if weights.any() else None

    @cached_property
    def most_weight(self) -> float:
        return float(self.heaviest.max(initial=0, where=~self.narrow))

    def constant(self, value: float) -> Baseline:
        return Baseline(value * (1 - self.outside), value)

    def model(self) -> Baseline:
        return Baseline(self.expected, self.modelled)

    def filled(self, fill: float) -> Terms:
        return np.where(self.missing, fill, self.rewards) if self.missing.any() else self.rewards

    def terms(self, baseline: Baseline, fill: float) -> Terms:
        expected, played = baseline.expected + self.outside * fill, baseline.played
        if self.narrow.any():
            expected, played = (np.where(self.narrow, fill, b) for b in (expected, played))
        return expected + self.weights * (self.filled(fill) - played)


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
        value = float(self.sample.terms(baseline, guess).mean())
        value -= float(self.sample.filled(guess).mean()) if gain else 0
        bounds = self.bounds(baseline, gain=gain)
        return Estimate(value, min(bounds.low, value), max(bounds.high, value))

    def bounds(self, baseline: Baseline, *, gain: bool = False) -> Bounds:
        span = self.most - self.least
        ends = (-span, span) if gain else (self.least, self.most)
        low, high = sorted(np.clip([self._limit(baseline, s, gain) for s in (-1, 1)], *ends))
        return Bounds(float(low), float(high))

    def _limit(self, baseline: Baseline, side: int, gain: bool) -> float:
        own, is_unsteady = self._own_limit(self.sample, baseline, side, gain)
        if not (is_unsteady or self.in_doubt):
            return own
        # Weights average 1, so rounds too rare to be seen can hold no more than what is lacking.
        safe, _ = self._own_limit(self.sample.narrowed(), baseline, side, gain)
        return side * (max if self.in_doubt and not is_unsteady else min)(side * own, side * safe)

    def _own_limit(
        self, sample: Sample, baseline: Baseline, side: int, gain: bool
    ) -> tuple[float, bool]:
        """The limit, and whether one more round of the heaviest weight would sway it."""
        fill, opposite = (self.least, self.most)[::-side]
        terms = sample.terms(baseline, fill)
        surprise = max(float(np.max(side * (fill - baseline.played))), 0)
        heavy = side * float(np.mean(baseline.expected)) + sample.most_weight * surprise
        extreme = side * max(heavy if sample.most_weight else -np.inf, side * fill)
        if gain:
            terms, extreme = terms - sample.filled(opposite), extreme - opposite
        reach = (sample.most_weight * surprise) ** 2
        is_unsteady = FEW * reach > len(terms) * float(terms.var())
        return limit(terms, extreme, side, self.tail), is_unsteady
