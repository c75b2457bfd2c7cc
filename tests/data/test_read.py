"""Real files against counts from an independent reader, and files as people save them."""

import bz2
import gzip
import lzma
import tarfile
import zipfile

import numpy as np
import pytest
from scipy.io import arff
from sklearn.datasets import load_svmlight_file

from cbhf.data import source
from cbhf.data.formats.detection import format_of
from cbhf.data.read import read

FEATURES = [[0.5, 0, -2], [0, 0, 0], [0, 1.25, 0]]
LABELS = [[1, 1], [0, 1], [0, 0]]
ARFF_HEADER = (
    "@relation 'r: -C 2'\n@attribute 0 {0,1}\n@attribute 1 {0,1}\n"
    "@attribute a real\n@attribute b real\n@attribute c real\n@data\n"
)
SAMPLES = {
    "XC": "3 3 2\n0,1 0:0.5 2:-2\n1\n 1:1.25\n",
    "LIBSVM": "0,1 1:0.5 3:-2\n1\n 2:1.25\n",
    "dense ARFF": ARFF_HEADER + "1,1,0.5,0,-2\n0,1,0,0,0\n0,0,0,1.25,0\n",
    "sparse ARFF": ARFF_HEADER + "{0 1,1 1,2 0.5,4 -2}\n{1 1}\n{3 1.25}\n",
}
SAVED_AS = {
    "LF": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "trailing blanks": lambda text: text.replace("\n", " \t\n").encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "space after commas": lambda text: text.replace(",", ", ").encode(),
    "upper case": lambda text: text.upper().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("form", SAMPLES)
def test_however_a_file_is_saved_and_named_it_gives_the_same_arrays(tmp_path, form, way):
    path = tmp_path / "rows.csv"
    path.write_bytes(SAVED_AS[way](SAMPLES[form]))
    data = read(path)
    assert data.features.toarray().tolist() == FEATURES
    assert data.labels.toarray().tolist() == LABELS
    assert list(data.actions) == ["0", "1"]


@pytest.mark.parametrize(
    ("name", "rows", "test_rows", "features", "actions", "stored"),
    [
        ("bibtex", 4880, 2515, 1836, 159, (334_250, 11_616)),
        ("bibtex-xc/Bibtex_data.txt", 7395, 0, 1836, 159, (507_746, 17_762)),
        ("bibtex-xc", 4880, 2515, 1836, 159, None),
        ("delicious", 12_920, 3185, 500, 983, (239_549, 246_088)),
        ("mediamill-2000", 1500, 500, 120, 101, None),
        ("yahoo-arts", 5238, 2246, 23_146, 26, (571_469, 8622)),
        ("scene", 1211, 1196, 294, 6, (351_805, 1286)),
        ("formats/libsvm/svmlight_classification.txt", 6, 0, 21, 4, (7, 6)),
        ("formats/libsvm/svmlight_multilabel.txt", 4, 0, 20, 3, (8, 5)),
        ("formats/libsvm/svmlight_invalid_order.txt", 1, 0, 15, 1, (3, 1)),
        ("formats/libsvm/yeast_test.svm.bz2", 917, 0, 103, 14, None),
        ("formats/arff/iris.arff", 150, 0, 4, 3, (600, 150)),
        ("formats/arff/Music.arff", 592, 0, 71, 6, None),
        ("formats/arff/Music-test.arff", 101, 0, 71, 6, None),
        ("formats/arff/missing.arff", 3, 0, 1, 2, (2, 2)),
        ("formats/arff/quoted_nominal.arff", 6, 0, 1, 2, (6, 6)),
        ("formats/arff/quoted_nominal_spaces.arff", 6, 0, 1, 2, (6, 6)),
    ],
)
def test_real_files_read_to_their_known_counts(
    shared, name, rows, test_rows, features, actions, stored
):
    data = read(shared(name))
    assert (data.features.shape, data.labels.shape) == ((rows, features), (rows, actions))
    assert stored in (None, (data.features.nnz, data.labels.nnz))
    if test_rows:
        assert data.test.features.shape == (test_rows, features)
        assert data.test.actions == data.actions
    else:
        assert data.test is None


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("libsvm/svmlight_invalid.txt", 'line 1: .* "python"'),
        ("arff/nodata.arff", "no rows"),
        ("arff/test2.arff", 'line 12: .*"bla" is declared twice'),
        ("arff/test3.arff", 'line 3: attribute "attr0"'),
        ("arff/test7.arff", "is a date"),
        ("arff/test9.arff", '"relational"'),
        ("arff/solar_flare.arff", '"c-class".* not multi-label'),
    ],
)
def test_real_faulty_files_are_refused_by_name(shared, name, fault):
    with pytest.raises(ValueError, match=f"{name.split('/')[1]}.*{fault}"):
        read(shared(f"formats/{name}"))


