import numpy as np
import pytest

from cbhf.questions import CHUNK, Queue, uncertainty
from cbhf.service.engine import Engine
from cbhf.service.origin import Origin

pytestmark = pytest.mark.both_stores


def ids(client, query=""):
    return [question["id"] for question in client.ok("GET", f"/questions?{query}")]


def test_two_experts_never_get_the_same_question_even_with_one_token(serve):
    api = serve()
    ann, ben = api.for_new("ann"), api.for_new("ben")
    for id in "abc":
        api.decide(id=id)
    held = [ids(ann), ids(ben), ids(ann, "seat=phone"), ids(ben, "seat=phone")]
    assert held == [["a"], ["b"], ["c"], []]
    assert ids(ann) == ["a"]
    assert ben.post("/decisions/a/advice", json={"actions": ["cards"]}).status_code == 409
    assert [one["held_by"] for one in api.ok("GET", "/questions")] == ["ann", "ben", "ann"]


def test_an_abandoned_question_returns_and_a_renewed_one_does_not(serve, clock):
    api = serve(queue=Queue(lease=60))
    ann, ben = api.for_new("ann"), api.for_new("ben")
    api.decide(id="a")
    for _ in range(3):
        assert ids(ann) == ["a"]
        clock.now += 59
        assert ids(ben) == []
    clock.now += 2
    assert (ids(ben), ids(ann)) == (["a"], [])


def test_a_skipped_question_goes_to_someone_else(serve):
    api = serve()
    ann, ben = api.for_new("ann"), api.for_new("ben")
    api.decide(id="a")
    assert ids(ann) == ["a"]
    ann.ok("POST", "/questions/a/skip")
    assert (ids(ann), ids(ben)) == ([], ["a"])


def test_a_stale_question_expires_and_is_refunded(serve, clock):
    api = serve(gate="budget:1", answer_within="1h")
    asked = [id for id in map(str, range(20)) if api.decide(id=id)["ask"]]
    assert api.stats()["budget"]["spent"] == len(asked) > 0
    clock.now += 3600
    assert ids(api) == []
    assert api.stats()["budget"]["spent"] == 0
    late = api.for_new("ann").post(f"/decisions/{asked[0]}/advice", json={"actions": ["cards"]})
    assert late.status_code == 410
    assert api.reward(asked[0])["question"] == "expired"


def test_questions_follow_present_uncertainty_and_are_dropped_once_sure(serve):
    api = serve(queue=Queue(sure=0.8), agent="softmax")
    api.decide("my purse was stolen", id="learned")
    api.decide("an unusual request", id="new")
    assert ids(api) == ["learned", "new"]
    for lesson in range(30):
        for text, right in ("my purse was stolen", "cards"), ("wrong invoice total", "billing"):
            api.advise(api.decide(text)["id"], right)
        if lesson == 0:
            assert ids(api) == ["new", "learned"]
    assert ids(api) == ["new"]
    assert api.ok("GET", "/decisions/learned")["question"] == "dropped"
    assert api.stats()["dropped_questions"] == 1


def test_one_answer_does_not_empty_the_queue(serve):
    api = serve(queue=Queue(sure=0.5))
    for id in "abc":
        api.decide(f"Dear team, with kind regards and my best wishes: {id}", id=id)
    api.advise("a", "cards")
    assert sorted(ids(api)) == ["b", "c"]


def test_a_question_whose_actions_are_all_gone_is_dropped(serve):
    api = serve()
    api.decide(id="a", allowed=["cards"])
    api.decide(id="b", allowed=["billing", "cards", "fraud"])
    api.ok("DELETE", "/actions/cards")
    (question,) = api.ok("GET", "/questions")
    assert (question["id"], question["allowed"]) == ("b", ["billing", "fraud"])
    api.advise("b", "fraud")
    api.decide(id="c", allowed=["fraud"])
    api.ok("DELETE", "/actions/fraud")
    assert ids(api) == []


def test_a_full_queue_never_stops_decisions(serve):
    api = serve(queue=Queue(most=2))
    assert [api.decide(id=id)["ask"] for id in "abc"] == [True, True, False]
    api.advise("a", "cards")
    assert api.decide()["ask"]


def test_a_long_queue_is_ranked_a_part_at_a_time_until_all_of_it_is_in_order(store, monkeypatch):
    monkeypatch.setattr("cbhf.questions.queue._RANKING_SECONDS", 0)
    texts = [f"ticket {number % 7} of kind {number % 11}" for number in range(3 * CHUNK)]
    with Engine.open(store, Origin(actions=["a", "b"], gate="always")) as engine:
        for number, text in enumerate(texts):
            engine.decide(text, id=str(number))
        engine.advise(engine.decide("ticket 3").id, ["a"])
        doubts = uncertainty(engine.bandit.assess(texts).belief)
        for calls in (1, 2, 3):
            ranked = engine.questions(len(texts))
            assert sum(one.entropy != one.asked_entropy for one in ranked) == calls * CHUNK
        assert [int(one.id) for one in ranked] == np.argsort(-doubts, kind="stable").tolist()


def test_a_long_list_has_each_question_with_its_likeliest_actions(serve):
    api = serve(actions=[f"queue {number}" for number in range(12)])
    api.advise(api.decide("ticket 0")["id"], "queue 7")
    for number in range(2 * CHUNK + 1):
        api.decide(f"ticket {number}")
    listed, bandit = api.ok("GET", "/questions"), api.engine.bandit
    assert len({question["id"] for question in listed}) == 2 * CHUNK + 1
    for question in listed:
        beliefs = zip(bandit.actions, bandit.belief(question["context"]).tolist(), strict=True)
        best = sorted(beliefs, key=lambda pair: -pair[1])[:9]
        assert [tuple(one.values()) for one in question["likeliest"]] == best
