import json
import warnings

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import cbhf
from cbhf import errors, events
from worlds import CORE_AGENTS, Clock, Recorder, clusters, dataset, play

X = [1.0, 2.0]
DAY = 86_400


def journalled(bandit):
    bandit.on_event = (journal := []).append
    return journal


def through_json(event):
    return events.from_dict(json.loads(json.dumps(event.to_dict())))


def no_clock():
    raise AssertionError("the clock was read")


@pytest.mark.parametrize("agent", CORE_AGENTS)
def test_stored_events_take_a_copy_to_exactly_the_same_state(agent):
    (contexts, right), clock = clusters(120), Clock()
    limits = {"reward_after": 50, "default_reward": 0.0, "answer_within": 20, "max_open": 8}
    bandit = cbhf.Bandit(5, agent, "budget:0.3", clock=clock, **limits)
    replica = cbhf.Bandit.from_bytes(bandit.to_bytes(), clock=no_clock)
    journal = journalled(bandit)
    changes = {
        20: lambda: bandit.add_action("new", by="ann"),
        30: lambda: bandit.rename_action("new", "newer"),
        40: lambda: bandit.set_gate(cbhf.gates.Budget(0.5, head_start=3)),
        50: lambda: bandit.set_learning(False),
        60: lambda: bandit.set_learning(True),
        70: lambda: bandit.remove_action("newer"),
        80: lambda: bandit.set_limits(reward_after="1 min", max_open=3),
        90: bandit.forget_open,
    }
    for round, (context, label) in enumerate(zip(contexts.tolist(), right, strict=True)):
        clock.now += 7
        changes.get(round, lambda: None)()
        id = round if round % 2 else None
        decision = bandit.decide(context, [0, 1, 2] if round % 7 == 0 else None, id)
        if decision.ask and round % 3:
            decision = bandit.advise(decision, [label], expert="bob")
        if round % 4:
            bandit.reward(decision, float(decision.action == label))
    for event in journal:
        replica.apply(through_json(event))
    assert {event.kind for event in journal} >= {"advised", "expired", "open_forgotten"}
    assert replica.to_bytes() == bandit.to_bytes()


def test_an_event_holds_what_the_call_gave_and_who_made_a_change():
    bandit = cbhf.Bandit(["a", "b"], Recorder(), "always", clock=lambda: 5.0)
    journal = journalled(bandit)
    decision = bandit.decide("card lost", ["b", "a"], "T-1")
    bandit.advise(decision, "b", expert="ann")
    bandit.reward("T-1", 1, played="b")
    bandit.add_action(np.int64(3), by="kim")
    assert journal[0].decision == decision
    assert (journal[0].context, journal[0].allowed) == ("card lost", ["a", "b"])
    assert journal[1:] == [
        events.Advised(time=5, id="T-1", actions=["b"], rejected=[], expert="ann", led_to="b"),
        events.Rewarded(time=5, id="T-1", reward=1.0, played="b"),
        events.ActionAdded(time=5, action=3, by="kim"),
    ]


@pytest.mark.parametrize(
    "batch",
    [
        lambda: iter(["card lost", "hello"]),
        lambda: np.eye(2),
        lambda: sparse.coo_array(np.eye(2)),
        lambda: pl.DataFrame({"text": ["card lost", "hello"]}),
    ],
)
def test_the_events_of_a_batch_each_hold_their_own_context(batch):
    bandit, replica = cbhf.Bandit(3, gate="always"), cbhf.Bandit(3, gate="always")
    journal = journalled(bandit)
    bandit.decide_batch(batch())
    for event in journal:
        replica.apply(event)
    assert replica.to_bytes() == bandit.to_bytes()


def test_applying_an_event_expires_nothing_whatever_the_limits_say():
    bandit = cbhf.Bandit(2, gate="never", clock=(clock := Clock()))
    journal = journalled(bandit)
    decisions = bandit.decide_batch([X] * 3)
    clock.now += DAY
    bandit.reward(decisions[0], 1.0)
    strict = cbhf.Bandit(2, reward_after=1, max_open=1)
    for event in journal:
        strict.apply(event)
    assert [strict.stats()[key] for key in ("rewards", "open", "expired")] == [1, 2, 0]


def test_another_bandit_takes_the_actions_that_it_lacks_for_removed_ones():
    bandit, other = cbhf.Bandit(["x", "y"], gate="always"), cbhf.Bandit(["a"])
    journal = journalled(bandit)
    decision = bandit.decide(X, ["x"])
    bandit.advise(decision.id, "y")
    for event in journal:
        other.apply(event)
    other.reward(decision, 1.0)
    assert (other.actions, other.stats()["rewards"]) == (["a"], 1)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (errors.UnknownDecisionError, lambda b: b.reward("other", 1)),
        (errors.UnknownDecisionError, lambda b: b.advise("other", "a")),
        (errors.DuplicateIdError, lambda b: b.decide(X, id="done")),
        (errors.AlreadyAnsweredError, lambda b: b.advise("done", "a")),
        (errors.AlreadyRewardedError, lambda b: b.reward("done", 1)),
        (errors.DecisionExpiredError, lambda b: b.reward("expired", 1)),
        (errors.UnknownActionError, lambda b: b.decide(X, ["z"])),
        (errors.UnknownActionError, lambda b: b.rename_action("z", "y")),
        (errors.DuplicateActionError, lambda b: b.add_action("a")),
        (errors.DuplicateActionError, lambda b: b.rename_action("a", "b")),
        (
            errors.AlreadyRewardedError,
            lambda b: b.apply(events.Rewarded(time=1e10, id="done", reward=1, played="a")),
        ),
    ],
)
def test_each_broken_rule_has_its_own_error_and_leaves_no_trace(error, call):
    bandit = cbhf.Bandit(["a", "b"])
    bandit.reward(bandit.advise(bandit.decide(X, id="done"), "a"), 1)
    bandit.expire(bandit.decide(X, id="expired"))
    journal, before = journalled(bandit), bandit.to_bytes()
    with pytest.raises(error):
        call(bandit)
    assert (journal, bandit.to_bytes()) == ([], before)


