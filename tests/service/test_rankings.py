"""Candidates and rankings in the journal, the history and the queue of questions."""

import io
import json

import pytest

import cbhf
from cbhf.questions import likeliest
from cbhf.service import corrections, versions
from cbhf.service.engine import DecisionRequest, Engine
from cbhf.service.errors import ConflictError
from cbhf.service.log import read_log
from cbhf.service.origin import Origin

pytestmark = pytest.mark.both_stores

ITEMS = {1: {"colour": "red"}, 2: {"colour": "blue"}, "c": "green zanzibar"}


@pytest.fixture
def engine(store, clock):
    origin = Origin(candidates=True, gate="always", reward_after="1h", default_reward=0)
    with Engine.open(store, origin, clock=clock) as engine:
        yield engine


def test_a_restart_and_a_model_that_relearns_have_every_items_reward(engine, store):
    for number in range(30):
        (record,) = engine.decide_batch([DecisionRequest(None, candidates=ITEMS, top=3)])
        for _ in "first", "retried":
            engine.reward(record.id, {"1": 0, "2": 1, "c": 0})
        with pytest.raises(ConflictError):
            engine.reward(record.id, {"2": number})
    engine.commit()
    scores = engine.bandit.scores(None, candidates=ITEMS).tolist()
    engine.reload()
    assert engine.bandit.scores(None, candidates=ITEMS).tolist() == scores
    versions.upload(engine.maintenance, io.BytesIO(cbhf.Bandit().to_bytes()), relearn=True)
    assert engine.bandit.scores(None, candidates=ITEMS) == pytest.approx(scores, abs=0.1)
    assert engine.bandit.best(None, candidates=ITEMS) == 2
    row = read_log(store).row(0, named=True)
    assert json.loads(row["rewards"]) == {"1": 0, "2": 1, "c": 0}
    assert json.loads(row["candidates"]) == {str(id): one for id, one in ITEMS.items()}
    assert set(json.loads(row["ranking"])) == set(ITEMS)
    assert json.loads(row["probabilities"])[0] == row["probability"]


def test_an_id_stands_for_its_candidates_and_silence_rewards_every_ranked_item(engine, clock):
    record = engine.decide("hello", id="a", candidates=["lost_card", "invoice", 7], top=2)
    assert engine.decide("hello", id="a", candidates=["lost_card", "invoice", 7], top=2) == record
    with pytest.raises(ConflictError):
        engine.decide("hello", id="a", candidates=["lost_card", 7])
    with pytest.raises(ValueError, match="same for every"):
        engine.decide_batch([DecisionRequest("a", candidates=ITEMS, top=top) for top in (1, 2)])
    clock.now += 3600
    engine.tick()
    assert json.loads(engine.find("a").rewards) == [[one, 0] for one in json.loads(record.ranking)]


def test_each_question_suggests_its_own_candidates_and_its_answer_can_be_changed(engine):
    engine.decide("hello", id="few", candidates=["lost_card", "invoice"])
    engine.decide("hello", id="more", candidates=ITEMS)
    suggested = likeliest(engine.questions(9), engine.bandit)
    assert {id: {item for item, _ in top} for id, top in suggested.items()} == {
        "few": {"lost_card", "invoice"},
        "more": set(ITEMS),
    }
    assert likeliest([], engine.bandit) == {}
    engine.advise("more", [1])
    engine.reward("more", 0.0)
    versions.restore(engine.maintenance, 1)  # The bandit now knows nothing of this decision.
    corrections.change_answer(engine.maintenance, "more", ["c"])
    assert "zanzibar" not in str(list(engine.journal.changes()))
    assert engine.bandit.best("hello", candidates=ITEMS) == "c"


@pytest.mark.sqlite_only
def test_an_erased_decisions_candidates_are_in_no_byte_of_the_store(engine, store):
    def is_stored():
        return any(b"zanzibar" in file.read_bytes() for file in store.parent.iterdir())

    engine.decide("hello", id="a", candidates=ITEMS)
    versions.keep(engine.maintenance, "requested")
    assert is_stored()
    corrections.erase(engine.maintenance, "a")
    assert not is_stored()
