"""Small cases worked out by hand, the kinds of policy, and bad arguments."""

import json
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import cbhf
from cbhf.logs import Log, evaluate
from cbhf.logs.evaluation.intervals import Moments
from logs.worlds import ACTIONS, exploring, guesses, labelled, logged, verdict

FOUR = Log(None, ["a", "b", "a", "b"], [1, 0, 0.5, 1], [0.5, 0.25, 0.8, 0.4])


def repeated(times, played, rewards, probabilities, **options):
    return Log(None, played * times, rewards * times, probabilities * times, **options)


def test_ips_its_normalised_form_and_the_effective_size():
    # The weights of "a" are 2, 0, 1.25 and 0, and those of uniform 1, 2, 0.625 and 1.25.
    evaluation = evaluate(FOUR, ["always:a", "uniform"])
    first, uniform = evaluation.policies.values()
    assert first.ips.value == pytest.approx((2 + 0.625) / 4)
    assert first.snips.value == pytest.approx((2 + 0.625) / 3.25)
    assert first.ess == pytest.approx(3.25**2 / (4 + 1.5625))
    assert uniform.ips.value == pytest.approx((1 + 0.3125 + 1.25) / 4)
    assert uniform.mean_weight == pytest.approx(4.875 / 4)
    assert evaluation.logged.value == 0.625


def test_the_model_learns_rewards_that_the_action_settles():
    found = verdict(repeated(2000, ["a", "b"], [7, 3], [0.5, 0.5]), "always:b")
    assert found.dm.value == pytest.approx(3, abs=0.05)
    assert found.dr.value == pytest.approx(3, abs=0.01)
    assert found.gain.value == pytest.approx(-2, abs=0.01)


def test_without_a_reward_model_the_other_estimates_stay():
    full, quick = (verdict(FOUR, "uniform", reward_model=choice) for choice in (True, False))
    assert (quick.ips, quick.snips, quick.dm, quick.dr) == (full.ips, full.snips, None, None)


@pytest.mark.parametrize("action", ["a", "c"])
def test_one_action_gets_one_verdict_by_name_in_an_array_and_as_probabilities(action):
    log = repeated(50, ["a", "b", "a"], [1, 0, None], [0.5, 0.25, 0.8], actions=["a", "b", "c"])
    array = np.full(len(log), action)
    forms = [f"always:{action}", array, array[:, None] == np.array(log.actions)]
    first, *others = evaluate(log, forms, reward_model=False).policies.values()
    assert first.unsupported == (action == "c")
    for other in others:
        assert (other.ess, other.unsupported) == pytest.approx((first.ess, first.unsupported))
        assert vars(other.bounds) == pytest.approx(vars(first.bounds))


def test_greedy_bounds():
    # "a" is seen in half the rounds and pays in half of those; the rest could pay 0 or 1.
    found = verdict(repeated(10_000, ["a", "a", "b", "b"], [1, 0, 1, 0], [1] * 4), "always:a")
    assert (found.ips, found.unsupported) == (None, 0.5)
    assert (found.bounds.low, found.bounds.high) == pytest.approx((0.25, 0.75), abs=0.005)


def test_an_experts_round_counts_where_the_policy_agrees_and_is_bounded_where_not():
    # Unasked, "a" pays 0.5. Of the expert's half, one half shows it paying 1.
    log = repeated(10_000, ["a", "b", "a", "b"], [0.5, 0, 1, 1], [0.5, 0.5, None, None])
    found = verdict(log, "always:a")
    assert found.ips.value == 0.5
    assert (found.bounds.low, found.bounds.high) == pytest.approx((0.5, 0.75), abs=0.005)


def test_a_missing_reward_may_be_anything_in_the_range():
    log = repeated(10_000, ["a", "a", "b", "b"], [1, None, 0, 0], [0.5] * 4)
    found = verdict(log, "always:a", reward_range=(-1, 3))
    assert found.ips.value == 1
    assert (found.bounds.low, found.bounds.high) == pytest.approx((0, 2), abs=0.03)


def test_a_log_of_experts_alone_gives_bounds():
    evaluation = evaluate(repeated(100, ["a", "b"], [1, 0], [None, None]), "always:a")
    assert (evaluation.logged, evaluation.policies["always:a"].ips) == (None, None)
    assert evaluation.policies["always:a"].bounds.low == pytest.approx(0.43, abs=0.01)


def test_uniform_keeps_to_the_allowed_actions():
    allowed = [["a", "b"], ["a", "b"], None, None, None]
    chances = [1 / 2] * 2 + [1 / 3] * 3
    log = Log(None, ["a", "b", "a", "b", "c"], [1, 0, 0, 0, 1], chances, allowed=allowed)
    assert verdict(log, "uniform").ips.value == pytest.approx(0.4)
    assert verdict(log, cbhf.Bandit(["c", "b", "a"])).ips.value == pytest.approx(0.4)
    assert verdict(log, "always:c").unsupported == pytest.approx(0.4)


def test_a_policys_action_that_the_logger_lacked_is_unsupported():
    log = repeated(500, ["a", "b"], [1, 0], [0.5, 0.5], floor=0.5)
    found = verdict(log, cbhf.Bandit(["a", "b", "c", "d"]))
    assert (found.ips, found.unsupported) == (None, pytest.approx(0.5))


def test_an_action_that_the_policy_lacks_is_refused_unless_it_is_retired():
    with pytest.raises(ValueError, match='row 1: the action "b" is unknown'):
        evaluate(FOUR, cbhf.Bandit(["a"]))
    log = Log(None, ["a", "b"], [1, 0], [0.5, 0.5], retired=["b"])
    assert verdict(log, cbhf.Bandit(["a"])).ips.value == 1


