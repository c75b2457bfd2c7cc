"""The optimiser: each gradient is divided by the root of its mean square so far.

That is Adam with no momentum and no forgetting. A zero gradient changes nothing, so a step costs
nothing for a feature that is absent, and leaves alone a run of a stack that has no lesson.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

INITIAL_SQUARES = 1e-12
"""Every sum of squared gradients starts here, so that nothing is divided by 0."""


def step_size(rate: float, anneal: float | None, steps: NDArray[Any]) -> NDArray[np.float64]:
    """The factor of gradient / √(sum of squares) at step t: rate · √t / √(1 + t / anneal)."""
    sizes: NDArray[np.float64] = np.sqrt(steps if anneal is None else steps / (1 + steps / anneal))
    return rate * sizes


def descend(
    weights: list[Tensor], squares: list[Tensor], gradients: list[Tensor], size: Tensor
) -> None:
    """Take one step in place. `size` broadcasts to the weights, so each run may have its own."""
    for layer, sums, gradient in zip(weights, squares, gradients, strict=True):
        layer.addcmul_(gradient, sums.addcmul_(gradient, gradient).rsqrt().mul_(size), value=-1)
