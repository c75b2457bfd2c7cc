"""The sparse readers beside scikit-learn's and SciPy's, and the memory of a 1 GB file."""

import bz2
import gzip
import json
import subprocess
import sys

import pytest
from scipy.io.arff import loadarff
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from cbhf.data.convert import write
from cbhf.data.read import read

GIGABYTE = 10**9

# Run in a process of its own. VmHWM, unlike getrusage, does not inherit the parent's peak.
MEASURE = """
import json, re, sys, time
from pathlib import Path
from cbhf.data.read import read
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
started = time.perf_counter()
data = read(sys.argv[1])
seconds = time.perf_counter() - started
arrays = sum(x.nbytes for m in (data.features, data.labels) for x in (m.data, m.indices, m.indptr))
print(json.dumps([seconds, peak(), arrays]))
"""


@pytest.fixture(scope="module")
def rows(shared):
    """LIBSVM rows of four kinds: long values, word counts, dense decimals and many labels."""

    def text_of(name, scratch):
        if name == "bibtex":
            return shared("bibtex-xc/Bibtex_data.txt").read_bytes().partition(b"\n")[2]
        if name == "yahoo":
            whole = gzip.decompress(shared("yahoo-arts/train.txt.gz").read_bytes())
            return whole.partition(b"\n")[2]
        if name == "yeast":
            return bz2.decompress(shared("formats/libsvm/yeast_test.svm.bz2").read_bytes())
        return write(read(shared("delicious")), scratch / "delicious.svm")[0].read_bytes()

    return text_of


def megabytes(path):
    return path.stat().st_size / 1e6


def saved(path, text, *, form="LIBSVM", copies=1):
    with path.open("wb") as file:
        if form == "XC":
            file.write(b"%d 30000 1000\n" % (text.count(b"\n") * copies))
        file.writelines([text] * copies)
    return path


@pytest.mark.parametrize(
    ("form", "name", "copies"),
    [
        ("XC", "bibtex", 1),
        ("XC", "bibtex", 10),
        ("XC", "yahoo", 1),
        ("LIBSVM", "bibtex", 1),
        ("LIBSVM", "yeast", 1),
        ("LIBSVM", "delicious", 1),
    ],
)
def test_sparse_text(race, rows, tmp_path, form, name, copies):
    text = rows(name, tmp_path)
    ours = saved(tmp_path / "ours", text, form=form, copies=copies)
    # scikit-learn reads no XC header, so it gets the rows alone.
    theirs = saved(tmp_path / "theirs", text, copies=copies)
    race(
        f"read {form}, {name}, {megabytes(ours):.0f} MB",
        lambda: read(ours),
        lambda: load_svmlight_file(theirs, multilabel=True),
        work=megabytes(ours),
        unit="MB",
        peer_name="scikit-learn",
        target=6,
        repeats=9,
    )


def test_gzipped_text(race, rows, tmp_path):
    text = rows("yahoo", tmp_path)
    path = saved(tmp_path / "rows.gz", gzip.compress(text, 6))
    race(
        "read gzipped LIBSVM, yahoo (unpacked size)",
        lambda: read(path),
        lambda: load_svmlight_file(str(path), multilabel=True),
        work=len(text) / 1e6,
        unit="MB",
        peer_name="scikit-learn",
    )


def test_dense_arff(race, shared):
    path = shared("mediamill-2000/mediamill-train.arff")
    race(
        "read dense ARFF, mediamill",
        lambda: read(path),
        lambda: loadarff(path),
        work=megabytes(path),
        unit="MB",
        peer_name="SciPy",
    )


def test_sparse_arff(race, shared):
    path = shared("bibtex/bibtex-train.arff")
    race("read sparse ARFF, bibtex", lambda: read(path), work=megabytes(path), unit="MB")


def test_sparse_parquet(race, shared, tmp_path):
    data = read(shared("bibtex-xc/Bibtex_data.txt"))
    (path,) = write(data, tmp_path / "rows.parquet")
    race("read sparse Parquet, bibtex", lambda: read(path), work=len(data), unit="rows")


def test_writing(race, shared, tmp_path):
    data = read(shared("bibtex-xc/Bibtex_data.txt"))
    theirs = str(tmp_path / "theirs.svm")
    race(
        "write LIBSVM, bibtex",
        lambda: write(data, tmp_path / "ours.svm"),
        lambda: dump_svmlight_file(data.features, data.labels, theirs, multilabel=True),
        work=len(data),
        unit="rows",
        peer_name="scikit-learn",
        peer_repeats=1,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(("form", "name"), [("XC", "bibtex"), ("LIBSVM", "yahoo")])
def test_a_gigabyte(race, report, rows, tmp_path, form, name):
    text = rows(name, tmp_path)
    path = saved(tmp_path / "rows", text, form=form, copies=GIGABYTE // len(text) + 1)
    measured = []

    def measure():
        measured[:] = json.loads(subprocess.check_output([sys.executable, "-c", MEASURE, path]))
        return measured[0]

    try:
        race(f"read {form}, {name}, 1 GB", measure, work=megabytes(path), unit="MB", repeats=1)
    finally:
        path.unlink()
    _, peak, arrays = measured
    report(
        f"  peak memory {peak / 1e6:,.0f} MB for arrays of {arrays / 1e6:,.0f} MB | "
        f"{peak / arrays:.2f}x | target at most 2x {'met' if peak <= 2 * arrays else 'MISSED'}"
    )
