"""PPO, PPO-LSTM, REINFORCE and actor-critic: one update, for any number of runs at once."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cbhf.agents.protocol import Lessons, Rows
from cbhf.neural import objectives
from cbhf.neural.inputs import send
from cbhf.neural.learner import Learner, Mask, masked, spread, successes
from cbhf.neural.network import Loss, Network, Perceptron
from cbhf.neural.own import Own
from cbhf.neural.recipes import PPO, PPOLSTM, PolicyRecipe, Reinforce
from cbhf.neural.recurrent import Recurrent

LEAST_PROPENSITY = 0.01
"""A logged action counts as no rarer than this."""


class Roles(NamedTuple):
    """How much each lesson's played action counts in each part of the objective."""

    drawn: NDArray[np.float64]
    """1 where it is taken for the policy's own draw."""
    copied: NDArray[np.float64]
    avoided: NDArray[np.float64]


def roles(lessons: Lessons, expert_rows: str) -> Roles:
    """Sort the outcomes into the policy's own draws, and the choices of others.

    Another's choice is copied as far as it paid, and avoided as far as it failed. A row of a log is
    always another's, and is weighted by 1 / √propensity: the full inverse is too noisy.
    """
    played, live = lessons.action >= 0, lessons.round >= 0
    unknown = np.isnan(lessons.probability)
    drawn = played & live & (~unknown | (expert_rows == "on-policy"))
    weight = (played & ~drawn).astype(np.float64)
    if (logged := ~live & ~unknown).any():
        rarity = np.maximum(lessons.probability[logged], LEAST_PROPENSITY) ** -0.5
        weight[logged] = rarity / rarity.mean()
    success = successes(lessons).clip(0, 1)
    return Roles(drawn.astype(np.float64), weight * success, weight * (1 - success))


class Objective:
    """The loss on one batch of lessons. Its first call fixes what later epochs compare with."""

    def __init__(self, recipe: PolicyRecipe, lessons: Lessons, like: Tensor) -> None:
        self.recipe, shape = recipe, (len(like), -1, 1)
        parts = roles(lessons, recipe.expert_rows)
        starts = lessons.advised_lists[0]
        share = lessons.weight / np.maximum(starts[1:] - starts[:-1], 1)
        columns = np.stack([*parts, successes(lessons), lessons.probability, share, lessons.weight])
        table = send(columns, like).view(len(columns), *shape)
        self.drawn, copied, self.avoided, self.reward, self.probability, share, weight = table
        self.action = send(np.maximum(lessons.action, 0), like).view(shape)
        self.avoids = bool(parts.avoided.any())

        self.wanted = self.rejected = self.allowed = None
        if len(lessons.advised_lists[1]) or parts.copied.any():
            advised = spread(lessons.advised_lists, lessons.actions, like)
            self.wanted = advised.mul_(share).scatter_add_(2, self.action, copied)
        if len(lessons.rejected_lists[1]):
            self.rejected = spread(lessons.rejected_lists, lessons.actions, like).mul_(weight)
        if lessons.allowed is not None:
            # A caller may have played what the bandit could not.
            self.allowed = lessons.allowed | (lessons.action[:, None] == np.arange(lessons.actions))
        self.start: tuple[Tensor, Tensor] | None = None

    def _started(self, played: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """ln π_old and the advantage. An expert's action has the probability that π gave it."""
        if self.start is None:
            known = self.drawn.bool() & ~self.probability.isnan()
            old = torch.where(known, self.probability.log(), played.detach())
            has_critic = not isinstance(self.recipe, Reinforce)
            gain = objectives.advantage(self.reward, values) if has_critic else self.reward
            self.start = old, gain * self.drawn
        return self.start

    def __call__(self, logits: Tensor, values: Tensor) -> Tensor:
        recipe, log_policy = self.recipe, masked(logits, self.allowed).log_softmax(2)
        played = log_policy.gather(2, self.action)
        old, advantage = self._started(played, values)
        if isinstance(recipe, PPO):
            gain = objectives.clipped_surrogate(played - old, advantage, recipe.clip)
        else:
            gain = objectives.policy_gradient(played, advantage)
        if not isinstance(recipe, Reinforce):
            gain = gain.addcmul((values - self.reward).square(), self.drawn, value=-0.5)
        if self.avoids:
            gain = gain.addcmul(objectives.avoidance(played), self.avoided)
        total = gain.sum()
        if self.wanted is not None:
            total = total + (self.wanted * log_policy).sum()
        if self.rejected is not None:
            total = total + (self.rejected * objectives.avoidance(log_policy)).sum()
        return -total


class PolicyLearner(Learner):
    """The belief and the policy are both the softmax of the network's logits."""

    recipe: PolicyRecipe

    def fresh_network(self, seed: int) -> Network:
        if self.recipe.network is not None:
            return Own(self.recipe, seed, self.recipe.network)
        if isinstance(self.recipe, PPOLSTM):
            return Recurrent(self.recipe, seed)
        return Perceptron(self.recipe, seed)

    def distributions(self, rows: Rows, allowed: Mask, deciding: bool) -> tuple[Tensor, Tensor]:
        logits = self.checked(self.network(rows, "decide" if deciding else "look"))
        policy = masked(logits, allowed).softmax(2).hardshrink(1e-30)
        return policy, policy

    def loss(self, lessons: Lessons) -> Loss:
        return Objective(self.recipe, lessons, self.network.steps)
