"""Labelled rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf._support.messages import quoted
from cbhf.data.labels import as_labels, folded
from cbhf.encoding.contexts import Contexts
from cbhf.encoding.matrix import as_csr

if TYPE_CHECKING:
    from cbhf.encoding.schema import ColumnSummary


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows of features, each with the set of actions that are right for it.

    Args:
        features: A matrix, dense or sparse; a frame; or a sequence of texts or of dicts.
        labels: A 0/1 matrix of rows × actions, or for each row a label or a set of labels.
        actions: The actions' names. By default the labels, sorted, or the matrix's column numbers.
        test: The held-out rows. They are brought into the same action space.
        name: What reports call it.
        encoder: What made `features` of the raw rows. A bandit fitted to the data adopts it.
        notes: What a reader did to the data, a line each.
        columns: How a table's columns were read.

    `features` and `labels` are kept as SciPy CSR of float32, without stored zeros.

    >>> data = Dataset([[0.5, 0], [0, 2], [1, 1]], ["cards", "Billing", "Cards "])
    >>> data, data.actions
    (<Dataset 'data': 3 rows, 2 features, 2 actions>, ['Billing', 'cards'])
    """

    features: "sparse.csr_array[np.float32]"
    labels: "sparse.csr_array[np.float32]"
    actions: Sequence[str] = ()
    test: "Dataset | None" = None
    name: str = "data"
    if TYPE_CHECKING:
        encoder: Contexts = field(default_factory=Contexts)
    else:
        encoder: Contexts = None
    notes: Sequence[str] = ()
    columns: "Sequence[ColumnSummary]" = ()

    def __post_init__(self) -> None:
        if not isinstance(self.encoder, Contexts | None):
            raise TypeError(f"encoder must be a Contexts, not {type(self.encoder).__name__}")
        if _is_table(self.features):
            self._encode(self.features)
        features = as_csr(self.features, "features")
        encoder = self.encoder or Contexts.of_width(features.shape[1])
        labels, actions = as_labels(self.labels, _names(self.actions))
        if features.shape[0] != labels.shape[0]:
            rows = f"{features.shape[0]:,} rows, but labels {labels.shape[0]:,}"
            raise ValueError(f"features has {rows}")
        self._set(features=features, labels=labels, actions=actions, encoder=encoder)
        self._set(notes=tuple(self.notes), columns=tuple(self.columns))
        if self.test is not None:
            self._join(self.test)

    def __len__(self) -> int:
        return self.features.shape[0]

    def __repr__(self) -> str:
        rows = f"{len(self):,}" + ("" if self.test is None else f" + {len(self.test):,}")
        sizes = f"{self.features.shape[1]:,} features, {len(self.actions):,} actions"
        return f"<Dataset {self.name!r}: {rows} rows, {sizes}>"

    def take(self, rows: NDArray[np.intp]) -> Self:
        """These rows alone, with no held-out part."""
        return replace(self, features=self.features[rows], labels=self.labels[rows], test=None)

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def _encode(self, contexts: Any) -> None:
        if self.encoder is None:
            from cbhf.encoding.frames import as_frame, tidied
            from cbhf.encoding.schema import Choices, layout_of
            from cbhf.encoding.table import Table

            rows = contexts if hasattr(contexts, "columns") else list(contexts)
            is_text = isinstance(rows, list) and isinstance(rows[0], str)
            contexts = as_frame({"text": rows} if is_text else rows)
            layout = layout_of(tidied(Table(contexts)), Choices(text="text" * is_text))
            self._set(encoder=Contexts(core=layout.core), columns=layout.columns)
            self._set(notes=[*self.notes, *layout.notes])
        self._set(features=self.encoder.encode(contexts))

    def _join(self, test: "Dataset") -> None:
        """Checks that `test` has the same features, and gives both the actions of either."""
        if not isinstance(test, Dataset):
            raise TypeError(f"test must be a Dataset, not {type(test).__name__}")
        if (theirs := test.features.shape[1]) != (ours := self.features.shape[1]):
            raise ValueError(f"test has {theirs:,} features, but the training rows {ours:,}")
        if test.encoder != self.encoder and test.encoder.core.width is None:
            raise ValueError(
                "test was encoded apart from the training rows. Pass both tables to cbhf.read, or "
                "give it their encoder"
            )
        actions = list(self.actions)
        if list(test.actions) != actions:
            known = {folded(name): at for at, name in enumerate(actions)}
            known |= {name: at for at, name in enumerate(actions)}
            positions = []
            for name in test.actions:
                positions.append(known.get(name, known.get(folded(name), len(actions))))
                actions += [name] * (positions[-1] == len(actions))
            moved = _moved(test.labels, positions, len(actions))
            test = replace(test, labels=moved, actions=actions)
            labels = _moved(self.labels, range(len(self.actions)), len(actions))
            self._set(labels=labels, actions=actions)
        if test.encoder != self.encoder:
            test = replace(test, encoder=self.encoder)
        self._set(test=test)


def _is_table(features: Any) -> bool:
    """A matrix is features already. Frames, texts and dicts are still to be encoded."""
    if sparse.issparse(features) or hasattr(features, "columns"):
        return not sparse.issparse(features)
    if isinstance(features, str | Mapping) or not hasattr(features, "__len__"):
        kind = type(features).__name__
        raise TypeError(f"features must be a matrix, a frame or a sequence, not {kind}")
    return isinstance(next(iter(features), None), str | Mapping)


def _names(actions: Any) -> list[str]:
    if isinstance(actions, str) or not hasattr(actions, "__iter__"):
        raise TypeError(f"actions must be a sequence of names, not {type(actions).__name__}")
    names = [str(action) for action in actions]
    if len(set(names)) < len(names):
        raise ValueError(f"actions: {quoted(Counter(names).most_common(1)[0][0])} comes twice")
    return names


def _moved(labels: Any, positions: Sequence[int], width: int) -> Any:
    """`labels` with column i at `positions[i]`."""
    indices = np.array(positions, np.int32)[labels.indices]
    moved = sparse.csr_array((labels.data, indices, labels.indptr), (labels.shape[0], width))
    return as_csr(moved, "labels").sign()
