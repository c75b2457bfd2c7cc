"""The reasons for a choice, and the contexts that the bandit does not know what to do with."""

import json
from typing import Any, NamedTuple

import numpy as np

from cbhf import _core
from cbhf._support.arguments import count, number
from cbhf.bandit.inspection import Inspection
from cbhf.data.dataset import Dataset
from cbhf.decision import Name
from cbhf.encoding.candidates import Candidates, with_features
from cbhf.encoding.matrix import lend

_MOST_KEPT_COLUMNS = 100
"""A wider row is too much to show to a person, so its text is not kept."""


class Example(NamedTuple):
    """A past case that the bandit has learned from.

    Attributes:
        context: Its text or its dict. It is None for a vector, or a decision that did not ask.
        actions: The actions that were right for it.
        source: Who said so: an expert's name, "fit", "correction" or "reward".
        similarity: 1 for the same context, and about 0 for two that were drawn at random.
        round: The round of its decision, or None for a row of a data set or a log.
    """

    context: Any
    actions: list[Name]
    source: str
    similarity: float
    round: int | None


class Explanation(NamedTuple):
    """Why a bandit would choose an action.

    Attributes:
        action: The action that `Bandit.best` gives.
        confidence: The probability that it is right.
        familiarity: How like the bandit's examples the context is, from 0 to 1.
        alternatives: The likeliest actions, that one first, each with its chance of being right.
        examples: The most similar past cases, nearest first.
        features: The words, columns or positions that count most, each with the log-odds that
            the action loses without it. A negative weight speaks against the action.
    """

    action: Name
    confidence: float
    familiarity: float
    alternatives: list[tuple[Name, float]]
    examples: list[Example]
    features: list[tuple[str | int, float]]


class Explaining(Inspection):
    """The methods that give reasons."""

    def explain(
        self, context: Any, top: int = 5, *, candidates: Candidates | None = None
    ) -> Explanation:
        """Give the alternatives, the similar past cases, and the words or columns that count.

        This changes nothing. It costs about one assessment for each word or column.

        Args:
            context: One context, as `decide` takes it.
            top: The most entries in each of the three lists.
            candidates: The candidates, as `decide` takes them. The reasons are about the context.
        """
        from cbhf.bandit import occlusion  # It loads more of SciPy than a round needs.

        top = count("top", top)
        offered = None if candidates is None else with_features(candidates)
        context = {} if context is None and offered else context
        with self._lock:
            found, actions = self._assess(context, None, offered), list(offered or self.actions)
            variants = occlusion.without_each_part(context)
            rows = self.contexts.encode([context, *variants.values()])
            each = None if offered is None else [offered] * rows.shape[0]
            beliefs = self.assess(rows, candidates=each).belief
            examples = self.similar(rows[:1], top)
        best, confidence = actions.index(found.best[0]), float(found.confidence[0])
        weights = occlusion.weights(beliefs[0, best], beliefs[1:, best])
        features = sorted(zip(variants, weights, strict=True), key=lambda pair: -abs(pair[1]))
        # Only the best action's chance is calibrated. The others share the rest by their beliefs.
        others = np.where(np.arange(len(actions)) == best, 0, found.belief[0].astype(float))
        chances = others * (1 - confidence) / max(others.sum(), 1e-30)
        ranked = [place for place in np.argsort(-chances)[: top - 1].tolist() if chances[place] > 0]
        return Explanation(
            actions[best],
            confidence,
            float(found.familiarity[0]),
            [(actions[best], confidence), *((actions[at], float(chances[at])) for at in ranked)],
            examples,
            [(name, weight) for name, weight in features[:top] if weight],
        )

    def similar(self, context: Any, top: int = 5) -> list[Example]:
        """The past cases that are most like a context, nearest first.

        Args:
            context: One context, as `decide` takes it, or an encoded matrix of one row.
            top: The most cases to give.
        """
        row = self.contexts.encode(context if hasattr(context, "tocsr") else [context])
        with self._lock:
            cases = _core.similar_examples(self._core, lend(row), count("top", top))
        examples = (Example(json.loads(case[0] or "null"), *case[1:]) for case in cases)
        return [example for example in examples if example.actions]

    def unfamiliar(self, contexts: Any, below: float = 0.4) -> list[list[int]]:
        """Find kinds of context that keep coming and fit no action, which may need a new one.

        Args:
            contexts: Recent contexts, as a matrix, a frame or a sequence.
            below: A context counts if it is less familiar than this, or if the fallback is best.

        Returns:
            Groups of at least three similar contexts, the largest first. Each is a list of
            positions in `contexts`. Only the last 2,000 unfamiliar contexts are grouped.
        """
        from cbhf.bandit import grouping  # It loads more of SciPy than a round needs.

        below, rows = number("below", below, 0, 1), self.contexts.encode(contexts)
        found, fallback = self.assess(rows), self.fallback
        pairs = enumerate(zip(found.familiarity, found.best, strict=True))
        among = [at for at, (familiarity, best) in pairs if familiarity < below or best == fallback]
        return grouping.groups(rows, among[-grouping.MOST_ROWS :])

    def _keep_rows(self, data: Dataset) -> None:
        """Keep the cells of fitted rows with their examples, so that `explain` can show them."""
        if data.contexts is not None and 0 < data.contexts.width <= _MOST_KEPT_COLUMNS:
            notes = data.contexts.write_ndjson().split("\n")[:-1]
            _core.annotate_examples(self._core, lend(data.features), notes)
