import numpy as np
import polars as pl
import pytest

import cbhf
from cbhf.decision import Expiry
from worlds import CORE_AGENTS, Clock, Recorder, clusters, dataset, play

X = [1.0, 2.0]


def recorded(**settings):
    agent = Recorder()
    return cbhf.Bandit(["a", "b", "c"], agent, **{"gate": "always", **settings}), agent.lessons


@pytest.mark.parametrize("agent", CORE_AGENTS)
@pytest.mark.parametrize("feedback", ["teach", "ar", "rm"])
def test_a_data_set_fed_row_by_row_gives_the_simulations_decisions(agent, feedback):
    data = dataset()
    run = cbhf.simulate(data, agent, "budget:0.2", feedback, expert=0.7, rounds=700, seed=3)
    bandit = cbhf.Bandit(5, agent, "budget:0.2", feedback, horizon=700, seed=3)
    for entry in run.trace.iter_rows(named=True):
        decision = bandit.decide(data.features[[entry["row"]]])
        assert (decision.ask, decision.entropy) == (entry["asked"], entry["entropy"])
        if decision.ask:
            decision = bandit.advise(decision, entry["advice"])
        assert (decision.action, decision.probability) == (entry["action"], entry["probability"])
        bandit.reward(decision, entry["reward"])


def test_advice_in_time_changes_the_action_and_marks_it():
    bandit, _ = recorded()
    decision = bandit.advise(bandit.decide(X), "c")
    assert (decision.action, decision.by_expert, decision.probability) == ("c", True, None)


def test_advice_by_id_teaches_and_changes_no_action():
    bandit, lessons = recorded()
    decision = bandit.decide(X)
    assert bandit.advise(decision.id, ["c"]) == decision
    bandit.reward(decision.id, 0.0)
    assert lessons == [("advice", [2], 0.9), ("outcome", 0, 0.0)]


def test_with_two_actions_handed_over_a_reward_by_id_must_say_which():
    bandit, lessons = recorded(feedback="ar")
    first, second = bandit.decide(X), bandit.decide(X)
    bandit.advise_batch([first, second], [["b"], ["b"]])
    with pytest.raises(ValueError, match="played"):
        bandit.reward(first.id, 1.0)
    bandit.reward(first.id, 1.0, played="b")
    bandit.reward(second, 0.0)
    assert [lesson[1] for lesson in lessons if lesson[0] == "outcome"] == [1, 0]


def test_a_rejected_choice_gives_way_to_the_next_best():
    bandit, _ = recorded()
    assert bandit.advise(bandit.decide(X), rejected=["a"]).action == "b"


def test_advice_outside_the_allowed_actions_is_learned_but_not_played():
    bandit = cbhf.Bandit(["a", "b", "c"], gate="always")
    assert bandit.advise(bandit.decide(X, allowed=["a", "b"]), ["c"]).action != "c"
    assert bandit.best(X) == "c"


@pytest.mark.parametrize("agent", CORE_AGENTS)
@pytest.mark.parametrize("way", ["advice", "rejection", "correct"])
def test_each_way_of_telling_teaches_without_a_useful_reward(agent, way):
    if way == "rejection" and agent in ("lints", "squarecb"):
        pytest.skip("their prior mean is 0, so a rejection alone changes no prediction")
    bandit = cbhf.Bandit(["a", "b", "c"], agent, "always")
    for _ in range(20):
        id = bandit.decide(X).id
        if way == "correct":
            bandit.reward(id, 0.0, played="a", correct="c")
        else:
            bandit.advise(id, **{"actions": "c"} if way == "advice" else {"rejected": ["a", "b"]})
    assert bandit.probabilities(X).argmax() == 2


