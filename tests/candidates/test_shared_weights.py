"""What shared weights learn, in worlds whose truth is known."""

import pickle

import numpy as np
import pytest

import cbhf
from cbhf.environments import Bilinear

AGENTS = ["auto", "linucb:alpha=0.3", "bootstrap-ts:replicates=3"]


def play(bandit, world, rounds):
    """The mean reward over the last quarter. `world` gives a context, candidates and rewards."""
    rng, earned = np.random.default_rng(0), []
    for round in range(rounds):
        context, candidates, rewards = world(round, rng)
        decision = bandit.decide(context, candidates=candidates)
        bandit.reward(decision, rewards[decision.action])
        earned.append(rewards[decision.action])
    return np.mean(earned[-rounds // 4 :])


@pytest.mark.parametrize("agent", AGENTS)
def test_new_candidates_are_judged_by_their_numbers(agent):
    run = cbhf.simulate(Bilinear(features=4, candidates=10), agent, "never", rounds=600)
    assert run.summary["held_out"] > 0.95 * run.test.mean_rewards()[1]


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("form", [lambda word: {"kind": word}, "all about the {}".format])
def test_a_context_learns_which_kind_of_new_candidate_suits_it(agent, form):
    suits = {"child": "cartoon", "athlete": "football", "banker": "economy"}

    def world(round, rng):
        user = rng.choice(list(suits))
        kinds = {3 * round + at: kind for at, kind in enumerate(rng.permutation([*suits.values()]))}
        rewards = {id: float(kind == suits[user]) for id, kind in kinds.items()}
        return form(user), {id: form(kind) for id, kind in kinds.items()}, rewards

    assert play(cbhf.Bandit(None, agent, "never"), world, 400) > 0.9


@pytest.mark.parametrize("agent", AGENTS)
def test_an_id_that_recurs_is_learned_with_the_context(agent):
    def world(round, rng):
        group, ids = int(rng.integers(4)), rng.permutation(4).tolist()
        return {"group": f"g{group}"}, ids, {id: float(id == group) for id in ids}

    assert play(cbhf.Bandit(None, agent, "never"), world, 400) > 0.9


def test_shared_words_count_from_the_start():
    offer = ["exchange_rate", "lost_card", "top_up_failed"]
    assert cbhf.Bandit().best("I have lost my card", candidates=offer) == "lost_card"


def test_the_id_7_is_the_id_that_a_file_spells_as_text():
    data = cbhf.CandidateData([{}] * 40, [2] * 20, [0, 1] * 20, ids=["7", "8"] * 20)
    low, high = cbhf.Bandit().fit(data).scores(None, candidates=[7, 8])
    assert low < 0.3 < 0.7 < high


def test_a_numbers_effect_can_be_a_curve():
    prices = np.random.default_rng(0).uniform(0, 100, (8000, 1))
    data = cbhf.CandidateData(prices, [8] * 1000, -abs(prices[:, 0] - 40))
    run = cbhf.simulate(data, gate="never")
    assert run.summary["held_out"] > -10 > 0.5 * run.test.mean_rewards()[0]


def test_advice_alone_teaches():
    run = cbhf.simulate(
        Bilinear(features=3, candidates=10), gate="always", rounds=300, rewards="none"
    )
    assert run.summary["held_out"] > 0.9 * run.test.mean_rewards()[1]


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-5e6, 2e6), (1e-9, 3e-9)])
def test_scores_are_mean_rewards_in_the_callers_units(low, high):
    rng = np.random.default_rng(0)
    clicks = rng.random(3000) < np.tile([0.1, 0.3, 0.6], 1000)
    rows = [{"kind": kind} for kind in "xyz"]
    data = cbhf.CandidateData(rows * 1000, [3] * 1000, np.where(clicks, high, low))
    scores = cbhf.Bandit().fit(data).assess_candidates(data).scores[:3]
    assert (scores - low) / (high - low) == pytest.approx([0.1, 0.3, 0.6], abs=0.04)


