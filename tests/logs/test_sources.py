"""Tables, traces, stores and Python values as logs."""

import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import cbhf
from cbhf._support.table_export import write_table
from cbhf.journal.stores import read_bandit
from cbhf.logs import Log, read
from cbhf.service.engine import Engine
from cbhf.service.log import read_log
from cbhf.service.origin import Origin
from logs.worlds import labelled, rounds, verdict

CSV = "text,action,reward,probability\nlost card,cards,1,0.5\nbad bill,billing,,0.25\nhm,cards,0,\n"


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "Routing log\n\n" + CSV.replace("\n", "\r\n"),
        "Text;Action;Reward;Propensity Score\na;cards;1;0,5\nb;billing;n/a;0,25\nc;cards. ;0;\n",
        "action\treward\tprob\ncards\tTRUE\t50%\nbilling\t\t25%\ncards\tfalse\t\n",
        '{"action":"cards","reward":1,"probability":0.5}\n{"action":"billing","probability":0.25}\n'
        '{"action":"cards","reward":0,"probability":null}\n',
    ],
)
def test_a_table_as_people_save_it(file, text):
    expected = [("cards", 1, 0.5), ("billing", None, 0.25), ("cards", 0, None)]
    assert rounds(read(file(text))) == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,cards,1,0", r"line 5: the probability is 0, outside \(0, 1\]"),
        ("x,cards,1,1.01", "line 5: the probability is 1.01"),
        ("x,cards,1,-0.5", "line 5: the probability is -0.5"),
        ("x,cards,1,high", 'line 5: column "probability" holds "high"'),
        ("x,cards,inf,0.5", 'line 5: column "reward" holds "inf"'),
        ("x,,1,0.5", "line 5: the action is missing"),
        ("x,loans,1,0.5", 'line 5: the action "loans" is unknown'),
    ],
)
def test_a_bad_row_is_named(file, row, message):
    with pytest.raises(ValueError, match=f"log.csv, {message}"):
        read(file(f"{CSV}{row}\n"), actions=["billing", "cards"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"action": "queue"}, 'action: no column "queue"'),
        ({"reward": "action"}, "is the action already"),
        ({"context": "reward"}, "is the reward already"),
        ({"reward": "reward", "cost": "reward"}, "not both"),
        ({"asked": "text"}, "true or false"),
        ({"floor": 0.3}, "line 3: the floor is 0.3"),
        ({"label": "action"}, "label: is not an option"),
        ({"data": labelled()}, "data: applies to a simulation's trace"),
    ],
)
def test_a_bad_option_is_named(file, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read(file(CSV), **options)


def test_a_missing_column_says_how_to_name_it(file):
    with pytest.raises(ValueError, match=r'no column "probability"\. Name it with --probability'):
        read(file("action,reward,p\na,1,0.5\n"))


@pytest.mark.parametrize(
    ("header", "options"), [("cost", {}), ("Loss", {}), ("minutes", {"cost": "minutes"})]
)
def test_a_cost_is_minus_the_reward(file, header, options):
    assert read(file(f"action,{header},prob\na,2,0.5\n"), **options).rewards.tolist() == [-2]


def test_a_reward_comes_before_a_cost_and_without_either_both_are_suggested(file):
    assert read(file("action,cost,reward,prob\na,2,3,0.5\n")).rewards.tolist() == [3]
    with pytest.raises(ValueError, match="--reward, or --cost if less is better"):
        read(file("action,minutes,prob\na,2,0.5\n"))


def test_open_bandit_pipelines_dict_is_a_log():
    feedback = {
        "n_rounds": 4,
        "n_actions": 3,
        "context": np.arange(8.0).reshape(4, 2),
        "action_context": np.eye(3),
        "action": np.array([0, 1, 1, 0]),
        "position": None,
        "reward": np.array([1, 0, 0, 0]),
        "expected_reward": np.zeros((4, 3)),
        "pi_b": np.tile([[0.5], [0.25], [0.25]], (4, 1, 1)),
        "pscore": np.array([0.5, 0.25, 0.25, 0.5]),
    }
    log = read(feedback)
    assert rounds(log) == [(0, 1, 0.5), (1, 0, 0.25), (1, 0, 0.25), (0, 0, 0.5)]
    assert (log.actions, log.floor.tolist()) == ([0, 1, 2], [0.25] * 4)
    assert verdict(feedback, np.tile([[1], [0], [0]], (4, 1, 1))).ips.value == 0.5
    assert cbhf.Bandit(["x", "y", "z"]).fit_log(feedback).contexts.core.width == 2
    with pytest.raises(ValueError, match="has no 'pscore'"):
        read(feedback | {"pscore": None})


def test_a_column_that_only_shares_a_roles_name_is_context(file):
    log = read(file("floor,allowed,asked,action,reward,prob\n3,pets,100,a,1,0.5\n"))
    assert log.floor is None
    assert log.contexts.raw().columns == ["floor", "allowed", "asked"]


@pytest.mark.parametrize(
    ("name", "usual", "stray", "problem"),
    [
        ("context", '"{""a"": 1}"', "a: 1", "not valid JSON"),
        ("asked", "FALSE", "flase", "neither true nor false"),
        ("reward", "TRUE", "ture", "no finite number"),
    ],
)
def test_one_stray_cell_does_not_change_how_its_column_is_read(file, name, usual, stray, problem):
    header = "action,prob,click," if name == "reward" else "action,prob,reward,"
    rows = [header + name, *[f"a,1,1,{usual}"] * 20, f"a,1,1,{stray}"]
    with pytest.raises(ValueError, match=f'line 22: column "{name}" holds "{stray}", .*{problem}'):
        read(file("\n".join(rows)))


def test_texts_that_start_with_a_bracket_are_not_taken_for_json(file):
    log = read(file("context,action,reward,prob\n[URGENT] lost card,a,1,1\n"))
    assert log.contexts.raw() == ["[URGENT] lost card"]


def test_contexts_may_be_nested_json_or_chosen(file):
    line = {"id": 7, "context": {"age": 30, "city": "Rome"}, "action": 1, "reward": 1, "prob": 1}
    nested = read(file(json.dumps(line), "log.jsonl"))
    assert nested.contexts.raw().to_dicts() == [line["context"]]
    quoted = read([line | {"context": json.dumps(line["context"])}])
    assert quoted.contexts.raw() == [line["context"]]
    assert read([line]).contexts.raw() == [line["context"]]
    assert read([line], context="id").contexts.raw().columns == ["id"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, [], [], []), "no rounds"),
        ((["x"], ["a", "b"], [1, 1], [1, 1]), "contexts has 1 entries for 2 rounds"),
        ((None, ["a"], [1, 1], [1]), "rewards has 2 entries"),
        ((None, ["a"], ["much"], [1]), "rewards must hold a number"),
        ((None, ["a"], [np.inf], [1]), "row 0: the reward is inf"),
        ((None, "ab", [1, 1], [1, 1]), "played must be a sequence"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Log(*arguments)


def test_an_action_must_be_among_those_allowed():
    with pytest.raises(ValueError, match='row 1: the action "a" is not among those allowed'):
        Log(None, ["a", "a"], [1, 1], [0.5, 0.5], allowed=[None, ["b", "c"]])


def test_a_part_of_a_log_still_names_the_lines_of_its_file(file):
    with pytest.raises(ValueError, match='line 3: the action "billing"'):
        verdict(read(file(CSV))[1:], cbhf.Bandit(["cards"]))


def test_a_trace_is_the_same_log_from_a_run_a_frame_or_a_file(tmp_path):
    run = cbhf.simulate(labelled())
    run.trace.drop("advice").write_csv(tmp_path / "trace.csv")
    log = read(run)
    assert (log.contexts.raw() != run.data.features[run.columns["row"]]).nnz == 0
    assert log.played.tolist() == run.columns["action"].tolist()
    assert np.isnan(log.probabilities).tolist() == run.columns["by_expert"].tolist()
    for other in (run.trace, tmp_path / "trace.csv"):
        assert rounds(read(other, data=run.data)) == rounds(log)
    assert verdict(run.trace, "uniform").ips == verdict(run, "uniform").ips
    with pytest.raises(ValueError, match="pass its data too"):
        verdict(run.trace, run.bandit)


def test_a_store_and_its_exports_are_one_log(tmp_path):
    store, expected = tmp_path / "router.db", []
    with Engine.open(store, Origin(actions=["=a", "b", "c"], gate="never")) as engine:
        for number in range(60):
            made = engine.decide({"n": number}, allowed=["=a", "b"] if number % 2 else None)
            other = "b" if made.action == "=a" else "=a"
            if number % 10:
                engine.reward(made.id, 1.0, played=other if number % 10 == 5 else None)
            expected.append((made.action, 1 if number % 5 else None, made.probability))
    for name in ("log.csv", "log.parquet"):
        write_table(read_log(store), tmp_path / name)
    for name in ("router.db", "log.csv", "log.parquet"):
        log = read(tmp_path / name)
        assert rounds(log) == expected
        assert log.contexts.raw()[7] == {"n": 7}
        assert log.allowed.mask()[:2].tolist() == [[True] * 3, [True, True, False]]
        assert verdict(log, read_bandit(store)).trained_on_log


@pytest.mark.parametrize("name", ["router.db", "log.csv", "log.parquet"])
@pytest.mark.parametrize("names", [[f"queue {n:02}" for n in range(50)], list(range(10, 60))])
def test_a_stores_log_knows_the_actions_never_played_and_those_removed(tmp_path, name, names):
    with Engine.open(
        store := tmp_path / "router.db", Origin(actions=names, agent="softmax", gate="never")
    ) as engine:
        made = [engine.decide({"n": number}) for number in range(10)]
        for one in made:
            engine.reward(one.id, float(one is made[0]))
        engine.remove_action(gone := made[1].action)
    if name != store.name:
        write_table(read_log(store), tmp_path / name)
    log = read(tmp_path / name)
    assert log.actions == names
    assert log.current_actions == [one for one in names if one != gone]
    uniform = np.mean([1 / 50 / one.probability for one in made])
    assert verdict(log, "uniform").mean_weight == pytest.approx(uniform)
    assert verdict(log, cbhf.Bandit(log.current_actions)).bounds is not None


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_a_store_whose_actions_changed_is_not_read_as_rounds_times_actions(tmp_path):
    origin = Origin(actions=[f"{number:0200}" for number in range(2000)], gate="never")
    with Engine.open(store := tmp_path / "router.db", origin) as engine:
        for _ in range(2500):
            engine.decide("hello")
        engine.add_action("new")
    code = "import sys, cbhf; cbhf.logs.read(sys.argv[1]); print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", code, store], text=True)
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 500_000, "a list a round is 1 GB"


