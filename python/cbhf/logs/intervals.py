"""Confidence limits for a mean whose largest terms may be too rare to have been seen."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from cbhf import _core

Column = NDArray[np.float64] | float
"""A number for each round, or one for them all."""
Terms = list[tuple[float, Column]]
"""Each round's term is the sum of these factors times their columns."""


class Moments(NamedTuple):
    """All that a limit needs of some terms. `squares` and `cubes` are sums, about the mean."""

    size: int
    mean: float
    squares: float
    cubes: float

    @classmethod
    def of(cls, size: int, terms: Terms) -> Self:
        columns = [(factor, one) for factor, one in terms if factor and isinstance(one, np.ndarray)]
        constant = sum(factor * one for factor, one in terms if not isinstance(one, np.ndarray))
        mean, squares, cubes = _core.moments(columns, size) if columns else (0.0, 0.0, 0.0)
        return cls(size, mean + float(constant), squares, cubes)

    def limit(self, extreme: float, side: int, tail: float) -> float:
        """A limit that the expected mean passes, on `side` (−1 or 1), with probability `tail`.

        It is that quantile of a mean with Dirichlet(1, …, 1) weights, over the terms and one more:
        the most `extreme` that a term could be on this side. Matched in three moments by a gamma
        law, it is close to Clopper and Pearson's limit for 0s and 1s, and to the normal one for
        many light terms.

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


def _quantile(skew: float, tail: float) -> float:
    """The point with `tail` above it, of a gamma law with mean 0, variance 1 and this skew."""
    if abs(skew) < 1e-4:
        return float(-special.ndtri(tail))
    shape = 4 / skew**2
    point = special.gammainccinv(shape, tail) if skew > 0 else special.gammaincinv(shape, tail)
    return float((point - shape) * skew / 2)
