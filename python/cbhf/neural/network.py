"""The interface of a network. Every tensor's first axis is the run, so networks can be stacked."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from cbhf.agents.protocol import Rows
from cbhf.neural.settings import NeuralRecipe
from cbhf.neural.steps import INITIAL_SQUARES, descend

Tensors = dict[str, Tensor]
LossGradient = Callable[[Tensor], Tensor]
"""From the outputs, runs × rows × (a value and the logits), to the loss's gradient at them."""

NEGLIGIBLE_GRADIENT = 1e-10
"""Smaller gradients are dropped: their products would be denormal, which is slow on most chips."""


def gradient_of(loss: Callable[[Tensor], Tensor]) -> LossGradient:
    """Differentiate a function from the network's outputs to a single number."""

    def gradient(outputs: Tensor) -> Tensor:
        tracked = outputs.detach().requires_grad_()
        return torch.autograd.grad(loss(tracked), tracked)[0]

    return gradient


def backpropagate(outputs: Tensor, gradient: Tensor, inputs: list[Tensor]) -> tuple[Tensor, ...]:
    """The loss's gradient at each of `inputs`, given its gradient at `outputs`."""
    # If `gradient` were passed as `grad_outputs`, PyTorch would import SymPy to check its shape.
    return torch.autograd.grad((outputs * gradient).sum(), inputs, materialize_grads=True)


class Network:
    """Named tensors that can be grown, trained, saved, and stacked with those of other runs.

    Attributes:
        seed: The run's seed.
        like: Runs × 1 × 1 of zeros, which tells other code the device and the precision.
        steps: Runs × 1 × 1: the number of steps that each run has taken.
        tensors: The weights by name, each beside its sums of squared gradients, "NAME.squares".
    """

    def __init__(self, recipe: NeuralRecipe, seed: int) -> None:
        self.seed = seed
        self.like = torch.zeros(1, 1, 1, dtype=getattr(torch, recipe.dtype), device=recipe.device)
        self.steps = np.zeros((1, 1, 1))
        self.tensors: Tensors = {}

    def add(self, name: str, weights: Tensor) -> None:
        """Add trainable weights. They are copied, to be aligned in memory as restored ones are."""
        squares = torch.full_like(weights, INITIAL_SQUARES)
        self.tensors |= {name: weights.clone(), f"{name}.squares": squares}

    def tracked(self, names: Sequence[str]) -> Tensors:
        """Views of these weights that autograd follows."""
        return {name: self.tensors[name].detach().requires_grad_() for name in names}

    def descend(self, gradients: Tensors, size: Tensor) -> None:
        """Take one step for the weights of these names."""
        weights = [self.tensors[name] for name in gradients]
        squares = [self.tensors[f"{name}.squares"] for name in gradients]
        descend(weights, squares, list(gradients.values()), size)

    def set_actions(self, count: int) -> None:
        """Grow to `count` actions."""
        raise NotImplementedError

    def run(self, place: int) -> Self:
        """The network of one run of the stack, as a view of the stack's memory."""
        return self

    def restart(self) -> None:
        """Reset the optimiser, so that steps are as large as the first ones again."""
        self.steps[:] = 0
        for name, tensor in self.tensors.items():
            if "squares" in name:
                tensor.fill_(INITIAL_SQUARES)

    def begin_window(self) -> None:
        """Called before the first round of each window is decided."""

    def __call__(self, rows: Rows, deciding: bool) -> Tensor:
        """The logits, runs × rows × actions. `rows` holds one run's rows after another's."""
        raise NotImplementedError

    def train(self, rows: Rows, loss_gradient: LossGradient, sizes: Tensor) -> None:
        """Take one step of each size on these rows."""
        raise NotImplementedError

    def state(self) -> Tensors:
        """Everything that `restore` needs."""
        return self.tensors | {"steps": torch.from_numpy(self.steps)}

    def restore(self, tensors: Tensors) -> None:
        """Replace the state with copies of these tensors, which may be on another device."""
        self.steps = tensors["steps"].numpy().astype(np.float64)
        self.tensors = {
            name: tensor.to(self.like.device, copy=True, memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
            if name != "steps"
        }
