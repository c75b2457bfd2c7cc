"""What is learned, and when, for each feedback and order of arrival, as docs/method.md lists."""

import pytest

import cbhf
from worlds import Recorder

ADVICE, FULL = ("advice", [1], 0.9), ("advice", [1], 1.0)


def learned(feedback, events, advice=("b",)):
    """What each event teaches. The agent's own choice is action 0, and only action 1 pays."""
    agent = Recorder()
    bandit = cbhf.Bandit(["a", "b", "c"], agent, "always", feedback)
    decision, steps = bandit.decide([1.0]), []
    for event in events.split():
        if event == "advise":
            decision = bandit.advise(decision, advice)
        elif event == "late":
            bandit.advise(decision.id, advice)
        elif event == "reward":
            bandit.reward(decision, float(decision.action == "b"))
        else:
            bandit.expire(decision)
        steps.append(agent.lessons[:])
        agent.lessons.clear()
    assert bandit.stats()["open"] == 0
    return steps


@pytest.mark.parametrize(
    ("feedback", "events", "expected"),
    [
        ("ar", "advise reward", [[], [("outcome", 1, 1)]]),
        ("ar", "late reward", [[FULL], [("outcome", 0, 0)]]),
        ("ar", "reward late", [[("outcome", 0, 0)], [FULL]]),
        ("ar", "advise expire", [[], [FULL]]),
        ("ar", "reward expire", [[("outcome", 0, 0)], []]),
        ("rm", "advise reward", [[], [("outcome", 0, -1)]]),
        ("rm", "reward late", [[], [("outcome", 0, -1)]]),
        ("rm", "reward expire", [[], [("outcome", 0, 0)]]),
        ("rm", "advise expire", [[], [FULL]]),
        ("teach", "late reward", [[ADVICE], [("outcome", 0, 0)]]),
        ("teach", "reward late", [[("outcome", 0, 0)], [ADVICE]]),
        ("teach", "advise expire", [[ADVICE], []]),
        ("teach:trust=false", "advise reward", [[FULL], [("outcome", 1, 1)]]),
        ("teach", "expire", [[]]),
    ],
)
def test_each_piece_is_learned_once_and_when_the_table_says(feedback, events, expected):
    assert learned(feedback, events) == expected


def test_a_reward_that_confirms_advice_tops_its_weight_up_to_at_most_one():
    first, (more, outcome) = learned("teach", "advise reward")
    assert (first, more[:2], outcome) == ([ADVICE], ("advice", [1]), ("outcome", 1, 1))
    assert 0 < more[2] <= 0.1


@pytest.mark.parametrize("feedback", ["teach", "ar", "rm"])
def test_empty_advice_changes_nothing(feedback):
    assert learned(feedback, "advise reward", advice=[]) == [[], [("outcome", 0, 0)]]


def test_ar_plays_uniformly_from_the_advice():
    bandit = cbhf.Bandit(3, Recorder(), "always", "ar")
    played = [bandit.advise(bandit.decide([1.0]), [0, 2]).action for _ in range(2000)]
    assert (played.count(1), played.count(2)) == (0, pytest.approx(1000, abs=80))


def test_feedback_of_ones_own_runs_in_the_same_round():
    class Bonus:
        def play(self, offer):
            return offer.actions[-1]

        def teach(self, evidence):
            return 0.5 * bool(evidence.approved), 0.0

    assert learned(Bonus(), "advise reward", ["a", "b"]) == [[], [("outcome", 1, 1.5)]]
