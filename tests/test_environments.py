"""Environments, and the pseudo-regret that they report."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbhf
from cbhf.environments import Linear, Logistic, Nonlinear, as_environment
from worlds import CORE_AGENTS, Recorder

shape = {
    "features": st.integers(1, 8),
    "actions": st.integers(1, 8),
    "drift": st.sampled_from([None, 1, 40]),
    "seed": st.integers(0, 99),
}
settings = st.fixed_dictionaries(
    {
        "data": st.builds(Linear, noise=st.floats(0, 5), **shape)
        | st.builds(Logistic, rate=st.floats(0.01, 0.99), **shape)
        | st.builds(Nonlinear, shape=st.sampled_from(["cosine", "quadratic"]), **shape),
        "agent": st.sampled_from(CORE_AGENTS),
        "gate": st.sampled_from(["always", "never", "periodic:3", "budget:0.3"]),
        "feedback": st.sampled_from(["teach", "ar", "rm"]),
        "expert": st.floats(0, 1),
        "rewards": st.sampled_from(["all", "none", "delay=5,high=7"]),
        "rounds": st.integers(1, 100),
        "seed": st.integers(0, 2**64 - 1),
    }
)


@given(settings)
def test_pseudo_regret_is_the_gap_between_means_and_splits_by_question(settings):
    run = cbhf.simulate(**settings)
    means, asked = run.data.rewards, run.columns["asked"]
    gaps = means.max(axis=1) - means[np.arange(len(means)), run.columns["action"]]
    assert run.columns["pseudo_regret"].tolist() == gaps.tolist()
    parts = [run.summary[f"pseudo_regret{part}"] for part in ("", "_asked", "_unasked")]
    assert parts == pytest.approx([gaps.sum(), gaps[asked].sum(), gaps[~asked].sum()])


@given(settings)
def test_the_optimal_policy_has_no_regret_of_either_kind_whatever_the_noise(settings):
    run = cbhf.simulate(**settings | {"gate": "always", "feedback": "ar", "expert": 1.0})
    assert run.summary["pseudo_regret"] == run.summary["regret"] == 0


@pytest.mark.parametrize(
    ("world", "link"),
    [
        (Linear(), lambda product: product),
        (Nonlinear(), lambda product: np.cos(3 * product)),
        (Nonlinear(shape="quadratic"), lambda product: 10 * product**2),
        (Logistic(rate=0.2, spread=2), lambda product: 1 / (1 + 4 * np.exp(-(40**0.5) * product))),
    ],
)
def test_the_means_follow_the_formula_and_the_agent_is_paid_them_plus_noise(world, link):
    agent = Recorder()
    run = cbhf.simulate(world, agent, "never", rounds=3000)
    contexts = run.data.features.toarray()
    assert np.linalg.norm(contexts, axis=1) == pytest.approx(1)
    assert run.data.rewards == pytest.approx(link(contexts @ world.weights().T))
    paid, means = np.array([lesson[2] for lesson in agent.lessons]), run.data.rewards[:, 0]
    variance = np.mean(means * (1 - means)) if isinstance(world, Logistic) else 0.25
    assert (np.mean(paid - means), np.var(paid - means)) == pytest.approx((0, variance), abs=0.025)
    assert run.summary["reward"] == pytest.approx(paid.mean())
    assert run.summary["held_out"] == pytest.approx(run.test.rewards[:, 0].mean())


@pytest.mark.parametrize("gradual", [False, True])
def test_the_weights_drift_from_one_draw_to_the_next(gradual):
    world = Linear(drift=100, gradual=gradual)
    contexts, means = world.sample(np.array([100, 125, 200]), np.random.default_rng(0))
    between = world.weights(1) + gradual / 3 * world.weights(2)
    between /= np.linalg.norm(between, axis=1, keepdims=True)
    weights = [world.weights(1), between, world.weights(2)]
    assert means == pytest.approx(np.einsum("raf,rf->ra", weights, contexts))


def test_a_short_run_is_the_start_of_a_long_one_and_another_seed_differs():
    short, long, other = (
        cbhf.simulate(Linear(), "linucb", "never", rounds=rounds, seed=seed).trace[:1200]
        for rounds, seed in ((1200, 0), (2500, 0), (1200, 1))
    )
    assert short.equals(long)
    assert not short.equals(other)


def test_linucbs_pseudo_regret_grows_more_slowly_than_the_rounds_in_a_linear_world():
    regret = cbhf.simulate(Linear(), "linucb", "never", rounds=8000).columns["pseudo_regret"]
    assert regret[4000:].sum() < 0.3 * regret[:4000].sum()


class Own:
    actions = ("left", "right")

    def __init__(self, spoil=lambda contexts, means: (contexts, means)):
        self.spoil = spoil

    def sample(self, rounds, rng):
        contexts = rng.random((len(rounds), 2))
        return self.spoil(contexts, contexts)


def test_an_environment_of_ones_own_needs_only_a_sample_method():
    run = cbhf.simulate(Own(), "linucb", "never", rounds=2000)
    assert run.bandit.best([0.1, 0.9]) == "right"
    assert run.summary["regret"] == run.summary["pseudo_regret"] > 0


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x, m: (x[1:], m),
        lambda x, m: (x, m[:, 0]),
        lambda x, m: (x, m * np.nan),
        lambda x, m: (x, m[:, :1]),
    ],
)
def test_an_environment_that_gives_the_wrong_shape_or_nan_is_refused(spoil):
    with pytest.raises(ValueError, match="environment"):
        cbhf.simulate(Own(spoil), rounds=10)


def test_an_environment_that_forgets_its_means_is_told_what_to_return():
    with pytest.raises(TypeError, match=r"must return \(contexts, means\)"):
        cbhf.simulate(Own(lambda contexts, means: contexts), rounds=10)


def test_an_environment_may_be_given_as_its_class():
    by_class, by_instance = (cbhf.simulate(world, rounds=20) for world in (Linear, Linear()))
    assert by_class.trace.equals(by_instance.trace)


def test_a_run_too_large_to_draw_is_refused_with_its_size():
    with pytest.raises(MemoryError, match="MB"):
        cbhf.simulate(Linear(), rounds=200_000_000)


@pytest.mark.parametrize("bad", ["noise=-1", "features=0", "drift=0", "gradual=true", "nois=1"])
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=bad.partition("=")[0]):
        as_environment(f"linear:{bad}")