def test_a_new_action_is_judged_by_its_features_at_once():
    sizes = {f"s{size}": {"size": size} for size in (1, 2, 3, 4)}
    bandit, rng = cbhf.Bandit(list(sizes), gate="never", features=sizes), np.random.default_rng(0)
    replica = cbhf.Bandit.from_bytes(bandit.to_bytes())
    bandit.on_event = replica.apply
    for _ in range(200):
        name = f"s{rng.integers(1, 5)}"
        bandit.reward(bandit.decide("x"), rng.normal(sizes[name]["size"], 0.1), played=name)
    bandit.add_action("large", features={"size": 8})
    bandit.add_action("small", features={"size": 0.5})
    bandit.remove_action("s3")
    scores = dict(zip(bandit.actions, replica.scores("x"), strict=True))
    assert scores["large"] > scores["s2"] > scores["small"]
    assert replica.to_bytes() == bandit.to_bytes()


def test_actions_with_features_can_be_fitted():
    data = cbhf.load("demo")
    bandit = cbhf.Bandit(data.actions, features={}).fit(data)
    columns = [data.actions.index(best) for best in bandit.assess(data.features).best]
    assert data.labels.toarray()[np.arange(len(data)), columns].mean() > 0.7


def test_a_full_model_goes_on_without_new_weights():
    bandit = cbhf.Bandit(agent="auto:memory_mb=0.01", gate="never")
    for round in range(600):
        bandit.reward(bandit.decide(f"word{round}", candidates=[round]), round % 2)
    assert bandit.stats()["memory_full"]
    assert bandit.stats()["features"] < 200


def test_a_data_set_keeps_its_rounds_together():
    data = cbhf.CandidateData(np.eye(6), [1, 2, 3], range(6), np.eye(3), ids=list("abcdef"))
    context, candidates, rewards = data.take(np.array([2, 0])).round(0)
    assert (context.indices.tolist(), rewards.tolist()) == ([2], [3, 4, 5])
    assert {id: row.indices.tolist() for id, row in candidates.items()} == {
        "d": [3],
        "e": [4],
        "f": [5],
    }
    assert data.best().toarray().tolist() == [[0, 0, 0], [0, 1, 0], [0, 0, 1]]
    with pytest.raises(ValueError, match="candidates has 6 rows, but the sizes add up to 5"):
        cbhf.CandidateData(np.eye(6), [2, 3], range(5))
    with pytest.raises(ValueError, match="sizes must be whole numbers from 1"):
        cbhf.CandidateData(np.eye(2), [2, 0], range(2))
    with pytest.raises(ValueError, match="needs every candidate's reward"):
        cbhf.simulate(cbhf.CandidateData(np.eye(2), [2], [1, np.nan]))


def test_with_embed_alike_meanings_count_from_the_start():
    offer = {"a": "foreign exchange fees", "b": "stolen wallet", "c": {"title": "the app hangs"}}
    try:
        bandit = cbhf.Bandit(embed=True)
        best = bandit.best("someone took my purse", candidates=offer)
    except (ImportError, OSError) as error:
        pytest.skip(f"the default model is not at hand: {error}")
    assert best == "b"
    assert pickle.loads(pickle.dumps(bandit)).best("software freezes", candidates=offer) == "c"


def test_an_answer_that_names_many_candidates_does_no_harm():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6000, 60))
    grades = np.clip(np.round(features[:, :5].sum(axis=1) / 3 + rng.normal(size=6000)), -1, 1)
    data = cbhf.CandidateData(features, [15] * 400, grades)
    alone, advised = (
        np.mean([cbhf.simulate(data, gate=gate, seed=s).summary["held_out"] for s in range(5)])
        for gate in ("never", "budget:0.3")
    )
    assert advised > alone - 0.03


def test_with_answers_alone_confidence_is_near_the_accuracy():
    bandit, rng, rounds = cbhf.Bandit(gate="budget:0.1"), np.random.default_rng(0), []
    topics = [f"topic{number}" for number in range(12)]
    for _ in range(2000):
        right = int(rng.integers(12))
        cue = right if rng.random() < 0.85 else rng.integers(12)
        text = " ".join([f"cue{cue}", *(f"w{word}" for word in rng.integers(300, size=4))])
        decision = bandit.decide(text, candidates=topics)
        rounds.append((decision.confidence, decision.action == topics[right]))
        if decision.ask:
            bandit.advise(decision, [topics[right]])
    confidence, accuracy = np.mean(rounds[1000:], axis=0)
    assert accuracy > 0.6
    assert confidence == pytest.approx(accuracy, abs=0.1)
