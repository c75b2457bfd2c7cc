"""Faults that users have met in other bandit libraries, for every agent that they can apply to."""

import copy
import json
import pickle
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import cbhf
from worlds import ALL_AGENTS, CORE_AGENTS, Recorder, clusters, play

every_agent = pytest.mark.parametrize("agent", ALL_AGENTS)
CONTEXTS, RIGHT = clusters(400, 4)


def trained(agent, rounds=173, **settings):
    bandit = cbhf.Bandit(4, agent, "periodic:4", **settings)
    play(bandit, CONTEXTS[:rounds], RIGHT[:rounds])
    return bandit


def python(code, *arguments):
    """What the code prints in a new process."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("agent", ["softmax", "linucb", "diagonal-linucb", "tamer"])
def test_ties_are_broken_evenly_and_the_probability_says_so(agent):
    decisions = cbhf.Bandit(4, agent, "never").decide_batch(np.ones((4000, 3)))
    counts = Counter(decision.action for decision in decisions)
    assert all(880 <= counts[action] <= 1120 for action in range(4))
    assert [decision.probability for decision in decisions] == pytest.approx([0.25] * 4000)


@every_agent
def test_rows_without_features_still_find_the_action_that_pays(agent):
    bandit = cbhf.Bandit(4, agent, "never")
    for _ in range(600):
        decision = bandit.decide(np.zeros(3))
        bandit.reward(decision, float(decision.action == 2))
    assert bandit.best(np.zeros(3)) == 2
    assert np.isfinite(bandit.scores(np.zeros(3))).all()


@every_agent
@pytest.mark.parametrize("actions", [2, 1000])
def test_probabilities_are_a_distribution_after_every_update(agent, actions):
    bandit = cbhf.Bandit(actions, agent, "periodic:2")
    for context, right in zip(CONTEXTS[:50], RIGHT % 2, strict=False):
        probabilities = bandit.probabilities(context)
        assert 0 <= probabilities.min() <= probabilities.max() <= 1
        assert probabilities.sum() == pytest.approx(1, abs=1e-9)
        play(bandit, [context], [right])


# An LSTM's policy moves with every decision, so it has no one distribution to compare with.
@pytest.mark.parametrize("agent", [agent for agent in ALL_AGENTS if agent != "ppo-lstm"])
def test_draws_follow_the_probabilities_and_log_the_chosen_one(agent):
    bandit, context = trained(agent, 40), CONTEXTS.mean(axis=0)
    expected = bandit.probabilities(context)
    decisions = bandit.decide_batch(np.tile(context, (20_000, 1)))
    actions = [decision.action for decision in decisions]
    assert np.bincount(actions, minlength=4) / 20_000 == pytest.approx(expected, abs=0.015)
    logged = [decision.probability for decision in decisions]
    np.testing.assert_allclose(logged, expected[actions], atol=1e-5)
    assert decisions[0].floor <= expected.min() + 1e-6


@every_agent
def test_thin_evidence_and_a_constant_column_give_finite_scores(agent):
    bandit = cbhf.Bandit(3, agent, "never")
    for round, context in enumerate(CONTEXTS[:51]):
        bandit.reward(bandit.decide([*context, 7.0]), round % 2, played=1 if round else 2)
    assert np.isfinite(bandit.scores([*CONTEXTS[99], 7.0])).all()


@every_agent
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_is_refused_and_leaves_no_trace(agent, bad):
    bandit, twin = trained(agent, 20), trained(agent, 20)
    with pytest.raises(ValueError, match="context"):
        bandit.decide([1.0, bad])
    decision, same = bandit.decide(CONTEXTS[0]), twin.decide(CONTEXTS[0])
    with pytest.raises(ValueError, match="reward"):
        bandit.reward(decision, bad)
    bandit.reward(decision, 1)
    twin.reward(same, 1)
    assert play(bandit, CONTEXTS[:50], RIGHT[:50]) == play(twin, CONTEXTS[:50], RIGHT[:50])


@every_agent
@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_rewards_and_features_of_any_size_keep_all_finite(agent, size):
    bandit = cbhf.Bandit(4, agent, "periodic:3")
    for context, right in zip(CONTEXTS[:80] * np.clip(size, 1e-35, 1e35), RIGHT, strict=False):
        decision = bandit.decide(context)
        bandit.reward(decision, size if decision.action == right else -size)
    assert bandit.probabilities(CONTEXTS[0]).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("scores", "belief"), [([1000, 999, -1000], [0.731, 0.269, 0]), ([-1e6] * 3, [1 / 3] * 3)]
)
def test_extreme_scores_do_not_overflow_the_softmax(scores, belief):
    class Fixed(Recorder):
        def scores(self, rows):
            return [scores]

    assert cbhf.Bandit(3, Fixed()).belief([1.0]) == pytest.approx(belief, abs=5e-4)


def test_bandits_resume_and_repeat_in_a_new_process_bit_for_bit(tmp_path):
    expected = {}
    for agent in ALL_AGENTS:
        trained(agent).save(tmp_path / agent)
        whole = cbhf.Bandit(4, agent, "periodic:4")
        decisions = play(whole, CONTEXTS, RIGHT)
        expected[agent] = [decisions[:40], decisions[173:], whole.scores(CONTEXTS[0]).tolist()]
    code = """
