import copy
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import cbhf
from cbhf.agents.linear import BootstrapTS, DiagonalLinUCB, LinUCB, Tamer
from logs.worlds import logged
from worlds import clusters, dataset, play

every_agent = pytest.mark.parametrize(
    "agent", ["linucb", "diagonal-linucb", "bootstrap-ts", "tamer"]
)


def with_constant(contexts, scale=False):
    contexts = np.float32(contexts).astype(float)
    if scale:
        contexts /= np.maximum(np.linalg.norm(contexts, axis=1, keepdims=True), 1e-300)
    return np.column_stack([contexts, np.ones(len(contexts))])


def solved(seen, rewards, queries, ridge):
    """Ridge regression's means and widths, by QR, which squares no condition number."""
    q, r = np.linalg.qr(np.vstack([seen, np.sqrt(ridge) * np.eye(seen.shape[1])]))
    whitened = np.linalg.solve(r.T, queries.T)
    return whitened.T @ q[: len(seen)].T @ rewards, np.linalg.norm(whitened, axis=0)


def mean_of(key, data, seeds=3, **settings):
    return np.mean([cbhf.simulate(data, seed=s, **settings).summary[key] for s in range(seeds)])


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize(("features", "density"), [(5, 1), (60, 1), (80, 0.1)])
def test_linucb_scores_and_plays_as_numpy_does_in_every_round(features, density, scale):
    draws = np.random.default_rng(0)
    contexts = draws.normal(size=(300, features)) * (draws.random((300, features)) < density)
    rewards = contexts @ draws.normal(size=(features, 3)) / 3 + draws.normal(size=(300, 3))
    bandit = cbhf.Bandit(3, LinUCB(alpha=1.5, ridge=0.5, scale=scale), gate="never")
    a, b = np.tile(0.5 * np.eye(features + 1), (3, 1, 1)), np.zeros((3, features + 1))
    for context, z, paid in zip(contexts, with_constant(contexts, scale), rewards, strict=True):
        solution = np.linalg.solve(a, z)
        means = (solution * b).sum(axis=1)
        upper = means + 1.5 * np.sqrt(solution @ z)
        np.testing.assert_allclose(bandit.scores(context), means, rtol=1e-5, atol=1e-5)
        decision = bandit.decide(context)
        assert upper[decision.action] > upper.max() - 1e-5
        bandit.reward(decision, paid[decision.action])
        a[decision.action] += np.outer(z, z)
        b[decision.action] += paid[decision.action] * z


