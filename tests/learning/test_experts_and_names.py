"""With no reward, experts are judged by what is established, and actions start from their names."""

import numpy as np
import pytest

import cbhf
from learning.traffic import ACTIONS, LIVE, TEST, accuracy, answer, fitted


@pytest.mark.parametrize("fault", ["stuck", "careless"])
def test_one_bad_expert_does_little_harm(fault):
    bandit, draws = fitted(gate="always"), np.random.default_rng(0)
    before = accuracy(bandit)
    for context, _ in LIVE[:200]:
        wrong = 0 if fault == "stuck" else int(draws.integers(ACTIONS))
        answer(bandit, [(context, wrong)], "bob")
        answer(bandit, [LIVE[int(draws.integers(200, 2000))]], "ann")
    experts = bandit.stats()["experts"]
    assert accuracy(bandit) > before - 0.02
    assert experts["bob"]["trust"] < 0.2
    assert experts["ann"]["trust"] > 0.8


def test_several_experts_who_agree_on_something_new_are_believed():
    def share_moved(experts):
        bandit = fitted(gate="always")
        for turn, (context, _) in enumerate(row for row in LIVE if row[1] == 0):
            answer(bandit, [(context, 1)], experts[turn % len(experts)])
        rows = np.array([context for context, label in TEST if label == 0])
        return np.mean(np.array(bandit.assess(rows).best) == 1)

    assert share_moved(["bob"]) < 0.2
    assert share_moved(["ann", "bob", "kim"]) > 0.7


@pytest.mark.parametrize("agent", ["auto", "kernel", "softmax"])
def test_names_route_text_before_any_lesson(agent):
    bandit = cbhf.Bandit(["card_arrival", "exchangeRate", "lost phone"], agent)
    assert bandit.best("when does my card arrive") == "card_arrival"
    assert bandit.best({"text": "what rate do I get to exchange money"}) == "exchangeRate"
    bandit.add_action("loans", "borrow money or pay back a loan")
    assert bandit.best("how much can I borrow") == "loans"


def test_a_context_unlike_any_example_is_unfamiliar():
    bandit = fitted()
    usual = np.array([context for context, _ in TEST[:100]])
    assert bandit.assess(usual + 8).familiarity.max() < np.median(bandit.assess(usual).familiarity)
