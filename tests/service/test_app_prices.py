"""Experts with prices, over HTTP."""

from cbhf.pricing import Profile


def held(api):
    return [one["id"] for one in api.ok("GET", "/questions?seat=s&limit=20")]


def ask(api, id, expert, **profile):
    """Make a question for this expert, by listing nobody else."""
    api.ok("PUT", "/experts", {"experts": {expert: {"price": 2, **profile}}})
    assert api.decide(id=id)["addressee"] == expert


def test_each_person_is_given_only_the_questions_that_are_meant_for_them(serve):
    api, everything = serve(), ["billing", "cards", "fraud"]
    ask(api, "for-team", "team")
    ask(api, "for-ann", "ann", actions=everything)
    experts = {"team": 1, "ann": {"price": 2, "actions": everything}}
    api.ok("PUT", "/experts", {"experts": experts})
    ann, bob = api.for_new("ann"), api.for_new("bob")
    assert [one.ok("GET", "/session")["waiting"] for one in (ann, bob, api)] == [1, 1, 2]
    refused = bob.post("/decisions/for-ann/advice", json={"actions": ["fraud"]})
    assert (refused.status_code, "is for 'ann'" in refused.text) == (409, True)
    assert (held(ann), held(bob)) == (["for-ann"], ["for-team"])
    assert bob.advise("for-team", "cards")["expert"] == "bob"


def test_prices_are_read_back_and_spending_reaches_the_figures(serve):
    api = serve(experts={"team": 1.5, "ann": Profile(9, ["fraud"])})
    assert api.ok("GET", "/experts")["experts"] == {
        "team": {"price": 1.5, "actions": None},
        "ann": {"price": 9, "actions": ["fraud"]},
    }
    api.decide(allowed=["billing", "cards"])
    assert api.stats()["spending"]["total"] == 1.5
    assert 'cbhf_expert_cost{bandit="default",expert="team"} 1.5' in api.get("/metrics").text
    for bad in {"team": -1}, {"ann": {"price": 1, "actions": ["x"]}}, {"llm": "gpt"}:
        assert api.put("/experts", json={"experts": bad}).status_code == 422
    assert set(api.ok("GET", "/experts")["experts"]) == {"team", "ann"}


def test_the_saving_counts_the_decisions_of_earlier_models(serve):
    api = serve(experts={"team": 1.5}, gate="periodic:2")
    for id in range(10):
        if api.decide(id=id)["ask"]:
            api.advise(id, "cards", act=False)
        api.reward(id)
    api.ok("POST", "/versions/1/restore")
    spending = api.stats()["spending"]
    assert (spending["total"], spending["always_asking"]) == (5 * 1.5, 10 * 1.5)