@pytest.mark.parametrize("rounds", [8, 100_000])
def test_linucb_stays_exact_on_badly_scaled_and_collinear_features(rounds):
    draws = np.random.default_rng(1)
    plain = draws.normal(size=(rounds + 200, 10))
    contexts = plain * 10.0 ** np.arange(-4, 6)
    contexts = np.column_stack([contexts, contexts[:, -1], 1.7e9 + 1e6 * plain[:, 0]])
    played = draws.integers(2, size=rounds)
    rewards = plain[:rounds].sum(axis=1) / 3 + draws.normal(size=rounds)
    bandit = cbhf.Bandit(2, LinUCB(alpha=30, scale=False), gate="never")
    for batch in np.array_split(np.arange(rounds), rounds // 1000 + 1):
        decisions = bandit.decide_batch(contexts[batch])
        bandit.reward_batch(decisions, rewards[batch], played=played[batch].tolist())

    seen, queries = np.split(with_constant(contexts), [rounds])
    means, widths = np.transpose(
        [solved(seen[played == k], rewards[played == k], queries, 1) for k in (0, 1)], (1, 2, 0)
    )
    found = bandit.assess(contexts[rounds:])
    np.testing.assert_allclose(found.scores, means, rtol=1e-4, atol=1e-4)
    assert (found.probabilities.argmax(axis=1) == (means + 30 * widths).argmax(axis=1)).all()


def test_fitting_a_small_problem_gives_linucb_the_full_ridge_solution():
    contexts, right = clusters(300, actions=12, features=20)
    labels, rows = np.eye(12)[right], with_constant(contexts, scale=True)
    bandit = cbhf.Bandit(12, "linucb").fit(cbhf.Dataset(contexts, labels))
    expected, _ = solved(rows, labels, rows, 1)
    np.testing.assert_allclose(bandit.assess(contexts).scores, expected, atol=1e-5)


def test_after_a_small_fit_each_of_linucbs_actions_learns_apart():
    (contexts, right), bandit = clusters(100, actions=3), cbhf.Bandit(3, "linucb", gate="never")
    bandit.fit(cbhf.Dataset(contexts, np.eye(3)[right]))
    for played, context in enumerate(contexts[:2]):
        bandit.reward(bandit.decide(context), float(played), played=played)
    rows, scores = with_constant(contexts, scale=True), bandit.assess(contexts).scores
    for action, more in enumerate([[0], [1], []]):
        seen, rewards = np.vstack([rows, rows[more]]), np.hstack([right == action, more])
        np.testing.assert_allclose(scores[:, action], solved(seen, rewards, rows, 1)[0], atol=1e-5)


def test_one_labelled_row_for_each_of_many_actions_is_enough_for_linucb():
    draws = np.random.default_rng(0)
    names = 1 + draws.normal(size=(80, 384))
    bandit = cbhf.Bandit(80, "linucb").fit(cbhf.Dataset(names, np.eye(80)))
    found = bandit.assess(names + 3 * draws.normal(size=names.shape))
    assert np.mean(found.best == np.arange(80)) > 0.9


def test_with_its_memory_full_linucb_goes_on_learning_and_a_simulation_warns():
    data = dataset(1500, actions=3, features=400)
    with pytest.warns(UserWarning, match="memory_mb"):
        assert cbhf.simulate(data, LinUCB(memory_mb=0.1), "never").summary["reward"] > 0.9
    assert cbhf.simulate(data, DiagonalLinUCB(memory_mb=0.1)).summary["held_out"] > 0.95


@pytest.mark.parametrize("agent", ["linucb", "bootstrap-ts"])
def test_the_belief_sharpens_with_evidence_though_rewards_stay_noisy(agent):
    draws, bandit = np.random.default_rng(0), cbhf.Bandit(3, agent, gate="never")
    entropies = []
    for _ in range(6000):
        decision = bandit.decide([1.0])
        entropies.append(decision.entropy)
        bandit.reward(decision, float(draws.random() < [0.3, 0.6, 0.3][decision.action]))
    assert entropies[0] == pytest.approx(np.log(3))
    assert np.mean(entropies[-500:]) < min(0.5, np.mean(entropies[:200]))


@pytest.mark.parametrize("agent", ["linucb", "bootstrap-ts"])
def test_teach_beats_ar_at_equal_questions(agent, shared):
    settings = {"data": cbhf.read(shared("bibtex")), "agent": agent, "gate": "periodic:10"}
    teach, ar = (mean_of("reward", seeds=1, feedback=f, **settings) for f in ("teach", "ar"))
    assert teach > ar + 0.02


@every_agent
def test_a_log_teaches_more_than_its_logger_earned_on_bibtex(agent, shared):
    data = cbhf.read(shared("bibtex"))
    logger = cbhf.Bandit(data.actions, "softmax:explore=0.2").fit(data.take(np.arange(150)))
    log, _ = logged(data, logger.assess(data.features).probabilities, 10_000, seed=0)
    scores = cbhf.Bandit(data.actions, agent).fit_log(log).assess(data.test.features).scores
    assert data.test.labels[np.arange(len(scores)), scores.argmax(1)].mean() > log.rewards.mean()


def test_thompson_sampling_tries_every_action_though_the_first_always_pays():
    bandit, played = cbhf.Bandit(30, "bootstrap-ts", gate="never"), set()
    for _ in range(1000):
        decision = bandit.decide([1.0])
        played.add(decision.action)
        bandit.reward(decision, 1.0)
    assert len(played) == 30


def test_thompson_samplings_probabilities_are_votes_and_its_belief_is_wider():
    contexts, right = clusters(400, actions=40, noise=3)
    bandit = cbhf.Bandit(40, BootstrapTS(replicates=4), gate="always")
    play(bandit, contexts, right)
    found = bandit.assess(contexts)
    np.testing.assert_allclose(found.probabilities * 4, np.round(found.probabilities * 4))
    assert found.probabilities.max(axis=1).min() < 1
    assert found.entropy.max() > np.log(4)


def test_tamer_learns_from_approval_where_the_reward_says_nothing():
    contexts, right = clusters(500, actions=3)
    bandit = cbhf.Bandit(3, "tamer", gate="always", feedback="rm:penalty=0")
    for context, label in zip(contexts, right, strict=True):
        bandit.reward(bandit.advise(bandit.decide(context), [int(label)]), 0.0)
    assert np.mean(bandit.assess(contexts).best == right) > 0.95


@every_agent
@pytest.mark.parametrize(("actions", "features"), [(2, 5), (20, 768)])
def test_fit_and_play_both_learn_dense_data(agent, actions, features):
    data = dataset(500, actions, features=features, noise=0.2)
    assert mean_of("held_out", data, seeds=1, agent=agent, gate="budget:0.3") > 0.9
    bandit = cbhf.Bandit(actions, agent).fit(data)
    assert data.labels[np.arange(500), bandit.assess(data.features).best].mean() > 0.95


@every_agent
@pytest.mark.parametrize(("actions", "used"), [(2, 2), (10_000, 8)])
def test_a_million_sparse_features_cost_only_those_that_are_seen(agent, actions, used):
    draws = np.random.default_rng(0)
    right, words = draws.integers(used, size=200), draws.choice(10**6, 50, replace=False)
    columns = np.column_stack([words[right], words[draws.integers(used, 50, size=200)]])
    starts = np.arange(201)
    features = sparse.csr_array((np.ones(400), columns.ravel(), 2 * starts), shape=(200, 10**6))
    labels = sparse.csr_array((np.ones(200), right, starts), shape=(200, actions))
    run = cbhf.simulate(cbhf.Dataset(features, labels), agent, "always", expert=1.0)
    assert run.summary["held_out"] > 0.9


@every_agent
@pytest.mark.parametrize(("low", "high"), [(-1, 0), (0, 100), (0, 1e-6), (-1e9, 1e9)])
def test_rewards_of_any_scale_are_learned(agent, low, high):
    run = cbhf.simulate(dataset(1500), agent, rewards=cbhf.Rewards(low=low, high=high))
    assert run.summary["held_out"] > 0.9


@every_agent
@pytest.mark.parametrize(("low", "high"), [(0, 100), (0, 0.01), (1, 2), (5, 6), (-1001, -1000)])
def test_with_no_expert_any_two_rewards_earn_about_what_0_and_1_do(agent, low, high):
    settings = {"data": dataset(1500, actions=8), "agent": agent, "gate": "never"}
    rewards = cbhf.Rewards(low=low, high=high)
    for key in ("reward", "held_out"):
        assert mean_of(key, rewards=rewards, **settings) > mean_of(key, **settings) - 0.1


def share_right(reward, first=None, rounds=1500):
    """Plays four clusters, each paying `reward(is_right, draws)`; gives the late share right."""
    (contexts, right), draws = clusters(rounds, actions=4), np.random.default_rng(0)
    bandit, were_right = cbhf.Bandit(4, "linucb", gate="never"), []
    for context, label in zip(contexts, right, strict=True):
        decision = bandit.decide(context)
        paid = reward(decision.action == label, draws) if were_right or first is None else first
        bandit.reward(decision, paid)
        were_right.append(decision.action == label)
    return np.mean(were_right[rounds // 2 :])


@pytest.mark.parametrize("first", [None, 0.0])
@pytest.mark.parametrize(
    ("low", "high", "lost"), [(100, 101, 0.02), (100, 105, 0.05), (5000, 5001, 0.002)]
)
def test_a_few_zeros_among_rewards_far_from_0_cost_linucb_little(low, high, lost, first):
    def reward(is_right, draws):
        return 0.0 if draws.random() < lost else high if is_right else low

    assert share_right(reward, first) > share_right(lambda is_right, _: float(is_right)) - 0.03


def test_zeros_count_in_full_where_they_are_what_a_wrong_action_earns():
    assert share_right(lambda is_right, draws: draws.normal(100, 2) * is_right) > 0.97


@pytest.mark.parametrize("fitted", [0, 50])
def test_far_from_0_linucb_is_the_regression_on_the_rewards_less_a_failures(fitted):
    contexts, right = clusters(200, actions=3)
    rows, played = with_constant(contexts, scale=True), np.arange(200) % 3
    bandit = cbhf.Bandit(3, "linucb", gate="never")
    if fitted:
        bandit.fit(cbhf.Dataset(contexts[:fitted], np.eye(3)[right[:fitted]]))
    for row in range(fitted, 200):
        bandit = copy.deepcopy(bandit)  # Through its saved form.
        reward = 100.0 + (played[row] == right[row])
        bandit.reward(bandit.decide(contexts[row]), reward, played=int(played[row]))
    seen = [(played == action) | (np.arange(200) < fitted) for action in range(3)]
    means, widths = np.transpose(
        [solved(rows[s], right[s] == k, rows, 1) for k, s in enumerate(seen)], (1, 2, 0)
    )
    found = bandit.assess(contexts)
    np.testing.assert_allclose(found.scores - 100, means, atol=1e-4)
    assert (found.probabilities.argmax(axis=1) == (means + widths).argmax(axis=1)).all()


@pytest.mark.parametrize("agent", [LinUCB(alpha=0.5), LinUCB(scale=False)])
def test_with_its_own_alpha_or_unscaled_linucb_takes_rewards_as_they_come(agent):
    (contexts, right), bandit = clusters(100, actions=2), cbhf.Bandit(2, agent, gate="never")
    for context, label in zip(contexts, right, strict=True):
        bandit.reward(bandit.decide(context), 100.0 + label, played=0)
    rows = with_constant(contexts, agent.scale)
    expected = np.column_stack([solved(rows, 100 + right, rows, 1)[0], np.zeros(100)])
    np.testing.assert_allclose(bandit.assess(contexts).scores, expected, atol=1e-3)


@every_agent
@pytest.mark.parametrize(("low", "high"), [(-1, 0), (0, 100), (0, 0.01), (100, 101)])
def test_what_fit_taught_outlasts_the_first_rewards_whatever_their_scale(agent, low, high):
    contexts, right = clusters(600)
    bandit = cbhf.Bandit(5, agent, gate="never").fit(cbhf.Dataset(contexts, np.eye(5)[right]))
    for context, label, played in zip(contexts, right, np.arange(40) % 5, strict=False):
        bandit.reward(bandit.decide(context), high if played == label else low, played=int(played))
    assert np.mean(bandit.assess(contexts).best == right) > 0.95


@pytest.mark.parametrize(
    ("recipe", "name", "value"),
    [
        (LinUCB, "alpha", -1),
        (LinUCB, "ridge", 0),
        (LinUCB, "scale", "no"),
        (DiagonalLinUCB, "memory_mb", 0),
        (BootstrapTS, "replicates", 0),
        (Tamer, "rate", np.nan),
    ],
)
def test_a_bad_setting_is_named(recipe, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        recipe(**{name: value})


def test_the_environment_lowers_the_simd_level_and_the_agents_still_learn():
    code = """
import cbhf
run = cbhf.simulate(cbhf.load("demo"), "linucb", rounds=800)
print(cbhf._core.simd_level(), run.summary["held_out"])
"""
    environment = {**os.environ, "CBHF_SIMD": "plain"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    level, held_out = printed.split()
    expected = cbhf.simulate(cbhf.load("demo"), "linucb", rounds=800).summary["held_out"]
    assert level == "plain"
    assert float(held_out) == pytest.approx(expected, abs=0.08)
