"""Logs with experts' answers and no rewards."""

import numpy as np
import pytest

import cbhf
from cbhf._support.table_export import write_table
from cbhf.journal.export import read_log
from cbhf.journal.stores import read_bandit
from cbhf.logs import Log, evaluate
from cbhf.service.engine import Engine
from cbhf.service.origin import Origin
from logs.worlds import holds, verdict

TICKETS = [("my card is lost", "cards"), ("this bill is wrong", "=billing")]


@pytest.fixture
def store(tmp_path):
    origin = Origin(actions=["=billing", "cards", "other"], gate="always")
    with Engine.open(path := tmp_path / "router.db", origin) as engine:
        for text, queue in TICKETS * 20:
            engine.advise(engine.decide(text).id, [queue], in_time=True)
    return path


@pytest.mark.parametrize("name", ["router.db", "log.csv", "log.parquet"])
def test_a_store_with_answers_alone_teaches_and_judges(store, name):
    if name != store.name:
        write_table(read_log(store), store.with_name(name))
    log = cbhf.logs.read(store.with_name(name))
    bandit = cbhf.Bandit(log.current_actions).fit_log(log[:20])
    assert [bandit.best(text) for text, _ in TICKETS] == ["cards", "=billing"]
    found = evaluate(log[20:], {"fitted": bandit, "cards": "always:cards"}, greedy=True)
    assert [one.agreement.value for one in found.policies.values()] == [1, 0.5]
    assert (found.answers, found.policies["cards"].conclusion) == (20, "worse")
    assert "agrees with 50% of the experts' answers" in " ".join(str(found).split())
    assert verdict(log, bandit).trained_on_log
    assert verdict(log, read_bandit(store)).trained_on_log


def test_answers_where_the_logger_is_weakest_do_not_make_a_worse_policy_look_better():
    # The logger plays "a", which is right but in the tenth of the rounds that it asks about.
    asked = np.arange(2000) % 10 == 0
    answers = [["b"] if one else None for one in asked]
    log = Log(None, ["a"] * 2000, [None] * 2000, [0.99] * 2000, asked=asked, answers=answers)
    found = verdict(log, "always:b")
    assert (found.agreement.value, found.conclusion, found.dr) == (1, "cannot tell", None)
    assert holds(found.bounds, 0.1)
    assert holds(found.gain_bounds, -0.8)
    assert verdict(log, np.where(asked, "b", "a")).conclusion == "better"
