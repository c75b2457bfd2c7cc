"""Named bandits in a store, the URL of a database, and moving from SQLite to PostgreSQL."""

import asyncio
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cbhf.cli import main
from cbhf.journal import stores
from cbhf.journal.export import read_log
from cbhf.journal.history import Search
from cbhf.journal.interface import Token
from cbhf.service import figures
from cbhf.service.directory import Directory
from cbhf.service.engine import DecisionRequest, Engine
from cbhf.service.errors import ConflictError, NotFoundError
from cbhf.service.origin import Origin
from cbhf.service.runtime import Runtime
from service.postgres import PASSWORD

LETTERS, NUMBERS = Origin(actions=["a", "b"], gate="always"), Origin(actions=[1, 2, "3"])


def run(coroutine):
    """On a thread of its own, because the browser's tests leave a loop running on this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def add_named(store, name="offers"):
    with Directory(store) as directory:
        key = run(directory.create(name, NUMBERS))
    with Engine.open(store, key=key) as engine:
        for action in 1, "3":
            engine.reward(engine.decide("zanzibar", [action]).id, 1.0)
    return key


@pytest.mark.both_stores
def test_named_bandits_are_made_listed_and_deleted_and_every_replica_sees_it(store):
    async def scenario(first, second):
        before = await second.current()
        assert before is await second.current()
        made = await asyncio.gather(
            *(one.create("offers", NUMBERS) for one in (first, second)), return_exceptions=True
        )
        (key,) = (one for one in made if not isinstance(one, ConflictError))
        assert (await second.current()).bandits == {"default": "", "offers": key}
        assert stores.read_bandit(store, "offers").actions == [1, 2, "3"]
        for name in "default", "Offers", "../up", 'a"b', "":
            with pytest.raises(ValueError, match="name: "):
                await first.create(name, NUMBERS)
        await second.delete("offers")
        assert await first.current() == before
        with pytest.raises(NotFoundError):
            await first.delete("offers")
        with pytest.raises(FileNotFoundError), Engine.open(store, key=key):
            pass
        assert await first.create("offers", LETTERS) != key

    with Engine.open(store, LETTERS), Directory(store) as first, Directory(store) as second:
        run(scenario(first, second))
    assert stores.read_bandit(store, "offers").actions == ["a", "b"]
    with pytest.raises(ValueError, match="has no bandit 'other'"):
        read_log(store, "other")


def test_a_deletion_that_a_crash_cut_short_is_finished_at_the_next_start(store, monkeypatch):
    with Engine.open(store, LETTERS):
        folder = stores.file_of(store, add_named(store)).parent
    with Directory(store) as directory, monkeypatch.context() as patch:
        patch.setattr(directory, "_remove_deleted", lambda: None)
        run(directory.delete("offers"))
    assert list(folder.iterdir())
    with Directory(store):
        assert not list(folder.iterdir())


@pytest.mark.both_stores
def test_a_busy_bandit_does_not_hold_up_another(store):
    async def scenario(busy, other):
        go_on = threading.Event()
        async with busy.running(), other.running():
            slow = asyncio.create_task(busy.write(go_on.wait, 60))
            (record,) = await other.decide([DecisionRequest("hello")])
            assert (record.number, slow.done()) == (2, False)
            go_on.set()
            assert await slow

    with Engine.open(store, LETTERS) as default, Engine.open(store, key=add_named(store)) as named:
        run(scenario(Runtime(default), Runtime(named)))


@pytest.mark.both_stores
def test_odd_names_and_texts_are_stored_as_they_are_or_refused_alone(store):
    names = [7, "8", "nul\0", '100% :x ? "é"']
    with Engine.open(store, Origin(actions=names, gate="always")) as engine:
        for number, name in enumerate(names):
            engine.advise(engine.decide(f"{name} \\ 😀", [name], f"%s{number}").id, [name])
        with pytest.raises(ValueError, match=r"U\+0000"):
            engine.decide("hello", id="a\0")
        with pytest.raises(NotFoundError):
            engine.reward("a\0", 1.0)
        engine.commit()
        assert [engine.find(f"%s{number}").action for number in range(4)] == names
    assert read_log(store)["action"].to_list() == list(map(str, names))


def test_a_backup_has_the_named_bandits(store, tmp_path):
    with Engine.open(store, LETTERS):
        add_named(store)
        stores.back_up(store, backup := tmp_path / "backup.db")
    assert read_log(backup, "offers").equals(read_log(store, "offers"))


def test_a_moved_store_has_every_bandit_and_token_and_goes_on(store, postgres_url, clock, capsys):
    with Engine.open(store, LETTERS, clock=clock) as engine:
        engine.advise(engine.decide("red car", id="answered").id, ["b"])
        engine.decide("blue sky", id="waiting", display={"tab": "\t\\N"})
        engine.journal.add_token(b"digest", token := Token("ann", "app", 1.5, None, ("offers",)))
        engine.commit()
        stats, key = figures.stats(engine), add_named(store)
        assert main(["move", str(store), postgres_url]) == 2
        assert "another server" in capsys.readouterr().err
    before = store.read_bytes()
    assert main(["move", str(store), postgres_url]) == 0
    assert store.read_bytes() == before
    for name in "default", "offers":
        assert read_log(postgres_url, name).equals(read_log(store, name))
    with Engine.open(postgres_url, clock=clock) as engine:
        assert (figures.stats(engine), engine.journal.tokens_in_force()[b"digest"]) == (
            stats,
            token,
        )
        assert engine.advise("waiting", ["a"]).display == '{"tab":"\\t\\\\N"}'
    with Engine.open(postgres_url, key=key) as engine:
        assert [record.action for record in engine.journal.search(Search())] == [1, "3"]
    assert main(["move", str(store), postgres_url]) == 2
    printed = capsys.readouterr()
    assert "has a store already" in printed.err
    assert PASSWORD not in printed.out + printed.err


@pytest.mark.parametrize("name", ["store-v1.db", "store-v2.db"])
def test_a_store_of_an_earlier_version_can_be_moved(name, tmp_path, postgres_url):
    store = shutil.copy(Path(__file__).with_name("saved") / name, tmp_path)
    assert main(["move", store, postgres_url]) == 0
    assert read_log(postgres_url).equals(read_log(store))
    assert stores.read_bandit(postgres_url).to_bytes() == stores.read_bandit(store).to_bytes()


def test_export_fit_and_evaluate_read_a_postgresql_store(postgres_url, tmp_path, capsys):
    with Engine.open(postgres_url, LETTERS) as engine:
        for number in range(60):
            record = engine.decide(f"ticket {number}")
            engine.reward(record.id, float(record.action == "b"))
    log, model = str(tmp_path / "log.csv"), str(tmp_path / "fresh.cbhf")
    assert main(["export", postgres_url, log]) == 0
    assert main(["fit", postgres_url, "--save", model]) == 0
    assert main(["evaluate", postgres_url, "--policy", model]) == 0
    assert main(["export", postgres_url, str(tmp_path / "backup.db")]) == 2
    printed = capsys.readouterr()
    assert ("Wrote 60 decisions" in printed.out, "pg_dump" in printed.err) == (True, True)
    assert PASSWORD not in printed.out + printed.err
    assert PASSWORD.encode() not in Path(model).read_bytes()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://cbhf:hunter2@127.0.0.1:{port}/postgres",
        "postgresql+psycopg://cbhf@127.0.0.1:{port}/postgres?password=hunter2",
        "postgresql://cbhf@127.0.0.1:{port}/postgres?password=x&hunter2",
        "postgresql://cbhf@127.0.0.1:{port}/postgres?password=x@hunter2",
        "postgres://cbhf:x@hunter2@127.0.0.1:{port}/postgres",
        "postgresql://cbhf:hunter2/x@127.0.0.1:{port}/postgres",
        "postgresql://cbhf:hunter2%zz@127.0.0.1:{port}/postgres",
        "postgresql://cbhf:hunter2",
        "postgresql:/cbhf:hunter2@127.0.0.1:{port}/postgres",
    ],
)
def test_no_message_shows_a_password_however_the_url_is_wrong(url, postgres, tmp_path, capsys):
    url, file = url.format(port=postgres.port), str(tmp_path / "out.cbhf")
    for command in [
        ["serve", url, "--actions", "a,b", "--port", "0"],
        ["token", "list", url],
        ["export", url, file],
        ["fit", url, "--save", file],
        ["move", url, file],
    ]:
        assert main(command) == 2
        printed = capsys.readouterr()
        assert printed.err.startswith("error: ")
        assert "hunter2" not in printed.out + printed.err


@pytest.mark.parametrize(
    "command",
    [
        ["postgresql://ann:hunter2@db/router"],
        ["run", "postgresql://ann:hunter2@db/router"],
        ["export", "router.db", "postgresql://ann:hunter2@db/router"],
        ["serve", "host=db user=ann password=hunter2", "--actions", "a,b"],
    ],
    ids=["no command", "as data", "as an output", "keywords"],
)
def test_a_password_in_the_wrong_place_is_not_repeated(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(command) == 2
    assert "hunter2" not in "".join(capsys.readouterr())
    assert list(tmp_path.iterdir()) == []
