"""Finding decisions, and retracting, changing, erasing, renaming and merging."""

import json
import random
import re

import pytest

import cbhf
from cbhf.journal.stores import read_bandit
from cbhf.service import corrections, versions
from cbhf.service.engine import Engine
from cbhf.service.log import read_log
from cbhf.service.origin import Origin
from service.traffic import all_bytes

pytestmark = pytest.mark.both_stores

ACTIONS = ["billing", "cards", "fraud"]


def found(client, query=""):
    return [one["id"] for one in client.ok("GET", f"/decisions?{query}")["decisions"]]


def best(api, text):
    action = api.ok("POST", "/predictions", {"context": text})["action"]
    assert read_bandit(api.store).best(text) == action
    return action


def test_decisions_are_found_by_date_action_expert_and_text_a_page_at_a_time(serve, clock):
    api = serve()
    for id, context, allowed in [
        ("a", "Ärger mit 100% [x]", "billing"),
        ("b", {"text": 'my "card"'}, "cards"),
        ("c", "hello", "cards"),
    ]:
        api.decide(context, id=id, allowed=[allowed], display={"customer": f"Mr {id}{id}"})
        clock.now += 86_400  # From 2027-01-15 08:00 UTC.
    api.advise("c", "fraud", expert="ann", act=False)
    for query, ids in {
        "": "cba",
        "since=2027-01-16": "cb",
        "since=1800000001&until=2027-01-17T09:00%2B01:00": "b",
        "action=cards": "cb",
        "action=fraud": "c",
        "expert=ann": "c",
        "text=äRGER": "a",
        "text=%25 [x]": "a",
        'text="card"': "b",
        "text=mr cc": "c",
        "text=*": "",
    }.items():
        assert found(api, query) == list(ids), query
    page = api.ok("GET", "/decisions?limit=2")
    assert page["decisions"][1]["context"] == {"text": 'my "card"'}
    last = api.ok("GET", f"/decisions?limit=2&before={page['next']}")
    assert ([one["id"] for one in last["decisions"]], last["next"]) == (["a"], None)
    assert api.get("/decisions?expret=ann").status_code == 422


@pytest.mark.parametrize("which", [{"expert": "mallory"}, {"since": 1_800_000_060}])
def test_retracted_answers_leave_the_model_and_the_log(serve, clock, which):
    api = serve()
    api.advise(api.decide(id="good")["id"], "cards", expert="ann")
    clock.now += 60
    for number in range(20):
        api.advise(api.decide(id=number)["id"], "billing", expert="mallory")
    assert best(api, "my card is lost") == "billing"
    assert api.ok("POST", "/retractions", which)["retracted"] == 20
    assert api.ok("POST", "/retractions", which)["retracted"] == 0
    api.advise(0, "billing", expert="mallory")  # A late retry must not teach it again.
    assert best(api, "my card is lost") == "cards"
    assert read_log(api.store)["expert"].drop_nulls().to_list() == ["ann"]
    assert api.ok("GET", "/decisions/0")["retracted_at"] == clock.now
    assert api.advise(0, "cards", expert="ann")["retracted_at"] is None
    assert api.post("/retractions", json={}).status_code == 422
    assert api.post("/retractions", json={"id": "none"}).status_code == 404


def test_experts_see_change_and_retract_only_their_own_recent_answers(serve, clock):
    api = serve()
    ann, ben = api.for_new("ann"), api.for_new("ben")
    ann.advise(api.decide("hello", id="old")["id"], "fraud")
    clock.now += 8 * 86_400
    ann.advise(api.decide(id="a")["id"], "billing")
    ben.advise(api.decide("wrong invoice", id="b")["id"], "billing")
    assert (found(ann), found(ben, "expert=ann")) == (["a"], ["b"])
    for id in "b", "old":
        assert ann.put(f"/decisions/{id}/advice", json={"actions": ["cards"]}).status_code == 403
        assert ann.post("/retractions", json={"id": id}).status_code == 403
    assert ann.post("/retractions", json={"expert": "ann"}).status_code == 403
    assert ann.ok("PUT", "/decisions/a/advice", {"actions": ["cards"]})["advice"] == ["cards"]
    assert best(api, "my card is lost") == "cards"
    assert ben.ok("POST", "/retractions", {"id": "b"})["retracted"] == 1
    changes = api.ok("GET", "/changes")["changes"]
    assert [(one["kind"], one["by"]) for one in changes] == [
        ("retracted", "ben"),
        ("answer_changed", "ann"),
    ]
    assert "my card" not in json.dumps(changes)


def test_an_owner_corrects_a_decision_that_the_bandit_has_long_forgotten(serve):
    api = serve(gate="never")
    api.reward(api.decide(id="a")["id"], 0)
    api.ok("PUT", "/model", content=cbhf.Bandit(ACTIONS).to_bytes())
    assert api.put("/decisions/a/advice", json={"actions": ["x"]}).status_code == 422
    api.ok("PUT", "/decisions/a/advice", {"actions": ["fraud"]})
    assert best(api, "my card is lost") == "fraud"


def test_an_erased_decision_is_in_no_byte_of_the_store_and_does_not_come_back(serve):
    api, text = serve(), "zanzibar owes quokka"
    for _ in range(3):
        api.advise(api.decide()["id"], "cards")
    api.decide(text, id="a", display={"name": "Xavier Qwerty"})
    api.decide(text, id="waiting")
    api.advise("a", "fraud")
    kept = api.ok("POST", "/versions")["number"]
    exported = read_bandit(api.store).to_bytes()
    assert best(api, text) == "fraud"
    assert text.encode() in all_bytes(api.store)
    for id in "a", "waiting", "a":
        api.ok("DELETE", f"/decisions/{id}")
    for request, content in [
        ("GET /health", b""),
        (f"POST /versions/{kept}/restore?relearn=true", b""),
        ("PUT /model", exported),
    ]:
        api.ok(*request.split(), content=content)
        assert best(api, text) == "cards"
        assert not [word for word in (b"zanzibar", b"Qwerty") if word in all_bytes(api.store)]
    assert api.post("/decisions", json={"context": text, "id": "a"}).status_code == 410
    assert api.post("/decisions/a/reward", json={"reward": 1}).status_code == 410
    assert (api.ok("GET", "/questions"), len(found(api)), len(read_log(api.store))) == ([], 3, 3)
    assert api.delete("/decisions/none").status_code == 404


