"""Uploading, restoring, freezing and repairing the model."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cbhf
from cbhf.journal.interface import Version
from cbhf.journal.locations import shown
from cbhf.journal.stores import open_for_tokens, read_bandit
from cbhf.service import corrections, figures, versions
from cbhf.service.engine import Engine
from cbhf.service.maintenance import Maintenance, thinned
from cbhf.service.origin import Origin

pytestmark = pytest.mark.both_stores

ACTIONS = ["billing", "cards", "fraud"]
TEXTS = ["my invoice is wrong", "my card is lost", "someone stole my money"]


@pytest.fixture
def clean(tmp_path):
    cbhf.Bandit(ACTIONS).fit(cbhf.Dataset(TEXTS, ACTIONS)).save(file := tmp_path / "clean.cbhf")
    return file


def spoil(api, clock):
    """Wrong answers, to decisions that stay open because they get no reward."""
    clock.now += 60
    for number in range(30):
        api.decide(TEXTS[number % 3], id=number)
        api.advise(number, ACTIONS[(number + 1) % 3], act=False)
    assert choices(api) == ["cards", "fraud", "billing"]


def choices(api):
    """The best action for each text, which a restart must give too."""
    live = [api.ok("POST", "/predictions", {"context": text})["action"] for text in TEXTS]
    assert read_bandit(api.store).assess(TEXTS).best == live
    return live


@pytest.mark.parametrize("relearn", [False, True])
@pytest.mark.parametrize("way", ["upload", "restore"])
def test_a_clean_model_learns_past_answers_again_only_if_asked(serve, clock, clean, way, relearn):
    api = serve(file=clean, gate="always")
    spoil(api, clock)
    if way == "upload":
        reply = api.ok("PUT", f"/model?relearn={relearn}", content=clean.read_bytes())
    else:
        reply = api.ok("POST", f"/versions/1/restore?relearn={relearn}")
    assert (reply["carried"], reply["closed"]) == (30, 0)
    assert choices(api) == (["cards", "fraud", "billing"] if relearn else ACTIONS)
    if not relearn:
        assert (
            api.engine.bandit.scores(TEXTS[0]) == cbhf.Bandit.load(clean).scores(TEXTS[0])
        ).all()
        for number in range(30):
            api.reward(number, 1, played=ACTIONS[number % 3])
        assert choices(api) == ACTIONS


def test_relearning_goes_by_the_order_of_events_where_their_times_are_equal(store, clock):
    with Engine.open(store, Origin(actions=ACTIONS, gate="always"), clock=clock) as engine:
        for text, right in zip(TEXTS, ACTIONS, strict=True):
            engine.decide(text, id=right)
        engine.advise("billing", ["billing"])
        engine.advise("fraud", ["cards"])
        kept = versions.keep(engine.maintenance, "requested").number
        corrections.change_answer(engine.maintenance, "fraud", ["fraud"])
        engine.advise("cards", ["cards"])
        later = versions.keep(engine.maintenance, "requested").number
        for number in kept, later:
            versions.restore(engine.maintenance, number, relearn=True)
            assert engine.bandit.assess(TEXTS).best == ACTIONS
            examples = engine.bandit.explain(" ".join(TEXTS), 9).examples
            taught = [one.actions for one in examples if one.source == "expert"]
            assert sorted(taught) == [[action] for action in ACTIONS], "each is learned once"


def test_each_decision_names_its_version_and_an_upload_can_be_undone(serve, clock, clean):
    api = serve(file=clean, gate="always")
    spoil(api, clock)
    api.for_new("olga", "owner").ok("PUT", "/model", content=clean.read_bytes())
    listed = api.ok("GET", "/versions")["versions"]
    assert [(one["number"], one["reason"], one["by"]) for one in listed] == [
        (3, "upload", "olga"),
        (2, "before upload", "olga"),
        (1, "start", None),
    ]
    assert (api.ok("GET", "/decisions/0")["version"], api.decide()["version"]) == (1, 3)
    api.ok("POST", "/versions/2/restore")
    assert choices(api) == ["cards", "fraud", "billing"]
    assert api.post("/versions/99/restore").status_code == 404
    assert api.ok("POST", "/versions") == api.ok("POST", "/versions")


def test_a_restored_version_has_todays_actions_and_no_retracted_answer(serve, clock, clean):
    api = serve(file=clean, gate="always")
    spoil(api, clock)
    spoilt = api.ok("POST", "/versions")["number"]
    api.ok("POST", "/retractions", {"expert": "owner"})
    api.ok("PATCH", "/actions/cards", {"name": "payments"})
    api.ok("POST", "/actions", {"action": "loans"})
    reply = api.ok("POST", f"/versions/{spoilt}/restore")
    assert reply["actions"] == ["billing", "payments", "fraud", "loans"]
    assert choices(api) == ["billing", "payments", "fraud"]


def test_a_frozen_model_records_answers_and_stays_frozen_through_an_upload(serve, clean):
    api = serve(file=clean, gate="always")
    api.ok("PUT", "/learning", {"enabled": False})
    api.ok("PUT", "/model", content=clean.read_bytes())
    for _ in range(10):
        api.advise(api.decide(TEXTS[0])["id"], "fraud")
    assert (choices(api), api.stats()["answers"], api.stats()["learning"]) == (ACTIONS, 10, False)
    api.ok("PUT", "/learning", {"enabled": True})
    for _ in range(10):
        api.advise(api.decide(TEXTS[0])["id"], "fraud")
    assert choices(api)[0] == "fraud"


@pytest.mark.parametrize(
    "slow", ["PUT /model", "POST /versions", "POST /retractions", "DELETE /decisions/first"]
)
def test_requests_go_on_during_slow_work_and_the_new_model_has_them(serve, monkeypatch, slow):
    api, reached, go_on = serve(), threading.Event(), threading.Event()
    api.advise(api.decide(id="first")["id"], "billing")
    store_model, calls = Maintenance.store_model, []

    def held_up(self, model):
        calls.append(model)
        # An upload first keeps the model that it replaces.
        if len(calls) == (2 if slow == "PUT /model" else 1):
            reached.set()
            assert go_on.wait(60)
        return store_model(self, model)

    monkeypatch.setattr(Maintenance, "store_model", held_up)
    monkeypatch.setattr(api.server.runtime, "_snapshot_due_at", float("inf"))
    body = cbhf.Bandit(["cards", "loans"]).to_bytes() if "model" in slow else b'{"id": "first"}'
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(api.ok, *slow.split(), content=body)
        assert reached.wait(60)
        for id in "ab":
            api.decide("a loan for a house", id=id, allowed=["cards", "fraud"])
        api.advise("a", "cards", act=False)
        api.reward("first", 0, played="billing")
        assert api.get("/health").is_success
        assert not work.done()
        go_on.set()
        work.result()
    assert [question["id"] for question in api.ok("GET", "/questions")] == ["b"]
    assert api.reward("a", 1, played="cards")["outcome"] == "rewarded"
    live, restarted = api.engine.bandit, read_bandit(api.store)
    assert live.best("a loan for a house") == "cards"
    assert live.scores("a loan").tolist() == restarted.scores("a loan").tolist()


def test_old_versions_are_thinned_out_so_that_every_age_keeps_one():
    kept = []
    for hour in range(1000):
        kept = thinned([*kept, Version(hour, "", "hourly", None, hour * 3600, 0, 0)], 10)
    ages = [999 - version.number for version in kept]
    assert (len(ages), ages[0], ages[-2:]) == (10, 999, [1, 0])
    assert all(any(low <= age < 6 * low for age in ages) for low in (2, 12, 72))


def damage(store, models):
    with open_for_tokens(store) as journal:
        edit = "UPDATE models SET content = substr(content, 1, 99) WHERE model = ?"
        journal._write_each(edit, [[model] for model in models])
        journal.commit()


def test_a_damaged_snapshot_gives_way_to_the_last_good_version_and_the_history(store, clock):
    with Engine.open(store, Origin(actions=ACTIONS, gate="always"), clock=clock) as engine:
        for text, right in zip(TEXTS, ACTIONS, strict=True):
            versions.keep(engine.maintenance, "requested")
            clock.now += 60
            engine.advise(engine.decide(text, id=right).id, [right])
        engine.decide("hello", id="waiting")
        engine.set_gate("periodic:3")
    with Engine.open(store, clock=clock) as engine:
        damaged = engine.journal.snapshot().model, engine.journal.versions()[-1].model
    damage(store, damaged)
    with Engine.open(store, clock=clock) as engine:
        (note,) = engine.notes
        assert shown(store) in note
        assert "Version 2 is used" in note
        assert engine.bandit.assess(TEXTS).best == ACTIONS
        assert (list(engine.queue.open), str(engine.bandit.settings.gate)) == (
            ["waiting"],
            engine.gate,
        )
        engine.reward("billing", 1.0)
    with Engine.open(store, clock=clock) as engine:
        assert engine.notes == []
        everything = [engine.journal.snapshot(), *engine.journal.versions()]
    damage(store, [one.model for one in everything])
    with pytest.raises(ValueError, match=re.escape(f"cbhf fit {shown(store)}")), Engine.open(store):
        pass


@pytest.mark.parametrize("gate", ["spend:20/day", "spend:20", "budget:20/day"])
def test_repairing_a_damaged_snapshot_gives_nothing_back_that_was_spent(store, clock, gate):
    def play(engine, rounds):
        for number in range(rounds):
            clock.now += 1
            if (record := engine.decide(f"ticket {number}")).question and number % 4:
                engine.charge(record.id, 0.75)
                if number % 4 == 1:
                    engine.decline(record.id)
                else:
                    engine.advise(record.id, ["cards"])
        return figures.stats(engine)["spending"], engine.bandit.credit

    origin = Origin(actions=ACTIONS, gate=gate, experts={"team": 0.5})
    with Engine.open(store, origin, clock=clock) as engine:
        early, _ = play(engine, 10)
        versions.keep(engine.maintenance, "requested")
        spent, credit = play(engine, 600)
    assert spent["total"] > early["total"] + 1
    with Engine.open(store, clock=clock) as engine:
        damaged = engine.journal.snapshot().model
    damage(store, [damaged])
    with Engine.open(store, clock=clock) as engine:
        assert "Version 2 is used" in engine.notes[0]
        assert play(engine, 0) == (spent, pytest.approx(credit, abs=0.01))
