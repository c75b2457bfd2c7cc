"""The step rule: each gradient over the root of its mean square so far.

That is Adam with no momentum and no forgetting. A zero gradient changes nothing, so a step costs
nothing for a feature that is absent, and does not touch a run of a stack that has no lesson.
"""

from torch import Tensor

FLOOR = 1e-12
"""Where every sum of squares starts."""


def step_size(rate: float, anneal: float | None, steps: Tensor) -> Tensor:
    """What multiplies gradient / √(sum of squares) at step t: rate · √t / √(1 + t / anneal)."""
    return rate * (steps if anneal is None else steps / (1 + steps / anneal)).sqrt()


def ascend(weights: Tensor, squares: Tensor, gradient: Tensor, size: Tensor) -> None:
    """Take one step in place, where `size` broadcasts to the weights."""
    squares.addcmul_(gradient, gradient)
    weights.addcmul_(gradient, squares.rsqrt().mul_(size))
