"""The loss and the learner of PPO, PPO-LSTM, REINFORCE and actor-critic."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cbhf.agents.protocol import Lessons, Rows
from cbhf.neural.custom import CustomNetwork
from cbhf.neural.derivatives import derivatives
from cbhf.neural.devices import to_tensor
from cbhf.neural.learner import Learner
from cbhf.neural.masks import Mask, masked, scaled_rewards, softmax, weight_table
from cbhf.neural.network import LossGradient, Network
from cbhf.neural.objectives import Objective, Rollout
from cbhf.neural.perceptron import Perceptron
from cbhf.neural.recurrent import Recurrent
from cbhf.neural.settings import NeuralRecipe

MIN_PROPENSITY = 0.01
"""A logged action is weighted as if its probability had been at least this."""
MIN_LOG_PROBABILITY = math.log(1e-6)
"""A failure does not push an action's probability any lower than this.

The policy hardly ever draws such an action, but an expert does choose it. The gradient of
−A ln π does not fade as π falls, so without this floor the logits would grow for ever.
"""


class LossTerms(NamedTuple):
    """What makes up an agent's loss. `PolicyRecipe` describes each."""

    objective: Objective
    expert_rows_on_policy: bool
    barrier: float


def outcome_weights(
    lessons: Lessons, reward: NDArray[np.float64], expert_rows_on_policy: bool
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """The weight of each played action as the policy's own draw, to imitate, and to avoid.

    An action that somebody else chose is imitated as far as it paid, and avoided as far as it
    failed. That includes every row of a log, which is weighted by 1 / √propensity because the full
    inverse is too noisy.
    """
    played, live = lessons.action >= 0, lessons.round >= 0
    has_probability = ~np.isnan(lessons.probability)
    drawn = played & live & (has_probability | expert_rows_on_policy)
    weight = (played & ~drawn).astype(np.float64)
    if np.count_nonzero(logged := has_probability & ~live):
        rarity = np.maximum(lessons.probability[logged], MIN_PROPENSITY) ** -0.5
        weight[logged] = rarity / rarity.mean()
    imitated = weight * np.minimum(np.maximum(reward, 0), 1)
    return drawn.astype(np.float64), imitated, weight - imitated


class PolicyGradient:
    """The gradient of the loss on a batch of lessons, as a function of the network's outputs.

    The loss is the sum of:

    - the agent's objective on the policy's own draws;
    - −w ln π for actions that were advised or are imitated, and for the log barrier;
    - −w ln(1 − π) for actions that were rejected or are avoided.

    The first call fixes π_old and the advantage for the later epochs.
    """

    def __init__(self, terms: LossTerms, lessons: Lessons, like: Tensor) -> None:
        self.objective, actions = terms.objective, lessons.actions
        reward = scaled_rewards(lessons)
        drawn, imitated, avoided = outcome_weights(lessons, reward, terms.expert_rows_on_policy)
        logged = np.log(np.maximum(lessons.probability, 1e-30))
        columns = to_tensor(np.array([drawn, reward, logged, imitated, avoided]), like)
        self.drawn, self.reward, self.logged, imitated_weight, avoided_weight = columns.unbind()
        self.action = to_tensor(np.maximum(lessons.action, 0)[:, None], like)
        self.allowed = lessons.allowed
        if self.allowed is not None:  # A caller may have played what the bandit could not.
            self.allowed = self.allowed | (lessons.action[:, None] == np.arange(actions))

        # The advised actions share their lesson's weight.
        share = lessons.weight / np.maximum(np.diff(lessons.advised_lists[0]), 1)
        self.wanted = weight_table(lessons.advised_lists, share, actions, like)
        self.wanted.scatter_add_(1, self.action, imitated_weight.unsqueeze(1))
        if terms.barrier:
            uniform: Tensor | float = 1 / actions
            if self.allowed is not None:
                uniform = to_tensor(self.allowed / self.allowed.sum(1, keepdims=True), like)
            self.wanted += self.drawn.unsqueeze(1) * (terms.barrier * uniform)

        # These two terms are often absent, and are then skipped.
        self.avoided = avoided_weight if np.count_nonzero(avoided) else None
        self.rejected = None
        if len(lessons.rejected_lists[1]):
            self.rejected = weight_table(lessons.rejected_lists, lessons.weight, actions, like)
        self.before_update: tuple[Tensor, Tensor] | None = None

    def __call__(self, outputs: Tensor) -> Tensor:
        rows = outputs.flatten(0, 1)
        value, log_policy = rows.select(1, 0), masked(rows[:, 1:], self.allowed).log_softmax(1)
        played, policy = log_policy.gather(1, self.action).view(-1), log_policy.exp()
        self.before_update = self.before_update or self._old_and_advantage(played, value)
        old, advantage = self.before_update
        rollout = Rollout(played, old, self.reward, value, advantage, log_policy)
        at_played, at_value, at_others = derivatives(self.objective, rollout, self.drawn)

        if self.avoided is not None:
            at_played = at_played.addcmul(self.avoided, _odds(played.exp()))
        at_log_policy = -self.wanted if at_others is None else at_others - self.wanted
        at_log_policy.scatter_add_(1, self.action, at_played.unsqueeze(1))
        if self.rejected is not None:
            at_log_policy.addcmul_(self.rejected, _odds(policy))
        # The derivative of ln π(a) by logit b is 1(a = b) − π(b).
        at_logits = at_log_policy.addcmul_(policy, at_log_policy.sum(1, keepdim=True), value=-1)
        return torch.cat([at_value.unsqueeze(1), at_logits], 1).view_as(outputs)

    def _old_and_advantage(self, log_probability: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        # An expert's action has no logged probability, so it takes the one that π gives it now.
        old = torch.where(self.logged.isnan(), log_probability, self.logged)
        advantage = self.reward - value
        return old, advantage.where(old > MIN_LOG_PROBABILITY, advantage.relu())


def _odds(probability: Tensor) -> Tensor:
    """π / (1 − π), the derivative of −ln(1 − π) by ln π. It stays finite where π is 1."""
    return probability / (1.0001 - probability)


class PolicyLearner(Learner):
    """A policy agent. Its belief and its policy are both the softmax of the network's logits."""

    def __init__(
        self, recipe: NeuralRecipe, terms: LossTerms, module: nn.Module | None, lstm_units: int
    ) -> None:
        super().__init__(recipe)
        self.terms, self.module, self.lstm_units = terms, module, lstm_units

    def new_network(self, seed: int) -> Network:
        if self.module is not None:
            network = CustomNetwork(self.recipe, seed, self.module)
            # The user's module expects each feature in its own column, and unscaled.
            self.scaling, self.features = None, network.features
            return network
        if self.lstm_units:
            return Recurrent(self.recipe, seed, self.lstm_units)
        return Perceptron(self.recipe, seed)

    def distributions(self, rows: Rows, allowed: Mask, deciding: bool) -> tuple[Tensor, Tensor]:
        policy = softmax(self.checked(self.network(rows, deciding)), allowed)
        return policy, policy

    def loss_gradient(self, lessons: Lessons) -> LossGradient:
        return PolicyGradient(self.terms, lessons, self.network.like)
