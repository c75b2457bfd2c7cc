"""Vowpal Wabbit's text, by hand and against VW's own parser."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbhf
from cbhf import _core
from cbhf.logs import read
from logs.worlds import rounds, verdict

VW = """\
# a comment
1:2:0.4 | price:0.5 red
3:-1.5:0.2 'tag|user:2 age:4 city:rome | red red

| price:9
2 1:0:1 tag| price:-1e-1
"""


@pytest.mark.parametrize("name", ["log.vw", "log.txt", "log.dat.gz"])
def test_vw_actions_count_from_one_and_cost_is_minus_reward(file, name):
    log = read(file(VW.replace("\n", "\r\n"), name))
    assert rounds(log) == [("1", -2, 0.4), ("3", 1.5, 0.2), ("1", 0, 1)]
    assert log.contexts.raw() == [
        {"price": 0.5, "red": 1},
        {"red": 2, "user^age": 8, "user^city": "rome"},
        {"price": pytest.approx(-0.1)},
    ]
    assert log.allowed.mask()[2].tolist() == [True, True, False]
    assert "Left out 1 line with no label." in log.notes
    for actions in (3, ["x", "y", "z"]):
        assert log.places_in(cbhf.Bandit(actions).actions, "its").tolist() == [0, 1, 2]


def test_a_bandit_that_has_dropped_a_numbered_action_keeps_the_others_numbers(file):
    log = read(file("1:0:0.3 | a\n2:0:0.3 | a\n3:0:0.3 | a\n", "log.vw"), retired=["2"])
    assert log.places_in(log.current_actions, "its").tolist() == [0, -1, 1]


def test_vw_features_are_those_of_the_same_dict_vector_or_text_given_live(file):
    encoder = cbhf.Bandit(2).contexts
    log = read(file("1:0:0.5 | price:0.5 red |user city:rome\n", "a.vw"))
    live = encoder.encode([{"price": 0.5, "red": 1, "user^city": "rome"}])
    assert (log.contexts.encode(encoder, []) != live).nnz == 0
    numbered = read(file("1:0:0.5 | 3:0.5 0 3\n", "b.vw"))
    assert numbered.contexts.raw().toarray().tolist() == [[1, 0, 0, 1.5]]
    words = read(file("1:0:0.5 | my card my bill\n2:0:0.5 |\n", "c.vw"))
    assert words.contexts.raw() == ["my card my bill", ""]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0:1:0.5 | a", "count from 1"),
        ("1:1:0 | a", "the probability is 0"),
        ("1:1:1.5 | a", "the probability is 1.5"),
        ("1:1:0.5:2 | a", "expected action:cost:probability"),
        ("left:1:0.5 | a", "actions are numbers"),
        ("1:nan:0.5 | a", "expected action:cost:probability"),
        ("1:1:0.5 | a:1,5", "is not name:number"),
        ("1:1:0.5 | a:inf", "is not name:number"),
        ("shared 1:0:0.5 | a", "a shared line has no label"),
        ("4:1:0.5 | a", 'the action "4" is unknown'),
    ],
)
def test_a_bad_vw_line_is_named(file, line, message):
    with pytest.raises(ValueError, match=f"log.vw, line 3: .*{message}"):
        read(file(f"1:0:0.5 | a\n\n{line}\n", "log.vw"), actions=3)


def test_further_labels_are_the_actions_that_were_allowed(file):
    text = "1:0:0.5 2:1 3:1 | red\n4:1:0 2:-1:0.25 | red\n4:0:0.25 | red\n1:0 2:1 | red\n"
    log = read(file(text, "log.vw"))
    assert rounds(log) == [("1", 0, 0.5), ("2", 1, 0.25), ("4", 0, 0.25)]
    assert log.allowed.named(log.actions) == [["1", "2", "3"], ["2", "4"], None]
    assert "Left out 1 line with no label." in log.notes


def test_a_name_with_several_values_keeps_them_all(file):
    log = read(file("1:0:0.5 | genre:rock genre:pop\n2:0:0.5 | genre:rock\n", "log.vw"))
    assert log.contexts.raw() == [{"genre": ["rock", "pop"]}, {"genre": "rock"}]
    both, rock = log.contexts.encode(cbhf.Bandit(2).contexts, [])
    assert set(both.indices) & set(rock.indices)


SHARED = """\
shared |user tom
|item politics
0:-1:0.5 |item sports
|item music

shared |user anna
|item politics

