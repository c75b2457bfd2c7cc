import math
import re
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cbhf
from cbhf.environments import Bilinear
from cbhf.study.filters import filtered
from cbhf.study.plan import checksum, plan_of
from cbhf.study.spec import load

ROWS = "0 0:1\n1 1:1\n2 2:1\n0 0:2\n1 1:2\n"


def plan(only=None, **study):
    return plan_of(filtered({"data": "demo", "seeds": 1, **study}, **only or {}))


def values(found, key):
    return list(dict.fromkeys(point[key] for point in found.points))


def shaped(actions):
    return cbhf.Dataset(np.eye(actions), np.eye(actions))


def test_the_paper_is_the_grid_that_it_describes():
    actions = {"bibtex": 159, "mediamill": 101, "delicious": 983, "yahoo": 26}
    study = {"extends": "paper", "source": {name: shaped(k) for name, k in actions.items()}}
    found = plan_of(load(study))
    # 7 of Table 4's 20 thresholds lie above ln(actions), and are the runs with no expert.
    entropy, periodic, alone, baselines = 13 * 6 * 2 * 8, 4 * 6 * 2 * 2 * 4, 4 * 6, 4 * 2
    assert len(found.jobs) == 5 * (entropy + periodic + alone + baselines)
    lengths = {point["agent"]: point["rounds"] for point in found.points}
    assert lengths == {
        **dict.fromkeys(["ppo", "ppo-lstm", "reinforce", "actor-critic"], 100_000),
        **dict.fromkeys(["linucb", "bootstrap-ts", "tamer", "ee-net"], 5000),
    }
    rates = {job.agent.recipe.rate for job in found.jobs.values() if job.rounds > 5000}
    assert rates == {0.005, 0.001, 0.0002, 0.002}


def test_the_example_is_a_study():
    assert len(plan_of(load(Path(__file__).parents[2] / "examples" / "study.toml")).jobs) > 50


