"""Finding decisions, and retracting, changing, erasing, renaming and merging."""

from cbhf.journal.stores import read_bandit

ACTIONS = ["billing", "cards", "fraud"]


def found(client, query=""):
    return [one["id"] for one in client.ok("GET", f"/decisions?{query}")["decisions"]]


def best(api, text):
    action = api.ok("POST", "/predictions", {"context": text})["action"]
    assert read_bandit(api.store).best(text) == action
    return action


def all_bytes(store):
    return b"".join(file.read_bytes() for file in store.parent.glob(f"{store.name}*"))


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
