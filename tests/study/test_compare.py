import math

import numpy as np
import polars as pl
import pytest
from scipy import stats

from cbhf.study import compare
from cbhf.study.bound import bound_terms
from cbhf.study.report_options import ReportOptions
from cbhf.study.series import series_of

USUAL = {
    **{"data": "d", "agent": "a", "preset": "", "rewards": "", "rounds": 100, "questions": 10},
    **{"feedback": "ar", "expert": "simulated:0.9", "quality": 0.9, "threshold": None},
    **{"gate": "always", "asks": True, "baseline": False, "order": "shuffled"},
}


def runs(*settings):
    """Each setting has `values`, one for each seed."""
    rows = [
        USUAL | setting | {"seed": seed, "held_out": float(value)}
        for setting in settings
        for seed, value in enumerate(setting["values"])
    ]
    frame = pl.DataFrame(rows, schema_overrides={"threshold": pl.Float64}, infer_schema_length=None)
    return compare.Runs.of(frame.drop("values"), "held_out")


def entropy(threshold, values, **more):
    return {"gate": f"entropy:{threshold}", "threshold": threshold, "values": values, **more}


def test_a_seed_has_no_say_in_its_own_threshold():
    picked = runs(entropy(1, [0.9, 0.4, 0.4]), entropy(2, [0.1, 0.5, 0.5])).picked
    assert picked.select("threshold", "value").rows() == [(2, 0.1), (1, 0.4), (1, 0.4)]
    assert set(picked["gate"]) == {compare.BEST}


def test_picking_among_thresholds_of_pure_noise_gains_nothing():
    noise = np.random.default_rng(0).normal(size=(200, 8, 3))
    settings = [entropy(t, noise[a, t], agent=str(a)) for a in range(200) for t in range(8)]
    assert abs(runs(*settings).picked["value"].mean()) < 0.2 < noise.mean(2).max(1).mean() / 3


def test_one_seed_picks_nothing_and_a_threshold_that_never_asks_is_no_expert():
    found = runs(entropy(1, [0.2]), entropy(2, [0.3]), entropy(9, [0.4], asks=False))
    assert found.picked["gate"].to_list() == ["entropy:1", "entropy:2"]
    assert found.alone["value"].to_list() == [0.4]


def test_differences_are_paired_by_seed_with_students_interval():
    ours, theirs = [0.52, 0.71, 0.33, 0.9], [0.5, 0.7, 0.3]
    rival = {"agent": "b", "baseline": True, "questions": 100, "values": theirs}
    (row,) = compare.against_baselines(runs({"values": ours}, rival)).to_dicts()
    interval = stats.ttest_rel(ours[:3], theirs).confidence_interval()
    assert (row["difference"], row["low"], row["high"]) == pytest.approx((0.02, *interval))
    assert (row["questions"], row["their_questions"], row["seeds"]) == pytest.approx((0.1, 1, 3))


def test_feedback_and_experts_are_compared_with_all_else_equal():
    poor = {"quality": 0.2, "expert": "simulated:0.2"}
    settings = [{"values": [0.9]}, {"feedback": "rm", "values": [0.6]}, poor | {"values": [0.8]}]
    picked = runs(*settings).picked
    shown = ["feedback", "against", "difference", "low"]
    assert compare.between(picked, "feedback").select(shown).rows() == [
        ("ar", "rm", pytest.approx(0.3), None)
    ]
    assert compare.against_worst_expert(picked).select(shown).rows() == [
        ("ar", "q = 0.2", pytest.approx(0.1), None)
    ]


def test_no_mean_is_taken_over_anything_but_seeds():
    changes = [{}, {"rounds": 5}, {"rewards": "delay=1"}, {"preset": "paper"}, {"order": "file"}]
    changes += [{"expert": "simulated:0.9,mistakes=plausible"}]
    picked = runs(*({"values": [0, 1]} | change for change in changes)).picked
    assert compare.means(picked, compare.SETTING)["seeds"].to_list() == [2] * 6


def test_the_terms_are_those_of_equation_10():
    t = math.e**2
    unasked, asked = bound_terms(np.array([t]), np.array([0.5]), 0.5, 4)
    assert (unasked[0], asked[0]) == pytest.approx((2 * math.e, t / 10))


def test_two_spellings_of_a_setting_count_as_one_seed():
    again = {"gate": "entropy:1.0", "expert": "simulated:0.90"}
    first, second = entropy(1, [0.9, 0.4, 0.4]), entropy(2, [0.1, 0.5, 0.5])
    found = runs(first, second, first | again)
    assert compare.means(found.every, compare.SETTING)["seeds"].to_list() == [3, 3]
    assert found.picked["value"].to_list() == [0.1, 0.4, 0.4]


def test_a_baseline_that_never_asks_is_one_whatever_its_feedback_and_expert():
    rival = {"agent": "b", "baseline": True, "gate": "never", "asks": False, "values": [0.1, 0.3]}
    found = runs({"values": [1, 1]}, rival, rival | {"feedback": "rm"}, rival | {"quality": 0.2})
    assert found.baselines.select("against", "value").rows() == [("b", 0.1), ("b", 0.3)]


def test_the_pairs_of_feedbacks_grow_as_the_feedbacks_do():
    picked = runs(*({"feedback": f"rm:penalty={-n}", "values": [n]} for n in range(100))).picked
    assert len(compare.between(picked, "feedback")) == sum(range(88, 100))


def test_gates_are_compared_at_the_questions_that_they_really_spent():
    found = runs(
        {"gate": "periodic:10", "questions": 10, "values": [0.3, 0.4]},
        {"gate": "periodic:2", "questions": 50, "values": [0.7, 0.8]},
        {"gate": "budget:0.5", "questions": 20, "values": [0.5, 0.7]},
        {"gate": "always", "questions": 100, "values": [0.9, 0.9]},
    )
    # At 20 questions the periodic gates would earn 0.4 and 0.5. None asks as often as "always".
    rows = compare.between_gates(found).select("gate", "against", "difference", "their_questions")
    assert rows.rows() == [("budget:0.5", "periodic", pytest.approx(0.15), pytest.approx(0.2))]


SEVERAL = [
    {"agent": agent, "gate": gate, "quality": quality, "values": [quality, place]}
    for agent in "ab"
    for place, gate in enumerate(["budget:0.1", "budget:0.2", "always"])
    for quality in (0.5, 0.9)
]


def settings_of(series):
    return series.select("series", "gate", "quality").unique(maintain_order=True).rows()


def test_by_default_a_series_is_an_agents_first_gate_with_its_best_expert():
    series = series_of(runs(*SEVERAL), ReportOptions())
    assert settings_of(series) == [("a", "budget:0.1", 0.9), ("b", "budget:0.1", 0.9)]
    alone = series_of(runs(*SEVERAL[:4]), ReportOptions())
    assert alone["series"].unique().sort().to_list() == ["a · budget:0.1", "a · budget:0.2"]


def test_a_study_chooses_and_names_its_series():
    chosen = {"B": {"agent": "b", "gate": "always", "quality": 0.5}, "A": {"gate": "budget"}}
    series = series_of(runs(*SEVERAL), ReportOptions(series=chosen))
    assert settings_of(series) == [("B", "always", 0.5), ("A", "budget:0.1", 0.9)]
    assert series["agent"].to_list() == ["b", "b", "a", "a"]
    with pytest.raises(ValueError, match=r'series\.C: no run has the gate "never"'):
        series_of(runs(*SEVERAL), ReportOptions(series={"C": {"gate": "never"}}))
