import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

import cbhf
from cbhf.journal.stores import read_bandit

pytestmark = pytest.mark.both_stores

ACTIONS = ["billing", "cards", "fraud"]


def other_than(decision):
    return next(action for action in ACTIONS if action != decision["action"])


def counts(api):
    stats = api.stats()
    return [stats[name] for name in ("decisions", "questions", "answers", "rewards")]


def test_retried_requests_count_once_and_contradictions_are_refused(serve):
    api = serve()
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: api.decide({"a": 1, "b": "x"}, id="T/1"), range(8)))
    assert all(reply == replies[0] for reply in replies)
    assert api.decide({"b": "x", "a": 1}, id="T/1") == replies[0]
    assert api.advise("T/1", "fraud") == api.advise("T/1", "fraud")
    assert api.reward("T/1", played="fraud") == api.reward("T%2F1", played="fraud")
    for path, body in [
        ("/decisions", {"id": "T/1", "context": "another"}),
        ("/decisions/T/1/advice", {"actions": ["cards"]}),
        ("/decisions/T/1/reward", {"reward": 0, "played": "fraud"}),
    ]:
        assert api.post(path, json=body).status_code == 409
    assert counts(api) == [1, 1, 1, 1]


def test_an_application_that_acts_now_is_credited_with_its_first_action(serve):
    api = serve()
    decision = api.decide(id=7)
    api.for_new("ann").advise(7, other_than(decision))
    later = api.ok("GET", "/decisions/7")
    assert (later["action"], later["advice"]) == (decision["action"], [other_than(decision)])
    assert api.reward(7, 0)["played"] == decision["action"]
    assert api.engine.bandit.best("my card is lost") == other_than(decision)


@pytest.mark.parametrize("method", ["POST", "GET"])
def test_an_application_that_waits_gets_the_experts_action(serve, until, method):
    api = serve()
    with ThreadPoolExecutor(1) as pool:
        if method == "GET":
            api.decide(id="a")
            waiting = pool.submit(api.ok, "GET", "/decisions/a?wait=50")
        else:
            waiting = pool.submit(api.decide, id="a", wait=50)
        until(lambda: "a" in api.server.runtime.waiters)
        advised = other_than(api.ok("GET", "/decisions/a"))
        api.for_new("ann").advise("a", advised)
        reply = waiting.result()
    assert (reply["action"], reply["by_expert"], reply["probability"]) == (advised, True, None)
    assert "which was played" in api.post("/decisions/a/reward", json={"reward": 1}).text
    api.reward("a", played=advised)


def test_a_wait_is_bounded_and_ends_at_shutdown(serve, until):
    api = serve()
    assert api.decide(id="a", wait=0.05)["question"] == "open"
    assert "a" not in api.server.runtime.waiters
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.decide, id="b", wait=300)
        until(lambda: "b" in api.server.runtime.waiters)
        api.server.stop()
        assert waiting.result()["question"] == "open"


def test_a_correction_after_the_reward_teaches_also_across_a_restart(serve, clock):
    api = serve(gate="never")
    decisions = [api.decide(id=id) for id in "ab"]
    right = other_than(decisions[0])
    for id in "ab":
        api.reward(id, 0)
    clock.now += 3600
    late = api.advise("a", right)
    assert (late["action"], late["advice"]) == (decisions[0]["action"], [right])
    assert read_bandit(api.store).best("my card is lost") == right
    assert api.stats()["waiting_time"]["median"] is None
    assert api.post("/decisions/b/advice", json={"actions": ["x"]}).status_code == 422
    api.ok("PUT", "/model", content=read_bandit(api.store).to_bytes())
    assert api.post("/decisions/b/advice", json={"actions": [right]}).status_code == 410


def test_display_reaches_the_expert_and_never_the_bandit(serve):
    api = serve()
    api.decide("hello", id="a", display={"note": "secret words"})
    assert api.ok("GET", "/questions")[0]["display"] == {"note": "secret words"}
    api.advise("a", "fraud")
    twin = cbhf.Bandit(ACTIONS, gate="always")
    twin.advise(twin.decide("hello"), "fraud")
    assert api.engine.bandit.scores("hello").tolist() == twin.scores("hello").tolist()


