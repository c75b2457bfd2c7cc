import numpy as np
import pytest

import cbhf
from cbhf.gates import GATES, Budget, as_gate
from worlds import Clock, clusters, dataset, play

SPECS = [
    "budget:0.2",
    "accuracy:0.9",
    "entropy:0.7",
    "periodic:4",
    "random:0.3",
    "first:0.25",
    "always",
    "never",
]


def asked(gate, **settings):
    return cbhf.simulate(dataset(noise=1.5), gate=gate, rounds=2000, **settings).trace


@pytest.mark.parametrize("spec", [*SPECS, "budget:60/day", "budget:0.1,head_start=5,by=entropy"])
def test_every_gate_passes_the_check_and_its_string_stands_for_it(spec):
    cbhf.check_gate(spec)
    assert str(as_gate(spec)) == spec
    assert {spec.split(":")[0] for spec in SPECS} == set(GATES) - {"spend"}


def test_strings_may_be_typed_loosely():
    assert as_gate(" Budget: 10% ") == as_gate("budget") == Budget(0.1)


def test_the_fixed_gates_ask_where_they_say():
    assert asked("periodic:7")["asked"].arg_true().to_list() == list(range(0, 2000, 7))
    assert asked("first:0.1")["asked"].arg_true().to_list() == list(range(200))
    assert asked("random:0.3")["asked"].mean() == pytest.approx(0.3, abs=0.035)
    trace = asked("entropy:0.8")
    assert trace["asked"].to_list() == (trace["entropy"] > 0.8).to_list()
    assert 0 < trace["asked"].mean() < 1


def test_a_budget_is_spent_early_and_on_the_uncertain_rounds():
    trace = asked("budget:0.1")
    assert 198 <= trace["asked"].sum() <= 200
    assert trace["asked"][:500].sum() > 3 * trace["asked"][500:].sum()
    later = trace[300:900]
    assert later.filter("asked")["entropy"].mean() > 1.3 * later["entropy"].mean()


def test_without_a_horizon_spending_stays_within_the_head_start_and_the_income():
    decisions = play(cbhf.Bandit(5, gate=Budget(0.05, head_start=20)), *clusters(4000, noise=1.5))
    spent = np.cumsum([ask for _, _, _, ask, *_ in decisions])
    assert (spent <= 20 + 0.05 * np.arange(4000)).all()
    assert spent[-1] > 0.7 * (20 + 0.05 * 4000)


@pytest.mark.parametrize("daily", [100, 5000])
def test_a_rate_follows_the_clock_whatever_the_traffic(daily):
    bandit = cbhf.Bandit(5, gate="budget:60/day", clock=(clock := Clock()))
    for context in clusters(5 * daily)[0]:
        bandit.decide(context)
        clock.now += 86_400 / daily
    assert 4.5 * 60 <= bandit.stats()["questions"] <= 60 + 5 * 60
    clock.now += 30 * 86_400
    assert bandit.stats()["credit"] == pytest.approx(61)


def test_a_budget_does_not_ask_where_there_is_no_choice():
    bandit = cbhf.Bandit(3, gate="budget:1")
    assert not any(bandit.decide([1.0], allowed=[2]).ask for _ in range(50))


def test_a_rate_cannot_be_simulated():
    with pytest.raises(ValueError, match="no clock"):
        asked("budget:60/day")


def test_when_the_labels_change_the_gate_spends_its_savings_and_the_agent_recovers():
    (contexts, right), bandit = (
        clusters(6000, 20, 30, noise=1.0),
        cbhf.Bandit(20, gate="budget:0.05"),
    )
    before = play(bandit, contexts[:5000], right[:5000])
    assert bandit.stats()["changes"] == 0
    after = play(bandit, contexts[5000:5500], (right[5000:5500] + 1) % 20)
    assert bandit.stats()["changes"] == 1
    assert sum(d[3] for d in after[:250]) > 3 * sum(d[3] for d in before[-250:])
    assert np.mean(bandit.assess(contexts[5500:]).best == (right[5500:] + 1) % 20) > 0.8


def test_first_asks_its_whole_share_whatever_the_rounding():
    bandit = cbhf.Bandit(3, gate="first:0.29", horizon=100)
    assert sum(bandit.decide([1.0]).ask for _ in range(100)) == 29
