import itertools
import os
import random
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest

from cbhf.journal.locations import is_url
from cbhf.service.engine import Engine
from cbhf.service.log import read_log
from cbhf.service.origin import Origin
from service.traffic import Client, all_bytes, assert_kept

NEW = "--actions", "billing,cards,fraud", "--gate", "periodic:2"
KILLS = int(os.environ.get("CBHF_TEST_KILLS", 8))


def test_kill_9_under_load_loses_and_repeats_nothing(launch, store):
    clients, draw = [Client(name) for name in "abcdefgh"], random.Random(0)
    for kill in range(KILLS):
        # Every other server takes snapshots all the time, so that kills meet them too.
        api = launch(*NEW, snapshot_often=kill % 2 == 1)
        replies, enough, reached = itertools.count(), draw.randrange(20, 400), threading.Event()

        def count(replies=replies, enough=enough, reached=reached):
            if next(replies) >= enough:
                reached.set()

        with ThreadPoolExecutor(len(clients)) as pool:
            runs = [pool.submit(client.run, api, count) for client in clients]
            reached.wait(60)
            api.process.kill()
        for run in runs:
            run.result()
        api.process.wait()
        assert_kept(clients, store)
    api = launch(*NEW)
    for client in clients:
        client.step(api)
    totals, stats = assert_kept(clients, store), api.stats()
    assert sum(totals) == sum(len(client.replies) for client in clients) > 20 * KILLS
    assert [stats["decisions"], stats["answers"], stats["rewards"]] == totals


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's prlimit")
def test_a_full_disk_gives_an_error_and_leaves_memory_and_store_in_step(launch, store):
    import resource

    api, clients = launch(*NEW), [Client(name) for name in "abcd"]
    unlimited = resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE)
    for client in clients * 5:
        client.step(api)
    # No room at all: under a higher limit, a checkpoint would let the write-ahead log start over.
    resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, (1, unlimited[1]))

    def fill(client):
        with pytest.raises(AssertionError, match="the store cannot be written"):
            client.run(api, lambda: None)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, clients))
    totals, stats = assert_kept(clients, store), api.stats()
    assert sum(totals) == sum(len(client.replies) for client in clients) > 0
    assert [stats["decisions"], stats["answers"], stats["rewards"]] == totals
    assert api.get("/health").status_code == 507
    assert api.get("/decisions/a-0").is_success

    resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, unlimited)
    for client in clients:
        client.step(api)
    assert sum(assert_kept(clients, store)) == sum(totals) + 4
    assert api.get("/health").is_success


def test_a_write_that_fails_midway_unlearns_what_it_taught(serve, store):
    api = serve()
    api.decide(id="a")
    before = api.engine.bandit.scores("my card is lost").tolist()
    api.engine.journal.db.execute("PRAGMA max_page_count = 1")
    assert api.post("/decisions", json={"context": "word " * 100_000}).status_code == 507
    assert api.post("/decisions/a/advice", json={"actions": ["cards"]}).status_code == 507
    assert api.stats()["decisions"] == 1
    assert api.engine.bandit.scores("my card is lost").tolist() == before


def test_a_second_server_is_refused_also_through_a_link(launch, store):
    api = launch(*NEW)
    (link := store.with_name("link.db")).symlink_to(store)
    command = [sys.executable, "-m", "cbhf", "serve", link, "--port", "0"]
    second = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (second.returncode, "another server" in second.stderr) == (2, True)
    api.decide()


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_a_clean_stop_leaves_one_whole_file(launch, store):
    api = launch(*NEW)
    api.decide()
    api.process.send_signal(signal.SIGTERM)
    assert api.process.wait() == 0
    assert not store.with_name("router.db-wal").exists()
    with Engine.open(store) as engine:
        assert (engine.maintenance.has_new_events(), engine.timeline.decisions) == (False, 1)


@pytest.mark.parametrize(
    ("statement", "words"),
    [("PRAGMA user_version = 9", "version 9"), ("PRAGMA application_id = 0", "did not make it")],
)
def test_another_version_or_database_is_refused_and_left_alone(store, statement, words):
    with Engine.open(store, Origin(actions=["a", "b"])):
        pass
    with closing(sqlite3.connect(store)) as db:
        db.execute(statement)
    before = store.read_bytes()
    with pytest.raises(ValueError, match=words), Engine.open(store):
        pass
    assert store.read_bytes() == before


@pytest.mark.both_stores
def test_kill_9_during_corrections_keeps_each_one_that_was_acknowledged(launch, store):
    erased, retracted, draw, numbers = [], [], random.Random(1), itertools.count()
    clients, name = [Client(name, ["billing", "cards"]) for name in "ab"], "fraud"

    def correct(api, reached):
        nonlocal name
        with suppress(httpx.TransportError):
            for number in numbers:
                for id in f"e{number}", f"r{number}":
                    api.decide(f"secret_{id}_of a customer", id=id, allowed=["billing", "cards"])
                    api.advise(id, "billing", expert="ann")
                api.ok("POST", "/versions")
                api.ok("DELETE", f"/decisions/e{number}")
                erased.append(f"e{number}")
                api.ok("POST", "/retractions", {"id": f"r{number}"})
                retracted.append(f"r{number}")
                api.ok("PATCH", f"/actions/{name}", {"name": f"fraud{number}"})
                name = f"fraud{number}"
                reached.set()

    for kill in range(max(KILLS // (4 if is_url(store) else 2), 1)):
        api, reached = launch(*NEW, snapshot_often=kill % 2 == 1), threading.Event()
        # The last renaming may have happened without being acknowledged.
        (present,) = set(api.ok("GET", "/actions")["actions"]) - {"billing", "cards"}
        assert present in (name, f"fraud{next(numbers) - 1}")
        name = present
        with ThreadPoolExecutor(3) as pool:
            runs = [pool.submit(client.run, api, lambda: None) for client in clients]
            runs.append(pool.submit(correct, api, reached))
            runs[-1].add_done_callback(lambda _, reached=reached: reached.set())
            reached.wait(60)
            time.sleep(draw.uniform(0, 0.3))
            api.process.kill()
        for run in runs:
            run.result()
        api.process.wait()
        content = all_bytes(store)
        assert not [id for id in erased if f"secret_{id}_".encode() in content]
    with Engine.open(store) as engine:
        assert erased
        assert all(engine.journal.find(id).erased_at for id in erased)
        assert all(engine.find(id).retracted_at for id in retracted)
        assert engine.bandit.retract(erased + retracted) == 0
        for reply in (reply for client in clients for reply in client.replies):
            assert reply["reward"] in (None, engine.find(reply["id"]).reward)
        assert set(read_log(store)["action"]) <= set(engine.bandit.actions)
