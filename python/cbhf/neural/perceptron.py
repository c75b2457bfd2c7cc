"""The network of the built-in agents, with its gradients written out."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from cbhf.agents.protocol import Rows
from cbhf.neural.devices import send
from cbhf.neural.graphs import Graphs
from cbhf.neural.inputs import Inputs, as_inputs
from cbhf.neural.network import NEGLIGIBLE, Network, Slope, Tensors
from cbhf.neural.products import product
from cbhf.neural.recipes import NeuralRecipe
from cbhf.neural.steps import FLOOR

MAX_BYTES = 4 * 10**9
"""The most that one run's layer may take."""
KEPT = 0.1
"""The share of its logits that a network keeps when it starts again."""


class Perceptron(Network):
    """One hidden layer of ReLUs under a linear head, whose first column is the value.

    The first layer starts at zero. So a feature that has never been learned adds nothing, the
    layer can grow at any time, and the fresh policy is uniform. A random head breaks the symmetry.
    """

    written_out = True

    def __init__(self, recipe: NeuralRecipe, seed: int, extra: int = 0) -> None:
        super().__init__(recipe, seed)
        zeros = self.like.new_zeros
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
        return send(draws / np.sqrt(columns), self.like)

    def set_actions(self, count: int) -> None:
        _, width, had = self.tensors["head"].shape
        if count >= had:
            self._grow(f"{count:,} actions", ["head", "head_bias"], 2, count + 1)
            self.tensors["head"][..., had:] = self.random(had, count + 1 - had, width).mT

    def reserve(self, features: int) -> None:
        """Make room for this many features."""
        _, room, hidden = self.tensors["first"].shape
        if features > room:
            most = MAX_BYTES // (hidden * self.like.itemsize)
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
        return product(hidden, self.tensors["head"], self.tensors["head_bias"])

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
        for size in sizes.unbind():
            sums = inputs.times(first).add_(self.tensors["bias"])
            at_hidden, gradients = self.backward(sums.relu(), slope)
            # A unit at exactly 0, where all of them start, lets its gradient through.
            at_sums = torch.ops.aten.threshold_backward.default(at_hidden, sums, -1e-30)
            inputs.ascend(first, squares, at_sums, size)
            self.ascend(gradients | {"bias": at_sums.sum(1, keepdim=True)}, size)

    def backward(self, hidden: Tensor, slope: Slope) -> tuple[Tensor, Tensors]:
        """The gradient at the hidden units, and at each of the weights above them."""
        at_outputs = slope(self.head(hidden)).hardshrink(NEGLIGIBLE)
        at_head, at_bias = product(hidden.mT, at_outputs), at_outputs.sum(1, keepdim=True)
        return product(at_outputs, self.tensors["head"].mT), {"head": at_head, "head_bias": at_bias}

    def state(self) -> Tensors:
        learned = {key: self.tensors[key][:, : self.features] for key in ("first", "first.squares")}
        return super().state() | learned

    def restore(self, tensors: Tensors) -> None:
        super().restore(tensors)
        self.features = tensors["first"].shape[1]

    def loosen(self) -> None:
        """Also flatten the policy, or it would never try what now pays. Its ranking is kept."""
        super().loosen()
        for name in ("head", "head_bias"):
            self.tensors[name].mul_(KEPT)

    def run(self, place: int) -> Self:
        alone = copy.copy(self)
        alone.tensors = {name: tensor[place : place + 1] for name, tensor in self.tensors.items()}
        alone.like, alone.steps = self.like[place : place + 1], self.steps[place : place + 1]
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
        stack.like = torch.cat([network.like for network in networks]).to(device)
        stack.restore({key: torch.cat([state[key] for state in states]) for key in states[0]})
        stack.reserve(features)
        return stack
