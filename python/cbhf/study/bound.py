"""The regret bound of Seraj et al. (Eq. 10), beside the regret that a study measured.

After T rounds with a share p asked, K actions and an expert of quality q, the paper bounds the
regret of the unasked rounds by O(√((1 − p) T K ln T)), and that of the asked rounds by
O(p T (1 − q) / (1 − q + ln T)). It gives no constants. So nothing is fitted here: each term is
taken with the constant 1, and a term holds if the ratio of regret to it stays bounded as T grows.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cbhf.study.compare import by_seed

Array = NDArray[np.float64]


class BoundTerm(NamedTuple):
    """One term of the bound, over the rounds of one setting.

    Attributes:
        name: "unasked" or "asked".
        rounds: The rounds at which the regret was recorded.
        regret: Seeds × rounds: the measured regret so far.
        bound: The term at each of those rounds, for the mean share asked so far.
    """

    name: str
    rounds: Array
    regret: Array
    bound: Array


def bound_terms(t: Array, p: Array, q: float | None, actions: int) -> tuple[Array, Array]:
    """The unasked and the asked term after `t` rounds. With an unknown `q`, the second is 0."""
    wrong = 0.0 if q is None else 1 - q
    asked = p * t * wrong / (wrong + np.log(t)) if wrong else np.zeros_like(t)
    return np.sqrt((1 - p) * t * actions * np.log(t)), asked


def beside_bound(seeds: pl.DataFrame) -> list[BoundTerm]:
    """Both terms, for the runs of one setting."""
    rounds = by_seed(seeds, "curve_round")[0]
    share = by_seed(seeds, "curve_questions").mean(axis=0) / rounds
    terms = bound_terms(rounds, share, seeds["quality"][0], seeds["actions"][0])
    return [
        BoundTerm(name, rounds, by_seed(seeds, f"curve_regret_{name}"), term)
        for name, term in zip(("unasked", "asked"), terms, strict=True)
    ]
