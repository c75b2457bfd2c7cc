"""Rounds that bring their own candidates, through every step of the live bandit."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import cbhf
from cbhf import _core, events
from cbhf.errors import AlreadyRewardedError, UnknownActionError, UnknownDecisionError

AGENTS = ["auto", "linucb", "bootstrap-ts:replicates=3"]
ITEMS = {"a17": {"topic": "sport", "price": 9.5}, 2: "a quiet film", "c": [0.5, 1], "d": None}


def busy(bandit, rounds=40):
    """Ranks, answers and rewards, and leaves some decisions open."""
    for round in range(rounds):
        decision = bandit.decide({"hour": round % 5}, candidates=ITEMS, top=1 + round % 3)
        if decision.ask and round % 7:
            decision = bandit.advise(decision, [2], rejected=["c"], expert="ann")
        if round % 4:
            bandit.reward(decision, {id: float(id == 2) for id in decision.ranking})


@pytest.mark.parametrize("agent", AGENTS)
def test_stored_events_and_a_saved_file_give_the_same_bandit(agent):
    bandit, replica = (cbhf.Bandit(None, agent, "periodic:3") for _ in range(2))
    journal = []
    bandit.on_event = lambda event: journal.append(json.dumps(event.to_dict()))
    busy(bandit)
    for entry in journal:
        replica.apply(events.from_dict(json.loads(entry)))
    assert replica.to_bytes() == bandit.to_bytes()
    loaded = pickle.loads(pickle.dumps(bandit))
    assert loaded.questions() == bandit.questions() != []
    busy(bandit), busy(loaded)
    assert np.array_equal(*(one.scores({"hour": 1}, candidates=ITEMS) for one in (bandit, loaded)))


def test_an_event_holds_the_decision_and_its_candidates():
    bandit, heard = cbhf.Bandit(), []
    bandit.on_event = heard.append
    decision = bandit.decide(candidates=ITEMS, top=3)
    bandit.reward(decision, {decision.ranking[2]: 1, decision.ranking[1]: 0})
    assert (heard[0].decision, heard[0].offered) == (decision, ITEMS)
    assert (heard[1].played, heard[1].others) == (decision.ranking[1], [[decision.ranking[2], 1]])
    replica = cbhf.Bandit()
    replica.replay(None, decision, candidates=ITEMS)
    replica.reward(decision, {decision.ranking[2]: 1, decision.ranking[1]: 0})
    assert np.array_equal(*(one.scores(None, candidates=ITEMS) for one in (bandit, replica)))


def test_the_expert_sees_the_candidates_and_their_choice_goes_first():
    bandit = cbhf.Bandit(gate="always")
    decision = bandit.decide("tonight", candidates=ITEMS, top=3)
    (question,) = bandit.questions()
    assert (question.context, question.candidates) == ("tonight", ITEMS | {"c": None})
    (left_out,) = set(ITEMS) - set(decision.ranking)
    after = bandit.advise(decision, [left_out])
    assert after.ranking == (left_out, *decision.ranking[:2])
    assert after.probabilities == (None, None, None)
    assert bandit.best("tonight", candidates=ITEMS) == left_out


def test_a_rejected_candidate_gives_way_to_another():
    bandit = cbhf.Bandit(gate="always")
    decision = bandit.decide(candidates=["a", "b"])
    assert bandit.advise(decision, rejected=[decision.action]).action != decision.action


def test_the_gate_reads_the_belief_over_this_rounds_candidates():
    bandit = cbhf.Bandit(gate="entropy:1")
    few, many = (bandit.decide(candidates=range(count)) for count in (2, 30))
    assert (few.ask, many.ask) == (False, True)
    assert (few.entropy, many.entropy) == pytest.approx(np.log([2, 30]))


def test_a_doubtful_answer_about_candidates_is_passed_on():
    bandit = cbhf.Bandit(gate="always", experts={"cheap": 0.001, "dear": 0.01})
    decision = bandit.decide("tonight", candidates=ITEMS)
    while decision.ask:
        decision = bandit.advise(decision, ["d"], expert=decision.expert)
    assert (decision.action, bandit.questions()) == ("d", [])


def test_retracting_and_erasing_unlearn():
    bandit, offer = cbhf.Bandit(gate="never"), ["x1", "x2"]
    untaught = bandit.scores("hello", candidates=offer)
    decision = bandit.decide("hello", candidates=offer, top=2)
    bandit.advise(decision.id, ["x2"], expert="ann")
    assert bandit.explain("hello", candidates=offer).examples[0].actions == ["x2"]
    bandit.change_answer(decision, ["x1"], expert="ann")
    assert bandit.explain("hello", candidates=offer).action == "x1"
    assert bandit.retract(expert="ann") == 1
    assert np.array_equal(bandit.scores("hello", candidates=offer), untaught)
    bandit.reward(decision, {"x1": 0, "x2": 1})
    assert bandit.erase(decision)
    assert np.array_equal(bandit.scores("hello", candidates=offer), untaught)
    assert b"x2" not in bandit.to_bytes()
    with pytest.raises(UnknownDecisionError):
        bandit.change_answer(decision, ["x1"], context="hello")


def test_an_answer_can_be_changed_once_only_its_example_is_left():
    bandit = cbhf.Bandit(gate="never", max_open=1)
    first = bandit.decide("hello", candidates=["x1", "x2"])
    bandit.advise(first.id, ["x1"])
    for _ in range(3):
        bandit.decide(candidates=["other"])
    bandit.change_answer(first, ["x2"])
    assert bandit.best("hello", candidates=["x1", "x2"]) == "x2"
    bandit.change_answer("long gone", ["y2"], context="bye", candidates=["y1", "y2"])
    assert bandit.best("bye", candidates=["y1", "y2"]) == "y2"


def test_advice_after_the_reward_is_kept_with_all_candidates():
    bandit, offer = cbhf.Bandit(gate="never"), ["x1", "x2", "x3"]
    decision = bandit.decide("hello", candidates=offer)
    bandit.reward(decision, 0, played="x3")
    bandit.advise(decision.id, ["x2"])
    bandit.advise(bandit.decide("other", candidates=["y", "z"]), ["y"], expert="ann")
    bandit.retract(expert="ann")
    assert bandit.scores("hello", candidates=offer).argsort().tolist() == [2, 0, 1]


@pytest.mark.parametrize("kind", ["candidates", "features"])
def test_a_file_of_version_3_still_opens(kind):
    """Each was saved after `busy`, or the same rounds with `ITEMS` as its actions' features."""
    bandit = cbhf.Bandit.load(Path(__file__).parent / "saved" / f"{kind}-v3.cbhf")
    offer = {"candidates": ITEMS} if kind == "candidates" else {}
    assert bandit.best({"hour": 1}, **offer) == 2
    question = bandit.questions()[0]
    assert bandit.advise(question, ["d"]).ranking[0] == "d"


