"""Parts of one's own: the examples work, and the checks catch each kind of fault."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import cbhf
from worlds import ALL_AGENTS, Recorder, clusters, play

EXAMPLES = Path(__file__).parents[1] / "examples"


class Centres:
    """Scores an action by the sum of the contexts that it was right for."""

    features = 6

    def start(self, seed):
        self.sums = np.zeros((0, 6))

    def set_actions(self, count):
        self.sums = np.pad(self.sums, ((0, count - len(self.sums)), (0, 0)))

    def scores(self, rows):
        return rows @ (self.sums / (1e-9 + np.linalg.norm(self.sums, axis=1, keepdims=True))).T

    def learn(self, lessons):
        self.sums += (lessons.advised * lessons.weight[:, None]).T @ lessons.rows

    def state(self):
        return {"sums": self.sums}

    def restore(self, state):
        self.sums = state["sums"]


class Unseeded(Centres):
    def scores(self, rows):
        return np.random.default_rng().random((rows.shape[0], len(self.sums)))


class Restless(Centres):
    def scores(self, rows):
        self.sums[0] += 0.1
        return super().scores(rows)


class Forgetful(Centres):
    def restore(self, state):
        pass


class Counting:
    seen = 0

    def ask(self, moment):
        self.seen += 1
        return self.seen % 5 == 0


@pytest.mark.parametrize("agent", [*ALL_AGENTS, Centres])
def test_every_agent_passes_the_check(agent):
    cbhf.check_agent(agent)


@pytest.mark.parametrize(
    ("agent", "fault"),
    [(Unseeded, "seed"), (Restless, "looking"), (Forgetful, "saved"), (Recorder, "does not learn")],
)
def test_the_check_names_an_agents_fault(agent, fault):
    with pytest.raises(AssertionError, match=fault):
        cbhf.check_agent(agent)


def test_the_check_finds_a_gate_that_does_not_save_its_state():
    with pytest.raises(AssertionError, match="saved"):
        cbhf.check_gate(Counting())


@pytest.mark.parametrize("name", ["sklearn_agent.py", "margin_gate.py"])
def test_the_examples_pass_their_checks_and_run(name, capsys):
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    assert "held_out" in capsys.readouterr().out


def test_load_takes_the_users_classes_and_restores_their_settings(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from margin_gate import Margin

    contexts, right = clusters(100, features=6)
    bandit = cbhf.Bandit(5, Centres(), "margin_gate:Margin:0.3")
    play(bandit, contexts, right)
    bandit.save(tmp_path / "own")
    with pytest.raises(ValueError, match="pass agent=Centres"):
        cbhf.Bandit.load(tmp_path / "own")
    with pytest.raises(ValueError, match="is a Centres, not a Forgetful"):
        cbhf.Bandit.load(tmp_path / "own", agent=Forgetful, gate=Margin)
    loaded = cbhf.Bandit.load(tmp_path / "own", agent=Centres, gate=Margin)
    assert loaded.settings.gate == Margin(0.3)
    assert play(loaded, contexts, right) == play(bandit, contexts, right)


def test_a_gate_sees_the_belief_the_context_the_round_and_its_spending():
    seen = []

    class Spy:
        def ask(self, moment):
            seen.append((moment.context.toarray().tolist(), moment.round, moment.spent))
            return moment.belief.sum() > 0.99

    cbhf.Bandit(3, gate=Spy()).decide_batch([[0, 2], [3, 4]])
    assert seen == [([[0, 2]], 0, 0), ([[3, 4]], 1, 1)]


@pytest.mark.parametrize(("scores", "fault"), [([[1, 2]], "shape"), ([[1, 2, np.nan]], "NaN")])
def test_bad_scores_are_refused_and_no_decision_is_made(scores, fault):
    class Bad(Recorder):
        def scores(self, rows):
            return scores

    bandit = cbhf.Bandit(3, Bad())
    with pytest.raises(ValueError, match=f"Bad.*{fault}"):
        bandit.decide([1.0])
    assert bandit.stats()["decisions"] == 0
