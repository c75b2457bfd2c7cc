"""A store of version 1, as a released cbhf wrote it. It is never written again."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from cbhf.service import tokens
from cbhf.service.engine import ConflictError, Engine
from cbhf.service.ledger import read_bandit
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
        assert engine.store.has_journal()
        stats, own = engine.ledger.stats(), engine.bandit.stats()
        assert counts.items() <= stats.items()
        assert counts.items() <= own.items()
        assert (stats["expired_questions"], stats["dropped_questions"]) == (1, 1)
        assert (stats["gate"], stats["mean_reward"]) == ("budget:60/day", 18 / 20)
        assert {name: one["checked"] for name, one in stats["experts"].items()} == {
            "ann": 18,
            "ben": 0,
        }
        assert engine.bandit.actions == ["billing", "cards", "fraud", "loans"]
        assert engine.bandit.best("my card is lost") == "cards", "learned before the snapshot"
        assert engine.bandit.best("a loan for a house") == "loans", "learned from the journal"
        assert tokens.holder(engine.store, tokens.digest("anns-token")) == ("ann", "expert")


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
    assert read_bandit(STORE).stats()["rewards"] == 24
