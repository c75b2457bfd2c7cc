"""A scikit-learn classifier as an agent: one online logistic regression for each action.

From this folder: cbhf run --agent sklearn_agent:Classifiers --rounds 1000
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import normalize

import cbhf
from cbhf.agents import Lessons
from cbhf.agents.protocol import Rows
from cbhf.states import State


@dataclass
class Classifiers:
    """Each action's classifier says whether that action is right for a context."""

    rate: float = 1.0
    width: int = 4096
    explore = 0.02

    def start(self, seed: int) -> None:
        self.models: list[SGDClassifier] = []

    def set_actions(self, count: int) -> None:
        while len(self.models) < count:
            model = SGDClassifier(
                "log_loss", learning_rate="constant", eta0=self.rate, shuffle=False
            )
            # A first, empty example fixes the classes and the width.
            model.partial_fit(np.zeros((1, self.width)), [0], classes=[0, 1])
            self.models.append(model)

    def _folded(self, rows: Rows) -> Rows:
        """scikit-learn needs a fixed width, and rows can grow: fold them, as hashing does."""
        arrays = (rows.data.astype(np.float64), rows.indices % self.width, rows.indptr)
        folded: Rows = normalize(sparse.csr_array(arrays, shape=(rows.shape[0], self.width)))
        return folded

    def scores(self, rows: Rows) -> NDArray[np.float64]:
        weights = np.vstack([model.coef_ for model in self.models])
        intercepts = np.hstack([model.intercept_ for model in self.models])
        return np.asarray(self._folded(rows) @ weights.T + intercepts)

    def learn(self, lessons: Lessons) -> None:
        rows = self._folded(lessons.rows)
        for action, model in enumerate(self.models):
            played, advised = lessons.action == action, lessons.advised[:, action]
            weight = np.where(played, 1.0, lessons.weight * (advised | lessons.complete))
            right = np.where(played, lessons.success > 0.5, advised)
            if (known := weight > 0).any():
                model.partial_fit(rows[known], right[known], sample_weight=weight[known])

    def state(self) -> State:
        return {
            "weights": np.stack([model.coef_ for model in self.models]),
            "intercepts": np.stack([model.intercept_ for model in self.models]),
        }

    def restore(self, state: State) -> None:
        self.set_actions(len(state["weights"]))
        for place, model in enumerate(self.models):
            model.coef_, model.intercept_ = state["weights"][place], state["intercepts"][place]


if __name__ == "__main__":
    cbhf.check_agent(Classifiers(), rounds=300)
    print(cbhf.simulate(cbhf.load("demo"), agent=Classifiers(), rounds=1000).summary)
