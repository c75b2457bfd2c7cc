"""A perceptron whose head also reads an LSTM that runs over the rounds."""

import torch
from torch import Tensor

from cbhf.agents.protocol import Rows
from cbhf.neural.network import Slope, Tensors, pulled_back
from cbhf.neural.perceptron import Perceptron
from cbhf.neural.recipes import PPOLSTM

_LSTM = ("lstm_input", "lstm_own", "lstm_bias")
_STREAM = 2**32
"""Past the streams of the head, which are numbers of actions."""


def cell(inflow: Tensor, h: Tensor, c: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
    """One step of an LSTM whose input has been multiplied already. Gates are in PyTorch's order."""
    gates = torch.baddbmm(inflow, h, own.mT)
    enter, keep, _, show = gates.sigmoid().chunk(4, 2)
    c = torch.addcmul(keep * c, enter, gates.chunk(4, 2)[2].tanh())
    return show * c.tanh(), c


def unroll(inputs: Tensor, memory: Tensor, weights: Tensors) -> tuple[Tensor, Tensor]:
    """Every step's output, and the memory (runs × 2 × units: h and c) after the last."""
    entry, own, bias = (weights[name] for name in _LSTM)
    h, c = memory.chunk(2, 1)
    if inputs.shape[0] == 1 and inputs.is_cpu:
        # PyTorch's fused kernel takes one set of weights, so it serves a stack of one.
        flat = [entry.squeeze(0), own.squeeze(0), bias.view(-1), bias.new_zeros(bias.shape[2])]
        outputs, h, c = torch.lstm(inputs, (h, c), flat, True, 1, 0.0, True, False, True)
        return outputs, torch.cat([h, c], 1)
    steps = []
    for inflow in torch.baddbmm(bias, inputs, entry.mT).chunk(inputs.shape[1], 1):
        h, c = cell(inflow, h, c, own)
        steps.append(h)
    return torch.cat(steps, 1), torch.cat([h, c], 1)


class Recurrent(Perceptron):
    """Deciding carries the memory on from round to round, and a look reads it and leaves it.

    A batch of lessons is replayed, and differentiated, from the memory with which the latest
    window began. Where rewards come at once, that is how its rounds were decided.
    """

    written_out = False

    def __init__(self, recipe: PPOLSTM, seed: int) -> None:
        super().__init__(recipe, seed, extra=recipe.memory)
        gates = 4 * recipe.memory
        self.add("lstm_input", self.random(_STREAM, gates, recipe.hidden))
        self.add("lstm_own", self.random(_STREAM + 1, gates, recipe.memory))
        self.add("lstm_bias", self.like.new_zeros(1, 1, gates))
        for name in ("memory", "replay_from"):
            self.tensors[name] = self.like.new_zeros(1, 2, recipe.memory)

    def begin_window(self) -> None:
        """Note the memory from which the rounds to come will be replayed."""
        self.tensors["replay_from"].copy_(self.tensors["memory"])

    def __call__(self, rows: Rows, deciding: bool) -> Tensor:
        hidden, memory = self.hidden(rows), self.tensors["memory"]
        if deciding:
            outputs, after = unroll(hidden, memory, self.tensors)
            memory.copy_(after)
        else:
            entry, own, bias = (self.tensors[name] for name in _LSTM)
            h, c = memory[:, :, None].expand(-1, -1, hidden.shape[1], -1).unbind(1)
            outputs, _ = cell(torch.baddbmm(bias, hidden, entry.mT), h, c, own)
        return self.head(torch.cat([hidden, outputs], 2))[..., 1:]

    def backward(self, hidden: Tensor, slope: Slope) -> tuple[Tensor, Tensors]:
        weights = {name: self.tensors[name].detach().requires_grad_() for name in _LSTM}
        below = hidden.detach().requires_grad_()
        outputs, _ = unroll(below, self.tensors["replay_from"], weights)
        at_read, gradients = super().backward(torch.cat([hidden, outputs.detach()], 2), slope)
        at_hidden, at_outputs = at_read.split_with_sizes([hidden.shape[2], outputs.shape[2]], 2)
        at_below, *at_weights = pulled_back(outputs, at_outputs, [below, *weights.values()])
        return at_hidden + at_below, gradients | dict(zip(_LSTM, at_weights, strict=True))
