import re

import pytest

from cbhf.data.read import read

TWO_LABELS = ["x real", "a {0,1}", "b {0,1}"]


@pytest.fixture
def arff(tmp_path):
    def save(attributes, *rows, relation="r", name="set-train.arff"):
        header = [f"@relation {relation}", *(f"@attribute {x}" for x in attributes), "@data"]
        (tmp_path / name).write_text("\n".join([*header, *rows]), encoding="utf-8")
        return tmp_path / name

    return save


def xml(path, *names):
    labels = "".join(f'<label name="{name}"></label>' for name in names)
    path.write_text(f'<labels xmlns="http://mulan.sourceforge.net/labels">{labels}</labels>')
    return path


def arrays(data):
    return data.features.toarray().tolist(), data.labels.toarray().tolist()


def test_sparse_rows_with_leading_labels(arff):
    attributes = ["a {0,1}", "b {0,1}", "x numeric", "y numeric", "z numeric"]
    data = read(arff(attributes, "{1 1,3 0.5}", "{}", relation="'r: -C 2'"))
    assert arrays(data) == ([[0, 0.5, 0], [0, 0, 0]], [[0, 1], [0, 0]])


def test_a_nominal_is_a_feature_for_each_value_and_a_flag_is_one(arff):
    attributes = ["sky {sun,'light rain',\"it's, hail\"}", "windy {TRUE,FALSE}", "play {yes,no}"]
    rows = ["'light rain',TRUE,no", r"'it\'s, hail', false ,yes % why", "light rain,?,?"]
    data = read(arff(attributes, *rows))
    assert arrays(data) == ([[0, 1, 0, 1], [0, 0, 1, 0], [0, 1, 0, 0]], [[0, 1], [1, 0], [0, 0]])
    assert list(data.actions) == ["yes", "no"]


def test_what_a_sparse_row_omits_is_the_first_declared_value(arff):
    attributes = ["n {p,q,r}", "bit {1,0}", "x real", "class {a,b}"]
    sparse = read(arff(attributes, "{}", "{3 b, 0 r, 1 0, 2 ?}", "{2 4}, {0.5}"))
    dense = read(arff(attributes, "p,1,0,a", "r,0,?,b", "p,1,4,a,{0.5}"))
    expected = [[1, 0, 0, 1, 0], [0, 0, 1, 0, 0], [1, 0, 0, 1, 4]], [[1, 0], [0, 1], [1, 0]]
    assert arrays(sparse) == arrays(dense) == expected


def test_what_is_left_out_is_said(arff):
    notes = " ".join(read(arff(["x real", "class {a,b}"], "?,a", "1,b,{3}")).notes)
    assert "missing values: 1" in notes
    assert "weights" in notes


def test_an_attribute_called_class_is_the_class_wherever_it_stands(arff):
    data = read(arff(["Class {a,b}", "x real", "y real"], "b 1 2"))
    assert arrays(data) == ([[1, 2]], [[0, 1]])


def test_a_chosen_label_keeps_the_other_labels_out_of_the_features(arff):
    path = arff(["a {0,1,2}", "b {0,1,2}", "x real", "id real"], "2,1,5,9", relation="'r: -C 2'")
    assert arrays(read(path, label="B", ignore="id")) == ([[5]], [[0, 1, 0]])
    with pytest.raises(ValueError, match=r'label: .*: no column "c"; there are "a", "b"'):
        read(path, label="c")


def test_labels_come_from_the_xml_of_the_same_set_or_the_one_named(arff, tmp_path):
    path = arff(["x real", "a {0,1}", r"'m\'usica' {0,1}"], "7,1,0")
    other = xml(tmp_path / "other.xml", r"m\'usica")
    xml(tmp_path / "set.xml", "a", r"m\'usica")
    assert arrays(read(path)) == ([[7]], [[1, 0]])
    assert arrays(read(path, label=other)) == ([[7, 1]], [[0]])
    assert arrays(read(path, label="A, m*")) == ([[7]], [[1, 0]])


@pytest.mark.parametrize("kind", ["{0,1}", "numeric"])
def test_a_multi_label_file_without_its_xml_is_not_read_as_two_classes(arff, tmp_path, kind):
    xml(tmp_path / "other.xml", "a")
    with pytest.raises(ValueError, match="Mulan XML"):
        read(arff(["x real", f"a {kind}", f"b {kind}"], "7,1,0", "8,1,1"))


def test_a_faulty_xml_is_named(arff, tmp_path):
    path = arff(TWO_LABELS, "7,1,0")
    xml(tmp_path / "set.xml", "a", "c")
    with pytest.raises(ValueError, match=r'set\.xml: names labels that .* lacks: "c"'):
        read(path)
    (tmp_path / "set.xml").write_text("<labels>")
    with pytest.raises(ValueError, match=r"set\.xml: is not valid XML.*line 1"):
        read(path)


def test_the_options_of_a_weka_filter_are_not_a_count_of_labels(arff):
    relation = "'r-weka.filters.unsupervised.attribute.Add-Nx -C 1'"
    data = read(arff(["x {0,1}", "class {a,b}"], "1,b", relation=relation))
    assert list(data.actions) == ["a", "b"]


def test_a_test_file_is_matched_by_name_not_by_position(arff):
    train = arff(["x real", "n {p,q,r}", "class {a,b}"], "1,q,b")
    test = arff(["class {c,b}", "n {s,q,p}", "x real"], "b,q,1", "c,s,0", name="test.arff")
    data = read(train, test)
    assert list(data.actions) == ["a", "b"]
    assert arrays(data) == ([[1, 0, 1, 0, 0]], [[0, 1]])
    assert arrays(data.test) == ([[1, 0, 1, 0, 0], [0, 0, 0, 0, 1]], [[0, 1], [0, 0]])


