"""Embedding short texts, beside sentence-transformers' `encode` alone."""

import polars as pl
import pytest

import cbhf


@pytest.mark.parametrize(("way", "target"), [("one at a time", 4), ("in batches", 2)])
def test_a_round_with_embeddings(race, shared, way, target):
    peer = pytest.importorskip("sentence_transformers").SentenceTransformer("all-MiniLM-L6-v2")
    requests = pl.read_csv(next(shared("banking77").glob("train*"))).gather_every(50)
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
