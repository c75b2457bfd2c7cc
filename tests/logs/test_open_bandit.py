"""The Open Bandit Dataset, with its positions and the features of its items."""

import numpy as np
import polars as pl
import pytest

import cbhf
from cbhf.cli import main
from cbhf.logs import read
from logs.worlds import holds, verdict

HEADER = ",timestamp,item_id,position,click,propensity_score,user_feature_0,"
HEADER += "user-item_affinity_0,user-item_affinity_1,user-item_affinity_2"
ITEMS = ",item_id,item_feature_0,item_feature_1\n0,0,0.5,red\n1,1,-1.5,red\n2,2,2.5,blue\n"


@pytest.fixture
def men(file):
    shown = [f"{n % 3},{n // 3 % 2 + 1},{int(n % 3 == 2)},0.333" for n in range(120)]
    rows = [f"{n},2019-11-24 00:01:03,{one},u{n % 2},0,{n % 2},0" for n, one in enumerate(shown)]
    file(ITEMS, "item_context.csv")
    return file("\n".join([HEADER, *rows]), "men.csv")


def test_each_affinity_goes_to_its_own_item(men):
    log = read(men)
    assert (log.actions, log.slots[:6].tolist()) == ([0, 1, 2], [0, 0, 0, 1, 1, 1])
    _, offer = log.offered(np.arange(2))
    shown = [name for one in log.shown(np.arange(2)) for name in one]
    assert offer[1] == {"item_feature_0": -1.5, "item_feature_1": "red", "affinity": 1}
    assert (offer[2], shown) == ({"item_feature_0": 2.5, "item_feature_1": "blue"}, [0, 1])
    assert log.shared_contexts.raw().columns == ["user_feature_0"]
    assert log.contexts.raw().width == 4


@pytest.mark.parametrize("options", [[], ["--candidates"]])
def test_fit_needs_no_column_to_be_named(men, options):
    saved = men.with_name("men.cbhf")
    assert main(["fit", str(men), "--log", "--save", str(saved), *options]) == 0
    bandit = cbhf.Bandit.load(saved)
    offer = {"candidates": read(men).features} if options else {}
    assert bandit.best({"user_feature_0": "u1"}, **offer) == 2


@pytest.mark.parametrize("name", ["random", "bts"])
def test_a_ranking_is_judged_place_by_place(shared, name):
    path = shared(f"open-bandit/{name}.csv.gz")
    frame, policy = pl.read_csv(path), np.zeros((34, 3))
    policy[[0, 30, 17], [0, 1, 2]] = 1
    shown = frame.filter(pl.col("item_id") == pl.lit(pl.Series([-1, 0, 30, 17])).gather("position"))
    found = verdict(path, np.broadcast_to(policy, (10_000, 34, 3)), reward_model=False)
    assert found.mean_weight == pytest.approx((1 / shown["propensity_score"]).sum() / 10_000)
    assert holds(verdict(path, "uniform").dr, 46 / 10_000)


def test_the_pipelines_dict_has_positions_and_features_too():
    feedback = {
        "n_actions": 2,
        "action": np.array([0, 1, 1, 0]),
        "position": np.array([0, 1, 0, 1]),
        "reward": np.array([1, 1, 0, 0]),
        "pscore": np.full(4, 0.5),
        "action_context": np.array([[1.0, 5.0], [2.0, 0.0]]),
    }
    assert verdict(feedback, np.tile(np.eye(2), (4, 1, 1)), reward_range=(0, 2)).ips.value == 1
    assert read(feedback).features[1].tolist() == [2, 0]
    with pytest.raises(ValueError, match="at each place"):
        verdict(feedback, np.full((4, 2, 1), 0.5))
