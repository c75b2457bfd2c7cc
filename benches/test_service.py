"""The service under wrk, beside an empty FastAPI endpoint on the same uvicorn, and each route."""

import http.client
import json
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest

import cbhf
from cbhf.cli import main
from cbhf.journal.stores import open_to_serve
from cbhf.questions import Queue
from cbhf.service.engine import DecisionRequest, Engine
from cbhf.service.origin import Origin

CLIENTS = 32
SECONDS = 2
TOKEN = "the-owners-token-for-benchmarks"
ACTIONS = [f"queue-{number}" for number in range(77)]

EMPTY = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()

@app.get("/health")
async def health():
    return {}

uvicorn.run(app, port=int(sys.argv[1]), log_level="warning", access_log=False,
            proxy_headers=False, server_header=False)
"""
REPORT = """
function done(run, latency)
  local e = run.errors
  print(string.format("RESULT %d %d %d %d %d", run.requests, run.duration, latency:percentile(50),
    latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
"""
# Random ids from the client, such as UUIDs, are the worst case for the store's index.
ROUNDS = """
local texts, due, random_ids = {}, {}, false
function init(args)
  math.randomseed(os.time())
  random_ids = args[3] == "random"
  for line in io.lines(args[1]) do texts[#texts + 1] = line end
  wrk.headers["Authorization"] = "Bearer " .. args[2]
  wrk.headers["Content-Type"] = "application/json"
end
function request()
  local id = table.remove(due)
  if id then
    local body = '{"reward":' .. math.random(0, 1) .. '}'
    return wrk.format("POST", "/decisions/" .. id .. "/reward", nil, body)
  end
  id = not random_ids and "null" or
    string.format('"%08x%08x"', math.random(2^31 - 1), math.random(2^31 - 1))
  local body = '{"id":' .. id .. ',"context":' .. texts[math.random(#texts)] .. '}'
  return wrk.format("POST", "/decisions", nil, body)
end
function response(status, headers, body)
  if status >= 300 then print(status, body) end
  if body:find('"outcome":null', 1, true) then due[#due + 1] = body:match('"id":"(.-)"') end
end
"""
BATCHES = """
local bodies = {}
function init(args)
  local items = {}
  for line in io.lines(args[1]) do
    items[#items + 1] = '{"context":' .. line .. '}'
    if #items == 100 then
      bodies[#bodies + 1], items = '{"decisions":[' .. table.concat(items, ",") .. ']}', {}
    end
  end
  wrk.headers["Authorization"] = "Bearer " .. args[2]
end
function request()
  return wrk.format("POST", "/decisions/batch", nil, bodies[math.random(#bodies)])
end
"""


@pytest.fixture(scope="module")
def texts():
    draw = random.Random(0)
    words = [f"word{number}" for number in range(2500)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return [" ".join(draw.choices(words, weights, k=12)) for _ in range(10_000)]


@contextmanager
def running(*arguments, core=None):
    """Runs Python with these arguments and a free port, perhaps on one core.

    Gives its address, its start-up time and its process.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, started = f"http://127.0.0.1:{port}", time.perf_counter()
    command = [sys.executable, *map(str, arguments), str(port)]
    environment = {**os.environ, "CBHF_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            if core is not None:
                os.sched_setaffinity(process.pid, {core})
            while True:
                assert process.poll() is None
                try:
                    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                    direct.open(f"{url}/health").close()
                    break
                except OSError:
                    time.sleep(0.01)
            yield url, time.perf_counter() - started, psutil.Process(process.pid)
        finally:
            process.kill()


def fill(path, texts, decisions, actions=ACTIONS, questions=0):
    """A store that has played `texts`, and whose log is brought to size with copies of them."""
    with Engine.open(path, Origin(actions=actions), Queue(most=questions or 1000)) as engine:
        for number, text in enumerate(texts):
            engine.reward(engine.decide(text).id, number % 2)
        if questions:
            engine.set_gate("always")
        while len(engine.queue.open) < questions:
            engine.decide(texts[len(engine.queue.open) % len(texts)])
    with open_to_serve(path) as journal:
        columns = [row[1] for row in journal.db.execute("PRAGMA table_info(rounds)")][2:]
        copied = {"contexts": ["context", "display"], "rounds": ["hex(randomblob(8))", *columns]}
        journal.begin()
        for copy in range(1, decisions // len(texts)):
            for table, values in copied.items():
                journal.db.execute(
                    f"INSERT INTO {table} SELECT number - ?, {', '.join(values)} FROM {table}"
                    " WHERE number BETWEEN 0 AND ?",
                    (copy * len(texts), len(texts) - 1),
                )
        journal.commit()


@pytest.mark.skipif(not shutil.which("wrk"), reason="wrk is not installed")
@pytest.mark.parametrize(
    ("decisions", "ids", "batch"),
    [
        (10_000, "its own", 1),
        (10_000, "its own", 100),
        (1_000_000, "its own", 1),
        (1_000_000, "random", 1),
    ],
)
def test_durable_rounds(race, report, tmp_path, texts, decisions, ids, batch):
    fill(store := tmp_path / "router.db", texts, decisions)
    (lines := tmp_path / "texts").write_text("\n".join(map(json.dumps, texts)))
    rounds, work = (ROUNDS, "decide + reward") if batch == 1 else (BATCHES, "batches of 100")
    runs = {rounds: [], "": []}

    def load(url, script):
        (lua := tmp_path / "load.lua").write_text(script + REPORT)
        options = ["-t1", f"-c{CLIENTS}", f"-d{SECONDS}s", "--timeout", "30s", "-s", lua]
        printed = subprocess.check_output(
            ["wrk", *options, url, "--", lines, TOKEN, ids], text=True
        )
        requests, micros, p50, p99, errors = map(int, re.search("RESULT (.*)", printed)[1].split())
        assert errors == 0, printed
        runs[script].append((micros / 1e6 / requests, p50 / 1000, p99 / 1000))
        return runs[script][-1][0]

    serve = "-m", "cbhf", "serve", store, "--port"
    with running(*serve) as (ours, *_), running("-c", EMPTY) as (empty, *_):
        race(
            f"{work} by HTTP, {decisions:,} stored, {ids} ids",
            lambda: load(ours, rounds) / batch,
            lambda: load(f"{empty}/health", ""),
            unit="requests" if batch == 1 else "decisions",
            peer_name="empty FastAPI",
            target=0.5 if batch == 1 else 5,
            repeats=3,
        )
    with running(*serve) as (_, restart, _):
        (_, p50, p99), (_, empty_p50, empty_p99) = min(runs[rounds]), min(runs[""])
        report(
            f"  latency p50 {p50:.1f} ms, p99 {p99:.1f} ms | empty {empty_p50:.1f}, {empty_p99:.1f}"
            f" | restart after kill -9 {restart:.2f} s"
        )


# In this order, 20 times each unless a number says otherwise. {} counts the calls.
ROUTES = [
    ("POST /decisions", '{"id": "n{}", "context": "word1 word20 word{}"}'),
    ("GET /decisions/n{}", None),
    ("POST /decisions/n{}/advice", '{"actions": ["queue-1"], "act": false}'),
    ("POST /decisions/n{}/reward", '{"reward": 1}'),
    ("POST /predictions", '{"context": "word1 word20 word{}"}'),
    ("GET /decisions?text=word20", None),
    ("GET /questions?seat={}", None),
    ("POST /questions/n{}/skip", None),
    ("GET /questions?limit=1000", None, 2),
    *((f"GET /{path}", None) for path in ("session", "actions", "stats", "metrics", "health")),
    *((f"GET /{path}", None) for path in ("", "dashboard", "static/review.js", "openapi.json")),
    ("POST /actions", '{"action": "new{}"}'),
    ("DELETE /actions/new{}", None),
    ("PUT /gate", '{"gate": "periodic:1{}"}'),
]


@pytest.mark.parametrize(
    ("actions", "decisions", "questions"),
    [(2, 100, 100), (10_000, 100, 1000), (2, 100, 90_000), (2, 1_000_000, 100)],
)
def test_each_route(race, report, tmp_path, texts, actions, decisions, questions):
    """One client, so that each change waits for a commit of its own."""
    names = [f"queue-{number}" for number in range(actions)]
    fill(store := tmp_path / "router.db", texts[:decisions], decisions, names, questions)
    serve = "-m", "cbhf", "serve", store, "--max-questions", 100_000, "--port"

    def timed(route, body, calls=20):
        took = []
        for call in map(str, range(calls)):
            sent = body.replace("{}", call) if isinstance(body, str) else body
            started = time.perf_counter()
            client.request(*route.format(call).split(), sent, {"Authorization": f"Bearer {TOKEN}"})
            content = (response := client.getresponse()).read()
            took.append(time.perf_counter() - started)
            assert response.status < 300, content
        return f"  {route.format('N'):<32} {1000 * sorted(took)[(calls - 1) // 2]:>9,.2f} ms"

    with (
        running(*serve) as (url, *_),
        closing(http.client.HTTPConnection(url.removeprefix("http://"))) as client,
    ):
        swap = "PUT /model", cbhf.Bandit(names).to_bytes(), 1
        medians = [timed(*route) for route in (*ROUTES, swap)]
    race(
        f"export: {actions:,} actions, {decisions:,} decisions, {questions:,} questions",
        lambda: main(["export", str(store), str(tmp_path / "log.parquet")]),
        work=decisions + questions,
        repeats=1,
    )
    report("\n".join(medians))


def large_model(path):
    """A bandit whose file has 300 MB, nearly all of it the weights of 1,000 actions."""
    rows, actions = 3200, list(map(str, range(1000)))
    texts = [" ".join(f"w{row}x{word}" for word in range(13)) for row in range(rows)]
    # A model this large gives weights only to a word that it has seen about ten times.
    data = cbhf.Dataset(texts * 12, [actions[row % 1000] for row in range(rows)] * 12)
    cbhf.Bandit(actions, "softmax").fit(data).save(path)
    assert path.stat().st_size >= 300e6


@pytest.mark.parametrize("case", ["a large model", "100,000 open decisions"])
def test_longest_wait_during_slow_work(report, tmp_path, texts, case):
    """One client decides without pause while another asks for each kind of slow work."""
    model = tmp_path / "model.cbhf"
    large_model(model) if case == "a large model" else cbhf.Bandit(ACTIONS).save(model)
    with Engine.open(store := tmp_path / "router.db", Origin(file=model)) as engine:
        for start in range(0, 0 if case == "a large model" else 100_000, 1000):
            engine.decide_batch([DecisionRequest(text) for text in texts[start % 10_000 :][:1000]])
        for id in "ab":
            engine.advise(engine.decide(texts[0], id=id).id, engine.bandit.actions[:1])

    def send(client, route, body=None):
        started = time.perf_counter()
        client.request(*route.split(), body, {"Authorization": f"Bearer {TOKEN}"})
        content = (response := client.getresponse()).read()
        assert response.status < 300, content
        return time.perf_counter() - started

    report(
        f"longest wait with {case} (file of {model.stat().st_size / 1e6:,.0f} MB), target 100 ms"
    )
    with (
        running("-m", "cbhf", "serve", store, "--port") as (url, *_),
        closing(http.client.HTTPConnection(url.removeprefix("http://"))) as app,
        closing(http.client.HTTPConnection(url.removeprefix("http://"))) as owner,
        model.open("rb") as upload,
        ThreadPoolExecutor(1) as pool,
    ):
        send(app, "POST /decisions", json.dumps({"context": texts[1]}))  # So a version is new.
        longest = 0.0
        for route, body in [
            ("POST /versions", None),
            ("POST /retractions", '{"id": "a"}'),
            ("PUT /model", upload),
            ("DELETE /decisions/b", None),
        ]:
            slow, waits = pool.submit(send, owner, route, body), []
            while not (waits and slow.done()):
                waits.append(send(app, "POST /decisions", json.dumps({"context": texts[1]})))
                time.sleep(0.005)
            report(f"  {route:<20} took {slow.result():5.1f} s | {1000 * max(waits):5.0f} ms")
            longest = max(longest, *waits)
    assert longest <= 0.1
