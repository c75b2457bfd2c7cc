"""The network of the built-in agents."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from cbhf.agents.protocol import Rows
from cbhf.neural.devices import to_tensor
from cbhf.neural.graphs import Graphs
from cbhf.neural.inputs import Inputs, as_inputs
from cbhf.neural.network import NEGLIGIBLE_GRADIENT, LossGradient, Network, Tensors
from cbhf.neural.settings import NeuralRecipe
from cbhf.neural.steps import INITIAL_SQUARES

MAX_LAYER_BYTES = 4 * 10**9
"""The most memory that one layer of one run may take."""
LOGITS_KEPT = 0.1
"""A restart multiplies the logits by this."""


class Perceptron(Network):
    """One hidden layer of ReLUs under a linear head. The head's first column is the critic.

    The first layer starts at zero. So a feature that has never been learned adds nothing, the
    layer can grow at any time, and the fresh policy is uniform. A random head breaks the symmetry.

    Attributes:
        features: The number of rows of the first layer in use. The rest is room to grow.
        graphs: On a GPU, the CUDA graphs that replay updates.
    """

    def __init__(self, recipe: NeuralRecipe, seed: int, extra_units: int = 0) -> None:
        super().__init__(recipe, seed)
        zeros = self.like.new_zeros
        self.tensors |= {"first": zeros(1, 0, recipe.hidden), "first.squares": zeros(1, 0)}
        self.add("bias", zeros(1, 1, recipe.hidden))
        self.add("head", zeros(1, recipe.hidden + extra_units, 1))
        self.add("head_bias", zeros(1, 1, 1))
        self.graphs: Graphs | None = None
        self.features = 0

    def random(self, stream: int, rows: int, columns: int) -> Tensor:
        """1 × rows × columns of seeded normal draws, with rows of about unit length."""
        draws = np.random.default_rng([self.seed, stream]).standard_normal((1, rows, columns))
        return to_tensor(draws / np.sqrt(columns), self.like)

    def set_actions(self, count: int) -> None:
        _, units, columns = self.tensors["head"].shape
        if count >= columns:
            self._grow(f"{count:,} actions", ["head", "head_bias"], 2, count + 1)
            self.tensors["head"][..., columns:] = self.random(
                columns, count + 1 - columns, units
            ).mT

    def reserve(self, features: int) -> None:
        """Make room for this many features."""
        _, capacity, hidden = self.tensors["first"].shape
        if features > capacity:
            limit = MAX_LAYER_BYTES // (hidden * self.like.itemsize)
            size = max(features, min(limit, capacity + capacity // 2))
            self._grow(f"{features:,} features", ["first"], 1, size)

    def _grow(self, what: str, names: Sequence[str], axis: int, size: int) -> None:
        """Pad these weights with zeros. If they would not fit, raise and change nothing."""
        layer = self.tensors[names[0]]
        needed = size * layer.shape[3 - axis] * layer.itemsize
        refusal = MemoryError(f"a network for {what} would need {needed / 1e6:,.0f} MB a layer")
        if needed > MAX_LAYER_BYTES:
            raise refusal
        grown = {}
        for name in names:
            for key, fill in ((name, 0), (f"{name}.squares", INITIAL_SQUARES)):
                old = self.tensors[key]
                padding = (0, 0) * (old.ndim - 1 - axis) + (0, size - old.shape[axis])
                try:
                    grown[key] = torch.nn.functional.pad(old, padding, value=fill)
                except RuntimeError:  # This is how PyTorch reports a failed allocation.
                    raise refusal from None
        self.tensors |= grown

    def hidden(self, rows: Rows) -> Tensor:
        """The hidden layer's activations, runs × rows × units."""
        self.reserve(rows.shape[1])
        first = self.tensors["first"]
        return as_inputs(rows, first).times(first).add_(self.tensors["bias"]).relu_()

    def head(self, units: Tensor) -> Tensor:
        """The value and the logits, runs × rows × (1 + actions)."""
        return torch.baddbmm(self.tensors["head_bias"], units, self.tensors["head"])

    def __call__(self, rows: Rows, deciding: bool) -> Tensor:
        return self.head(self.hidden(rows))[..., 1:]

    def train(self, rows: Rows, loss_gradient: LossGradient, sizes: Tensor) -> None:
        self.reserve(rows.shape[1])
        self.features = max(self.features, rows.shape[1])
        first = self.tensors["first"]
        inputs = as_inputs(rows, first, training=True)
        if self.graphs is None:
            return self._train(inputs, loss_gradient, sizes)
        arguments = [*vars(inputs).values(), *vars(loss_gradient).values(), sizes, first.data_ptr()]
        self.graphs.run(lambda: self._train(inputs, loss_gradient, sizes), arguments)

    def _train(self, inputs: Inputs, loss_gradient: LossGradient, sizes: Tensor) -> None:
        first, squares = self.tensors["first"], self.tensors["first.squares"]
        for size in sizes.unbind():
            sums = inputs.times(first).add_(self.tensors["bias"])
            at_hidden, gradients = self.backward(sums.relu(), loss_gradient)
            # Every unit starts at exactly 0, so the ReLU must pass its gradient on at 0.
            at_sums = at_hidden * sums.ge_(0)
            inputs.descend(first, squares, at_sums, size)
            self.descend(gradients | {"bias": at_sums.sum(1, keepdim=True)}, size)

    def backward(self, hidden: Tensor, loss_gradient: LossGradient) -> tuple[Tensor, Tensors]:
        """The loss's gradient at the hidden units, and at each of the weights above them.

        These two layers are differentiated by hand. Autograd would make the first layer's gradient
        dense, and on batches this small its bookkeeping costs more than the arithmetic.
        """
        at_outputs = loss_gradient(self.head(hidden)).hardshrink(NEGLIGIBLE_GRADIENT)
        at_head, at_bias = torch.bmm(hidden.mT, at_outputs), at_outputs.sum(1, keepdim=True)
        at_hidden = torch.bmm(at_outputs, self.tensors["head"].mT)
        return at_hidden, {"head": at_head, "head_bias": at_bias}

    def state(self) -> Tensors:
        in_use = {key: self.tensors[key][:, : self.features] for key in ("first", "first.squares")}
        return super().state() | in_use

    def restore(self, tensors: Tensors) -> None:
        super().restore(tensors)
        self.features = tensors["first"].shape[1]

    def restart(self) -> None:
        """Also flatten the policy, or it would never try what pays now. Its ranking is kept."""
        super().restart()
        for name in ("head", "head_bias"):
            self.tensors[name].mul_(LOGITS_KEPT)

    def run(self, place: int) -> Self:
        view = copy.copy(self)
        view.tensors = {name: tensor[place : place + 1] for name, tensor in self.tensors.items()}
        view.like, view.steps = self.like[place : place + 1], self.steps[place : place + 1]
        return view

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