def test_a_batch_is_decided_and_assessed_as_its_rounds_are():
    offers = [ITEMS, ["one", "two"], {"only": None}]
    contexts, one, other = ["a", None, {"x": 1}], cbhf.Bandit(), cbhf.Bandit()
    busy(one), busy(other)
    found = one.assess(contexts, candidates=offers)
    assert np.array_equal(
        found.scores[1], [*one.scores(None, candidates=offers[1]), *[-np.inf] * 2]
    )
    assert found.best[2] == "only"
    batch = one.decide_batch(contexts, candidates=offers, top=2)
    singles = [other.decide(x, candidates=c, top=2) for x, c in zip(contexts, offers, strict=True)]
    assert [decision[1:] for decision in batch] == [decision[1:] for decision in singles]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, ValueError, "each call must bring some"),
        ({"candidates": {}}, ValueError, "there are 0"),
        ({"candidates": dict.fromkeys(range(_core.MAX_CANDIDATES + 1))}, ValueError, "1 to 100000"),
        ({"candidates": ["a", "a"]}, ValueError, "'a' is listed twice"),
        ({"candidates": "abc"}, TypeError, "a dict from ids"),
        ({"candidates": [{"price": 1}]}, TypeError, "a dict from ids"),
        ({"candidates": {1.5: "x"}}, TypeError, "candidates: expected a string"),
        ({"candidates": {"a": [np.nan]}}, ValueError, 'candidate "a": value 0'),
        ({"candidates": {"a": 3}}, TypeError, 'candidate "a" is of type int'),
        ({"candidates": ["a"], "allowed": ["a"]}, ValueError, "allowed: this bandit has no"),
        ({"candidates": ["a"], "top": 0}, ValueError, "top must be at least 1"),
        ({"candidates": ["a"], "top": True}, TypeError, "top must be a whole number"),
    ],
)
def test_a_bad_round_is_refused_and_changes_nothing(arguments, error, message):
    bandit = cbhf.Bandit()
    before = bandit.to_bytes()
    with pytest.raises(error, match=message):
        bandit.decide("hello", **arguments)
    assert bandit.to_bytes() == before


