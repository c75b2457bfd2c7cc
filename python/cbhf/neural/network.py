"""The networks of a stack of runs. Every tensor's first axis is the run."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from cbhf.agents.protocol import Rows
from cbhf.neural.graphs import Graphs
from cbhf.neural.inputs import Inputs, as_inputs, send
from cbhf.neural.recipes import NeuralRecipe
from cbhf.neural.steps import FLOOR, ascend

Tensors = dict[str, Tensor]
Slope = Callable[[Tensor], Tensor]
"""From outputs, runs × rows × (a value and the logits), the gradient of the objective at them."""

MAX_BYTES = 4 * 10**9
"""The most that one run's layer may take."""
GAIN = 8.0
"""Rows have about unit length, so the first layer takes steps this many times as large."""
NEGLIGIBLE = 1e-10
"""Gradients below this are dropped: their products would be denormal, and slow on most chips."""


class Network:
    """Tensors by name, which can be grown, trained, saved, and stacked with those of other runs."""

    def __init__(self, recipe: NeuralRecipe, seed: int) -> None:
        self.seed = seed
        steps = torch.zeros(1, 1, 1, dtype=getattr(torch, recipe.dtype), device=recipe.device)
        self.tensors: Tensors = {"steps": steps}

    @property
    def steps(self) -> Tensor:
        """Runs × 1 × 1: how many steps each run has taken."""
        return self.tensors["steps"]

    def add(self, name: str, weights: Tensor) -> None:
        """Take on weights to train."""
        self.tensors |= {name: weights, f"{name}.squares": torch.full_like(weights, FLOOR)}

    def ascend(self, name: str, gradient: Tensor, size: Tensor) -> None:
        """Take one step for these weights."""
        ascend(self.tensors[name], self.tensors[f"{name}.squares"], gradient, size)

    def set_actions(self, count: int) -> None:
        """Grow to `count` actions."""
        raise NotImplementedError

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
        return self.tensors

    def restore(self, tensors: Tensors) -> None:
        """Take up copies of these tensors, which may lie on another device."""
        device = self.steps.device
        self.tensors = {
            name: tensor.to(device, copy=True, memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
        }


class Perceptron(Network):
    """One hidden layer of ReLUs under a linear head, whose first column is the value.

    The first layer starts at zero. So a feature that has never been learned adds nothing, the
    layer can grow at any time, and the fresh policy is uniform. A random head breaks the symmetry.
    """

    def __init__(self, recipe: NeuralRecipe, seed: int, extra: int = 0) -> None:
        super().__init__(recipe, seed)
        zeros = self.steps.new_zeros
        self.tensors |= {"first": zeros(1, 0, recipe.hidden), "first.squares": zeros(1, 0)}
        self.add("bias", zeros(1, 1, recipe.hidden))
        self.add("head", zeros(1, recipe.hidden + extra, 1))
        self.add("head_bias", zeros(1, 1, 1))
        self.graphs: Graphs | None = None
        self.features = 0
        """How many rows of the first layer may have been learned. The rest is room to grow."""

    def random(self, stream: int, rows: int, columns: int) -> Tensor:
        """1 × rows × columns of normal draws, with rows of about unit length."""
        draws = np.random.default_rng([self.seed, stream]).standard_normal((1, rows, columns))
        return send(draws / np.sqrt(columns), self.steps)

    def set_actions(self, count: int) -> None:
        _, width, had = self.tensors["head"].shape
        if count >= had:
            self._grow(f"{count:,} actions", ["head", "head_bias"], 2, count + 1)
            self.tensors["head"][..., had:] = self.random(had, count + 1 - had, width).mT

    def reserve(self, features: int) -> None:
        """Make room for this many features."""
        _, room, hidden = self.tensors["first"].shape
        if features > room:
            most = MAX_BYTES // (hidden * self.steps.itemsize)
            size = max(features, min(most, room + room // 2))
            self._grow(f"{features:,} features", ["first"], 1, size)

    def _grow(self, what: str, names: Sequence[str], axis: int, size: int) -> None:
        """Lengthen these weights with zeros, or change nothing and name the size needed."""
        layer = self.tensors[names[0]]
        needed = size * layer.shape[3 - axis] * layer.itemsize
        refusal = MemoryError(f"a network for {what} would need {needed / 1e6:,.0f} MB a layer")
        if needed > MAX_BYTES:
            raise refusal
        grown = {}
        for name in names:
            for key, fill in ((name, 0), (f"{name}.squares", FLOOR)):
                old = self.tensors[key]
                more = (0, 0) * (old.ndim - 1 - axis) + (0, size - old.shape[axis])
                try:
                    grown[key] = torch.nn.functional.pad(old, more, value=fill)
                except RuntimeError:  # PyTorch's word for a failed allocation.
                    raise refusal from None
        self.tensors |= grown

    def hidden(self, rows: Rows) -> Tensor:
        """Runs × rows × hidden units."""
        self.reserve(rows.shape[1])
        first = self.tensors["first"]
        return as_inputs(rows, first).times(first).add_(self.tensors["bias"]).relu_()

    def head(self, hidden: Tensor) -> Tensor:
        """Runs × rows × (1 + actions)."""
        return torch.baddbmm(self.tensors["head_bias"], hidden, self.tensors["head"])

    def __call__(self, rows: Rows, deciding: bool) -> Tensor:
        return self.head(self.hidden(rows))[..., 1:]

    def train(self, rows: Rows, slope: Slope, sizes: Tensor) -> None:
        self.reserve(rows.shape[1])
        self.features = max(self.features, rows.shape[1])
        first = self.tensors["first"]
        inputs = as_inputs(rows, first, training=True)
        if self.graphs is None:
            return self._train(inputs, slope, sizes)
        arguments = [*vars(inputs).values(), *vars(slope).values(), sizes, first.data_ptr()]
        self.graphs.run(lambda: self._train(inputs, slope, sizes), arguments)

    def _train(self, inputs: Inputs, slope: Slope, sizes: Tensor) -> None:
        first, squares = self.tensors["first"], self.tensors["first.squares"]
        for size, first_size in zip(sizes.unbind(), (sizes * GAIN).unbind(), strict=True):
            sums = inputs.times(first).add_(self.tensors["bias"])
            at_hidden = self.train_head(sums.relu(), slope, size)
            # A unit at exactly 0, where all of them start, lets its gradient through.
            at_sums = torch.ops.aten.threshold_backward.default(at_hidden, sums, -1e-30)
            inputs.ascend(first, squares, at_sums, first_size)
            self.ascend("bias", at_sums.sum(1, keepdim=True), size)

    def train_head(self, hidden: Tensor, slope: Slope, size: Tensor) -> Tensor:
        """Take one step for all above the hidden units, and give the gradient at those."""
        at_outputs = slope(self.head(hidden)).hardshrink(NEGLIGIBLE)
        at_hidden = torch.bmm(at_outputs, self.tensors["head"].mT)
        self.ascend("head", torch.bmm(hidden.mT, at_outputs), size)
        self.ascend("head_bias", at_outputs.sum(1, keepdim=True), size)
        return at_hidden

    def state(self) -> Tensors:
        learned = {key: self.tensors[key][:, : self.features] for key in ("first", "first.squares")}
        return self.tensors | learned

    def restore(self, tensors: Tensors) -> None:
        super().restore(tensors)
        self.features = tensors["first"].shape[1]

    def run(self, place: int) -> Self:
        """One run of the stack, which shares its memory."""
        alone = copy.copy(self)
        alone.tensors = {name: tensor[place : place + 1] for name, tensor in self.tensors.items()}
        return alone

    @classmethod
    def stacked(cls, networks: Sequence[Any], features: int, device: str) -> Self:
        """One network on `device` that holds copies of these, with room for `features`."""
        stack: Self = copy.copy(networks[0])
        stack.features = max(network.features for network in networks)
        for network in networks:
            network.reserve(stack.features)
            network.features = stack.features
        states = [network.state() for network in networks]
        stack.tensors = {key: torch.cat([s[key] for s in states]).to(device) for key in states[0]}
        stack.reserve(features)
        return stack