@pytest.mark.sqlite_only
def test_erasure_leaves_no_stale_copy_however_the_rows_have_grown(store, clock):
    """With the text beside the columns that change, SQLite leaves copies where it moved a row."""
    draw, origin = random.Random(0), Origin(actions=ACTIONS, agent="softmax", gate="periodic:50")
    with Engine.open(store, origin, clock=clock) as engine:
        engine.journal.db.execute("PRAGMA synchronous = OFF")
        for number in range(4000):
            clock.now += 1
            padding = "." * draw.choice([10, 100, 300, 5000 * (number % 9 == 0)])
            engine.decide(f"secret{number:04}x {padding}", id=str(number), display=number)
            if number >= 50 and number % 7:
                engine.reward(str(number - 50), number % 2)
            if number % 20 == 0:
                engine.commit()
            if number % 1500 == 0:
                versions.keep(engine.maintenance, "requested")
        engine.commit()
        corrections.erase_older(engine.maintenance, engine.find("3000").time)
        left = set(map(int, re.findall(rb"secret(\d{4})x", all_bytes(store))))
        assert left == set(range(3000, 4000))
        assert engine.journal.find("0") is None, "old rows are deleted, not only blanked"
        assert engine.decide("hello").number == 4000
    assert len(read_log(store)) == 1001


def test_keep_erases_decisions_once_they_are_that_old(serve, clock, until, monkeypatch):
    monkeypatch.setattr("cbhf.service.runtime.HOUSEKEEPING_SECONDS", 0.01)
    api = serve(keep=1000)
    api.decide("zanzibar", id="old")

    def erased():
        clock.now += 5
        return api.get("/decisions/old").status_code == 410

    clock.now += 900
    api.decide(id="new")
    until(erased)
    until(lambda: b"zanzibar" not in all_bytes(api.store))
    assert found(api) == ["new"]


def test_an_erasure_that_a_crash_cut_short_is_finished_at_the_next_start(store, monkeypatch):
    with Engine.open(store, Origin(actions=ACTIONS, gate="always")) as engine:
        engine.decide("zanzibar", id="a")
        versions.keep(engine.maintenance, "requested")
        with monkeypatch.context() as patch:
            patch.setattr(corrections, "finish_pending", lambda _: None)
            corrections.erase(engine.maintenance, "a")
    assert b"zanzibar" in all_bytes(store)
    with Engine.open(store):
        assert b"zanzibar" not in all_bytes(store)


def test_renaming_and_merging_lose_nothing_and_the_history_follows(serve):
    api = serve(actions=[*ACTIONS, "loans"])
    for text, right in ("lost card", "cards"), ("wrong invoice", "billing"), ("theft", "fraud"):
        api.advise(api.decide(text, id=right, allowed=ACTIONS)["id"], right)
    api.decide("hello", id="open", allowed=["cards", "billing"])
    api.ok("PATCH", "/actions/fraud", {"name": "security"})
    merged = api.ok("POST", "/merges", {"actions": ["cards", "billing"], "into": "payments"})
    assert sorted(merged["actions"]) == ["loans", "payments", "security"]
    texts = "lost card", "wrong invoice", "theft"
    assert [best(api, text) for text in texts] == ["payments", "payments", "security"]
    assert api.ok("GET", "/questions")[0]["allowed"] == ["payments"]
    for _ in "first", "retried":
        assert api.reward("cards", played="cards")["played"] == "payments"
        assert api.decide("hello", id="open", allowed=["cards", "billing"])["action"] == "payments"
    assert api.reward("open")["played"] == "payments"
    assert set(found(api, "action=payments")) >= {"open", "billing", "cards"}
    assert found(api, "action=cards") == found(api, "action=billing") == []
    log = read_log(api.store)
    assert log["advice"].to_list() == ['["payments"]', '["payments"]', '["security"]', None]
    assert (log["allowed"][0], log["retired"][-1]) == ('["payments","security"]', "[]")
    assert api.patch("/actions/loans", json={"name": "security"}).status_code == 409
    assert api.patch("/actions/none", json={"name": "x"}).status_code == 404


def test_every_change_says_who_made_it(serve):
    api = serve()
    olga = api.for_new("olga", "owner")
    api.decide(id="a")
    olga.ok("POST", "/actions", {"action": "loans"})
    olga.ok("PATCH", "/actions/loans", {"name": "credit"})
    olga.ok("POST", "/merges", {"actions": ["credit", "cards"], "into": "cards"})
    olga.ok("DELETE", "/actions/fraud")
    olga.ok("PUT", "/gate", {"gate": "never"})
    olga.ok("PUT", "/learning", {"enabled": False})
    olga.ok("DELETE", "/decisions/a")
    olga.ok("POST", "/versions/1/restore")
    olga.ok("PUT", "/model", content=cbhf.Bandit(ACTIONS).to_bytes())
    page = api.ok("GET", "/changes?limit=5")
    changes = page["changes"] + api.ok("GET", f"/changes?before={page['next']}")["changes"]
    assert [one["by"] for one in changes] == ["olga"] * 9
    assert len({one["kind"] for one in changes}) == 9
