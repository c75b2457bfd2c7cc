"""Reasons, familiarity and the fallback."""

import random

import numpy as np
import pytest

import cbhf

WORDS = {
    "billing": ["invoice", "charge", "refund", "fee"],
    "cards": ["card", "chip", "pin", "expired"],
}
STRANGE = ["sunny weather today", "tell jokes", "who won yesterday", "bake bread quickly"]


def tickets(count=120):
    draw = random.Random(0)
    queues = draw.choices(list(WORDS), k=count)
    return [f"please help {' '.join(draw.sample(WORDS[q], 2))}" for q in queues], queues


def fitted(**settings):
    return cbhf.Bandit(list(WORDS), **settings).fit(cbhf.Dataset(*tickets()))


@pytest.mark.parametrize("agent", ["auto", "softmax", "linucb"])
def test_explain_gives_the_words_that_counted_and_the_similar_cases(agent):
    bandit = fitted(agent=agent)
    before = bandit.to_bytes()
    reasons = bandit.explain("please help chip pin")
    assert [action for action, _ in reasons.alternatives] == ["cards", "billing"]
    assert sum(chance for _, chance in reasons.alternatives) == pytest.approx(1)
    word, weight = bandit.explain("please help chip").features[0]
    assert (word, weight > 0) == ("chip", True)
    nearest = reasons.examples[0]
    assert (nearest.context, nearest.actions) == ({"text": "please help chip pin"}, ["cards"])
    assert (nearest.source, nearest.round) == ("fit", None)
    assert bandit.to_bytes() == before


def test_explain_names_the_column_that_counted_and_the_expert_behind_a_case():
    bandit, draw = cbhf.Bandit(["home", "abroad"], gate="always"), random.Random(0)
    for _ in range(60):
        row = {"country": draw.choice(["DE", "JP"]), "device": draw.choice(["phone", "desk"])}
        bandit.advise(
            bandit.decide(row), ["home" if row["country"] == "DE" else "abroad"], expert="ann"
        )
    reasons = bandit.explain(row)
    assert reasons.features[0][0] == "country"
    assert (reasons.examples[0].context, reasons.examples[0].source) == (row, "ann")


def test_what_is_unlike_every_example_is_unfamiliar_and_goes_to_the_fallback():
    bandit = fitted(fallback="other")
    assert bandit.actions == ["billing", "cards", "other"]
    found = bandit.assess([*STRANGE, "please help pin card"])
    assert found.familiarity[:-1].max() < 0.4 < found.familiarity[-1] <= 1
    assert found.best == ["other"] * 4 + ["cards"]
    assert bandit.probabilities(STRANGE[0]).argmax() == 2
    assert bandit.best(STRANGE[0], allowed=["billing", "cards"]) != "other"
    assert cbhf.Bandit.from_bytes(bandit.to_bytes()).best(STRANGE[0]) == "other"


def test_answers_move_the_line_between_the_fallback_and_the_other_actions():
    beliefs = []
    for answer in "other", "billing":
        bandit = fitted(fallback="other", gate="always")
        for number in range(30):
            bandit.advise(bandit.decide(f"unheard{number} of{number}"), [answer])
        beliefs.append(bandit.belief("something else entirely")[2])
    assert beliefs[0] > 0.8 > 0.3 > beliefs[1]


def test_a_listed_fallback_is_not_added_again_and_a_removed_one_is_none():
    bandit = cbhf.Bandit(["a", "Other"], fallback="other")
    assert (bandit.actions, bandit.fallback) == (["a", "Other"], "Other")
    bandit.remove_action("Other")
    assert (bandit.fallback, bandit.decide("hello").action) == (None, "a")


def test_recurring_unfamiliar_contexts_are_shown_together():
    parcels = [
        "parcel never arrived",
        "parcel arrived broken",
        "parcel never came",
        "parcel arrived",
    ]
    contexts = np.random.default_rng(0).permutation([*tickets(30)[0], *STRANGE, *parcels]).tolist()
    (group,) = fitted().unfamiliar(contexts)
    assert {contexts[position] for position in group} == set(parcels)