def test_meka_labels_first_in_training_and_last_in_test(shared):
    test = shared("formats/arff/Music-test.arff")
    assert arrays(read(shared("formats/arff/Music.arff"), test).test) == arrays(read(test))


def test_a_test_file_with_other_attributes_is_refused(arff):
    train = arff(["x real", "class {a,b}"], "1,b")
    with pytest.raises(ValueError, match=r'test\.arff: only one .* has "x", "y"'):
        read(train, arff(["y real", "class {a,b}"], "1,b", name="test.arff"))
    with pytest.raises(ValueError, match='"x" is declared otherwise'):
        read(train, arff(["x {p,q}", "class {a,b}"], "p,b", name="test.arff"))


def test_strings_are_encoded_as_a_table_encodes_them(arff):
    rows = [
        f"'please {verb} my card {n} times',{verb}" for n in range(30) for verb in ("fix", "end")
    ]
    data = read(arff(["text string", "class {fix,end}"], *rows))
    assert [data.actions[x] for x in data.labels.indices[:2]] == ["fix", "end"]
    live = data.encoder.encode([{"text": "please fix my card 0 times"}])
    assert (live != data.features[[0]]).nnz == 0
    assert 0 < (data.features[[0]] != data.features[[1]]).nnz < 2 * data.features[[0]].nnz


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("1,0", "2 values, but the header has 3 attributes"),
        ("1,5,0,1", 'attribute "a": 5 is neither 0 nor 1'),
        ("1,0,1,1", 'expected no more values than the 3 attributes, found "1"'),
        ("NaN,0,1", 'attribute "x": "NaN" is not a finite number'),
        ("1e99,0,1", 'attribute "x": "1e99" is not a finite'),
        ("1;0;1", 'attribute "x": "1;0;1" is not a number'),
        ("'1,0,1", 'attribute "x": the quote before "1,0,1" is never closed'),
        ("{3 1}", "index 3 is out of range"),
        ("{4294967297 1}", "index 4294967297 is out of range"),
        ("{1 1,1 0}", "index 1 appears twice"),
        ("{0 1", 'expected an index and its value, or "}", but the line ends'),
        ("{0:1}", 'expected an index and its value, or "}", found "0:1}"'),
        ("{0 }", "expected a value for index 0"),
    ],
)
def test_a_faulty_row_is_refused_with_its_line(arff, row, fault):
    with pytest.raises(ValueError, match=re.escape(f"set-train.arff, line 7: {fault}")):
        read(arff(TWO_LABELS, "1,0,1", row, relation="'r: -C -2'"))


@pytest.mark.parametrize(
    ("attributes", "row", "fault"),
    [
        (["x real", "x real"], "1,1", 'line 3: "x" is declared twice'),
        (["x real", "class {a,b"], "1,a", "line 3: expected a nominal value"),
        (["x real", "class {a,b}"], "1,c", 'line 5: attribute "class": "c" is not one of'),
        (["x real", "price real"], "1,2.5", 'line 5: attribute "price": "2.5" is not a whole'),
    ],
)
def test_a_faulty_attribute_is_refused_with_its_line(arff, attributes, row, fault):
    with pytest.raises(ValueError, match=re.escape(fault)):
        read(arff(attributes, row))


def test_values_that_are_not_utf8_are_refused_not_merged(arff):
    path = arff(["x real", "class {é,a}"], "1,è")
    path.write_bytes(path.read_text(encoding="utf-8").encode("cp1252"))
    with pytest.raises(ValueError, match=r"line 3: .* Save the file as UTF-8"):
        read(path)
    path.write_bytes(path.read_bytes().replace(b"\xe8", b"\xe9"))
    assert read(path, encoding="cp1252").actions == ["é", "a"]


def test_short_rows_cannot_imply_a_vast_matrix(arff):
    attributes = [f"n{number} {{p,q}}" for number in range(5_000)]
    with pytest.raises(ValueError, match="sparse rows omit"):
        read(arff(attributes, *["{}"] * 100_000))


@pytest.mark.parametrize(
    ("pattern", "cells"),
    [
        ("dd/MM/yyyy", ["03/04/2024", "01/02/2024"]),
        ("MM/dd/yyyy", ["04/03/2024", "02/01/2024"]),
        ("yy.MM.dd", ["24.04.03", "24.02.01"]),
        ("d MMM yyyy 'at' HH:mm", ["3 Apr 2024 at 00:00", "1 Feb 2024 at 00:00"]),
    ],
)
def test_dates_are_read_in_their_declared_format(arff, pattern, cells):
    def data(declaration, cells):
        rows = (f'"{cell}",{label}' for cell, label in zip(cells, "ab", strict=True))
        return read(arff([f"day date {declaration}", "class {a,b}"], *rows))

    declared = data(f'"{pattern}"', cells)
    assert (declared.features != data("", ["2024-04-03", "2024-02-01"]).features).nnz == 0
    if not pattern.startswith("yy"):
        assert (declared.encoder.encode([{"day": x} for x in cells]) != declared.features).nnz == 0
    with pytest.raises(ValueError, match='"day" holds "soon", which is not in its format'):
        data(f'"{pattern}"', [cells[0], "soon"])
