"""The neural agents inside a bandit."""

import copy
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn

import cbhf
from cbhf.agents import as_agent
from cbhf.encoding.matrix import lend
from cbhf.neural import PPO, PPOLSTM, ActorCritic, Reinforce
from cbhf.simulation.rewards import Rewards

NAMES = ["ppo", "ppo-lstm", "reinforce", "actor-critic", "ee-net", "neural-ucb", "neural-ts"]
every_agent = pytest.mark.parametrize("name", NAMES)


def held_out(bandit, data):
    best = bandit.assess(data.test.features).scores.argmax(1)
    return data.test.labels[np.arange(len(best)), best].mean()


@every_agent
def test_it_passes_check_agent(name):
    cbhf.check_agent(f"{name}:hidden=32", rounds=600)


@every_agent
def test_teach_beats_ar_at_equal_questions(shared, name):
    data = cbhf.read(shared("bibtex"))
    teach, ar = (
        cbhf.simulate(data, name, "first:0.3", feedback, rounds=1000).summary
        for feedback in ("teach", "ar")
    )
    assert teach["questions"] == ar["questions"]
    assert teach["held_out"] > ar["held_out"]


@every_agent
@pytest.mark.parametrize("feedback", ["teach", "ar", "rm"])
def test_advice_teaches_where_no_reward_ever_comes(demo, name, feedback):
    options = {"rounds": 500, "rewards": Rewards(arrive=0)}
    run = cbhf.simulate(demo, f"{name}:hidden=64", "always", feedback, **options)
    assert run.summary["held_out"] > 1.5 * demo.test.labels.mean(axis=0).max()


@every_agent
def test_fit_learns_from_every_label(demo, name):
    bandit = cbhf.Bandit(demo.actions, f"{name}:hidden=64").fit(demo.take(np.arange(500)))
    assert held_out(bandit, demo) > 2 * demo.test.labels.mean(axis=0).max()


@every_agent
def test_a_handful_of_labelled_texts_is_learned_at_once(name):
    texts = ["my card was stolen", "the invoice is wrong", "I want a loan"]
    data = cbhf.Dataset(texts, ["fraud", "billing", "loans"])
    bandit = cbhf.Bandit(data.actions, name).fit(data)
    assert [bandit.best(text) for text in texts] == ["fraud", "billing", "loans"]
    assert len(bandit.to_bytes()) < 1e6, "hashed features are numbered compactly"


@every_agent
def test_a_log_teaches_a_better_policy_than_the_one_that_made_it(demo, name):
    draws, labels = np.random.default_rng(0), demo.labels[:3000].toarray()
    count, favourite = labels.shape[1], labels.sum(0).argmax()
    actions = np.where(draws.random(3000) < 0.7, draws.integers(count, size=3000), favourite)
    rewards = labels[np.arange(3000), actions].astype(float)
    bandit = cbhf.Bandit(count, f"{name}:hidden=64,passes=2")
    probabilities = 0.7 / count + 0.3 * (actions == favourite)
    bandit._core.fit_log(lend(demo.features[:3000]), actions.tolist(), rewards, probabilities)
    assert held_out(bandit, demo) > max(2 * rewards.mean(), labels.mean(0).max())


@every_agent
def test_a_bandit_fed_row_by_row_learns_on_the_simulations_schedule(demo, name):
    agent = f"{name}:hidden=16,scaling=unit,dtype=float64"
    run = cbhf.simulate(demo, agent, "periodic:3", expert=1.0, rounds=150)
    bandit, probabilities = cbhf.Bandit(len(demo.actions), agent, "periodic:3"), []
    for row in run.columns["row"]:
        decision, right = bandit.decide(demo.features[[row]]), demo.labels[[row]].indices
        probabilities.append(decision.probability)
        if decision.ask:
            decision = bandit.advise(decision, right.tolist())
        bandit.reward(decision, float(decision.action in right))
    own = ~run.columns["by_expert"]
    assert np.array(probabilities)[own] == pytest.approx(run.columns["probability"][own], rel=1e-4)
    assert bandit.scores(demo.features[[0]]) == pytest.approx(
        run.bandit.scores(demo.features[[0]]), abs=1e-4
    )


@pytest.mark.parametrize("name", ["ppo", "ee-net"])
def test_the_units_of_reward_make_no_difference(demo, name):
    plain, scaled = (
        cbhf.simulate(demo, f"{name}:hidden=16", rounds=200, rewards=Rewards(high=high))
        for high in (1, 100)
    )
    assert np.array_equal(plain.columns["action"], scaled.columns["action"])