@pytest.mark.parametrize(("count", "ones"), [(1000, 0), (1000, 3), (10_000, 46), (200, 100)])
def test_limits_for_clicks_are_those_of_clopper_and_pearson(count, ones):
    clicks = (np.arange(count) < ones).astype(float)
    exact = stats.binomtest(ones, count).proportion_ci(method="exact")
    moments = Moments.of(count, [(1, clicks)])
    found = moments.limit(0, -1, 0.025), moments.limit(1, 1, 0.025)
    assert found == pytest.approx(tuple(exact), rel=0.01)


def test_limits_for_skewed_terms_are_quantiles_under_dirichlet_weights():
    random = np.random.default_rng(0)
    first, second = random.lognormal(size=300), random.random(300)
    moments = Moments.of(300, [(2, first), (-1, second), (0.5, 4.0)])
    for side, extreme in (-1, 0.0), (1, 60.0):
        terms = np.append(2 * first - second + 2, extreme)
        means = random.dirichlet(np.ones(301), 20_000) @ terms
        drawn = np.quantile(means, 0.5 + side * 0.475)
        assert moments.limit(extreme, side, 0.025) == pytest.approx(drawn, abs=0.1 * means.std())


def test_each_form_of_one_policy_gets_one_verdict(tmp_path):
    data = labelled()
    log, _ = logged(data, exploring(guesses(data, 0.3, 0), 0.5), 2000, seed=0)
    bandit = cbhf.Bandit(ACTIONS[::-1]).fit(labelled(seed=1))
    bandit.save(tmp_path / "a.cbhf")
    best = np.array(bandit.assess(log.contexts.raw()).best)
    forms = [
        bandit,
        tmp_path / "a.cbhf",
        best,
        best[:, None] == np.array(ACTIONS),
        lambda contexts: bandit.assess(contexts).best,
    ]
    before = bandit.to_bytes()
    first, *others = evaluate(log, forms, greedy=True).policies.values()
    assert len(others) == 4
    assert all(other == first for other in others)
    assert first.ips.value > 0.7
    assert bandit.to_bytes() == before


@pytest.mark.parametrize(("factor", "shift"), [(1000, 0), (1, -1)])
def test_estimates_follow_the_units_of_the_reward(factor, shift):
    data = labelled()
    policy = guesses(data, 0.7, 1)
    log, rows = logged(data, exploring(guesses(data, 0.3, 0), 0.5), 2000, seed=0)
    plain = verdict(log, policy[rows]).dr
    log.rewards = log.rewards * factor + shift
    moved = verdict(log, policy[rows]).dr
    expected = np.array([plain.value, plain.low, plain.high]) * factor + shift
    assert [moved.value, moved.low, moved.high] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "log",
    [
        Log(None, ["a"], [1], [1]),
        Log(None, ["a", "b"], [0, 0], [0.5, 0.5]),
        Log(None, ["a", "b"], [1e30, -1e30], [1e-300, 0.5]),
        Log(["x", "y"], ["a", "b"], [None, 1], [0.5, None]),
        Log(None, ["b", "b"], [1, 0], [0.5, 0.5], actions=["a", "b"]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_odd_logs_give_finite_results_in_every_form(log):
    evaluation = evaluate(log, ["uniform", "always:a"])
    assert json.loads(json.dumps(evaluation.to_dict(), allow_nan=False))["rounds"] == len(log)
    frame = evaluation.to_frame()
    assert (frame["low"] <= frame["high"]).all()
    assert "always:a" in str(evaluation)


def test_memory_does_not_grow_as_rounds_times_actions():
    rounds, actions = 20_000, 1000
    random = np.random.default_rng(0)
    played, rewards = random.integers(actions, size=rounds), random.random(rounds)
    log = Log(random.random((rounds, 2)), played, rewards, [1 / actions] * rounds, actions=actions)
    tracemalloc.start()
    evaluate(log, ["uniform", "always:0"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rounds * actions


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ([], {}, "at least one"),
        ("always:z", {}, 'action "z" is unknown'),
        ("nothing.cbhf", {}, "no saved bandit"),
        (3, {}, "a policy must be"),
        (np.array(["a"]), {}, "1 entries for 4 rounds"),
        (np.array(["a", "a", "z", "a"]), {}, 'row 2: the action "z"'),
        (np.full((4, 2), 0.4), {}, "sum to 1"),
        (np.full((4, 3), 1 / 3), {}, "shape"),
        ("uniform", {"confidence": 95}, "confidence"),
        ("uniform", {"reward_range": (0, 0.7)}, "row 0: the reward 1 is outside"),
        ("uniform", {"reward_range": (1, 0)}, "reward_range"),
        ("uniform", {"action": "x"}, "action: applies to a table"),
    ],
)
def test_bad_arguments_are_named(policy, options, message):
    with pytest.raises((ValueError, TypeError, FileNotFoundError), match=message):
        evaluate(FOUR, policy, **options)


def test_a_log_beyond_the_limit_is_refused_at_once():
    rounds = np.arange(150_000)
    with pytest.raises(ValueError, match="150,000 rounds of 150,000 actions; the limit"):
        evaluate(Log(None, rounds, rounds, np.ones(len(rounds))), "uniform")


@pytest.mark.parametrize("floor", [None, 0])
def test_an_interval_does_not_shrink_to_nothing_where_weights_are_heavy_by_chance(floor):
    for matches in range(40, 56):
        played = ["a"] * matches + ["b"] * (120 - matches)
        rewards = np.random.default_rng(0).random(120)
        log = Log(None, played, rewards, [1 / 3] * matches + [2 / 3] * (120 - matches), floor=floor)
        bounds = verdict(log, "always:a", reward_model=False).bounds
        assert bounds.high - bounds.low > 2 * rewards.std() / np.sqrt(matches), matches
