"""PPO, PPO-LSTM, REINFORCE and actor-critic: one update, for any number of runs at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cbhf.agents.protocol import Lessons, Rows
from cbhf.neural import objectives
from cbhf.neural.devices import send
from cbhf.neural.learner import Learner
from cbhf.neural.network import Network, Slope
from cbhf.neural.own import Own
from cbhf.neural.perceptron import Perceptron
from cbhf.neural.recipes import PPO, PPOLSTM, PolicyRecipe, Reinforce
from cbhf.neural.recurrent import Recurrent
from cbhf.neural.tables import Mask, masked, softmax, spread, successes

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
    if np.count_nonzero(logged := ~(live | unknown)):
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
        self.recipe, shape = recipe, (like.shape[0], -1, 1)
        reward, starts = successes(lessons), lessons.advised_lists[0]
        drawn, copied, avoided = roles(lessons, reward, recipe.expert_rows)
        sizes = starts[1:] - starts[:-1]
        # The advised actions share their lesson's weight.
        share = lessons.weight / np.maximum(sizes, 1)
        # An expert's action has no logged probability, and takes the one that π gives it.
        logged, unknown = np.fmax(lessons.probability, 1e-30), np.isnan(lessons.probability)
        columns = [drawn, reward, logged, unknown, copied + share * sizes, copied, avoided]
        table = send(np.concatenate(columns).reshape(len(columns), *shape), like).unbind()
        self.drawn, self.reward, self.logged, self.unknown, self.all_wanted, copies, avoids = table
        self.action = send(np.maximum(lessons.action, 0).reshape(shape), like)
        self.wanted = spread(lessons.advised_lists, share, lessons.actions, like)
        """The multiple of each ∇ ln π(a) that stays the same through the epochs."""
        self.wanted.scatter_add_(2, self.action, copies)
        self.avoided = avoids if np.count_nonzero(avoided) else None
        self.rejected = self.allowed = None
        if len(lessons.rejected_lists[1]):
            self.rejected = spread(lessons.rejected_lists, lessons.weight, lessons.actions, like)
        if lessons.allowed is not None:
            # A caller may have played what the bandit could not.
            self.allowed = lessons.allowed | (lessons.action[:, None] == np.arange(lessons.actions))
        self.of_draws: Callable[[Tensor], Tensor] | None = None

    def _of_draws(self, played: Tensor, error: Tensor) -> Callable[[Tensor], Tensor]:
        """From π(a), the multiple of ∇ ln π(a) in the agent's own objective."""
        advantage = self.reward * self.drawn if isinstance(self.recipe, Reinforce) else error
        if not isinstance(self.recipe, PPO):
            return lambda _: advantage
        old = self.logged.addcmul(self.unknown, played)
        return objectives.clipped(old, advantage, self.recipe.clip)

    def __call__(self, outputs: Tensor) -> Tensor:
        values, logits = outputs.split_with_sizes([1, outputs.shape[2] - 1], 2)
        policy = masked(logits, self.allowed).softmax(2)
        played = policy.gather(2, self.action)
        error = objectives.advantage(self.reward, values).mul_(self.drawn)
        self.of_draws = self.of_draws or self._of_draws(played, error)
        of_played = self.of_draws(played)
        if self.avoided is not None:
            of_played = of_played.addcmul(self.avoided, objectives.avoiding(played))
        # At the logits, ∇ ln π(a) is 1 at a, less π.
        at_logits = self.wanted.addcmul(policy, self.all_wanted + of_played, value=-1)
        at_logits.scatter_add_(2, self.action, of_played)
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
        policy = softmax(self.checked(self.network(rows, deciding)), allowed)
        return policy, policy

    def slope(self, lessons: Lessons) -> Slope:
        return Objective(self.recipe, lessons, self.network.like)
