"""VW's rounds of candidates, as `--cb_adf` text and as dsjson, against VW and against the truth."""

import json

import numpy as np
import pytest

import cbhf
from cbhf.cli import main
from cbhf.logs import read
from logs.shop import MOST, Visits, best_earns
from logs.worlds import holds, verdict

EVENT = {
    "_label_cost": -1,
    "_label_probability": 0.8,
    "_label_Action": 2,
    "_labelIndex": 1,
    "a": [2, 1],
    "p": [0.8, 0.2],
    "c": {
        "User": {"age": 3, "_secret": 1},
        "_text": "red shoes",
        "_multi": [{"_tag": "a17", "j": [{"x": 1}, {"y": 2}]}, {"_tag": "b2", "price": 9.5}],
    },
}


def lines(*events):
    return "".join(f"{json.dumps(event)}\n" for event in events)


def test_an_event_is_a_round_of_candidates(file):
    unrewarded = {key: EVENT[key] for key in ("a", "p", "c")} | {"a": [1, 2]}
    text = lines({"RewardValue": 1}, EVENT, EVENT | {"_skipLearn": True}, unrewarded)
    log = read(file(text, "log.json.gz"))
    offer = {"a17": {"j": {"x": 1, "y": 2}}, "b2": {"price": 9.5}}
    assert log.offered(np.arange(2)) == [offer] * 2
    assert log.shown(np.arange(2)) == [{name: offer[name]} for name in ("b2", "a17")]
    assert log.contexts.raw()[0] == {"User": {"age": 3}, "_text": "red shoes"}
    np.testing.assert_equal(
        [log.rewards, log.probabilities, log.floor], [[1, np.nan], [0.8, 0.8], [0.2, 0.2]]
    )
    assert log.notes == ["Left out 2 lines with no decision to learn from."]


@pytest.mark.parametrize("text", [lines(EVENT), json.dumps([EVENT], indent=2)])
def test_one_event_alone_or_in_an_array_is_a_log(file, text):
    assert list(read(file(text, "log.json")).shown(np.arange(1))[0]) == ["b2"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (lines(EVENT)[:-9], "is not valid JSON"),
        (lines(EVENT | {"_labelIndex": 2}), "not among the 2 of _multi"),
        (lines(EVENT | {"_label_cost": "high"}), "_label_cost must be a number"),
        (lines(EVENT | {"_label_probability": 0}), "the probability is 0"),
        (lines({"c": EVENT["c"], "_labelIndex": 0}), "_label_probability is missing"),
        (lines(EVENT | {"p": [1]}), "a and p must be lists of one length"),
        (lines(EVENT | {"c": {"_multi": []}}), "an object for each candidate"),
        (lines({"c": EVENT["c"] | {"_slots": [{"_inc": [0]}]}}), "candidates of their own"),
    ],
)
def test_a_bad_line_is_named(file, line, message):
    with pytest.raises(ValueError, match=f"log.json, line 3: .*{message}"):
        read(file(lines(EVENT) + "\n" + line, "log.json"))


def as_vw(visits, seed):
    """A uniform policy's log of the visits, as dsjson and as text."""
    log, events, blocks = visits.logged(1, 1.0, seed), [], []
    for at, (context, offer) in enumerate(zip(visits.contexts(), visits.offers(), strict=True)):
        played, cost, chance = int(log.played[at]), -log.rewards[at], log.probabilities[at]
        label = {"_labelIndex": played, "_label_Action": played + 1, "_label_cost": cost}
        label["a"] = np.roll(np.arange(1, len(offer) + 1), -played).tolist()
        label["p"] = [chance] * len(offer)
        listed = {"_multi": [{"item": own} for own in offer.values()]}
        events.append(label | {"_label_probability": chance, "c": {"user": context} | listed})
        block = [f"|item style:{x['style']} quality:{x['quality']}" for x in offer.values()]
        block[played] = f"0:{cost}:{chance} {block[played]}"
        blocks.append("\n".join([f"shared |user taste:{context['taste']}", *block]))
    return {"log.json": lines(*events), "log.vw": "\n\n".join(blocks) + "\n\n"}


