"""EE-Net (Ban et al. 2021): it plays the action with the highest f₁ + f₂.

The exploitation network f₁(x, a) = σ(wₐ · h(x) + bₐ) estimates the reward. The exploration network
f₂ reads f₁'s gradient φ(x, a), and learns the residual r − f₁ that f₁ had before it saw r.
φ is taken at the hidden biases and at wₐ, and brought to unit length: [wₐ ⊙ 1(h > 0), h] / ‖·‖.
"""

import numpy as np
import torch
from torch import Tensor

from cbhf.agents.protocol import Lessons, Rows
from cbhf.neural.inputs import send
from cbhf.neural.learner import Learner, Mask, alone, masked, spread, successes
from cbhf.neural.network import Perceptron, Slope, Tensors
from cbhf.neural.recipes import EENet

_EXPLORER = ("explorer_in", "explorer_out")
_CELLS = 2**22
"""About how many numbers f₂'s hidden layer may hold at a time."""


def gradient_features(hidden: Tensor, head: Tensor) -> Tensor:
    """φ for each row of hidden units, beside the head's row of its action."""
    return torch.nn.functional.normalize(torch.cat([head * (hidden > 0), hidden], -1), dim=-1)


def exploration(features: Tensor, weights: Tensors) -> Tensor:
    """f₂(φ), a perceptron with one hidden layer."""
    return (features @ weights["explorer_in"][0].T).relu() @ weights["explorer_out"][0, 0]


def exploration_of_all(hidden: Tensor, head: Tensor, weights: Tensors) -> Tensor:
    """f₂(φ) for every row and action, without forming rows × actions × φ.

    f₂ has no biases, so φ's length can be divided out at the end.
    """
    of_head, of_hidden = weights["explorer_in"][0].chunk(2, 1)
    on = (hidden > 0).to(hidden.dtype)
    sums = (on[:, None] * of_head) @ head.T + (hidden @ of_hidden.T)[..., None]
    squares = on @ head.square().T + hidden.square().sum(1, keepdim=True)
    unscaled: Tensor = weights["explorer_out"][0, 0] @ sums.relu_()
    return unscaled / squares.sqrt().clamp_min(1e-12)


class EENetLearner(Learner):
    """The scores are f₁'s logits, and the belief is their softmax."""

    recipe: EENet
    network: Perceptron

    def fresh_network(self, seed: int) -> Perceptron:
        recipe, network = self.recipe, Perceptron(self.recipe, seed)
        network.add("explorer_in", network.random(0, recipe.explorer, 2 * recipe.hidden))
        network.add("explorer_out", network.steps.new_zeros(1, 1, recipe.explorer))
        return network

    @alone()
    def set_actions(self, count: int) -> None:
        had = self.network.tensors["head_bias"].shape[2]
        super().set_actions(count)
        # A new action is hoped to pay about 1 / √K: far more than 1 / K, so that it gets tried.
        self.network.tensors["head_bias"][..., had:] = -0.5 * np.log(count)

    def _exploitation(self, rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """The hidden units, the actions' rows of the head, and the logits."""
        network = self.network
        hidden = network.hidden(rows)
        logits = self.checked(network.head(hidden))
        return hidden[0], network.tensors["head"][0, :, 1:].T, logits[0, :, 1:]

    def distributions(self, rows: Rows, allowed: Mask, deciding: bool) -> tuple[Tensor, Tensor]:
        hidden, head, logits = self._exploitation(rows)
        parts = hidden.chunk(1 + logits.numel() * self.recipe.explorer // _CELLS)
        bonus = [exploration_of_all(h, head, self.network.tensors) for h in parts]
        worth = masked(logits.sigmoid() + torch.cat(bonus), allowed)
        best = worth == worth.amax(1, keepdim=True)
        return masked(logits, allowed).softmax(1).hardshrink(1e-30)[None], best[None]

    def residuals(self, lessons: Lessons) -> tuple[Tensor, Tensor]:
        """φ and r − f₁ of each lesson that has an outcome."""
        hidden, head, logits = self._exploitation(lessons.rows)
        places = np.flatnonzero(lessons.action >= 0)
        at, action = send(places, head), send(lessons.action[places], head)
        residual = send(successes(lessons)[places], head) - logits[at, action].sigmoid()
        return gradient_features(hidden[at], head[action]), residual

    def train(self, lessons: Lessons, sizes: Tensor) -> None:
        features, residual = self.residuals(lessons)
        weights = {name: self.network.tensors[name].detach().requires_grad_() for name in _EXPLORER}
        for size in sizes:
            fit = -(exploration(features, weights) - residual).square().sum()
            gradients = torch.autograd.grad(fit, list(weights.values()))
            for name, gradient in zip(_EXPLORER, gradients, strict=True):
                self.network.ascend(name, gradient, size)
        super().train(lessons, sizes)

    def slope(self, lessons: Lessons) -> Slope:
        """That of the likelihood of each outcome, and of 1 for the advised and 0 for the rest."""
        like, actions = self.network.steps, lessons.actions
        advised = spread(lessons.advised_lists, actions, like)[0]
        rejected = spread(lessons.rejected_lists, actions, like)[0]
        names_some = lessons.complete | (np.diff(lessons.advised_lists[0]) > 0)
        weight = torch.maximum(advised + rejected, send(names_some * 1.0, like)[:, None])
        weight *= send(lessons.weight, like)[:, None]
        if lessons.allowed is not None:
            weight *= send(lessons.allowed, like)
        paid = weight * advised
        action = send(np.maximum(lessons.action, 0), like)[:, None]
        weight.scatter_add_(1, action, send((lessons.action >= 0) * 1.0, like)[:, None])
        paid.scatter_add_(1, action, send(successes(lessons), like)[:, None])
        paid, weight = (torch.nn.functional.pad(table, (1, 0)) for table in (paid, weight))
        return lambda outputs: paid - weight * outputs.sigmoid()
