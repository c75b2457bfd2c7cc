"""Confidence, audits and reasons, as the API shows them."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

import cbhf
from cbhf.journal.stores import read_bandit
from cbhf.service import figures
from cbhf.service.engine import Engine
from cbhf.service.log import read_log
from cbhf.service.origin import Origin

pytestmark = pytest.mark.both_stores

ACTIONS = ["billing", "cards", "fraud"]
TEXTS = ["my invoice is wrong", "my card is lost", "someone stole my money"]


def test_replies_the_log_and_the_metrics_have_the_bandits_confidence(serve):
    api, twin, expected = serve(), cbhf.Bandit(ACTIONS, gate="always"), []
    for number in range(12):
        reply, decision = api.decide(TEXTS[number % 3]), twin.decide(TEXTS[number % 3])
        assert reply["confidence"] == decision.confidence
        expected.append(decision.confidence)
        api.advise(reply["id"], ACTIONS[number % 3])
        twin.advise(decision, ACTIONS[number % 3])
    prediction, found = api.ok("POST", "/predictions", {"context": "hi"}), twin.assess(["hi"])
    assert prediction["confidence"] == found.confidence[0]
    assert prediction["familiarity"] == found.familiarity[0]
    assert read_log(api.store)["confidence"].to_list() == expected
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for one in families for s in one.samples}
    assert samples["cbhf_confidence_sum", "default"] == pytest.approx(sum(expected))
    assert samples["cbhf_confidence_bucket", "default", "0.5"] == sum(p <= 0.5 for p in expected)


def test_an_audit_hides_the_bandits_choice_and_its_answer_measures_accuracy(serve):
    api = serve(gate="accuracy:0.9")
    for number in range(1000):
        decision = api.decide(TEXTS[number % 3])
        if decision["audit"]:
            break
        if decision["ask"]:
            api.advise(decision["id"], ACTIONS[number % 3])
    ann = api.for_new("ann")
    (question,) = ann.ok("GET", "/questions")
    assert (question["id"], question["audit"]) == (decision["id"], True)
    assert (question["action"], question["likeliest"], question["similar"]) == (None, [], [])
    ann.advise(question["id"], ACTIONS[number % 3])
    stats = api.stats()
    assert stats["accuracy"]["checks"] == 1
    assert stats["accuracy"] == stats["days"][-1]["accuracy"]
    assert stats["accuracy"] == read_bandit(api.store).stats()["accuracy"]


def test_each_day_keeps_its_last_figures(store, clock):
    with Engine.open(store, Origin(actions=ACTIONS, gate="never"), clock=clock) as engine:
        for _ in range(4):
            engine.decide("hello")
            figures.keep_day(engine)
            clock.now += 43_200  # From 2027-01-15 08:00 UTC.
        days = [(day["date"], day["decisions"]) for day in figures.stats(engine)["days"]]
    assert days == [("2027-01-15", 2), ("2027-01-16", 4), ("2027-01-17", 4)]


def test_a_decision_is_explained_by_past_cases_and_strange_ones_are_grouped(serve):
    api = serve(fallback="other")
    for text, right in list(zip(TEXTS, ACTIONS, strict=True)) * 3:
        api.advise(api.decide(text)["id"], right)
    api.decide("the card is lost", id="a/1")
    reasons = api.ok("GET", "/explanations/a/1")
    assert (reasons["action"], reasons["examples"][0]["context"]) == ("cards", TEXTS[1])
    (question,) = api.for_new("ann").ok("GET", "/questions")
    assert question["similar"][0]["actions"] == ["cards"]
    for number in range(4):
        api.decide(f"pizza delivery tonight {number}", id=number)
    assert {one["id"] for one in api.ok("GET", "/unfamiliar")["groups"][0]} == set("0123")
    assert api.ok("GET", "/session")["fallback"] == "other"
