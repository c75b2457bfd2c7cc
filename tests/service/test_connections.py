"""What real clients and proxies do to a connection."""

import json
import socket

import pytest


def connect(api):
    return socket.create_connection(("127.0.0.1", api.base_url.port), timeout=30)


def post(api, body, length=None):
    content = json.dumps(body)
    head = f"POST /decisions HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {api.token}\r\n"
    return f"{head}Content-Length: {length or len(content)}\r\n\r\n{content}".encode()


def test_an_offer_to_upgrade_is_ignored_and_the_body_is_read(serve):
    api = serve()
    offer = {
        "Connection": "Upgrade, HTTP2-Settings",
        "Upgrade": "h2c",
        "HTTP2-Settings": "AAMAAABk",
    }
    for id in "ab":
        assert api.ok("POST", "/decisions", {"context": "hi", "id": id}, headers=offer)["id"] == id


def test_a_wait_ends_when_the_application_hangs_up(serve, until):
    api = serve()
    with connect(api) as client:
        client.sendall(post(api, {"context": "hello", "id": "a", "wait": 300}))
        until(lambda: "a" in api.server.runtime.waiters)
    until(lambda: "a" not in api.server.runtime.waiters)
    own = api.ok("GET", "/decisions/a")["action"]
    assert api.for_new("ann").advise("a", "cards" if own == "fraud" else "fraud")["action"] == own
    assert api.reward("a")["played"] == own


@pytest.mark.parametrize("sent", [b"", b"POST /decisions HTTP/1.1\r\nHos"])
def test_a_connection_without_a_whole_request_is_closed(serve, monkeypatch, sent):
    monkeypatch.setattr("cbhf.service.http.connections.FIRST_REQUEST_SECONDS", 0.2)
    with connect(serve()) as client:
        client.sendall(sent)
        assert client.recv(100) == b""


def test_a_wait_for_an_answer_is_not_idleness_but_half_a_later_request_is(serve, monkeypatch):
    monkeypatch.setattr("cbhf.service.http.connections.FIRST_REQUEST_SECONDS", 0.5)
    monkeypatch.setattr("cbhf.service.http.connections.KEEP_ALIVE_SECONDS", 0.2)
    api = serve()
    with connect(api) as client:
        client.sendall(post(api, {"context": "hello", "wait": 0.7}) + b"GET /hea")
        assert client.makefile("rb").read().startswith(b"HTTP/1.1 200 ")


def test_a_body_that_stops_coming_ends_its_connection(serve, monkeypatch):
    monkeypatch.setattr("cbhf.service.http.connections.BODY_SECONDS", 0.1)
    api = serve()
    with connect(api) as client:
        client.sendall(post(api, {"context": "hello"}, length=999))
        assert client.recv(100) == b""


def test_a_final_slash_is_dropped_by_a_relative_redirect(serve):
    api = serve()
    assert api.get("/dashboard/").headers["location"] == "../dashboard"
    assert api.get("/questions/?limit=1").headers["location"] == "../questions?limit=1"
    assert api.get("/nothing/").status_code == 404


def test_a_wrong_method_is_told_every_right_one(serve):
    assert serve().put("/actions").headers["allow"] == "GET, POST"


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        (rb'{"context": "card late \ud83d"}', "card late \ufffd"),
        (rb'{"context": {"\uDE00": "\ud83d\ude00 \u0000"}}', {"\ufffd": "😀 \0"}),
        ('\ufeff{"context": "café"}'.encode(), "café"),
    ],
)
def test_unicode_as_ordinary_software_writes_it_gets_a_decision(serve, body, kept):
    api = serve()
    api.ok("POST", "/decisions", content=body, headers={"Content-Type": "text/plain"})
    assert api.ok("GET", "/questions")[0]["context"] == kept
