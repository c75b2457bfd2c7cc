"""`cbhf label`."""

import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import cbhf
from cbhf.cli import main
from cbhf.labelling.calls import Calls
from llm.model_server import Request, by_keyword

WORDS = ["invoice", "card", "stolen"]
FILLER = ["please", "help", "today", "again", "urgent", "thanks", "hello", "why", "now", "sorry"]


@pytest.fixture
def tickets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw = random.Random(0)
    texts = [" ".join([*draw.sample(FILLER, 4), WORDS[row % 3]]) for row in range(300)]
    table = pl.DataFrame({"text": texts, "email": [f"user{row}@example.com" for row in range(300)]})
    table.write_csv("in.csv")
    return table


@pytest.fixture
def command(server):
    start = ["label", "in.csv", "--out", "out.csv", "--llm", "small", "--llm-url", server.url]
    return [*start, "--actions", "billing,cards,fraud", "--ignore", "email"]


@pytest.fixture
def label(tickets, command, capsys):
    def call(*arguments, status=0):
        assert main([*command, *map(str, arguments)]) == status
        return capsys.readouterr()

    return call


def sent(requests):
    return [request.text for request in requests]


def test_few_calls_label_every_row_and_each_has_its_source(label, server, tickets):
    printed = label("--save", "router.cbhf")
    out = pl.read_csv("out.csv")
    assert out.columns == ["text", "email", "action", "confidence", "chosen_by", "model"]
    assert (out["action"] == pl.Series(map(by_keyword, tickets["text"]))).mean() > 0.95
    assert 8 <= len(server.requests) <= 30
    by_model = out.filter(chosen_by="model-labelled", model="small")
    assert set(by_model["text"]) == set(sent(server.requests))
    others = out.filter(chosen_by="bandit")
    assert len(others) == 300 - len(by_model) == others["confidence"].count()
    assert f"{len(by_model)} model-labelled" in printed.out
    assert server.url in printed.err
    assert not any("example.com" in request.user for request in server.requests)
    assert server.requests[-1].data["similar_past_cases"]
    assert cbhf.Bandit.load("router.cbhf").best({"text": "wrong invoice"}) == "billing"


def test_no_row_is_paid_for_twice_even_after_sorting_the_file(label, server, tickets):
    server.script.extend(["prose", "refusal", "none"])
    label("--calls", 10)
    first = Path("out.csv").read_bytes()
    label("--calls", 10)
    assert (len(server.requests), Path("out.csv").read_bytes()) == (10, first)
    tickets.reverse().write_csv("in.csv")
    label("--calls", 16, "--sure", 1)
    assert len(set(sent(server.requests))) == len(server.requests) == 16
    out = pl.read_csv("out.csv")
    said = [out.filter(text=text).row(0, named=True) for text in sent(server.requests[:3])]
    assert [row["chosen_by"] for row in said] == ["bandit", "bandit", "model-labelled"]
    assert said[2]["action"] is None


def test_rows_that_have_a_label_keep_it_and_are_not_asked_about(label, server, tickets):
    tickets.with_columns(queue=pl.Series(["fraud"] + [None] * 299)).write_csv("in.csv")
    label("--label", "queue", "--calls", 8)
    assert pl.read_csv("out.csv").row(0)[3:] == ("fraud", 1.0, "file", None)
    assert tickets["text"][0] not in sent(server.requests)


def test_the_cost_never_passes_its_limit_over_several_runs(label, server):
    options = "--llm-prices", "100,100", "--max-cost", 0.6, "--sure", 1
    for _ in range(2):
        assert "Another call might pass --max-cost" in (printed := label(*options).out)
    assert 0.2 < server.bill([100, 100]) <= 0.6
    assert f"at a cost of {server.bill([100, 100]):.4g}" in printed


def test_a_limit_that_pays_for_no_call_writes_no_guesses(label):
    assert "pays for no call" in label("--llm-prices", "100,100", "--max-cost", 0.1, status=2).err
    assert not Path("out.csv").exists()


def test_a_fallback_is_suggested_where_most_rows_fit_no_action(label, server):
    assert "--fallback" not in label("--calls", 4).err
    server.reply = "none"
    assert "--fallback" in label("--calls", 12, "--sure", 1).err


def test_a_broken_server_stops_the_run_and_uses_up_no_row(label, server):
    server.reply = "wrong key"
    assert "--llm-key-env" in label(status=2).err.splitlines()[-1]
    assert (len(server.requests), Path("out.csv").exists()) == (16, False)
    server.reply = Request.answer
    assert "8 calls in all." in label("--calls", 8).out
    assert set(sent(server.requests[16:])) == set(sent(server.requests[:8]))


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_keeps_what_it_paid_for(label, command, server, name):
    server.script.extend([Request.answer] * 8)
    released = server.hold_replies()
    with subprocess.Popen([sys.executable, "-m", "cbhf", *command, "--sure", "1"]) as process:
        while len(server.requests) < 16 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(getattr(signal, name))
        released.set()
    assert "16 calls in all" in label("--calls", 16).out
    assert len(server.requests) == 16
    kept = pl.read_csv("out.csv").filter(chosen_by="model-labelled")["text"]
    assert set(kept) == set(sent(server.requests[: 16 if name == "SIGINT" else 8]))


def test_calls_that_were_saved_in_version_1_are_used(label, server):
    Path("in.csv").write_text("text,email\nhello there,a\nwrong invoice,b\n")
    with closing(sqlite3.connect("out.csv.calls.db")) as saved:
        saved.executescript((Path(__file__).parent / "calls-v1.sql").read_text())
    label("--calls", 2, "--text", "text")
    assert pl.read_csv("out.csv").select("action", "model").rows() == [
        (None, "first"),
        ("billing", "first"),
    ]
    assert server.requests == []


def test_files_that_are_not_its_own_are_left_alone(label, server):
    Path("out.csv").write_text("precious")
    assert "move it away" in label(status=2).err
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "out.csv"]
    Path("out.csv").rename("out.csv.calls.db")
    assert "not a database" in label(status=2).err
    Path("out.csv.calls.db").unlink()
    with Calls.open(Path("out.csv.calls.db")):
        assert "another cbhf label" in label(status=2).err
    with closing(sqlite3.connect("out.csv.calls.db")) as later:
        later.execute("PRAGMA user_version = 2")
    assert "has version 2" in label(status=2).err
    assert "needs --llm-prices" in label("--max-cost", 1, status=2).err
    assert server.requests == []
