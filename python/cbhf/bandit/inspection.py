"""The methods of a bandit that change nothing."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbhf import _core
from cbhf._support import notebook
from cbhf._support.arguments import count
from cbhf.bandit.handle import Handle, Names, each_row
from cbhf.decision import Assessment, Decision, Name, Waiting
from cbhf.encoding.candidates import Candidates, with_features
from cbhf.encoding.matrix import lend
from cbhf.environments.candidates import CandidateData


class Inspection(Handle):
    """What a bandit makes of a context, and how it has fared."""

    def assess(
        self,
        contexts: Any,
        allowed: Sequence[Names | None] | None = None,
        *,
        candidates: Sequence[Candidates] | None = None,
        places: Sequence[int] | None = None,
    ) -> Assessment:
        """The scores, beliefs, best actions, confidences and more for a batch of contexts.

        Args:
            contexts: A matrix, a frame or a sequence of contexts.
            allowed: For each context, the actions to consider, or None for all.
            candidates: For each context, its candidates.
            places: For each context, the place of a ranking that the probabilities are for, from 0.

        Returns:
            Arrays with a row for each context, whose columns follow `actions`, or else that row's
            candidates. A row that has fewer is filled up with scores of −∞, and otherwise with 0.
        """
        rows, offered, offers = self._read_batch(contexts, candidates)
        each, places = each_row("allowed", allowed, len(offered)), _places(places, len(offered))
        with self._lock:
            fields: Any = self._core.assess_batch(lend(rows), each, offers, places)
            if offers is None:
                return self._assessment(*fields)
        sizes = np.array([len(one) for one in offered], np.intp)
        is_offered = np.arange(sizes.max(initial=0)) < sizes[:, None]
        tables: Any = [
            np.full(is_offered.shape, filler, flat.dtype)
            for flat, filler in zip(fields[:3], [-np.inf, 0, 0], strict=True)
        ]
        for table, flat in zip(tables, fields[:3], strict=True):
            table[is_offered] = flat
        return Assessment(*tables, *fields[3:])

    def assess_candidates(
        self, data: CandidateData, places: Sequence[int] | None = None
    ) -> Assessment:
        """`assess` for the rounds of a data set that was read with this bandit's encoders.

        Args:
            data: The rounds.
            places: For each round, the place of a ranking that the probabilities are for, from 0.

        Returns:
            Flat scores, beliefs and probabilities, which follow the rows of `data.candidates`, and
            the other fields for each round. Without ids, `best` holds positions in the rounds.
        """
        (contexts, offers), places = data.for_core(), _places(places, len(data))
        with self._lock:
            return Assessment(
                *self._core.assess_batch(contexts, [None] * len(data), offers, places)
            )

    def _assess(
        self, context: Any, allowed: Names | None, candidates: Candidates | None, top: int = 1
    ) -> Assessment:
        """Assess one context for each of `top` places. With 0, only `scores` and `best` count."""
        offered = None if candidates is None else with_features(candidates)
        given, read = self._read_round(context, offered)
        with self._lock:
            return self._assessment(*self._core.assess(given, allowed, read, top))

    def _assessment(self, *fields: Any) -> Assessment:
        scores, belief, policy, entropy, best, confidence, familiarity = fields
        # The core's flat arrays have a column for every action there has been, removed ones too.
        width = len(scores) // len(best) if best else len(self._columns)
        tables = [table.reshape(-1, max(width, 1)) for table in (scores, belief, policy)]
        if width > len(self._columns) > 0:
            tables = [table[:, self._columns] for table in tables]
        return Assessment(tables[0], tables[1], tables[2], entropy, best, confidence, familiarity)

    def scores(self, context: Any, *, candidates: Candidates | None = None) -> NDArray[np.float32]:
        """The agent's estimate for each action, with no exploration bonus or draw.

        Args:
            context: One context, as `decide` takes it.
            candidates: The candidates, as `decide` takes them.
        """
        return self._assess(context, None, candidates, 0).scores.ravel()

    def best(
        self, context: Any, allowed: Names | None = None, *, candidates: Candidates | None = None
    ) -> Any:
        """The action with the highest score, or the fallback if that is likelier to be right.

        Args:
            context: One context, as `decide` takes it.
            allowed: The actions to consider; by default, all.
            candidates: The candidates, as `decide` takes them.
        """
        return self._assess(context, allowed, candidates, 0).best[0]

    def probabilities(
        self,
        context: Any,
        allowed: Names | None = None,
        *,
        candidates: Candidates | None = None,
        top: int | None = None,
    ) -> NDArray[np.float64]:
        """Each action's probability of being played.

        Args:
            context: One context, as `decide` takes it.
            allowed: The actions to consider; by default, all. The others get 0.
            candidates: The candidates, as `decide` takes them.
            top: If given, the result has a row for each of this many places of a ranking.
        """
        places = 1 if top is None else count("top", top, 1, _core.MAX_TOP)
        table = self._assess(context, allowed, candidates, places).probabilities
        return table.ravel() if top is None else table

    def belief(
        self, context: Any, allowed: Names | None = None, *, candidates: Candidates | None = None
    ) -> NDArray[np.float32]:
        """Each action's probability of being the best.

        Args:
            context: One context, as `decide` takes it.
            allowed: The actions to consider; by default, all. The others get 0.
            candidates: The candidates, as `decide` takes them.
        """
        return self._assess(context, allowed, candidates).belief.ravel()

    def entropy(
        self, context: Any, allowed: Names | None = None, *, candidates: Candidates | None = None
    ) -> float:
        """The entropy of the belief, in nats.

        Args:
            context: One context, as `decide` takes it.
            allowed: The actions to consider; by default, all.
            candidates: The candidates, as `decide` takes them.
        """
        return float(self._assess(context, allowed, candidates).entropy[0])

    def questions(self) -> list[Decision]:
        """The decisions that wait for an answer, oldest first, with `context` and `candidates`."""
        with self._lock:
            waiting = self._core.questions()
        return [_with_context(fields) for fields in waiting]

    def question(self, id: Name) -> Waiting | None:
        """The question of the decision with this id, or None if that waits for no answer."""
        with self._lock:
            found = self._core.question(id)
        return None if found is None else Waiting(_with_context(found[0]), *found[1:])

    @property
    def fallback(self) -> Name | None:
        """The action for contexts that fit no other, if there is one and it is in use."""
        with self._lock:
            return self._core.fallback()

    @property
    def credit(self) -> float | None:
        """How many questions the budget could ask now, or None under a gate without one."""
        with self._lock:
            return self._core.credit(self.clock())

    def stats(self) -> dict[str, Any]:
        """Counts, the automated share and its accuracy, each expert's record, and more.

        docs/reference/bandit.md describes the keys.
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

    def _repr_html_(self) -> str:
        return notebook.of_bandit(self.settings.describe(), self.stats())


def _places(places: Sequence[int] | None, size: int) -> list[int]:
    """A place for each row, or none at all."""
    listed = [] if places is None else each_row("places", places, size)
    return [count("places", place, 0) for place in listed]


def _with_context(fields: tuple[Any, ...]) -> Decision:
    """A decision from the core, which keeps its context and its candidates as JSON."""
    decision = Decision(*fields)
    candidates = decision.candidates and dict(json.loads(decision.candidates))
    return decision._replace(context=json.loads(decision.context or "null"), candidates=candidates)
