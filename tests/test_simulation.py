import _thread
import signal
import threading

import numpy as np
import pytest

import cbhf
from cbhf.simulation.comparison import held_out
from cbhf.simulation.problem import split
from worlds import Recorder, dataset

DATA = dataset(rows=500, noise=1.5)


def test_each_pass_shuffles_the_training_rows_and_leaves_a_fifth_unseen():
    rows = cbhf.simulate(DATA, rounds=800).trace["row"].to_list()
    assert rows[:400] != rows[400:]
    assert sorted(rows[:400]) == sorted(rows[400:]) == split(DATA, 0)[0].tolist()
    assert len(set(rows)) == 400


def test_held_out_reward_is_that_of_the_bandits_best_action_and_policy():
    run, test = cbhf.simulate(DATA, "bootstrap-ts", evaluate_every=150), split(DATA, 0)[2]
    assessed, right = run.bandit.assess(test.features), test.labels.indices
    assert run.summary["held_out"] == np.mean(np.array(assessed.best, int) == right)
    assert run.curve["round"].to_list() == [150, 300, 400]
    sampled = assessed.probabilities[np.arange(100), right].mean()
    assert run.curve.row(-1) == pytest.approx((400, run.summary["held_out"], sampled))


def test_rows_still_to_come_change_no_earlier_decision():
    run = cbhf.simulate(DATA, gate="periodic:3")
    features = DATA.features.toarray()
    features[np.setdiff1d(np.arange(500), run.trace["row"][:200])] *= 1000
    other = cbhf.simulate(cbhf.Dataset(features, DATA.labels), gate="periodic:3")
    assert other.trace[:200].equals(run.trace[:200])
    assert not other.trace.equals(run.trace)


def test_an_agent_is_asked_a_window_at_a_time():
    class Windowed(Recorder):
        window, sizes = 32, []

        def scores(self, rows):
            self.sizes.append(rows.shape[0])
            return super().scores(rows)

    assert cbhf.simulate(DATA, Windowed(), rounds=70).summary["window"] == 32
    assert Windowed.sizes == [32, 32, 6, 100]


def test_a_run_releases_the_gil_and_answers_ctrl_c(request):
    # A shell's background job starts with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    done = []
    interrupt = threading.Thread(target=_thread.interrupt_main)

    def progress(rounds):
        done.append(rounds)
        if len(done) == 1:
            interrupt.start()

    with pytest.raises(KeyboardInterrupt):
        cbhf.simulate(DATA, rounds=20_000_000, progress=progress)
    assert 0 < done[-1] < 20_000_000


def test_the_papers_preset_sets_feedback_and_length_unless_they_are_given():
    settings = cbhf.simulate(DATA, "linucb", preset="paper").bandit.settings
    assert (str(settings.feedback), settings.horizon) == ("ar", 5000)
    settings = cbhf.simulate(
        DATA, "linucb", feedback="rm", rounds=9, preset="paper"
    ).bandit.settings
    assert (str(settings.feedback), settings.horizon) == ("rm", 9)


@pytest.mark.parametrize(
    "bad",
    [
        {"rounds": 0},
        {"rounds": 10**12},
        {"evaluate_every": 0},
        {"preset": "x"},
        {"data": "demo"},
        {"order": "time"},
        {"rewards": "some"},
        {"rewards": 0},
    ],
)
def test_a_bad_argument_is_refused_by_name(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        cbhf.simulate(**{"data": DATA, **bad})


def test_in_the_files_order_the_rows_come_as_they_stand_and_the_last_fifth_is_held_out():
    run = cbhf.simulate(DATA, order="file", rounds=500)
    assert run.trace["row"].to_list() == [*range(400), *range(100)]
    assert (run.test.features != DATA.features[400:]).nnz == 0


def test_with_no_rewards_the_agent_is_never_told_of_one():
    agent = Recorder()
    run = cbhf.simulate(DATA, agent, "periodic:10", rewards="none")
    assert {lesson[0] for lesson in agent.lessons} == {"advice"}
    assert run.bandit.stats()["rewards"] == 0 < run.summary["reward"]


def test_a_table_of_rewards_is_earned_and_scored_in_its_own_units():
    rewards = np.random.default_rng(0).normal(50, 10, (500, 5))
    agent, data = Recorder(), cbhf.Dataset(DATA.features, rewards=rewards)
    run = cbhf.simulate(data, agent, "never", order="file", evaluate_every=400)
    assert [lesson[2] for lesson in agent.lessons] == rewards[:400, 0].tolist()
    lost = (rewards.max(axis=1) - rewards[:, 0])[:400].sum()
    assert (run.summary["regret"], run.summary["pseudo_regret"]) == pytest.approx((lost, lost))
    assert run.curve.row(0) == pytest.approx((400, *[rewards[400:, 0].mean()] * 2))


class Listener:
    """A gate that asks in every other round, and writes down all that it is told."""

    def __init__(self):
        self.widths, self.answers, self.rewards = set(), [], []

    def __deepcopy__(self, memo):
        return self

    def ask(self, moment):
        self.widths.add(moment.context.shape[1])
        return moment.round % 2 == 0

    def answered(self, *heard):
        self.answers.append(heard)

    def rewarded(self, *heard):
        self.rewards.append(heard)


def test_a_gate_of_ones_own_hears_every_answer_and_every_reward():
    trace = cbhf.simulate(DATA, gate=(gate := Listener()), rounds=50).trace
    assert gate.answers == trace.filter("asked").select("round", "own", "advice").rows()
    assert gate.rewards == trace.select("round", "action", "reward").rows()


@pytest.mark.parametrize("rows", [np.eye(6), ["red", "green", "blue", "cat", "dog", "emu"]])
def test_a_gate_and_an_unscaled_agent_are_given_contexts_of_the_datas_width(rows):
    class Measuring(Recorder):
        def scores(self, rows):
            gate.widths.add(rows.shape[1])
            return super().scores(rows)

    data, gate = cbhf.Dataset(rows, list("ababab")), Listener()
    cbhf.simulate(data, Measuring(), gate, rounds=12)
    assert gate.widths == {data.features.shape[1]}


def test_a_bandit_is_scored_on_held_out_rows_by_the_names_of_its_actions():
    bandit = cbhf.Bandit(["gone", "b", "a"]).fit(
        cbhf.Dataset(np.eye(2).repeat(9, 0), list("a" * 9 + "b" * 9))
    )
    bandit.remove_action("gone")
    assert held_out(bandit, cbhf.Dataset(np.eye(2)[[0, 1, 1, 0]], list("abac"))) == 0.5
    table = cbhf.Dataset(np.eye(2), rewards=[[3, 1], [0, 8]], actions=["a", "b"])
    assert held_out(bandit, table) == 5.5