def test_silence_gives_the_default_reward_when_its_time_is_up():
    bandit, lessons = recorded(reward_after="24h", default_reward=1.0, clock=(clock := Clock()))
    bandit.on_expire = (expired := []).append
    id = bandit.decide(X, ask=False).id
    clock.now += 86_399
    bandit.expire()
    assert not lessons
    clock.now += 1
    assert bandit.stats()["rewards"] == 0
    bandit.expire()
    assert lessons == [("outcome", 0, 1.0)]
    assert expired == [Expiry(id, question=False, reward=True, default=1.0)]


def test_silence_credits_nothing_where_two_actions_were_handed_over():
    bandit, lessons = recorded(reward_after=60, default_reward=1.0, clock=(clock := Clock()))
    bandit.advise(bandit.decide(X), ["b"])
    clock.now += 60
    bandit.expire()
    assert [lesson[0] for lesson in lessons] == ["advice"]
    assert bandit.stats()["expired"] == 1


def test_a_question_that_expires_is_refunded():
    clock, gate = Clock(), cbhf.gates.Budget(0.5)
    bandit = cbhf.Bandit(3, gate=gate, horizon=6, answer_within="1h", clock=clock)
    assert [bandit.decide(X).ask for _ in range(4)] == [True, True, True, False]
    clock.now += 3600
    assert bandit.decide(X).ask
    assert (bandit.stats()["expired_questions"], bandit.stats()["spent"]) == (3, 1)


def test_the_oldest_decisions_make_room_and_get_no_default_reward():
    bandit, lessons = recorded(max_open=10, reward_after="1d", default_reward=1.0)
    ids = [bandit.decide(X).id for _ in range(25)]
    assert [question.id for question in bandit.questions()] == ids[15:]
    stats = bandit.stats()
    assert (stats["open"], stats["expired"], stats["recent_unrewarded"]) == (10, 15, 1)
    assert not lessons


def test_an_id_of_the_callers_is_not_taken_twice():
    bandit = cbhf.Bandit(3, gate="never")
    bandit.reward(bandit.decide(X, id="ticket-1"), 1.0)
    with pytest.raises(ValueError, match="ticket-1"):
        bandit.decide(X, id="ticket-1")


def test_a_question_keeps_a_copy_of_its_context():
    bandit, context = cbhf.Bandit(3, gate="always"), {"text": "card lost", "amount": 5}
    bandit.decide(context)
    bandit.decide_batch(pl.DataFrame([context]))
    context["amount"] = 6
    assert [q.context for q in bandit.questions()] == [{"text": "card lost", "amount": 5}] * 2


def test_a_batch_decides_as_single_calls_do():
    (contexts, right), one, many = clusters(200), cbhf.Bandit(5), cbhf.Bandit(5)
    for bandit in (one, many):
        play(bandit, contexts[:100], right[:100])
    singles, batch = [one.decide(x) for x in contexts[100:]], many.decide_batch(contexts[100:])
    assert [decision[1:] for decision in singles] == [decision[1:] for decision in batch]
    for decision in singles:
        one.reward(decision, decision.round % 2)
    many.reward_batch(batch, np.arange(100) % 2)
    assert one.scores(contexts[0]).tolist() == many.scores(contexts[0]).tolist()


