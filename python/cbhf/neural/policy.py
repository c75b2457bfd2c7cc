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
from cbhf.neural.network import Network, Perceptron, Slope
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


def roles(lessons: Lessons, reward: NDArray[np.float64], expert_rows: str) -> Roles:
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
    success = np.minimum(np.maximum(reward, 0), 1)
    return Roles(drawn.astype(np.float64), weight * success, weight * (1 - success))


class Objective:
    """The gradient of what a batch of lessons should raise, at the network's outputs.

    That is the sum of the agent's objective and −½ (V − r)² on the policy's draws, of ln π for what
    is advised or copied, and of ln(1 − π) for what is rejected or avoided.
    The first call fixes π_old and the advantage for the later epochs.
    """

    def __init__(self, recipe: PolicyRecipe, lessons: Lessons, like: Tensor) -> None:
        self.recipe, shape = recipe, (len(like), -1, 1)
        reward, (starts, advised) = successes(lessons), lessons.advised_lists
        drawn, copied, avoided = roles(lessons, reward, recipe.expert_rows)
        sizes = starts[1:] - starts[:-1]
        # The advised actions share their lesson's weight.
        share, total = lessons.weight / np.maximum(sizes, 1), lessons.weight * (sizes > 0)
        columns = np.array([drawn, copied, avoided, reward, lessons.probability, share, total])
        table = send(columns, like).view(len(columns), *shape).unbind()
        self.drawn, self.copied, _, self.reward, self.probability, _, self.advice = table
        self.action = send(np.maximum(lessons.action, 0), like).view(shape)
        self.avoided = table[2] if avoided.any() else None
        self.advised = self.rejected = self.allowed = None
        if len(advised):
            self.advised = spread(lessons.advised_lists, lessons.actions, like).mul_(table[5])
        if len(lessons.rejected_lists[1]):
            weight = send(lessons.weight, like).view(shape)
            self.rejected = spread(lessons.rejected_lists, lessons.actions, like).mul_(weight)
        if lessons.allowed is not None:
            # A caller may have played what the bandit could not.
            self.allowed = lessons.allowed | (lessons.action[:, None] == np.arange(lessons.actions))
        self.start: tuple[Tensor, Tensor] | None = None

    def _of_played(self, played: Tensor, error: Tensor) -> Tensor:
        """The multiple of ∇ ln π for the action that each lesson played."""
        recipe = self.recipe
        if self.start is None:
            # An expert's action has no logged probability, and takes the one that π gives it.
            old = torch.where(self.probability.isnan(), played, self.probability).clamp_min_(1e-30)
            self.start = old, self.reward * self.drawn if isinstance(recipe, Reinforce) else error
        old, multiple = self.start
        if isinstance(recipe, PPO):
            multiple = objectives.clipped(played / old, multiple, recipe.clip)
        if self.avoided is not None:
            multiple = multiple.addcmul(self.avoided, objectives.avoiding(played))
        return multiple + self.copied

    def __call__(self, outputs: Tensor) -> Tensor:
        values, logits = outputs.split_with_sizes([1, outputs.shape[2] - 1], 2)
        policy = masked(logits, self.allowed).softmax(2)
        error = objectives.advantage(self.reward, values).mul_(self.drawn)
        of_played = self._of_played(policy.gather(2, self.action), error)
        # At the logits, ∇ ln π(a) is 1 at a, less π.
        at_logits = policy * (of_played + self.advice).neg_()
        at_logits.scatter_add_(2, self.action, of_played)
        if self.advised is not None:
            at_logits += self.advised
        if self.rejected is not None:
            multiples = self.rejected * objectives.avoiding(policy)
            at_logits += multiples - policy * multiples.sum(2, keepdim=True)
        at_values = torch.zeros_like(error) if isinstance(self.recipe, Reinforce) else error
        return torch.cat([at_values, at_logits], 2)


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
        logits = self.checked(self.network(rows, deciding))
        policy = masked(logits, allowed).softmax(2).hardshrink(1e-30)
        return policy, policy

    def slope(self, lessons: Lessons) -> Slope:
        return Objective(self.recipe, lessons, self.network.steps)
