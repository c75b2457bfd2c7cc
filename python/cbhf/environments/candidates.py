"""A data set of rounds that each bring their own candidates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf import _core
from cbhf.decision import Name
from cbhf.encoding.candidates import open_like
from cbhf.encoding.contexts import Contexts
from cbhf.encoding.matrix import as_csr, lend


@dataclass(frozen=True, eq=False, repr=False)
class CandidateData:
    """Rounds of candidates, with what each candidate earns.

    Each argument is also an attribute. `candidates` and `contexts` are kept as SciPy CSR arrays of
    their features, and the other columns as NumPy arrays.

    Args:
        candidates: A row for each candidate, round after round: a matrix, a frame, or a sequence
            of dicts, texts or vectors.
        sizes: How many candidates each round has.
        rewards: Each candidate's reward. In a log, NaN marks one that was not shown.
        contexts: A row for each round, in any of those forms, or None.
        ids: Each candidate's id, or None if no candidate comes twice.
        test: The held-out rounds, made with the same encoders.
        name: What reports call it.
        encoder: What reads the contexts, such as `Contexts(embed=True)`. A bandit adopts it.
        notes: What a reader did to the data, a line each.
        candidate_encoder: What reads the candidates. By default it embeds as `encoder` does.
        places: In a log, where each candidate was shown, from 0.
        probabilities: In a log, the probability with which it was shown there.
        advised: In a log, whether an expert marked it as good.

    Raises:
        ValueError: The sizes of the arguments do not agree, or a value is out of range.

    >>> data = CandidateData(["red shoe", "blue hat", "red hat"], sizes=[2, 1], rewards=[1, 0, 1])
    >>> data, data.mean_rewards()
    (<CandidateData 'data': 2 rounds, 3 candidates>, (0.75, 1.0))
    """

    candidates: Any
    sizes: Any
    rewards: Any
    contexts: Any = None
    ids: Sequence[Name] | None = None
    test: "CandidateData | None" = None
    name: str = "data"
    # These two are never None once the data set is made, and type checkers are told only that.
    encoder: Contexts = None  # type: ignore[assignment]
    notes: Sequence[str] = ()
    _: KW_ONLY
    candidate_encoder: Contexts = None  # type: ignore[assignment]
    places: Any = None
    probabilities: Any = None
    advised: Any = None

    def __post_init__(self) -> None:
        for name in ("encoder", "candidate_encoder"):
            if not isinstance(given := getattr(self, name), Contexts | None):
                raise TypeError(f"{name} must be a Contexts, not {type(given).__name__}")
        encoder = self.encoder or Contexts()
        candidate_encoder = self.candidate_encoder or open_like(encoder)
        sizes = _whole("sizes", self.sizes, 1, _core.MAX_CANDIDATES).astype(np.int64)
        total, rounds = int(sizes.sum()), len(sizes)
        given = sparse.csr_array((rounds, 1)) if self.contexts is None else self.contexts
        columns = {
            "candidates": _features("candidates", self.candidates, candidate_encoder),
            "rewards": _column("rewards", self.rewards, total, np.nan),
            "probabilities": _column("probabilities", self.probabilities, total, np.nan),
            "advised": _column("advised", self.advised, total, 0) > 0,
            "places": _whole("places", _column("places", self.places, total, 0), 0, 2**32 - 1),
            "ids": None if self.ids is None else _core.Bandit.names(self.ids, "ids"),
        }
        for name, column in columns.items():
            if column is not None and (size := _length(column)) != total:
                raise ValueError(f"{name} has {size:,} rows, but the sizes add up to {total:,}")
        contexts = _features("contexts", given, encoder)
        if contexts.shape[0] != rounds:
            raise ValueError(f"contexts has {contexts.shape[0]:,} rows for {rounds:,} rounds")
        encoders = {"encoder": encoder, "candidate_encoder": candidate_encoder}
        for name, value in (columns | encoders | {"sizes": sizes, "contexts": contexts}).items():
            object.__setattr__(self, name, value)
        self._check()

    def _check(self) -> None:
        if (wrong := (self.probabilities <= 0) | (self.probabilities > 1)).any():
            bad = self.probabilities[wrong.argmax()]
            raise ValueError(f"probabilities must be above 0 and at most 1, not {bad:g}")
        if self.ids is not None:
            for number, (start, end) in enumerate(pairwise(self.starts.tolist())):
                if len(set(ids := self.ids[start:end])) < end - start:
                    twice = Counter(ids).most_common(1)[0][0]
                    raise ValueError(f"ids: {twice!r} comes twice in round {number}")
        if (test := self.test) is None:
            return
        if not isinstance(test, CandidateData):
            raise TypeError(f"test must be a CandidateData, not {type(test).__name__}")
        if (test.encoder, test.candidate_encoder) != (self.encoder, self.candidate_encoder):
            raise ValueError(
                "test was encoded apart from the training rounds. Pass both tables to cbhf.read, "
                "or give it their encoder and candidate_encoder"
            )

    def __len__(self) -> int:
        return len(self.sizes)

    def __repr__(self) -> str:
        rounds = f"{len(self):,}" + ("" if self.test is None else f" + {len(self.test):,}")
        return f"<CandidateData {self.name!r}: {rounds} rounds, {len(self.rewards):,} candidates>"

    @property
    def starts(self) -> NDArray[np.int64]:
        """Where each round's candidates start, and where the last round's end."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def take(self, rounds: NDArray[np.intp]) -> Self:
        """The rounds with these numbers, as a data set with no held-out part."""
        rounds = np.arange(len(self))[rounds]
        sizes = self.sizes[rounds]
        rows = np.arange(sizes.sum()) + np.repeat(self.starts[rounds + 1] - sizes.cumsum(), sizes)
        columns = ("candidates", "rewards", "places", "probabilities", "advised")
        parts = {name: getattr(self, name)[rows] for name in columns}
        ids = None if self.ids is None else [self.ids[row] for row in rows.tolist()]
        contexts = self.contexts[rounds]
        return replace(self, sizes=sizes, contexts=contexts, ids=ids, test=None, **parts)

    def round(self, number: int) -> tuple[Any, dict[Name, Any], NDArray[np.float64]]:
        """A round's context and candidates, as `Bandit.decide` takes them, and its rewards.

        Candidates that have no ids go by the numbers of their rows.
        """
        start, end = self.starts[range(len(self))[number] :][:2].tolist()
        ids = range(start, end) if self.ids is None else self.ids[start:end]
        candidates = {id: self.candidates[[row]] for row, id in enumerate(ids, start)}
        return self.contexts[[number]], candidates, self.rewards[start:end]

    def mean_rewards(self) -> tuple[float, float]:
        """The mean reward a round of a candidate that is drawn at random, and of the best one."""
        means = np.add.reduceat(self.rewards, self.starts[:-1]) / self.sizes
        return float(means.mean()), float(self._highest().mean())

    def best(self) -> "sparse.csr_array[np.float32]":
        """Rounds × positions, with 1 for each candidate that earns the most in its round.

        Where that is the lowest reward of all the data, the round has no good candidate.
        """
        is_best = self.rewards == np.repeat(self._highest(), self.sizes)
        rows = np.flatnonzero(is_best & (self.rewards > self.rewards.min()))
        rounds = np.repeat(np.arange(len(self)), self.sizes)[rows]
        cells = np.ones(len(rows)), (rounds, rows - self.starts[rounds])
        return as_csr(sparse.csr_array(cells, (len(self), self.sizes.max())), "rewards")

    def for_core(self) -> tuple[_core.Matrix, _core.Offers]:
        """The contexts and the candidates, as the core takes them."""
        return lend(self.contexts), _core.Offers(lend(self.candidates), self.sizes, self.ids)

    def _highest(self) -> NDArray[np.float64]:
        highest: NDArray[np.float64] = np.maximum.reduceat(self.rewards, self.starts[:-1])
        return highest


def _length(column: Any) -> int:
    return int(column.shape[0] if hasattr(column, "shape") else len(column))


def _features(name: str, rows: Any, encoder: Contexts) -> "sparse.csr_array[np.float32]":
    """Sparse rows are features already."""
    return as_csr(rows, name) if sparse.issparse(rows) else encoder.encode(rows, cache=True)


def _column(name: str, values: Any, size: int, default: float) -> NDArray[np.float64]:
    try:
        column = np.full(size, default, float) if values is None else np.array(values, float)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be numbers") from None
    if column.ndim != 1 or np.isinf(column).any():
        raise ValueError(f"{name} must be a flat sequence of numbers, none of them infinite")
    return column


def _whole(name: str, values: Any, low: int, high: int) -> NDArray[np.uint32]:
    column = _column(name, values, 0, 0)
    if (wrong := (column != np.clip(column, low, high).round())).any():
        bad = column[wrong.argmax()]
        raise ValueError(f"{name} must be whole numbers from {low} to {high:,}, not {bad:g}")
    return column.astype(np.uint32)
