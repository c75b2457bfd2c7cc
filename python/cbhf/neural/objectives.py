"""The objectives of the policy agents. Each maps a rollout to the loss of each of its rounds."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor

MAX_LOG_RATIO = 2.0
"""PPO ignores a round once ln(π / π_old) exceeds this (the dual clip of Ye et al. 2020)."""


class Rollout(NamedTuple):
    """A batch of rounds, as tensors with one entry for each round.

    Gradients flow through `log_probability`, `value` and `log_policy`. The others are constants.

    Attributes:
        log_probability: ln π(a | x) of the action that was played, under the present weights.
        old_log_probability: The same when the action was played.
        reward: The reward r, scaled so that a failure is 0 and a success is 1.
        value: The critic's estimate V(x) of that reward.
        advantage: r − V(x) before the batch's first step. The discount is 0, so this is also the
            generalised advantage estimate, whatever its λ.
        log_policy: ln π of every action, as rounds × actions.
    """

    log_probability: "Tensor"
    old_log_probability: "Tensor"
    reward: "Tensor"
    value: "Tensor"
    advantage: "Tensor"
    log_policy: "Tensor"


Objective = Callable[[Rollout], "Tensor"]


def critic(rollout: Rollout) -> "Tensor":
    """½ (V(x) − r)²."""
    return 0.5 * (rollout.value - rollout.reward).square()


def reinforce(rollout: Rollout) -> "Tensor":
    """−r ln π(a | x) (Williams 1992)."""
    return -rollout.reward * rollout.log_probability


def actor_critic(rollout: Rollout) -> "Tensor":
    """−A ln π(a | x), plus the critic's loss."""
    return critic(rollout) - rollout.advantage * rollout.log_probability


def ppo(rollout: Rollout, clip: float = 0.2) -> "Tensor":
    """−min(ρ A, clip(ρ, 1 − ε, 1 + ε) A) with ρ = π / π_old, plus the critic's loss.

    This is Eq. 7 of Schulman et al. 2017. The minimum equals min(ρ A, A + ε |A|), which takes
    fewer operations. With A < 0 it has no lower bound, so ρ is capped as well.
    """
    log_ratio = rollout.log_probability - rollout.old_log_probability
    ratio, advantage = log_ratio.clamp(max=MAX_LOG_RATIO).exp(), rollout.advantage
    surrogate = (ratio * advantage).clamp(max=advantage.add(advantage.abs(), alpha=clip))
    return critic(rollout) - surrogate
