"""The service under wrk, beside an empty FastAPI endpoint on the same uvicorn."""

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
from contextlib import contextmanager

import pytest

from cbhf.service.engine import Engine
from cbhf.service.origin import Origin
from cbhf.service.store import Store

CLIENTS = 32
SECONDS = 3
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
  if body:find('"outcome":null', 1, true) then due[#due + 1] = body:match('"id":"(.-)"') end
end
"""


@pytest.fixture(scope="module")
def texts():
    draw = random.Random(0)
    words = [f"word{number}" for number in range(2500)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return [" ".join(draw.choices(words, weights, k=12)) for _ in range(10_000)]


@contextmanager
def running(*arguments):
    """Runs Python with these arguments and a free port; gives its address and its start-up time."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, started = f"http://127.0.0.1:{port}", time.perf_counter()
    command = [sys.executable, *map(str, arguments), str(port)]
    environment = {**os.environ, "CBHF_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            while True:
                assert process.poll() is None
                try:
                    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                    direct.open(f"{url}/health").close()
                    break
                except OSError:
                    time.sleep(0.01)
            yield url, time.perf_counter() - started
        finally:
            process.kill()


def fill(path, texts, decisions):
    """A store that has played `texts`, and whose log is brought to size with copies of them."""
    with Engine.open(path, Origin(actions=ACTIONS)) as engine:
        for number, text in enumerate(texts):
            engine.reward(engine.decide(text).id, number % 2)
    with Store(path, serving=True) as store:
        columns = [row[1] for row in store.db.execute("PRAGMA table_info(decisions)")][2:]
        for copy in range(1, decisions // len(texts)):
            store.write(
                f"INSERT INTO decisions SELECT number - ?, lower(hex(randomblob(8))),"
                f" {', '.join(columns)} FROM decisions WHERE number >= 0",
                copy * len(texts),
            )
        store.commit()


@pytest.mark.skipif(not shutil.which("wrk"), reason="wrk is not installed")
@pytest.mark.parametrize(
    ("decisions", "ids"), [(10_000, "its own"), (1_000_000, "its own"), (1_000_000, "random")]
)
def test_durable_rounds(race, report, tmp_path, texts, decisions, ids):
    fill(store := tmp_path / "router.db", texts, decisions)
    (lines := tmp_path / "texts").write_text("\n".join(map(json.dumps, texts)))
    runs = {ROUNDS: [], "": []}

    def load(url, script):
        (lua := tmp_path / "load.lua").write_text(script + REPORT)
        options = ["-t1", f"-c{CLIENTS}", f"-d{SECONDS}s", "-s", lua]
        printed = subprocess.check_output(
            ["wrk", *options, url, "--", lines, TOKEN, ids], text=True
        )
        requests, micros, p50, p99, errors = map(int, re.search("RESULT (.*)", printed)[1].split())
        assert errors == 0, printed
        runs[script].append((micros / 1e6 / requests, p50 / 1000, p99 / 1000))
        return runs[script][-1][0]

    serve = "-m", "cbhf", "serve", store, "--port"
    with running(*serve) as (ours, _), running("-c", EMPTY) as (empty, _):
        race(
            f"decide + reward by HTTP, {decisions:,} stored, {ids} ids",
            lambda: load(ours, ROUNDS),
            lambda: load(f"{empty}/health", ""),
            unit="requests",
            peer_name="empty FastAPI",
            target=0.5,
            repeats=3,
        )
    with running(*serve) as (_, restart):
        (_, p50, p99), (_, empty_p50, empty_p99) = min(runs[ROUNDS]), min(runs[""])
        report(
            f"  latency p50 {p50:.1f} ms, p99 {p99:.1f} ms | empty {empty_p50:.1f}, {empty_p99:.1f}"
            f" | restart after kill -9 {restart:.2f} s"
        )
