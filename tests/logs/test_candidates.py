"""Logs with candidates and rankings: the estimates against the truth, and learning from them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cbhf
from cbhf._support.table_export import write_table
from cbhf.agents import Softmax
from cbhf.cli import main
from cbhf.journal.export import read_log
from cbhf.journal.stores import read_bandit
from cbhf.logs import Log, evaluate, read
from cbhf.service.engine import Engine
from cbhf.service.origin import Origin
from logs.shop import MOST, Visits, best_earns, judged_best
from logs.worlds import holds, verdict


def is_unbiased(estimates, truth):
    values = np.array([estimate.value for estimate in estimates])
    return abs(values.mean() - truth) < 3 * values.std() / np.sqrt(len(values))


@pytest.mark.parametrize("top", [1, 3])
def test_estimates_are_unbiased_and_cover_at_their_rate(top):
    verdicts = [judged_best(400, top, 0.7, seed, reward_model=False) for seed in range(150)]
    truth = best_earns(top)
    for estimates in ([one.ips for one in verdicts], [one.snips for one in verdicts]):
        assert is_unbiased(estimates, truth)
        assert np.mean([holds(one, truth) for one in estimates]) >= 0.92


def test_the_logged_rewards_interval_allows_for_clicks_that_come_together():
    # In half of the rankings every place is clicked, so there are 200 trials, and not 600.
    clicks = np.repeat(np.arange(200) % 2, 3)
    log = Log(None, [0, 1, 2] * 200, clicks, [1 / 3] * 600, slots=[0, 1, 2] * 200)
    logged = evaluate(log, "uniform", reward_model=False).logged
    assert logged.high - logged.low == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(200), rel=0.05)


@pytest.mark.parametrize("top", [1, 3])
def test_the_model_of_candidates_is_close_and_adds_no_bias(top):
    verdicts = [judged_best(1800 // top, top, 1.0, seed) for seed in range(10)]
    assert is_unbiased([one.dr for one in verdicts], best_earns(top))
    # A model that ignored the candidates' features would be too low by 0.34 and 0.16.
    assert np.mean([one.dm.value for one in verdicts]) == pytest.approx(best_earns(top), abs=0.07)


@pytest.mark.parametrize("agent", ["auto", "linucb", "bootstrap-ts"])
@pytest.mark.parametrize("top", [1, 3])
def test_a_bandit_learns_from_one_log_and_is_judged_rightly_on_the_next(agent, top):
    first = Visits.drawn(1500, seed=1).logged(top, 0.8, seed=1)
    bandit = cbhf.Bandit(first.current_actions, agent).fit_log(first)
    visits = Visits.drawn(1000, seed=2)
    policy = np.zeros((1000, MOST, top))
    for own, context, offer in zip(policy, visits.contexts(), visits.offers(), strict=True):
        own[: len(offer)] = bandit.probabilities(context, candidates=offer, top=top).T.reshape(
            -1, top
        )
    truth = visits.earned(policy)
    blind = visits.earned(visits.ranking_by(visits.quality, top))
    assert truth > (blind + best_earns(top)) / 2, "it has learned context × candidate"

    log = visits.logged(top, 0.8, seed=2)
    found = verdict(log, bandit)
    assert holds(found.dr, truth)
    assert found.conclusion == "better"
    as_array = verdict(log, np.repeat(policy, top, axis=0), reward_model=False)
    assert found.ips.value == pytest.approx(as_array.ips.value)
    assert verdict(first, bandit).trained_on_log


OFFERS = [{"a": {"x": 1}, "b": {"x": 2}}, {"c": {"x": 3}, "b": {"x": 2}, "d": {"x": 0}}]


def test_a_policy_names_a_candidate_by_its_id_wherever_it_is_listed():
    log = Log(None, ["b", "c"] * 100, [1, 0] * 100, [0.5, 1 / 3] * 100, candidates=OFFERS * 100)
    assert (repr(log), log.played[:2].tolist()) == ("<Log: 200 rounds, up to 3 candidates>", [1, 0])

    def dearest(contexts, offers):
        return [max(offer, key=lambda name: offer[name]["x"]) for offer in offers]

    weights = {"always:b": 1, "uniform": 1, dearest: 2.5}
    for policy, weight in weights.items():
        assert verdict(log, policy).mean_weight == pytest.approx(weight)
    assert verdict(log, np.array(["a", "c"] * 100)).mean_weight == pytest.approx(1.5)
    assert "200 rounds, up to 3 candidates." in str(evaluate(log, "uniform"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"played": ["b", "a"]}, 'row 1: the action "a" is unknown; the round\'s candidates are'),
        ({"candidates": [OFFERS[0], {}]}, "row 1: has no candidates"),
        ({"candidates": OFFERS[:1]}, "candidates has 1 entries for 2 rounds"),
        ({"slots": [2, 0]}, "row 0: a ranking of 2 has no place 2"),
        ({"actions": 3}, "neither actions nor allowed"),
    ],
)
def test_a_bad_round_is_named(change, message):
    good = {"played": ["b", "c"], "rewards": [1, 0], "probabilities": [0.5, 0.5]}
    with pytest.raises(ValueError, match=message):
        Log(None, **(good | {"candidates": OFFERS} | change))


def test_policies_that_cannot_play_the_logs_candidates_are_refused():
    log = Log(None, ["b", "c"], [1, 0], [0.5, 0.5], candidates=OFFERS)
    with pytest.raises(ValueError, match="have candidates of their own"):
        cbhf.Bandit(3).fit_log(log)
    with pytest.raises(ValueError, match='no round of the log has the candidate "z"'):
        verdict(log, "always:z")


def test_an_experts_answers_teach_and_judge_a_bandit_that_takes_candidates():
    answers = [["a"], ["d"]] * 30
    log = Log(
        None, ["b", "c"] * 30, [None] * 60, [None] * 60, candidates=OFFERS * 30, answers=answers
    )
    bandit = cbhf.Bandit().fit_log(log)
    assert bandit.best(None, candidates={"new": {"x": 3}, "newer": {"x": 0}}) == "newer"
    assert verdict(log, bandit, greedy=True, in_sample=True).agreement.value == 1


@pytest.mark.parametrize("name", ["log.jsonl", "log.csv"])
def test_a_table_may_have_candidates_and_positions(file, name):
    rows = [
        {
            "text": "hi",
            "candidates": OFFERS[1],
            "action": action,
            "rank": rank,
            "reward": 1,
            "prob": 0.25,
        }
        for action, rank in [("d", 1), ("b", 2)]
    ]
    text = "\n".join(map(json.dumps, rows))
    if name == "log.csv":
        cells = json.dumps(OFFERS[1]).replace('"', '""')
        lines = [f'hi,"{cells}",{action},1,.25' for action in ("d,1", "b,2")]
        text = "\n".join(["text,candidates,action,rank,reward,prob", *lines])
    log = read(file(text, name), position="rank")
    assert log.offered(np.arange(2)) == [OFFERS[1]] * 2
    assert [list(one) for one in log.shown(np.arange(2))] == [["d"], ["b"]]
    assert (log.slots.tolist(), log.contexts.raw().columns) == ([0, 1], ["text"])
    with pytest.raises(ValueError, match=r'line [12]: column "text" holds "hi"'):
        read(file(text, name), position="text")


ROWS = [
    {"context": {"user": at}, "candidates": offer, "action": "b", "reward": at % 2, "prob": 0.25}
    for at, offer in enumerate(OFFERS * 10)
]


@pytest.mark.parametrize("form", ["pandas", "columns", "csv"])
def test_each_form_of_a_table_keeps_the_candidates_and_their_order(tmp_path, form):
    frame = pd.DataFrame(ROWS)
    source = frame.to_dict("list") if form == "columns" else frame
    if form == "csv":
        spelled = {name: frame[name].map(json.dumps) for name in ("context", "candidates")}
        frame.assign(**spelled).to_csv(source := tmp_path / "log.csv", index=False)
    log = read(source)
    assert [list(offer) for offer in log.offered(np.arange(2))] == [["a", "b"], ["c", "b", "d"]]
    assert log.notes == []
    assert verdict(read(ROWS), cbhf.Bandit().fit_log(log)).trained_on_log


def test_candidates_that_are_not_read_as_such_get_a_note():
    listed = [row | {"candidates": list(row["candidates"])} for row in ROWS]
    for source in (listed, pl.DataFrame(ROWS)):
        (note,) = read(source).notes
        assert "The actions are read as fixed" in note
    assert read(listed, allowed="candidates").notes == read(listed, ignore="candidates").notes == []


def test_a_column_of_places_that_was_not_named_gets_a_note():
    def notes(cells, **options):
        return read([row | {"rank": cells[at % 2]} for at, row in enumerate(ROWS)], **options).notes

    assert "name it with --position" in notes([1, 2])[0]
    assert notes([1, 2], position="rank") == notes([1, 2], ignore="rank") == []
    assert notes(["major", "captain"]) == notes([0.5, 1]) == notes([70, 90]) == []


def test_a_bandit_with_fixed_actions_is_judged_by_its_probability_at_each_place():
    random, clicks = np.random.default_rng(0), np.array([0.9, 0.5, 0.3, 0.1])
    shown = np.argsort(random.random((3000, 4)))[:, :2].ravel()
    slots = np.tile([0, 1], 3000)
    rewards = random.random(6000) < clicks[shown] / (1 + slots)
    log = Log(None, shown, rewards, [0.25] * 6000, slots=slots)
    bandit = cbhf.Bandit(4, Softmax(explore=0.2)).fit_log(log[:3000])
    marginals = bandit.probabilities({}, top=2)
    assert holds(verdict(log[3000:], bandit).dr, (marginals @ clicks / [1, 2]).mean())
    assert holds(verdict(log[3000:], bandit, greedy=True).dr, (0.9 + 0.5 / 2) / 2)


def test_a_table_of_items_gives_the_actions_features_and_lists_those_never_played(file):
    items = file("sku;price;colour\ncheap;1,5;red\ndear;9,5;red\nnew;2,5;blue\n", "items.csv")
    rows = ["cheap,1,0.5,", 'dear,0,0.5,"[""dear"",""new""]"'] * 40
    log = read(file("\n".join(["sku,reward,prob,allowed", *rows])), action="sku", items=items)
    assert log.features["dear"] == {"price": 9.5, "colour": "red"}
    assert [list(one) for one in log.offered(np.arange(2))] == [log.actions, ["dear", "new"]]
    bandit = cbhf.Bandit().fit_log(log)
    assert bandit.best({}, candidates={"x": {"price": 9.0}, "y": {"price": 1.0}}) == "y"
    with pytest.raises(ValueError, match="line 3: each item needs an id of its own"):
        read(file("action,reward,prob\na,1,1"), items=file("item,price\na,1\na,2", "items.csv"))


def test_a_simulation_among_candidates_is_a_log_too():
    visits = Visits.drawn(2500, seed=3)
    features = [own for offer in visits.offers() for own in offer.values()]
    sizes, appeal = visits.present.sum(axis=1), visits.appeal[visits.present]
    data = cbhf.CandidateData(features, sizes, appeal, visits.contexts())
    run = cbhf.simulate(data, "auto:explore=0.5", gate="never")
    assert holds(verdict(run, "uniform").dr, data.mean_rewards()[0])
    assert verdict(run, run.bandit).trained_on_log
    log = read(run)
    assert verdict(log[1000:], cbhf.Bandit().fit_log(log[:1000])).conclusion == "better"


def played_in_a_store(path, origin, offer):
    """40 rankings of three, and the (id, place, reward, probability) that each shown item had."""
    expected = []
    with Engine.open(path, origin) as engine:
        for number in range(40):
            made = engine.decide({"n": number % 2}, **offer(number), top=3)
            ranking, chances = json.loads(made.ranking), json.loads(made.probabilities)
            # The first item alone, all of them, a later one alone, or none gets a reward.
            places = [[0], [0, 1, 2], [2], []][number % 4]
            earned = {ranking[at]: float(at != 1) for at in places}
            if earned:
                engine.reward(made.id, earned if number % 4 else 1.0)
            pairs = enumerate(zip(ranking, chances, strict=True))
            expected += [(str(id), at, earned.get(id), chance) for at, (id, chance) in pairs]
    return expected


@pytest.mark.parametrize("name", ["shop.db", "log.csv", "log.parquet"])
@pytest.mark.parametrize("takes_candidates", [True, False])
def test_a_stores_rankings_have_a_round_for_each_place(tmp_path, name, takes_candidates):
    def offer(number):
        candidates = {f"={number + at}": {"size": at} for at in range(3)} | {7: "seven"}
        return {"candidates": candidates} if takes_candidates else {}

    choices = {"candidates": True} if takes_candidates else {"actions": ["=a", "b", "c", "d"]}
    store = tmp_path / "shop.db"
    expected = played_in_a_store(store, Origin(**choices, gate="never"), offer)
    if name != store.name:
        write_table(read_log(store), tmp_path / name)
    log = read(tmp_path / name)
    offers = log.offered(np.arange(len(log)))
    shown = [name for one in log.shown(np.arange(len(log))) for name in one]
    rewards = np.where(np.isnan(log.rewards), None, log.rewards)
    assert list(zip(shown, log.slots, rewards, log.probabilities, strict=True)) == expected
    if takes_candidates:
        assert offers[3] == {str(id): own for id, own in offer(1)["candidates"].items()}
    assert verdict(log, read_bandit(store)).trained_on_log
    assert verdict(log[100:], read_bandit(store)).trained_on_log
    assert main(["fit", str(tmp_path / name), "--log", "--save", str(tmp_path / "new.cbhf")]) == 0
    assert cbhf.Bandit.load(tmp_path / "new.cbhf").takes_candidates == takes_candidates


def test_a_stores_answers_are_about_its_candidates(tmp_path):
    with Engine.open(
        store := tmp_path / "shop.db", Origin(candidates=True, gate="always")
    ) as engine:
        for number in range(30):
            offer = {f"{number}{word}": word for word in ("poor", "good", "bad")}
            made = engine.decide("hello", candidates=offer, top=2)
            engine.advise(made.id, [f"{number}good"], in_time=True)
    log = read(store)
    assert (len(log), log.slots, np.isnan(log.probabilities).all()) == (30, None, True)
    bandit = cbhf.Bandit().fit_log(log[:20])
    assert verdict(log[20:], bandit, greedy=True).agreement.value == 1
