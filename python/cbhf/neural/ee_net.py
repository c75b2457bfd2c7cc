"""EE-Net (Ban et al. 2021), which plays the action with the highest f₁ + f₂.

The exploitation network f₁(x, a) = σ(wₐ · h(x) + bₐ) estimates the reward. The exploration network
f₂ reads f₁'s gradient φ(x, a), and learns the residual r − f₁ that f₁ had before it saw r.
φ is taken at the hidden biases and at wₐ, and scaled to unit length: [wₐ ⊙ 1(h > 0), h] / ‖·‖.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from cbhf.agents.protocol import Lessons, Rows
from cbhf.neural.devices import isolated, to_tensor
from cbhf.neural.learner import Learner
from cbhf.neural.masks import Mask, is_best, regression_targets, softmax
from cbhf.neural.network import LossGradient, Tensors, gradient_of
from cbhf.neural.perceptron import Perceptron
from cbhf.neural.settings import NeuralRecipe

_EXPLORER_WEIGHTS = ("explorer_in", "explorer_out")
_MAX_ACTIVATIONS = 2**22
"""Rows go through f₂ in chunks, so that its hidden layer holds about this many numbers at most."""


def gradient_features(hidden: Tensor, head: Tensor) -> Tensor:
    """φ for each row, given its hidden units h and the weights wₐ of its action."""
    features = torch.cat([head * hidden.sign(), hidden], 2)
    return features.div_(torch.linalg.vector_norm(features, dim=2, keepdim=True).clamp_min_(1e-12))


def exploration(hidden: Tensor, weights: Tensors) -> Tensor:
    """f₂(φ) for every row and every column of the head, without forming rows × actions × φ.

    f₂ has ReLUs and no biases, so f₂(c φ) = c f₂(φ), and φ's length can be divided out at the end.
    """
    (_, rows, width), head, active = hidden.shape, weights["head"], hidden.sign()
    of_head, of_hidden = weights["explorer_in"].chunk(2, 2)
    sums = torch.bmm((active.view(rows, 1, width) * of_head).view(1, -1, width), head)
    sums += torch.bmm(hidden, of_hidden.mT).view(1, -1, 1)
    units = sums.relu_().view(rows, -1, head.shape[2])
    unscaled = torch.bmm(weights["explorer_out"].expand(rows, 1, -1), units).view(1, rows, -1)
    squared_length = torch.baddbmm((hidden * hidden).sum(2, keepdim=True), active, head * head)
    return unscaled.mul_(squared_length.clamp_min_(1e-24).rsqrt_())


def explorer_loss(features: Tensor, residual: Tensor, weights: Tensors) -> Tensor:
    """Σ (f₂(φ) − residual)², given rows of φ and a column of residuals."""
    units = torch.bmm(features, weights["explorer_in"].mT).relu()
    return (torch.bmm(units, weights["explorer_out"].mT) - residual).square().sum()


class EENetLearner(Learner):
    """EE-Net. Its scores are f₁'s logits, and its belief is their softmax."""

    network: Perceptron

    def __init__(self, recipe: NeuralRecipe, explorer_units: int, smoothing: float) -> None:
        super().__init__(recipe)
        self.explorer_units, self.smoothing = explorer_units, smoothing

    def new_network(self, seed: int) -> Perceptron:
        network, units = Perceptron(self.recipe, seed), self.explorer_units
        network.add("explorer_in", network.random(0, units, 2 * self.recipe.hidden))
        network.add("explorer_out", network.like.new_zeros(1, 1, units))
        return network

    @isolated()
    def set_actions(self, count: int) -> None:
        columns = self.network.tensors["head_bias"].shape[2]
        super().set_actions(count)
        # A new action's estimate starts near 1 / √K. That is far above 1 / K, so it gets tried.
        self.network.tensors["head_bias"][..., columns:] = -0.5 * np.log(count)

    def distributions(self, rows: Rows, allowed: Mask, deciding: bool) -> tuple[Tensor, Tensor]:
        hidden, weights = self.network.hidden(rows), self.network.tensors
        logits = self.checked(self.network.head(hidden))[..., 1:]
        chunks = hidden.chunk(1 + logits.numel() * self.explorer_units // _MAX_ACTIVATIONS, 1)
        bonus = torch.cat([exploration(chunk, weights) for chunk in chunks], 1)
        return softmax(logits, allowed), is_best(logits.sigmoid().add_(bonus[..., 1:]), allowed)

    def residuals(self, lessons: Lessons) -> tuple[Tensor, Tensor]:
        """φ and r − f₁ of each lesson that has an outcome."""
        weights, like = self.network.tensors, self.network.like
        rows = np.flatnonzero(lessons.action >= 0)
        hidden = self.network.hidden(lessons.rows).index_select(1, to_tensor(rows, like))
        columns = to_tensor(lessons.action[rows] + 1, like)
        head, bias = (weights[name].mT.index_select(1, columns) for name in ("head", "head_bias"))
        estimate = (hidden * head).sum(2, keepdim=True).add_(bias).sigmoid_()
        residual = to_tensor(lessons.success[None, rows, None], like) - estimate
        return gradient_features(hidden, head), residual

    def train(self, lessons: Lessons, sizes: Tensor) -> None:
        features, residual = self.residuals(lessons)
        weights = self.network.tracked(_EXPLORER_WEIGHTS)
        for size in sizes.unbind():
            loss = explorer_loss(features, residual, weights)
            gradients = torch.autograd.grad(loss, list(weights.values()))
            self.network.descend(dict(zip(weights, gradients, strict=True)), size)
        super().train(lessons, sizes)

    def loss_gradient(self, lessons: Lessons) -> LossGradient:
        """The loss is f₁'s cross-entropy with the rewards, the advice and, weakly, its prior."""
        target, weight = regression_targets(lessons, self.network.like)
        if pull := self.smoothing / lessons.actions:
            prior = 1 / (1 + np.sqrt(lessons.actions))
            target, weight = (target * weight + pull * prior) / (weight + pull), weight + pull

        def loss(outputs: Tensor) -> Tensor:
            logits = outputs[..., 1:]
            return binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")

        return gradient_of(loss)