def test_recorded_transitions_rebuild_a_bandit_whatever_it_would_draw_now():
    (contexts, right), original = clusters(200), cbhf.Bandit(5, "linucb", "random:0.3", seed=1)
    rebuilt = cbhf.Bandit(5, "linucb", "never", seed=2)
    for context, label in zip(contexts, right, strict=True):
        rebuilt.replay(context, decision := original.decide(context))
        if decision.ask:
            decision = original.advise(decision, [label])
            led_to = decision.action if decision.by_expert else None
            rebuilt.replay_advice(decision.id, [label], [], "expert", led_to)
        for bandit in (original, rebuilt):
            bandit.reward(decision, float(decision.action == label))
    assert rebuilt.stats() == original.stats()
    assert rebuilt.scores(contexts[0]).tolist() == original.scores(contexts[0]).tolist()


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda b, d: b.decide(X, allowed=["z"]), "allowed"),
        (lambda b, d: b.decide(X, id=d.id), "id"),
        (lambda b, d: b.decide(X, id=1.5), "id"),
        (lambda b, d: b.decide(None), "context"),
        (lambda b, d: b.decide_batch([X, X], ids=[1, 1]), "id"),
        (lambda b, d: b.decide_batch([X, X], allowed=[["a"]]), "allowed"),
        (lambda b, d: b.advise(d, ["z"]), "actions"),
        (lambda b, d: b.advise(d, ["A"]), 'but there is "a"'),
        (lambda b, d: b.advise(d, ["a"], rejected=["a"]), "rejected"),
        (lambda b, d: b.advise(d, ["a"], expert=3), "expert"),
        (lambda b, d: b.advise_batch([d, d], ["a", "b"]), "twice"),
        (lambda b, d: b.reward(d, "good"), "reward"),
        (lambda b, d: b.reward(d, 1, played="z"), "played"),
        (lambda b, d: b.reward(d, 1, correct="z"), "correct"),
        (lambda b, d: b.reward_batch([d, "unknown"], [1, 1]), "unknown"),
        (lambda b, d: b.add_action("a"), "action"),
        (lambda b, d: b.remove_action("z"), "action"),
        (lambda b, d: b.set_gate("first:0.1"), "horizon"),
        (lambda b, d: b.fit([1]), "data"),
    ],
)
def test_a_refused_call_names_its_argument_and_changes_nothing(call, named):
    bandit = cbhf.Bandit(["a", "b", "c"], gate="always")
    decision = bandit.decide(X)
    before = bandit.to_bytes()
    with pytest.raises((ValueError, TypeError), match=named):
        call(bandit, decision)
    assert bandit.to_bytes() == before


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"actions": 0}, "actions"),
        ({"actions": []}, "actions"),
        ({"actions": "abc"}, "actions"),
        ({"actions": ["a", "a"]}, "twice"),
        ({"actions": 10**12}, "actions"),
        ({"agent": "linucb:beta=1"}, "beta"),
        ({"agent": object()}, "agent"),
        ({"gate": "budget:1.5"}, "share"),
        ({"gate": "budget:60/fortnight"}, "fortnight"),
        ({"gate": "entropy"}, "threshold"),
        ({"feedback": "nudge"}, "teach, ar, rm"),
        ({"feedback": "teach:trust=0"}, "trust"),
        ({"seed": -1}, "seed"),
        ({"default_reward": 1}, "reward_after"),
        ({"reward_after": "soon"}, "reward_after"),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, named):
    with pytest.raises((ValueError, TypeError), match=named):
        cbhf.Bandit(**{"actions": 3, **settings})


def test_looks_change_nothing():
    (contexts, right), bandit = clusters(50), cbhf.Bandit(5)
    play(bandit, contexts, right)
    before = bandit.to_bytes()
    for look in (bandit.scores, bandit.best, bandit.probabilities, bandit.belief, bandit.entropy):
        look({"never": "seen"})
    bandit.assess(contexts), bandit.questions(), bandit.stats()
    assert bandit.to_bytes() == before


@pytest.mark.parametrize("now", [float("nan"), float("inf"), "noon"])
def test_a_clock_that_gives_no_time_is_refused_and_expires_nothing(now):
    bandit, _ = recorded(reward_after=60, default_reward=1.0, clock=(clock := Clock()))
    decision, before = bandit.decide(X), bandit.to_bytes()
    clock.now = now
    for call in (lambda: bandit.decide(X), lambda: bandit.reward(decision, 0), bandit.expire):
        with pytest.raises(ValueError, match="clock"):
            call()
    assert bandit.to_bytes() == before


@pytest.mark.parametrize("agent", ["softmax", "bootstrap-ts", "tamer"])
@pytest.mark.parametrize("huge", [1e6, 1e308, -1e308])
def test_one_huge_reward_does_not_stop_learning(agent, huge):
    (contexts, right), bandit = clusters(1500), cbhf.Bandit(5, agent, "never")
    play(bandit, contexts[:100], right[:100])
    bandit.reward(bandit.decide(contexts[0]), huge)
    play(bandit, contexts[100:1000], right[100:1000])
    assert np.mean(bandit.assess(contexts[1000:]).best == right[1000:]) > 0.9


