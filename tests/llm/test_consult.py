"""`Bandit.consult`: the model's answers and failures, as the bandit and its books see them."""

import asyncio

import pytest

import cbhf
from llm.model_server import FAULTS

ACTIONS = ["billing", "cards", "fraud"]
PRICES = 2.0, 10.0


def new_bandit(actions=ACTIONS, gate="always", **settings):
    return cbhf.Bandit(actions, gate=gate, **settings)


def spent(bandit):
    return bandit.stats()["spending"]["experts"]["llm"]["cost"]


def question_for(bandit, expert="llm"):
    """A decision that the bandit is unsure of, and whose question is addressed to this expert."""
    decisions = (bandit.decide(f"it was stolen, {number}") for number in range(200))
    return next(decision for decision in decisions if decision.expert == expert)


async def arrived(server, count):
    async with asyncio.timeout(60):
        while len(server.requests) < count:
            await asyncio.sleep(0.005)


@pytest.mark.parametrize("is_async", [False, True])
def test_the_models_answer_is_acted_on_and_learned(llm, is_async):
    bandit, model = new_bandit(), llm(name="helper")
    for _ in range(2):  # The second loop must be able to use the connections of the first.
        decision = bandit.decide("my wallet was stolen")
        if is_async:
            decision = asyncio.run(bandit.consult_async(decision, model))
        else:
            decision = bandit.consult(decision, model)
        assert decision.action == "fraud"
    assert bandit.questions() == []
    assert bandit.explain("wallet stolen").examples[0][1:3] == (["fraud"], "helper")


def test_a_decision_that_does_not_ask_sends_nothing(server, llm):
    bandit = new_bandit(gate="never")
    decision = bandit.decide("my card is lost")
    assert bandit.consult(decision, llm()) == decision
    assert server.requests == []


def test_the_prompt_has_descriptions_and_past_cases_of_the_allowed_actions(server, llm):
    bandit = new_bandit(descriptions={"cards": "Lost or broken cards"})
    bandit.fit(cbhf.Dataset(["card lost today", "lost invoice"], ["cards", "billing"]))
    bandit = cbhf.Bandit.from_bytes(bandit.to_bytes())
    decision = bandit.decide({"text": "card lost"}, allowed=["fraud", "cards"])
    bandit.consult(decision, llm(instructions="We are a bank."))
    (request,) = server.requests
    assert request.system.startswith("We are a bank.")
    assert request.system.endswith('"cards": "Lost or broken cards"\n"fraud"')
    past = [{"case": {"text": "card lost today"}, "action": "cards"}]
    assert request.data == {"similar_past_cases": past, "case": {"text": "card lost"}}


def test_an_answer_outside_the_allowed_actions_is_not_taken(llm):
    bandit, model = new_bandit(), llm()
    decision = bandit.decide("my card is lost", allowed=["billing", "fraud"])
    assert bandit.consult(decision, model).action == decision.action
    assert model.usage.outcomes == {"nonsense": 1}


def test_many_actions_are_cut_to_the_likeliest_in_their_own_order(server, llm):
    actions = [f"q{number}" for number in range(30)]
    bandit = new_bandit(actions, fallback="other")
    bandit.fit(cbhf.Dataset(["lost my keys", "lost my phone"] * 3, ["q25", "q12"] * 3))
    server.reply = "none"
    decision = bandit.consult(bandit.decide({"text": "lost my keys"}), llm(shortlist=2))
    assert server.requests[0].offered == ["q12", "q25", "none of these"]
    assert not decision.by_expert


def test_none_of_these_is_the_fallback(llm):
    bandit = new_bandit(fallback="other")
    assert bandit.consult(bandit.decide("what a nice day"), llm()).action == "other"


def test_candidates_are_offered_with_their_features(server, llm):
    bandit = cbhf.Bandit(gate="always")
    candidates = {"billing": {"about": "invoices"}, "cards": "lost cards", "loans": None}
    decision = bandit.decide("my card is lost", candidates=candidates)
    assert bandit.consult(decision, llm()).action == "cards"
    listed = '"billing": {"about": "invoices"}\n"cards": "lost cards"\n"loans"'
    assert server.requests[0].system.endswith(listed)


@pytest.mark.parametrize("fault", FAULTS)
def test_after_any_failure_the_bandits_choice_stands_and_takes_its_reward(server, llm, fault):
    server.reply, bandit = fault, new_bandit()
    decision = bandit.decide("my card is lost")
    final = bandit.consult(decision, llm(timeout=0.3 if fault == "timeout" else 60))
    assert (final.action, final.probability, final.ask) == (*decision[1:3], False)
    assert bandit.questions() == []
    bandit.reward(final, 1.0)


