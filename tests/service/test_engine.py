import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbhf
from cbhf.journal.stores import read_bandit
from cbhf.questions import Queue
from cbhf.service import corrections, figures, versions
from cbhf.service.engine import DecisionRequest, Engine
from cbhf.service.log import read_log
from cbhf.service.origin import Origin

pytestmark = pytest.mark.both_stores

ACTIONS = ["billing", "cards", "fraud"]
TEXTS = ["my invoice is wrong", "my card is lost", "someone stole my money", "hello"]
ALWAYS = Origin(actions=ACTIONS, gate="always")


def swap(engine, bandit):
    """Gives how many open decisions the bandit took over, and how many were closed."""
    return versions.upload(engine.maintenance, io.BytesIO(bandit.to_bytes()))[1:]


def picture(engine):
    """All that a restart must bring back."""
    bandit = engine.bandit
    return (
        bandit.actions,
        bandit.assess(TEXTS).scores.tolist(),
        {**figures.stats(engine), "budget": None, "timeline": None},
        sorted(engine.queue.open),
    )


steps = st.tuples(
    st.sampled_from(
        ["decide"] * 4
        + ["advise", "reward"] * 2
        + ["pass", "ask", "add", "remove", "gate", "save", "swap"]
        + ["retract", "change", "rename", "merge", "restore", "freeze"]
    ),
    st.integers(0, 11),
    st.sampled_from([*ACTIONS, "loans"]),
)


@pytest.mark.parametrize("agent", ["auto", "linucb"])
@given(steps=st.lists(steps, min_size=15, max_size=50))
def test_recovery_gives_back_exactly_what_was_in_memory(tmp_path_factory, agent, steps):
    now = [0.0]
    limits = {"reward_after": 100, "default_reward": 0.0, "answer_within": 40}
    origin = Origin(actions=ACTIONS, agent=agent, gate="always", **limits)
    path = tmp_path_factory.mktemp("store") / "router.db"
    with Engine.open(path, origin, Queue(sure=0.5), lambda: now[0]) as engine:
        engine.journal.db.execute("PRAGMA synchronous = OFF")
        for kind, number, action in steps:
            id = str(engine.timeline.decisions - 1 - number % 4)
            now[0] += 30 if kind == "pass" else 1
            try:
                match kind:
                    case "decide":
                        allowed = [action, "cards"] if number > 8 else None
                        engine.decide(TEXTS[number % 4], allowed, str(engine.timeline.decisions))
                    case "advise":
                        engine.advise(id, [action], expert="ann", in_time=number > 5)
                    case "reward":
                        engine.reward(id, number % 2, action if number > 5 else None)
                    case "pass":
                        engine.tick()
                    case "ask":
                        engine.questions(1, ("ann", ""))
                    case "add":
                        engine.add_action(action)
                    case "remove":
                        engine.remove_action(action)
                    case "gate":
                        engine.set_gate(["always", "budget:60/day", "budget:0.5"][number % 3])
                    case "save":
                        engine.maintenance.snapshot()
                    case "swap":
                        swap(engine, cbhf.Bandit([action, "other"], agent))
                    case "retract":
                        corrections.retract(engine.maintenance, id)
                    case "change":
                        corrections.change_answer(engine.maintenance, id, [action])
                    case "rename":
                        corrections.rename_action(engine.maintenance, action, "loans")
                    case "merge":
                        corrections.merge_actions(engine.maintenance, [action, "fraud"], "fraud")
                    case "restore":
                        versions.restore(engine.maintenance, number % 3, relearn=number > 5)
                    case "freeze":
                        engine.set_learning(number > 5)
            except ValueError:
                pass
        engine.commit()
        before = picture(engine)
        engine.reload()
        assert picture(engine) == before
        log, stats = read_log(path), before[2]
        assert stats["decisions"] == len(log)
        assert stats["answers"] >= log["advice"].count()
        assert stats["rewards"] == log["reward"].count()
        assert stats["waiting"] == (log["question"] == "open").sum()
        assert stats["open"] == (log["outcome"].is_null() | (log["question"] == "open")).sum()


def test_the_service_decides_and_learns_as_a_plain_bandit_does(store):
    twin = cbhf.Bandit(ACTIONS, seed=3)
    for start in range(3):
        with Engine.open(store, Origin(actions=ACTIONS, seed=3)) as engine:
            for number in range(100):
                text, right = TEXTS[number % 3] + f" {start} {number}", ACTIONS[number % 3]
                record, decision = engine.decide(text), twin.decide(text)
                assert (record.action, record.question == "open") == (decision.action, decision.ask)
                if decision.ask:
                    engine.advise(record.id, [right], in_time=True)
                    decision = twin.advise(decision, [right])
                engine.reward(record.id, float(decision.action == right), decision.action)
                twin.reward(decision, float(decision.action == right))
    assert np.array_equal(read_bandit(store).scores(TEXTS[0]), twin.scores(TEXTS[0]))


@pytest.mark.sqlite_only
def test_a_restart_applies_the_recorded_action_and_never_decides_again(store):
    with Engine.open(store, ALWAYS) as engine:
        record = engine.decide(TEXTS[0])
        engine.commit()
        other = next(action for action in ACTIONS if action != record.action)
        edit = "UPDATE events SET events = json_set(events, '$[0].action', ?)"
        engine.journal.db.execute(edit, [other])
        engine.reload()
        assert [question.action for question in engine.bandit.questions()] == [other]


