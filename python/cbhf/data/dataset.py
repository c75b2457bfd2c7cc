"""A data set: rows of features, with the right actions or the rewards of each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf._support.messages import counted, quoted, some
from cbhf.data.label_checks import doubts
from cbhf.data.labels import as_labels
from cbhf.decision import Name
from cbhf.encoding.action_names import find_actions
from cbhf.encoding.contexts import Contexts
from cbhf.encoding.matrix import as_csr

if TYPE_CHECKING:
    import polars as pl

    from cbhf.encoding.schema import ColumnSummary


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows of features, each with the set of actions that are right for it.

    Each argument is also an attribute. `features` and `labels` are kept as SciPy CSR arrays of
    float32, without stored zeros.

    Args:
        features: A matrix, dense or sparse; a frame; or a sequence of texts or of dicts.
        labels: A 0/1 matrix of rows × actions, or for each row a label or a collection of labels.
        actions: The actions' names. By default they are the labels, sorted, or else the names or
            numbers of the matrix's columns. Whole numbers stay integers.
        test: The held-out rows. Their labels are matched to `actions`, and any others are dropped.
        name: What reports call it.
        encoder: What made `features` from the raw rows. A bandit fitted to the data adopts it.
        notes: What a reader did to the data, and what looks wrong with it, a line each.
        columns: How each column of a table was read.
        rewards: Instead of `labels`, a matrix or a frame with the reward of each action in each
            row. It is kept as float64, and `labels` then marks each row's best actions.
        contexts: The raw rows, if they were a table, texts or dicts, less the unused columns.
        leaks: The columns that seem to give the label away.
        test_only: Those of `actions` that only the test file names. Only LIBSVM files give any.

    Raises:
        TypeError: An argument is of the wrong kind.
        ValueError: Sizes do not agree, a value is not finite, or the labels look like amounts.

    >>> data = Dataset([[0.5, 0], [0, 2], [1, 1]], ["cards", "Billing", "Cards "])
    >>> data, data.actions
    (<Dataset 'data': 3 rows, 2 features, 2 actions>, ['Billing', 'cards'])
    """

    features: "sparse.csr_array[np.float32]"
    # These two are never None once the data set is made, and type checkers are told only that.
    labels: "sparse.csr_array[np.float32]" = None  # type: ignore[assignment]
    actions: Sequence[Any] = ()
    test: "Dataset | None" = None
    name: str = "data"
    encoder: Contexts = None  # type: ignore[assignment]
    notes: Sequence[str] = ()
    columns: "Sequence[ColumnSummary]" = ()
    _: KW_ONLY
    rewards: NDArray[np.float64] | None = None
    contexts: "pl.DataFrame | None" = None
    leaks: Sequence[str] = ()
    test_only: Sequence[Name] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.encoder, Contexts | None):
            raise TypeError(f"encoder must be a Contexts, not {type(self.encoder).__name__}")
        if _is_table(self.features):
            self._encode(self.features)
        features = as_csr(self.features, "features")
        self._set(features=features, encoder=self.encoder or Contexts.of_width(features.shape[1]))
        self._set(actions=_names(self.actions), columns=tuple(self.columns))
        if self.rewards is not None:
            self._label_best(self.rewards)
        elif self.labels is None:
            raise TypeError("a Dataset needs labels or rewards")
        labels, actions = as_labels(self.labels, self.actions)
        if len(self) != labels.shape[0]:
            given = "labels" if self.rewards is None else "rewards"
            raise ValueError(f"features has {len(self):,} rows, but {given} {labels.shape[0]:,}")
        self._set(labels=labels, actions=actions)
        self._note(*doubts(labels, actions))
        if self.test is not None:
            self._join(self.test)

    def __len__(self) -> int:
        return self.features.shape[0]

    def __repr__(self) -> str:
        rows = f"{len(self):,}" + ("" if self.test is None else f" + {len(self.test):,}")
        sizes = f"{self.features.shape[1]:,} features, {len(self.actions):,} actions"
        return f"<Dataset {self.name!r}: {rows} rows, {sizes}>"

    def take(self, rows: NDArray[np.intp]) -> Self:
        """The rows with these numbers, as a data set with no held-out part."""
        rows = np.arange(len(self))[rows]
        whole = {
            name: getattr(self, name) for name in ("features", "labels", "rewards", "contexts")
        }
        parts = {name: part[rows] for name, part in whole.items() if part is not None}
        return replace(self, test=None, **parts)

    def without_test_actions(self) -> Self:
        """The data set without the actions in `test_only`, which a saved bandit must not have."""
        if not self.test_only:
            return self
        dropped = set(self.test_only)
        kept = [at for at, action in enumerate(self.actions) if action not in dropped]
        actions = [self.actions[at] for at in kept]
        return replace(self, labels=self.labels[:, kept], actions=actions, test_only=())

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def _note(self, *notes: str) -> None:
        # `replace` runs the checks again, and must not repeat their notes.
        self._set(notes=tuple(dict.fromkeys([*self.notes, *notes])))

    def _encode(self, contexts: Any) -> None:
        """Replace a frame, texts or dicts by their features, making an encoder if there is none."""
        if self.encoder is None:
            # These import polars, which a data set of plain matrices does without.
            from cbhf.encoding.frames import as_frame, tidied
            from cbhf.encoding.schema import Choices, layout_of, used_columns
            from cbhf.encoding.table import Table

            rows = contexts if hasattr(contexts, "columns") else list(contexts)
            is_text = isinstance(rows, list) and isinstance(rows[0], str)
            contexts = as_frame({"text": rows} if is_text else rows)
            schema = layout_of(tidied(Table(contexts)), Choices(text="text" * is_text))
            self._set(encoder=Contexts(core=schema.core), columns=schema.columns)
            self._set(contexts=used_columns(contexts, schema.core))
            self._note(*schema.notes)
        self._set(features=self.encoder.encode(contexts))

    def _label_best(self, given: Any) -> None:
        """Check the matrix of rewards, and set the labels to the best actions of each row."""
        if not self.actions and hasattr(given, "columns"):
            self._set(actions=_names(given.columns))
        dense = given.toarray() if hasattr(given, "toarray") else given
        try:
            rewards = np.array(dense, np.float64, order="C")
        except (TypeError, ValueError):
            raise ValueError("rewards must be rows of numbers, all of one length") from None
        if rewards.ndim != 2 or not rewards.shape[1]:
            raise ValueError(f"rewards must be a matrix of rows × actions, not {rewards.shape}")
        if len(faulty := np.flatnonzero(~np.isfinite(rewards).all(axis=1))):
            raise ValueError(f"rewards, row {faulty[0]}: holds NaN or infinity")
        best = as_csr(rewards == rewards.max(axis=1, keepdims=True), "rewards")
        # `replace` passes on both. They agree then, unless the caller has changed just one.
        if self.labels is not None and not _are_equal(self.labels, best):
            raise ValueError("pass labels or rewards, not both")
        self._set(rewards=rewards, labels=best)

    def _join(self, test: "Dataset") -> None:
        """Check that `test` has the same features, and give it the same actions."""
        if not isinstance(test, Dataset):
            raise TypeError(f"test must be a Dataset, not {type(test).__name__}")
        if (theirs := test.features.shape[1]) != (ours := self.features.shape[1]):
            raise ValueError(f"test has {theirs:,} features, but the training rows {ours:,}")
        if (test.rewards is None) != (self.rewards is None):
            raise ValueError("test must have rewards if, and only if, the training rows have")
        if test.encoder != self.encoder:
            if test.encoder.core.width is None:
                raise ValueError(
                    "test was encoded apart from the training rows. Pass both tables to cbhf.read, "
                    "or give it their encoder"
                )
            test = replace(test, encoder=self.encoder)
        self._set(test=test if test.actions == self.actions else self._in_own_actions(test))

    def _in_own_actions(self, test: "Dataset") -> "Dataset | None":
        """`test` with its labels under this data set's actions; None if none of them is known.

        A label that only the held-out rows have is no action, or they would shape the bandit.
        """
        found = find_actions(test.actions, self.actions)
        places = np.array([-1 if place is None else place for place in found], np.intp)
        if test.rewards is not None:
            if sorted(places) != list(range(len(self.actions))):
                raise ValueError(f"test must have rewards for the actions {some(self.actions)}")
            rewards = test.rewards[:, np.argsort(places)]
            return replace(test, labels=None, rewards=rewards, actions=self.actions)  # type: ignore[arg-type]
        known = np.flatnonzero(places >= 0)
        entries = np.ones(len(known), np.float32), (known, places[known])
        labels = test.labels @ sparse.csr_array(entries, (len(places), len(self.actions)))
        new = [name for name, place in zip(test.actions, places, strict=True) if place < 0]
        if not labels.nnz:
            have = f"only the labels {some(new)}" if new else "no labels"
            self._note(
                f"the held-out rows are not used: they have {have}, unlike the training rows"
            )
            return None
        if new:
            rows = counted(int(np.count_nonzero(np.diff(labels.indptr) == 0)), "held-out row")
            self._note(
                f"only the held-out rows have the labels {some(new)}. They are no actions, which "
                f"leaves {rows} with no right action"
            )
        return replace(test, labels=labels.sign(), actions=self.actions, test_only=())


def _is_table(features: Any) -> bool:
    """Whether `features` are raw rows that are still to be encoded: a frame, texts or dicts."""
    if sparse.issparse(features) or hasattr(features, "columns"):
        return not sparse.issparse(features)
    if isinstance(features, str | Mapping) or not hasattr(features, "__len__"):
        kind = type(features).__name__
        raise TypeError(f"features must be a matrix, a frame or a sequence, not {kind}")
    return isinstance(next(iter(features), None), str | Mapping)


def _names(actions: Any) -> list[Name]:
    if isinstance(actions, str) or not hasattr(actions, "__iter__"):
        raise TypeError(f"actions must be a sequence of names, not {type(actions).__name__}")
    names: list[Name] = [
        int(x) if isinstance(x, Integral) and not isinstance(x, bool) else str(x) for x in actions
    ]
    if len(set(texts := list(map(str, names)))) < len(names):
        raise ValueError(f"actions: {quoted(Counter(texts).most_common(1)[0][0])} comes twice")
    return names


def _are_equal(labels: Any, best: "sparse.csr_array[np.float32]") -> bool:
    is_alike = isinstance(labels, sparse.csr_array) and labels.shape == best.shape
    return is_alike and not (best - labels).nnz