import json, pathlib, sys, numpy, torch, cbhf, worlds
numpy.random.seed(5); torch.manual_seed(5)
contexts, right = worlds.clusters(400, 4)
found = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    again = worlds.play(cbhf.Bandit(4, path.name, "periodic:4"), contexts[:40], right[:40])
    bandit = cbhf.Bandit.load(path)
    rest = worlds.play(bandit, contexts[173:], right[173:])
    found[path.name] = [again, rest, bandit.scores(contexts[0]).tolist()]
print(json.dumps(found))
"""
    assert json.loads(python(code, tmp_path)) == json.loads(json.dumps(expected))


@every_agent
@pytest.mark.parametrize("rounds", [0, 45])
def test_a_pickled_or_copied_bandit_goes_on_as_the_original(agent, rounds):
    bandit = trained(agent, rounds)
    copies = [pickle.loads(pickle.dumps(bandit)), copy.deepcopy(bandit)]
    expected = play(bandit, CONTEXTS[:40], RIGHT[:40])
    assert [play(one, CONTEXTS[:40], RIGHT[:40]) for one in copies] == [expected] * 2


@every_agent
def test_other_seeds_give_other_runs(agent):
    one, other = (play(cbhf.Bandit(4, agent, seed=s), CONTEXTS[:40], RIGHT[:40]) for s in (1, 2))
    assert one != other


@pytest.mark.parametrize("agent", [*CORE_AGENTS, "ppo"])
def test_eight_threads_share_one_bandit(agent):
    bandit = cbhf.Bandit(4, agent, "periodic:10")

    def work(_):
        ids = []
        for round in range(500):
            ids.append((decision := bandit.decide(CONTEXTS[round % 400])).id)
            bandit.reward(bandit.advise(decision, [1]) if decision.ask else decision, round % 2)
        return ids

    with ThreadPoolExecutor(8) as pool:
        assert len({id for ids in pool.map(work, range(8)) for id in ids}) == 4000
    assert (bandit.stats()["rewards"], bandit.stats()["open"]) == (4000, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("agent", CORE_AGENTS)
def test_ten_thousand_actions_run_in_2_gib(agent):
    code = """
import resource, sys, numpy, cbhf
bandit = cbhf.Bandit(10_000, sys.argv[1], "periodic:5")
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
draws = numpy.random.default_rng(0)
for round in range(100):
    decision = bandit.decide((draws.random(5000) < 0.03) * 1.0)
    bandit.reward(bandit.advise(decision, [round]) if decision.ask else decision, round % 2)
