"""The mathematics of the policy agents, as pure functions.

Each objective depends on the network through ln π(a | x), so its gradient is a multiple of
∇ ln π(a | x). These functions give that multiple: for batches this small, autograd would take
longer than all the arithmetic.
"""

from collections.abc import Callable

from torch import Tensor


def advantage(reward: Tensor, value: Tensor) -> Tensor:
    """r − V(x). At discount 0 this is also the generalised advantage estimate, whatever its λ.

    It is the multiple for the policy gradient, A · ln π (Williams 1992).
    """
    return reward - value


def clipped(old: Tensor, advantage: Tensor, clip: float) -> Callable[[Tensor], Tensor]:
    """For min(ρ A, clip(ρ, 1 − ε, 1 + ε) A), with ρ = π / π_old (Schulman et al. 2017, Eq. 7).

    That equals min(ρ A, A + ε |A|). So the multiple, which this gives as a function of π, is ρ A
    until the bound is reached, and then 0.

    >>> import torch
    >>> clipped(torch.tensor(0.5), torch.tensor([2.0, -2.0]), clip=0.25)(torch.tensor(0.75))
    tensor([ 0., -3.])
    """
    worth, bound = advantage / old, advantage.add(advantage.abs(), alpha=clip)

    def multiple(probability: Tensor) -> Tensor:
        gain = probability * worth
        return gain.masked_fill_(gain > bound, 0)

    return multiple


def avoiding(probability: Tensor) -> Tensor:
    """For ln(1 − π), kept finite where the policy is sure of the action."""
    return probability / (probability - 1.0001)
