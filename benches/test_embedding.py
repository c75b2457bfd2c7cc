"""Embedding, beside sentence-transformers' `encode` alone. Both follow OMP_NUM_THREADS."""

import time

import polars as pl
import pytest

import cbhf


@pytest.fixture(scope="module")
def peer():
    return pytest.importorskip("sentence_transformers").SentenceTransformer("all-MiniLM-L6-v2")


@pytest.fixture(scope="module")
def banking77(shared):
    return pl.read_csv(next(shared("banking77").glob("train*")))


@pytest.mark.parametrize(("way", "target"), [("one at a time", 4), ("in batches", 2)])
def test_a_round_with_embeddings(race, peer, banking77, way, target):
    requests = banking77.gather_every(50)
    texts, actions = requests["text"].to_list(), requests["category"].unique().sort().to_list()
    bandit = cbhf.Bandit(actions, embed=True)

    def one_at_a_time():
        for text in texts:
            bandit.reward(bandit.decide(text, ask=False), 1.0)

    def in_batches():
        bandit.reward_batch(bandit.decide_batch(texts, ask=False), [1.0] * len(texts))

    pair = in_batches, lambda: peer.encode(texts)
    if way == "one at a time":
        pair = one_at_a_time, lambda: [peer.encode(text) for text in texts]
    options = {"target": target, "peer_name": "sentence-transformers", "repeats": 3}
    race(f"a round with --embed, {way}", *pair, work=len(texts), **options)


def test_a_file_of_long_texts_is_embedded_once(
    race, report, peer, banking77, tmp_path, monkeypatch
):
    monkeypatch.setenv("CBHF_EMBEDDING_CACHE", str(tmp_path))
    # Forty requests in a row are more than the 256 tokens that the model reads.
    texts = [" ".join(banking77["text"][start : start + 40]) for start in range(0, 7000, 10)]
    rows = {"text": texts, "label": banking77["category"][:7000:10]}
    pair = lambda: cbhf.read(rows, embed=True), lambda: peer.encode(texts[:64])
    options = {"unit": "texts", "peer_name": "sentence-transformers", "repeats": 1}
    first = race("reading 700 long texts with --embed", *pair, work=700, peer_work=64, **options)
    started = time.perf_counter()
    cbhf.read(rows, embed=True)
    again = 700 / (time.perf_counter() - started)
    report(f"{'the same again, from the cache':<58} {again:>13,.1f} texts/s")
    assert again > 20 * first
