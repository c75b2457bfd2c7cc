"""Confidence limits for a mean whose largest terms may be too rare to have been seen."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

Terms = NDArray[np.float64]


def limit(terms: Terms, extreme: float, side: int, tail: float) -> float:
    """A limit that the expected mean passes, on `side` (−1 or 1), with probability `tail`.

    It is that quantile of a mean with Dirichlet(1, …, 1) weights, over the terms and one more: the
    most `extreme` that a term could be on this side. Matched in three moments by a gamma law, it is
    close to Clopper and Pearson's limit for 0s and 1s, and to the normal one for many light terms.

    >>> round(limit(np.zeros(1000), 1, side=1, tail=0.025), 4)
    0.0037
    """
    count = len(terms) + 1
    mean = (terms.sum() + extreme) / count
    centred, last = terms - mean, extreme - mean
    squares = centred * centred
    variance = (squares.sum() + last**2) / count / (count + 1)
    if variance <= 1e-200:
        return float(mean)
    third = 2 * (squares @ centred + last**3) / count / (count + 1) / (count + 2)
    return float(mean + side * np.sqrt(variance) * _quantile(side * third / variance**1.5, tail))


def _quantile(skew: float, tail: float) -> float:
    """The point with `tail` above it, of a gamma law with mean 0, variance 1 and this skew."""
    if abs(skew) < 1e-4:
        return float(-special.ndtri(tail))
    shape = 4 / skew**2
    point = special.gammainccinv(shape, tail) if skew > 0 else special.gammaincinv(shape, tail)
    return float((point - shape) * skew / 2)
