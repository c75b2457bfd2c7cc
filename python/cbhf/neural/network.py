"""The networks of a stack of runs. Every tensor's first axis is the run."""

from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from torch import Tensor

from cbhf.agents.protocol import Rows
from cbhf.neural.recipes import NeuralRecipe
from cbhf.neural.steps import FLOOR, ascend

Tensors = dict[str, Tensor]
Slope = Callable[[Tensor], Tensor]
"""From outputs, runs × rows × (a value and the logits), the gradient of the objective at them."""

NEGLIGIBLE = 1e-10
"""Gradients below this are dropped: their products would be denormal, and slow on most chips."""


def pulled_back(outputs: Tensor, gradient: Tensor, inputs: list[Tensor]) -> tuple[Tensor, ...]:
    """The gradient at each of `inputs`, from that at `outputs`."""
    # Given a gradient to start from, autograd first imports SymPy to check its shape.
    return torch.autograd.grad((outputs * gradient).sum(), inputs, materialize_grads=True)


class Network:
    """Tensors by name, which can be grown, trained, saved, and stacked with those of other runs."""

    written_out = False
    """Whether all its gradients are written out, so that it has no need of autograd."""

    def __init__(self, recipe: NeuralRecipe, seed: int) -> None:
        self.seed = seed
        self.like = torch.zeros(1, 1, 1, dtype=getattr(torch, recipe.dtype), device=recipe.device)
        self.steps = np.zeros((1, 1, 1))
        """Runs × 1 × 1: how many steps each run has taken."""
        self.tensors: Tensors = {}

    @property
    def autograd(self) -> bool:
        """Whether to leave autograd on. A GPU's graphs are captured with it on."""
        return not (self.written_out and self.like.is_cpu)

    def add(self, name: str, weights: Tensor) -> None:
        """Take on a copy of these weights, which is aligned in memory as a restored one will be."""
        self.tensors |= {name: weights.clone(), f"{name}.squares": torch.full_like(weights, FLOOR)}

    def ascend(self, gradients: Tensors, size: Tensor) -> None:
        """Take one step for the weights of these names."""
        weights = [self.tensors[name] for name in gradients]
        squares = [self.tensors[f"{name}.squares"] for name in gradients]
        ascend(weights, squares, list(gradients.values()), size)

    def set_actions(self, count: int) -> None:
        """Grow to `count` actions."""
        raise NotImplementedError

    def run(self, place: int) -> Self:
        """One run of the stack, which shares its memory."""
        return self

    def loosen(self) -> None:
        """Take steps as large as the first ones again."""
        self.steps[:] = 0
        for name, tensor in self.tensors.items():
            if "squares" in name:
                tensor.fill_(FLOOR)

    def begin_window(self) -> None:
        """The next round to be decided is the first of a window."""

    def __call__(self, rows: Rows, deciding: bool) -> Tensor:
        """The logits, runs × rows × actions. `rows` holds one run's after another's."""
        raise NotImplementedError

    def train(self, rows: Rows, slope: Slope, sizes: Tensor) -> None:
        """Take a step of each size on these rows."""
        raise NotImplementedError

    def state(self) -> Tensors:
        """What `restore` needs."""
        return self.tensors | {"steps": torch.from_numpy(self.steps)}

    def restore(self, tensors: Tensors) -> None:
        """Take up copies of these tensors, which may lie on another device."""
        self.steps = tensors["steps"].numpy().astype(np.float64)
        self.tensors = {
            name: tensor.to(self.like.device, copy=True, memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
            if name != "steps"
        }