def after_a_shift(bandit, reload=False):
    """Whether each round paid, of 1,500 that follow 1,500 in which other actions were right."""
    draws, paid = np.random.default_rng(0), []
    centres = draws.normal(size=(4, 6))
    for round, kind in enumerate(draws.integers(4, size=3000)):
        decision = bandit.decide(centres[kind] + 0.3 * draws.normal(size=6))
        paid.append(decision.action == (kind + round // 1500) % 4)
        bandit.reward(decision, float(paid[-1]))
        if reload and bandit.stats()["changes"]:
            bandit, reload = copy.deepcopy(bandit), False
    return paid[1500:]


@every_agent
def test_it_recovers_once_the_right_actions_have_changed(name):
    assert np.mean(after_a_shift(cbhf.Bandit(4, name, "never"))[-500:]) > 0.9


@pytest.mark.parametrize("name", ["reinforce", "actor-critic", "ee-net"])
def test_with_no_expert_every_one_of_ten_digits_is_still_played(name):
    digits = cbhf.Dataset(*load_digits(return_X_y=True))
    played = cbhf.simulate(digits, name, "never", rounds=6000).columns["action"]
    assert np.bincount(played[-2000:], minlength=10).min() > 100


def test_a_change_that_was_noticed_just_before_a_save_is_still_acted_on():
    plain, reloaded = (after_a_shift(cbhf.Bandit(4, "ppo", "never"), r) for r in (False, True))
    assert plain == reloaded


@pytest.mark.parametrize(
    ("recipe", "batches", "left"), [(PPO(), 20, 3), (PPO(), 5, 18), (PPO().paper(), 20, 63)]
)
def test_only_steps_that_have_shrunk_start_again(learner, lessons, recipe, batches, left):
    agent, batch = learner(recipe, 3), lessons([[1]], 3, {"advised": [0]})
    for _ in range(batches):
        agent.learn(batch)
    agent.unsettle()
    agent.learn(batch)
    assert agent.state()["steps"].item() == left


@every_agent
def test_a_run_that_diverges_names_the_agent_and_the_round(demo, name):
    with pytest.raises(ValueError, match=rf"agent {name} diverged by round \d+: .* lower rate"):
        cbhf.simulate(demo, f"{name}:rate=1e30", "always", rounds=200)


def test_a_network_too_large_is_refused_with_its_size():
    with pytest.raises(MemoryError, match="20,000 actions would need 5,243 MB"):
        cbhf.Bandit(20_000, "ppo:hidden=65536")


@pytest.mark.parametrize("name", ["ppo", "ppo-lstm"])
def test_the_callers_torch_settings_change_nothing_and_are_left_alone(demo, name):
    expected = cbhf.simulate(demo, name, rounds=100).columns["probability"]
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    generator = torch.manual_seed(5).get_state()
    for mode in (torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")):
        with mode():
            got = cbhf.simulate(demo, name, rounds=100).columns["probability"]
        np.testing.assert_array_equal(got, expected)
    assert torch.get_num_threads() == 3
    assert torch.equal(torch.get_rng_state(), generator)
    torch.set_num_threads(threads)


@pytest.mark.skipif(not hasattr(os, "fork") or torch.cuda.is_available(), reason="cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_trains_after_the_parent_has_used_threads(demo):
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    torch.ones(10**6).exp()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            cbhf.simulate(demo, "ppo", rounds=100)
            os._exit(0)
        finally:
            os._exit(1)
    torch.set_num_threads(threads)
    assert os.waitpid(child, 0)[1] == 0


def test_recipes_need_no_torch_and_a_bandit_names_the_extra():
    script = "import sys; sys.modules['torch'] = None; import cbhf.neural as n; n.PPO().build()"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'install cbhf with the extra "torch"' in ended.stderr.splitlines()[-1]


def test_the_preset_is_table_3():
    rates = [recipe().paper().rate for recipe in (PPO, PPOLSTM, Reinforce, ActorCritic)]
    assert rates == [0.005, 0.001, 0.0002, 0.002]
    ppo = PPO().paper()
    assert (ppo.clip, ppo.batch, ppo.expert_rows) == (0.1, 32, "on-policy")
    assert (ppo.paper_rounds, as_agent("ee-net").paper_rounds) == (100_000, 5000)


@pytest.mark.parametrize("setting", ["hidden=0", "rate=0", "clip=-1", "device=gpu", "network=x"])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=f": {setting.partition('=')[0]} must be"):
        as_agent(f"ppo:{setting}")


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(6, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.1))
        self.policy, self.value = nn.Linear(32, 5), nn.Linear(32, 1)

    def forward(self, rows):
        hidden = self.body(rows)
        return self.policy(hidden), self.value(hidden)


@pytest.mark.parametrize("make", [TwoHeads, lambda: nn.Linear(6, 5)])
def test_a_module_of_ones_own_passes_check_agent_and_is_left_untouched(make):
    torch.manual_seed(0)
    module = make()
    before = pickle.dumps([weights.tolist() for weights in module.state_dict().values()])
    cbhf.check_agent(PPO(network=module, rate=0.05), rounds=600)
    assert pickle.dumps([weights.tolist() for weights in module.state_dict().values()]) == before


def test_a_module_of_ones_own_sees_the_datas_columns_and_is_passed_again_to_load(demo, tmp_path):
    module = nn.Linear(demo.features.shape[1], len(demo.actions))
    fresh = cbhf.Bandit(demo.actions, Reinforce(network=module))
    expected = module(torch.tensor(demo.features[[7]].toarray()))[0].tolist()
    assert fresh.scores(demo.features[[7]]) == pytest.approx(expected, abs=1e-5)

    trained = cbhf.simulate(demo, Reinforce(network=module), rounds=100).bandit
    assert "reinforce:network=Linear" in repr(trained)
    trained.save(path := tmp_path / "own.cbhf")
    with pytest.raises(ValueError, match="pass agent=Reinforce"):
        cbhf.Bandit.load(path)
    with pytest.raises(ValueError, match="do not fit"):
        cbhf.Bandit.load(path, agent=Reinforce(network=nn.Linear(3, 3)))
    loaded = cbhf.Bandit.load(path, agent=Reinforce(network=module))
    assert np.array_equal(loaded.scores(demo.features[[7]]), trained.scores(demo.features[[7]]))


@pytest.mark.parametrize(
    ("module", "message"),
    [(nn.Linear(3, 2), r"logits of shape \(1, 2\), not \(1, 4\)"), (nn.Linear(2, 4), "3 features")],
)
def test_a_module_of_the_wrong_shape_is_refused(module, message):
    with pytest.raises(ValueError, match=message):
        cbhf.Bandit(4, PPO(network=module)).decide([1.0, 2.0, 3.0])