@pytest.mark.parametrize("name", ["log.json", "log.vw"])
def test_vws_own_policy_gets_the_estimate_that_vw_gives(file, name):
    vw = pytest.importorskip("vowpalwabbit")
    path = file(as_vw(Visits.drawn(300, seed=0), seed=0)[name], name)
    predictions = path.with_name("predictions.txt")
    arguments = ["-d", str(path), "-p", str(predictions), "--cb_adf", "-q", "ui", "--quiet"]
    workspace = vw.Workspace(arg_list=arguments + ["--dsjson"] * (name == "log.json"))
    # VW reports the IPS estimate of the cost of what it chose before learning each round.
    theirs = -workspace.get_sum_loss() / 300
    workspace.finish()
    chosen = [int(line.split(":")[0]) for line in predictions.read_text().split()]
    assert len(set(chosen)) == MOST
    ours = verdict(path, np.eye(MOST)[chosen], reward_model=False).ips.value
    assert ours == pytest.approx(theirs, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "live"),
    [
        ("log.json", lambda space, cells: {space: cells}),
        ("log.vw", lambda space, cells: {f"{space}^{key}": x for key, x in cells.items()}),
    ],
)
def test_the_commands_fit_a_bandit_that_takes_such_candidates_live(file, capsys, name, live):
    first, later = (as_vw(Visits.drawn(800, seed), seed)[name] for seed in (1, 2))
    saved = str(file(first, name).with_name("shop.cbhf"))
    assert main(["fit", str(file(first, name)), "--log", "--candidates", "--save", saved]) == 0
    assert "Learned from 800 logged rounds of candidates." in capsys.readouterr().out
    offer = {side: live("item", {"style": side, "quality": 0.0}) for side in (-1, 1)}
    for taste in (-1, 1):
        assert (
            cbhf.Bandit.load(saved).best(live("user", {"taste": taste}), candidates=offer) == taste
        )
    assert main(["evaluate", str(file(later, name)), "--policy", saved, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["policies"][saved]["conclusion"] == "better"


@pytest.mark.parametrize(
    ("text", "contexts", "offers"),
    [
        (
            "shared | a b\n| red hat\n0:1:0.5 | blue\n\n0:1:1 | red hat\n",
            ["a b", ""],
            [["red hat", "blue"], ["red hat"]],
        ),
        (
            "| 1:2\n0:1:0.5 | 0 3:.5\n\n| 9\n\n0:1:0.5 |\n| 1:2\n",
            [{}, {}],
            [[{1: 2}, {0: 1, 3: 0.5}], [{}, {1: 2}]],
        ),
    ],
)
def test_a_block_has_its_shared_line_for_a_context_and_the_others_for_candidates(
    file, text, contexts, offers
):
    log = read(file(text, "log.vw"))
    found = log.offered(np.arange(2))
    assert (log.shared_contexts.raw(), [list(x.values()) for x in found]) == (contexts, offers)
    assert len(found[0].keys() & found[1].keys()) == 1, "a candidate that recurs keeps its id"
    assert log[1:].offered(np.arange(1)) == found[1:]
    played = [dict([[*one.items()][at]]) for one, at in zip(found, log.played, strict=True)]
    assert (log.shown(np.arange(2)), log[1:].shown(np.arange(1))) == (played, played[1:])


def test_rankings_that_were_drawn_place_by_place_give_unbiased_estimates(file):
    visits, random = Visits.drawn(6000, seed=0), np.random.default_rng(0)
    weights = np.exp(0.5 * visits.quality) * visits.present
    # Sorting by log weight plus Gumbel noise draws each place in proportion to the weights left.
    order = visits.order(0.5 * visits.quality + random.gumbel(size=weights.shape))
    events = []
    for own, ranked, clicks in zip(
        weights, order, visits.clicks(order[:, :3], random), strict=True
    ):
        left = [ranked[slot : np.count_nonzero(own)] for slot in range(3)]
        outcomes = [
            {"_label_cost": -click, "_a": at.tolist(), "_p": (own[at] / own[at].sum()).tolist()}
            for at, click in zip(left, clicks, strict=True)
        ]
        listed = [{"_tag": str(at)} for at in range(np.count_nonzero(own))]
        events.append({"c": {"_multi": listed, "_slots": [{}] * 3}, "_outcomes": outcomes})
    policy = np.repeat(visits.ranking_by(visits.appeal, 3), 3, axis=0)
    found = verdict(file(lines(*events), "log.json"), policy, reward_model=False)
    assert found.mean_weight == pytest.approx(1, abs=0.04)
    assert holds(found.ips, best_earns(3))
    assert holds(found.snips, best_earns(3))
