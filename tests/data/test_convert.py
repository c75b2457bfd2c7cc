import gzip
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from cbhf.data.convert import write
from cbhf.data.dataset import Dataset
from cbhf.data.read import read

ENDINGS = [".txt", ".svm", ".parquet", ".xc.gz", ".libsvm.bz2", ".parquet.xz"]
VALUES = st.just(0.0) | st.floats(allow_nan=False, allow_infinity=False, width=32)
NUMBERS = st.lists(st.integers(-2, 4), min_size=1, unique=True)
ACTIONS = st.one_of(
    st.integers(1, 4).map(range),
    NUMBERS,
    NUMBERS.map(sorted),
    st.lists(st.text(min_size=1, max_size=4), min_size=1, max_size=4, unique=True),
).map(lambda names: [str(name) for name in names])


@st.composite
def datasets(draw):
    width, actions = draw(st.integers(1, 5)), draw(ACTIONS)

    def part(test):
        height = draw(st.integers(1, 5))
        features = draw(arrays(np.float32, (height, width), elements=VALUES))
        labels = sparse.csr_array(draw(arrays(bool, (height, len(actions)))))
        return Dataset(features, labels, actions, test=test)

    return part(part(None) if draw(st.booleans()) else None)


def assert_same(data, expected):
    assert list(data.actions) == list(expected.actions)
    for name in ("features", "labels"):
        assert getattr(data, name).shape == getattr(expected, name).shape
        assert (getattr(data, name) != getattr(expected, name)).nnz == 0
    if expected.test is not None:
        assert_same(data.test, expected.test)


def through(data, folder, endings):
    for step, ending in enumerate(endings):
        paths = write(data, Path(folder, f"{step}{ending}"))
        data = read(paths[0], None if data.test is None else paths[1])
        yield data


@pytest.mark.parametrize("first", ENDINGS[:3])
@given(data=datasets(), others=st.lists(st.sampled_from(ENDINGS), max_size=2))
def test_any_chain_of_conversions_loses_nothing(first, data, others):
    with tempfile.TemporaryDirectory() as folder:
        for again in through(data, folder, [first, *others]):
            assert_same(again, data)


@pytest.mark.parametrize("name", ["delicious", "scene"])
def test_real_data_survives_every_format(shared, tmp_path, name):
    data = read(shared(name))
    for again in through(data, tmp_path, ENDINGS[:3]):
        assert_same(again, data)


def test_other_programs_read_what_is_written(tmp_path):
    data = Dataset([[0.1, 0, 0], [0, 0, 0], [0, 1e-30, 0]], [[0, 1], [0, 0], [1, 1]], ["-1", "1"])
    assert write(data, tmp_path / "a.svm") == [tmp_path / "a.svm"]
    features, labels = load_svmlight_file(tmp_path / "a.svm", multilabel=True, dtype=np.float32)
    assert (features != data.features).nnz == 0
    assert labels == [(1,), (), (-1, 1)]
    write(data, tmp_path / "a.txt")
    assert (tmp_path / "a.txt").read_text() == "3 3 2\n1 0:0.1\n\n0,1 1:1e-30\n"
    write(data, tmp_path / "a.parquet")
    assert pl.read_parquet(tmp_path / "a.parquet")["labels"].to_list() == [[1], [], [0, 1]]


@pytest.mark.parametrize("form", [".txt", ".parquet"])
def test_a_packed_name_gives_a_packed_file(tmp_path, form):
    data = Dataset([[1.5], [2]], [0, 1])
    plain, packed = (write(data, tmp_path / f"a{form}{end}")[0] for end in ("", ".gz"))
    assert gzip.decompress(packed.read_bytes()) == plain.read_bytes()


def test_the_names_of_a_replaced_file_do_not_pass_to_the_new_one(tmp_path):
    write(Dataset([[1]], [[1, 0]], ["a", "b"]), tmp_path / "a.txt")
    write(Dataset([[1]], [[1, 0]]), tmp_path / "a.txt")
    assert list(read(tmp_path / "a.txt").actions) == ["0", "1"]


def test_a_file_that_was_not_named_is_never_overwritten(tmp_path):
    (tmp_path / "a-test.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="--test-out"):
        write(Dataset([[1]], [[1]], test=Dataset([[2]], [[1]])), tmp_path / "a-train.txt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_failure_leaves_no_file(tmp_path):
    data = Dataset([[1]], ["a"], test=Dataset([[2]], ["a"]))
    with pytest.raises(FileNotFoundError):
        write(data, tmp_path / "a.txt", tmp_path / "absent" / "b.txt")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("version", "indices", "fault"),
    [(2, [0], "its version is 2"), (1, [3], "< 3"), (1, [0, 1], "differ in length")],
)
def test_unsound_sparse_parquet_is_refused(tmp_path, version, indices, fault):
    about = f'{{"version": {version}, "features": 3, "actions": ["a"]}}'
    frame = pl.DataFrame({"indices": [indices], "values": [[1.0]], "labels": [[0]]})
    frame.write_parquet(tmp_path / "a.parquet", metadata={"cbhf.sparse": about})
    with pytest.raises(ValueError, match=f"a.parquet: .*{fault}"):
        read(tmp_path / "a.parquet")
