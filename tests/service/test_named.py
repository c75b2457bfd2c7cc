"""Many bandits in one service, and the client against a real server."""

import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cbhf.cli import main
from cbhf.client import AsyncClient, Client, ServiceError
from cbhf.service import registry
from llm.model_server import forget_openai_settings, serving


def make(api, name, **settings):
    settings = {"actions": ["x", "y"], "gate": "always", **settings}
    api.ok("POST", "/bandits", {"name": name, **settings})


def client(api, bandit=None, kind=Client):
    return kind(api.url, api.token, bandit=bandit, trust_env=False)


def names(api):
    return [one["name"] for one in api.ok("GET", "/bandits")["bandits"]]


def limited(api, capsys, role, bandits):
    assert main(["token", "add", str(api.store), role, "--role", role, "--bandit", bandits]) == 0
    return type(api)(api.url, api.store, capsys.readouterr().out.strip())


def samples(api, path):
    families = text_string_to_metric_families(api.get(path).text)
    return [sample for family in families for sample in family.samples]


@pytest.mark.both_stores
def test_bandits_share_nothing_and_one_that_is_made_again_starts_afresh(serve):
    api = serve()
    make(api, "returns")
    default, returns = client(api), client(api, "returns")
    returns.advise(returns.decide("a cracked kettle", id="T-1"), "y", expert="ann")
    assert default.decide("another text", id="T-1").action in ("billing", "cards", "fraud")
    assert returns.predict("a cracked kettle").action == "y"
    assert (default.look_up("T-1").advice, returns.look_up("T-1").advice) == (None, ["y"])
    assert api.ok("GET", "/bandits/default/decisions/T-1") == api.ok("GET", "/decisions/T-1")
    assert api.ok("GET", "/bandits")["bandits"] == [
        {"name": "default", "ready": True, "waiting": 1},
        {"name": "returns", "ready": True, "waiting": 0},
    ]
    api.ok("DELETE", "/bandits/returns")
    assert (names(api), api.get("/bandits/returns/stats").status_code) == (["default"], 404)
    make(api, "returns")
    assert returns.request("GET", "/stats")["decisions"] == 0


def test_a_bad_bandit_is_refused_and_leaves_nothing(serve, monkeypatch):
    api = serve()
    make(api, "a")
    good = {"name": "b", "actions": ["x", "y"]}
    for change, status, words in [
        ({"name": "a"}, 409, "a"),
        ({"name": "default"}, 409, "default"),
        ({"name": "../b"}, 422, "name"),
        ({"name": "B"}, 422, "name"),
        ({"actions": None}, 422, "candidates"),
        ({"actions": ["x", "x"]}, 422, "twice"),
        ({"agent": "os:system"}, 422, "the service has no"),
        ({"file": "router.cbhf"}, 422, "file"),
        ({"embed": "some/model"}, 422, "embed"),
        ({"experts": {"llm": {"price": 1, "base_url": "http://127.0.0.1:9"}}}, 422, "experts"),
    ]:
        response = api.post("/bandits", json=good | change)
        assert (response.status_code, words in response.text) == (status, True), response.text
    monkeypatch.setattr(registry, "MAX_BANDITS", 2)
    assert api.post("/bandits", json=good).status_code == 409
    assert [api.delete(f"/bandits/{name}").status_code for name in ("default", "b")] == [422, 404]
    assert names(api) == ["default", "a"]


@pytest.mark.both_stores
def test_a_limited_token_neither_uses_nor_hears_of_other_bandits(serve, capsys):
    api = serve()
    for name in "ours", "theirs":
        make(api, name)
        client(api, name).decide("hello")
    owner = limited(api, capsys, "owner", "ours,later")
    assert names(owner) == ["ours"]
    assert owner.ok("GET", "/bandits/ours/stats")["decisions"] == 1
    for prefix in "", "/bandits/theirs", "/bandits/missing":
        assert owner.get(f"{prefix}/stats").status_code == 403
    assert owner.get("/bandits/theirs/metrics").status_code == 403
    assert owner.delete("/bandits/theirs").status_code == 403
    assert owner.delete("/bandits/ours/bandits/theirs").status_code == 403
    assert owner.post("/bandits", json={"name": "new", "actions": ["x", "y"]}).status_code == 403
    make(owner, "later")
    assert {one.labels["bandit"] for one in samples(owner, "/metrics")} == {"ours", "later"}
    owner.headers["Authorization"] = "Bearer wrong"
    assert {owner.get(f"/bandits/{name}/stats").status_code for name in ("ours", "no")} == {401}


