"""Over many seeds, the estimates and bounds against the truth."""

import numpy as np
import polars as pl
import pytest

import cbhf
from cbhf.agents import Softmax
from cbhf.logs import Log, evaluate
from logs.worlds import (
    ACTIONS,
    drawn,
    earned,
    exploring,
    guesses,
    holds,
    labelled,
    logged,
    verdict,
)

DATA = labelled()
GOOD, POOR = guesses(DATA, 0.7, seed=1), guesses(DATA, 0.3, seed=2)
TRUTH = earned(DATA, GOOD).mean()


def check(verdicts, truth, least=0.92, most=0.99):
    """No bias beyond three standard errors, and coverage near 95%."""
    for name in ("ips", "snips", "dr"):
        estimates = [getattr(one, name) for one in verdicts if getattr(one, name)]
        assert len(estimates) >= 0.98 * len(verdicts), name
        values = np.array([estimate.value for estimate in estimates])
        assert abs(values.mean() - truth) < 3 * values.std() / np.sqrt(len(values)), name
        assert least <= np.mean([holds(one, truth) for one in estimates]) <= most, name
    assert np.mean([holds(one.dm, truth) for one in verdicts if one.dm]) >= least


@pytest.mark.parametrize("share", [1.0, 0.3])
def test_estimates_are_unbiased_and_cover_at_their_rate(share):
    logs = (logged(DATA, exploring(POOR, share), 1500, seed) for seed in range(250))
    verdicts = [verdict(log, GOOD[rows]) for log, rows in logs]
    check(verdicts, TRUTH)
    gain = TRUTH - earned(DATA, exploring(POOR, share)).mean()
    assert 0.92 <= np.mean([holds(one.gain, gain) for one in verdicts if one.gain]) <= 0.99


def test_so_they_are_on_logs_of_a_bandit_that_was_learning():
    verdicts = []
    for seed in range(250):
        rows = np.random.default_rng(seed).integers(len(DATA), size=1500)
        run = cbhf.simulate(DATA.take(rows), Softmax(explore=0.3), gate="never", seed=seed)
        verdicts.append(verdict(run, GOOD[rows[run.columns["row"]]]))
    check(verdicts, TRUTH)


def test_doubly_robust_is_unbiased_where_a_learner_meets_its_rows_again():
    demo = cbhf.load("demo").take(np.arange(500))
    policy, errors = guesses(demo, 0.9, seed=1), []
    for seed in range(60):
        run = cbhf.simulate(demo, Softmax(explore=0.2), gate="never", rounds=2000, seed=seed)
        rows = run.columns["row"]
        if robust := verdict(run, policy[rows]).dr:
            errors.append(robust.value - earned(demo, policy)[rows].mean())
    assert len(errors) > 55
    assert abs(np.mean(errors)) < 3 * np.std(errors) / np.sqrt(len(errors))


def test_a_reward_model_narrows_the_interval_and_is_itself_close():
    log, rows = logged(DATA, exploring(POOR, 0.5), 20_000, seed=0)
    bandit = cbhf.Bandit(ACTIONS).fit(labelled(seed=1))
    found = verdict(log, bandit)
    truth = earned(DATA, bandit.assess(DATA.features).probabilities)[rows].mean()
    assert found.dr.high - found.dr.low < 0.6 * (found.ips.high - found.ips.low)
    assert found.dr.value == pytest.approx(truth, abs=0.02)
    assert found.dm.value == pytest.approx(truth, abs=0.1)


@pytest.mark.parametrize("states_floor", [True, False])
def test_bounds_allow_for_exploration_too_rare_to_be_seen(states_floor):
    floor = 0.002 / len(ACTIONS) if states_floor else None
    logs = (logged(DATA, exploring(POOR, 0.002), 1500, seed, floor=floor) for seed in range(60))
    verdicts = [verdict(log, GOOD[rows]) for log, rows in logs]
    assert np.mean([holds(one.bounds, TRUTH) for one in verdicts]) >= 0.95
    assert not any(one.ips for one in verdicts)


