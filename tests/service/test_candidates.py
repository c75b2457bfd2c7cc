"""Candidates and rankings, over HTTP."""

import pytest

from cbhf.client import Client

ARTICLES = {"a17": {"title": "rates are falling", "words": 900}, "b2": "a week in chess", "c": None}


@pytest.fixture
def api(serve):
    return serve(actions=None, candidates=True)


def test_a_ranking_takes_the_rewards_of_any_of_its_items_once(api):
    news = Client(api.url, api.token, trust_env=False)
    decision = news.decide(None, candidates=ARTICLES, top=2, id="n", alternatives=3)
    first, second = decision.ranking
    assert (decision.action, len(decision.probabilities)) == (first, 2)
    assert set(decision.alternatives) == set(ARTICLES)
    assert news.decide(None, candidates=ARTICLES, top=2, id="n").ranking == decision.ranking
    for _ in range(2):
        news.reward(decision, {first: 0, second: 1})
    assert api.ok("GET", "/decisions/n")["rewards"] == {first: 0, second: 1}
    assert api.post("/decisions/n/reward", json={"reward": {second: 0}}).status_code == 409


def test_the_expert_sees_the_candidates_and_the_answer_carries_over_to_new_ones(api):
    api.decide("chess", candidates=ARTICLES, id="n")
    (question,) = api.for_new("ann").ok("GET", "/questions")
    assert {one["id"]: one["features"] for one in question["candidates"]} == ARTICLES
    assert {one["action"] for one in question["likeliest"]} == set(ARTICLES)
    api.advise("n", "b2")
    new = {"x": "ten soups", "y": "a year in chess"}
    assert api.ok("POST", "/predictions", {"context": "chess", "candidates": new})["action"] == "y"
    assert api.ok("GET", "/decisions")["decisions"][0]["candidates"] == question["candidates"]
    assert api.ok("GET", "/explanations/n")["action"] == "b2"
    assert api.ok("GET", "/unfamiliar") == {"groups": []}


def test_a_batch_has_candidates_for_each_item_and_numbers_stay_numbers(api):
    items = [{"context": "a", "candidates": ids, "top": 2} for ids in ([1, 2, 3], [7, 8])]
    _, last = api.ok("POST", "/decisions/batch", {"decisions": items})["decisions"]
    assert sorted(last["ranking"]) == [7, 8]
    assert api.reward(last["id"], {"7": 1, "8": 0})["rewards"] == {"7": 1, "8": 0}


def test_bad_candidates_are_refused_and_change_nothing(api):
    api.decide("a", candidates=["x", "y"], id="n")
    before = api.stats()
    for path, body, words in [
        ("/decisions", {"context": "a"}, "candidates"),
        ("/decisions", {"context": "a", "candidates": {}}, "candidates"),
        ("/decisions", {"context": "a", "candidates": ["x", "x"]}, "twice"),
        ("/decisions", {"context": "a", "candidates": ["x"], "top": 0}, "top"),
        ("/decisions/n/reward", {"reward": {"z": 1}}, "z"),
        ("/decisions/n/reward", {"reward": {}}, "reward"),
        ("/decisions/n/advice", {"actions": ["z"]}, "z"),
        ("/actions", {"action": "z"}, "candidates"),
    ]:
        response = api.post(path, json=body)
        assert (response.status_code, words in response.text) == (422, True), response.text
    assert api.stats() == before


def test_fixed_actions_are_ranked_and_an_experts_choice_goes_first(serve):
    api = serve()
    ranking = api.decide(id="a", top=2)["ranking"]
    answered = api.advise("a", ranking[1])
    assert (answered["ranking"], answered["probabilities"]) == (ranking[::-1], None)
    assert "ranking" not in api.decide()
    assert api.post("/decisions", json={"context": "a", "candidates": ["x"]}).status_code == 422
