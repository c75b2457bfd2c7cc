"""Labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cbhf.contexts import Contexts
from cbhf.data.matrix import as_csr


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows of features, each with the set of actions that are right for it.

    `features` is rows × features and `labels` is rows × actions, of 0 and 1; both are kept as
    SciPy CSR. `test` is the held-out part, in the same feature and action space.
    """

    features: "sparse.csr_array[np.float32]"
    labels: "sparse.csr_array[np.float32]"
    actions: Sequence[str] = ()
    test: "Dataset | None" = None
    name: str = "data"
    encoder: Any = field(default=None, repr=False)
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", as_csr(self.features, "features"))
        object.__setattr__(self, "labels", as_csr(self.labels, "labels"))
        names = list(self.actions) or [str(action) for action in range(self.labels.shape[1])]
        object.__setattr__(self, "actions", names)
        if self.encoder is None:
            object.__setattr__(self, "encoder", Contexts.of_width(self.features.shape[1]))

    def __len__(self) -> int:
        return self.features.shape[0]

    def take(self, rows: NDArray[np.intp]) -> Self:
        """These rows alone, with no held-out part."""
        return replace(self, features=self.features[rows], labels=self.labels[rows], test=None)

    def split(self, seed: int) -> tuple[Self, "Dataset"]:
        """The training and the held-out rows. Without `test`, a seeded fifth is held out."""
        if self.test is not None:
            return self, self.test
        order = np.random.default_rng(seed).permutation(len(self))
        cut = len(self) // 5
        return self.take(np.sort(order[cut:])), self.take(np.sort(order[:cut]))
