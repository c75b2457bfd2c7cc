"""`cbhf serve` asks a language model itself, and leaves the rest to people."""

import threading

import pytest

from cbhf.experts import LLM
from llm.model_server import FAULTS, Request, forget_openai_settings, serving

PRICES = 2.0, 10.0
START = "--actions", "billing,cards,fraud", "--gate", "always", "--llm", "small"


@pytest.fixture
def model(monkeypatch):
    forget_openai_settings(monkeypatch)
    with serving() as running:
        yield running


def spending(api):
    return api.stats()["spending"]


def test_a_waiting_application_gets_the_models_answer(launch, model):
    api = launch(*START, "--llm-url", model.url, "--experts", "llm=0.002", "--llm-prices", "2,10")
    decision = api.decide("my wallet was stolen", wait=30)
    assert (decision["action"], decision["question"]) == ("fraud", "answered")
    assert spending(api)["total"] == pytest.approx(model.bill(PRICES))
    assert 'cbhf_llm_calls_total{expert="llm",outcome="answered"} 1' in api.get("/metrics").text


@pytest.mark.both_stores
def test_calls_run_together_and_people_get_those_that_fail(launch, model, until):
    released = threading.Event()
    model.reply = lambda request: released.wait(60) and FAULTS["refusal"](request)
    options = "--experts", "llm=0.002,team=1.50", "--llm-concurrency", "3"
    api = launch(*START, "--llm-url", model.url, *options)
    decisions = [api.decide(f"it was stolen, {number}") for number in range(8)]
    ids = {decision["id"] for decision in decisions}
    for_model = {decision["id"] for decision in decisions if decision["addressee"] == "llm"}
    assert len(for_model) > 3

    def for_people():
        return {question["id"] for question in api.ok("GET", "/questions?seat=page&limit=20")}

    until(lambda: len(model.requests) >= 3)
    assert (for_people(), len(model.requests)) == (ids - for_model, 3)
    released.set()
    until(lambda: for_people() == ids)
    assert len(model.requests) == len(for_model)
    assert api.advise(for_model.pop(), "cards")["question"] == "answered"


def test_the_charge_of_a_call_outlasts_a_crash(launch, model, until):
    model.reply, options = "timeout", ("--llm-url", model.url, "--experts", "llm=0.25")
    first = launch(*START, *options)
    id = first.decide("my wallet was stolen")["id"]
    until(lambda: model.requests)
    first.process.kill()
    first.process.wait()
    model.reply = Request.answer
    second = launch(*START, *options)
    until(lambda: second.ok("GET", f"/decisions/{id}")["question"] == "answered")
    assert (len(model.billed), spending(second)["total"]) == (2, 0.5)


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_two_replicas_ask_each_question_once_and_share_the_cap(launch, model, until):
    options = "--llm-url", model.url, "--experts", "llm=0.000001", "--llm-prices", "2,10"
    start = "--actions", "billing,cards,fraud", "--gate", "spend:0.01", "--horizon", "100"
    replicas = [launch(*start, "--llm", "small,max_tokens=20", *options) for _ in range(2)]
    for number in range(100):
        replicas[number % 2].decide(f"my card {number} is lost")

    def has_no_open_question():
        stats = replicas[0].stats()
        return stats["questions"] == stats["answers"] + stats["expired_questions"]

    until(has_no_open_question)
    texts = [request.text for request in model.requests]
    assert len(texts) == len(set(texts)) > 3
    assert spending(replicas[1])["total"] == pytest.approx(model.bill(PRICES))
    assert model.bill(PRICES) <= 0.01


@pytest.mark.both_stores
def test_a_model_that_hangs_leaves_no_backlog_and_is_asked_again_later(launch, model, until):
    model.reply, options = "timeout", ("--llm-timeout", "0.2", "--llm-concurrency", "1")
    api = launch(*START, "--llm-url", model.url, "--experts", "llm=0.25", *options)
    api.ok("POST", "/decisions/batch", {"decisions": [{"context": "my card is lost"}] * 250})
    until(lambda: api.stats()["expired_questions"] == 250)
    assert spending(api)["total"] == 3 * 0.25
    model.reply = Request.answer
    until(lambda: api.decide("my wallet was stolen", wait=30)["question"] == "answered")


def test_a_call_that_outlasts_its_lease_is_not_made_twice(serve, model, clock, until):
    released = model.hold_replies()
    api = serve(experts={"llm": 0.25}, llms=[LLM("small", base_url=model.url, timeout=60)])
    api.decide("my card is lost")
    until(lambda: model.requests)
    clock.now += 3600
    api.decide("my wallet was stolen")
    until(lambda: "my wallet was stolen" in [request.text for request in model.requests])
    released.set()
    until(lambda: api.stats()["answers"] == 2)
    assert (len(model.requests), spending(api)["total"]) == (2, 0.5)
