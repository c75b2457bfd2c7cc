"""Stores as earlier code wrote them, such as version 1 by cbhf 0.2.0. They are never rewritten."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import psycopg
import pytest

from cbhf.journal.stores import read_bandit
from cbhf.service import corrections, figures, tokens
from cbhf.service.engine import Engine
from cbhf.service.errors import ConflictError
from cbhf.service.log import read_log

LAST_EVENT = 1_800_087_028.0
STORE = "store-v1.db"
"""A snapshot after 14 decisions, and a journal of 9 more with every kind of entry."""


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("saved"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_a_saved_store_opens_whole():
    counts = {"decisions": 23, "answers": 19, "rewards": 20, "open": 4, "waiting": 2}
    with Engine.open(STORE, clock=lambda: LAST_EVENT) as engine:
        stats, own = figures.stats(engine), engine.bandit.stats()
        assert counts.items() <= stats.items()
        assert counts.items() <= own.items()
        assert (stats["expired_questions"], stats["dropped_questions"]) == (1, 1)
        assert (stats["gate"], stats["mean_reward"]) == ("budget:60/day", 18 / 20)
        assert engine.bandit.actions == ["billing", "cards", "fraud", "loans"]
        assert engine.bandit.best("my card is lost") == "cards", "learned before the snapshot"
        assert engine.bandit.best("a loan for a house") == "loans", "learned from the journal"
        assert engine.journal.tokens_in_force()[tokens.digest("anns-token")][:2] == (
            "ann",
            "expert",
        )


def test_a_saved_store_goes_on(clock):
    clock.now, before = LAST_EVENT + 1, read_log(STORE)
    with Engine.open(STORE, clock=clock) as engine:
        assert {question.id for question in engine.questions(9)} == {"corrected", "waiting"}
        assert engine.decide("my card is lost", id="early-1").number == 2
        with pytest.raises(ConflictError):
            engine.reward("late-0", 0.0, "loans")
        engine.advise("waiting", ["billing"], expert="ann")
        assert engine.reward("across", 1.0).played == "other"
        assert engine.decide("hello").number == 23
        clock.now += 86_400
        engine.tick()
    after, untouched = read_log(STORE), pl.col("id").str.contains("^(early|late)")
    assert after.filter(untouched).equals(before.filter(untouched))
    assert dict(after["outcome"].value_counts().rows()) == {"rewarded": 20, "defaulted": 4}
    stats = read_bandit(STORE).stats()
    assert stats["rewards"] == 24
    assert stats["experts"]["ann"]["checked"] >= 12, "the checks in the snapshot are kept"


@pytest.mark.parametrize("name", ["store-v1-numbered", "store-v1-killed", "store-v2", "store-v3"])
def test_a_saved_store_has_the_model_figures_and_log_that_its_release_reported(name):
    """The first has LinUCB and deadlines. The second had a swap, and left a write-ahead log.

    The later ones have a retraction, an erasure, and events after their snapshot.
    """
    store, had = f"{name}.db", json.loads(Path(f"{name}.json").read_text())
    old_log = pl.read_parquet(f"{name}.parquet")
    for _ in "upgraded", "reopened":
        assert read_log(store).select(old_log.columns).equals(old_log)
        scores = read_bandit(store).assess(had["probes"]).scores
        # What came after the snapshot is learned by the present rules, which differ a little.
        np.testing.assert_allclose(scores, had["scores"], rtol=0.05, atol=0.1)
        with Engine.open(store, clock=lambda: had["now"]) as engine:
            assert (engine.bandit.actions, engine.notes) == (had["actions"], [])
            assert sorted(engine.queue.open) == had["waiting"]
            stats = figures.stats(engine)
        for figure in (key for key, value in had["stats"].items() if type(value) in (int, str)):
            assert stats[figure] == had["stats"][figure], figure
        assert stats["waiting_time"] == had["stats"]["waiting_time"]
        for point, old in zip(stats["timeline"], had["stats"]["timeline"], strict=True):
            assert point | {"allowance": None} == pytest.approx(old | {"allowance": None})
        for expert, old in had["stats"]["experts"].items():
            assert stats["experts"][expert]["answers"] == old["answers"]


def test_a_saved_postgresql_schema_opens_with_what_its_sqlite_twin_has(postgres_url):
    """The dump is of store-v3.db after `cbhf move`."""
    with psycopg.connect(postgres_url) as db:
        db.execute(gzip.decompress(Path("postgres-v1.sql.gz").read_bytes()))
    for name in "default", "offers":
        assert read_log(postgres_url, name).equals(read_log("store-v3.db", name))
        assert (
            read_bandit(postgres_url, name).to_bytes()
            == read_bandit("store-v3.db", name).to_bytes()
        )
    assert read_log(postgres_url, "offers")["rewards"].to_list() == ['{"1":1.0,"2":0.0}']
    with Engine.open(postgres_url, clock=lambda: LAST_EVENT) as engine:
        assert engine.journal.tokens_in_force()[tokens.digest("anns-token")].bandits == ("offers",)
        assert (engine.find("d0").cost, engine.decide("hello").number) == (0.5, 19)


def test_reading_a_saved_store_leaves_it_at_its_version():
    before = Path(STORE).read_bytes()
    assert len(read_log(STORE)) == read_bandit(STORE).stats()["decisions"] == 23
    assert Path(STORE).read_bytes() == before


def test_an_upgrade_that_fails_leaves_the_store_whole(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("cbhf.journal.migration.write_model", lambda *_: int("no room"))
        with pytest.raises(ValueError, match="no room"), Engine.open(STORE):
            pass
    assert read_bandit(STORE).stats()["rewards"] == 20


def test_a_decision_from_before_the_upgrade_can_be_erased():
    with Engine.open("store-v1-killed.db", clock=lambda: LAST_EVENT) as engine:
        for id in read_log("store-v1-killed.db").filter(pl.col("context").str.contains("😀"))["id"]:
            corrections.erase(engine.maintenance, id)
        assert "😀".encode() not in b"".join(map(Path.read_bytes, Path().glob("*killed.db*")))
