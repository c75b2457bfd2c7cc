"""The policy agents' objectives, against values and gradients worked out by hand."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

import cbhf
from cbhf.neural import PPO, ActorCritic, Reinforce, Rollout, derivatives, objectives

POLICY = np.array([0.5, 0.3, 0.2])
VALUE = 0.25


def towards(action):
    """The gradient of ln π(action) at the logits."""
    return np.eye(3)[action] - POLICY


def ascent(objective, policy=POLICY, value=VALUE):
    """The direction of descent at the logits and at the value of each lesson."""
    outputs = torch.tensor([value, *np.log(policy)]).repeat(1, len(objective.action), 1)
    gradient = -objective(outputs).squeeze().numpy()
    return gradient[..., 1:], gradient[..., 0]


@pytest.fixture
def objective(lessons, learner):
    def gradient(recipe, *each, barrier=0):
        agent = learner(replace(recipe, dtype="float64", barrier=barrier), 3)
        return agent.loss_gradient(lessons([[1]] * len(each), 3, *each))

    return gradient


@pytest.mark.parametrize(
    ("ratio", "advantage", "value", "slope"),
    [
        (1.1, 2.0, 2.2, 2.2),
        (1.5, 2.0, 2.4, 0.0),
        (0.5, 2.0, 1.0, 1.0),
        (0.5, -2.0, -1.6, 0.0),
        (1.5, -2.0, -3.0, -3.0),
        (1e30, -2.0, -2 * np.e**2, 0.0),
    ],
)
def test_clipping_stops_only_the_moves_that_have_gone_far_enough(ratio, advantage, value, slope):
    log_ratio, zero = torch.tensor(ratio).log().requires_grad_(), torch.tensor(0.0)
    loss = objectives.ppo(Rollout(log_ratio, zero, zero, zero, torch.tensor(advantage), zero), 0.2)
    loss.backward()
    assert (-loss.item(), -log_ratio.grad.item()) == pytest.approx((value, slope))


@pytest.mark.parametrize("clip", [0.1, 0.2, 10])
def test_ppos_derivatives_in_closed_form_are_those_that_autograd_finds(clip):
    draws = torch.tensor(np.random.default_rng(0).normal(size=(7, 1000)))
    draws[0, :100] *= 1000  # These ratios overflow, or vanish.
    draws[4, ::7] = 0
    rollout, weight = Rollout(*draws[:6]), draws[6].relu()
    expected = derivatives.by_autograd(partial(objectives.ppo, clip=clip), rollout, weight)
    torch.testing.assert_close(derivatives.of_ppo(rollout, weight, clip), expected)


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


def test_the_barrier_pulls_the_policy_towards_uniform_over_the_allowed_actions(objective):
    failure = {"action": 1, "reward": 0, "probability": 0.3}
    assert ascent(objective(Reinforce(), failure, barrier=0.1))[0] == pytest.approx(
        0.1 * (1 / 3 - POLICY)
    )
    some = objective(Reinforce(), failure | {"allowed": [1, 2]}, barrier=0.1)
    assert ascent(some)[0] == pytest.approx([0, -0.01, 0.01])


@pytest.mark.parametrize("recipe", [PPO, ActorCritic])
def test_an_experts_mistake_does_not_push_down_an_action_that_is_never_played(objective, recipe):
    policy = np.array([0.5, 0.5, 1e-60])
    for reward, expected in ((0, [0, 0, 0]), (1, 0.75 * (np.eye(3)[2] - policy))):
        loss = objective(recipe(expert_rows="on-policy"), {"action": 2, "reward": reward})
        assert ascent(loss, policy)[0] == pytest.approx(expected)


def test_an_objective_of_ones_own_is_differentiated_through_the_whole_policy(objective):
    def minus_entropy(rollout):
        return (rollout.log_policy.exp() * rollout.log_policy).sum(1)

    played = {"action": 1, "reward": 1, "probability": 0.3}
    at_logits, at_value = ascent(objective(PPO(objective=minus_entropy), played))
    entropy = -POLICY @ np.log(POLICY)
    assert at_logits == pytest.approx(-POLICY * (np.log(POLICY) + entropy))
    assert at_value == 0
    assert str(PPO(objective=minus_entropy)) == "ppo:objective=minus_entropy"


@pytest.mark.parametrize("bad", [lambda r: r.log_probability.sum(), lambda r: r.reward, print])
def test_an_objective_that_gives_no_loss_for_each_round_is_refused(demo, bad):
    with pytest.raises(ValueError, match="one loss for each round"):
        cbhf.simulate(demo, PPO(objective=bad, hidden=4), rounds=40)
