"""The client's retries and errors, against a mock."""

import asyncio
import json
import subprocess
import sys

import httpx
import numpy as np
import pytest

from cbhf.client import AsyncClient, Client, ServiceError

DECISION = {
    **dict.fromkeys(["expert", "advice", "reward"]),
    **{"id": "a/b", "action": "cards", "confidence": 0.5, "probability": 0.9},
    **{"ask": False, "by_expert": False, "a_later_field": 1},
}


@pytest.fixture(params=[Client, AsyncClient])
def call(request):
    """Calls a method while a mock gives these outcomes in turn. It keeps what was `sent`."""

    def run(outcomes, method, *arguments, retry_for=60, **options):
        def respond(sent):
            run.sent.append(sent)
            outcome = outcomes[min(len(run.sent), len(outcomes)) - 1]
            if isinstance(outcome, Exception):
                raise outcome
            return outcome

        run.sent, transport = [], httpx.MockTransport(respond)
        client = request.param(
            "http://127.0.0.1/api/", "secret", bandit="b", retry_for=retry_for, transport=transport
        )
        result = getattr(client, method)(*arguments, **options)
        return asyncio.run(result) if request.param is AsyncClient else result

    return run


def test_every_attempt_at_a_decision_has_the_same_id(call):
    away = [httpx.ReadTimeout("late"), httpx.Response(503, json={"detail": "away"})]
    decision = call([*away, httpx.Response(200, json=DECISION)], "decide", np.float32([1, 2]))
    bodies = [json.loads(sent.content) for sent in call.sent]
    assert (decision.action, len(bodies), bodies[0]["context"]) == ("cards", 3, [1, 2])
    assert bodies[0]["id"]
    assert bodies[0] == bodies[1] == bodies[2]
    call([httpx.Response(200, json={"decisions": []})], "decide_batch", [{"context": "a"}] * 2)
    assert len({one["id"] for one in json.loads(call.sent[0].content)["decisions"]}) == 2


def test_a_refusal_is_raised_at_once_and_an_outage_once_the_time_is_up(call):
    with pytest.raises(ServiceError, match=r"another reward \(HTTP 409\)"):
        call([httpx.Response(409, json={"detail": "another reward"})], "reward", "a", 1)
    assert len(call.sent) == 1
    with pytest.raises(ServiceError, match="not from cbhf") as caught:
        call([httpx.Response(502, text="<h1>Bad Gateway</h1>")], "look_up", "a", retry_for=0.05)
    assert (caught.value.status, len(call.sent) > 1) == (502, True)


def test_a_request_that_may_not_be_safe_to_repeat_is_sent_once(call):
    with pytest.raises(ServiceError, match=r"no reply from 127\.0\.0\.1") as caught:
        call([httpx.ReadError("reset")], "request", "POST", "/versions/1/restore")
    assert (caught.value.status, len(call.sent)) == (None, 1)


def test_an_id_stays_one_part_of_the_path(call):
    call([httpx.Response(200, json=DECISION)], "reward", "../x?y#z", True)
    assert call.sent[0].url.raw_path == b"/api/bandits/b/decisions/%2E%2E%2Fx%3Fy%23z/reward"
    assert call.sent[0].headers["Authorization"] == "Bearer secret"


@pytest.mark.parametrize("actions", [1, np.int64(1), [1], np.array([1])])
def test_an_answer_is_one_action_or_several(call, actions):
    call([httpx.Response(200, json=DECISION)], "advise", "a", actions)
    assert json.loads(call.sent[0].content)["actions"] == [1]


def test_a_wait_for_an_expert_is_added_to_the_time_limit(call):
    call([httpx.Response(200, json=DECISION)], "decide", "hello", wait=100)
    assert call.sent[0].extensions["timeout"]["read"] == 110


def test_a_missing_token_or_scheme_is_named(monkeypatch):
    monkeypatch.delenv("CBHF_TOKEN", raising=False)
    with pytest.raises(ValueError, match="CBHF_TOKEN"):
        Client()
    with pytest.raises(ValueError, match="http://"):
        Client("127.0.0.1:8000", "secret")


def test_it_loads_nothing_of_the_server():
    heavy = "{'fastapi', 'pydantic', 'uvicorn', 'numpy', 'cbhf.service'}"
    program = f"import sys, cbhf.client; sys.exit(len({heavy} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", program], check=True)