def test_libsvm_agrees_with_scikit_learn(shared):
    path = shared("formats/libsvm/yeast_test.svm.bz2")
    features, labels = load_svmlight_file(str(path), multilabel=True, dtype=np.float32)
    data = read(path)
    assert (data.features != features).nnz == 0
    assert [tuple(row) for row in data.labels.tolil().rows] == labels


def test_dense_arff_agrees_with_scipy(shared):
    path = shared("formats/arff/Music.arff")
    expected = np.array(arff.loadarff(path)[0].tolist()).astype(np.float32)
    data = read(path)
    assert np.array_equal(np.hstack([data.labels.toarray(), data.features.toarray()]), expected)


@pytest.mark.parametrize("name", ["test4", "test5", "test11"])
def test_comments_and_spaces_change_no_arff_row(shared, name):
    data = read(shared(f"formats/arff/{name}.arff"))
    rows = np.float32([[0.1, 0.2, 0.3, 0.4], [-0.1, -0.2, -0.3, -0.4], [1, 2, 3, 4]])
    assert np.array_equal(data.features.toarray(), rows)
    assert [data.actions[x] for x in data.labels.indices] == ["class1", "class2", "class3"]


@pytest.mark.parametrize(
    "text",
    [
        "time,label\n12:30,a\n13:45,b\n",
        "time\tlabel\n12:30\t1\n13:45\t2\n",
        "label\tfrom\tto\n1\t12:30\t13:45\n2\t08:00\t09:15\n",
        "text,label\nmeet at 12:30 or 13:45,a\nsee 1:2 and 3:4,b\n",
        "report 2:1\nx,label\n1,a\n2,b\n",
        "1\t2\t3\n4\t5\t6\n",
        "1,2,0\n4,5,1\n",
        '{"a": 1, "label": 2}\n',
        "@type,label\na,b\n",
    ],
)
def test_a_table_is_not_taken_for_a_sparse_format(tmp_path, text):
    (tmp_path / "rows.txt").write_text(text)
    assert format_of(source.source_of(tmp_path / "rows.txt")) == "table"


def test_the_format_is_found_below_long_comments(tmp_path):
    (tmp_path / "rows").write_text("% a licence\n" * 20_000 + SAMPLES["dense ARFF"])
    assert read(tmp_path / "rows").features.toarray().tolist() == FEATURES


def test_a_zip_with_split_files_gives_the_chosen_split(tmp_path):
    files = {
        "Set/Set_data.txt": SAMPLES["XC"],
        "Set/set_trSplit.txt": "3 2\n1 3\n",
        "Set/set_tstSplit.txt": "2 1\n",
        "Set/README.txt": "About the set",
        "__MACOSX/Set/._Set_data.txt": "\0",
    }
    path = zipped(tmp_path / "Set.zip", files)
    for split, train, test in [(None, [2, 0], [1]), (1, [1, 2], [0])]:
        data = read(path, split=split)
        assert data.features.toarray().tolist() == [FEATURES[row] for row in train]
        assert data.test.labels.toarray().tolist() == [LABELS[row] for row in test]


