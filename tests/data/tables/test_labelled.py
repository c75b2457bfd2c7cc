import json

import numpy as np
import polars as pl
import pytest

import cbhf
from cbhf.data.tables import read_table


def labels(cells, **options):
    data = read_table({"text": ["some words here"] * len(cells), "label": cells}, **options)
    return [[data.actions[at] for at in row] for row in data.labels.tolil().rows]


@pytest.mark.parametrize(
    "cells",
    [
        ["a|b", "b", None],
        ["b; a", "b", ""],
        ["a, b", "b", None],
        ["['a', 'b']", "['b']", "[]"],
        ['["a", "b"]', "b", None],
        [["a", "b", "a"], ["b"], []],
        [["a", "b"], "b", None],
        ["a#b", "b", None],
        ["[[0, 4, 'a'], [5, 9, 'b']]", "[[0, 4, 'b']]", "[]"],
        ["{a,b}", "{b}", "{}"],
        ["['a' 'b']", "['b']", None],
        ["('a', 'b')", "('b',)", "()"],
        ['{"choices": ["a", "b"]}', "b", None],
        [{"choices": ["a", "b"]}, "b", None],
        [{"choices": ["a", "b"]}, {"choices": ["b"]}, None],
        [{"a": 1, "b": 1}, {"a": 0, "b": 1}, {"a": 0, "b": 0}],
        [[{"id": 1, "name": "a"}, {"id": 2, "name": "b"}], [{"id": 2, "name": "b"}], []],
        [
            [{"result": [{"type": "choices", "value": {"choices": x}}]}]
            for x in (["a", "b"], ["b"], [])
        ],
    ],
)
def test_a_cell_may_hold_several_labels(cells):
    assert labels(cells) == [["a", "b"], ["b"], []]


def test_a_comma_within_a_name_does_not_split_it():
    assert labels(["Cards, lost", "Cards, stolen"]) == [["Cards, lost"], ["Cards, stolen"]]


def test_the_separator_can_be_given():
    assert labels(["a b", "c"], separator=" ") == [["a", "b"], ["c"]]
    assert labels(["a|b", "c"], separator="none") == [["a|b"], ["c"]]


def test_spellings_of_one_label_are_one_action_under_the_commonest():
    cells = ["CAFÉ", " Café", "Café ", "cafe\u0301", "C", "C++"]
    assert labels(cells) == [["Café"]] * 4 + [["C"], ["C++"]]


def test_labels_that_may_be_one_action_are_named():
    (note,) = read_table({"x": [0.5] * 4, "y": ["top up", "top_up", "1", "-1"]}, label="y").notes
    assert note.startswith('labels "top up", "top_up" differ only in spaces')


def test_numbers_as_labels_are_whole_and_in_order():
    data = read_table({"x": [0.5, 1.5, 2.5], "label": [10.0, 2.0, None]})
    assert data.actions == [2, 10]