def test_an_action_played_outside_the_allowed_ones_is_learned_as_any_other():
    narrow, wide = cbhf.Bandit(4, gate="never"), cbhf.Bandit(4, gate="never")
    for bandit, allowed in [(narrow, [0]), (wide, [0, 3])]:
        for _ in range(30):
            bandit.reward(bandit.decide(X, allowed), 1.0, played=3)
    assert narrow.scores(X) == pytest.approx(wide.scores(X), rel=0.2)


def test_a_batch_above_max_open_takes_its_rewards():
    bandit = cbhf.Bandit(3, gate="never", max_open=10)
    bandit.reward_batch(bandit.decide_batch([X] * 25), np.ones(25))
    assert (bandit.stats()["rewards"], bandit.stats()["expired"]) == (25, 0)


def test_a_batch_too_long_for_one_call_of_the_agent_decides_as_single_calls_do():
    one, many = (cbhf.Bandit(50_000, gate="budget:0.2", horizon=50) for _ in range(2))
    singles = [one.decide(X)[1:] for _ in range(50)]
    assert singles == [decision[1:] for decision in many.decide_batch([X] * 50)]


def test_a_question_keeps_numpy_values_as_what_they_are():
    bandit = cbhf.Bandit(3, gate="always")
    bandit.decide({"amount": np.int64(5), "tags": {"new"}})
    bandit.decide_batch(np.array(["card lost"]))
    assert [q.context for q in bandit.questions()] == [{"amount": 5, "tags": ["new"]}, "card lost"]


def test_a_feedback_that_fails_while_all_is_forgotten_leaves_a_working_bandit():
    class Failing:
        def play(self, offer):
            return None

        def teach(self, evidence):
            raise KeyError

    bandit = cbhf.Bandit(3, gate="always", feedback=Failing())
    first, second = bandit.decide(X), bandit.decide(X)
    with pytest.raises(KeyError):
        bandit.forget_open()
    assert bandit.questions() == [second]
    with pytest.raises(cbhf.errors.DecisionExpiredError):
        bandit.reward(first, 1.0)


@pytest.mark.parametrize("feedback", ["teach", "ar", "rm"])
def test_a_correction_after_the_reward_teaches_though_nothing_was_asked(feedback):
    bandit = cbhf.Bandit(30, gate="never", feedback=feedback)
    decisions = [bandit.decide("card lost", allowed=range(29)) for _ in range(10)]
    bandit.reward_batch(decisions, [0.0] * 10)
    bandit = cbhf.Bandit.from_bytes(bandit.to_bytes())
    for decision in decisions:
        assert bandit.advise(decision, 29) == decision
    assert bandit.best("card lost") == 29
    with pytest.raises(ValueError, match="its advice already"):
        bandit.advise(decisions[0].id, 29)


def test_only_the_last_thousand_closed_decisions_take_advice():
    bandit = cbhf.Bandit(2, gate="never")
    decisions = bandit.decide_batch(np.ones((1001, 1)))
    bandit.reward_batch(decisions, np.zeros(1001))
    bandit.advise(decisions[1].id, 0)
    with pytest.raises(ValueError, match="complete or expired"):
        bandit.advise(decisions[0].id, 0)


def test_a_batch_of_advice_that_closes_one_decision_still_reaches_the_oldest_closed():
    bandit = cbhf.Bandit(2, gate="always")
    closed = bandit.decide_batch(np.ones((1000, 1)), ask=False)
    asked = bandit.decide([1.0])
    bandit.reward_batch([*closed, asked], np.zeros(1001))
    bandit.advise_batch([asked, closed[0]], [[0], [0]])
    assert bandit.stats()["answers"] == 2
