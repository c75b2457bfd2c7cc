"""The mathematics of the policy agents, as pure functions. Each objective is to be raised."""

import torch
from torch import Tensor


def advantage(reward: Tensor, value: Tensor) -> Tensor:
    """r − V(x). At discount 0 this is also the generalised advantage estimate, whatever its λ."""
    return reward - value.detach()


def policy_gradient(log_probability: Tensor, advantage: Tensor) -> Tensor:
    """A · ln π(a | x) (Williams 1992)."""
    return advantage * log_probability


def clipped_surrogate(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """min(ρ A, clip(ρ, 1 − ε, 1 + ε) A), where ρ = π / π_old (Schulman et al. 2017, Eq. 7).

    >>> clipped_surrogate(torch.tensor(1.5).log(), torch.tensor([2.0, -2.0]), clip=0.25)
    tensor([ 2.5000, -3.0000])
    """
    ratio = log_ratio.exp()
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def avoidance(log_probability: Tensor) -> Tensor:
    """ln(1 − π(a | x)), kept finite where the policy is sure of the action."""
    return (1.0001 - log_probability.exp()).log()