print(bandit.stats()["rewards"], bandit.stats()["answers"])
"""
    # Its replicates would fill the default `memory_mb`, which is all that this process has.
    limit = ":memory_mb=1000" if agent == "bootstrap-ts" else ""
    assert python(code, agent + limit).split() == ["100", "20"]


def test_the_width_of_an_index_does_not_matter_and_a_huge_one_is_refused():
    bandit = trained("softmax")

    def row(kind, index):
        arrays = ([1.0, 2.0], np.array([1, index], kind), np.array([0, 2], kind))
        return sparse.csr_array(arrays, shape=(1, index + 1))

    assert (bandit.scores(row(np.int32, 5)) == bandit.scores(row(np.int64, 5))).all()
    with pytest.raises(ValueError, match="context"):
        bandit.decide(row(np.int64, 2**32 + 1))


@every_agent
def test_only_allowed_actions_are_played(agent):
    bandit = cbhf.Bandit(5, agent, "periodic:2")
    play(bandit, CONTEXTS[:70], [0] * 70)
    assert {bandit.decide(x, allowed={1, 3}).action for x in CONTEXTS[:100]} <= {1, 3}
    probabilities = bandit.probabilities(CONTEXTS[0], allowed={1, 3})
    assert probabilities[[1, 3]].sum() == pytest.approx(1)
    assert not probabilities[[0, 2, 4]].any()
    assert bandit.entropy(CONTEXTS[0], allowed={1, 3}) <= np.log(2)
    with pytest.raises(ValueError, match="allowed"):
        bandit.decide(CONTEXTS[0], allowed=set())


def test_late_rewards_in_reverse_leave_linucb_as_those_in_order(tmp_path):
    ordered, late, buffer = cbhf.Bandit(4, "linucb"), cbhf.Bandit(4, "linucb"), np.empty(8)
    rewards = []
    for round, context in enumerate(CONTEXTS[:100]):
        buffer[:] = context
        ordered.decide(context, id=round)
        rewards.append((round, float(late.decide(buffer, id=round).action == RIGHT[round])))
    late.save(tmp_path / "late")
    late = cbhf.Bandit.load(tmp_path / "late")
    for forward, backward in zip(rewards, reversed(rewards), strict=True):
        ordered.reward(*forward)
        late.reward(*backward)
    assert late.scores(CONTEXTS[0]) == pytest.approx(ordered.scores(CONTEXTS[0]), abs=1e-5)
    for id in (7, "never given"):
        with pytest.raises(ValueError, match="id"):
            late.reward(id, 1.0)


@every_agent
def test_nobody_inherits_a_removed_actions_reward(agent):
    bandit, context = cbhf.Bandit(["a", "b", "c"], agent, "periodic:2"), CONTEXTS[0]
    play(bandit, CONTEXTS[:90], RIGHT[:90] % 3)
    late = bandit.decide(context, allowed=["b"], ask=False)
    before = bandit.scores(context)[[0, 2]]
    bandit.remove_action("b")
    bandit.add_action("d")
    fresh = bandit.scores(context)
    bandit.reward(late, 1.0)
    assert bandit.scores(context).tolist() == fresh.tolist()
    # Scores that are probabilities share one total, so they move a little with the actions.
    assert fresh[:2] == pytest.approx(before, abs=1e-3 if agent in ("auto", "kernel") else 1e-5)
    assert bandit.stats()["rewards"] == 91
    assert "b" not in {decision[0] for decision in play(bandit, [context] * 500, [2] * 500)}
    assert bandit.best(context) == "d"


@every_agent
def test_a_batch_has_one_finite_entropy_a_row(agent):
    entropy = cbhf.Bandit(12, agent).assess(CONTEXTS[:7]).entropy
    assert entropy.shape == (7,)
    assert np.isfinite(entropy).all()