def test_uniform_says_so_where_it_knows_only_the_actions_played(file):
    assert "the 2 actions in the log" in verdict(file(CSV), "uniform").notes[0]
    assert "in the log" not in str(
        verdict(read(file(CSV), actions=["billing", "cards"]), "uniform").notes
    )


def test_a_list_of_allowed_actions_is_kept_once_however_many_rounds_repeat_it(file):
    rows = ['a,1,0.5,"[""a"",""b""]"', "c,0,0.25,"] * 500
    log = read(file("\n".join(["action,reward,prob,allowed", *rows])))
    assert log.allowed.sets.nnz == 2
    assert log[998:].allowed.mask().tolist() == [[True, True, False], [True] * 3]
    for cell, problem in ('"[""d""]"', 'the action "d" is unknown'), ("[d", "not valid JSON"):
        text = "\n".join(["action,reward,prob,allowed", *rows, f"a,1,1,{cell}"])
        with pytest.raises(ValueError, match=f"line 1002: .*{problem}"):
            read(file(text), actions=["a", "b", "c"])


@pytest.mark.parametrize("form", ["dict", "text", "vector", "table"])
def test_a_policy_gets_a_files_contexts_as_it_got_them_live(tmp_path, form):
    random = np.random.default_rng(0)
    side = random.integers(2, size=400)
    frame = pl.DataFrame({"x": side + random.random(400) / 2, "y": random.random(400)})
    if form == "text":
        frame = pl.DataFrame({"body": np.where(side, "my card is lost", "this bill is wrong")})
    live = {"text": frame.to_series().to_list(), "vector": list(frame.to_numpy())}
    contexts = live.get(form, frame.to_dicts())
    bandit = cbhf.Bandit(["0", "1"], gate="always")
    if form == "table":
        bandit.fit(cbhf.Dataset(frame, side))
    for context, label in zip(contexts, side, strict=True):
        bandit.advise(bandit.decide(context), [str(label)])
    played = random.integers(2, size=400)
    extra = {"shop": pl.lit("north")} if form in ("table", "text") else {}
    table = frame.with_columns(action=played, reward=played == side, probability=0.5, **extra)
    table.write_csv(tmp_path / "log.csv")
    assert verdict(tmp_path / "log.csv", bandit).snips.value > 0.95


def test_a_bandit_that_takes_texts_is_not_given_one_of_two_at_a_guess(file):
    bandit = cbhf.Bandit(["a", "b"])
    bandit.decide("my card is lost")
    bandit = cbhf.Bandit.from_bytes(bandit.to_bytes())
    path = file("title,body,action,reward,prob\nlost card,it is gone,a,1,0.5\n")
    with pytest.raises(ValueError, match=r"takes one text.*--ignore"):
        verdict(path, bandit)
    assert 'the column "body" alone' in verdict(path, bandit, ignore="title").notes[0]


def test_a_bandit_with_no_record_of_its_form_gets_the_one_that_it_knows(file):
    bandit = cbhf.Bandit(["a", "b"], "softmax", gate="always")
    for text, action in [("lost card", "a"), ("wrong bill", "b")] * 10:
        bandit.advise(bandit.decide(text), [action])
    bandit.context_form = "unknown"
    path = file("body,action,reward,prob\n" + "lost card,a,1,0.5\nwrong bill,b,1,0.5\n")
    assert verdict(path, bandit, greedy=True).mean_weight == 2
