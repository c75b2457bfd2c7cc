"""Several servers on one PostgreSQL database."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import pytest

import cbhf
from cbhf.encoding.embedding.embedder import Embedder
from cbhf.journal import embeddings
from cbhf.journal import postgres as postgres_journal
from cbhf.journal.interface import UnavailableError
from cbhf.journal.stores import read_bandit
from cbhf.service import corrections, figures, versions
from cbhf.service.engine import Engine
from cbhf.service.origin import Origin
from service.postgres import PASSWORD
from service.traffic import Client, assert_kept

ACTIONS = ["billing", "cards", "fraud"]
TEXTS = ["my invoice is wrong", "my card is lost", "someone stole my money", "hello"]
ALWAYS = Origin(actions=ACTIONS, gate="always")


@pytest.fixture
def store(postgres_url):
    return postgres_url


def ids(client, query=""):
    return [question["id"] for question in client.ok("GET", f"/questions?{query}")]


def picture(engine):
    engine.follow()
    scores = engine.bandit.assess(TEXTS).scores.tolist()
    questions = {id: (one.expert, one.allowed) for id, one in engine.queue.open.items()}
    return engine.bandit.actions, scores, figures.stats(engine), questions


KINDS = ["decide"] * 5 + ["advise", "reward"] * 3 + ["pass", "ask", "add", "save"]
KINDS += ["retract", "erase", "rename", "restore"]


@pytest.mark.parametrize("seed", range(3))
def test_whichever_replica_takes_each_request_they_end_as_one_server_would(store, tmp_path, seed):
    now, draw = [0.0], random.Random(seed)
    limits = {"reward_after": 100, "default_reward": 0.0, "answer_within": 40}
    origin = Origin(actions=ACTIONS, gate="budget:0.5", **limits)

    def play(engine, kind, number, action):
        id, work = str(engine.timeline.decisions - 1 - number % 4), engine.maintenance
        return {
            "decide": lambda: engine.decide(TEXTS[number % 4], id=str(engine.timeline.decisions)),
            "advise": lambda: engine.advise(id, [action], expert="ann", in_time=number > 5),
            "reward": lambda: engine.reward(id, number % 2, action),
            "pass": engine.tick,
            "ask": lambda: engine.skip(id, ("ann", "")),
            "add": lambda: engine.add_action(action),
            "save": work.snapshot,
            "retract": lambda: corrections.retract(work, id),
            "erase": lambda: corrections.erase(work, id),
            "rename": lambda: corrections.rename_action(work, action, "loans"),
            "restore": lambda: versions.restore(work, 1, relearn=True),
        }[kind]()

    def outcome(engine, *step):
        engine.follow()
        try:
            return play(engine, *step)
        except ValueError as error:
            return type(error)
        finally:
            engine.commit()

    with ExitStack() as stack:
        alone, *replicas = (
            stack.enter_context(Engine.open(location, origin, clock=lambda: now[0]))
            for location in (tmp_path / "router.db", store, store, store)
        )
        alone.journal.db.execute("PRAGMA synchronous = OFF")
        for _ in range(50):
            step = draw.choice(KINDS), draw.randrange(12), draw.choice([*ACTIONS, "loans"])
            now[0] += 30 if step[0] == "pass" else 1
            assert outcome(draw.choice(replicas), *step) == outcome(alone, *step)
        assert [picture(replica) for replica in replicas] == [picture(alone)] * 3


def test_a_retry_counts_once_and_a_budget_holds_whichever_replica_is_asked(serve):
    replicas = [serve(gate="budget:10/day") for _ in range(2)]

    def play(api):
        replies = [api.decide(f"ticket {number}", id=number) for number in range(60)]
        for number in range(60):
            api.reward(number, number % 2)
        return [(reply["action"], reply["probability"], reply["ask"]) for reply in replies]

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(play, replicas)
    assert first == second
    assert sum(ask for *_, ask in first) == 10
    stats = [api.stats() for api in replicas]
    assert stats[0] == stats[1]
    assert (stats[0]["decisions"], stats[0]["rewards"], stats[0]["questions"]) == (60, 60, 10)
    assert replicas[1].post("/decisions", json={"context": "other", "id": 0}).status_code == 409


def test_a_question_has_one_holder_among_all_replicas(serve, clock):
    first, second = serve(), serve()
    ann, ben = first.for_new("ann"), second.for_new("ben")
    for id in "ab":
        first.decide(id=id)
    assert (ids(ann), ids(ben), ids(ben, "seat=phone")) == (["a"], ["b"], [])
    assert ben.post("/decisions/a/advice", json={"actions": ["cards"]}).status_code == 409
    ann.base_url = serve().url  # One that has started since.
    assert ids(ann) == ["a"]
    ann.ok("POST", "/questions/a/skip")
    ann.base_url = first.url
    assert (ids(ann), ids(ben, "seat=phone")) == ([], ["a"])
    clock.now += 121
    assert ids(ann) == ["b"]


def test_an_application_that_waits_at_one_replica_hears_an_answer_given_at_another(serve, until):
    first, second = serve(), serve()
    ann, other = second.for_new("ann"), {"billing": "cards"}

    def is_awaited(id):
        return second.engine.maintenance.submit(lambda: second.engine.is_awaited(id))

    right = other.get(first.decide(id="a")["action"], "billing")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(first.ok, "GET", "/decisions/a?wait=60")
        until(lambda: is_awaited("a"))
        ann.advise("a", right)
        assert (waiting.result()["action"], waiting.result()["by_expert"]) == (right, True)
    own = first.decide(id="b", wait=0.05)["action"]
    assert ann.advise("b", other.get(own, "billing"))["action"] == own, "it has stopped waiting"


def test_a_replica_loads_a_new_model_before_it_takes_over_and_goes_on_meanwhile(serve, monkeypatch):
    first, second = serve(), serve()
    first.advise(first.decide(id="a")["id"], "fraud")
    loading, go_on = threading.Event(), threading.Event()
    read_model = cbhf.service.maintenance.read_model

    def slowly(*arguments):
        loading.set()
        assert go_on.wait(60)
        return read_model(*arguments)

    monkeypatch.setattr("cbhf.service.maintenance.read_model", slowly)
    monkeypatch.setattr(second.engine, "reload", lambda: pytest.fail("requests had to wait"))
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(first.ok, "PUT", "/model", content=cbhf.Bandit(["x", "y"]).to_bytes())
        assert loading.wait(60)
        assert second.decide(id="b")["action"] in ACTIONS
        assert not upload.done()
        go_on.set()
        version = upload.result()["version"]
    decision = second.decide()
    assert (decision["action"] in "xy", decision["version"]) == (True, version)
    assert second.advise("b", "y")["advice"] == ["y"]
    assert first.ok("POST", "/predictions", {"context": TEXTS[1]})["action"] == "y"


def test_a_replica_that_has_fallen_behind_a_snapshot_loads_it(store, monkeypatch):
    monkeypatch.setattr(postgres_journal, "_BATCHES_KEPT", 0)
    with Engine.open(store, ALWAYS) as busy, Engine.open(store) as idle:
        for text, right in zip(TEXTS, ACTIONS, strict=False):
            busy.advise(busy.decide(text).id, [right])
            busy.commit()
        busy.maintenance.snapshot()
        assert idle.decide("hello").number == 3
        assert idle.bandit.assess(TEXTS[:3]).best == ACTIONS


def test_slow_work_stops_once_another_replica_may_have_the_turn(store):
    with Engine.open(store, ALWAYS) as first, Engine.open(store) as second:
        turn = first.maintenance.turn()
        turn.__enter__()
        assert not second.journal.peers.take_turn()
        first.journal.close()
        first.rollback()
        with second.maintenance.turn(), pytest.raises(UnavailableError, match="repeat it"):
            first.maintenance.snapshot()


def test_a_replica_that_freezes_with_the_lock_is_dropped_and_its_change_with_it(store):
    with Engine.open(store, ALWAYS) as frozen, Engine.open(store) as other:
        setting = "idle_in_transaction_session_timeout"
        assert frozen.journal.session.run(f"SHOW {setting}") == [("15s",)]
        frozen.decide("never committed", id="a")
        frozen.journal.session.run(f"SET {setting} = '100ms'")
        assert other.decide("hello", id="a").number == 0
        other.commit()
        with pytest.raises(UnavailableError):
            frozen.commit()
        frozen.rollback()
        assert frozen.reward("a", 1.0).context == '"hello"'
        frozen.commit()


def test_a_context_is_embedded_by_one_replica_only(store, clock, monkeypatch):
    try:
        embeddings.warm_up(cbhf.Bandit(ACTIONS, embed=True))
    except (OSError, ImportError) as error:
        pytest.skip(str(error))
    origin = Origin(actions=ACTIONS, embed=True, gate="always")
    with (
        Engine.open(store, origin, clock=clock) as first,
        Engine.open(store, clock=clock) as second,
    ):
        with embeddings.ahead(first.bandit, TEXTS):
            monkeypatch.setattr(Embedder, "_vectors", lambda *_: pytest.fail("embedded again"))
            for text, right in zip(TEXTS, ACTIONS, strict=False):
                first.advise(first.decide(text, id=right).id, [right])
        first.commit()
        second.follow()
        assert second.bandit.to_bytes() == first.bandit.to_bytes()
        monkeypatch.undo()
        corrections.erase(first.maintenance, "cards")
        assert first.journal.session.rows("SELECT count(embeddings) FROM events") == [(0,)]


def test_replicas_that_start_together_make_and_migrate_the_schema_once(store, monkeypatch):
    def start(seed):
        with Engine.open(store, Origin(actions=ACTIONS, seed=seed)) as engine:
            return engine.bandit.settings.seed

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(start, range(3)))) == 1
    present = postgres_journal.MIGRATIONS
    with pytest.raises(UnavailableError, match="later cbhf"), Engine.open(store) as old:  # noqa: PT012
        # It would fail if it ran twice.
        monkeypatch.setattr(postgres_journal, "MIGRATIONS", [*present, ["CREATE TABLE later ()"]])
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(start, range(3)))
        old.decide("hello")
    monkeypatch.undo()
    with pytest.raises(ValueError, match=f"has version {len(present) + 1}"):
        start(0)


def test_while_the_database_is_silent_requests_get_503_and_then_go_on(
    serve, postgres, until, monkeypatch
):
    for module in "group_commit", "directory":
        monkeypatch.setattr(f"cbhf.service.{module}.PATIENCE_SECONDS", 0.5)
    api = serve()
    until(lambda: api.post("/decisions", json={"context": "hello", "id": "a"}).is_success)
    with postgres.paused():
        assert api.post("/decisions/a/reward", json={"reward": 1}).status_code == 503
        until(lambda: api.get("/ready").status_code == 503)
        assert api.get("/health").is_success
    until(lambda: api.post("/decisions/a/reward", json={"reward": 1}).is_success)
    assert read_bandit(api.store).stats()["rewards"] == 1


FULL_DISK = """
CREATE FUNCTION cbhf.no_room() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN RAISE disk_full USING MESSAGE = ''No space left on device''; END';
CREATE TRIGGER no_room BEFORE INSERT ON cbhf.events EXECUTE FUNCTION cbhf.no_room();
CREATE TRIGGER no_room BEFORE INSERT ON cbhf.notes EXECUTE FUNCTION cbhf.no_room()
"""


def test_while_the_databases_disk_is_full_writes_get_507_and_leave_no_trace(serve, store, postgres):
    api, database = serve(), store.rpartition("/")[2]
    api.decide(id="a")
    postgres.run(FULL_DISK, database)
    for _ in range(2):
        refused = api.post("/decisions/a/reward", json={"reward": 0})
        assert (refused.status_code, "No space left" in refused.text) == (507, True)
    assert (api.ok("GET", "/decisions/a")["reward"], api.stats()["rewards"]) == (None, 0)
    assert (api.get("/health").status_code, api.get("/ready").status_code) == (507, 503)
    postgres.run("DROP FUNCTION cbhf.no_room CASCADE", database)
    api.reward("a", 1)
    assert api.get("/ready").is_success
    assert read_bandit(store).stats()["rewards"] == 1


def test_while_the_database_is_read_only_requests_get_503_and_exports_work(
    serve, store, postgres, until
):
    api, database = serve(), store.rpartition("/")[2]
    api.decide(id="a")
    postgres.run(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    sessions = f"pg_stat_activity WHERE datname = '{database}'"
    postgres.run(f"SELECT pg_terminate_backend(pid, 60000) FROM {sessions}")
    assert api.post("/decisions/a/reward", json={"reward": 0}).status_code == 503
    until(lambda: api.get("/ready").status_code == 503)
    assert api.get("/health").is_success
    assert read_bandit(store).stats()["decisions"] == 1
    with pytest.raises(UnavailableError, match="read-only"), Engine.open(store):
        pass
    postgres.run(f"ALTER DATABASE {database} RESET default_transaction_read_only")
    until(lambda: api.post("/decisions/a/reward", json={"reward": 1}).is_success)
    assert read_bandit(store).stats()["rewards"] == 1


def test_kill_9_of_replicas_and_of_the_database_loses_and_repeats_nothing(
    launch, store, postgres, until
):
    new = "--actions", ",".join(ACTIONS), "--gate", "periodic:2"
    with ThreadPoolExecutor(2) as pool:
        replicas = list(pool.map(lambda often: launch(*new, snapshot_often=often), (True, False)))
    clients, stop, killed = [Client(name) for name in "abcd"], threading.Event(), []

    def run(client):
        """Each request goes to the next replica, and so does the retry of one that failed."""
        for place in itertools.takewhile(lambda _: not stop.is_set(), itertools.cycle((0, 1))):
            with suppress(httpx.TransportError):
                client.step(replicas[place], may_be_away=True)

    def play_on():
        before = min(len(client.replies) for client in clients)
        until(lambda: min(len(client.replies) for client in clients) > before + 20)

    with ThreadPoolExecutor(len(clients)) as pool:
        runs = [pool.submit(run, client) for client in clients]
        try:
            for place in 0, 1:
                play_on()
                killed.append(replicas[place].process)
                killed[-1].kill()
                play_on()
                replicas[place] = launch(*new, snapshot_often=place == 1)
            play_on()
            postgres.crash()
            try:
                until(lambda: [api.get("/ready").status_code for api in replicas] == [503, 503])
                refused = replicas[0].post("/decisions", json={"context": "hello"})
            finally:
                postgres.start()
            play_on()
        finally:
            stop.set()
            for one in runs:
                one.result()
    until(lambda: all(api.get("/ready").is_success for api in replicas))
    for client in clients:
        client.step(replicas[0])
    totals = assert_kept(clients, store)
    assert sum(totals) == sum(len(client.replies) for client in clients)
    probe = {"context": "ticket 7 of a"}
    views = [(api.stats()["timeline"], api.ok("POST", "/predictions", probe)) for api in replicas]
    assert views[0] == views[1]
    assert views[0][1]["entropy"] == read_bandit(store).entropy(probe["context"])
    assert refused.status_code == 503
    replicas[0].process.kill()
    printed = replicas[0].welcome + replicas[0].process.stdout.read()
    assert "cannot be written" in printed
    assert PASSWORD not in printed + refused.text
