"""A bandit as a scikit-learn classifier. It needs the extra "sklearn"."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from cbhf._support.extras import needs
from cbhf._support.messages import some
from cbhf.agents import AgentLike
from cbhf.bandit import Bandit
from cbhf.data.dataset import Dataset
from cbhf.gates import GateLike

with needs("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_consistent_length, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

__all__ = ["BanditClassifier"]


class BanditClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A bandit's agent as a classifier, for pipelines, cross-validation and grid searches.

    It learns from every label and asks nothing. The fitted `bandit_` can then be saved, served or
    used live, where it asks by `gate`. `X` is a matrix of numbers, a sequence of texts or dicts, or
    a frame whose columns may also hold text, categories and dates.

    Args:
        agent: An agent, or its short string such as "linucb:alpha=0.5".
        gate: When `bandit_` asks an expert. It has no effect on the predictions.
        random_state: Determines the seed of the bandit's random draws.

    Attributes:
        bandit_ (Bandit): The fitted bandit, whose actions are the classes.
        classes_ (NDArray): The labels, sorted. The columns of `predict_proba` follow them.
        n_features_in_ (int): The number of columns, if `X` had columns.
        feature_names_in_ (NDArray): Their names, if `X` was a frame.

    >>> texts = ["charged twice", "wrong invoice", "my card is lost", "card not arrived"]
    >>> model = BanditClassifier().fit(texts, ["billing", "billing", "cards", "cards"])
    >>> model.predict(["I lost my card"]).tolist()
    ['cards']
    >>> model.bandit_.best("this invoice is wrong")
    'billing'
    """

    def __init__(
        self,
        agent: AgentLike = "auto",
        *,
        gate: GateLike = "budget",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.agent = agent
        self.gate = gate
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Start afresh, and learn from every row.

        Args:
            X: The rows.
            y: One label for each row.

        Returns:
            The classifier itself.
        """
        return self._learn(X, y, None, afresh=True)

    def partial_fit(self, X: Any, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn from more rows, and keep what was learned before.

        Args:
            X: The rows.
            y: One label for each row.
            classes: Every label that will ever come. The first call needs them.

        Returns:
            The classifier itself.

        Raises:
            ValueError: `classes` are missing or have changed, or a label is not among them.
        """
        afresh = not hasattr(self, "bandit_")
        if afresh and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        if not (afresh or classes is None or np.array_equal(np.unique(classes), self.classes_)):
            raise ValueError(
                f"classes differ from the earlier ones, {some(self.classes_.tolist())}"
            )
        return self._learn(X, y, classes if afresh else self.classes_, afresh=afresh)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The bandit's belief: for each row, the probability that each class is the right one.

        Args:
            X: Rows of the kind that it was fitted to.
        """
        check_is_fitted(self, "bandit_")
        belief = self.bandit_.assess(self._checked(X, reset=False)).belief.astype(np.float64)
        return np.asarray(belief / belief.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row.

        Args:
            X: Rows of the kind that it was fitted to.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _learn(self, X: Any, y: Any, classes: ArrayLike | None, *, afresh: bool) -> Self:
        if afresh:  # Texts have no columns, so their check would leave an earlier fit's number.
            self.__dict__.pop("n_features_in_", None)
        X, y = self._checked(X, y=y, reset=afresh)
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        classes = np.unique(y if classes is None else classes)
        if unknown := np.setdiff1d(y, classes).tolist():
            raise ValueError(f"y has the labels {some(unknown)}, which are not among the classes")
        cells = np.arange(len(y)), np.searchsorted(classes, y)
        labels = sparse.csr_array((np.ones(len(y), np.float32), cells), (len(y), len(classes)))
        if afresh:
            data = Dataset(X, labels, classes.tolist())
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            self.bandit_ = Bandit(data.actions, self.agent, self.gate, seed=seed).fit(data)
            self.classes_: NDArray[Any] = classes
        else:
            self.bandit_.fit(Dataset(X, labels, classes.tolist(), encoder=self.bandit_.contexts))
        return self

    def _checked(self, X: Any, **options: Any) -> Any:
        """Numbers as scikit-learn checks them; any other rows as they are, for cbhf's encoder."""
        return validate_data(
            self, X, accept_sparse="csr", skip_check_array=_needs_encoding(X), **options
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _needs_encoding(X: Any) -> bool:
    """Whether `X` is a frame, or a sequence of texts or dicts."""
    if hasattr(X, "columns"):
        return True
    is_sequence = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return is_sequence and isinstance(next(iter(X), None), str | Mapping)
