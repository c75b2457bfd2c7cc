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
    assert data.actions == ["2", "10"]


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
    assert data.actions == data.test.actions == ["a", "b", "c"]
    assert (data.features[[1]] != data.test.features[[0]]).nnz == 0
    assert data.test.labels.indices.tolist() == [2, 0]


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
