"""The regret accounting, over random data, agents, gates and feedback."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbhf
from cbhf.experts import Simulated
from cbhf.feedback import RM
from cbhf.gates import Budget, Entropy
from cbhf.simulation.run import NeverAsksWarning
from worlds import CORE_AGENTS

pytestmark = pytest.mark.filterwarnings("ignore::cbhf.simulation.run.NeverAsksWarning")


@st.composite
def datasets(draw):
    """Any density of features and labels, so some rows have none."""
    draws = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, features, actions = (draw(st.integers(1, most)) for most in (40, 12, 20))
    present = draws.random((rows, features)) < draw(st.floats(0, 1))
    values = draws.normal(size=(rows, features)) * 10.0 ** draw(st.integers(-6, 6))
    return cbhf.Dataset(values * present, draws.random((rows, actions)) < draw(st.floats(0, 0.6)))


@st.composite
def rounds_of_candidates(draw):
    """Rounds of any sizes, with or without ids, in which each candidate is right or wrong."""
    draws, data = np.random.default_rng(draw(st.integers(0, 2**32))), draw(datasets())
    sizes = draws.integers(1, draw(st.integers(2, 12)), len(data))
    rows = data.features[draws.integers(len(data), size=sizes.sum())]
    ids = np.concatenate([draws.permutation(12)[:size] for size in sizes])
    right = draws.random(sizes.sum()) < draw(st.floats(0, 0.6))
    return cbhf.CandidateData(
        rows, sizes, right, data.features, ids if draw(st.booleans()) else None
    )


shares = st.floats(0, 1)
gates = st.one_of(
    st.sampled_from(["always", "never", "periodic:3"]),
    st.builds("{}:{}".format, st.sampled_from(["budget", "random", "first"]), shares),
    st.builds(Entropy, st.floats(0, 3)),
)
mistakes = st.sampled_from(["random", "plausible"])
problems = st.one_of(
    st.fixed_dictionaries({"data": datasets(), "agent": st.sampled_from(CORE_AGENTS)}),
    st.fixed_dictionaries(
        {
            "data": rounds_of_candidates(),
            "agent": st.sampled_from(["auto", "linucb", "bootstrap-ts"]),
        }
    ),
)
others = st.fixed_dictionaries(
    {
        "gate": gates,
        "feedback": st.sampled_from(["teach", "ar", "rm"]),
        "expert": st.builds(Simulated, shares, mistakes=mistakes, delay=st.sampled_from([0, 0, 7])),
        "rewards": st.builds(
            cbhf.Rewards, delay=st.integers(0, 9), arrive=st.sampled_from([1, 0.5])
        ),
        "rounds": st.integers(1, 120),
        "seed": st.integers(0, 2**64 - 1),
    }
)
settings = st.builds(dict.__or__, problems, others)


def labels_of(data):
    """Rounds × actions. A round with fewer candidates is filled up with wrong ones."""
    if isinstance(data, cbhf.Dataset):
        return data.labels.toarray()
    labels = np.zeros((len(data), data.sizes.max()))
    labels[np.arange(labels.shape[1]) < data.sizes[:, None]] = data.rewards
    return labels


def from_the_labels(run):
    """Each round's reward and regret, worked out from the trace and the labels alone."""
    labels = labels_of(run.data)[run.trace["row"]]
    earned = labels[np.arange(len(labels)), run.trace["action"]]
    return earned, labels.max(axis=1) - earned


@given(settings)
def test_the_asked_and_unasked_parts_add_up_to_the_total(settings):
    run = cbhf.simulate(**settings)
    regret, asked = from_the_labels(run)[1], run.trace["asked"].to_numpy()
    assert run.summary["regret_asked"] == regret[asked].sum()
    assert run.summary["regret_unasked"] == regret[~asked].sum()
    assert run.summary["regret"] == run.summary["regret_asked"] + run.summary["regret_unasked"]
    assert run.summary["questions"] == asked.sum()


@given(settings)
def test_regret_is_best_minus_earned_and_never_falls(settings):
    run = cbhf.simulate(**settings)
    earned, regret = from_the_labels(run)
    assert run.trace["regret"].to_list() == regret.tolist()
    assert run.trace["regret"].min() >= 0
    assert run.summary["reward"] == pytest.approx(earned.mean())


@given(settings, st.floats(-100, 0))
def test_a_penalty_never_shows_in_reported_regret(settings, penalty):
    run = cbhf.simulate(**{**settings, "feedback": RM(penalty=penalty), "gate": "always"})
    earned, regret = from_the_labels(run)
    assert run.trace["reward"].to_list() == earned.tolist()
    assert run.summary["regret"] == regret.sum()
    assert run.trace["action"].to_list() == run.trace["own"].to_list()


@given(settings)
def test_a_perfect_expert_always_asked_under_ar_gives_no_regret(settings):
    run = cbhf.simulate(**{**settings, "gate": "always", "feedback": "ar", "expert": 1.0})
    assert run.summary["regret"] == 0


@given(settings, st.sampled_from([0, 1e-9, 3]))
def test_a_threshold_of_ln_k_or_more_equals_never(settings, beyond):
    gate = Entropy(math.log(labels_of(settings["data"]).shape[1]) + beyond)
    with pytest.warns(NeverAsksWarning, match="never asks"):
        run = cbhf.simulate(**{**settings, "gate": gate})
    assert run.trace.equals(cbhf.simulate(**{**settings, "gate": "never"}).trace)


@given(settings)
def test_entropy_lies_between_0_and_ln_k(settings):
    entropy = cbhf.simulate(**settings).trace["entropy"]
    assert 0 <= entropy.min() <= entropy.max() <= math.log(labels_of(settings["data"]).shape[1])


@given(settings, shares)
def test_a_budget_is_never_overspent(settings, share):
    run = cbhf.simulate(**{**settings, "gate": Budget(share)})
    assert run.summary["questions"] <= share * settings["rounds"]


@given(settings)
def test_one_seed_gives_one_run(settings):
    one, other = cbhf.simulate(**settings), cbhf.simulate(**settings, evaluate_every=7)
    assert one.trace.equals(other.trace)
    assert one.summary["held_out"] == other.summary["held_out"]


@given(settings, gates)
def test_the_gate_changes_neither_the_rows_nor_the_experts_slips(settings, gate):
    everything = cbhf.simulate(**{**settings, "gate": "always"}).trace
    some = cbhf.simulate(**{**settings, "gate": gate}).trace
    assert some["row"].equals(everything["row"])
    assert some.filter("asked")["advice"].equals(everything.filter(some["asked"])["advice"])