shared |user anna
a:2:0.25 |item politics
|item sports
"""


@pytest.mark.parametrize("name", ["log.vw", "log.txt"])
def test_a_block_of_lines_is_one_round(file, name):
    log = read(file(SHARED, name))
    assert rounds(log) == [("2", 1, 0.5), ("1", -2, 0.25)]
    assert log.allowed.named(log.actions) == [["1", "2", "3"], ["1", "2"]]
    assert log.contexts.raw() == [{"user^tom": 1}, {"user^anna": 1}]
    assert "Left out 1 block with no label." in log.notes


def test_without_a_shared_line_the_action_is_still_the_position_of_the_label(file):
    text = "| a:1 b\n1:0:0.5 | a:2\n\n1:-1:0.5 | a:3 b\n| a:2\n"
    log = read(file(text, "log.vw"))
    assert rounds(log) == [("2", 0, 0.5), ("1", 1, 0.5)]
    assert log.contexts.raw() == [{"1^a": 1}, {"1^a": 3}]
    assert verdict(log, "always:1").ips.value == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shared | u\n0:1:0.5 | a\n0:1:0.5 | b\n", "line 3: only one line of a block"),
        ("shared | u\n0:1:0.5 | a\nshared | v\n", "line 3: a shared line must start"),
    ],
)
def test_a_bad_block_is_named(file, text, message):
    with pytest.raises(ValueError, match=message):
        read(file(text, "log.vw"))


NUMBERS = st.sampled_from(["1", "-2", "0.25", "+3", ".5", "1e2", "2.5E-1"])
NAMES = st.sampled_from(["a", "red", "7", "größe", "x=y", "#", "a^b"])
FEATURES = st.one_of(
    NAMES,
    st.builds("{}:{}".format, NAMES, NUMBERS),
    st.builds(":{}".format, NUMBERS),
    st.builds("genre:{}".format, st.sampled_from(["rock", "pop", "_x", "é"])),
)
NAMESPACES = st.builds(
    "|{} {}".format,
    st.sampled_from(["", "user", "item:2"]),
    st.lists(FEATURES, max_size=4).map(" ".join),
)
OUTCOMES = st.one_of(
    st.just(""),
    st.builds(":{}".format, NUMBERS),
    st.builds(":{}:{}".format, NUMBERS, st.sampled_from(["0.5", "1", ".25"])),
)
LABELS = st.lists(st.builds("{}{}".format, st.integers(1, 4), OUTCOMES), max_size=3).map(" ".join)
LINES = st.builds(
    "{} {}{}".format,
    LABELS,
    st.sampled_from(["", "tag", "'tag "]),
    st.lists(NAMESPACES, min_size=1, max_size=3).map(" ".join),
)


@pytest.fixture(scope="module")
def vw():
    return pytest.importorskip("vowpalwabbit")


@given(line=LINES)
def test_a_line_has_the_label_and_the_features_that_vw_finds(vw, line):
    workspace, ours = vw.Workspace("--cb 4 --quiet"), _core.read_vw(io.StringIO(line))
    example = workspace.parse(line.strip())
    labels = example.get_label(vw.LabelType.CONTEXTUAL_BANDIT).costs
    observed = [(one.action, one.cost, one.probability) for one in labels if one.probability > 0]
    if observed:
        assert (ours["actions"][0], ours["costs"][0], ours["probabilities"][0]) == observed[0]
        listed = [one.action for one in labels] if len(labels) > 1 else []
        assert ours["listed_actions"].tolist() == listed
    else:
        assert np.isnan(ours["costs"][0])

    def features(example):
        spaces = [n for n in range(example.num_namespaces()) if example.namespace(n) != 128]
        places = [(space, at) for space in spaces for at in range(example.num_features_in(space))]
        # VW uses the low 18 bits of a hash.
        return sorted((example.feature(*at) % 2**18, example.feature_weight(*at)) for at in places)

    # VW hashes names, so each of ours is handed back to it alone, to learn its hash.
    found = []
    for column, value in zip(ours["indices"], ours["values"].tolist(), strict=True):
        name = ours["names"][column]
        space, word = name.split("^", 1) if name.startswith(("user^", "item^")) else ("", name)
        ((index, _),) = features(workspace.parse(f"|{space} {word}"))
        found.append((index, value))
    assert sorted(found) == features(example)


@pytest.mark.parametrize("shared", ["", "shared |user a\n"])
def test_blocks_give_the_estimate_that_vw_gives(vw, file, shared):
    random, blocks = np.random.default_rng(0), []
    for _ in range(200):
        lines = [f"|item x{line}:{random.integers(1, 9)}" for line in range(random.integers(2, 5))]
        played, cost = random.integers(len(lines)), -random.integers(2)
        lines[played] = f"{random.integers(3)}:{cost}:{1 / len(lines)} {lines[played]}"
        blocks.append(shared + "\n".join(lines))
    path = file("\n\n".join(blocks) + "\n\n", "log.vw")
    # With nothing learned, VW plays the first action, and reports the IPS estimate of its cost.
    workspace = vw.Workspace(arg_list=["-d", str(path), "--cb_adf", "--testonly", "--quiet"])
    theirs = workspace.get_sum_loss() / len(blocks)
    assert verdict(path, "always:1").ips.value == pytest.approx(-theirs, rel=1e-5)
