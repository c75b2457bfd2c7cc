"""The methods of a bandit that change nothing."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf.bandit.handle import Handle, Names, each_row
from cbhf.decision import Assessment, Decision, Name, Waiting
from cbhf.encoding.matrix import lend


class Inspection(Handle):
    """What a bandit makes of a context, and how it has fared."""

    def assess(self, contexts: Any, allowed: Sequence[Names | None] | None = None) -> Assessment:
        """The scores, beliefs, best actions, confidences and more for a batch of contexts.

        Args:
            contexts: A matrix, a frame or a sequence of contexts.
            allowed: For each context, the actions to consider, or None for all.

        Returns:
            Arrays with a row for each context, whose columns follow `actions`.
        """
        rows = self.contexts.encode(contexts)
        with self._lock:
            each = each_row("allowed", allowed, rows.shape[0])
            return self._assessment(*self._core.assess_batch(lend(rows), each))

    def _assess(self, context: Any, allowed: Names | None, with_policy: bool) -> Assessment:
        """Assess one context. Without `with_policy`, only `scores` and `best` are filled in."""
        given = context if self._embed is None else self._embed(context)
        with self._lock:
            return self._assessment(*self._core.assess(given, allowed, with_policy))

    def _assessment(self, *fields: Any) -> Assessment:
        scores, belief, policy, entropy, best, confidence, familiarity = fields
        # The core's flat arrays have a column for every action there has been, removed ones too.
        width = len(scores) // len(best) if best else len(self._columns)
        tables = [table.reshape(-1, width) for table in (scores, belief, policy)]
        if width > len(self._columns):
            tables = [table[:, self._columns] for table in tables]
        return Assessment(tables[0], tables[1], tables[2], entropy, best, confidence, familiarity)

    def scores(self, context: Any) -> NDArray[np.float32]:
        """The agent's estimate for each action, with no exploration bonus or draw.

        Args:
            context: One context, as `decide` takes it.
        """
        return self._assess(context, None, False).scores.ravel()

    def best(self, context: Any, allowed: Names | None = None) -> Any:
        """The action with the highest score, or the fallback if that is likelier to be right.

        Args:
            context: One context, as `decide` takes it.
            allowed: The actions to consider; by default, all.
        """
        return self._assess(context, allowed, False).best[0]

    def probabilities(self, context: Any, allowed: Names | None = None) -> NDArray[np.float64]:
        """Each action's probability of being played.

        Args:
            context: One context, as `decide` takes it.
            allowed: The actions to consider; by default, all. The others get 0.
        """
        return self._assess(context, allowed, True).probabilities.ravel()

    def belief(self, context: Any, allowed: Names | None = None) -> NDArray[np.float32]:
        """Each action's probability of being the best.

        Args:
            context: One context, as `decide` takes it.
            allowed: The actions to consider; by default, all. The others get 0.
        """
        return self._assess(context, allowed, True).belief.ravel()

    def entropy(self, context: Any, allowed: Names | None = None) -> float:
        """The entropy of the belief, in nats.

        Args:
            context: One context, as `decide` takes it.
            allowed: The actions to consider; by default, all.
        """
        return float(self._assess(context, allowed, True).entropy[0])

    def questions(self) -> list[Decision]:
        """The decisions that wait for an answer, oldest first, each with its `context`."""
        with self._lock:
            waiting = self._core.questions()
        return [_with_context(fields) for fields in waiting]

    def question(self, id: Name) -> Waiting | None:
        """The question of the decision with this id, or None if that waits for no answer."""
        with self._lock:
            found = self._core.question(id)
        return found and Waiting(_with_context(found[0]), *found[1:])

    @property
    def fallback(self) -> Name | None:
        """The action for contexts that fit no other, if there is one and it is in use."""
        with self._lock:
            return self._core.fallback()

    def stats(self) -> dict[str, Any]:
        """Counts, the automated share and its accuracy, each expert's record, and more.

        docs/live.md and docs/accuracy.md describe the keys.
        """
        with self._lock:
            stats = json.loads(self._core.stats(self.clock()))
            numbers, names = self._listing()
            by_number, unused = (
                stats["by_action"],
                {"decisions": 0, "automated": None, "accuracy": None},
            )
            stats["by_action"] = {
                name: by_number.get(str(number), {**unused})
                for number, name in zip(numbers.tolist(), names, strict=True)
            }
            columns = {"missing_columns": self._missing, "unknown_columns": self._unknown}
            return {**stats, **{key: dict(counts) for key, counts in columns.items()}}


def _with_context(fields: tuple[Any, ...]) -> Decision:
    """A decision from the core, which keeps its context as JSON."""
    decision = Decision(*fields)
    return decision._replace(context=json.loads(decision.context or "null"))
