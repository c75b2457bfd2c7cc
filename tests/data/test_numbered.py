import re

import pytest

from cbhf.data.read import read


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("2 3 2\n0 0:1\n1 3:1\n", "line 3: feature 3 is out of range"),
        ("2 3 2\n0 0:1\n2 1:1\n", "line 3: label 2 is out of range"),
        ("2 3 2\n0 0:1\n-1 1:1\n", "line 3: label -1 is out of range"),
        ("1 3 2\n0 4294967297:1\n", "line 2: feature 4294967297 is out of range"),
        (
            "1000000000 3 2\n0 0:1\n",
            "line 1: the header says 1000000000 rows, but the file holds 1",
        ),
        ("1 3 2\n0 0:1\n1 1:1\n", "line 3: more rows than the header's 1"),
        ("1 99999999999 2\n0 0:1\n", "line 1: 99999999999 features are beyond the limit"),
        ("1 3 1000000000\n0 0:1\n", "line 1: 1000000000 labels are beyond the limit"),
        ("2 3\n0 0:1 1:1\n1 0:1 2:1\n", "line 1: expected the header"),
        ("1 1:1\n2 4294967297:1\n", "line 2: feature 4294967297 is beyond the limit"),
        ("1 1:1\n2 18446744073709551617:1\n", "line 2: expected index:value"),
        ("1 1:1\n2 -3:1\n", 'line 2: expected index:value, found "-3:1"'),
        ("1 -3:1\n", 'line 1: expected index:value, found "-3:1"'),
        ("1 1:1\n2 7\n", 'line 2: expected index:value, found "7"'),
        ("1 1:1\n2 1:\n", "line 2: expected a number, but the line ends"),
        ("1 1:1\n2 1:0,5\n", 'line 2: expected index:value, found ",5"'),
        ("1 1:0,5 2:1,5\n2 1:0,5\n", 'line 1: expected index:value, found ",5"'),
        ("1 1:1\n2 1:1x\n", 'line 2: "1x" is not a number'),
        ("1 1:1\n2 1:NaN\n", 'line 2: "NaN" is not a finite'),
        ("1 1:-inf\n", 'line 1: "-inf" is not a finite'),
        ("1 1:1e39\n", 'line 1: "1e39" is not a finite'),
        ("1 2:1 1:1 2:3\n", "line 1: feature 2 appears twice"),
        ("0.5 1:1\n", 'line 1: expected a whole number as a label, found "0.5"'),
        ("1 1:1\n-+2 1:1\n", "line 2: expected a whole number as a label"),
        ("1 1:1\n\x1b[2J 1:1\n", r'line 2: expected a whole number as a label, found "\u{1b}[2J"'),
        ("spam 1:1 2:1\nham 1:1 3:1\n", 'line 1: expected a whole number as a label, found "spam"'),
        ("Some title\n1 1:1 2:1\n2 1:1 3:1\n", "line 1: expected a whole number as a label"),
    ],
)
def test_a_fault_is_refused_with_its_file_and_line(saved, text, fault):
    with pytest.raises(ValueError, match=re.escape(f"rows.txt, {fault}")):
        read(saved(text))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("3 1 2\n0 0:1\n\n1\n", [[1, 0], [0, 0], [0, 1]]),
        ("3 1 2\n0 0:1\n\n1\n\n\n", [[1, 0], [0, 0], [0, 1]]),
        ("3 1 2\n0 0:1\n1\n \n\n", [[1, 0], [0, 1], [0, 0]]),
        ("2 1 2\n\n0 0:1\n\n1\n\n", [[1, 0], [0, 1]]),
    ],
)
def test_the_xc_header_tells_whether_a_blank_line_is_a_row(saved, text, labels):
    assert read(saved(text)).labels.toarray().tolist() == labels


def test_libsvm_labels_become_actions_in_numeric_order(saved):
    data = read(saved("10 1:1\n+1 qid:3 1:1\n-1 1:1 # a comment\n2.0,10,10\n"))
    assert list(data.actions) == ["-1", "1", "2", "10"]
    assert data.labels.tolil().rows.tolist() == [[3], [1], [0], [2, 3]]


def test_unsorted_indices_keep_their_values(saved):
    assert read(saved("1 3:30 1:10 2:20\n")).features.toarray().tolist() == [[10, 20, 30]]


def test_train_and_test_share_one_base_one_width_and_one_set_of_actions(saved):
    data = read(saved("5 1:1\n7 2:2\n"), saved("6 0:3 4:4\n7 1:5\n", "test.txt"))
    assert list(data.actions) == list(data.test.actions) == ["5", "6", "7"]
    assert data.features.toarray().tolist() == [[0, 1, 0, 0, 0], [0, 0, 2, 0, 0]]
    assert data.test.features.toarray().tolist() == [[3, 0, 0, 0, 4], [0, 5, 0, 0, 0]]
    assert data.labels.indices.tolist() == [0, 2]
    assert data.test.labels.indices.tolist() == [1, 2]


def test_xc_files_of_different_shapes_share_the_larger(saved):
    data = read(saved("1 2 3\n2 1:1\n"), saved("1 4 1\n0 3:1\n", "test.txt"))
    assert data.features.shape == data.test.features.shape == (1, 4)
    assert data.labels.shape == data.test.labels.shape == (1, 3)


def test_the_base_of_libsvm_can_be_stated(saved):
    assert read(saved("1 1:7\n"), zero_based=True).features.toarray().tolist() == [[0, 7]]
    with pytest.raises(ValueError, match="holds index 0"):
        read(saved("1 0:7\n"), zero_based=False)


def test_rows_without_any_label_are_not_a_data_set(saved):
    with pytest.raises(ValueError, match="has no labels"):
        read(saved(" 1:1\n 2:1\n"))


def test_split_files_count_rows_from_one(shared):
    whole = read(shared("bibtex-xc/Bibtex_data.txt"))
    data = read(shared("bibtex-xc/Bibtex_data.txt"), split=1)
    assert (len(data), len(data.test)) == (4880, 2515)
    assert (data.features[:2] != whole.features[[1143, 1126]]).nnz == 0
    assert (data.test.labels[:2] != whole.labels[[121, 4557]]).nnz == 0


def test_a_lone_split_file_leaves_the_other_rows_for_training(saved):
    data = read(saved("3 1 1\n0 0:1\n0 0:2\n0 0:3\n"), saved("2\n", "a_tstSplit.txt"))
    assert (data.features.data.tolist(), data.test.features.data.tolist()) == ([1, 3], [2])


@pytest.mark.parametrize(
    ("test", "split", "fault"),
    [
        ("0\n", 0, "line 1: '0' is not a row number from 1 to 3"),
        ("2\n4\n", 0, "line 2: '4' is not a row number"),
        ("2\n2\n", 0, "line 2: row 2 is listed twice"),
        ("2\n", 1, "line 1: split must be from 0 to 0"),
        ("1\n", 0, "row 1 is also in a_trSplit.txt"),
    ],
)
def test_a_faulty_split_file_is_refused(saved, test, split, fault):
    saved("1\n", "a_trSplit.txt")
    saved(test, "a_tstSplit.txt")
    with pytest.raises(ValueError, match=fault):
        read(saved("3 1 1\n0 0:1\n0 0:2\n0 0:3\n"), split=split)