@pytest.mark.parametrize("feedback", ["teach", "ar"])
def test_with_an_expert_estimates_are_for_the_unasked_rounds_and_bounds_for_all(feedback):
    rewards, covered, bounded = earned(DATA, GOOD), [], []
    for seed in range(40):
        run = cbhf.simulate(DATA, Softmax(explore=0.3), "budget:0.3", feedback, seed=seed)
        rows, asked = run.columns["row"], run.columns["asked"]
        evaluation = evaluate(run, {"it": GOOD[rows]})
        assert (evaluation.estimated, evaluation.expert_share) == ("unasked", asked.mean())
        assert evaluation.logged.value == pytest.approx(run.columns["reward"][~asked].mean())
        assert evaluation.logged_all.value == pytest.approx(run.summary["reward"])
        found = evaluation.policies["it"]
        # About one sound log in 2,000 has its weights refused by chance. That counts as a miss.
        covered.append(bool(found.dr) and holds(found.dr, rewards[rows][~asked].mean()))
        is_narrow = found.bounds.high - found.bounds.low < 0.3
        bounded.append(is_narrow and holds(found.bounds, rewards[rows].mean()))
    assert np.mean(covered) >= 0.9
    assert np.mean(bounded) >= 0.95


def test_bounds_hold_where_the_gate_picks_just_the_rounds_that_the_policy_gets_wrong():
    rows, played, rewards, chances = drawn(DATA, exploring(POOR, 0.5), 20_000, seed=0)
    asked = earned(DATA, GOOD)[rows] == 0
    played[asked], rewards[asked] = DATA.labels.argmax(axis=1)[rows][asked], 1
    chances[asked] = np.nan
    found = verdict(Log(None, played, rewards, chances, asked=asked), GOOD[rows])
    assert holds(found.dr, 1.0)
    assert found.dr.low > TRUTH + 0.1
    assert holds(found.bounds, TRUTH)


def test_under_rm_no_round_is_the_experts():
    run = cbhf.simulate(DATA, Softmax(explore=0.3), "always", "rm")
    assert evaluate(run, "uniform").estimated == "all"


@pytest.mark.parametrize("lost", [0, 1])
def test_intervals_hold_when_rewards_of_one_kind_go_missing(lost):
    rows, played, rewards, chances = drawn(DATA, exploring(POOR, 0.5), 20_000, seed=0)
    rewards[(rewards == lost) & (np.arange(len(rows)) % 2 == 0)] = np.nan
    evaluation = evaluate(Log(None, played, rewards, chances), {"it": GOOD[rows]}, confidence=0.99)
    found = evaluation.policies["it"]
    assert evaluation.missing_share == np.isnan(rewards).mean()
    assert abs(found.snips.value - TRUTH) > 0.05
    assert all(holds(one, TRUTH) for one in (found.ips, found.snips, found.dm, found.dr))
    assert holds(evaluation.logged, earned(DATA, exploring(POOR, 0.5)).mean())


def among_two():
    return (POOR + np.roll(POOR, 1, axis=1)) / 2


def never_last():
    return np.tile([0.25, 0.25, 0.25, 0.25, 0], (len(DATA), 1))


@pytest.mark.parametrize("logger", [POOR, among_two(), never_last()])
@pytest.mark.parametrize("floor", [None, 0])
def test_a_logger_with_zero_probabilities_gives_bounds_and_the_share(logger, floor):
    log, rows = logged(DATA, logger, 10_000, seed=0, floor=floor)
    found = verdict(log, GOOD[rows])
    assert [found.ips, found.snips, found.dm, found.dr, found.gain] == [None] * 5
    share = (GOOD * (logger == 0)).sum(axis=1).mean()
    assert found.unsupported == pytest.approx(share, abs=0.04)
    assert holds(found.bounds, TRUTH)
    assert found.bounds.high - found.bounds.low < share + 0.1


def test_a_greedy_logger_can_still_be_judged_itself():
    log, rows = logged(DATA, POOR, 2000, seed=0)
    assert verdict(log, POOR[rows]).ips.value == pytest.approx(log.rewards.mean())


@pytest.mark.parametrize("factor", [0.5, 1.3])
def test_wrong_probabilities_give_bounds(factor):
    rows, played, rewards, chances = drawn(DATA, exploring(POOR, 0.5), 20_000, seed=0)
    found = verdict(Log(None, played, rewards, chances * factor), GOOD[rows])
    assert found.ips is None
    assert factor > 1 or holds(found.bounds, TRUTH)


