import os
import re
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from cbhf.journal.stores import open_for_tokens
from cbhf.questions import Queue
from cbhf.service import tokens
from cbhf.service.engine import Engine
from cbhf.service.http.server import Server, listen
from cbhf.service.origin import Origin
from service.postgres import running

OWNER = "the-owners-token-for-tests"
SNAPSHOT_OFTEN = """
import cbhf.cli, cbhf.service.maintenance, cbhf.service.runtime
cbhf.service.runtime.HOUSEKEEPING_SECONDS = 0.01
cbhf.service.runtime.REPLAY_SECONDS = 0
cbhf.service.maintenance._FEW_OPEN_DECISIONS = 4
cbhf.cli.main()
"""


class Clock:
    """Stands still until it is moved."""

    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


def pytest_configure(config):
    config.addinivalue_line("markers", "both_stores: run it with a `store` on each database")
    config.addinivalue_line("markers", "sqlite_only: an exception to its module's both_stores")


def pytest_generate_tests(metafunc):
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    if "both_stores" in marks and "sqlite_only" not in marks and "store" in metafunc.fixturenames:
        metafunc.parametrize("store", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture(scope="session")
def postgres():
    with running() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture
def store(request, tmp_path):
    """A path, and in a test that is marked `both_stores` also a URL."""
    if getattr(request, "param", "sqlite") == "postgresql":
        return request.getfixturevalue("postgres_url")
    return tmp_path / "router.db"


@pytest.fixture
def until():
    """Waits for another thread or process to make a condition true."""

    def wait(condition):
        for _ in range(3000):
            if condition():
                return
            time.sleep(0.01)
        pytest.fail("it never came true")

    return wait


class Api(httpx.Client):
    """A client of one server on loopback."""

    def __init__(self, url, store, token=OWNER):
        headers = {"Authorization": f"Bearer {token}"}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)
        self.url, self.store, self.token = url, store, token

    def ok(self, method, path, body=None, **options):
        response = self.request(method, path, json=body, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def decide(self, context="my card is lost", **fields):
        return self.ok("POST", "/decisions", {"context": context, **fields})

    def advise(self, id, *actions, **fields):
        return self.ok("POST", f"/decisions/{id}/advice", {"actions": actions, **fields})

    def reward(self, id, reward=1, **fields):
        return self.ok("POST", f"/decisions/{id}/reward", {"reward": reward, **fields})

    def stats(self):
        return self.ok("GET", "/stats")

    def for_new(self, name, role="expert"):
        with open_for_tokens(self.store) as opened:
            return Api(self.url, self.store, tokens.add(opened, name, role))


@pytest.fixture
def serve(store, clock):
    """Starts a server on a thread, with the `clock`. It takes `Origin`'s arguments, too."""

    @contextmanager
    def serving(queue=None, keep=None, llms=(), **origin):
        if "file" not in origin:
            origin = {"actions": ["billing", "cards", "fraud"], "gate": "always", **origin}
        with (
            listen("127.0.0.1", 0) as listener,
            Engine.open(store, Origin(**origin), queue or Queue(), clock) as engine,
            Api(f"http://127.0.0.1:{listener.getsockname()[1]}", store) as api,
        ):
            api.server, api.engine = Server(engine, OWNER, keep, llms), engine
            thread = threading.Thread(target=api.server.run, args=(listener,))
            thread.start()
            try:
                api.get("/health")  # Until it has started, its engine has no thread of its own.
                yield api
            finally:
                api.server.stop()
                thread.join()

    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(serving(**options))


@pytest.fixture
def launch(store):
    """Runs `cbhf serve` in a process of its own, and gives a client with the `process`."""
    processes = []

    def start(*arguments, token=OWNER, snapshot_often=False):
        program = ["-c", SNAPSHOT_OFTEN] if snapshot_often else ["-m", "cbhf"]
        process = subprocess.Popen(
            [sys.executable, *program, "serve", store, "--port", "0", *arguments],
            env={**os.environ, "CBHF_TOKEN": token},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        processes.append(process)
        welcome = ""
        while "cbhf token add" not in welcome:
            line = process.stdout.readline()
            assert line, welcome
            welcome += line
        token = token or re.search(r"Owner's token +(\S+)", welcome)[1]
        api = Api(re.search(r" on (http://127.0.0.1:\d+)", welcome)[1], store, token)
        api.process, api.welcome = process, welcome
        return api

    yield start
    for process in processes:
        process.kill()
        process.communicate()
