"""What the default agent learns depends on the evidence, and hardly on its order or timing."""

import numpy as np
import pytest

from learning.traffic import (
    LIVE,
    accuracy,
    answer,
    fitted,
    fresh,
    in_kind_order,
    learned,
    no_reward,
    play,
)


def in_runs(length):
    ordered = sorted(LIVE, key=lambda row: row[1])
    runs = [ordered[start : start + length] for start in range(0, len(ordered), length)]
    return [row for place in np.random.default_rng(0).permutation(len(runs)) for row in runs[place]]


def test_it_learns_what_a_linear_agent_cannot():
    assert in_kind_order() > 0.9
    assert in_kind_order() > learned(agent="softmax") + 0.1


def test_bursts_of_one_label():
    assert learned(in_runs(50)) > in_kind_order() - 0.03


def test_a_file_sorted_by_label():
    assert learned(sorted(LIVE, key=lambda row: row[1])) > in_kind_order() - 0.05


def test_rows_sorted_by_a_column():
    assert learned(sorted(LIVE, key=lambda row: row[0][0])) > in_kind_order() - 0.05


def test_every_row_comes_five_times_in_a_row():
    once = learned(LIVE[:400])
    assert learned([row for row in LIVE[:400] for _ in range(5)]) > once - 0.03


@pytest.mark.parametrize("first", ["successes", "failures", "newest"])
def test_rewards_in_a_nightly_batch(first):
    bandit = fresh()
    for start in range(0, len(LIVE), 250):
        day = play(bandit, LIVE[start : start + 250], no_reward)[::-1]
        if first != "newest":
            day.sort(key=lambda outcome: outcome[1], reverse=first == "successes")
        for decision, right in day:
            bandit.reward(decision, float(right))
    assert accuracy(bandit) > in_kind_order() - 0.03
    assert bandit.stats()["changes"] == 0


@pytest.mark.parametrize("silence", [0.0, 1.0])
def test_silence_stands_for_one_kind_of_reward(silence):
    def reward(right):
        return None if right == silence else float(right)

    assert learned(LIVE, reward, reward_after=200, default_reward=silence) > in_kind_order() - 0.03


@pytest.mark.parametrize("reported", [False, True])
def test_rewards_of_one_kind_are_no_worse_than_none(reported):
    def reward(right):
        return float(right) if right == reported else None

    assert learned(LIVE, reward) > learned(LIVE, no_reward) - 0.02


def test_a_specialist_who_answers_for_one_action_only():
    bandit = fitted(gate="always")
    before = accuracy(bandit)
    answer(bandit, [row for row in LIVE if row[1] == 0][:200])
    assert accuracy(bandit) > before - 0.01