@pytest.mark.parametrize("fields", [{"kind": "sneezed"}, {"kind": "rewarded", "time": 0}])
def test_a_stored_event_that_makes_no_sense_is_refused(fields):
    with pytest.raises(ValueError, match="event"):
        events.from_dict(fields)


def test_a_renamed_action_keeps_what_it_learned_and_late_rewards_may_use_its_old_name():
    bandit = cbhf.Bandit(["cards", "loans"], gate="always")
    early = bandit.advise(bandit.decide("card lost"), "cards")
    scores = bandit.scores("card lost").tolist()
    bandit.rename_action("cards", "payments")
    bandit = cbhf.Bandit.from_bytes(bandit.to_bytes())
    assert (bandit.actions, bandit.scores("card lost").tolist()) == (["payments", "loans"], scores)
    bandit.reward(early, 1.0)
    bandit.add_action("cards")
    assert bandit.decide("card lost", allowed="cards").action == "cards"


def test_a_removed_actions_name_is_kept_only_while_a_decision_mentions_it():
    bandit = cbhf.Bandit(["stays", "mentioned", "unused"], gate="always")
    decision = bandit.decide(X, "mentioned")
    for action in ("mentioned", "unused"):
        bandit.remove_action(action)
    assert b"unused" not in bandit.to_bytes()
    assert bandit.questions() == [decision]


@pytest.mark.parametrize("feedback", ["teach", "ar", "rm"])
def test_with_learning_off_it_decides_and_counts_but_its_model_stands_still(feedback):
    (contexts, right), bandit = clusters(100), cbhf.Bandit(5, feedback=feedback)
    play(bandit, contexts[:50], right[:50])
    bandit.learning = False
    bandit, scores = cbhf.Bandit.from_bytes(bandit.to_bytes()), bandit.assess(contexts).scores
    play(bandit, contexts[50:], right[50:])
    assert bandit.stats()["rewards"] == 100
    assert bandit.assess(contexts).scores.tolist() == scores.tolist()
    with pytest.raises(ValueError, match="learning is switched off"):
        bandit.fit(dataset())


def test_an_answer_that_came_while_learning_was_off_is_not_learned_with_a_later_reward():
    bandit = cbhf.Bandit(3, agent := Recorder(), "always")
    bandit.learning = False
    bandit.advise((decision := bandit.decide(X)).id, 2)
    bandit.learning = True
    bandit.reward(decision, 1.0)
    assert agent.lessons == [("outcome", 0, 1.0)]


@pytest.mark.parametrize("error", [365 * DAY, -365 * DAY])
def test_a_clock_that_is_wrong_once_expires_nothing_and_delays_nothing(error):
    bandit = cbhf.Bandit(2, gate="never", reward_after=60, clock=(clock := Clock()))
    bandit.decide(X)
    clock.now += error
    with pytest.warns(RuntimeWarning, match="clock jumped"):
        bandit.decide(X)
    clock.now -= error
    bandit.expire()
    assert bandit.stats()["open"] == 2
    clock.now += 60
    bandit.expire()
    assert bandit.stats()["open"] == 0


@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_was_wrong_for_long_is_followed_back(restart):
    clock = Clock()
    clock.now += 365 * DAY
    bandit = cbhf.Bandit(2, gate="never", reward_after=60, clock=clock)
    bandit.decide(X)
    clock.now -= 365 * DAY
    if restart:
        bandit = cbhf.Bandit.from_bytes(bandit.to_bytes(), clock=clock)
    with warnings.catch_warnings(action="ignore"):
        bandit.decide(X), bandit.decide(X)
    clock.now += 60
    bandit.expire()
    assert bandit.stats()["expired"] == 3


@pytest.mark.parametrize("reward_after", [None, "1d"])
def test_features_are_kept_within_a_limit_unless_rewards_are_expected(reward_after):
    bandit, megabyte = cbhf.Bandit(2, gate="never", reward_after=reward_after), np.ones(2**17)
    first, *_ = [bandit.decide(megabyte) for _ in range(81)]
    if reward_after:
        bandit.reward(first, 1.0)
        assert len(bandit.to_bytes()) > 81 * 2**20
        return
    assert len(bandit.to_bytes()) < 65 * 2**20
    with pytest.raises(errors.DecisionExpiredError):
        bandit.advise(first, 0)
    with pytest.warns(RuntimeWarning, match="reward_after"):
        bandit.reward(first, 1.0)
    assert (bandit.stats()["rewards"], bandit.stats()["open"]) == (1, 80)