@pytest.mark.parametrize(("fault", "cost"), [("rate limit", 0), ("refusal", 0.01)])
def test_a_failed_question_goes_on_to_a_person_and_costs_what_was_billed(server, llm, fault, cost):
    server.reply, bandit, model = fault, new_bandit(experts={"llm": 0.01, "team": 1}), llm()
    decision = bandit.consult(question_for(bandit), model)
    assert (decision.ask, decision.expert, spent(bandit)) == (True, "team", cost)
    sent = len(server.requests)
    assert bandit.consult(decision, model) == decision
    assert len(server.requests) == sent
    assert bandit.advise(decision, ["fraud"], expert="ann").action == "fraud"


@pytest.mark.parametrize(("reply", "most_calls"), [("none", 5), ("prose", 17), ("refusal", 17)])
def test_a_budget_limits_the_calls_of_a_model_that_names_no_action(server, llm, reply, most_calls):
    server.reply, bandit, model = reply, new_bandit(gate="budget:0.05", horizon=100), llm()
    for number in range(100):
        bandit.consult(bandit.decide(f"ticket {number}"), model)
    assert 5 <= len(server.requests) <= most_calls


def test_a_budget_limits_the_calls_of_a_model_that_hangs(server, llm):
    server.reply, model = "timeout", llm(timeout=0.05)
    bandit = new_bandit(gate="budget:0.05", horizon=100)
    for number in range(100):
        bandit.consult(bandit.decide(f"ticket {number}"), model)
    assert 5 <= model.usage.calls <= 17


def test_a_question_is_followed_from_one_model_to_the_next(server, llm):
    server.models["small"] = lambda text: None
    bandit = new_bandit(experts={"llm": 0.01, "large": 1})
    decision = bandit.consult(question_for(bandit), [llm("big", name="large"), llm("small")])
    assert [request.body["model"] for request in server.requests] == ["small", "big"]
    assert (decision.action, decision.ask) == ("fraud", False)


def test_a_model_that_the_bandit_does_not_list_is_refused(server, llm):
    bandit = new_bandit(experts={"team": 1})
    with pytest.raises(ValueError, match='named "llm", but the bandit\'s experts are "team"'):
        bandit.consult(bandit.decide("my card is lost"), llm())
    assert (server.requests, len(bandit.questions())) == ([], 1)


def test_the_cap_holds_with_calls_in_flight_retries_and_a_list_price_that_is_too_low(server, llm):
    cap, model = 0.02, llm(prices=PRICES, max_tokens=20)
    bandit = new_bandit(gate=f"spend:{cap}", experts={"llm": 1e-6}, horizon=200)
    decisions = [bandit.decide(f"card number {number}") for number in range(200)]
    assert sum(decision.ask for decision in decisions) > 100
    server.script.extend(["rate limit", "overloaded", "prose"])

    async def ask_all():
        return await asyncio.gather(*(bandit.consult_async(one, model) for one in decisions))

    assert not any(decision.ask for decision in asyncio.run(ask_all()))
    assert len(server.billed) > 3
    assert server.bill(PRICES) == pytest.approx(spent(bandit))
    assert spent(bandit) <= cap


@pytest.mark.parametrize("change", ["cancel", "answer", "erase", "expire", "remove"])
def test_what_happens_during_a_call_fails_no_decision(server, llm, change):
    now = [0.0]
    bandit = new_bandit(experts={"llm": 0.01}, answer_within=10, clock=lambda: now[0])
    decision, released = question_for(bandit), server.hold_replies()

    async def consult():
        call = asyncio.create_task(bandit.consult_async(decision, llm(prices=PRICES)))
        await arrived(server, 1)
        {
            "cancel": call.cancel,
            "answer": lambda: bandit.advise(decision.id, ["fraud"], expert="ann"),
            "erase": lambda: bandit.erase(decision.id),
            "expire": lambda: now.insert(0, 11.0),
            "remove": lambda: bandit.remove_action("fraud"),
        }[change]()
        await asyncio.sleep(0.01)
        released.set()
        return (await asyncio.gather(call, return_exceptions=True))[0]

    result = asyncio.run(consult())
    assert isinstance(result, asyncio.CancelledError if change == "cancel" else cbhf.Decision)
    assert bandit.questions() == []
    assert spent(bandit) >= server.requests[0].input_tokens * PRICES[0] / 1e6


def test_recorded_answers_lift_the_accuracy_although_a_fifth_of_the_calls_fail(
    shared, server, llm, banking
):
    seed = cbhf.read(shared("banking77-llm/seed.csv"))
    rows = banking.sample(500, shuffle=True, seed=0).select("text", "label").rows()
    bandit = new_bandit(seed.actions, "budget:0.3", experts={"llm": 0.002}, horizon=500).fit(seed)
    unaided = sum(bandit.best({"text": text}) == label for text, label in rows)
    for fault in sorted(set(FAULTS) - {"timeout"}) * 2:
        server.script.extend([server.reply] * 4 + [fault])
    model, right = llm("gpt4", prices=PRICES), 0
    for text, label in rows:
        right += bandit.consult(bandit.decide({"text": text}), model).action == label
    assert right > unaided + 0.05 * len(rows)
    assert bandit.questions() == []
    assert spent(bandit) == pytest.approx(model.usage.cost)
    assert spent(bandit) >= server.bill(PRICES)