def test_a_zip_with_train_and_test_files_gives_both_and_finds_their_xml(tmp_path):
    text = SAMPLES["sparse ARFF"].replace(": -C 2", "")
    xml = '<labels><label name="0"/><label name="1"/></labels>'
    files = {"s-train.arff": text, "s-test.arff.gz": gzip.compress(text.encode()), "s.xml": xml}
    data = read(zipped(tmp_path / "s.zip", files))
    assert data.labels.toarray().tolist() == data.test.labels.toarray().tolist() == LABELS


def test_a_zip_of_several_data_files_names_them(tmp_path):
    path = zipped(tmp_path / "s.zip", {"a.txt": SAMPLES["XC"], "b.txt": SAMPLES["XC"]})
    with pytest.raises(ValueError, match=r's\.zip: .*"a\.txt", "b\.txt"'):
        read(path)


@pytest.mark.parametrize("way", ["gzip", "bzip2", "xz", "zip"])
def test_a_cut_archive_is_refused(tmp_path, way):
    text, path = "".join(f"1 1:{value}\n" for value in range(20_000)), tmp_path / "rows"
    whole = zipped(path, {"a": text}).read_bytes() if way == "zip" else SAVED_AS[way](text)
    path.write_bytes(whole[:-40])
    with pytest.raises(ValueError, match="rows: is damaged or cut short"):
        read(path)


@pytest.mark.parametrize("way", ["gzip", "bzip2", "xz", "zip"])
def test_an_archive_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, way):
    monkeypatch.setattr(source, "FREE_BYTES", 1 << 20)
    text, path = "1 1:1\n" * 400_000, tmp_path / "rows"
    zipped(path, {"a": text}) if way == "zip" else path.write_bytes(SAVED_AS[way](text))
    with pytest.raises(ValueError, match="unpacks to more than 1 MiB"):
        read(path)


def test_a_tar_archive_is_named_as_one(tmp_path):
    (tmp_path / "rows").write_text(SAMPLES["XC"])
    with tarfile.open(tmp_path / "rows.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "rows", "rows")
    with pytest.raises(ValueError, match="is a tar archive"):
        read(tmp_path / "rows.tar.gz")


def test_endless_blank_lines_are_refused(tmp_path):
    (tmp_path / "rows").write_text("1000000000 1 1\n0 0:1\n0 0:1\n" + "\n" * 2_000_000)
    with pytest.raises(ValueError, match="more than a million blank lines"):
        read(tmp_path / "rows")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_counted_alike_whatever_ends_them(tmp_path, end):
    (tmp_path / "rows").write_bytes(end.join(["1 1:1"] * 100_000 + ["", "1 x"]).encode())
    with pytest.raises(ValueError, match="line 100002: "):
        read(tmp_path / "rows")


def test_an_endless_line_is_refused(tmp_path):
    (tmp_path / "rows").write_text("1 1:1\n1" + " " * (64 << 20))
    with pytest.raises(ValueError, match="rows, line 2: longer than 64 MiB"):
        read(tmp_path / "rows")


@pytest.mark.parametrize("content", [b"", b" \r\n\n", gzip.compress(b"")])
def test_an_empty_file_is_refused(tmp_path, content):
    (tmp_path / "rows").write_bytes(content)
    with pytest.raises(ValueError, match="rows: is empty"):
        read(tmp_path / "rows")


def test_options_that_cannot_apply_are_refused_not_ignored(tmp_path):
    xc, libsvm = tmp_path / "a", tmp_path / "b"
    xc.write_text(SAMPLES["XC"])
    libsvm.write_text(SAMPLES["LIBSVM"])
    for name, value in [("label", "y"), ("embed", True), ("zero_based", True), ("test", libsvm)]:
        with pytest.raises(ValueError, match=f"^{name}: "):
            read(xc, **{name: value})
