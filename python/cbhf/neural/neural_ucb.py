"""NeuralUCB (Zhou et al. 2020) and NeuralTS (Zhang et al. 2021).

The network f(x, a) regresses the reward. With g = ∇f(x, a) over all its weights, the uncertainty
is σ² = gᵀZ⁻¹g, where Z = λI + Σ g gᵀ over the plays so far. As in both papers' experiments, only
the diagonal of Z is kept. NeuralUCB plays the highest f + ν σ, and NeuralTS the highest draw from
N(f, ν²σ²).

With hidden units h and the action's weights w, the parts of g are 1 for the head's bias, h for w,
u = w ⊙ 1(h > 0) for the hidden biases, and x ⊗ u for the first layer.
"""

import numpy as np
import torch
from torch import Tensor

from cbhf.agents.protocol import Lessons, Rows
from cbhf.neural.devices import to_tensor
from cbhf.neural.inputs import densified
from cbhf.neural.learner import Learner
from cbhf.neural.masks import Mask, is_best, regression_targets, softmax
from cbhf.neural.network import LossGradient, gradient_of
from cbhf.neural.perceptron import Perceptron
from cbhf.neural.settings import NeuralRecipe

THOMPSON_SAMPLES = 16
"""NeuralTS's policy is the vote of this many draws, which gives its log a probability."""
BELIEF_SHARPNESS = 8.0
"""The belief is softmax(8 f): a sure success is e⁸ times as likely to be best as a sure failure."""


class NeuralUCBLearner(Learner):
    """NeuralUCB. Its scores are f, on a scale with a failure at 0 and a success at 1."""

    network: Perceptron

    def __init__(self, recipe: NeuralRecipe, nu: float, ridge: float) -> None:
        super().__init__(recipe)
        self.nu, self.ridge = nu, ridge

    def new_network(self, seed: int) -> Perceptron:
        return Perceptron(self.recipe, seed)

    def policy(self, means: Tensor, deviations: Tensor, allowed: Mask) -> Tensor:
        """The actions with the highest upper bound."""
        return is_best(means + deviations, allowed)

    def distributions(self, rows: Rows, allowed: Mask, deciding: bool) -> tuple[Tensor, Tensor]:
        hidden = self.network.hidden(rows)
        means = self.checked(self.network.head(hidden))[..., 1:]
        deviations = self.nu * self.variances(rows, hidden[0]).sqrt()
        return softmax(BELIEF_SHARPNESS * means, allowed), self.policy(means, deviations, allowed)

    def variances(self, rows: Rows, hidden: Tensor) -> Tensor:
        """σ² for each row and action."""
        features, squares = self._squared_features(rows)
        of_first = (self.ridge + self._information("first")[features]).reciprocal()
        of_bias, of_head, of_head_bias = (
            (self.ridge + self._information(name)).reciprocal()
            for name in ("bias", "head", "head_bias")
        )
        below = (squares @ of_first + of_bias) * hidden.sign()
        head = self.network.tensors["head"][0]
        return (below @ head.square() + hidden.square() @ of_head + of_head_bias)[:, 1:]

    def train(self, lessons: Lessons, sizes: Tensor) -> None:
        """Add each play's g² to Z, and then take the steps."""
        played, like = np.flatnonzero(lessons.action >= 0), self.network.like
        self.network.reserve(lessons.rows.shape[1])
        if len(played):
            rows, columns = lessons.rows[played], to_tensor(lessons.action[played] + 1, like)
            hidden, (features, squares) = self.network.hidden(rows)[0], self._squared_features(rows)
            below = self.network.tensors["head"][0, :, columns].T.square() * hidden.sign()
            self._information("first")[features] += squares.T @ below
            self._information("bias").add_(below.sum(0))
            self._information("head").index_add_(1, columns, hidden.square().T)
            self._information("head_bias").index_add_(1, columns, like.new_ones(1, len(played)))
        super().train(lessons, sizes)

    def loss_gradient(self, lessons: Lessons) -> LossGradient:
        """The loss is f's squared error against the rewards and the advice.

        An action that was neither played nor advised has an error only where f is above 0. Its
        best estimate is still the chance that it is advised. But holding hundreds of outputs at
        exactly 0 is easiest with no hidden unit active, and ReLUs that have died learn no more.
        """
        target, weight = regression_targets(lessons, self.network.like)
        played = lessons.action[None, :, None] == np.arange(lessons.actions)
        one_sided = (target == 0) & to_tensor(~played, target)

        def loss(outputs: Tensor) -> Tensor:
            error = outputs[..., 1:] - target
            return 0.5 * (weight * torch.where(one_sided, error.relu(), error).square()).sum()

        return gradient_of(loss)

    def _information(self, name: str) -> Tensor:
        """Σ g² for the weights of this name. It is padded with zeros whenever they have grown."""
        tensors, key = self.network.tensors, f"{name}.information"
        weights, sums = tensors[name], tensors.get(key, self.network.like[:, :0, :0])
        if sums.shape != weights.shape:
            rows, columns = (
                min(sizes) for sizes in zip(sums.shape[1:], weights.shape[1:], strict=True)
            )
            tensors[key] = torch.zeros_like(weights)
            tensors[key][:, :rows, :columns] = sums[:, :rows, :columns]
        return tensors[key][0]

    def _squared_features(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """The features that occur in these rows, and the rows' squared values for just those."""
        features, like = np.unique(rows.indices).astype(np.int64), self.network.like
        return to_tensor(features, like), densified(rows[:, features], like).square()


class NeuralTSLearner(NeuralUCBLearner):
    """NeuralTS."""

    def policy(self, means: Tensor, deviations: Tensor, allowed: Mask) -> Tensor:
        """The votes of several draws. They change with each step, and not with a look."""
        seeds = [self.network.seed, 1 + int(self.network.steps.item())]
        noise = np.random.default_rng(seeds).standard_normal((THOMPSON_SAMPLES, means.shape[2]))
        votes = torch.zeros_like(means)
        for draw in to_tensor(noise, means):
            votes += is_best(means + deviations * draw, allowed)
        return votes