def test_metrics_carry_the_name_and_an_unknown_name_adds_no_series(serve):
    api = serve()
    make(api, "a")
    client(api, "a").decide_batch([{"context": "one"}, {"context": "two"}])
    api.get("/bandits/misspelt/stats")
    everything = samples(api, "/metrics")
    counts = {s.labels["bandit"]: s.value for s in everything if s.name == "cbhf_decisions_total"}
    assert counts == {"default": 0, "a": 2}
    assert {one.labels["bandit"] for one in everything} == {"default", "a", ""}
    assert {one.labels["bandit"] for one in samples(api, "/bandits/a/metrics")} == {"a"}
    assert api.get("/metrics").text.count("# TYPE cbhf_decisions_total") == 1


def test_a_busy_bandit_holds_up_no_other(serve, monkeypatch):
    api = serve()
    make(api, "a")
    api.decide()
    began, may_end, reward = threading.Event(), threading.Event(), api.engine.reward

    def slow_reward(*arguments):
        began.set()
        assert may_end.wait(60)
        return reward(*arguments)

    monkeypatch.setattr(api.engine, "reward", slow_reward)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(api.reward, api.decide()["id"])
        try:
            assert began.wait(60)
            other = client(api, "a")
            assert other.reward(other.decide("hello"), 1).reward == 1
            assert names(api) == ["default", "a"]
            assert api.ok("GET", "/health")
        finally:
            may_end.set()
        assert slow.result()["reward"] == 1


def test_deleting_a_bandit_ends_the_waits_on_it(serve, until):
    api = serve()
    make(api, "a")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(client(api, "a").decide, "hello", wait=300)
        until(lambda: api.ok("GET", "/bandits/a/session")["waiting"])
        api.ok("DELETE", "/bandits/a")
        assert waiting.result().advice is None


def test_named_bandits_outlast_a_crash_and_a_damaged_one_harms_no_other(launch, store, until):
    api = launch("--actions", "a,b")
    make(api, "damaged")
    (file,) = store.with_name(f"{store.name}-bandits").glob("*.db")
    make(api, "sound")
    decision = client(api, "sound").decide("hello")
    api.process.kill()
    api.process.wait()
    file.write_bytes(b"not a database" * 100)
    file.with_name(f"{file.name}-wal").unlink(missing_ok=True)

    api = launch()
    assert client(api, "sound").reward(decision, 1).reward == 1
    assert api.get("/bandits/damaged/stats").status_code == 503
    until(lambda: api.get("/ready").is_success)
    api.ok("DELETE", "/bandits/damaged")
    assert names(api) == ["default", "sound"]


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_second_replica_hears_of_bandits_at_once(launch):
    first, second = (launch("--actions", "a,b") for _ in range(2))
    make(first, "a")
    decision = client(second, "a").decide("hello")
    assert client(first, "a").reward(decision, 1).reward == 1
    second.ok("DELETE", "/bandits/a")
    assert first.get("/bandits/a/stats").status_code == 404
    make(second, "a", actions=["p", "q"])
    assert first.ok("GET", "/bandits/a/actions") == {"actions": ["p", "q"]}


def test_the_async_client_waits_for_an_expert_and_credits_the_action_that_it_got(serve):
    api = serve()

    async def play():
        async with client(api, kind=AsyncClient) as app:
            own = await app.decide("my card is lost", id="a/b?c", alternatives=2)
            right = "fraud" if own.action == "cards" else "cards"
            waiting = asyncio.create_task(app.look_up(own, wait=60))
            await app.advise(own, right, expert="ann")
            answered = await waiting
            assert (answered.action, answered.by_expert) == (right, True)
            assert len(own.alternatives) == 2
            await app.reward(answered, 1)
            with pytest.raises(ServiceError, match="409"):
                await app.reward(answered, 0)
            return right

    assert asyncio.run(play()) == api.ok("GET", "/decisions/a%2Fb%3Fc")["played"]


def test_the_servers_model_answers_in_each_bandit_that_lists_it(launch, monkeypatch):
    forget_openai_settings(monkeypatch)
    with serving() as model:
        api = launch("--actions", "a,b", "--llm", "small", "--llm-url", model.url)
        assert "the default bandit will not ask small" in api.welcome
        api.url = api.base_url = re.search(r" on (http://127.0.0.1:\d+)", api.welcome)[1]
        make(api, "bank", actions=["billing", "cards", "fraud"], experts={"llm": 0.002})
        decision = client(api, "bank").decide("my wallet was stolen", wait=30)
    assert (decision.action, decision.expert) == ("fraud", "llm")