def test_answers_and_rewards_can_name_only_that_rounds_candidates():
    bandit = cbhf.Bandit()
    decision, _ = bandit.decide(candidates=["a", "b"], top=2), bandit.decide(candidates=["c"])
    before = bandit.to_bytes()
    for call in (
        lambda: bandit.advise(decision, ["c"]),
        lambda: bandit.reward(decision, {"a": 1, "c": 0}),
        lambda: bandit.reward(decision, 1, played="c"),
        lambda: bandit.reward(decision, 1, correct="c"),
    ):
        with pytest.raises(UnknownActionError, match='no candidate "c"'):
            call()
    for rewards in ({}, {"a": 1, "b": np.nan}, {"c": 1}):
        with pytest.raises(ValueError, match="reward"):
            bandit.reward(decision, rewards)
    assert bandit.to_bytes() == before
    bandit.reward(decision, {"b": 1})
    with pytest.raises(AlreadyRewardedError):
        bandit.reward(decision, {"a": 1})


def test_a_bandit_has_either_actions_or_candidates():
    with pytest.raises(ValueError, match="has actions of its own"):
        cbhf.Bandit(["a"]).decide("hello", candidates=["a"])
    with pytest.raises(ValueError, match="each decision brings candidates"):
        cbhf.Bandit().add_action("a")
    with pytest.raises(ValueError, match="need a list of actions"):
        cbhf.Bandit(fallback="other")
    with pytest.raises(ValueError, match="made without features="):
        cbhf.Bandit(["a"]).add_action("b", features="text")


@pytest.mark.parametrize("agent", ["softmax", "kernel", "tamer", "lints", "diagonal-linucb"])
def test_any_other_agent_refuses_by_name(agent):
    for arguments in ({}, {"actions": ["a"], "features": {}}):
        with pytest.raises(ValueError, match=f"agent {agent} takes neither candidates"):
            cbhf.Bandit(agent=agent, **arguments)


class MeansById:
    """An agent of one's own, which knows each id's mean reward."""

    explore = 0.2

    def __init__(self):
        self.rewards = {}

    def score_candidates(self, offer):
        assert offer.context.shape == (1, offer.candidates.shape[1])
        return [np.mean(self.rewards.get(str(id), [0.5])) for id in offer.ids]

    def learn_candidates(self, offer, lesson):
        if lesson.shown is not None:
            self.rewards.setdefault(str(offer.ids[lesson.shown]), []).append(lesson.reward)

    def state(self):
        return self.rewards

    def restore(self, state):
        self.rewards = state


def test_an_agent_of_ones_own_takes_candidates_and_actions_with_features():
    bandit = cbhf.Bandit(agent=MeansById())
    busy(bandit)
    loaded = cbhf.Bandit.from_bytes(bandit.to_bytes(), agent=MeansById)
    assert loaded.scores("x", candidates=[2, "a17", "new"]).tolist() == [1, 0, 0.5]
    assert loaded.probabilities("x", candidates=[2, "new"]) == pytest.approx([0.9, 0.1])
    fixed = cbhf.Bandit(["a", "b", "c"], MeansById(), features={"a": "text"})
    fixed.reward(fixed.decide("x", allowed=["b", "c"], top=2), {"b": 0, "c": 1})
    assert fixed.scores("x").tolist() == [0.5, 0, 1]
    with pytest.raises(ValueError, match="MeansById is for candidates"):
        cbhf.Bandit(["a"], MeansById())
