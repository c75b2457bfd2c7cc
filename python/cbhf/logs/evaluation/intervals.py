"""Confidence limits for a mean whose largest terms may be too rare to have been seen."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from cbhf import _core
from cbhf.logs.evaluation.results import Estimate

Range = tuple[float, float]
"""The least and the greatest value possible."""
Column = NDArray[np.float64] | float
"""A number for each round, or one for them all."""
Terms = list[tuple[float, Column]]
"""A sum Σ factor × column for each round. It is kept in parts, so that it need never be stored."""
Rankings = NDArray[np.intp] | None
"""For each round, the number of the ranking that it is a place of; None if each stands alone."""


def negated(terms: Terms) -> Terms:
    return [(-factor, column) for factor, column in terms]


class Moments(NamedTuple):
    """The number of some terms, their mean m, and the sums Σ(t − m)² and Σ(t − m)³."""

    size: int
    mean: float
    squares: float
    cubes: float

    @classmethod
    def of(cls, size: int, terms: Terms, rankings: Rankings = None) -> Self:
        """The moments of `size` terms or, if they belong to `rankings`, of one for each of those.

        The items of one ranking are drawn together, so only whole rankings are independent. With
        the sum T and the number n of a ranking's terms, its own term is m + (T − m n) / mean(n).
        """
        if rankings is not None:
            total = np.zeros(size) + sum(factor * one for factor, one in terms)
            starts = np.flatnonzero(np.diff(rankings, prepend=-1))
            deviations = np.add.reduceat(total - total.mean(), starts) * (len(starts) / size)
            return cls.of(len(starts), [(1, deviations), (1, float(total.mean()))])
        columns = [(factor, one) for factor, one in terms if factor and isinstance(one, np.ndarray)]
        constant = sum(factor * one for factor, one in terms if not isinstance(one, np.ndarray))
        mean, squares, cubes = _core.moments(columns, size) if columns else (0.0, 0.0, 0.0)
        return cls(size, mean + float(constant), squares, cubes)

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.squares) / self.size

    def limit(self, extreme: float, side: int, tail: float) -> float:
        """A lower (`side` −1) or upper (1) limit for the true mean, which fails with chance `tail`.

        One imagined term is added: the most `extreme` that a term could be on this side. The limit
        is a quantile of the mean of them all under random Dirichlet(1, …, 1) weights, as in the
        Bayesian bootstrap. A gamma law with the same three moments stands in for that mean's law.
        For 0s and 1s the result is close to Clopper and Pearson's limit, and for many light terms
        to the normal one.

        >>> round(Moments.of(1000, [(1, 0.0)]).limit(1, side=1, tail=0.025), 4)
        0.0037
        """
        count = self.size + 1
        shift = (extreme - self.mean) / count
        mean, last = self.mean + shift, self.size * shift
        variance = (self.squares + self.size * shift**2 + last**2) / count / (count + 1)
        if variance <= 1e-200:
            return mean
        cubes = self.cubes - 3 * shift * self.squares - self.size * shift**3 + last**3
        skew = 2 * cubes / count / (count + 1) / (count + 2) / variance**1.5
        return mean + side * math.sqrt(variance) * _quantile(side * skew, tail)


def mean_estimate(
    values: NDArray[np.float64], span: Range, tail: float, rankings: Rankings = None
) -> Estimate | None:
    """The mean of the known values, if there are any. Its interval allows a NaN any value."""
    missing = np.isnan(values)
    if not (known := len(values) - int(np.count_nonzero(missing))):
        return None
    if known < len(values):
        values = np.nan_to_num(values)
    unknown: Column = missing.astype(float) if known < len(values) else 0.0
    value = float(values.sum()) / known
    low, high = (
        Moments.of(len(values), [(1, values), (fill, unknown)], rankings).limit(fill, side, tail)
        for side, fill in zip((-1, 1), span, strict=True)
    )
    return Estimate(value, max(min(low, value), span[0]), min(max(high, value), span[1]))


def _quantile(skew: float, tail: float) -> float:
    """The point with `tail` above it, of a gamma law with mean 0, variance 1 and this skew."""
    if abs(skew) < 1e-4:
        return float(-special.ndtri(tail))
    shape = 4 / skew**2
    point = special.gammainccinv(shape, tail) if skew > 0 else special.gammaincinv(shape, tail)
    return float((point - shape) * skew / 2)
