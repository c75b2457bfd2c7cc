"""A perceptron whose head also reads an LSTM that runs over the rounds."""

import threading

import torch
from torch import Tensor, nn
from torch.func import functional_call

from cbhf.agents.protocol import Rows
from cbhf.neural.network import LossGradient, Tensors, backpropagate
from cbhf.neural.perceptron import Perceptron
from cbhf.neural.settings import NeuralRecipe

_LSTM_WEIGHTS = ("lstm_input", "lstm_own", "lstm_bias")
_LSTM_STREAM = 2**32
"""The head's random streams are numbered by action, so the LSTM's begin far above them."""

_this_thread = threading.local()


def lstm_step(projected: Tensor, h: Tensor, c: Tensor, recurrent: Tensor) -> tuple[Tensor, Tensor]:
    """One step of an LSTM, given its input times the input weights. Gates follow PyTorch."""
    gates = torch.baddbmm(projected, h, recurrent.mT)
    input_gate, forget_gate, _, output_gate = gates.sigmoid().chunk(4, 2)
    c = torch.addcmul(forget_gate * c, input_gate, gates.chunk(4, 2)[2].tanh())
    return output_gate * c.tanh(), c


def _empty_lstm(inputs: int, units: int) -> nn.LSTM:
    """A module with no weights of its own. A call changes it, so each thread has its own."""
    modules: dict[tuple[int, int], nn.LSTM] = vars(_this_thread).setdefault("modules", {})
    if (inputs, units) not in modules:
        modules[inputs, units] = nn.LSTM(inputs, units, batch_first=True, device="meta")
    return modules[inputs, units]


def unroll(inputs: Tensor, memory: Tensor, weights: Tensors) -> tuple[Tensor, Tensor]:
    """The LSTM's output at every step, and its last memory (runs × 2 × units, for h and c)."""
    entry, recurrent, bias = (weights[name] for name in _LSTM_WEIGHTS)
    h, c = memory.chunk(2, 1)
    if inputs.shape[0] == 1 and inputs.is_cpu:
        # PyTorch's LSTM is much faster than our loop, but takes the weights of only one run.
        named = {
            "weight_ih_l0": entry.squeeze(0),
            "weight_hh_l0": recurrent.squeeze(0),
            "bias_ih_l0": bias.view(-1),
            "bias_hh_l0": bias.new_zeros(bias.shape[2]),
        }
        module = _empty_lstm(inputs.shape[2], h.shape[2])
        outputs, (h, c) = functional_call(module, named, (inputs, (h, c)), tie_weights=False)
        return outputs, torch.cat([h, c], 1)
    steps = []
    for projected in torch.baddbmm(bias, inputs, entry.mT).chunk(inputs.shape[1], 1):
        h, c = lstm_step(projected, h, c, recurrent)
        steps.append(h)
    return torch.cat(steps, 1), torch.cat([h, c], 1)


class Recurrent(Perceptron):
    """Deciding advances the LSTM's memory. Scoring without deciding leaves the memory unchanged.

    Training replays a batch of lessons from the memory with which the latest window began. Where
    rewards come at once, that reproduces the states in which its rounds were decided.
    """

    def __init__(self, recipe: NeuralRecipe, seed: int, units: int) -> None:
        super().__init__(recipe, seed, extra_units=units)
        self.add("lstm_input", self.random(_LSTM_STREAM, 4 * units, recipe.hidden))
        self.add("lstm_own", self.random(_LSTM_STREAM + 1, 4 * units, units))
        self.add("lstm_bias", self.like.new_zeros(1, 1, 4 * units))
        for name in ("memory", "replay_from"):
            self.tensors[name] = self.like.new_zeros(1, 2, units)

    def begin_window(self) -> None:
        """Keep the memory from which the coming rounds will be replayed."""
        self.tensors["replay_from"].copy_(self.tensors["memory"])

    def __call__(self, rows: Rows, deciding: bool) -> Tensor:
        hidden, memory = self.hidden(rows), self.tensors["memory"]
        if deciding:
            recalled, after = unroll(hidden, memory, self.tensors)
            memory.copy_(after)
        else:  # Each row is treated as if it were the next round.
            entry, recurrent, bias = (self.tensors[name] for name in _LSTM_WEIGHTS)
            h, c = memory[:, :, None].expand(-1, -1, hidden.shape[1], -1).unbind(1)
            recalled, _ = lstm_step(torch.baddbmm(bias, hidden, entry.mT), h, c, recurrent)
        return self.head(torch.cat([hidden, recalled], 2))[..., 1:]

    def backward(self, hidden: Tensor, loss_gradient: LossGradient) -> tuple[Tensor, Tensors]:
        weights, lstm_inputs = self.tracked(_LSTM_WEIGHTS), hidden.detach().requires_grad_()
        recalled, _ = unroll(lstm_inputs, self.tensors["replay_from"], weights)
        units = torch.cat([hidden, recalled.detach()], 2)
        at_units, gradients = super().backward(units, loss_gradient)
        at_hidden, at_recalled = at_units.tensor_split([hidden.shape[2]], 2)
        tracked = [lstm_inputs, *weights.values()]
        at_inputs, *at_weights = backpropagate(recalled, at_recalled, tracked)
        return at_hidden + at_inputs, gradients | dict(zip(weights, at_weights, strict=True))
