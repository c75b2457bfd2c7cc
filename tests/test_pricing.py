"""Experts with prices: whom a question goes to, passing on, and the cap on spending."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbhf
from cbhf import errors, events
from cbhf.pricing import Profile
from worlds import Clock

ACTIONS = 8
PRICES = {"model": 0.01, "team": 1.0}


def stream(rounds, seed=0, noise=1.2):
    draws = np.random.default_rng(seed)
    centres, labels = draws.normal(size=(ACTIONS, 10)), draws.integers(ACTIONS, size=rounds)
    return zip(centres[labels] + noise * draws.normal(size=(rounds, 10)), labels, strict=True)


def play(bandit, qualities, rounds=1500, seed=0):
    """Plays with experts of these qualities, and gives the share of right final actions."""
    draws, right = np.random.default_rng(seed + 1), 0
    for context, label in stream(rounds, seed):
        decision = bandit.decide(context)
        while decision.ask:
            knows = draws.random() < qualities[decision.expert]
            answer = label if knows else draws.integers(ACTIONS)
            decision = bandit.advise(decision, [answer], expert=decision.expert)
        right += decision.action == label
    return right / rounds


def taught():
    bandit = cbhf.Bandit(["cards", "loans", "fraud"], gate="always")
    for text, action in [("card late", "cards"), ("loan rate", "loans"), ("theft", "fraud")] * 60:
        bandit.advise(bandit.decide(text), [action])
    return bandit


def doubted():
    """A bandit that knows cards well, and a question to which the model answered otherwise."""
    bandit = taught()
    bandit.experts = PRICES
    for _ in range(200):
        decision = bandit.decide("card late")
        assert decision.expert == "model"
        after = bandit.advise(decision, ["loans"], expert="model")
        if after.ask:
            return bandit, after
        bandit.retract(decision.id)
    pytest.fail("no answer was passed on")


def test_a_question_has_an_addressee_only_where_experts_have_prices():
    assert cbhf.Bandit(2, gate="always").decide([1.0]).expert is None
    assert cbhf.Bandit(2, gate="always", experts=PRICES).decide([1.0]).expert == "model"
    assert cbhf.Bandit(2, gate="never", experts=PRICES).decide([1.0]).expert is None
    assert cbhf.Bandit(2).stats()["spending"] is None


def test_a_doubtful_answer_stands_in_until_a_dearer_expert_replaces_it():
    bandit, decision = doubted()
    assert (decision.expert, decision.action, decision.by_expert) == ("team", "loans", True)
    assert [(one.id, one.expert) for one in bandit.questions()] == [(decision.id, "team")]
    final = bandit.advise(decision, ["cards"], expert="bob")
    assert (final.ask, final.expert, final.action) == (False, None, "cards")
    record = bandit.stats()["spending"]["experts"]
    assert (record["model"]["checks"], record["team"]["cost"]) == (1, 1.0)
    with pytest.raises(errors.AlreadyAnsweredError):
        bandit.advise(decision, ["fraud"])


def test_a_doubtful_answer_that_nobody_checks_teaches_less():
    def belief_in_loans(experts):
        bandit = taught()
        bandit.experts = experts
        bandit.advise(bandit.decide("card is late"), ["loans"], expert="model")
        return bandit.assess(["card is late"]).belief[0, 1]

    assert belief_in_loans({"model": 0.01}) < 0.8 * belief_in_loans({})


@pytest.mark.parametrize("ending", ["decline", "expire", "abstain"])
def test_a_passed_on_answer_is_learned_if_no_better_one_comes(ending):
    bandit, decision = doubted()
    answers = bandit.stats()["answers"]
    if ending == "expire":
        bandit.expire(decision, question_only=True)
    else:
        after = bandit.decline(decision) if ending == "decline" else bandit.advise(decision)
        assert (after.ask, after.action) == (False, "loans")
    stats = bandit.stats()
    assert (stats["answers"], stats["waiting"]) == (answers + 1, 0)
    assert stats["spending"]["experts"]["team"]["cost"] == float(ending == "abstain")


def test_a_passed_on_answer_can_be_retracted_while_it_waits():
    bandit, decision = doubted()
    answers = bandit.stats()["answers"]
    assert bandit.retract(expert="model") == 1
    bandit.decline(decision)
    assert bandit.stats()["answers"] == answers


def test_a_declined_question_is_refunded_and_passed_on_but_a_charge_stays():
    bandit = cbhf.Bandit(20, gate="always", experts=PRICES)
    first, second = bandit.decide([1.0]), bandit.decide([2.0])
    bandit.charge(second, 0.25)
    assert [bandit.decline(one).expert for one in (first, second)] == ["team", "team"]
    assert not any(bandit.decline(one).ask for one in (first, second))
    stats = bandit.stats()
    assert stats["spending"]["total"] == pytest.approx(0.25)
    assert stats["spending"]["experts"]["model"]["questions"] == 1
    assert (stats["spent"], stats["expired_questions"]) == (0, 2)
    with pytest.raises(errors.DecisionExpiredError):
        bandit.charge(first, 1.0)


def test_a_specialist_is_asked_only_about_their_actions():
    bandit = cbhf.Bandit(ACTIONS, gate="always")
    for context, label in stream(200, noise=0.3):
        bandit.advise(bandit.decide(context), [label])
    bandit.experts = {"ann": Profile(1.0, actions=[2, 5])}
    contexts = np.array([context for context, _ in stream(200, noise=0.3)])
    asked = [decision.ask for decision in bandit.decide_batch(contexts)]
    assert asked == [best in (2, 5) for best in bandit.assess(contexts).best]
    bandit.merge_actions([1, 2], into=1)
    assert set(bandit.experts["ann"].actions) == {1, 5}


def test_two_tiers_beat_either_alone_for_the_same_money():
    def accuracy(*names):
        prices = {name: PRICES[name] for name in names}
        bandit = cbhf.Bandit(ACTIONS, gate="spend:150", horizon=1500, experts=prices)
        return play(bandit, {"model": 0.7, "team": 1.0})

    assert accuracy("model", "team") > max(accuracy("model"), accuracy("team")) + 0.02


def test_a_cheap_expert_who_only_guesses_is_found_out_and_left():
    prices = {"guesser": 0.3, "team": 1.0}
    bandit = cbhf.Bandit(ACTIONS, gate="spend:500", horizon=3000, experts=prices)
    play(bandit, {"guesser": 0.0, "team": 1.0}, rounds=3000)
    record = bandit.stats()["spending"]["experts"]
    assert record["guesser"]["accuracy"] < 0.4
    assert record["guesser"]["cost"] < 0.2 * record["team"]["cost"]


def test_people_audit_a_model_that_is_never_doubted():
    bandit = cbhf.Bandit(ACTIONS, gate="always", experts=PRICES)
    for context, label in stream(1000, noise=0.1):
        decision = bandit.decide(context)
        while decision.ask:
            decision = bandit.advise(decision, [label], expert=decision.expert)
    model = bandit.stats()["spending"]["experts"]["model"]
    assert 10 <= model["checks"] <= 60
    assert model["accuracy"] > 0.95


@pytest.mark.parametrize("total", [0.5, 20, 200])
def test_a_total_is_nearly_used_up_and_never_passed(total):
    bandit = cbhf.Bandit(ACTIONS, gate=f"spend:{total}", horizon=1500, experts=PRICES)
    play(bandit, {"model": 0.7, "team": 1.0})
    assert 0.85 * total <= bandit.stats()["spending"]["total"] <= total + 1e-9


def test_a_daily_amount_is_spread_over_each_day():
    clock, costs = Clock(), np.zeros((4, 4))
    clock.now = 10 * 86_400 - 1
    bandit = cbhf.Bandit(ACTIONS, gate="spend:100/day", experts={"team": 1.0}, clock=clock)
    for round, (context, label) in enumerate(stream(4000, noise=2.0)):
        clock.now += 86.4
        if (decision := bandit.decide(context)).ask:
            bandit.advise(decision, [label])
            costs.flat[round // 250] += 1
    assert np.all((costs.sum(axis=1) >= 70) & (costs.sum(axis=1) <= 100)), costs
    assert costs.min() >= 8, costs


def test_a_burst_gets_a_fair_share_of_a_daily_amount():
    bandit = cbhf.Bandit(ACTIONS, gate="spend:20/day", experts=PRICES, clock=Clock())
    assert play(bandit, {"model": 1.0, "team": 1.0}, rounds=500) > 0.9
    assert bandit.stats()["spending"]["left"] > 5


def test_neither_a_new_rate_nor_yesterdays_questions_get_past_todays_cap():
    clock = Clock()
    bandit = cbhf.Bandit(ACTIONS, gate="spend:10/day", experts={"team": 0.001}, clock=clock)
    first, second, *_ = (one for one in bandit.decide_batch(np.eye(50)) if one.ask)
    bandit.charge(first, 8)
    clock.now += 86_400
    bandit.charge(second, 8)
    with pytest.raises(errors.OverBudgetError):
        bandit.charge(first, 8)
    bandit.set_gate("spend:9/day")
    assert bandit.stats()["spending"]["left"] == 1


def test_a_new_model_goes_on_from_the_old_ones_accounts():
    old, new = (cbhf.Bandit(ACTIONS, gate="spend:9", horizon=300, experts=PRICES) for _ in range(2))
    play(old, {"model": 0.7, "team": 1.0}, rounds=300)
    new.set_accounts(old.accounts())
    play(new, {"model": 0.7, "team": 1.0}, rounds=300)
    assert 5 < old.stats()["spending"]["total"] <= new.stats()["spending"]["total"] <= 9


STEPS = st.tuples(
    st.sampled_from(["decide", "batch", "advise", "abstain", "decline", "charge", "wait"]),
    st.integers(0, 7),
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(STEPS, min_size=20, max_size=80))
def test_no_order_of_calls_passes_the_cap_and_a_replica_agrees(steps):
    clock, journal = Clock(), []
    options = {"gate": "spend:3/hour", "experts": {"model": 0.002, "team": 0.5}, "clock": clock}
    bandit, replica = cbhf.Bandit(ACTIONS, **options), cbhf.Bandit(ACTIONS, **options)
    bandit.on_event = lambda event: journal.append(event.to_dict())
    for step, number in steps:
        waiting = bandit.questions()
        if step == "wait":
            clock.now += number
        elif step in ("decide", "batch") or not waiting:
            bandit.decide_batch([[float(number), 1.0]] * (20 if step == "batch" else 1))
        elif (question := waiting[number % len(waiting)]) and step == "decline":
            bandit.decline(question)
        elif step == "charge":
            try:
                bandit.charge(question, number / 4)
            except errors.OverBudgetError:
                assert number / 4 > bandit.stats()["spending"]["left"]
        else:
            bandit.advise(question, [number] * (step == "advise"), expert=question.expert)
        assert bandit.stats()["spending"]["total"] <= 3 + 1e-9
    for entry in journal:
        replica.apply(events.from_dict(entry))
    assert replica.stats()["spending"] == bandit.stats()["spending"]
    loaded = cbhf.Bandit.from_bytes(bandit.to_bytes(), clock=clock)
    assert (loaded.stats(), loaded.questions()) == (bandit.stats(), bandit.questions())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gate": "spend:5"}, "needs prices"),
        ({"gate": "spend:five/day", "experts": PRICES}, "amount must be"),
        ({"experts": {"team": -1}}, "price must be"),
        ({"experts": ["team"]}, "prices by name"),
        ({"experts": {"ann": Profile(1, actions=["loans"])}}, "loans"),
    ],
)
def test_bad_prices_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cbhf.Bandit(["cards"], **options)
