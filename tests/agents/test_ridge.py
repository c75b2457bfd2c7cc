"""ε-greedy, linear Thompson sampling and SquareCB, against a ridge regression solved in NumPy."""

import numpy as np
import pytest
from scipy import integrate, stats

import cbhf

DRAWS = np.random.default_rng(0)
CONTEXTS, NEW = DRAWS.normal(size=(30, 4)), DRAWS.normal(size=4)
PLAYED, PAID = np.arange(30) % 3, (DRAWS.random(30) < 0.5) * 1.0


def policy(agent, **options):
    bandit = cbhf.Bandit(3, f"{agent},ridge=2,scale=false", "never")
    for context, action, reward in zip(CONTEXTS, PLAYED.tolist(), PAID, strict=True):
        bandit.reward(bandit.decide(context), reward, played=action)
    return bandit.probabilities(NEW, **options)


def posterior():
    """Each action's predicted reward for the new context, and √(zᵀA⁻¹z)."""
    z, found = np.append(NEW, 1), []
    for action in range(3):
        rows = np.column_stack([CONTEXTS, np.ones(30)])[action == PLAYED]
        inverse = np.linalg.inv(2 * np.eye(5) + rows.T @ rows)
        found.append((z @ inverse @ rows.T @ PAID[action == PLAYED], np.sqrt(z @ inverse @ z)))
    return np.array(found).T


def test_epsilon_greedy_spreads_epsilon_over_the_actions():
    expected = 0.1 + 0.7 * np.eye(3)[posterior()[0].argmax()]
    assert policy("epsilon-greedy:epsilon=0.3") == pytest.approx(expected)


@pytest.mark.parametrize("allowed", [[0, 1, 2], [0, 2]])
def test_squarecb_weights_each_action_by_the_inverse_of_its_gap(allowed):
    means, count = posterior()[0][allowed], len(allowed)
    expected = 1 / (count + 2 * np.sqrt(count * 30) * (means.max() - means))
    expected[means.argmax()] += 1 - expected.sum()
    assert policy("squarecb:gamma=2", allowed=allowed)[allowed] == pytest.approx(expected, rel=1e-4)


def test_lints_plays_each_action_as_often_as_it_is_best_under_the_posterior():
    means, widths = posterior()

    def density(reward, action):
        factors = stats.norm.cdf(reward, means, 0.5 * widths)
        factors[action] = stats.norm.pdf(reward, means[action], 0.5 * widths[action])
        return factors.prod()

    expected = [integrate.quad(density, -5, 5, (action,))[0] for action in range(3)]
    assert policy("lints:alpha=0.5,samples=40000") == pytest.approx(expected, abs=0.01)
