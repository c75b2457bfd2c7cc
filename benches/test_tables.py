"""Each table reader, and each kind of context through `Bandit.decide`."""

import datetime as dt
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import cbhf

PEER_ROWS = 50_000
WRITERS = {"csv": "csv", "jsonl": "ndjson", "parquet": "parquet", "xlsx": "excel"}
PEER_READERS = {
    "csv": pd.read_csv,
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "parquet": pd.read_parquet,
    "xlsx": lambda path: pl.read_excel(path).to_pandas(),
}


@pytest.fixture(scope="module")
def requests(shared):
    return pl.read_csv(shared("banking77/train.csv"))


def tickets(requests, rows):
    random = np.random.default_rng(0)
    return requests[random.integers(len(requests), size=rows)].with_columns(
        amount=random.lognormal(4, 1.5, rows).round(2),
        channel=random.choice(["web", "phone", "mail"], rows),
        opened=np.datetime64("2024-01-01", "ms") + random.integers(3e7, size=rows) * 1000,
    )


def words():
    """Words and their pairs: about a third of the features that cbhf makes of a text."""
    return HashingVectorizer(ngram_range=(1, 2), norm=None, alternate_sign=False)


def peer_features(frame):
    frame = frame.assign(weekday=pd.to_datetime(frame["opened"]).dt.day_of_week)
    parts = (words(), "text"), (StandardScaler(), ["amount"])
    return make_column_transformer(*parts, (OneHotEncoder(), ["channel", "weekday"])).fit_transform(
        frame
    )


def written(frame, path):
    getattr(frame, f"write_{WRITERS[path.suffix[1:]]}")(path)
    return path


def source_of(frame, form, folder):
    """`frame` in this form, and how the peer gets a frame of pandas from that."""
    if form in WRITERS:
        return written(frame, folder / f"t.{form}"), PEER_READERS[form]
    if form == "pandas":
        return frame.to_pandas(), pd.DataFrame
    return frame, pl.DataFrame.to_pandas


@pytest.mark.parametrize("rows", [1_000, 1_000_000])
def test_a_csv_of_short_texts(race, requests, tmp_path, rows):
    frame = tickets(requests, rows).select("text", "category")
    path, few = written(frame, tmp_path / "t.csv"), min(rows, PEER_ROWS)
    race(
        f"read a CSV of {rows:,} short texts",
        lambda: cbhf.read(path, label="category"),
        lambda: words().transform(pd.read_csv(path, nrows=few)["text"]),
        work=rows,
        peer_work=few,
        unit="rows",
        peer_name="pandas + scikit-learn",
        repeats=3,
    )


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("form", [*WRITERS, "pandas", "polars"])
def test_a_table_of_tickets(race, requests, tmp_path, form, large):
    rows = (20_000 if form == "xlsx" else 100_000) if large else 1_000
    source, load = source_of(tickets(requests, rows), form, tmp_path)
    race(
        f"read {rows:,} tickets from {form}",
        lambda: cbhf.read(source, label="category"),
        lambda: peer_features(load(source)),
        work=rows,
        unit="rows",
        peer_name="pandas + scikit-learn",
        repeats=3,
        peer_repeats=1 if large else 3,
    )


NUMBERS = [("csv", 20_000, 100), ("csv", 2_000, 1_000)] + [
    (form, rows, columns)
    for form in ("parquet", "pandas", "polars", "numpy")
    for rows, columns in [(20_000, 768), (1_000, 5_000)]
]


@pytest.mark.parametrize(("form", "rows", "columns"), NUMBERS)
def test_a_table_of_numbers(race, tmp_path, form, rows, columns):
    random = np.random.default_rng(0)
    numbers, labels = random.normal(size=(rows, columns)).round(4), random.integers(9, size=rows)
    source, load = source_of(pl.DataFrame(numbers).with_columns(label=labels), form, tmp_path)
    ours = partial(cbhf.read, source, label="label")
    if form == "numpy":
        ours, source, load = partial(cbhf.Dataset, numbers, labels), numbers, np.asarray
    race(
        f"read {rows:,} x {columns:,} numbers from {form}",
        ours,
        lambda: sparse.csr_array(np.asarray(load(source), np.float32)),
        work=rows * columns,
        unit="cells",
        peer_name="pandas + SciPy",
        target=1.5 if form == "csv" else 1,
        repeats=3,
        peer_repeats=2,
    )


def rounds(bandit, contexts):
    def play():
        for context in contexts:
            bandit.reward(bandit.decide(context, ask=False), 1.0)

    return play


VECTORS = {
    "NumPy float32": lambda rows: list(rows.astype(np.float32)),
    "NumPy float64, strided": lambda rows: list(np.asfortranarray(rows)),
    "list": np.ndarray.tolist,
    "SciPy CSR row": lambda rows: [sparse.csr_array(row[None]) for row in rows],
    "SciPy COO row": lambda rows: [sparse.coo_array(row) for row in rows],
    "dict of indices": lambda rows: [dict(enumerate(row)) for row in rows.tolist()],
}


@pytest.mark.parametrize("width", [68, 1_000])
@pytest.mark.parametrize("kind", VECTORS)
def test_deciding_on_a_vector(race, kind, width):
    contexts = VECTORS[kind](np.random.default_rng(0).normal(size=(1_000, width)))
    name = f"decide + reward, {kind} of {width:,}"
    race(name, rounds(cbhf.Bandit(10), contexts), work=len(contexts))


@pytest.mark.parametrize("kind", ["short text", "long text", "dict", "raw row of a table"])
def test_deciding_on_named_cells(race, requests, kind):
    frame, bandit = tickets(requests, 1_000), cbhf.Bandit(10)
    contexts, texts = frame.drop("category").to_dicts(), frame["text"].to_list()
    if kind.endswith("text"):
        length = 40 if kind == "long text" else 1
        contexts = [" ".join(texts[at : at + length]) for at in range(len(texts))]
        vectorizer, peer_contexts = words(), contexts
    else:
        peer_contexts = [{**row, "opened": dt.date.isoformat(row["opened"])} for row in contexts]
        vectorizer = DictVectorizer().fit(peer_contexts)
    if kind.endswith("table"):
        bandit = cbhf.Bandit(10, embed=cbhf.read(frame, label="category").encoder)
    race(
        f"decide + reward, {kind}",
        rounds(bandit, contexts),
        lambda: [vectorizer.transform([context]) for context in peer_contexts[:200]],
        work=len(contexts),
        peer_work=200,
        peer_name="scikit-learn, encoding alone",
    )
