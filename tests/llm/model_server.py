"""An OpenAI-compatible server on loopback, which answers from a function and fails on request.

Its completions are built from the `openai` client's own types.
"""

import json
import os
import threading
from collections import deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openai.types.chat import ChatCompletion

OUTPUT_TOKENS = 7


def forget_openai_settings(monkeypatch):
    """Keep a developer's own key and address out of a test."""
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)


def by_keyword(text):
    """A model that knows the words of three queues."""
    queues = {"invoice": "billing", "card": "cards", "stolen": "fraud"}
    return next((queue for word, queue in queues.items() if word in text), "none of these")


class Request:
    """One request, and the ways to reply to it."""

    def __init__(self, handler):
        self.handler, self.server, self.headers = handler, handler.server, handler.headers
        self.body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        self.system, self.user = (message["content"] for message in self.body["messages"])
        self.data = json.loads(self.user)
        case = self.data["case"]
        self.text = case["text"] if isinstance(case, dict) and "text" in case else str(case)
        self.input_tokens = len(self.system + self.user) // 4

    @property
    def offered(self):
        schema = self.body["response_format"]["json_schema"]["schema"]
        return schema["properties"]["action"]["enum"]

    def send(self, status, body, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.handler.send_response(status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content), **headers}
        for name, value in headers.items():
            self.handler.send_header(name.replace("_", "-"), str(value))
        self.handler.end_headers()
        self.handler.wfile.write(content)

    def error(self, status, message="no", **headers):
        error = {"message": message, "type": "error", "param": None, "code": None}
        self.send(status, {"error": error}, **headers)

    def complete(self, content, finish_reason="stop", refusal=None, **fields):
        message = {"role": "assistant", "content": content, "refusal": refusal}
        usage = {"prompt_tokens": self.input_tokens, "completion_tokens": OUTPUT_TOKENS}
        completion = {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": self.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {**usage, "total_tokens": self.input_tokens + OUTPUT_TOKENS},
        }
        self.server.billed.append(self)
        self.send(200, ChatCompletion.model_validate(completion | fields).to_dict())

    def answer(self, **fields):
        said = self.server.models.get(self.body["model"], self.server.model)(self.text)
        self.complete(json.dumps({"action": said}) if said else "I cannot tell.", **fields)

    def hang(self):
        """Do the work, and keep the connection alive with spaces, but never finish the reply."""
        self.server.billed.append(self)
        self.handler.send_response(200)
        self.handler.send_header("Content-Length", "1000000")
        self.handler.end_headers()
        while not self.server.closing.wait(0.02):
            self.handler.wfile.write(b" ")

    def hang_up(self):
        self.server.billed.append(self)
        self.handler.close_connection = True


FAULTS = {
    "timeout": Request.hang,
    "hang-up": Request.hang_up,
    "rate limit": lambda request: request.error(429, "slow down", Retry_After=0.001),
    "overloaded": lambda request: request.error(503, Retry_After=0.001),
    "gateway": lambda request: request.error(504),
    "wrong key": lambda request: request.error(401),
    "refusal": lambda request: request.complete(None, refusal="I cannot help with that."),
    "filter": lambda request: request.complete(None, "content_filter"),
    "prose": lambda request: request.complete("It is surely not fraud."),
    "invention": lambda request: request.complete('{"action": "refund_everything"}'),
    "cut off": lambda request: request.complete("cards", "length"),
    "none": lambda request: request.complete('{"action": "none of these"}'),
    "web page": lambda request: request.send(200, b"<html>Welcome</html>"),
    "no choices": lambda request: request.send(200, {"choices": []}),
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        assert self.path == "/v1/chat/completions"
        self.server.requests.append(request := Request(self))
        try:
            reply = self.server.script.popleft()
        except IndexError:
            reply = self.server.reply
        with suppress(ConnectionError):
            FAULTS.get(reply, reply)(request)

    def log_message(self, *arguments):
        pass


class ModelServer(ThreadingHTTPServer):
    """Attributes:
    model: Gives the action for a text. `models` holds such functions for certain model names.
    reply: Replies to a `Request`. It may be a name from `FAULTS`.
    script: Takes the place of `reply` for the next requests.
    requests: All that came. `billed` holds those that a provider would charge for.
    """

    request_queue_size = 128

    def __init__(self, model):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.model, self.models, self.reply, self.script = model, {}, Request.answer, deque()
        self.requests, self.billed, self.closing = [], [], threading.Event()

    def bill(self, prices):
        tokens = sum(request.input_tokens for request in self.billed)
        return (tokens * prices[0] + len(self.billed) * OUTPUT_TOKENS * prices[1]) / 1e6

    def hold_replies(self):
        """Let requests wait until the event that this returns is set."""
        released = threading.Event()
        self.reply = lambda request: released.wait(60) and request.answer()
        return released


@contextmanager
def serving(model=by_keyword):
    with ModelServer(model) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()
