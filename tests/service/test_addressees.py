"""Questions to experts who have prices: passing on, charging, declining and the spending cap."""

import io

import pytest

import cbhf
from cbhf.errors import OverBudgetError
from cbhf.service import corrections, figures, versions
from cbhf.service.engine import Engine
from cbhf.service.errors import ConflictError
from cbhf.service.log import read_log
from cbhf.service.origin import Origin

pytestmark = pytest.mark.both_stores

ACTIONS = ["billing", "cards", "fraud", *(f"queue {number}" for number in range(20))]
"""So many that a new bandit is doubtful enough for the team to be worth its price."""
PRICES = {"llm": 0.01, "team": 1.0}
TEXT = "my card is lost"


@pytest.fixture
def engine(store, clock):
    origin = Origin(actions=ACTIONS, gate="always", experts=PRICES, answer_within="1h")
    with Engine.open(store, origin, clock=clock) as engine:
        yield engine


def passed_on(engine):
    """The id of a question that the model has answered with "billing", and the team is to check."""
    for number in range(300):
        record = engine.decide(f"{TEXT} {number}")
        action = "billing" if record.addressee == "llm" else "cards"
        if engine.advise(record.id, [action], expert=record.addressee).question == "open":
            return record.id
    return pytest.fail("no answer was passed on")


def test_a_question_that_is_passed_on_takes_one_answer_from_each_expert(engine, store):
    id = passed_on(engine)
    before = figures.stats(engine)["answers"]
    assert [(one.id, one.expert) for one in engine.questions(9)] == [(id, "team")]
    with pytest.raises(ConflictError):
        engine.advise(id, ["fraud"], expert="llm")
    for _ in "first", "retried":
        engine.advise(id, ["billing"], expert="llm")
        record = engine.advise(id, ["cards"], expert="bob")
    assert [one[:2] for one in record.answers] == [("llm", ["billing"]), ("bob", ["cards"])]
    assert (record.question, record.cost) == ("answered", 1.01)
    assert (figures.stats(engine)["answers"], engine.questions(9)) == (before + 1, [])
    corrections.rename_action(engine.maintenance, "billing", "bills")
    assert engine.find(id).answers[0].advice == ["bills"]
    assert read_log(store)["cost"].sum() == pytest.approx(
        engine.bandit.stats()["spending"]["total"]
    )


@pytest.mark.parametrize("end", ["abstention", "refusal", "expiry"])
def test_the_first_answer_counts_if_no_other_comes_also_after_a_change_of_model(engine, clock, end):
    id = passed_on(engine)
    versions.upload(engine.maintenance, io.BytesIO(cbhf.Bandit(ACTIONS).to_bytes()))
    assert (engine.bandit.question(id).decision.expert, engine.bandit.similar(TEXT)) == ("team", [])
    if end == "abstention":
        engine.advise(id, expert="bob")
    elif end == "refusal":
        engine.decline(id, "team")
    else:
        clock.now += 3600
        engine.tick()
    record = engine.find(id)
    assert (record.question, record.expert, record.advice) == ("answered", "llm", '["billing"]')
    assert [one.source for one in engine.bandit.similar(TEXT)] == ["llm"]


def test_a_declined_question_is_free_for_its_next_addressee_and_keeps_its_charge(engine):
    engine.models.add("llm")
    id = engine.decide(TEXT).id
    assert (engine.questions(9), engine.has_free("llm")) == ([], True)
    assert [one.id for one in engine.claim_for("llm", ("llm", "a"), 9, 60)] == [id]
    assert engine.claim_for("llm", ("llm", "b"), 9, 60) == []
    for amount in 0.5, 0.02:
        engine.charge(id, amount)
    for _ in "first", "retried":
        record = engine.decline(id, "llm")
    assert (record.question, record.addressee, record.cost) == ("open", "team", 0.02)
    assert [one.id for one in engine.questions(1, ("bob", ""))] == [id]
    engine.commit()
    spending = engine.bandit.stats()["spending"]
    engine.reload()
    assert engine.bandit.stats()["spending"] == spending


def test_a_spending_cap_holds_through_a_change_of_model(engine):
    id = engine.decide(TEXT).id
    engine.set_gate("spend:10/day")
    engine.charge(id, 9.0)
    engine.advise(id, ["cards"], expert="llm")
    spending = engine.bandit.stats()["spending"]
    versions.restore(engine.maintenance, 1)
    engine.reload()
    assert engine.bandit.stats()["spending"] == spending
    assert spending["left"] <= 1


def test_a_spending_cap_holds_across_replicas(postgres_url, clock):
    origin = Origin(actions=ACTIONS, gate="always", experts=PRICES)
    with (
        Engine.open(postgres_url, origin, clock=clock) as first,
        Engine.open(postgres_url, clock=clock) as second,
    ):
        ids = [first.decide(TEXT).id for _ in range(2)]
        first.set_gate("spend:10/day")
        first.charge(ids[0], 6.0)
        assert len(first.claim_for("llm", ("llm", "first"), 1, 60)) == 1
        first.commit()
        with pytest.raises(OverBudgetError):
            second.charge(ids[1], 6.0)
        assert [one.id for one in second.claim_for("llm", ("llm", "second"), 9, 60)] == ids[1:]
        second.commit()
