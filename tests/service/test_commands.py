import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import cbhf
from cbhf.cli import main
from cbhf.service import corrections
from cbhf.service.engine import Engine
from cbhf.service.log import read_log
from cbhf.service.origin import Origin

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(*arguments):
    return main(list(map(str, arguments)))


def test_tokens_are_shown_once_stored_hashed_and_survive_a_restart(launch, store):
    first = launch("--actions", "a,b", token="")
    expert = re.search(r"Experts' link .*#token=(\S+)", first.welcome)[1]
    first.decide()
    first.process.kill()
    assert first.process.stdout.read() == ""
    stored = b"".join(file.read_bytes() for file in store.parent.iterdir())
    assert first.token.encode() not in stored
    assert expert.encode() not in stored
    assert store.stat().st_mode & 0o077 == 0 or os.name == "nt"  # Windows has no such bits.
    first.process.wait()

    again = launch("--actions", "a,b", token="")
    assert "cbhf_" not in again.welcome
    assert "note" not in again.welcome
    for token, role in (first.token, "owner"), (expert, "expert"):
        again.headers["Authorization"] = f"Bearer {token}"
        assert again.ok("GET", "/session")["role"] == role


def test_tokens_are_added_and_revoked_while_it_runs(serve, store, capsys):
    api = serve()
    assert run("token", "add", store, "ann") == 0
    api.headers["Authorization"] = f"Bearer {capsys.readouterr().out.strip()}"
    assert api.ok("GET", "/session")["name"] == "ann"
    assert run("token", "add", store, "ann") == 2
    assert run("token", "revoke", store, "ann") == 0
    assert api.get("/session").status_code == 401
    assert run("token", "revoke", store, "ann") == 2
    assert run("token", "add", store, "\x1b[2J") == 2
    run("token", "list", store)
    assert re.search("ann +expert +revoked", capsys.readouterr().out)


def test_what_creates_a_store_is_later_only_compared_with_it(store, tmp_path):
    cbhf.Bandit(["a", "b"]).save(file := tmp_path / "model.cbhf")
    origin = Origin(file=file, gate="budget:60/day", reward_after="1d")
    with Engine.open(store, origin) as engine:
        engine.reward(engine.decide("hello", ["b"]).id, 1.0)
    with Engine.open(store, origin) as engine:
        assert (engine.notes, engine.bandit.stats()["rewards"]) == ([], 1)
    cbhf.Bandit(["x", "y"]).save(file)
    with Engine.open(store, Origin(file=file, actions=["a", "c"], gate="never")) as engine:
        assert [note.split()[0] for note in engine.notes] == ["--from", "--actions", "--gate"]
        assert (engine.bandit.actions, engine.gate) == (["a", "b"], "budget:60/day")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "needs --actions"),
        (["--actions", "a"], "two names"),
        (["--actions", "a,b,a"], "twice"),
        (["--actions", "a,b", "--gate", "budget:7"], "share"),
        (["--actions", "a,b", "--from", "model.cbhf"], "leave one out"),
        (["--actions", "a,b", "--gate", "spend:20/day"], "--experts llm="),
        (["--from", "missing.cbhf"], "missing.cbhf"),
    ],
)
def test_a_bad_start_gives_one_line_and_leaves_no_store(store, capsys, arguments, words):
    assert run("serve", store, "--port", 0, *arguments) == 2
    assert words in capsys.readouterr().err
    assert list(store.parent.iterdir()) == []


def test_a_busy_port_makes_no_store(serve, tmp_path, capsys):
    port = serve().url.rpartition(":")[2]
    assert run("serve", tmp_path / "new.db", "--actions", "a,b", "--port", port) == 2
    assert "cannot listen" in capsys.readouterr().err
    assert not (tmp_path / "new.db").exists()


def test_export_writes_the_log_the_bandit_and_a_backup_while_it_runs(serve, store, monkeypatch):
    monkeypatch.chdir(store.parent)
    api = serve(actions=["=1+1", "-2"])
    api.decide("=cmd()", id="@id", allowed=["-2", "=1+1"], display="private")
    api.advise("@id", "=1+1", expert="+ann")
    api.reward("@id", -0.5, played="=1+1")
    api.decide(id="open", allowed=["-2"])
    assert run("export", store, "log.csv", "--bandit", "b.cbhf", "--backup", "copy.db") == 0
    assert run("export", store, "--log", "log.parquet") == 0

    with Path("log.csv").open(newline="") as file:
        first, second = csv.DictReader(file)
    cells = [first[name] for name in ("id", "context", "played", "expert", "reward", "by_expert")]
    assert cells == ["'@id", '"=cmd()"', "'=1+1", "'+ann", "-0.5", "true"]
    assert (second["action"], second["reward"]) == ("-2", "")
    if os.name != "nt":
        written = ("log.csv", "log.parquet", "b.cbhf", "copy.db")
        assert {Path(name).stat().st_mode & 0o777 for name in written} == {0o600}
    assert "private" not in Path("log.csv").read_text()
    assert pl.read_parquet("log.parquet").equals(read_log("copy.db"))
    assert cbhf.Bandit.load("b.cbhf").scores("=cmd()").tolist() == (
        api.engine.bandit.scores("=cmd()").tolist()
    )
    with Engine.open("copy.db") as copy:
        assert copy.reward("open", 1.0).played == "-2"
    with Engine.open("heir.db", Origin(file=Path("b.cbhf"))) as heir:
        assert heir.decide("anew", id="open").number == 0

    for arguments in [], ["--bandit", store], ["copy.db"], ["log.txt"]:
        assert run("export", store, *arguments) == 2
    assert run("export", "log.csv", "other.csv") == run("export", "none.db", "other.csv") == 2
    api.decide()


@pytest.mark.parametrize("example", ["service_client.py", "service_client.sh"])
def test_the_example_clients_play_their_rounds(serve, example):
    if example.endswith(".sh") and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    api = serve()
    environment = {**os.environ, "CBHF_URL": api.url, "CBHF_TOKEN": api.token, "no_proxy": "*"}
    program = sys.executable if example.endswith(".py") else "sh"
    subprocess.run([program, EXAMPLES / example, "0"], env=environment, check=True)
    stats = api.stats()
    assert stats["rewards"] == stats["decisions"] > 0


def test_fit_trains_a_fresh_model_from_a_stores_answers_and_rewards(store, tmp_path):
    with Engine.open(store, Origin(actions=["a", "b", "c"], gate="always")) as engine:
        for _ in range(30):
            engine.advise(engine.decide("red car").id, ["b"], expert="ann")
            engine.advise(engine.decide("red car").id, ["a"], expert="mallory")
            engine.advise(engine.decide("red car").id, ["a"], expert="mallory")
            decision = engine.decide("blue sky")
            engine.reward(decision.id, float(decision.action == "c"))
        corrections.retract(engine.maintenance, expert="mallory")
    assert run("fit", store, "--save", tmp_path / "fresh.cbhf") == 0
    fresh = cbhf.Bandit.load(tmp_path / "fresh.cbhf")
    assert (fresh.best("red car"), fresh.best("blue sky")) == ("b", "c")
