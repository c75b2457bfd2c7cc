"""The derivatives of a policy agent's objective, on a batch of rounds with a weight for each."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from cbhf.neural import objectives
from cbhf.neural.objectives import MAX_LOG_RATIO, Objective, Rollout

Derivatives = tuple[Tensor, Tensor, Tensor | None]
"""By a rollout's `log_probability`, its `value` and, if the objective reads it, `log_policy`."""


def derivatives(objective: Objective, rollout: Rollout, weight: Tensor) -> Derivatives:
    """The derivatives of Σ weight · objective(rollout)."""
    if isinstance(objective, partial) and objective.func is objectives.ppo:
        return of_ppo(rollout, weight, **objective.keywords)
    return by_autograd(objective, rollout, weight)


def by_autograd(objective: Objective, rollout: Rollout, weight: Tensor) -> Derivatives:
    """The derivatives of any objective."""
    tracked = played, value, log_policy = [
        tensor.detach().requires_grad_()
        for tensor in (rollout.log_probability, rollout.value, rollout.log_policy)
    ]
    losses = objective(rollout._replace(log_probability=played, value=value, log_policy=log_policy))
    if getattr(losses, "shape", None) != weight.shape or not losses.requires_grad:
        raise ValueError("objective must return one loss for each round, with its gradient")
    found: Any = torch.autograd.grad(losses.dot(weight), tracked, allow_unused=True)
    at_played, at_value = (torch.zeros_like(weight) if at is None else at for at in found[:2])
    return at_played, at_value, found[2]


def of_ppo(rollout: Rollout, weight: Tensor, clip: float = 0.2) -> Derivatives:
    """The derivatives of `objectives.ppo`: −ρ A where nothing is clipped, and V − r.

    On batches this small, autograd's bookkeeping would take a fifth of PPO's time.
    """
    log_ratio, advantage = rollout.log_probability - rollout.old_log_probability, rollout.advantage
    surrogate = log_ratio.exp().mul_(advantage)
    clipped = (surrogate > advantage.add(advantage.abs(), alpha=clip)) | (log_ratio > MAX_LOG_RATIO)
    at_played = surrogate.neg_().masked_fill_(clipped, 0).mul_(weight)
    return at_played, (rollout.value - rollout.reward).mul_(weight), None
