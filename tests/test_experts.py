import numpy as np
import pytest

import cbhf
from cbhf.experts import Contextual, Recorded, Simulated
from worlds import dataset

DATA = dataset(rows=500, actions=10)


def answers(expert, data=DATA):
    """Each answer beside its row's labels."""
    trace = cbhf.simulate(data, gate="always", expert=expert, rounds=5000).trace
    labels = data.labels.toarray()[trace["row"]]
    return trace["advice"].to_list(), [np.flatnonzero(row).tolist() for row in labels]


@pytest.mark.parametrize("mistakes", ["random", "plausible"])
@pytest.mark.parametrize("quality", [0, 0.3, 0.9, 1])
def test_answers_are_the_labels_of_the_row_in_hand_at_rate_q_plus_chance(quality, mistakes):
    given, true = answers(Simulated(quality, mistakes=mistakes))
    right = np.mean([one == other for one, other in zip(given, true, strict=True)])
    assert right == pytest.approx(quality + (1 - quality) / 10, abs=0.02)


def test_a_random_mistake_has_as_many_actions_as_the_truth_and_a_plausible_one_is_a_real_set():
    labels = np.tril(np.ones((6, 8)), -1)
    data = cbhf.Dataset(np.eye(6), labels, test=cbhf.Dataset(np.eye(6), labels))
    given, true = answers(0.0, data)
    assert [len(set(advice)) for advice in given] == [len(row) for row in true]
    assert {action for advice in given for action in advice} == set(range(8))
    given, true = answers(Simulated(0, mistakes="plausible"), data)
    assert all(one != other and one in true for one, other in zip(given, true, strict=True))


def test_a_late_or_missing_answer_is_never_played():
    run = cbhf.simulate(DATA, gate="always", expert=Simulated(1, delay=5, answers=0.5), rounds=2000)
    assert not run.trace["by_expert"].any()
    stats = run.bandit.stats()
    assert stats["answers"] == pytest.approx(1000, abs=80)
    assert stats["answers"] + stats["expired_questions"] == 2000


def test_a_plain_callable_is_an_expert():
    given, true = answers(lambda question: question.labels if question.round % 2 else None)
    assert (given[1::2], set(given[::2])) == (true[1::2], {None})
    with pytest.raises(ValueError, match="no action 'tea'"):
        answers(lambda question: "tea")


def test_recorded_answers_are_replayed_for_their_rows_under_their_names():
    right = DATA.labels.indices.tolist()
    wrong = [(action + 1) % 10 for action in right]
    expert = Recorded([*range(500)] * 2, ["right"] * 500 + ["wrong"] * 500, right + wrong)
    experts = cbhf.simulate(DATA, gate="always", expert=expert).bandit.stats()["experts"]
    assert (experts["right"]["earns"], experts["wrong"]["earns"]) == pytest.approx((1, 0), abs=0.05)
    assert (experts["right"]["followed"], experts["wrong"]["followed"]) == (True, False)


@pytest.mark.parametrize("quality", [-0.1, 1.5, float("nan")])
def test_a_quality_outside_0_to_1_is_refused(quality):
    with pytest.raises(ValueError, match="quality"):
        cbhf.simulate(DATA, expert=quality)


@pytest.mark.parametrize("mask", [np.arange(5) == 3, np.eye(5)[3], [False, True]])
def test_a_mask_is_not_taken_for_places(mask):
    with pytest.raises(TypeError, match="expert"):
        cbhf.simulate(dataset(), gate="always", expert=lambda question: mask)


def test_a_callable_gets_the_agents_proposal_and_a_draw_that_follows_the_seed():
    def heard(seed, gate):
        questions = []
        run = cbhf.simulate(DATA, gate=gate, expert=questions.append, seed=seed)
        proposals = [DATA.actions[own] for own in run.trace.filter("asked")["own"]]
        assert [question.proposal for question in questions] == proposals
        return [question.draw for question in questions]

    draws = heard(0, "always")
    assert draws[::4] == heard(0, "periodic:4") != heard(1, "periodic:4")
    assert np.mean(draws) == pytest.approx(0.5, abs=0.05)


def test_an_experts_quality_may_depend_on_the_context():
    expert = Contextual(lambda data: data.features[:, [0]].toarray().ravel() > 0)
    trace = cbhf.simulate(DATA, gate="always", feedback="ar", expert=expert, rounds=2000).trace
    known = DATA.features.toarray()[trace["row"], 0] > 0
    assert trace.filter(known)["reward"].mean() == 1
    assert trace.filter(~known)["reward"].mean() == pytest.approx(0.1, abs=0.04)
    with pytest.raises(ValueError, match="500 numbers from 0 to 1"):
        cbhf.simulate(DATA, expert=Contextual(lambda data: 0.5))


def test_each_question_goes_to_one_of_several_experts_who_keep_their_own_ways():
    asked = []
    panel = {"slow": Simulated(1, delay=30), "quick": 1.0, "silent": asked.append}
    run = cbhf.simulate(DATA, gate="always", feedback="ar", expert=panel, rounds=900)
    in_time, answered = run.trace["by_expert"].sum(), run.trace["advice"].count()
    assert answered == 900 - len(asked)
    assert (in_time, answered - in_time) == pytest.approx((300, 300), abs=50)
    assert run.bandit.stats()["experts"].keys() == {"slow", "quick"}
