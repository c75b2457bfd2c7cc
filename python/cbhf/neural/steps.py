"""The step rule: each gradient over the root of its mean square so far.

That is Adam with no momentum and no forgetting. A zero gradient changes nothing, so a step costs
nothing for a feature that is absent, and does not touch a run of a stack that has no lesson.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

FLOOR = 1e-12
"""Where every sum of squares starts."""

_PLAIN: dict[str, Any] = {"lr_decay": 0.0, "weight_decay": 0.0, "eps": 0.0, "maximize": True}
_STEP = torch.ones((), device="cpu")
"""PyTorch's AdaGrad wants a count of steps, which only its decay would use."""


def step_size(rate: float, anneal: float | None, steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """What multiplies gradient / √(sum of squares) at step t: rate · √t / √(1 + t / anneal)."""
    return rate * np.sqrt(steps if anneal is None else steps / (1 + steps / anneal))


def ascend(
    weights: list[Tensor], squares: list[Tensor], gradients: list[Tensor], size: Tensor
) -> None:
    """Take one step in place, where `size` broadcasts to each of the weights."""
    # The fused kernel takes one size, and reads memory in order whatever the strides say.
    if size.is_cpu and size.numel() == 1 and all(map(Tensor.is_contiguous, weights + gradients)):
        steps = [_STEP] * len(weights)
        return torch._fused_adagrad_(weights, gradients, squares, steps, lr=size.item(), **_PLAIN)
    for layer, sums, gradient in zip(weights, squares, gradients, strict=True):
        sums.addcmul_(gradient, gradient)
        layer.addcmul_(gradient, sums.rsqrt().mul_(size))
