"""The policy agents' objectives, against values and gradients worked out by hand."""

import numpy as np
import pytest
import torch

from cbhf.neural import PPO, ActorCritic, Reinforce, objectives
from cbhf.neural.policy import Objective

POLICY = np.array([0.5, 0.3, 0.2])
VALUE = 0.25


def towards(action):
    """The gradient of ln π(action) at the logits."""
    return np.eye(3)[action] - POLICY


def ascent(objective, policy=POLICY, value=VALUE):
    """The gradient at the logits and at the value of each lesson."""
    outputs = torch.tensor([value, *np.log(policy)]).repeat(1, objective.action.shape[1], 1)
    gradient = objective(outputs).squeeze().numpy()
    return gradient[..., 1:], gradient[..., 0]


@pytest.fixture
def objective(lessons):
    like = torch.zeros(1, 1, 1, dtype=torch.float64)
    return lambda recipe, *each: Objective(recipe, lessons([[1]] * len(each), 3, *each), like)


@pytest.mark.parametrize(
    ("ratio", "advantage", "value", "slope"),
    [
        (1.1, 2.0, 2.2, 2.2),
        (1.5, 2.0, 2.4, 0.0),
        (0.5, 2.0, 1.0, 1.0),
        (0.5, -2.0, -1.6, 0.0),
        (1.5, -2.0, -3.0, -3.0),
    ],
)
def test_clipping_stops_only_the_moves_that_have_gone_far_enough(ratio, advantage, value, slope):
    log_ratio, advantage = torch.tensor(ratio).log().requires_grad_(), torch.tensor(advantage)
    surrogate = min(log_ratio.exp() * advantage, log_ratio.exp().clamp(0.8, 1.2) * advantage)
    surrogate.backward()
    assert (surrogate.item(), log_ratio.grad.item()) == pytest.approx((value, slope))
    multiple = objectives.clipped(torch.tensor(0.5), advantage, 0.2)
    assert multiple(torch.tensor(ratio / 2)).item() == pytest.approx(slope)


@pytest.mark.parametrize(
    ("recipe", "advantage", "critic"),
    [(Reinforce(), 1.0, 0.0), (ActorCritic(), 0.75, 0.75), (PPO(), 0.75, 0.75)],
)
def test_the_advantage_is_the_reward_less_the_critics_value(objective, recipe, advantage, critic):
    at_logits, at_value = ascent(objective(recipe, {"action": 1, "reward": 1, "probability": 0.3}))
    assert at_logits == pytest.approx(advantage * towards(1))
    assert at_value == pytest.approx(critic)


def test_ppo_takes_its_ratio_against_the_logged_probability(objective):
    within = objective(PPO(clip=0.2), {"action": 1, "reward": 1, "probability": 0.3 / 1.1})
    assert ascent(within)[0] == pytest.approx(1.1 * 0.75 * towards(1))
    beyond = objective(PPO(clip=0.2), {"action": 1, "reward": 1, "probability": 0.2})
    assert not ascent(beyond)[0].any()


def test_later_epochs_keep_the_first_ones_advantage(objective):
    loss = objective(ActorCritic(), {"action": 1, "reward": 1, "probability": 0.3})
    ascent(loss)
    at_logits, at_value = ascent(loss, value=0.9)
    assert at_logits == pytest.approx(0.75 * towards(1))
    assert at_value == pytest.approx(0.1)


def test_an_experts_action_is_copied_if_it_paid_and_avoided_if_not(objective):
    chosen = objective(PPO(), {"action": 2, "reward": 1}, {"action": 2, "reward": 0})
    at_logits, at_values = ascent(chosen)
    assert at_logits[0] == pytest.approx(towards(2))
    assert at_logits[1] == pytest.approx(-0.2 / 0.8 * towards(2), rel=1e-3)
    assert not at_values.any(), "the critic values the policy, not the expert"


def test_on_policy_an_experts_action_counts_as_a_draw_and_is_clipped_like_one(objective):
    loss = objective(PPO(expert_rows="on-policy"), {"action": 2, "reward": 1})
    at_logits, at_value = ascent(loss)
    assert at_logits == pytest.approx(0.75 * towards(2))
    assert at_value == pytest.approx(0.75)
    assert not ascent(loss, policy=[0.4, 0.3, 0.3])[0].any()


def test_advice_is_cross_entropy_with_the_advised_set_by_its_weight(objective):
    at_logits, _ = ascent(objective(PPO(), {"advised": [0, 2], "weight": 0.5}, {"rejected": [0]}))
    assert at_logits[0] == pytest.approx(0.5 * (np.array([0.5, 0, 0.5]) - POLICY))
    assert at_logits[1] == pytest.approx(-towards(0), rel=1e-3)


def test_an_action_that_was_not_allowed_gets_no_gradient(objective):
    lesson = {"action": 1, "reward": 1, "probability": 0.6, "allowed": [1, 2]}
    assert ascent(objective(Reinforce(), lesson))[0] == pytest.approx([0, 0.4, -0.4])


def test_a_logged_success_counts_for_more_the_less_likely_it_was(objective):
    logged = [{"round": -1, "action": 1, "reward": 1, "probability": p} for p in (0.64, 0.04)]
    at_logits, _ = ascent(objective(PPO(), *logged))
    assert at_logits == pytest.approx(np.outer([0.4, 1.6], towards(1)))
