import numpy as np
import polars as pl
import pytest

import cbhf
from cbhf.agents import AGENTS
from cbhf.encoding.contexts import Contexts
from cbhf.logs import Log
from logs.worlds import ACTIONS, earned, exploring, guesses, labelled, logged

DATA = labelled()
LOGGER = exploring(guesses(DATA, 0.3, seed=0), 0.3)


def held_out(bandit, test):
    places = [test.actions.index(best) for best in bandit.assess(test.features).best]
    return test.labels[np.arange(len(test)), places].mean()


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_beats_the_logging_policy(agent):
    if "neural" in AGENTS[agent]:
        pytest.importorskip("torch")
    bandit = cbhf.Bandit(ACTIONS, agent).fit_log(logged(DATA, LOGGER, 2000, seed=0)[0])
    assert held_out(bandit, labelled(seed=1)) > earned(DATA, LOGGER).mean() + 0.2
    assert bandit.stats()["decisions"] == bandit.stats()["questions"] == 0


@pytest.mark.parametrize("name", ["bibtex", "banking77"])
def test_the_default_agent_beats_a_mediocre_logger_on_real_data(shared, name):
    data = cbhf.read(shared(name))
    few = np.random.default_rng(0).permutation(len(data))[:300]
    mediocre = cbhf.Bandit(data.actions).fit(data.take(few))
    logger = exploring(mediocre.assess(data.features).probabilities, 0.2)
    log, _ = logged(data, logger, 20_000, seed=0)
    bandit = cbhf.Bandit(data.actions).fit_log(log)
    assert held_out(bandit, data.test) > log.rewards.mean()


def test_a_fresh_bandit_takes_a_tables_rows_live(tmp_path):
    random = np.random.default_rng(0)
    amount, played = random.integers(1000, size=2000), random.choice(["low", "high"], 2000)
    reward = (amount > 500) == (played == "high")
    columns = {"amount": amount, "queue": played, "solved": reward, "probability": 0.5}
    pl.DataFrame(columns).write_csv(tmp_path / "log.csv")
    bandit = cbhf.Bandit(["Low", "High"])
    bandit.fit_log(tmp_path / "log.csv", action="queue", reward="solved")
    assert [bandit.best({"amount": amount}) for amount in (50, 950)] == ["Low", "High"]


def test_vw_action_one_is_the_first(tmp_path):
    (tmp_path / "log.vw").write_text("1:1:0.5 | a\n2:0:0.5 | a\n1:0:0.5 | b\n2:1:0.5 | b\n" * 50)
    bandit = cbhf.Bandit(2).fit_log(tmp_path / "log.vw")
    assert [bandit.best("a"), bandit.best("b")] == [1, 0]


def test_an_experts_rounds_teach_and_those_without_a_reward_do_not():
    log = Log(["x"] * 200, ["a", "b"] * 100, [None, 1] * 100, [0.5, None] * 100)
    assert cbhf.Bandit(["a", "b"], "softmax").fit_log(log).best("x") == "b"


def test_a_refused_log_changes_nothing():
    bandit = cbhf.Bandit(["a", "b"])
    before = bandit.to_bytes()
    rows = [{"x": 1, "action": action, "reward": 1, "prob": 0.5} for action in "abc"]
    with pytest.raises(ValueError, match='row 2: the action "c" is unknown'):
        bandit.fit_log(rows)
    with pytest.raises(ValueError, match="no round with a reward"):
        bandit.fit_log([("x", "a", None, 0.5)])
    assert bandit.to_bytes() == before


@pytest.mark.parametrize("agent", ["softmax", "linucb", "bootstrap-ts", "tamer"])
@pytest.mark.parametrize(("actions", "usual", "better"), [(2, 0.3, 0.6), (20, 0.03, 0.15)])
def test_a_rare_action_that_pays_more_beats_the_loggers_favourite(agent, actions, usual, better):
    random = np.random.default_rng(0)
    logger = exploring(np.eye(actions)[:1], 0.3)[0]
    played = random.choice(actions, 30_000, p=logger)
    rewards = random.random(30_000) < np.where(played == 1, better, usual)
    contexts = random.normal(size=(30_000, 3))
    bandit = cbhf.Bandit(actions, agent).fit_log(Log(contexts, played, rewards, logger[played]))
    picks = np.bincount(bandit.assess(contexts[:500]).best)
    assert picks.argmax() == 1
    assert picks[1] > 4 * picks[0]


@pytest.mark.parametrize("encoder", [None, Contexts()])
def test_what_a_bandit_has_learned_from_plain_text_outlasts_a_table(encoder):
    texts = ["my card is lost", "this bill is wrong"] * 20
    data = cbhf.Dataset(texts, ["cards", "billing"] * 20, encoder=encoder)
    bandit = cbhf.Bandit(["cards", "billing"], "softmax").fit(data)
    rows = [{"body": text, "action": "cards", "reward": 1, "prob": 0.5} for text in texts[:4:2]]
    bandit.fit_log([*rows, {"body": "a bill", "action": "cards", "reward": 0, "prob": 0.5}])
    assert [bandit.best(text) for text in texts[:2]] == ["cards", "billing"]