@pytest.mark.parametrize("small_file", [0, 2**30], ids=["from a copy", "from the live bandit"])
def test_after_a_snapshot_a_restart_has_no_event_to_apply(store, monkeypatch, small_file):
    monkeypatch.setattr("cbhf.service.maintenance._SMALL_FILE", small_file)
    monkeypatch.setattr("cbhf.journal.models.PART", 1000)
    monkeypatch.setattr("cbhf.journal.postgres._BATCHES_KEPT", 0)
    with Engine.open(store, Origin(actions=ACTIONS, gate="never")) as engine:
        for _ in range(20):
            engine.reward(engine.decide(TEXTS[0]).id, 1.0)
            engine.commit()
        before = picture(engine)
        engine.maintenance.snapshot()
        assert not engine.maintenance.has_new_events()
        assert len(list(engine.journal.events_after(0))) <= 1
        engine.reload()
        assert picture(engine) == before


def test_however_many_events_a_commit_has_they_are_deleted_a_thousand_at_a_time(store):
    with Engine.open(store, Origin(actions=ACTIONS, gate="never")) as engine:
        engine.decide_batch([DecisionRequest(TEXTS[0])] * 2500)
        engine.commit()
        assert [len(batch.events) for batch in engine.journal.events_after(0)] == [1000, 1000, 500]
        assert read_bandit(store).stats()["decisions"] == 2500


def test_a_clock_that_was_a_year_ahead_stops_neither_questions_nor_expiry(store, clock):
    origin = Origin(actions=ACTIONS, gate="budget:100/day", reward_after="1h")
    with Engine.open(store, origin, clock=clock) as engine:
        engine.decide(TEXTS[0], id="before")
        clock.now += 365 * 86_400
        with pytest.warns(RuntimeWarning, match="clock"):
            engine.decide(TEXTS[0])
        clock.now -= 365 * 86_400
        assert engine.reward("before", 1.0).outcome == "rewarded"
    with Engine.open(store, clock=clock) as engine:
        asked = 0
        for number in range(300):
            clock.now += 600
            asked += engine.decide(f"ticket {number}", id=str(number)).question is not None
        assert asked > 50
        assert engine.find("0").outcome == "expired"


def test_silence_becomes_the_default_reward_in_the_log_too(store, clock):
    origin = Origin(actions=ACTIONS, gate="always", reward_after="1h", default_reward=-1)
    with Engine.open(store, origin, clock=clock) as engine:
        id = engine.decide(TEXTS[0]).id
        clock.now += 3600
        engine.tick()
        with pytest.raises(cbhf.errors.DecisionExpiredError):
            engine.reward(id, 1.0)
    row = read_log(store).row(0, named=True)
    assert (row["reward"], row["outcome"], row["question"]) == (-1, "defaulted", "expired")


def test_a_swap_keeps_open_decisions_and_their_deadlines(store, clock):
    origin = Origin(actions=ACTIONS, gate="always", reward_after="1h")
    with Engine.open(store, origin, clock=clock) as engine:
        first, second = (engine.decide(TEXTS[1], ["cards"]).id for _ in range(2))
        clock.now += 3000
        engine.tick()
        assert swap(engine, engine.bandit) == (2, 0)
        assert swap(engine, cbhf.Bandit(["billing", "loans"])) == (2, 0)
        assert engine.bandit.actions == ["billing", "loans"]
        assert engine.reward(first, 1.0).played == "cards"
        clock.now += 600
        engine.tick()
        assert engine.find(second).outcome == "expired"


def test_a_swap_closes_what_the_new_model_cannot_read(store):
    vectors = cbhf.Bandit(ACTIONS).fit(cbhf.Dataset(np.eye(3), ACTIONS))
    with Engine.open(store, ALWAYS) as engine:
        text, _ = engine.decide(TEXTS[0]), engine.decide([1.0, 0.0, 0.0])
        assert swap(engine, vectors) == (1, 1)
        closed = engine.find(text.id)
        assert (closed.question, closed.outcome) == ("expired", "expired")
        assert len(engine.questions(10)) == 1


def test_a_rate_budget_is_kept_and_reported_through_idle_days_and_swaps(store, clock):
    with Engine.open(store, Origin(actions=ACTIONS, gate="budget:10/day"), clock=clock) as engine:

        def rush():
            for number in range(600):
                if (record := engine.decide(f"ticket {number}")).question:
                    engine.advise(record.id)
            return figures.stats(engine)["budget"]

        assert rush() == {"spent": 10, "credit": 0, "allowance": 10}
        swap(engine, cbhf.Bandit(ACTIONS))
        assert rush()["spent"] == 10
        clock.now += 43_200
        engine.tick()
        assert figures.stats(engine)["budget"]["credit"] == pytest.approx(5)
        clock.now += 30 * 86_400
        engine.tick()
        assert figures.stats(engine)["budget"]["credit"] <= 11
        assert 19 <= rush()["spent"] <= 21


def test_the_timeline_stays_short_and_adds_up(store):
    with Engine.open(store, Origin(actions=ACTIONS, gate="periodic:10")) as engine:
        for number in range(1001):
            engine.reward(engine.decide(TEXTS[0]).id, float(number >= 800))
        stats = figures.stats(engine)
    timeline = stats["timeline"]
    assert len(timeline) <= 128
    assert (timeline[-1]["decisions"], timeline[-1]["spent"]) == (1001, 101)
    assert all(point["reward"] == (point["decisions"] > 800) for point in timeline)
    assert stats["mean_reward"] == pytest.approx(201 / 1001)


def test_the_log_says_which_actions_there_were(store):
    with Engine.open(store, Origin(actions=[1, 2])) as engine:
        engine.decide("a")
        engine.add_action(3)
        engine.decide("b")
        engine.decide("c", [3])
    log = read_log(store)
    assert [text and json.loads(text) for text in log["allowed"]] == [[1, 2], None, [3]]
    assert log["action"][2] == "3"