def test_the_study_files_of_the_docs_and_the_examples_have_no_wrong_key():
    root = Path(__file__).parents[2]
    pages = [
        (root / "docs" / name).read_text("utf-8") for name in ("studies.md", "guides/study.md")
    ]
    blocks = re.findall(r"^```toml\n(.*?)^```", "".join(pages), re.DOTALL | re.MULTILINE)
    assert len(blocks) > 4
    for text in [*blocks, *(path.read_text("utf-8") for path in root.glob("examples/*.toml"))]:
        assert load({"data": "demo"} | tomllib.loads(text)).grids


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"agents": ["softmax"]}, 'no key "agents"; did you mean "agent"'),
        ({"grid": {"a": {"gaet": "never"}}}, 'grid.a: there is no key "gaet"'),
        ({"source": {"a": {"path": "x.csv", "lable": "y"}}}, 'source.a: there is no key "lable"'),
        ({"rewards": {"late": 3}}, 'rewards: there is no key "late"'),
        ({"agent": {"name": "softmax", "rat": [1]}}, "rat"),
        ({"agent": {"rate": [1]}}, 'needs a "name"'),
        ({"agent": "sofmax"}, "sofmax"),
        ({"gate": []}, "gate is an empty list"),
        ({"gate": "budget:60/day"}, "no clock"),
        ({"expert": 1.5}, "quality"),
        ({"seeds": 0}, "seeds"),
        ({"rounds": "many"}, "rounds"),
        ({"data": None}, "data is missing"),
        ({"grid": [{"gate": "never"}]}, r"\[grid.NAME\]"),
        ({"extends": ["paper"]}, "extends must be"),
        ({"data": "tikets", "source": {"tickets": "t.csv"}}, 'did you mean "tickets"'),
        ({"source": {"demo": {"path": "demo", "label": "y"}}}, 'data "demo": label'),
        ({"expert": [lambda question: 0, lambda question: 1]}, 'two are called "<lambda>"'),
        ({"report": {"widht": 3}}, 'did you mean "width"'),
        ({"report": {"width": 300}}, "report.width"),
        ({"report": {"series": {"A": "linucb"}}}, "table of tables"),
        ({"version": 2}, "version 2"),
        ({"measure": "held_out_sampled"}, "needs evaluations"),
        ({"seeds": 10**6, "expert": [0.1, 0.2]}, "2,000,000 points"),
    ],
)
def test_a_wrong_study_is_refused_by_name_and_nothing_is_written(study, message, tmp_path):
    with pytest.raises((ValueError, TypeError, FileNotFoundError), match=message):
        cbhf.study.sweep({"data": "demo", **study}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_table_of_settings_is_every_combination():
    found = plan(agent={"name": "softmax", "rate": [0.5, 2], "explore": [0, 0.1]})
    recipes = [job.agent.recipe for job in found.jobs.values()]
    assert [(x.rate, x.explore) for x in recipes] == [(0.5, 0), (0.5, 0.1), (2, 0), (2, 0.1)]


def test_a_file_extends_another_and_finds_data_beside_itself(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / "rows.txt").write_text(ROWS)
    base = 'data = "rows.txt"\nseeds = 3\n[grid.a]\ngate = "always"\nexpert = 0.5\n'
    (tmp_path / "base" / "base.toml").write_text(base)
    more = 'extends = "base/base.toml"\nseeds = [7]\n[grid.a]\nexpert = 0.6\n[grid.b]\n'
    (tmp_path / "more.toml").write_bytes(more.replace("\n", "\r\n").encode("utf-8-sig"))
    points = plan_of(load(tmp_path / "more.toml")).points
    seen = [(x["gate"], x["quality"], x["seed"], x["actions"]) for x in points]
    assert seen == [("always", 0.6, 7, 3), ("budget:0.1", 0.9, 7, 3)]


def test_a_file_that_extends_itself_is_refused(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "a.toml"')
    with pytest.raises(ValueError, match="extends itself"):
        load(tmp_path / "a.toml")


def test_the_paper_narrows_to_a_local_file_an_agent_and_fewer_rounds(tmp_path):
    (tmp_path / "rows.txt").write_text(ROWS)
    only = {"data": f"Yahoo={tmp_path / 'rows.txt'}", "agent": "ppo,tamer", "seeds": 2}
    found = plan_of(filtered("paper", rounds=20_000, **only))
    assert [values(found, key) for key in ("data", "agent", "seed", "rounds", "actions")] == [
        *(["yahoo"], ["ppo", "tamer"], [0, 1], [20_000, 5000], [3])
    ]


@pytest.mark.parametrize("kind", ["data", "agent", "grid"])
def test_narrowing_to_what_the_study_lacks_is_refused(kind):
    with pytest.raises(ValueError, match=f'{kind}: the study has no "other"'):
        filtered("paper", **{kind: "other"})


@pytest.mark.parametrize(
    "study",
    [
        {
            "gate": ["never", f"entropy:{math.log(20)}", "entropy:9", "budget:0", "random:0"],
            "feedback": ["ar", "rm", "teach"],
            "expert": [0.2, "simulated:0.9,delay=3"],
        },
        {"gate": ["always", "periodic:1", "random:1", "first:1.0"]},
        {"expert": [1, "simulated:1.0,mistakes=plausible"]},
        {"agent": ["softmax:rate=3", "Softmax:rate=3.0"], "gate": ["entropy:2", "entropy:2.0"]},
    ],
)
@pytest.mark.filterwarnings("ignore::cbhf.simulation.run.NeverAsksWarning")
def test_settings_that_share_a_run_really_give_the_same_run(study):
    found, demo = plan(rounds=200, **study), cbhf.load("demo")
    assert len(found.jobs) == 1 < len(found.points)
    kinds = ("agent", "gate", "feedback", "expert")
    runs = [cbhf.simulate(demo, *(point[k] for k in kinds), rounds=200) for point in found.points]
    assert len({(run.columns["action"].tobytes(), run.summary["held_out"]) for run in runs}) == 1


def test_settings_that_differ_share_no_run():
    gates, experts = ["entropy:2.99", "entropy:2.9"], [0.9, "simulated:0.9,mistakes=plausible"]
    axes = {"feedback": ["ar", "rm"], "rewards": {"delay": [0, 1]}, "rounds": [10, 11], "seeds": 2}
    assert len(plan(gate=gates, expert=experts, **axes).jobs) == 64


def test_the_checksum_follows_the_content_and_not_the_file(tmp_path):
    texts = [ROWS, ROWS.replace("\n", "\r\n"), ROWS.replace("1:2", "1:3"), "1" + ROWS[1:]]
    sums = []
    for place, text in enumerate(texts):
        (tmp_path / f"{place}.txt").write_text(text, newline="")
        sums.append(checksum(cbhf.read(tmp_path / f"{place}.txt")))
    sums.append(checksum(cbhf.read(tmp_path / "0.txt", test=tmp_path / "0.txt")))
    assert [sums.index(each) for each in sums] == [0, 0, 2, 3, 4]


def test_an_object_is_known_by_its_code_and_its_state():
    def key(body, limit):
        scope = {"__name__": "notebook"}
        exec(f"class Gate:\n  def ask(self, moment): return moment.round {body} self.limit", scope)
        gate = scope["Gate"]()
        gate.limit = limit
        return next(iter(plan(gate=gate).jobs))

    keys = [key("<", 5), key("<", 5), key(">", 5), key("<", 6)]
    assert [keys.index(each) for each in keys] == [0, 0, 2, 3]


def test_one_name_for_two_files_is_refused(tmp_path):
    for folder, head in ((tmp_path, 'extends = "base/s.toml"\n'), (tmp_path / "base", "")):
        folder.mkdir(exist_ok=True)
        (folder / "rows.txt").write_text(ROWS)
        (folder / "s.toml").write_text(head + 'data = "rows.txt"')
    with pytest.raises(ValueError, match=r"rows\.txt is also"):
        load(tmp_path / "s.toml")


@pytest.mark.parametrize("value", ["a,b", "x=1", 'say "Hi', "(", ["A", "b,"], [[1], [2]], {"K": 1}])
def test_a_setting_of_a_table_reaches_an_own_part_as_it_was_written(own, value):
    (job,) = plan(agent={"name": f"{own}:Fixed:sleep=2", "log": [value]}).jobs.values()
    agent = cbhf.agents.as_agent(job.agent.spec())
    assert (agent.sleep, agent.log) == (2, value)


def test_text_in_a_table_means_what_it_does_in_a_string():
    found = plan(agent={"name": "ppo", "anneal": "none"}, gate={"name": "budget", "share": "5%"})
    (job,) = found.jobs.values()
    assert (job.agent.recipe.anneal, job.gate.recipe.share) == (None, 0.05)


def test_an_expert_may_be_a_quality_in_quotes_or_a_function_by_name(own):
    Path(f"{own}_expert.py").write_text("def first(question): return 0")
    quality, function = (
        job.expert for job in plan(expert=["0.5", f"{own}_expert:first"]).jobs.values()
    )
    assert quality.recipe.quality == 0.5
    assert cbhf.experts.as_expert(function.spec()).__name__ == "first"


def test_a_source_takes_the_options_of_a_table(tmp_path):
    (tmp_path / "t.csv").write_bytes("text,queue\nun,café\ndeux,thé\n".encode("cp1252"))
    source = {"path": tmp_path / "t.csv", "label": "queue", "text": "text", "encoding": "cp1252"}
    (data,) = plan(data="t", source={"t": source}).data.values()
    assert data.actions == ["café", "thé"]


def test_a_source_may_be_a_table_of_rewards_with_its_numbers_as_they_are(tmp_path):
    (tmp_path / "t.csv").write_text("x,y,reward_a,reward_b\n3,0.5,0.25,1\n7,2,0.5,0\n")
    source = {"path": tmp_path / "t.csv", "rewards": "reward_*", "raw": True}
    (data,) = plan(data="t", source={"t": source}).data.values()
    assert data.features.toarray().tolist() == [[3, 0.5], [7, 2]]
    assert data.rewards.tolist() == [[0.25, 1], [0.5, 0]]


def test_runs_that_are_longer_than_their_data_set_get_a_note():
    data = cbhf.Dataset(np.eye(10), list("ab" * 5), name="ten")
    assert plan(data=data, rounds=[8, 9, 20]).notes == [
        "ten: longer runs repeat its 8 training rows"
    ]
    assert plan(data=data, rounds=8).notes == []


def test_an_environment_of_candidates_is_swept(tmp_path):
    grid = {"data": "bilinear", "gate": "never", "rounds": 50, "seeds": 1}
    (row,) = cbhf.study.sweep(grid, tmp_path, jobs=1).to_dicts()
    run = cbhf.simulate(Bilinear(), gate="never", rounds=50)
    means = run.test.rewards.reshape(len(run.test), -1)
    assert (row["actions"], row["pseudo_regret"]) == (means.shape[1], run.summary["pseudo_regret"])
    assert row["held_out_best"] == pytest.approx(means.max(axis=1).mean())


def test_rounds_of_candidates_are_swept_from_a_file_or_as_an_object(tmp_path):
    lines = [
        f"{visit},{ware},{visit * at % 7},{at % 2}"
        for visit in range(20)
        for at, ware in enumerate("abc")
    ]
    (path := tmp_path / "offers.csv").write_text("\n".join(["visit,ware,price,click", *lines]))
    options = {"round_column": "visit", "candidate_column": "ware"}
    data = cbhf.read(path, **options)
    grid = {"data": ["file", data], "source": {"file": {"path": path, **options}}, "seeds": 1}
    results = cbhf.study.sweep(grid, tmp_path / "results", jobs=1)
    assert results["regret"].to_list() == [cbhf.simulate(data).summary["regret"]] * 2
    assert results["key"].n_unique() == 1


@pytest.mark.parametrize(
    "change",
    [
        {"sizes": [1, 3]},
        {"rewards": [1, 0, 0, 0]},
        {"ids": list("abac")},
        {"contexts": [[1], [3]]},
        {"candidates": np.eye(4) * 2},
    ],
)
def test_any_change_to_rounds_of_candidates_gives_new_runs(change):
    given = {
        "candidates": np.eye(4),
        "sizes": [2, 2],
        "rewards": [1, 0, 0, 1],
        "contexts": [[1], [2]],
    }
    plans = [plan(data=cbhf.CandidateData(**given | each)) for each in ({}, change)]
    assert plans[0].jobs.keys().isdisjoint(plans[1].jobs)


def test_a_frame_is_not_taken_for_an_environment():
    with pytest.raises(TypeError, match="data must be a name, a path, a Dataset"):
        plan(data=pl.DataFrame({"x": [1, 2], "label": ["a", "b"]}))


def test_a_baseline_stays_one_though_another_grid_has_its_point():
    grids = {"all": {"agent": ["softmax", "linucb"]}, "b": {"agent": "linucb", "baseline": True}}
    found = [(point["agent"], point["baseline"]) for point in plan(grid=grids).points]
    assert found == [("softmax", False), ("linucb", True)]


def test_a_preset_leaves_a_setting_that_is_given_its_default_value():
    found = plan(agent=["ppo", {"name": "ppo", "rate": [0.01, 0.02]}], preset="paper")
    rates = {x["agent"]: found.jobs[x["key"]].agent.recipe.rate for x in found.points}
    assert rates == {"ppo": 0.005, "ppo:rate=0.01": 0.01, "ppo:rate=0.02": 0.02}