def test_a_context_that_gives_the_reward_away_is_not_believed():
    rows, played, rewards, chances = drawn(DATA, exploring(POOR, 0.5), 5000, seed=0)
    contexts = pl.DataFrame({"basket": np.where(rewards, "full", "empty"), "x": rows % 7})
    found = verdict(Log(contexts, played, rewards, chances), GOOD[rows])
    assert found.dr is None or holds(found.dr, TRUTH)
    assert holds(found.ips, TRUTH)
    assert holds(found.bounds, TRUTH)


@pytest.mark.parametrize("column", ["rewards", "played", "probabilities"])
def test_a_log_sorted_by_an_outcome_gives_the_same_answer(column):
    log, rows = logged(DATA, exploring(POOR, 0.5), 20_000, seed=0)
    order = np.argsort(getattr(log, column), kind="stable")
    shuffled, ordered = verdict(log, GOOD[rows]), verdict(log[order], GOOD[rows[order]])
    assert ordered.dr.value == pytest.approx(shuffled.dr.value, abs=0.01)


def test_the_default_logs_of_a_live_bandit_give_bounds():
    bandit, rounds, labels = cbhf.Bandit(ACTIONS), [], DATA.labels.argmax(axis=1)
    rows = np.random.default_rng(0).integers(len(DATA), size=6000)
    for context, label in zip(DATA.features[rows].toarray(), labels[rows], strict=True):
        decision = bandit.decide(context)
        if decision.ask:
            decision = bandit.advise(decision, [ACTIONS[label]])
        bandit.reward(decision, reward := float(decision.action == ACTIONS[label]))
        facts = {key: getattr(decision, key) for key in ("action", "probability", "floor")}
        rounds.append({"context": context, "reward": reward, "asked": decision.ask, **facts})
    rival = cbhf.Bandit(ACTIONS).fit(labelled(seed=1))
    evaluation = evaluate(rounds, {"it": rival})
    assert 0.001 <= evaluation.floor * len(ACTIONS) <= 0.01
    found = evaluation.policies["it"]
    rewards = earned(DATA, rival.assess(DATA.features).probabilities)[rows]
    unasked = rewards[[not one["asked"] for one in rounds]].mean()
    assert holds(found.gain_bounds, unasked - evaluation.logged.value)
    assert holds(found.bounds, rewards.mean())
    assert found.gain_bounds.high - found.gain_bounds.low < 0.3


def clicks(seed, rounds=10_000, actions=20):
    """A log of rare clicks, from a logger that seldom plays some actions, and uniform's reward."""
    random = np.random.default_rng(seed)
    rates, logger = np.linspace(0.002, 0.008, actions), np.geomspace(1, 200, actions)
    logger /= logger.sum()
    played = random.choice(actions, rounds, p=logger)
    rewards = random.random(rounds) < rates[played]
    contexts = random.normal(size=(rounds, 3))
    return Log(contexts, played, rewards, logger[played], actions=actions), rates.mean()


def test_on_rare_clicks_doubly_robust_is_as_good_as_ips_and_stays_in_range():
    errors = []
    for seed in range(40):
        log, truth = clicks(seed)
        found = verdict(log, "uniform")
        assert 0 <= found.dr.value <= 1
        errors.append([found.dr.value - truth, found.ips.value - truth])
    dr, ips = np.sqrt(np.square(errors).mean(axis=0))
    assert dr < 1.02 * ips


@pytest.mark.parametrize("policy_is_right", [0.75, 1.0])
def test_a_default_log_gives_no_value_for_choices_that_it_seldom_tried(policy_is_right):
    logger = exploring(guesses(DATA, 0.88, seed=3), 0.01)
    policy = guesses(DATA, policy_is_right, seed=4)
    gain = earned(DATA, policy).mean() - earned(DATA, logger).mean()
    wrong = "better" if gain < 0 else "worse"
    for seed in range(30):
        log, rows = logged(DATA, logger, 5400, seed, floor=0.002)
        found = verdict(log, policy[rows])
        assert [found.ips, found.snips, found.dm, found.dr, found.gain] == [None] * 5
        assert found.conclusion != wrong
        assert "too few logged rounds" in found.notes[-1]


@pytest.mark.parametrize(("right", "expected"), [(0.7, "better"), (0.05, "worse")])
def test_with_enough_exploration_the_conclusion_is_the_true_one(right, expected):
    log, rows = logged(DATA, exploring(POOR, 0.2), 5400, seed=0)
    assert verdict(log, guesses(DATA, right, seed=1)[rows]).conclusion == expected
    assert verdict(log, exploring(POOR, 0.2)[rows]).conclusion == "cannot tell"