def test_rows_without_a_label_are_left_out_and_counted(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,label\n1.5,a\n$,\n2.5,N/A\n3.5,none\n")
    data = read_table(path, label="label")
    assert (len(data), data.actions) == (2, ["a", "none"])
    assert data.notes == (f"left out 2 rows without a label (first: {path}, line 3)",)


@pytest.mark.parametrize("label", [["tag_a", "Tag_B"], "tag_a, tag_b", "tag_*"])
def test_labels_may_have_a_column_each(label):
    frame = {"x": [0.5, 1.5, 2.5], "tag_a": [1, 0, None], "tag_b": ["x", "TRUE", "no"]}
    data = read_table(frame, label=label)
    assert data.actions == ["tag_a", "tag_b"]
    assert data.labels.toarray().tolist() == [[1, 1], [0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        ({"x": [1], "y2": [1]}, {}, 'pass --label .* "x", "y2"'),
        ({"x": [1], "y": [1]}, {"label": "z"}, 'label: no column "z"'),
        ({"x": [1], "y": [None]}, {}, "no row with a label"),
        ({"x": [], "y": []}, {}, "has no rows"),
        ({"x": [1], "a": [1], "b": [2]}, {"label": "a,b"}, 'row 0: column "b" holds "2"'),
        ({"x": [0.5] * 200, "y": range(200)}, {}, "200 values in 200 rows"),
        ({"x": [0.5], "y": [1]}, {"embed": True}, "no column of text"),
        ({"x": [0.5], "y": [1]}, {"lable": "y"}, "lable: is not an option"),
        ({"x": [0.5], "y": [1]}, {"test": {"y": [1]}}, 'lacks "x"'),
        ({"x": [0.5], "y": [1]}, {"test": {"x": ["no"], "y": [1]}}, 'row 0: column "x" holds'),
    ],
)
def test_a_table_that_cannot_be_used_is_refused_with_the_cause(frame, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read_table(frame, **options)


def test_held_out_rows_share_the_features_and_the_actions():
    train = {"n": [1.5, 2.5], "kind": ["x", "y"], "label": ["b", "c"]}
    test = {"LABEL": ["C", "a"], "extra": [1, 2], "Kind": ["y", "z"], "n": ["2.5", "9"]}
    data = read_table(train, test=test)
    assert data.actions == data.test.actions == ["b", "c"]
    assert (data.features[[1]] != data.test.features[[0]]).nnz == 0
    assert data.test.labels.toarray().tolist() == [[0, 1], [0, 0]]


def test_terminal_codes_in_a_file_never_reach_a_message():
    with pytest.raises(ValueError, match="among numbers") as refusal:
        read_table({"\x1b[2Jx": [*map(str, range(0, 90, 3)), "\x1b[31m"], "y": [0] * 31})
    assert str(refusal.value).isprintable()


def test_banking77_reads_to_its_counts(shared):
    data = cbhf.read(shared("banking77/train.csv"), shared("banking77/test.csv"), "category")
    assert (len(data), len(data.test), len(data.actions)) == (10_003, 3_080, 77)
    assert data.notes == ()


def test_music_reads_to_its_counts_without_the_id_that_spells_the_label(shared):
    data = cbhf.read(shared("music-crowd/gold.csv.gz"), shared("music-crowd/test.csv.gz"), "class")
    assert (len(data), len(data.test), len(data.actions)) == (700, 300, 10)
    assert [column.kind for column in data.columns] == ["left out", *["number"] * 124, "label"]


@pytest.mark.parametrize("name", ["random", "bts"])
def test_open_bandit_reads_to_its_counts(shared, name):
    data = cbhf.read(shared(f"open-bandit/{name}.csv.gz"), label="item_id")
    assert (len(data), len(data.actions)) == (10_000, 34)
    assert [column.kind for column in data.columns[:2]] == ["left out", "date"]


@pytest.mark.parametrize(
    ("typed", "actions"),
    [
        (["can't pay", "can't pay", "can’t pay", "fees"], ["can't pay", "fees"]),
        (["cards - lost", "cards - lost", "cards – lost", "fees"], ["cards - lost", "fees"]),
        (["cards", "cards", "cards\u200b", "fees"], ["cards", "fees"]),
        (["cards", "-", "—", "fees"], ["cards", "fees"]),
        (["+", "-"], ["+", "-"]),
        (["R&amp;D", "fees"], ["fees", "R&amp;D"]),
    ],
)
def test_labels_as_people_type_them(typed, actions):
    rows = {"text": [f"ticket about {label}" for label in typed], "queue": typed}
    assert read_table(rows, label="queue").actions == actions


@pytest.mark.parametrize(
    "spell",
    [
        list,
        json.dumps,
        lambda row: str(np.array(row, float)),
        lambda row: str(list(map(bool, row))),
        lambda row: str([2 * x - 1 for x in row]),
        lambda row: " ".join(map(str, row)),
        lambda row: ",".join(map(str, row)),
    ],
)
def test_vectors_of_0_and_1_mark_their_actions(spell):
    assert labels([*map(spell, [[0, 1, 0], [1, 0, 0], [0, 0, 1]]), None]) == [[1], [0], [2]]
    assert labels([*map(spell, [[0, 1, 1], [1, 0, 0], [0, 0, 0]])]) == [[1, 2], [0], []]


def test_json_lines_may_mix_names_and_objects(tmp_path):
    cells = ["cards", {"choices": ["billing", "cards"]}, "fraud"]
    lines = (json.dumps({"text": "some words here", "label": cell}) for cell in cells)
    (path := tmp_path / "t.jsonl").write_text("\n".join(lines))
    assert read_table(path).labels.toarray().tolist() == [[0, 1, 0], [1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("cells", [["C#", "F#", "C"], ["[deleted]", "kept"], ["(a, b)", "c"]])
def test_marks_within_names_stay(cells):
    assert labels(cells) == [[cell] for cell in cells]


@pytest.mark.parametrize("joined", ["a/b", "a + b", "a and b", "a b"])
def test_a_label_made_of_others_gets_a_note(joined):
    (note,) = read_table({"x": [0.5] * 3, "y": ["a", "b", joined]}, label="y").notes
    assert joined in note
    assert "--separator" in note


@pytest.mark.parametrize(
    ("header", "label"),
    [("Labels,Labels", "labels"), ("Labels,Labels", None), ("tag 1,tag 2", "tag *")],
)
def test_several_columns_may_each_name_a_label(tmp_path, header, label):
    (path := tmp_path / "t.csv").write_text(f"Summary,{header}\nlost,a,b\nfee,b,\nhi,,c\n")
    data = read_table(path, label=label)
    assert data.labels.toarray().tolist() == [[1, 1, 0], [0, 1, 0], [0, 0, 1]]
    assert [column.kind for column in data.columns] == ["text", "label", "label"]


AMOUNTS = np.random.default_rng(0).normal(20, 2, 400).round(1)


@pytest.mark.parametrize(
    "cells",
    [
        AMOUNTS,
        [f"${amount}" for amount in AMOUNTS],
        [str(amount).replace(".", ",") for amount in AMOUNTS],
    ],
)
def test_amounts_are_refused_as_labels_unless_they_are_called_categories(cells):
    with pytest.raises(ValueError, match=r"look like amounts.*rewards=.*--category"):
        labels(cells)
    assert len(labels(cells, category="label", separator="none")) == 400


@pytest.mark.parametrize("held_out", [["B", "B", "new"], ["a|b", "a", "a"], [-1] * 3, [None] * 3])
def test_the_held_out_rows_never_shape_the_bandit(held_out):
    train = {"x": [0.5, 1.5, 2.5], "y": ["b", "a", None]}
    alone, data = read_table(train), read_table(train, test={"x": [7, 8, 9], "y": held_out})
    assert (data.actions, data.encoder) == (alone.actions, alone.encoder)
    assert data.labels.toarray().tolist() == alone.labels.toarray().tolist()
    assert (data.test is None) == (held_out[0] in (-1, None))
    assert len(data.notes) > len(alone.notes)


def test_a_table_with_few_labelled_rows_says_so():
    data = read_table({"x": [0.5] * 8, "y": ["a", None, None, None, "b", None, None, None]})
    assert "only 2 of the 8 rows have a label" in data.notes[-1]


@pytest.mark.parametrize("wrong", [None, "other", "random"])
@pytest.mark.parametrize("shares", [[0.25] * 4, [0.85, 0.05, 0.05, 0.05]])
def test_a_column_that_gives_nine_labels_in_ten_away_is_found(wrong, shares):
    random, names = np.random.default_rng(0), ["cards", "fees", "fraud", "login"]
    truth = random.choice(names, 2000, p=shares).tolist()
    spoilt = random.choice(names, 2000).tolist() if wrong == "random" else [wrong] * 2000
    team = [spoilt[row] if row % 10 == 0 else label for row, label in enumerate(truth)]
    table = {
        "team": team,
        "always": ["cards"] * 2000,
        "n": random.integers(5, size=2000),
        "y": truth,
    }
    assert read_table(table).leaks == ["team"]


def test_columns_of_rewards_are_named_by_what_the_star_matches():
    table = {"x": [0.5, 1.5], "reward_big": ["0.9", "70%"], "reward_small": [0.2, 0.8]}
    data = cbhf.read(table, test=table, rewards="reward_*")
    assert (data.actions, data.test.rewards.tolist()) == (
        ["big", "small"],
        [[0.9, 0.2], [0.7, 0.8]],
    )
    assert data.contexts.columns == ["x"]
    with pytest.raises(ValueError, match='row 1: column "reward_small" has no reward'):
        cbhf.read(table | {"reward_small": [0.2, None]}, rewards="reward_*")


def test_a_table_of_numbers_can_be_taken_as_it_is():
    table = pl.DataFrame({"b": ["1,500.5", "2"], "y": [0, 1], "a": [0, 7]})
    data = cbhf.read(table, test=table["a", "y", "b"], raw=True)
    assert data.features.toarray().tolist() == [[1500.5, 0], [2, 7]]
    assert (data.test.features != data.features).nnz == 0
    with pytest.raises(ValueError, match='raw: "c" are not read as numbers'):
        cbhf.read(table.with_columns(c=pl.lit("web")), raw=True)


def test_a_dot_in_a_features_name_does_not_hide_the_usual_label():
    assert read_table({"y.box": [0.5, 1.5], "label": ["a", "b"]}).actions == ["a", "b"]
    assert read_table({"x": [0.5, 1.5], "label": [{"name": "a"}] * 2}).actions == ["a"]
