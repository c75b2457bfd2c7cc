"""A policy network of the user's own."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from cbhf.agents.protocol import Rows
from cbhf.neural.inputs import densified
from cbhf.neural.network import NEGLIGIBLE_GRADIENT, LossGradient, Network, Tensors, backpropagate
from cbhf.neural.settings import NeuralRecipe
from cbhf.neural.steps import INITIAL_SQUARES, descend


class CustomNetwork(Network):
    """Trains a copy of a module on dense rows, from the weights that it came with.

    If the module gives no values, the critic is one learned constant.
    """

    def __init__(self, recipe: NeuralRecipe, seed: int, module: nn.Module) -> None:
        super().__init__(recipe, seed)
        self.module = copy.deepcopy(module).to(self.like.device, self.like.dtype)
        self.weights = {k: w for k, w in self.module.named_parameters() if w.requires_grad}
        if not self.weights:
            raise ValueError("network has no parameters to train")
        self.add("value", torch.zeros_like(self.like))
        for name, weights in self.weights.items():
            self.tensors[f"squares.{name}"] = torch.full_like(weights, INITIAL_SQUARES)
        entry = next(m for m in self.module.modules() if list(m.parameters(recurse=False)))
        self.features: int | None = getattr(entry, "in_features", None)
        self.actions = 0

    def set_actions(self, count: int) -> None:
        self.actions = count

    def _outputs(self, rows: Rows) -> tuple[Tensor, Tensor | None]:
        size, width = rows.shape
        try:
            given = self.module(densified(rows, self.like))
        except RuntimeError as error:
            raise ValueError(f"network: it fails on rows of {width} features: {error}") from error
        logits, values = given if isinstance(given, tuple) else (given, None)
        if logits.ndim != 2 or len(logits) != size or logits.shape[1] < self.actions:
            wanted = (size, self.actions)
            raise ValueError(f"network: it gives logits of shape {(*logits.shape,)}, not {wanted}")
        if values is not None and values.numel() != size:
            raise ValueError(f"network: it gives {values.numel()} values for {size} rows")
        return logits[None, :, : self.actions], None if values is None else values.view(1, -1, 1)

    def __call__(self, rows: Rows, deciding: bool) -> Tensor:
        with torch.no_grad():
            self.module.eval()
            return self._outputs(rows)[0]

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Seed PyTorch's global generator, which dropout draws from, and restore it afterwards."""
        device = self.like.device
        on_gpu = device.type == "cuda"
        draws = torch.cuda.default_generators[device.index] if on_gpu else torch.default_generator
        before = draws.get_state()
        draws.manual_seed(hash((self.seed, int(self.steps.item()))) % 2**63)
        try:
            yield
        finally:
            draws.set_state(before)

    def train(self, rows: Rows, loss_gradient: LossGradient, sizes: Tensor) -> None:
        # Batch normalisation cannot train on one row.
        self.module.train(rows.shape[0] > 1)
        constant_value = self.tensors["value"].detach().requires_grad_()
        tracked = [constant_value, *self.weights.values()]
        weights = [tensor.detach() for tensor in tracked]
        names = ["value.squares", *(f"squares.{name}" for name in self.weights)]
        squares = [self.tensors[name] for name in names]
        with self._seeded():
            for size in sizes:
                logits, values = self._outputs(rows)
                values = constant_value.expand(1, rows.shape[0], 1) if values is None else values
                outputs = torch.cat([values, logits], 2)
                at_outputs = loss_gradient(outputs.detach()).hardshrink(NEGLIGIBLE_GRADIENT)
                gradients = backpropagate(outputs, at_outputs, tracked)
                descend(weights, squares, [each.to_dense() for each in gradients], size.squeeze())

    def state(self) -> Tensors:
        return super().state() | {f"module.{k}": t for k, t in self.module.state_dict().items()}

    def restore(self, tensors: Tensors) -> None:
        own = {k.removeprefix("module."): t for k, t in tensors.items() if k.startswith("module.")}
        try:
            self.module.load_state_dict(own)
        except RuntimeError as error:
            raise ValueError(f"network: the saved weights do not fit it: {error}") from None
        super().restore({k: t for k, t in tensors.items() if not k.startswith("module.")})
