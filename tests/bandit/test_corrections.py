import json
from datetime import UTC, datetime

import numpy as np
import pytest

import cbhf
from cbhf import errors, events
from worlds import CORE_AGENTS, Clock, Recorder, clusters

CONTEXTS, RIGHT = clusters(500)
TEST = slice(300, None)


def answer(bandit, rows, expert="ann", shift=0):
    for row in rows:
        decision = bandit.decide(CONTEXTS[row], id=row)
        bandit.advise(decision.id, (int(RIGHT[row]) + shift) % 5, expert=expert)


def accuracy(bandit, right=RIGHT):
    return np.mean(np.array(bandit.assess(CONTEXTS[TEST]).best) == right[TEST])


@pytest.mark.parametrize("agent", CORE_AGENTS)
def test_after_a_retraction_it_is_as_good_as_a_twin_that_never_had_those_answers(agent):
    bandit, twin = (cbhf.Bandit(5, agent, "always") for _ in range(2))
    for each in (bandit, twin):
        answer(each, range(100))
    answer(bandit, range(100, 300), "bob", shift=1)
    assert bandit.retract(expert="bob") == 200
    assert accuracy(bandit) >= accuracy(twin) - 0.01 > 0.9
    assert bandit.stats()["answers"] == 100


def test_a_retraction_repairs_a_model_that_knows_more_than_the_store_holds():
    wide = np.tile(CONTEXTS, 1000 // CONTEXTS.shape[1])
    rows = np.arange(4200) % 300
    bandit = cbhf.Bandit(5, "softmax", "always", "teach:trust=false")
    bandit.fit(cbhf.Dataset(wide[rows], np.eye(5)[RIGHT[rows]]))
    assert bandit.stats()["examples"] < len(rows)
    decisions = bandit.decide_batch(wide[:300])
    bandit.advise_batch(decisions, ((RIGHT[:300] + 1) % 5).tolist())
    spoiled = np.mean(bandit.assess(wide[TEST]).best == RIGHT[TEST])
    bandit.retract(decisions)
    assert spoiled < 0.9 < np.mean(bandit.assess(wide[TEST]).best == RIGHT[TEST])


def test_a_retraction_takes_the_answers_that_meet_every_condition():
    bandit = cbhf.Bandit(5, gate="always", clock=(clock := Clock()))
    start = clock.now
    for row in range(10):
        answer(bandit, [row], "ann" if row % 2 else "bob")
        clock.now += 1
    assert bandit.retract([0, 1, "unknown"], expert="ann") == 1
    assert bandit.retract(expert="bob", since=start + 4, until=start + 8) == 2
    assert bandit.retract(since=datetime.fromtimestamp(start + 9, UTC)) == 1
    assert bandit.retract([]) == 0
    for row in (1, 4, 6, 9):
        bandit.advise(row, 0)
    for row in (0, 2, 3, 5, 7, 8):
        with pytest.raises(errors.AlreadyAnsweredError):
            bandit.advise(row, 0)


@pytest.mark.parametrize("state", ["open", "closed", "forgotten"])
def test_a_changed_answer_takes_the_place_of_the_first(state):
    bandit = cbhf.Bandit(["billing", "cards", "fraud"], gate="always")
    bandit.advise((decision := bandit.decide("it was stolen")).id, "billing")
    if state == "closed":
        bandit.expire(decision)
    if state == "forgotten":
        bandit.forget_open()
    for action in ("fraud", "cards"):
        bandit.change_answer(decision, action, expert="kim")
        assert (bandit.best("it was stolen"), bandit.stats()["answers"]) == (action, 1)
    assert bandit.retract(expert="kim") == 1


def test_a_decision_of_which_nothing_is_left_takes_an_answer_with_its_context():
    bandit = cbhf.Bandit(["billing", "cards", "fraud"])
    with pytest.raises(errors.UnknownDecisionError):
        bandit.change_answer("T-1", "fraud")
    bandit.change_answer("T-1", "fraud", context="it was stolen")
    assert bandit.best("it was stolen") == "fraud"
    assert bandit.erase("T-1")


@pytest.mark.parametrize("agent", [*CORE_AGENTS, Recorder()])
@pytest.mark.parametrize("steps", range(4))
def test_an_erased_context_is_nowhere_in_the_file(agent, steps):
    bandit = cbhf.Bandit(["a", "b"], agent, "always")
    decision = bandit.decide("my IBAN is DE89370400", id="T-1")
    assert b"DE89370400" in bandit.to_bytes()
    later = [lambda: bandit.advise("T-1", "b"), lambda: bandit.reward(decision, 1.0)]
    for step in [*later, bandit.forget_open][:steps]:
        step()
    assert bandit.erase(decision)
    assert b"DE89370400" not in bandit.to_bytes()
    assert (bandit.stats()["open"], bandit.stats()["examples"] <= 2) == (0, True)
    assert not bandit.erase("T-1")
    with pytest.raises(errors.UnknownDecisionError):
        bandit.change_answer("T-1", "a")


def test_an_erased_context_is_nowhere_in_the_file_after_the_store_has_dropped_it():
    bandit, context = cbhf.Bandit(["a", "b"], gate="always"), np.float32([61234.5, 1987, 3.25])
    bandit.advise(bandit.decide(context, id="T-1"), "a")
    for _ in range(2100):
        bandit.advise(bandit.decide(np.full(2000, 0.5)), "a")
    bandit.forget_open()
    assert bandit.stats()["examples"] < 2100
    assert context.tobytes() in bandit.to_bytes()
    assert bandit.erase("T-1")
    assert context.tobytes() not in bandit.to_bytes()
    assert not bandit.erase("T-1")


def test_an_erased_example_no_longer_counts():
    bandit, twin = (cbhf.Bandit(5, gate="always") for _ in range(2))
    answer(bandit, range(3))
    bandit.erase([0, 1, 2])
    assert bandit.scores(CONTEXTS[0]) == pytest.approx(twin.scores(CONTEXTS[0]))


@pytest.mark.parametrize(
    ("into", "after"), [("new", ["new", 2, 3, 4]), (1, [1, 2, 3, 4]), (4, [2, 3, 4])]
)
def test_merged_actions_lose_nothing_and_their_open_decisions_follow(into, after):
    bandit = cbhf.Bandit(5, gate="always")
    answer(bandit, range(200))
    early = bandit.decide(CONTEXTS[0], allowed=[0])
    bandit.merge_actions([0, 1], into=into)
    assert bandit.actions == after
    best = bandit.assess(CONTEXTS[TEST]).best
    right = [into if label < 2 else label for label in RIGHT[TEST]]
    assert np.mean([a == b for a, b in zip(best, right, strict=True)]) > 0.95
    assert [question.action for question in bandit.questions()] == [into]
    bandit.advise(early.id, 0)
    bandit.reward(early, 1.0)


def test_a_fallback_that_is_merged_stays_the_fallback():
    bandit = cbhf.Bandit(["a", "misc"], fallback="other")
    bandit.merge_actions("other", into="misc")
    assert bandit.fallback == "misc"


def test_each_correction_is_one_event_that_a_replica_can_follow():
    bandit = cbhf.Bandit(5, gate="always")
    answer(bandit, range(30))
    replica = cbhf.Bandit.from_bytes(bandit.to_bytes())
    bandit.on_event = (journal := []).append
    bandit.retract([3, 4], by="kim")
    bandit.change_answer(5, 0, by="kim")
    bandit.change_answer("old", 0, context=CONTEXTS[40].tolist(), by="kim")
    bandit.erase(list(range(6, 16)), by="kim")
    bandit.merge_actions([0, 1], "both", by="kim")
    assert [event.by for event in journal] == ["kim"] * 5
    for event in journal:
        replica.apply(events.from_dict(json.loads(json.dumps(event.to_dict()))))
    assert replica.to_bytes() == bandit.to_bytes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b: b.retract(expert="ann"), "cannot unlearn"),
        (lambda b: b.change_answer(0, 1), "cannot unlearn"),
        (lambda b: b.merge_actions([0, 1], "both"), "cannot unlearn"),
        (lambda b: b.retract(), "say which"),
        (lambda b: b.retract(since="monday"), "since"),
        (lambda b: b.change_answer(0, 9), "no action 9"),
        (lambda b: b.change_answer(0, 1, rejected=1), "advised too"),
        (lambda b: b.merge_actions([], "none"), "actions"),
        (lambda b: b.merge_actions([0, 9], 0), "no action 9"),
        (lambda b: b.erase(None), "id"),
    ],
)
def test_a_correction_that_is_refused_says_why_and_changes_nothing(call, message):
    bandit = cbhf.Bandit(5, Recorder(), "always")
    answer(bandit, range(3))
    bandit.on_event, before = (journal := []).append, bandit.to_bytes()
    with pytest.raises((ValueError, TypeError), match=message):
        call(bandit)
    assert (journal, bandit.to_bytes()) == ([], before)