def test_actions_the_budget_and_the_model_change_while_it_runs(serve):
    api = serve()
    open_id = api.decide(allowed=["cards"])["id"]
    assert api.ok("POST", "/actions", {"action": "a/b"})["actions"] == [*ACTIONS, "a/b"]
    for name in ("cards", "a/b", "billing"):
        api.ok("DELETE", f"/actions/{name}")
    assert api.delete("/actions/fraud").status_code == 422
    assert api.decide()["action"] == "fraud"
    api.ok("PUT", "/gate", {"gate": "never"})
    assert not api.decide()["ask"]
    model = cbhf.Bandit(["x", "y"]).fit(cbhf.Dataset(["red car", "blue sky"], ["x", "y"]))
    swapped = api.ok("PUT", "/model", content=model.to_bytes())
    assert swapped == {"actions": ["x", "y"], "version": 3, "carried": 3, "closed": 0}
    assert api.engine.bandit.best("blue sky") == "y"
    assert api.reward(open_id)["played"] == "cards"
    assert api.stats()["gate"] == "never"


def nested(depth):
    return '{"context":' + '{"a":' * depth + "1" + "}" * (depth + 1)


BAD = [
    ("POST /decisions", "not json", 400, "not JSON"),
    ("POST /decisions", b'{"context": "\xff"}', 400, "not JSON"),
    ("POST /decisions", '{"context": [NaN]}', 400, "not JSON"),
    ("POST /decisions", '{"context": {"a": 1e999}}', 422, "range"),
    ("POST /decisions", '{"context": "a", "display": 1e999}', 422, "range"),
    ("POST /decisions", nested(32), 400, "nests"),
    ("POST /decisions", nested(100_000), 400, "nests"),
    ("POST /decisions", json.dumps({"context": "a" * 2**20}), 413, "1,048,576 bytes"),
    ("POST /decisions", [b" " * 2**19] * 3, 413, "larger"),
    ("POST /decisions", "[]", 422, "body"),
    ("POST /decisions", "{}", 422, "context"),
    ("POST /decisions", '{"context": null}', 422, "context"),
    ("POST /decisions", '{"context": 5}', 422, "string or a valid dictionary or a valid list"),
    ("POST /decisions", '{"context": "a", "alowed": []}', 422, "alowed"),
    ("POST /decisions", '{"context": "a", "allowed": []}', 422, "allowed"),
    ("POST /decisions", '{"context": "a", "allowed": ["x"]}', 422, "no action"),
    ("POST /decisions", '{"context": "a", "id": "a\\nb"}', 422, "id"),
    ("POST /decisions", '{"context": "a", "wait": 301}', 422, "wait"),
    ("POST /decisions/a/reward", '{"reward": 1e300}', 422, "reward"),
    ("POST /decisions/a/reward", '{"reward": "1"}', 422, "reward"),
    ("POST /decisions/a/reward", '{"reward": 1, "correct": "x"}', 422, "correct"),
    ("POST /decisions/b/reward", '{"reward": 1}', 404, "no decision"),
    ("POST /decisions/a/advice", '{"actions": ["x"]}', 422, "no action"),
    ("POST /decisions/a/advice", "{}", 422, "actions"),
    ("POST /decisions/a/advice", '{"actions": ["cards"], "rejected": ["cards"]}', 422, "too"),
    ("GET /questions?limit=x", "", 422, "limit"),
    ("PUT /gate", '{"gate": "budget:2"}', 422, "share"),
    ("PUT /gate", '{"gate": "fractions:Fraction"}', 422, "the service has no"),
    ("PUT /model", "rubbish", 422, "not a saved bandit"),
    ("DELETE /actions/x", "", 404, "no action"),
]


def test_bad_requests_get_a_clear_4xx_and_change_nothing(serve):
    api = serve()
    api.decide(id="a")
    before = api.stats(), api.engine.bandit.to_bytes()
    for request, body, status, words in BAD:
        response = api.request(*request.split(), content=body)
        assert (response.status_code, words in response.text) == (status, True), response.text
    assert (api.stats(), api.engine.bandit.to_bytes()) == before
    assert api.post("/decisions", content=nested(31)).is_success


def test_each_role_may_do_only_its_part(serve):
    api = serve()
    paths = api.ok("GET", "/openapi.json")["paths"]
    routes = {
        operation["operationId"]: (method, path)
        for path, methods in paths.items()
        for method, operation in methods.items()
    }

    def allowed(client):
        statuses = {name: client.request(*route).status_code for name, route in routes.items()}
        return {name for name, status in statuses.items() if status not in (401, 403)}

    anyone = {"health", "ready", "session", "list_actions", "list_bandits"}
    expert = {"questions", "advise", "change_advice", "skip", *anyone}
    monitor = {"stats", "prometheus", *anyone}
    app = {"decide", "decide_batch", "predict", "reward", "look_up", "explain", *expert, *monitor}
    assert allowed(api.for_new("ann")) == {"find_decisions", "retract", *expert}
    assert allowed(api.for_new("grafana", "monitor")) == monitor
    assert allowed(api.for_new("shop", "app")) == app
    assert allowed(api) == set(routes)
    for header in ("Bearer wrong", "Bearer", "", f"Basic {api.token}"):
        api.headers["Authorization"] = header
        assert allowed(api) == {"health", "ready"}


