"""Routing a whole table with few questions.

All the rows are known beforehand, so no gate has to guess what is to come. Each question is simply
about the most uncertain row.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import optimize, sparse, special

from cbhf.bandit import Bandit
from cbhf.data.dataset import Dataset
from cbhf.questions import uncertainty

Answer = tuple[int, list[int]]
"""The number of a row, and the positions of its right actions. With none, it was skipped."""

_CANDIDATES = 2000
"""The next question is chosen from a random sample of this many rows."""
_CELLS = 2**22
"""The most rows × actions that are assessed in one call, which bounds the memory."""
_FOLDS = 5
_PROOF = 8
"""A new bandit only counts as sure once it has predicted this many answers in a row."""


class UncertainRow(NamedTuple):
    """The number of a row to ask about, and the bandit's belief about it."""

    row: int
    belief: NDArray[np.float32]


class Review:
    """Chooses the rows of a table to ask about, learns the answers, and routes the other rows.

    Args:
        start: The bandit to start from. It is copied, and stays as it is.
        rows: The encoded rows of the table.
        cells: The cells that the rows were made from. Rows with equal cells share one answer.
        answers: The answers of earlier sittings.
        known: The answers that came with the table, in its label column.
        sure: A row is not asked about once one action has this much of the belief.
        fresh: Whether `start` has learned nothing yet. Rows that have much in common make such a
            bandit sure after one answer, so it must first prove that it can predict the answers.

    Attributes:
        bandit: The bandit that has learned the answers so far.
    """

    def __init__(
        self,
        start: Bandit,
        rows: "sparse.csr_array[np.float32]",
        cells: pl.DataFrame,
        answers: Iterable[Answer] = (),
        known: Iterable[Answer] = (),
        sure: float = 0.95,
        fresh: bool = True,
    ) -> None:
        self.fresh, self._cells = fresh, cells
        self.fallback = None if start.fallback is None else start.actions.index(start.fallback)
        self.rows, self.sure, self.actions = rows, sure, [str(name) for name in start.actions]
        self.answers, self.known = list(answers), list(known)
        # Equal rows form a group, and only the first row of each group is ever asked about.
        _, self._firsts, self._groups = np.unique(
            cells.hash_rows().to_numpy(), return_index=True, return_inverse=True
        )
        self._start = start.to_bytes()
        self._relearn()

    def _relearn(self) -> None:
        self.bandit = Bandit.from_bytes(self._start)
        self._streak = 0 if self.fresh else _PROOF
        self._teach(self.bandit, self.known)
        for answer in self.answers:
            self._learn(answer)

    def _learn(self, answer: Answer) -> None:
        row, actions = answer
        if actions:
            predicted = self.bandit.assess(self.rows[[row]]).belief.argmax() in actions
            self._streak = self._streak + 1 if predicted else 0
            self._teach(self.bandit, [answer])

    def _teach(self, bandit: Bandit, answers: Sequence[Answer]) -> None:
        if answers := [answer for answer in answers if answer[1]]:
            rows, labels = [row for row, _ in answers], self._labels(answers)
            given: dict[str, Any] = {"encoder": bandit.contexts, "contexts": self._cells[rows]}
            bandit.fit(Dataset(self.rows[rows], labels, self.actions, **given))

    def _labels(self, answers: Sequence[Answer]) -> "sparse.csr_array[np.float32]":
        places = np.concatenate([actions for _, actions in answers])
        starts = np.cumsum([0, *(len(actions) for _, actions in answers)])
        shape = len(answers), len(self.actions)
        return sparse.csr_array((np.ones(len(places), np.float32), places, starts), shape)

    @property
    def answered(self) -> int:
        """How many questions had an answer."""
        return sum(bool(actions) for _, actions in self.answers)

    @property
    def usual_budget(self) -> int:
        """The default number of questions: a tenth of the rows, and at least 5 for each action."""
        rows = len(self._groups)
        return min(rows, max(math.ceil(rows / 10), 5 * len(self.actions)))

    def next(self) -> UncertainRow | None:
        """The row that is most worth a question, if any is."""
        return next(iter(self.most_uncertain(1)), None)

    def most_uncertain(self, count: int) -> list[UncertainRow]:
        """Up to `count` rows that are worth a question, the one that is worth most first."""
        asked = self._groups[[row for row, _ in (*self.known, *self.answers)]]
        left = np.sort(np.delete(self._firsts, asked))
        np.random.default_rng(len(self.answers)).shuffle(left)
        size = max(1, min(_CANDIDATES, _CELLS // len(self.actions)))
        sure = self.sure if self._streak >= _PROOF else np.inf
        for start in range(0, len(left), size):
            rows = left[start : start + size]
            belief = self.bandit.assess(self.rows[rows]).belief
            if len(unsure := np.flatnonzero(belief.max(axis=1) < sure)):
                ranked = unsure[np.argsort(-uncertainty(belief)[unsure], kind="stable")]
                return [UncertainRow(int(rows[at]), belief[at]) for at in ranked[:count]]
        return []

    def answered_through(self) -> NDArray[np.intp]:
        """For each row, the equal row that was asked about, or else the first equal row."""
        through = self._firsts.copy()
        for row, _ in self.answers:
            through[self._groups[row]] = row
        return through[self._groups]

    def answer(self, row: int, actions: list[int]) -> None:
        """Learn a row's right actions, or with none, skip it."""
        self.answers.append((row, actions))
        self._learn(self.answers[-1])

    def undo(self) -> None:
        """Unlearn the last answer."""
        del self.answers[-1:]
        self._relearn()

    def trained(self, answers: Sequence[Answer] | None = None) -> Bandit:
        """A new copy of the starting bandit, fitted to these answers or by default to all."""
        bandit = Bandit.from_bytes(self._start)
        self._teach(bandit, [*self.known, *self.answers] if answers is None else answers)
        return bandit

    def _sharpness(self) -> float:
        """The exponent that calibrates the belief, found by cross-validation on the answers.

        A belief that rests on few answers can be far too confident, or not confident enough. A
        log-normal prior keeps the exponent near 1 while there is little to go by.
        """
        answers = [answer for answer in (*self.known, *self.answers) if answer[1]]
        if len(answers) < 2 * _FOLDS:
            return 1.0
        beliefs, rights = [], []
        for fold in range(_FOLDS):
            held = answers[fold::_FOLDS][:_CANDIDATES]
            bandit = self.trained([one for n, one in enumerate(answers) if n % _FOLDS != fold])
            beliefs.append(bandit.assess(self.rows[[row for row, _ in held]]).belief)
            rights.append(self._labels(held).toarray())
        belief, right = np.vstack(beliefs), np.vstack(rights)

        def loss(log_power: float) -> float:
            likelihoods = (_sharpened(belief, np.exp(log_power)) * right).sum(axis=1)
            return float(log_power**2 - np.log(likelihoods + 1e-9).sum())

        return float(np.exp(optimize.minimize_scalar(loss, bounds=(-2, 2)).x))

    def result(self) -> pl.DataFrame:
        """For each row its `action`, the `confidence` in it, and who it was `chosen_by`."""
        bandit, power, count = self.trained(), self._sharpness(), len(self._groups)
        chosen, confidence = np.empty(count, int), np.empty(count)
        size = max(1, _CELLS // len(self.actions))
        for start in range(0, count, size):
            part = slice(start, start + size)
            belief = _sharpened(bandit.assess(self.rows[part]).belief, power)
            chosen[part], confidence[part] = belief.argmax(axis=1), belief.max(axis=1)
        if self.fresh:
            # As in Laplace's rule of succession, a few answers cannot make anything near certain.
            lessons = len(self.known) + self.answered
            confidence = (lessons * confidence + 2 / len(self.actions)) / (lessons + 2)
        by = np.zeros(count, int)
        given = np.full(len(self._firsts), -1)
        for row, actions in self.answers:
            given[self._groups[row]] = actions[0] if actions else -1
        answered = given[self._groups] >= 0
        chosen[answered], by[answered] = given[self._groups][answered], 1
        for row, actions in self.known:
            chosen[row], by[row] = actions[0], 2
        return pl.DataFrame(
            {
                "action": pl.Series(self.actions).gather(chosen),
                "confidence": np.where(by > 0, 1.0, confidence.round(3)),
                "chosen_by": pl.Series(["bandit", "expert", "file"]).gather(by),
            }
        )


def _sharpened(belief: NDArray[np.float32], power: float) -> NDArray[np.float64]:
    return np.asarray(special.softmax(power * np.log(belief.astype(float) + 1e-30), axis=1))
