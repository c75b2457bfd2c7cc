"""EE-Net (Ban et al. 2021): it plays the action with the highest f₁ + f₂.

The exploitation network f₁(x, a) = σ(wₐ · h(x) + bₐ) estimates the reward. The exploration network
f₂ reads f₁'s gradient φ(x, a), and learns the residual r − f₁ that f₁ had before it saw r.
φ is taken at the hidden biases and at wₐ, and brought to unit length: [wₐ ⊙ 1(h > 0), h] / ‖·‖.
"""

import numpy as np
import torch
from torch import Tensor

from cbhf.agents.protocol import Lessons, Rows
from cbhf.neural.devices import alone, send
from cbhf.neural.learner import Learner
from cbhf.neural.network import Slope, Tensors
from cbhf.neural.perceptron import Perceptron
from cbhf.neural.products import product
from cbhf.neural.recipes import EENet
from cbhf.neural.tables import Mask, masked, softmax, successes

_CELLS = 2**22
"""About how many numbers f₂'s hidden layer may hold at a time."""


def gradient_features(hidden: Tensor, head: Tensor) -> Tensor:
    """φ for each row of hidden units, beside the head's row of its action."""
    features = torch.cat([head * hidden.sign(), hidden], 2)
    return features.div_(torch.linalg.vector_norm(features, dim=2, keepdim=True).clamp_min_(1e-12))


def exploration(hidden: Tensor, weights: Tensors) -> Tensor:
    """f₂(φ) for every row and column of the head, without forming rows × actions × φ.

    f₂ is a perceptron with one hidden layer and no biases, so φ's length is divided out at the end.
    """
    (_, rows, width), head, on = hidden.shape, weights["head"], hidden.sign()
    of_head, of_hidden = weights["explorer_in"].chunk(2, 2)
    sums = product((on.view(rows, 1, width) * of_head).view(1, -1, width), head)
    sums += torch.bmm(hidden, of_hidden.mT).view(1, -1, 1)
    units = sums.relu_().view(rows, -1, head.shape[2])
    unscaled = torch.bmm(weights["explorer_out"].expand(rows, 1, -1), units).view(1, rows, -1)
    squares = torch.baddbmm((hidden * hidden).sum(2, keepdim=True), on, head * head)
    return unscaled.mul_(squares.clamp_min_(1e-24).rsqrt_())


def explorer_gradients(features: Tensor, residual: Tensor, weights: Tensors) -> Tensors:
    """Those of −Σ (f₂(φ) − residual)², given rows of φ and a column of residuals."""
    out = weights["explorer_out"]
    units = torch.bmm(features, weights["explorer_in"].mT).relu_()
    at_estimate = torch.baddbmm(residual, units, out.mT, beta=2, alpha=-2)
    at_sums = units.sign().mul_(out).mul_(at_estimate)
    return {
        "explorer_in": torch.bmm(at_sums.mT, features),
        "explorer_out": torch.bmm(at_estimate.mT, units),
    }


class EENetLearner(Learner):
    """The scores are f₁'s logits, and the belief is their softmax."""

    recipe: EENet
    network: Perceptron

    def fresh_network(self, seed: int) -> Perceptron:
        recipe, network = self.recipe, Perceptron(self.recipe, seed)
        network.add("explorer_in", network.random(0, recipe.explorer, 2 * recipe.hidden))
        network.add("explorer_out", network.like.new_zeros(1, 1, recipe.explorer))
        return network

    @alone()
    def set_actions(self, count: int) -> None:
        had = self.network.tensors["head_bias"].shape[2]
        super().set_actions(count)
        # A new action is hoped to pay about 1 / √K: far more than 1 / K, so that it gets tried.
        self.network.tensors["head_bias"][..., had:] = -0.5 * np.log(count)

    def distributions(self, rows: Rows, allowed: Mask, deciding: bool) -> tuple[Tensor, Tensor]:
        hidden = self.network.hidden(rows)
        logits = self.checked(self.network.head(hidden))[..., 1:]
        parts = hidden.chunk(1 + logits.numel() * self.recipe.explorer // _CELLS, 1)
        bonus = torch.cat([exploration(part, self.network.tensors) for part in parts], 1)
        worth = masked(logits.sigmoid().add_(bonus[..., 1:]), allowed)
        return softmax(logits, allowed), worth == worth.amax(2, keepdim=True)

    def residuals(self, lessons: Lessons) -> tuple[Tensor, Tensor]:
        """φ and r − f₁ of each lesson that has an outcome."""
        weights, like = self.network.tensors, self.network.like
        places = np.flatnonzero(lessons.action >= 0)
        hidden = self.network.hidden(lessons.rows).index_select(1, send(places, like))
        columns = send(lessons.action[places] + 1, like)
        head, bias = (weights[name].mT.index_select(1, columns) for name in ("head", "head_bias"))
        estimate = (hidden * head).sum(2, keepdim=True).add_(bias).sigmoid_()
        residual = send(successes(lessons)[None, places, None], like) - estimate
        return gradient_features(hidden, head), residual

    def train(self, lessons: Lessons, sizes: Tensor) -> None:
        features, residual = self.residuals(lessons)
        for size in sizes.unbind():
            self.network.ascend(explorer_gradients(features, residual, self.network.tensors), size)
        super().train(lessons, sizes)

    def slope(self, lessons: Lessons) -> Slope:
        """That of the likelihood of each outcome, and of 1 for the advised and 0 for the rest."""
        tables = np.zeros((2, 1, len(lessons), 1 + lessons.actions), self.recipe.dtype)
        paid, weight = tables[:, 0, :, 1:]
        if lessons.weight.any():
            names_some = lessons.complete | lessons.advised.any(1)
            weight[:] = lessons.weight[:, None] * (names_some[:, None] | lessons.rejected)
            if lessons.allowed is not None:
                weight *= lessons.allowed
            paid[:] = weight * lessons.advised
        places = np.flatnonzero(lessons.action >= 0)
        weight[places, lessons.action[places]] += 1
        paid[places, lessons.action[places]] += successes(lessons)[places]
        wanted, counts = send(tables, self.network.like).unbind()
        return lambda outputs: wanted.addcmul(counts, outputs.sigmoid(), value=-1)