def test_an_expert_answers_only_questions_and_only_in_their_own_name(serve):
    api = serve(gate="periodic:2")
    ann = api.for_new("ann")
    assert [api.decide(id=id)["ask"] for id in "ab"] == [True, False]
    answer = {"actions": ["cards"]}
    assert ann.post("/decisions/b/advice", json=answer).status_code == 410
    assert ann.post("/decisions/a/advice", json={**answer, "expert": "ben"}).status_code == 403
    ann.advise("a", "cards")
    api.advise("b", "cards", expert="ben")
    assert list(api.stats()["experts"]) == ["ann", "ben"]


def test_stats_and_metrics_agree_with_what_happened(serve, clock):
    api = serve()
    for id, wait in ("a", 10), ("b", 30):
        api.decide(id=id)
        clock.now += wait
        api.advise(id, "cards", expert='a"nn')
        api.reward(id, wait / 10, played="cards")
    stats = api.stats()
    assert (stats["mean_reward"], stats["waiting_time"]["median"]) == (2, 20)
    assert stats["experts"]['a"nn']["wait"] == 20
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for one in families for s in one.samples}
    assert samples["cbhf_decisions_total", "default"] == 2
    assert samples["cbhf_answers_total", "default"] == 2
    assert samples["cbhf_request_seconds_count", "default", "decide", "200"] == 2
    assert samples["cbhf_expert_trust", "default", 'a"nn'] == stats["experts"]['a"nn']["trust"]


def test_stats_pass_on_all_that_the_bandit_reports(serve):
    api = serve()
    api.decide()
    assert api.stats().keys() >= api.engine.bandit.stats().keys()


def test_a_batch_decides_as_single_requests_do_and_is_safe_to_repeat(serve):
    api, twin = serve(), cbhf.Bandit(ACTIONS, gate="always")
    items = [{"id": number, "context": f"ticket {number}"} for number in range(20)]
    items[3]["allowed"] = ["cards"]
    first = api.ok("POST", "/decisions/batch", {"decisions": items[:5]})["decisions"]
    whole = api.ok("POST", "/decisions/batch", {"decisions": items})["decisions"]
    assert whole[:5] == first
    assert [one["action"] for one in whole] == [twin.decide(**item).action for item in items]
    assert api.reward(19)["reward"] == 1
    assert counts(api) == [20, 20, 0, 1]
    assert read_bandit(api.store).stats()["decisions"] == 20
    assert api.ok("POST", "/decisions/batch", {"decisions": []}) == {"decisions": []}


def test_a_batch_with_one_bad_item_decides_nothing(serve):
    api, good = serve(), {"id": "a", "context": "hello"}
    for bad, status, words in [
        ({"context": "hello", "allowed": ["x"]}, 422, "no action"),
        ({"contxt": "hello"}, 422, "decisions.1.context"),
        (good, 409, "twice"),
    ]:
        response = api.post("/decisions/batch", json={"decisions": [good, bad]})
        assert (response.status_code, words in response.text) == (status, True), response.text
    assert api.post("/decisions/batch", json={"decisions": [good] * 1001}).status_code == 422
    assert counts(api) == [0, 0, 0, 0]


def test_a_prediction_gives_the_best_action_and_its_alternatives_and_changes_nothing(serve):
    api = serve()
    api.advise(api.decide()["id"], "cards")
    before = api.stats(), api.engine.bandit.to_bytes()
    reply = api.ok("POST", "/predictions", {"context": "my card is lost", "alternatives": 2})
    narrowed = api.ok("POST", "/predictions", {"context": "my card is lost", "allowed": ["fraud"]})
    assert (api.stats(), api.engine.bandit.to_bytes()) == before
    first, second = reply["alternatives"]
    assert (reply["action"], first["action"], narrowed["action"]) == ("cards", "cards", "fraud")
    assert first["belief"] > second["belief"]
    assert api.decide(alternatives=2)["alternatives"] == reply["alternatives"]
